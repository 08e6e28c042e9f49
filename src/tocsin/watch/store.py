"""The database. A write returns once it is on disk.

SQLite gives up Python's lock for every row that it passes, and a busy thread then keeps it for
milliseconds. So many rows go in by one statement, and come out as one text.
"""

import json
import sqlite3
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, cast

import filelock
import numpy as np
import pandas as pd

from tocsin.errors import InputError
from tocsin.readings.tables import Floats
from tocsin.readings.times import Ints, as_index
from tocsin.readings.wind import WIND_COLUMNS

VERSION = 1
APPLICATION = 0x546F6373  # "Tocs"
NEVER, FOREVER = -(2**63) + 1, 2**63 - 1
ROWS_A_STATEMENT = 1000


class Unwritable(Exception):
    """The disk is full or failing. Nothing of the write was kept."""


class Samples(NamedTuple):
    times: Ints
    sensors: Ints  # indices into the store's `names`
    values: Floats

    def by_sensor(self) -> Iterator[tuple[int, Ints, Floats]]:
        """Each sensor's index, with copies of its times and values."""
        if len(order := np.argsort(self.sensors, kind="stable")):
            for own in np.split(order, np.flatnonzero(np.diff(self.sensors[order])) + 1):
                yield int(self.sensors[own[0]]), self.times[own], self.values[own]


def database_in(folder: Path, replay: bool) -> Path:
    return folder / ("replay.db" if replay else "watch.db")


def claim(path: Path) -> filelock.BaseFileLock:
    """The sole right to run on a database, until it is released or the process ends."""
    lock = filelock.FileLock(f"{path}.lock", blocking=False, thread_local=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"Another tocsin watch is using {path}.") from None
    except OSError as error:
        raise InputError(f"Cannot write in {path.parent}: {error.strerror}.") from None
    return lock


def forget_replay(folder: Path) -> None:
    path = database_in(folder, replay=True)
    lock = claim(path)
    for ending in ("", "-wal", "-shm"):
        Path(f"{path}{ending}").unlink(missing_ok=True)
    lock.release()


