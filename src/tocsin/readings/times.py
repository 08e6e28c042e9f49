"""Time stamps as people write them, to instants in UTC."""

import re
import zoneinfo
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from datetime import timezone as fixed_zone
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tocsin.errors import InputError
from tocsin.readings.numbers import matches
from tocsin.readings.tables import DateOrder, Table
from tocsin.readings.words import key, quoted, suggestion

Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]

SECOND = 10**9
MINUTE = 60 * SECOND
DAY = 86400 * SECOND
NAT = np.iinfo(np.int64).min
YEARS = range(1800, 2200)

_MONTHS = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip
_STAMP = (
    r"(?i)^(?P<date>.*?)(?:[T\s_,]+(?P<hour>\d\d?)[:.h](?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?\s*(?P<half>[ap]\.?m\.?)?\s*(?P<zone>.*))?$"
)
_OFFSET = r"(?:utc|gmt)?\s*([-+])(\d\d?)(?::?([0-5]\d))?"
_NOT_A_TIME = "is not a date and time. Write it like 2024-05-31T14:30:00+02:00."


def _offset_minutes(text: str) -> int | None:
    if text.lower() in ("z", "utc", "gmt"):
        return 0
    found = re.fullmatch(_OFFSET + r"(?:\s*(?:utc|\[.*\]|\(.*\)))?", text.lower())
    if not found or int(found[2]) > 14:
        return None
    return int(found[1] + "1") * (60 * int(found[2]) + int(found[3] or 0))


@cache
def zone_of(name: str) -> tzinfo:
    """A zone from its IANA name or a fixed offset such as -05:00. `str` of it is a valid name."""
    if (minutes := _offset_minutes(name.strip())) is not None:
        return fixed_zone(timedelta(minutes=minutes))
    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        names = sorted(zoneinfo.available_timezones())
        city = [n for n in names if key(n.rpartition("/")[2]) == key(name.rpartition("/")[2])]
        hint = f"Did you mean {city[0]!r}?" if city else suggestion(name, names)
        hint = hint if hint.startswith("Did") else 'Write it like "Europe/Rome" or "-05:00".'
        raise InputError(f"Unknown timezone {quoted(name)}. {hint}") from None


def _day(text: str, order: DateOrder) -> int:
    """The start of a date in ns, or NAT. `order` counts only where the text leaves it open."""
    text = re.sub(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)", "", text.lower())
    parts = re.findall(r"\d+|[^\W\d]+", text)
    if len(parts) != 3 or re.search(r"[^\w\s,./-]", text):
        return NAT
    fields: str = order
    for place, part in enumerate(parts):
        if named := [n for n, m in enumerate(_MONTHS, 1) if len(part) > 2 and m.startswith(part)]:
            parts[place], fields = str(named[0]), "mdy" if place == 0 else "dmy"
    if len(parts[0]) == 4:
        fields = "ymd"
    year, month, day = (parts[fields.index(letter)] for letter in "ymd")
    try:
        century = {4: 0, 2: 2000 if int(year) < 69 else 1900}[len(year)]
        found = date(century + int(year), int(month), int(day))
    except (KeyError, ValueError, OverflowError):
        return NAT
    return (found - date(1970, 1, 1)).days * DAY if found.year in YEARS else NAT


def _best_orders(dates: Iterable[str]) -> list[DateOrder]:
    """The orders that read the most of these dates, one for each different result."""
    orders: tuple[DateOrder, ...] = ("ymd", "mdy", "dmy")
    results = {tuple(_day(text, order) for text in dates): order for order in orders}
    fewest = min(result.count(NAT) for result in results)
    return [order for result, order in results.items() if result.count(NAT) == fewest]


def _split(cells: Any) -> list[Any]:
    """Text to its date, hour, minute, second, half of the day and zone."""
    for pattern, spelled in (
        (r"^(\d{4})(\d\d)(\d\d)[T _]?(\d\d)(\d\d)(\d\d)", r"\1-\2-\3 \4:\5:\6"),
        (r"^(\d{4})(\d\d)(\d\d)[T _]?(\d\d):?(\d\d)", r"\1-\2-\3 \4:\5"),
        (r"^(\d{4})(\d\d)(\d\d)[T _]?(\d\d)$", r"\1-\2-\3 \4:00"),
        (r"^(\d{4})(\d\d)(\d\d)\b", r"\1-\2-\3"),
        (r"[\s\x{a0}\x{202f}]+", " "),
    ):
        cells = pc.replace_substring_regex(cells, pattern, spelled)
    return [part.fill_null("") for part in pc.extract_regex(cells, _STAMP).flatten()]


def _each(cells: Any, read: Callable[[str], int]) -> Ints:
    encoded = cells.dictionary_encode()
    values = np.array([read(text) for text in encoded.dictionary.to_pylist()], dtype=np.int64)
    return values[np.asarray(encoded.indices, dtype=np.intp)]


