"""Following a CSV file as it grows, and as a logger replaces it."""

import hashlib
import logging
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from tocsin.errors import InputError
from tocsin.readings.delimited import HEADER_LINES, MAX_LINE
from tocsin.readings.tables import iter_table
from tocsin.readings.time_column import TIME_NAMES
from tocsin.site import GasSite
from tocsin.watch.intake import Intake, Receipt
from tocsin.watch.tables import proved_by, series_in, span_after, wind_in

BLOCK_BYTES, MARK_BYTES = 2**18, 1024
log = logging.getLogger(__name__)


@dataclass
class Place:
    offset: int = 0
    line: int = 1
    mark: str = ""  # a hash of the bytes before the offset, by which another file is known


class Follower:
    def __init__(self, intake: Intake, path: Path, wind: bool) -> None:
        self._intake, self._path, self._wind = intake, path, wind
        self._name = "followed wind" if wind else "followed readings"
        self._place = Place(**intake.store.fact(self._name) or {})
        self._head: list[bytes] | None = None
        # New lines are too few to show what 01/02 or 1.234 means, so earlier ones are remembered.
        self._proved: dict[str, Any] = intake.store.fact(f"{self._name}: spelling") or {}
        settings = intake.site.settings
        self._dialect = settings.dialect(getattr(settings, "wind" if wind else "readings"))
        if path.suffix.lower() == ".gz" or not "\n".encode(self._dialect.encoding).endswith(b"\n"):
            raise InputError(f"{path} cannot be followed: it must be plain text, and not UTF-16.")

    def step(self) -> bool:
        """Take in the whole lines that have been added. Whether there were any."""
        place = self._place
        try:
            with self._path.open("rb") as stream:
                stream.seek(max(place.offset - MARK_BYTES, 0))
                before = stream.read(min(place.offset, MARK_BYTES))
                if place.offset and _mark(before) != place.mark:
                    self._place, self._head = Place(), None
                    self._proved.pop("earlier_span_min", None)
                    return True
                block = stream.read(BLOCK_BYTES) + stream.readline(MAX_LINE)
                if not (whole := block[: block.rfind(b"\n") + 1]):
                    if len(block) > MAX_LINE:
                        raise InputError(f"{self._path}, line {place.line} is too long for a row.")
                    return False
                stream.seek(0)
                self._head = self._head or self._find_head(stream.read(MAX_LINE))
        except OSError as error:
            raise InputError(f"Cannot read {self._path}: {error.strerror}.") from None
        if self._head is None:
            return False
        lines = list(enumerate(whole.split(b"\n")[:-1], place.line))
        self._take(lines[max(len(self._head) + 1 - place.line, 0) :])
        place = Place(place.offset + len(whole), place.line + len(lines), _mark(before + whole))
        with (store := self._intake.store).write():
            store.remember(self._name, asdict(place))
            store.remember(f"{self._name}: spelling", self._proved)
        self._place = place
        return True

    def _find_head(self, start: bytes) -> list[bytes] | None:
        """The lines above the first row: titles, the header and units. None until a row comes."""
        lines = start.split(b"\n")[:-1][:HEADER_LINES]

        def first_row(path: Path) -> list[int]:
            return list(next(iter_table(path, TIME_NAMES, self._dialect)).lines[:1])

        for count in range(len(lines), 0, -1):  # a bad row fails all that include it
            with suppress(InputError):
                if found := self._read(lines[:count], first_row):
                    return lines[: found[0] - 1]
                return lines[:count] if count < len(lines) else None
        raise InputError(f"{self._path} has no header row that can be read.")

    def _read(self, lines: list[bytes], read: Callable[[Path], list[Any]]) -> list[Any]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(
                folder, self._path.parent.name.strip("."), self._path.name
            )  # they may name the gauge
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(b"\n".join([*lines, b""]))
            try:
                return read(path)
            except InputError as error:
                place = re.escape(str(path)) + r"(?:, line \d+)?[,:]? ?"
                raise InputError(re.sub(place, "", str(error))) from None

    def _take(self, lines: list[tuple[int, bytes]]) -> None:
        intake, receipt = self._intake, Receipt()
        rows = self._rows(lines, receipt)
        (intake.take_wind if self._wind else intake.take_readings)(rows, receipt)
        for problem in receipt.problems[:10]:
            named = f"{self._path}, line {problem['row']}" if problem["row"] else self._path
            log.warning("%s", text := f"{named}: {problem['problem']}")
            intake.problem = text

    def _rows(self, lines: list[tuple[int, bytes]], receipt: Receipt) -> list[Any]:
        """Lines that fail together are halved until the bad ones stand alone."""
        assert self._head is not None
        try:
            rows = self._read([*self._head, *(text for _, text in lines)], self._parse)
        except InputError as error:
            if len(lines) > 1:
                half = len(lines) // 2
                return self._rows(lines[:half], receipt) + self._rows(lines[half:], receipt)
            receipt.reject(lines[0][0] if lines else 0, error)
            return []
        return [(lines[0][0] if len(lines) == 1 else 0, row) for row in rows]

    def _parse(self, path: Path) -> list[Any]:
        intake, site = self._intake, self._intake.site
        self._proved |= proved_by(path, self._dialect)
        dialect = replace(self._dialect, **self._proved)
        dialect = replace(dialect, date_order=self._dialect.date_order or dialect.date_order)
        if self._wind:
            assert isinstance(site, GasSite)
            return wind_in(site, path, intake.wind_spelling, dialect)
        series = series_in(site, path, intake.spelling, dialect)
        if not isinstance(site, GasSite):
            self._proved["earlier_span_min"] = span_after(path, dialect)
        return [
            (stamp, sensor, value)
            for sensor, stamps, values in series
            for stamp, value in zip(stamps.tolist(), values.tolist(), strict=True)
        ]


def _mark(before: bytes) -> str:
    return hashlib.sha256(before[-MARK_BYTES:]).hexdigest()
