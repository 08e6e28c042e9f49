"""How long each of a gauge's readings lasts, as its stamps show."""

import numpy as np

from tocsin.readings.times import DAY, MINUTE, SECOND, Flags, Ints

_MINUTES = (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30, 60, 120, 180, 240, 360, 480, 720, 1440)
_SECONDS = (1, 2, 5, 10, 15, 20, 30)
_ROUND = np.array([*(s * SECOND for s in _SECONDS), *(m * MINUTE for m in _MINUTES), 30 * DAY])
_RUN = 12  # so many equal gaps in a row are a step, and not missing rows


def snapped(gaps: Ints) -> Ints:
    """Gaps within 7% of a round step, as that step: stamps jitter, and days have 23 to 25 hours."""
    starts, counts = _runs(gaps)
    gaps = gaps[starts]
    nearest = _ROUND[((_ROUND[1:] + _ROUND[:-1]) // 2).searchsorted(gaps)]
    return np.where(np.abs(gaps - nearest) <= 0.07 * nearest, nearest, gaps).repeat(counts)


def _runs(values: Ints) -> tuple[Ints, Ints]:
    """Where each run of equal values starts, and its length."""
    starts = np.flatnonzero(np.append(len(values) > 0, values[1:] != values[:-1]))
    return starts, np.diff(starts, append=len(values))


def commonest(values: Ints) -> int:
    """The least of the most frequent."""
    starts, counts = _runs(values)
    distinct, run = np.unique(values[starts], return_inverse=True)
    return int(distinct[np.bincount(run, counts).argmax()])


def step_of(times: Ints, filled: Flags) -> int:
    """The usual step of the values, or else of the rows; 0 with a single row."""
    gaps = snapped(np.diff(times[filled]))
    if len(gaps) and (gaps == (step := commonest(gaps))).sum() >= max(3, len(gaps) / 2):
        return step
    return commonest(snapped(np.diff(times))) if len(times) > 1 else 0


def lengths_of(times: Ints, step: int, ending: bool) -> Ints:
    """For each stamp, the step that the gauge kept at the time, or less if the next is sooner."""
    gaps = snapped(np.diff(times))
    if (gaps == step).all():
        return np.full(len(times), step)
    starts, counts = _runs(gaps)
    runs = starts[counts >= _RUN]
    kept = np.full(len(gaps), step)
    if len(runs):
        kept = gaps[runs].repeat(np.diff([0, *runs[1:], len(gaps)]))
    lengths = np.minimum(kept, gaps)
    return np.append(kept[0], lengths) if ending else np.append(lengths, kept[-1])