def _counted(cells: Any, whole_days: bool) -> tuple[Ints, bool] | None:
    """Epoch counts or spreadsheet day numbers in ns, and whether they are local times."""
    if not matches(cells, r"^\d+(?:[.,]\d*)?(?:[eE]\+?\d+)?$").all():
        return None
    counts = np.asarray(pc.replace_substring(cells, ",", ".").cast(pa.float64()))
    middle = np.median(counts)
    if 25569 < middle < 73050 and (whole_days or (counts % 1).any()):
        seconds, local = np.round((counts - 25569) * 86400), True
    else:
        compact = r"^(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])(?:[01]\d|2[0-4])(?:\d\d){0,2}$"
        if matches(cells, compact).all() and middle > datetime.now(UTC).timestamp() + 86400:
            return None
        scale = next((s for s in (1, 1e3, 1e6, 1e9) if 3e8 < middle / s < 7e9), None)
        if scale is None:
            return None
        seconds, local = counts / scale, False
    micros = np.round(np.minimum(seconds, 8e9) * 1e6).astype(np.int64)
    return np.where(seconds < 7e9, micros * 1000, NAT), local


def bare_dates(cells: Any) -> Flags:
    """Which of these stamps give no time of day."""
    return ~matches(cells, r"\d[:h]\d|[\d,][T _]\d\d?\.\d\d|\d{9}|\dT\d|^\d{8}[ _]\d|^\d{5}[.,]")


