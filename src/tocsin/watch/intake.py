"""The one way in for readings and wind: check them, store them, and move the clock."""

import json
import math
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from tocsin.errors import InputError
from tocsin.readings.series import MAX_SERIES
from tocsin.readings.steps import step_of
from tocsin.readings.times import DAY, SECOND
from tocsin.readings.words import id_key, quoted, suggestion
from tocsin.site import RainSite, Site
from tocsin.site.settings import Timed, Watch
from tocsin.watch.clock import Clock
from tocsin.watch.rows import Spelling, reading_of, wind_of
from tocsin.watch.store import FOREVER, NEVER, Store, Unwritable

AHEAD_S = 600.0  # of the computer's clock, beyond which a stamp is wrong
RESERVE_BYTES = 64 * 2**20  # of the disk, kept free so that alerts can still be written
NAMED = 100  # bad rows in one receipt
SURE_STAMPS = 8  # that show an interval
WIND = "wind"

Row = TypeVar("Row")
Reading = tuple[int, str, float]


@dataclass
class Receipt:
    accepted: int = 0
    repeated: int = 0
    missing: int = 0
    late: int = 0  # of the accepted: stored, but after their time was judged
    rejected: int = 0
    problems: list[dict[str, Any]] = field(default_factory=list)

    def reject(self, row: int, problem: object) -> None:
        self.rejected += 1
        if len(self.problems) < NAMED:
            self.problems.append({"row": row, "problem": str(problem)})