class Store:
    def __init__(self, path: Path) -> None:
        self.path, self._writer_thread = path, 0
        self._writing, self._writer = threading.Lock(), self._connect()
        self._readers: list[sqlite3.Connection] = []  # idle ones: no query waits for another
        try:
            self._open()
        except (sqlite3.DatabaseError, InputError) as error:
            self.close()
            raise InputError(f"Cannot use {path}: {error}.") from None
        self.instance: str = self.fact("instance")  # in every id that leaves the process
        self.names: list[str] = [
            name for (name,) in self.query("SELECT name FROM sensors ORDER BY number")
        ]

    def _open(self) -> None:
        found = (
            "SELECT *, (SELECT count(*) FROM sqlite_master) AS tables "
            "FROM pragma_application_id, pragma_user_version"
        )
        application, version, tables = self._writer.execute(found).fetchone()
        if tables and application != APPLICATION:
            raise InputError("it is not a database of tocsin watch")
        if version > VERSION:
            raise InputError("it is from a later version of Tocsin. Upgrade to read it")
        self._writer.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
            "PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 8000000;"
        )
        if not tables:
            schema = files(__package__).joinpath("schema.sql").read_text(encoding="utf-8")
            self._writer.executescript(
                f"BEGIN; {schema} PRAGMA application_id = {APPLICATION};"
                f"PRAGMA user_version = {VERSION};"
                f"INSERT INTO facts VALUES ('instance', '\"{uuid.uuid4().hex[:12]}\"'); COMMIT;"
            )

    def close(self) -> None:
        with self._writing:
            for connection in (*self._readers, self._writer):
                connection.close()

    def _connect(self) -> sqlite3.Connection:
        options: dict[str, Any] = {"check_same_thread": False, "cached_statements": 40}
        try:
            connection = sqlite3.connect(self.path, timeout=30, isolation_level=None, **options)
        except sqlite3.Error as error:
            raise InputError(f"Cannot use {self.path}: {error}.") from None
        return cast(sqlite3.Connection, connection)

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        """All of the block is kept, or none. Blocks may nest."""
        if self._writer_thread == threading.get_ident():
            yield self._writer
            return
        with self._writing:
            self._writer_thread = threading.get_ident()
            try:
                self._writer.execute("BEGIN IMMEDIATE")
                yield self._writer
                self._writer.execute("COMMIT")
            except sqlite3.OperationalError as error:
                with suppress(sqlite3.OperationalError):  # frees the log, if there is room to
                    self._writer.rollback()
                    self._writer.execute("PRAGMA wal_checkpoint(PASSIVE)")
                raise Unwritable(f"The database cannot be written: {error}.") from None
            finally:
                self._writer_thread = 0
                self._writer.rollback()

    def query(self, sql: str, *values: Any) -> list[Any]:
        """Within `write`, it sees what has been written."""
        if self._writer_thread == threading.get_ident():
            return self._writer.execute(sql, values).fetchall()
        try:
            reader = self._readers.pop()
        except IndexError:
            reader = self._connect()
        try:
            return reader.execute(sql, values).fetchall()
        finally:
            self._readers.append(reader)

    def one(self, sql: str, *values: Any) -> Any:
        """The first value of the first row, or None."""
        rows = self.query(sql, *values)
        return rows[0][0] if rows else None

    def change(self, sql: str, *values: Any) -> int:
        with self.write() as database:
            return database.execute(sql, values).rowcount

    def insert(self, head: str, rows: Sequence[Sequence[Any]], tail: str = "") -> int:
        """How many rows went in. `head` and `tail` stand before and after the values."""
        count = 0
        with self.write():
            for first in range(0, len(rows), ROWS_A_STATEMENT):
                part = rows[first : first + ROWS_A_STATEMENT]
                marks = ",".join([f"({','.join('?' * len(part[0]))})"] * len(part))
                count += self.change(f"{head} VALUES {marks} {tail}", *chain.from_iterable(part))
        return count

    def fact(self, name: str) -> Any:
        return json.loads(self.one("SELECT value FROM facts WHERE name = ?", name) or "null")

    def remember(self, name: str, value: Any) -> None:
        self.change("REPLACE INTO facts VALUES (?, ?)", name, json.dumps(value))

    def readings(self, since: int, until: int) -> Samples:
        """In order of time, from `since` and before `until`."""
        texts = self.query(
            "SELECT group_concat(time), group_concat(sensor), group_concat(quote(value)) "
            "FROM readings WHERE time >= ? AND time < ?",
            *(since, until),
        )[0]
        times, numbers, values = (
            np.fromstring(text or "", kind, sep=",")
            for text, kind in zip(texts, ("i8", "i8", "f8"), strict=True)
        )
        return Samples(times, numbers, values)

    def peaks(self, since: int, until: int, step: int, sensors: list[int]) -> pd.DataFrame:
        """[step, sensor]: the highest reading."""
        found = self.one(
            "SELECT json_group_array(json_array(start, sensor, peak)) FROM (SELECT time / ?1 * ?1 "
            "AS start, sensor, max(value) AS peak FROM readings WHERE time >= ?2 AND time < ?3 "
            "AND +sensor IN (SELECT value FROM json_each(?4)) GROUP BY 1, 2)",
            *(step, since, until, json.dumps(sensors)),
        )
        table = pd.DataFrame(json.loads(found), columns=["start", "sensor", "peak"])
        table = table.set_index(["start", "sensor"])["peak"].unstack()
        return table.set_axis(as_index(table.index.to_numpy(np.int64))).astype(float)

    def held(self, keys: Sequence[tuple[int, int]]) -> dict[tuple[int, int], float]:
        """The values that are stored for any of these times and sensors."""
        found = self.one(
            "SELECT json_group_array(json_array(time, sensor, quote(readings.value))) "
            "FROM json_each(?) AS wanted CROSS JOIN readings "
            "ON time = json_extract(wanted.value, '$[0]') "
            "AND sensor = json_extract(wanted.value, '$[1]')",
            json.dumps(keys),
        )
        return {(time, sensor): float(value) for time, sensor, value in json.loads(found)}

    def first_reading(self, since: int, skipped: int = 0) -> int:
        """The time of the first from `since`, or of the one so many later. FOREVER if none."""
        sql = "SELECT time FROM readings WHERE time >= ? ORDER BY time LIMIT 1 OFFSET ?"
        time = self.one(sql, since, skipped)
        return FOREVER if time is None else int(time)

    def batches(self, since: int, size: int = 100_000) -> Iterator[Samples]:
        """All readings from `since`. A batch holds whole times."""
        while since < FOREVER:
            until = max(self.first_reading(since, size), since + 1)
            yield self.readings(since, until)
            since = until

    def wind(self, since: int, until: int) -> pd.DataFrame:
        times, rows = self.query(
            "SELECT json_group_array(time), json_group_array(json(quantities)) FROM wind "
            "WHERE time >= ? AND time < ?",
            *(since, until),
        )[0]
        values = np.array(json.loads(rows), float).reshape(-1, len(WIND_COLUMNS))
        index = as_index(np.array(json.loads(times), np.int64))
        return pd.DataFrame(values, index, list(WIND_COLUMNS))