def _among_hours(times: Ints, bare: Flags) -> Flags:
    """Which bare dates are midnights of a series of hours, written as R and spreadsheets do."""
    timed = times[~bare]
    clocks = np.unique(timed % DAY)
    if not bare.any() or len(clocks) < 2 or clocks[0] == 0:
        return np.zeros(len(times), bool)
    timed.sort()
    return timed.searchsorted(times + DAY // 4, "right") > timed.searchsorted(times - DAY // 4)


@dataclass
class Clock:
    """Reads the times of one source, piece by piece.

    `ahead` gives the stamps of the whole source, to settle dates that one piece leaves open.
    With `dated`, midnight stands for a date: it needs no time zone, and every day has one.
    """

    timezone: str | None
    ahead: Callable[[], Iterable[Any]] = tuple
    order: DateOrder | None = None
    dated: bool = False

    def read(self, table: Table, column: str, *, end: bool = False) -> tuple[Ints, Ints]:
        """Nanoseconds of UTC, and how much later each is if it is the repeat of an autumn hour.

        With `end`, a column of bare dates means the end of each day.
        """
        table.refuse(~table.filled(column), column, "is not a time. Fill it in or remove the row.")
        if not len(table):
            return np.empty(0, np.int64), np.empty(0, np.int64)
        encoded = table.columns[column].dictionary_encode()
        cells, rows = encoded.dictionary, np.asarray(encoded.indices)

        def refuse(bad: Flags, problem: str) -> None:
            table.refuse(bad[rows], column, problem)

        self.order = table.dialect.date_order or self.order
        times, naive = self._wall(cells, refuse)
        years = times.view("M8[ns]").astype("M8[Y]").astype(np.int64) + 1970
        refuse((times == NAT) | (years < YEARS.start) | (years >= YEARS.stop), _NOT_A_TIME)
        midnight = times % DAY == 0
        if end and pa.types.is_string(cells.type) and (self.dated or midnight.all()):
            serial = matches(cells, r"^\d{5}$") & ~midnight.all()  # midnight among other times
            bare = naive & midnight & bare_dates(cells)
            times = times + DAY * (bare & ~serial & ~_among_hours(times, bare))
        dates = self.dated and midnight.all()
        repeat = np.zeros_like(times)
        if naive.any():
            stated = f"{column} {table.units.get(column, '')}".lower().replace("_", " ")
            found = re.search(rf"(?:utc|gmt){_OFFSET}|(?:utc|gmt)\b", stated)
            if not (name := found[0] if found else self.timezone or "UTC" * bool(dates)):
                refuse(
                    naive,
                    "has no UTC offset, and the site has no time zone. Add one to the site file, "
                    'such as timezone = "Europe/Rome" or timezone = "UTC".',
                )
            wall = pd.DatetimeIndex(times.view("M8[ns]"))
            one, other = (
                wall.tz_localize(zone_of(str(name)), np.full(len(wall), summer), "NaT").asi8
                for summer in (True, False)
            )
            if self.dated and (skipped := midnight & (one == NAT)).any():
                later = wall.tz_localize(zone_of(str(name)), "NaT", "shift_forward").asi8
                one, other = np.where(skipped, later, [one, other])
            refuse(
                naive & (one == NAT),
                f"does not exist in {name}: the clocks went forward then. If the logger ignores "
                'summer time, give its fixed offset, such as timezone = "+01:00".',
            )
            times = np.where(naive, np.minimum(one, other), times)
            repeat = np.where(naive & (not dates), np.abs(other - one), 0)
        return times[rows], repeat[rows]

    def _wall(self, cells: Any, refuse: Callable[[Flags, str], None]) -> tuple[Ints, Flags]:
        """Times in ns, and which of them are local rather than UTC."""
        typed = pa.types.is_timestamp(cells.type)
        cells = cells if typed else cells.cast(pa.string())
        for zone in [cells.type.tz] if typed else ["UTC", None]:
            try:
                cells[:1].cast(pa.timestamp("ns", zone))  # a cast that fails is slow: fail early
                times = np.asarray(cells.cast(pa.timestamp("ns", zone)).cast(pa.int64()))
            except pa.ArrowInvalid:
                continue
            return times, np.full(len(times), zone is None)
        cells = cells.cast(pa.string())
        if counted := _counted(cells, self.dated):
            return counted[0], np.full(len(cells), counted[1])

        dates, hour, minute, second, half, zones = _split(cells)
        order = self._order(dates, refuse)
        days = _each(dates, lambda text: _day(text, order))
        hours, minutes = (_each(part, lambda text: int(text or 0)) for part in (hour, minute))
        nanos = _each(second, lambda text: round(float(text.replace(",", ".") or 0) * SECOND))
        twelve = matches(half, ".")
        bad = (days == NAT) | (minutes > 59) | (nanos >= 61 * SECOND) | (twelve & (hours > 12))
        hours = np.where(twelve, hours % 12 + 12 * matches(half, "[pP]"), hours)
        clock = (hours * 60 + minutes) * MINUTE + nanos
        refuse(
            bad | (clock > DAY), _NOT_A_TIME + (f" Dates are read as {order}." * bool(self.order))
        )
        naive = ~matches(zones, ".")
        offsets = _each(zones, lambda text: NAT if (m := _offset_minutes(text)) is None else m)
        refuse(
            ~naive & (offsets == NAT),
            "ends in something that is not a UTC offset. Write Z or one like +02:00, or leave it "
            "out and set timezone in the site file.",
        )
        return days + clock - np.where(naive, 0, offsets) * MINUTE, naive

    def _order(self, dates: Any, refuse: Callable[[Flags, str], None]) -> DateOrder:
        if self.order:
            return self.order
        seen = set(dates.unique().to_pylist())
        if all(_day(text, "dmy") == _day(text, "mdy") == _day(text, "ymd") for text in seen):
            return "dmy"
        orders = _best_orders(seen)
        if len(orders) == 1 and all(_day(text, "dmy") == _day(text, "mdy") for text in seen):
            return orders[0]  # 01/01/2024 reads the same both ways, and settles nothing
        for cells in self.ahead() if len(orders) > 1 else ():
            seen.update(_split(cells.unique())[0].unique().to_pylist())
            if len(orders := _best_orders(seen)) == 1:
                break
        if len(orders) > 1:
            refuse(
                _each(dates, lambda text: _day(text, orders[0]) != _day(text, orders[1])) > 0,
                "is an ambiguous date, and no other row settles it. Set date_order = "
                f"{' or '.join(f'{order!r}'.replace(chr(39), chr(34)) for order in orders)} "
                "in the site file, or write it like 2024-05-31.",
            )
        else:
            self.order = orders[0]
        return orders[0]


def unfold(times: Ints, repeat: Ints) -> Ints:
    """Place one instrument's stamps from a repeated hour by their order; NAT if unclear."""
    twice = np.flatnonzero(repeat)
    if not len(twice):
        return times
    plain = np.delete(times, twice)
    if np.sign(np.diff(plain)).sum() < 0:  # newest first
        twice = twice[::-1]
    # Among stamps that are many hours apart, either pass will do.
    sparse = len(plain) > 1 and np.median(np.abs(np.diff(plain))) > 2 * repeat.max()
    placed, years = times.copy(), np.round((times[twice] - times[twice[0]]) / (365.25 * DAY))
    for year in np.unique(years):
        rows = twice[years == year]
        steps = np.diff(times[rows])
        back = np.flatnonzero(steps < 0 if (steps < 0).any() else steps == 0)
        if len(back) == 1:
            placed[rows[back[0] + 1 :]] += repeat[rows[back[0] + 1 :]]
        elif len(rows) > 1 or not sparse:
            placed[rows] = NAT
    return placed


def as_index(times: Ints) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(times.view("M8[ns]"), name="time").tz_localize("UTC")


def parse_times(
    table: Table,
    column: str,
    timezone: str | None,
    *,
    end: bool = False,
    beside: Iterable[str] = (),
) -> pd.DatetimeIndex:
    """A column as instants in UTC. Columns `beside` it help to settle the order of its dates."""
    clock = Clock(timezone, lambda: (table.strings(other) for other in beside))
    times, repeat = clock.read(table, column, end=end)
    table.refuse(
        repeat > 0, column, f"happened twice in {timezone}. Add its UTC offset, such as +02:00."
    )
    return as_index(times)


def parse_time(
    value: str | datetime | date, timezone: str | None, *, end: bool = False
) -> pd.Timestamp:
    """One instant in UTC. With `end`, a bare date means the end of that day."""
    text = value.strip() if isinstance(value, str) else value.isoformat()
    table = Table("", {"time": pa.array([text])}, np.array([1]))
    try:
        return parse_times(table, "time", timezone, end=end)[0]
    except InputError as error:
        message = str(error).removeprefix(", row 1, column 'time': ")
        raise InputError(re.sub(", and no other row .*, or write", ". Write", message)) from None