class Intake:
    """`known` are the site's sensors. With none, any id is taken."""

    def __init__(
        self, site: Site, settings: Watch, store: Store, known: Sequence[str], guess_s: float
    ) -> None:
        self.site, self.settings, self.store, self.known = site, settings, store, known
        self.lock = threading.RLock()
        self.interval_s: float | None = settings.interval_s or store.fact("interval_s")
        self.clock = Clock(self.interval_s or guess_s, settings.late_s)
        self.wind_clock = Clock(self.clock.interval_s, settings.late_s)
        self.version = 0  # rises with everything new
        self._learned = -1
        self.earliest = FOREVER  # of the readings that are new, until the judge resets it
        self.judged = NEVER  # readings before this are late
        self.late: dict[str, int] = {}  # the clock when a sensor's newest reading came late
        self.values: dict[str, float] = {}  # each sensor's latest
        self.tally: Counter[str] = Counter()
        self.problem: str | None = None  # the last row that was rejected
        self.refusal: str | None = None  # why nothing can be stored
        self.replaying = self.ended = False
        self._ids = {id_key(name): name for name in [*([] if known else store.names), *known]}
        self._exact = set(self._ids.values())
        self._numbers = {name: number for number, name in enumerate(store.names)}
        self.spelling = self._spelling(site.settings.readings)
        self.wind_spelling = self._spelling(getattr(site.settings, "wind", None))
        self._resume()

    @property
    def sensors(self) -> list[str]:
        return list(self.known or self.store.names)

    @property
    def silent_s(self) -> float:
        return self.settings.silent_s or max(900.0, 3 * self.clock.interval_s)

    def post_readings(self, rows: list[Any]) -> Receipt:
        receipt = Receipt()
        return self.take_readings(_parsed(rows, reading_of, self.spelling, receipt), receipt)

    def post_wind(self, rows: list[Any]) -> Receipt:
        receipt = Receipt()
        return self.take_wind(_parsed(rows, wind_of, self.wind_spelling, receipt), receipt)

    def take_readings(self, rows: Iterable[tuple[int, Reading]], receipt: Receipt) -> Receipt:
        """Rows come with their numbers, by which the bad ones are named."""
        with self.lock:
            good, span, rain = [], self._span(), isinstance(self.site, RainSite)
            before = receipt.rejected
            for row, (stamp, sensor, value) in rows:
                try:
                    if stamp not in span:
                        raise _outside(stamp, span)
                    if sensor not in self._exact:
                        sensor = self._id(sensor, helpful=receipt.rejected < before + 5)
                    if rain and value < 0:
                        raise InputError("Rain cannot be negative.")
                except InputError as error:
                    receipt.reject(row, error)
                    continue
                if math.isnan(value):
                    receipt.missing += 1
                else:
                    good.append((stamp, sensor, value, row))
            good.sort(key=lambda reading: reading[0])
            if good := self._stored(good, receipt):
                self._note(good, receipt)
            return self._counted(receipt)

    def take_wind(
        self, rows: Iterable[tuple[int, tuple[int, list[float]]]], receipt: Receipt
    ) -> Receipt:
        with self.lock:
            good, span = [], self._span()
            for row, (stamp, values) in rows:
                if stamp not in span:
                    receipt.reject(row, _outside(stamp, span))
                elif values[0] != 0 and math.isnan(values[0] + values[1]):
                    receipt.missing += 1
                else:
                    good.append((stamp, json.dumps([None if math.isnan(v) else v for v in values])))
            if good:
                new = self._write(lambda: self.store.insert("INSERT OR IGNORE INTO wind", good))
                receipt.accepted, receipt.repeated = new, len(good) - new
                self.wind_clock.hear(sorted((stamp, WIND) for stamp, _ in good))
                self.version += 1
            return self._counted(receipt)

    def tick(self) -> None:
        with self.lock:
            if not self.replaying:
                self.clock.tick()
                self.wind_clock.tick()

    def learn_interval(self) -> None:
        """From the stamps, where the site does not give it. Until it is sure, it is a guess."""
        if self.interval_s or self.clock.now is None or self._learned == self.version:
            return
        self._learned = self.version
        since = self.store.one(
            "SELECT min(time) FROM (SELECT time FROM readings WHERE time <= ? "
            "ORDER BY time DESC LIMIT 50000)",
            self.clock.now,
        )
        times, sensors, _ = self.store.readings(since or NEVER, self.clock.now + 1)
        own = [times[sensors == sensor] for sensor in np.unique(sensors)[:200]]
        if own := [stamps for stamps in own if len(stamps) > 2]:
            steps = sorted(step_of(stamps, np.ones(len(stamps), bool)) for stamps in own)
            self.set_interval(steps[len(steps) // 2] / SECOND, max(map(len, own)) >= SURE_STAMPS)

    def set_interval(self, interval_s: float, sure: bool = True) -> None:
        self.clock.interval_s = self.wind_clock.interval_s = interval_s
        if sure:
            self.store.remember("interval_s", interval_s)
            self.interval_s = interval_s

    def save(self) -> None:
        with self.lock:
            clocks = [(c.now, dict(c.latest), c.fresh_at) for c in (self.clock, self.wind_clock)]
        self.store.remember("clocks", clocks)

    def check_room(self) -> None:
        """Sets or lifts the refusal, whether or not readings are coming."""
        if self.refusal or self._short_of_room():
            with self.lock, suppress(Unwritable):
                self._write(lambda: self.store.remember("probe", time.time()))

    def _resume(self) -> None:
        """What was stored after the clocks were last saved is heard again."""
        clocks = self.clock, self.wind_clock
        saved = self.store.fact("clocks") or [(None, {}, time.time())] * 2
        for clock, (now, latest, _) in zip(clocks, saved, strict=True):
            clock.resume(now, dict(latest))
        names = self.store.names
        for times, sensors, values in self.store.batches(self.clock.now or NEVER):
            heard = [names[sensor] for sensor in sensors.tolist()]
            self.clock.hear(zip(times.tolist(), heard, strict=True))
            self.values.update(zip(heard, values.tolist(), strict=True))
        wind = self.store.wind(self.wind_clock.now or NEVER, FOREVER)
        self.wind_clock.hear((stamp, WIND) for stamp in wind.index.astype("int64").tolist())
        for clock, (*_, fresh_at) in zip(clocks, saved, strict=True):
            clock.fresh_at = fresh_at

    def _spelling(self, section: Timed | None) -> Spelling:
        options = self.site.reading_options(section)
        date_is_end = section is not None and section.ends and not section.own_dates
        missing = options["dialect"].missing
        return Spelling(options["timezone"], missing, date_is_end, lambda: self.clock.now)

    def _span(self) -> range:
        if self.replaying:
            return range(NEVER, FOREVER)
        now, daily = self.clock.now, self.clock.interval_s >= 86400  # a date may end tonight
        oldest = NEVER if now is None else now - int(self.settings.keep_days * DAY)
        return range(oldest, time.time_ns() + int(AHEAD_S * SECOND) + DAY * daily)

    def _id(self, sensor: str, helpful: bool) -> str:
        if name := self._ids.get(id_key(sensor[:200])):
            return name
        if self.known:
            hint = f" {suggestion(sensor[:60], self.known)}" if helpful else ""
            raise InputError(f"Unknown sensor {quoted(sensor)}.{hint}")
        if not (id_key(sensor) and sensor.isprintable() and len(sensor) <= 100):
            raise InputError(f"{quoted(sensor)} is not a sensor's id.")
        if len(self._ids) >= MAX_SERIES:
            raise InputError(f"There are {MAX_SERIES:,} sensors already, which is the limit.")
        self._ids[id_key(sensor)] = sensor
        self._exact.add(sensor)
        return sensor

    def _stored(self, good: list[Any], receipt: Receipt) -> list[Any]:
        """The readings that were new. The first value for a sensor and time stands."""
        if not good:
            return []
        numbers, store = self._numbers, self.store
        if new := sorted({reading[1] for reading in good} - numbers.keys()):
            named = list(enumerate(new, len(store.names)))
            self._write(lambda: store.insert("INSERT INTO sensors", named))
            store.names += new
            numbers.update({name: number for number, name in named})
        keys = [(stamp, numbers[sensor]) for stamp, sensor, _, _ in good]
        held, fresh = store.held(keys), {}
        for key, reading in zip(keys, good, strict=True):
            if key not in held:
                held[key], fresh[key] = reading[2], reading
            elif math.isclose(held[key], reading[2], rel_tol=1e-12):
                receipt.repeated += 1
            else:
                problem = f"{quoted(reading[1])} has the value {held[key]:g} for that time already."
                receipt.reject(reading[3], problem)
        if rows := [(*key, reading[2]) for key, reading in fresh.items()]:
            receipt.accepted = self._write(lambda: store.insert("INSERT INTO readings", rows))
        return list(fresh.values())

    def _note(self, readings: list[Any], receipt: Receipt) -> None:
        latest = self.clock.latest
        for stamp, sensor, _, _ in readings:
            if stamp < self.judged:
                receipt.late += 1
                if stamp > latest.get(sensor, FOREVER) and self.clock.now is not None:
                    self.late[sensor] = self.clock.now
        self.clock.hear(reading[:2] for reading in readings)
        self.values.update((s, value) for t, s, value, _ in readings if t == latest.get(s))
        self.earliest = min(self.earliest, readings[0][0])
        self.version += 1

    def _short_of_room(self) -> bool:
        disk = shutil.disk_usage(self.store.path.parent)
        return disk.free < min(RESERVE_BYTES, disk.total // 10)

    def _write(self, write: Callable[[], Row]) -> Row:
        try:
            if self._short_of_room():
                raise Unwritable("The disk is full. What is left is kept for alerts.")
            result = write()
        except Unwritable as error:
            self.refusal = str(error)
            raise
        self.refusal = None
        return result

    def _counted(self, receipt: Receipt) -> Receipt:
        self.tally.update({name: n for name, n in vars(receipt).items() if name != "problems"})
        if receipt.problems:
            receipt.problems.sort(key=lambda problem: problem["row"])
            self.problem = receipt.problems[-1]["problem"]
        return receipt


def _outside(stamp: int, span: range) -> InputError:
    if stamp >= span.stop:
        return InputError("Its time is in the future. Check the sender's clock and time zone.")
    return InputError("Its time is older than keep_days.")


def _parsed(
    rows: list[Any], parse: Callable[[Any, Spelling], Row], spelling: Spelling, receipt: Receipt
) -> list[tuple[int, Row]]:
    parsed = []
    for number, row in enumerate(rows):
        try:
            parsed.append((number, parse(row, spelling)))
        except InputError as error:
            receipt.reject(number, error)
    return parsed
