"""Each gauge's own readings in mm, with those that cannot be rain taken out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from tocsin.errors import InputError
from tocsin.readings.calendar import wall_clock
from tocsin.readings.exports import gauge_tables, with_gauge
from tocsin.readings.ids import Roster
from tocsin.readings.layouts import series_of
from tocsin.readings.numbers import among
from tocsin.readings.quantity import RAIN
from tocsin.readings.series import DIFFERING, Collector
from tocsin.readings.steps import lengths_of, step_of
from tocsin.readings.tables import Dialect, Floats, Source, paths_of
from tocsin.readings.times import DAY, MINUTE, Ints
from tocsin.readings.units import MM_PER_UNIT
from tocsin.readings.words import listing, quoted

Singles = NDArray[np.float32]

_MARKS = (99.99, 888.8, 999, 999.9, 999.99, 9999, 9999.9, 99999)  # that loggers write for a gap


@dataclass(frozen=True, eq=False)
class Gauge:
    times: Ints  # of every row, with or without a value
    values: Singles  # mm
    step: int  # ns; 0 if the stamps do not show it
    ending: bool  # whether a time is the end of its interval
    lengths: Ints | None = None  # if they are known apart from the step
    faults: Counter[str] = field(default_factory=Counter)

    def parts(self, step: int) -> tuple[Ints, Ints, Singles]:
        """The stamp, length and rain of each reading. `step` serves if it has none of its own."""
        filled = ~np.isnan(self.values)
        times = self.times[filled]
        if self.lengths is None:
            return times, lengths_of(times, self.step or step, self.ending), self.values[filled]
        return times, self.lengths[filled], self.values[filled]


def record_mm(hours: ArrayLike) -> Floats:
    """The envelope of the world's greatest rainfalls, 422 D^0.475 (Jennings 1950)."""
    return np.asarray(422 * np.power(hours, 0.475))


def read_gauges(
    source: Source,
    collector: Collector,
    *,
    timezone: str | None,
    stamp: str,
    unit: str,
    counter: bool,
    own_dates: bool,
    dialect: Dialect,
    listed: Sequence[str] | None,
) -> dict[str, Gauge]:
    """With `own_dates`, a bare date is left at its first midnight even if stamps are ends."""
    from tocsin.readings.counters import Moves, condemns_all

    collector.name = "readings" if isinstance(source, pd.DataFrame) else str(source)
    roster, paths, ending = Roster(listed, RAIN), paths_of(source), set()
    ends = counter or stamp == "end"
    for table, times, repeat in collector.timed(
        lambda: gauge_tables(source, dialect),
        timezone,
        "end" if ends else "start",
        dated=True,
        end=ends and not own_dates,
    ):
        named = with_gauge(table, roster, paths)
        for name, rows, values in series_of(named, roster, {unit}, collector.note):
            collector.add(name, times[rows], repeat[rows], values)
            if ends or table.spans_min is not None:
                ending.add(name)
    collector.notes += roster.review(collector.name, list(collector.samples), batch=False)

    gauges: dict[str, Gauge] = {}
    running, shared, days = [], np.empty(0, np.int64), set()
    for name in list(collector.samples):
        times, values = _ordered(collector, name)
        if times is not shared:
            shared = times
            days.update(pd.unique(times // DAY).tolist())
        gauge = gauge_of(times, values, MM_PER_UNIT[unit], name in ending, counter)
        if gauge.step == DAY and wall_clock(times[:1], timezone or "UTC") % DAY >= DAY - MINUTE:
            gauge = replace(gauge, ending=True)  # no day starts at 23:59
        if counter:
            gauge = differenced(gauge, values * MM_PER_UNIT[unit], f"{collector.name}: {name!r}")
        elif Moves.of(gauge.values[~np.isnan(gauge.values)]).plainly_running:
            running.append(name)
        gauges[name] = gauge
    collector.check_span(np.array(sorted(days), np.int64) * DAY, np.inf, min(len(days) / 100, 2))
    measuring = sum(bool(np.isfinite(gauge.values).any()) for gauge in gauges.values())
    if not measuring:
        raise InputError(f"{collector.name} holds no values.")
    if condemns_all(len(running), measuring):
        raise InputError(
            f"{collector.name}: the values of {listing(running)} only rise or start again, as "
            "running totals do. If that is what they are, set counter = true under [readings]."
        )
    for gauge in map(gauges.__getitem__, running):
        gauge.faults["running totals among plain ones, left out"] = int(np.sum(gauge.values >= 0))
        gauge.values[:] = np.nan
    return gauges


def _ordered(collector: Collector, name: str) -> tuple[Ints, Floats]:
    """A few clashes are corrections. Many mean that two gauges share a name."""
    before = collector.tally[DIFFERING]
    times, values = collector.ordered(name)
    if (clashes := collector.tally[DIFFERING] - before) > max(2, np.sum(values > 0) / 4):
        raise InputError(
            f"{collector.name}: {quoted(name)} has differing values for {clashes:,} of its times. "
            "Give each gauge an id of its own, and each reading its time of day. In files of one "
            "gauge each, name the column of values 'rain'."
        )
    return times, values


def gauge_of(times: Ints, values: Floats, mm: float, ending: bool, counter: bool) -> Gauge:
    step = step_of(times, ~np.isnan(values))
    negative, marked = values < 0, among(values, () if counter else _MARKS)
    faults = Counter(
        {
            "negative values, removed": int(negative.sum()),
            "gap marks such as 999.9, removed": int(marked.sum()),
        }
    )
    values[negative | marked] = np.nan
    return Gauge(times, (values * mm).astype("f4"), step, ending, faults=faults)


def differenced(gauge: Gauge, counts: Floats, who: str) -> Gauge:
    """`counts` are its values at full precision."""
    from tocsin.readings.counters import Moves, increments

    filled = np.flatnonzero(~np.isnan(counts))
    if Moves.of(counts[filled]).plainly_not_running:
        raise InputError(
            f"{who} falls about as often as it rises, so it is no running total. Remove "
            "counter = true under [readings]."
        )
    rain, lengths = np.full(len(counts), np.nan, "f4"), np.zeros(len(counts), np.int64)
    if len(filled):
        minutes = np.where(gauge.step < DAY, gauge.times[filled] % DAY // MINUTE, -1)
        rain[filled[1:]], glitches, unclear = increments(counts[filled], minutes)
        lengths[filled[1:]] = np.diff(gauge.times[filled])
        gauge.faults["counter glitches, removed"] = glitches
        gauge.faults["falls of the counter that are no clear reset, left missing"] = unclear
    return replace(gauge, times=gauge.times[1:], values=rain[1:], lengths=lengths[1:])
