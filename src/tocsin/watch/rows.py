"""Rows of JSON, as readings and as wind. Each is checked by itself."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic_core import from_json

from tocsin.errors import InputError
from tocsin.readings.numbers import SENTINELS
from tocsin.readings.times import YEARS, zone_of
from tocsin.readings.wind import QUANTITIES, WIND_COLUMNS
from tocsin.readings.words import one_of, quoted

MAX_ROWS = 200_000  # in one request or message
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_SENTINELS = frozenset(SENTINELS)


def loaded(body: bytes) -> Any:
    try:
        return from_json(body)
    except ValueError as error:
        raise InputError(f"The body is not JSON: {error}.") from None


def rows_in(body: bytes) -> list[Any]:
    """A lone row needs no list around it."""
    rows = loaded(body)
    if not isinstance(rows, list | dict):
        raise InputError("The body should be a JSON list of rows.")
    if len(rows) > MAX_ROWS:
        raise InputError(f"That is over {MAX_ROWS:,} rows. Send them in parts.")
    return rows if isinstance(rows, list) else [rows]


@dataclass(frozen=True)
class Spelling:
    """How a section of the site file says that stamps and values are written."""

    timezone: str | None
    missing: tuple[str | float, ...]
    date_is_end: bool  # a bare date stands for the midnight after it
    near: Callable[[], int | None]  # the data's clock, which settles an hour that came twice

    def time(self, stamp: object) -> int:
        if type(stamp) in (int, float):
            assert isinstance(stamp, int | float)
            for scale in (10**6, 10**3):
                if 3e14 < stamp * scale < 7e15:
                    return round(stamp * scale) * 1000
        try:
            time = datetime.fromisoformat(stamp.strip())  # type: ignore[attr-defined]
        except (AttributeError, ValueError):
            time = datetime.min
        if time.year not in YEARS:
            raise InputError(f"{quoted(stamp)} is not a time like 2024-05-31T14:30:00+02:00.")
        if time.tzinfo:
            return _nanoseconds(time)
        if bare := len(str(stamp).strip()) <= 10:
            time += timedelta(days=self.date_is_end)
        elif not self.timezone:
            raise InputError(f"{quoted(stamp)} has no UTC offset, and the site has no timezone.")
        zone = zone_of(self.timezone or "UTC")
        first, second = (_nanoseconds(time.replace(tzinfo=zone, fold=fold)) for fold in (0, 1))
        if first > second and not bare:
            raise InputError(f"{quoted(stamp)} does not exist in {zone}: the clocks went forward.")
        return first if bare else self.nearer(first, second)

    def nearer(self, first: int, second: int) -> int:
        now = self.near()
        return second if now is not None and abs(second - now) < abs(first - now) else first

    def number(self, value: object) -> float:
        """NaN if it is marked as missing."""
        if value is None or value in self.missing:
            return math.nan
        if type(value) not in (int, float):
            raise InputError(f"{quoted(value)} is not a number.")
        assert isinstance(value, int | float)
        return float(value) if abs(value) < 1e30 and value not in _SENTINELS else math.nan


def _nanoseconds(time: datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND * 1000


def _fields(row: Any, *names: str) -> list[Any]:
    try:
        return [row[name] for name in names]
    except (KeyError, TypeError):
        raise InputError(f"It should be an object with {', '.join(names)}.") from None


def reading_of(row: Any, spelling: Spelling) -> tuple[int, str, float]:
    time, sensor, value = _fields(row, "time", "sensor", "value")
    if type(sensor) not in (str, int):
        raise InputError(f"{quoted(sensor)} is not a sensor's id.")
    return spelling.time(time), str(sensor), spelling.number(value)


def wind_of(row: Any, spelling: Spelling) -> tuple[int, list[float]]:
    """Its values are WIND_COLUMNS, NaN where absent."""
    time, *_ = _fields(row, "time", *WIND_COLUMNS[:2])
    for name in row:
        one_of("key", name[:100], ("time", *WIND_COLUMNS))
    values = []
    for name, (_, _, least, greatest) in QUANTITIES.items():
        value = spelling.number(row.get(name))
        possible = least <= value <= greatest and (value or name != "obukhov_m")
        values.append(value if possible else math.nan)
    values[1] = math.nan if values[0] == 0 else values[1] % 360
    return spelling.time(time), values
