"""Choose the calendar of a network, and sum each gauge's readings into its intervals."""

from collections import Counter
from collections.abc import Mapping
from datetime import time

import numpy as np

from tocsin.errors import InputError
from tocsin.readings.calendar import HOUR, Calendar, wall_clock
from tocsin.readings.gauges import Gauge, Singles, record_mm
from tocsin.readings.steps import commonest
from tocsin.readings.times import DAY, MINUTE, Ints, as_index

_SAMPLE = 1000  # of a gauge's first stamps, which show the time of day that it keeps


def spoken(step: int) -> str:
    for size, unit in ((DAY, "d"), (HOUR, "h"), (MINUTE, "min")):
        if step % size == 0:
            return f"{step // size} {unit}"
    return f"{step / 1e9:g} s"


def calendar_of(
    gauges: Mapping[str, Gauge], source: str, timezone: str | None, day_ends: time | None
) -> tuple[Calendar, int]:
    """The finest calendar that most gauges can fill, and the usual step of their readings."""
    measuring = [gauge for gauge in gauges.values() if np.isfinite(gauge.values).any()]
    steps = sorted(gauge.step for gauge in measuring if gauge.step)
    stamps = np.concatenate([gauge.times[:_SAMPLE] for gauge in measuring])
    local = wall_clock(stamps, timezone or "UTC")
    if not steps and day_ends is None and (local % DAY).any():
        raise InputError(f"{source} needs two or more times to show its sampling interval.")
    step = DAY if not steps or (day_ends is not None and DAY in steps) else steps[len(steps) // 2]
    if DAY % step or (HOUR % step and step % HOUR):
        raise InputError(
            f"{source}: readings are mostly {spoken(step)} apart. Give totals at a step that "
            "divides an hour, or whole hours that divide a day, with a row for dry intervals too."
        )
    if timezone is None and step == DAY and (stamps % DAY).any():
        raise InputError(
            f"{source}: to tell which date each daily total belongs to, add the time zone to the "
            'site file, such as timezone = "Europe/Rome".'
        )
    zone = timezone or "UTC"
    if step < HOUR:  # hours of the local clock
        return Calendar(zone, 1, int((stamps[0] - local[0]) % HOUR // MINUTE)), step
    stamps = np.concatenate([_stamps(g) for g in measuring if g.step in (step, 0)])
    if step < DAY:
        phases = _minutes(stamps, step)
        phase = commonest(phases)
        # Where summer time moves the stamps, keep the later: no interval then holds later rain.
        later = (phase + 60) % (step // MINUTE)
        moved = np.mean(phases == later) > 0.1
        return Calendar(zone, step // HOUR, later if moved else phase), step
    if day_ends is not None:
        return Calendar(zone, 24, 60 * day_ends.hour + day_ends.minute), step
    if not (stamps % DAY).any() and (wall_clock(stamps, zone) % DAY).any():
        return Calendar("UTC", 24), step
    return Calendar(zone, 24, day_start_min(stamps, zone)), step


def _stamps(gauge: Gauge) -> Ints:
    return gauge.times[~np.isnan(gauge.values)][: 24 * _SAMPLE]


def _minutes(times: Ints, step: int) -> Ints:
    """How long after a whole step each time is. A minute or two either way is a slow logger."""
    minutes = (times + MINUTE // 2) % step // MINUTE
    return np.where((minutes <= 2) | (minutes >= step // MINUTE - 2), 0, minutes)


def day_start_min(times: Ints, timezone: str) -> int:
    return commonest(_minutes(wall_clock(times[:_SAMPLE], timezone), DAY))


def span_of(gauges: Mapping[str, Gauge], calendar: Calendar, step: int, dated: bool) -> range:
    """The rows from the first stamp to the last. `dated`: a daily total is of its stamp's date."""
    middles = []
    for gauge in gauges.values():
        if len(gauge.times):
            length = gauge.step if 0 < gauge.step <= calendar.step_h * HOUR else step
            ends = gauge.times[[0, -1]]
            middles.append(_middles(ends, np.full(2, length), gauge.ending, calendar, dated))
    rows = calendar.rows_of(as_index(np.concatenate(middles)))
    return range(rows.min(), rows.max() + 1)


def _middles(times: Ints, lengths: Ints, ending: bool, calendar: Calendar, dated: bool) -> Ints:
    middles = times - lengths // 2 if ending else times + lengths // 2
    if dated and (daily := lengths > DAY // 2 + HOUR).any():
        local = wall_clock(times, calendar.timezone) if (times % DAY).any() else times
        noons = times - local % DAY + calendar.offset_min * MINUTE - DAY // 2
        return np.where(daily, noons, middles)
    return middles


def summed(
    gauge: Gauge, calendar: Calendar, bounds: Ints, step: int, dated: bool, tally: Counter[str]
) -> Singles:
    """A reading counts where its middle lies. An interval with parts missing is missing."""
    times, lengths, values = gauge.parts(step)
    rows = bounds.searchsorted(_middles(times, lengths, gauge.ending, calendar, dated), "right") - 1
    longest = calendar.step_h * HOUR + (HOUR if calendar.step_h > 2 else HOUR // 10)
    fits = (lengths <= longest) & (rows >= 0) & (rows < len(bounds) - 1)
    what = f"totals over more than {calendar.step_h} h, left out"
    gauge.faults[what] += int(np.sum(~fits & ((values > 0) | (gauge.lengths is None))))
    beyond = values > record_mm(1 / 60)  # the least of the records, to spare the powers
    beyond[beyond] = values[beyond] > record_mm(lengths[beyond] / HOUR)
    gauge.faults["values beyond the world record, removed"] += int(np.sum(beyond & fits))

    kept, size = fits & ~beyond, len(bounds) - 1
    count, covered, totals = (
        np.bincount(rows[kept], weights, size) for weights in (None, lengths[kept], values[kept])
    )
    whole = (count > 0) & (np.abs(covered - np.diff(bounds)) * count <= covered / 2)
    tally["Intervals with parts missing, left missing"] += int(np.sum((count > 0) & ~whole))
    beyond = whole & (totals > record_mm(calendar.step_h))
    gauge.faults["values beyond the world record, removed"] += int(beyond.sum())
    return np.where(whole & ~beyond, totals, np.nan).astype("f4")
