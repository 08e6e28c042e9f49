"""Gather time series from pieces of a table, then order them and align them in one frame."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from tocsin.errors import InputError
from tocsin.readings.tables import Dialect, Floats, Source, Table, iter_table
from tocsin.readings.time_column import TIME_NAMES, with_time
from tocsin.readings.times import DAY, NAT, SECOND, Clock, Ints, as_index, unfold
from tocsin.readings.words import one_of

MAX_SERIES = 2000
MAX_VALUES = 200_000_000
MAX_GAP_YEARS = 25  # typical-year wind files splice months from different decades
DIFFERING = "Differing values for one time, averaged"

_ROUND_STEPS_S = np.array([0.1, 0.5, 1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600])

Piece = tuple[Ints, Ints | None, Floats]  # times, their repeats if any has one, and values


@dataclass
class Collector:
    """Holds pieces as numbers, so that a long file never sits in memory as text."""

    name: str = ""
    tally: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    samples: dict[str, list[Piece]] = field(default_factory=dict)
    _ends: dict[int, str] = field(default_factory=dict)  # where the extreme times stand
    _count: int = 0
    _times: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # which most series share

    def pieces(
        self, source: Source, label: str, timezone: str | None, dialect: Dialect, stamp: str
    ) -> Iterator[tuple[Table, Ints, Ints]]:
        """Each piece of the source without its time column, and what `Clock.read` gives for it."""
        one_of("stamp", stamp, ("start", "end"))
        self.name = label if isinstance(source, pd.DataFrame) else str(source)
        return self.timed(lambda: iter_table(source, TIME_NAMES, dialect, label), timezone, stamp)

    def timed(
        self,
        read: Callable[[], Iterable[Table]],
        timezone: str | None,
        stamp: str,
        *,
        dated: bool = False,
        end: bool = False,
    ) -> Iterator[tuple[Table, Ints, Ints]]:
        """The same for the tables that `read` gives. `dated` and `end` are as for `Clock`."""

        def tables() -> Iterator[tuple[Table, str]]:
            return (with_time(table) for table in read() if len(table))

        clock = Clock(timezone, lambda: (t.strings(column) for t, column in tables()), dated=dated)
        told = False
        for table, column in tables():
            self.tally, told = table.tally, bool(table.dialect.date_order)
            times, repeat = clock.read(table, column, end=end)
            for row in (int(times.argmin()), int(times.argmax())):
                self._ends.setdefault(int(times[row]), table.where(row))
            if stamp == "start" and "end" in column.lower():
                self.note(f'{column!r} is read as the start of each interval: set stamp = "end".')
            others = {name: cells for name, cells in table.columns.items() if name != column}
            yield replace(table, columns=others), times, repeat
        if clock.order and not told:
            self.note(f"Dates are read in the order {clock.order}.")

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def add(self, name: str, times: Ints, repeat: Ints, values: Floats) -> None:
        self.samples.setdefault(name, []).append((times, repeat if repeat.any() else None, values))
        self._count += len(times)
        self.check_size(self._count)

    def check_size(self, values: int) -> None:
        if len(self.samples) > MAX_SERIES:
            raise InputError(f"{self.name} has over {MAX_SERIES:,} sensors, which is the limit.")
        if values > MAX_VALUES:
            raise InputError(f"{self.name} has over {MAX_VALUES:,} values. Use a shorter period.")

    def frame(
        self,
        stamp: str,
        interval_s: float | None,
        allow_empty: bool,
        angles: Collection[str] = (),
        pace: Collection[str] = (),
    ) -> tuple[pd.DataFrame, float]:
        """The values by the start of their interval, and that interval. Empties the collector.

        The series in `pace`, by default all, set the interval.
        """
        series = {name: self.ordered(name, name in angles) for name in list(self.samples)}
        union = np.empty(0, np.int64)
        for times, _ in series.values():
            if not np.array_equal(times, union):
                union = _merge(union, times)
                if len(union) > MAX_VALUES / 100 + 2 * max(len(t) for t, _ in series.values()):
                    break  # plainly staggered
        interval_s = interval_s or self._interval(
            {name: series[name] for name in series if name in (pace or series)}
        )
        if not allow_empty and not any(np.isfinite(v).any() for _, v in series.values()):
            raise InputError(f"{self.name} holds no values.")
        if np.isnan(interval_s) and len(union) and (stamp == "end" or not allow_empty):
            raise InputError(f"{self.name} needs two or more times to show its sampling interval.")
        step = 0 if np.isnan(interval_s) else round(interval_s * SECOND)
        shift = step if stamp == "end" else 0

        longest = max((len(times) for times, _ in series.values()), default=0)
        if len(union) > 1.5 * longest and np.median(np.diff(union)) < 0.75 * step:
            self.note(f"Each sensor has its own stamps: averaged over steps of {interval_s:g} s.")
            union = union[:0]
            for name, (times, values) in series.items():
                series[name] = _averaged((times + step // 2) // step * step, values, name in angles)
                union = _merge(union, series[name][0])
        else:
            for times, _ in series.values():
                union = union if np.array_equal(times, union) else _merge(union, times)
        self.check_span(union, MAX_GAP_YEARS, len(union) / 100)
        self.check_size(len(union) * len(series))
        names = list(series)
        grid = np.empty((len(names), len(union)))
        for row, name in zip(grid, names, strict=True):
            times, values = series.pop(name)
            row[:] = np.nan
            row[slice(None) if len(times) == len(union) else union.searchsorted(times)] = values
        columns = pd.Index(names, dtype="str")
        return pd.DataFrame(grid.T, as_index(union - shift), columns, copy=False), interval_s

    def ordered(self, name: str, angle: bool = False) -> tuple[Ints, Floats]:
        """Take out one series, with one value for each time."""
        stamps, repeats, parts = zip(*self.samples.pop(name), strict=True)
        times, values = np.concatenate(stamps), np.concatenate(parts)
        if any(repeat is not None for repeat in repeats):
            later = [0 * t if r is None else r for t, r in zip(stamps, repeats, strict=True)]
            times = unfold(times, np.concatenate(later))
            placed = times != NAT
            self.tally[
                "Values left out because their hour came twice as the clocks went back, and their "
                "order does not say which (give the stamps a UTC offset)"
            ] += int((~placed).sum())
            times, values = times[placed], values[placed]
        if late := int(np.count_nonzero(times[1:] < times[:-1])):
            self.tally["Values out of time order, sorted"] += late
            order = times.argsort(kind="stable")
            times, values = times[order], values[order]
        if (times[1:] == times[:-1]).any():
            order = np.lexsort((values, times))
            times, values = times[order], values[order]
            again = np.r_[False, np.diff(times) == 0]
            copies = again & (np.r_[False, np.diff(values) == 0] | np.isnan(values))
            self.tally["Repeated values, kept once"] += int(copies.sum())
            self.tally[DIFFERING] += int((again & ~copies).sum())
            times, values = _averaged(times[~copies], values[~copies], angle)
        if not np.array_equal(times, self._times):
            self._times = times
        return self._times, values

    def _interval(self, series: dict[str, tuple[Ints, Floats]]) -> float:
        """The middle one of the series' median steps, in seconds."""
        steps = {}
        for name, (times, values) in series.items():
            if len(filled := times[~np.isnan(values)]) > 1:
                steps[name] = _step(filled)
        usual = list(steps.values()) or [_step(t) for t, _ in series.values() if len(t) > 1]
        if not usual:
            return float("nan")
        interval = sorted(usual)[(len(usual) - 1) // 2]
        if odd := [f"{n} ({s:g} s)" for n, s in steps.items() if not 0.6 < s / interval < 1.6]:
            self.note(f"Not sampled every {interval:g} s like the rest: {', '.join(odd[:10])}.")
        return interval

    def check_span(self, times: Ints, gap_years: float, few: float) -> None:
        """Refuse a few stamps that lie years from the rest, as a reset clock leaves them."""
        years = np.diff(times // DAY) / 365.25
        for gap in np.flatnonzero(years > 1):
            before, after = gap + 1, len(times) - gap - 1
            if years[gap] > gap_years or min(before, after) <= max(1, few):
                stray = min(self._ends) if before <= after else max(self._ends)
                raise InputError(
                    f"{self._ends[stray]}: {pd.Timestamp(stray):%Y-%m-%d %H:%M} UTC lies "
                    f"{years[gap]:.0f} years from the other times. Mend or remove such rows."
                )


def _merge(one: Ints, other: Ints) -> Ints:
    both = np.sort(np.concatenate([one, other]), kind="stable")
    return both[np.r_[True, np.diff(both) > 0]] if len(both) else both


def _step(times: Ints) -> float:
    """The median step in seconds; where stamps jitter, the round number that it is near."""
    steps = np.diff(times) / SECOND
    usual = np.mean(steps == steps[0]) > 0.5
    median = float(steps[0] if usual else np.quantile(steps, 0.5, method="lower"))
    nearest = float(_ROUND_STEPS_S[np.abs(_ROUND_STEPS_S / median - 1).argmin()])
    jitters = (steps == median).mean() < 0.9
    return nearest if jitters and abs(nearest / median - 1) < 0.06 else median


def _averaged(times: Ints, values: Floats, angle: bool) -> tuple[Ints, Floats]:
    """One value for each run of equal times. Angles are in degrees, and wrap."""
    if not len(times):
        return times, values
    starts = np.flatnonzero(np.r_[True, np.diff(times) > 0])
    counts = np.add.reduceat(~np.isnan(values), starts, dtype=np.int64)
    if angle:
        total = np.add.reduceat(np.nan_to_num(np.exp(1j * np.radians(values))), starts)
        means = np.where(np.abs(total) > 1e-9, np.angle(total, deg=True).round(9) % 360, np.nan)
    else:
        means = np.add.reduceat(np.nan_to_num(values), starts) / np.maximum(counts, 1)
    return times[starts], np.where(counts > 0, means, np.nan)
