"""A table of forecast rain, on the calendar of the readings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tocsin.errors import InputError
from tocsin.readings.calendar import HOUR, Calendar, wall_clock
from tocsin.readings.ids import Roster
from tocsin.readings.layouts import series_of
from tocsin.readings.quantity import RAIN
from tocsin.readings.series import Collector
from tocsin.readings.steps import commonest, snapped
from tocsin.readings.tables import PLAIN, Dialect, Floats, Source, Table, iter_table, notes_of
from tocsin.readings.time_column import TIME_NAMES
from tocsin.readings.times import DAY, Clock, Ints, as_index
from tocsin.readings.units import MM_PER_UNIT
from tocsin.readings.words import listing, suggestion

_ISSUED = ("issued_at", "issued", "issue_time", "issue_date", "issued_at_utc", "reference_time")
_FORECAST = replace(RAIN, ids=(*RAIN.ids, "zone"), values=RAIN.values + "|forecast")


@dataclass(frozen=True, eq=False)
class Outlook:
    """Forecasts sorted by row, then by issue."""

    rows: Ints  # the calendar's number of each forecast's interval
    issued_ns: Ints | None  # UTC; None if the table does not say
    names: tuple[str, ...]  # gauges, zones or "all"
    totals: NDArray[np.float32]  # [forecast, name] in mm; NaN where not given
    notes: tuple[str, ...] = ()


def read_outlook(
    source: Source,
    calendar: Calendar,
    names: Sequence[str],
    *,
    timezone: str | None,
    unit: str = "mm",
    stamp: str = "start",
    dialect: Dialect = PLAIN,
) -> Outlook:
    """`names` are what may be forecast. The last is the region, which a lone value stands for."""
    collector = Collector("forecast" if isinstance(source, pd.DataFrame) else str(source))
    roster, issues = Roster(names, _FORECAST), Clock(timezone, dated=True)
    pieces, stated = [], set()
    for table, times, repeat in collector.timed(
        lambda: iter_table(source, TIME_NAMES, dialect, "forecast"),
        timezone,
        stamp,
        dated=True,
        end=stamp == "end",
    ):
        issued = np.zeros(len(table), np.int64)
        if column := table.find(*_ISSUED):
            issued = np.add(*issues.read(table, column, end=True))  # the later, where in doubt
        stated.add(column is not None)
        table.count("Rows in an hour that came twice, left out (give a UTC offset)", repeat > 0)
        for name, rows, values in series_of(
            _named(table, column, roster, names[-1]), roster, {unit}, collector.note
        ):
            if name not in names:
                raise InputError(
                    f"{table.name}: {name!r} is no gauge or zone. {suggestion(name, names)}"
                )
            table.count("Negative values, taken as missing", values < 0)
            values = np.where((values < 0) | (repeat[rows] > 0), np.nan, values)
            pieces.append((name, issued[rows], times[rows], values * MM_PER_UNIT[unit]))
    if len(stated) > 1:
        raise InputError(f"{collector.name}: only some files have issued_at. Give it in all.")
    if not any(np.isfinite(values).any() for *_, values in pieces):
        raise InputError(
            f"{collector.name} holds no forecast. It needs values for a gauge, a zone or "
            f"{names[-1]!r}: {listing(names)}."
        )
    if roster.dropped:
        collector.note(f"No gauge or zone, and left out: {listing(roster.dropped)}.")
    found, issued, times, values = _matrix(pieces, collector.name)
    starts, ends = _intervals(issued, times, calendar, timezone, stamp)
    rows, issued, totals = _on_calendar(starts, ends, issued, values, calendar)
    if not len(rows):
        raise InputError(f"{collector.name}: no forecast covers a whole {calendar.step_h} h step.")
    notes = (*notes_of(collector.tally), *collector.notes)
    return Outlook(rows, issued if True in stated else None, found, totals.astype("f4"), notes)


def _named(table: Table, issued: str | None, roster: Roster, region: str) -> Table:
    """Without the column of issues, and with the region's name on a lone column of values."""
    columns = {name: cells for name, cells in table.columns.items() if name != issued}
    if len(columns) == 1 and _FORECAST.is_value(lone := next(iter(columns))):
        unit = _FORECAST.split_unit(lone)[1] or table.units.get(lone, "")
        if not roster.knows(lone):
            return replace(table, columns={region: columns[lone]}, units={region: unit})
    return replace(table, columns=columns)


def _matrix(
    pieces: list[tuple[str, Ints, Ints, Floats]], source: str
) -> tuple[tuple[str, ...], Ints, Ints, Floats]:
    """Names, then the issue, the time and the values of each forecast, in that order."""
    names = {name: n for n, name in enumerate(dict.fromkeys(name for name, *_ in pieces))}
    issues, times = (np.sort(pd.unique(np.concatenate([p[n] for p in pieces]))) for n in (1, 2))
    keys = [issues.searchsorted(p[1]) * len(times) + times.searchsorted(p[2]) for p in pieces]
    forecasts = np.sort(pd.unique(np.concatenate(keys)))
    matrix = np.full((len(forecasts), len(names)), np.nan)
    for (name, _, when, values), key in zip(pieces, keys, strict=True):
        given = ~np.isnan(values)
        rows, values = forecasts.searchsorted(key[given]), values[given]
        before = matrix[rows, names[name]]
        matrix[rows, names[name]] = values
        if (clash := (matrix[rows, names[name]] != values) | (np.abs(before - values) > 0)).any():
            raise InputError(
                f"{source} has two forecasts of {name!r} for "
                f"{as_index(when[given][clash])[0]:%Y-%m-%d %H:%M} UTC. Keep one, or tell them "
                "apart in a column issued_at."
            )
    return tuple(names), issues[forecasts // len(times)], times[forecasts % len(times)], matrix


def _intervals(
    issued: Ints, times: Ints, calendar: Calendar, timezone: str | None, stamp: str
) -> tuple[Ints, Ints]:
    """The start and end of each forecast. On a daily calendar, a date names that day."""
    gaps = np.diff(times)[np.diff(issued) == 0]
    gaps = snapped(gaps if len(gaps) else np.diff(np.unique(times)).astype(np.int64))
    step = min(commonest(gaps), DAY) if len(gaps) else calendar.step_h * HOUR
    local = wall_clock(times, timezone or "UTC")
    if not (local % DAY).any():
        days = calendar if calendar.daily else Calendar(timezone or "UTC", 24)
        dates = local // DAY - (stamp == "end")
        bounds = days.bounds(dates.min(), dates.max() + 1)
        return bounds[dates - dates.min()], bounds[dates - dates.min() + 1]
    # Across a change of the clocks, a step of local time is an hour longer or shorter.
    gaps = np.where(np.diff(issued) == 0, np.diff(times), step)
    lengths = np.where((gaps < step) | (np.diff(local) == step) & (gaps > 0), gaps, step)
    if stamp == "end":
        return times - np.r_[step, lengths], times
    return times, times + np.r_[lengths, step]


def _on_calendar(
    starts: Ints, ends: Ints, issued: Ints, values: Floats, calendar: Calendar
) -> tuple[Ints, Ints, Floats]:
    """Share each forecast among the intervals that it overlaps. A partly covered one is NaN."""
    from scipy import sparse

    first, last = calendar.rows_of(as_index(starts)), calendar.rows_of(as_index(ends - 1))
    counts, low = last - first + 1, first.min()
    bounds = calendar.bounds(low, last.max() + 1)
    part = np.repeat(np.arange(len(starts)), counts)
    row = (first - low - counts.cumsum() + counts)[part] + np.arange(len(part))
    overlap = np.minimum(ends[part], bounds[row + 1]) - np.maximum(starts[part], bounds[row])
    keys, target = np.unique(np.column_stack([row, issued[part]]), axis=0, return_inverse=True)
    overlaps = sparse.csr_array((overlap.astype(float), (target, part)))
    totals = overlaps @ (np.nan_to_num(values) / (ends - starts)[:, None])
    whole = overlaps @ np.isfinite(values).astype(float) > 0.999 * np.diff(bounds)[keys[:, :1]]
    kept = whole.any(axis=1)
    return keys[kept, 0] + low, keys[kept, 1], np.where(whole, totals, np.nan)[kept]
