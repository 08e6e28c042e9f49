"""A causal baseline for each sensor, and the readings that stand out from it.

The baseline is a trailing low quantile, frozen while the sensor is raised. The residual is tested
by itself and as two running means, each against the wander that it has shown so far. One more
channel, the network's mean residual, is tested in the same way. A young sensor borrows from
its peers.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from tocsin.readings import wander
from tocsin.readings.channel import (
    ARCHIVE,
    CALIBRATING,
    CHANNEL,
    DAY,
    DROPOUT,
    HIT,
    HOUR,
    MEMORY_S,
    POOLED,
    RAISED,
    RAISED_Z,
    REPEAT,
    SCALES,
    SHIFTED,
    STUCK,
    UNTRUSTED,
    WARM_UP,
    calibrate,
    is_due,
    judge,
    repetition,
)
from tocsin.readings.tables import Floats

QUANTILE = 0.25
WINDOW_S = HOUR
MIN_WINDOW = 12  # readings: a slow or holding sensor gets a longer window
DRIFT = 0.04  # share of the baseline by which background or drift may rise within its window
# A row's worth, from three scales, thresholds that are only estimates and a baseline that freezes.
# Set on made-up noise that wanders, which is the worst case (validation/false_alarms.py).
TRIALS = 150
GAINS = {"%": 1e4, "g/m3": 1e3, "kg/m3": 1e6}  # units too coarse for the least spread


class State(NamedTuple):
    channels: NDArray[Any]  # the sensors, then the network
    window: Floats  # [sensor, slot], a ring of quiet readings
    stamps: Floats  # their times
    ranked: Floats  # the same readings in order
    counts: Floats  # [channel, scale, bin]
    archive: Floats  # [sensor, slot], a thinned sample of the last days' readings


@dataclass(frozen=True)
class Trace:
    """Arrays [row, sensor] in the readings' unit."""

    excess: NDArray[np.float32]  # NaN where there is no usable reading
    baseline: NDArray[np.float32]
    noise: NDArray[np.float32]  # the spread of a quiet five-minute mean
    limit: NDArray[np.float32]  # the least five-minute excess that is a hit
    flags: NDArray[np.uint8]


class Baseline:
    """Steps through rows of readings that are `interval_s` apart."""

    def __init__(
        self, sensors: int, interval_s: float, false_alarms_per_year: float, unit: str | None = None
    ) -> None:
        self.interval_s, self._gain = float(interval_s), GAINS.get(unit or "", 1.0)
        trials = 365 * DAY / interval_s * (sensors + 1) * TRIALS
        self.hit_z = max(-NormalDist().inv_cdf(min(false_alarms_per_year / trials, 0.5)), RAISED_Z)
        ring = (sensors, max(int(WINDOW_S / interval_s), MIN_WINDOW) + 1)
        counts = np.zeros((sensors + 1, SCALES, wander.BINS))
        channels, archive = np.zeros(sensors + 1, CHANNEL), np.zeros((sensors, ARCHIVE))
        self.state = State(
            channels, np.zeros(ring), np.zeros(ring), np.zeros(ring), counts, archive
        )

    @property
    def fresh(self) -> bool:
        """Whether it has had no reading yet."""
        return not self.state.channels["held"].any()

    def step(self, first_row: int, values: Floats, calibrating: NDArray[np.bool_]) -> Trace:
        """`first_row` counts intervals from any fixed time."""
        out = np.full((4, *values.shape), np.nan, np.float32)
        flags = calibrating.astype(np.uint8, order="C") * np.uint8(CALIBRATING)
        values = np.array(values * self._gain, float, order="C")
        _advance(self.state, first_row, self.interval_s, self.hit_z, values, out, flags)
        out /= self._gain
        return Trace(out[0], out[1], out[2], out[3], flags)


@njit(cache=True, nogil=True)
def _advance(
    state: State,
    first_row: int,
    interval_s: float,
    hit_z: float,
    values: Floats,
    out: NDArray[np.float32],
    flags: NDArray[np.uint8],
) -> None:
    channels, window, stamps, ranked, counts, archive = state
    sensors = values.shape[1]
    network, rises, lifts = channels[sensors], np.empty(sensors), np.empty(sensors)
    for row in range(len(values)):
        now = (first_row + row) * interval_s
        pooled = weights = allowance = 0.0
        voices = fresh = 0
        for k in range(sensors):
            c = channels[k]
            ready = c.held > 0 and c.seen > WARM_UP and not math.isnan(values[row, k])
            rises[k] = values[row, k] - c.base - c.centre[0] if ready else np.nan
            lifts[k] = c.base - c.floor - c.roam if ready else np.nan
        common, lift = _shared(rises), _shared(lifts)
        for k in range(sensors):
            value, c = values[row, k], channels[k]
            if math.isnan(value):
                continue
            # A sensor that wakes from giving one value has shown neither its level nor its wander.
            dead = c.changes == 0 and c.run > WARM_UP and network.changes >= 10
            flag = flags[row, k] | repetition(channels, k, value, interval_s)
            network.changes += not flag & REPEAT and not c.was_hit and c.changes >= 10
            if dead and c.run == 1 and c.resolution == 0:
                c.held = c.seen = c.kept = 0
                counts[k] = 0
            if flag & CALIBRATING:
                c.away_s = DAY  # calibration moves the zero, so start afresh after it
            elif c.away_s >= DAY:
                flag |= SHIFTED * (c.held > 0)
                c.held, c.away_s = 0, 0.0
            if c.held == 0:
                c.base = c.slow = value
                c.smooth[:] = c.centre
            if is_due(c.seen, interval_s):
                calibrate(channels, counts, archive, k, hit_z, interval_s)
            # A stale baseline may have been left behind by as much as this sensor tends to climb.
            stale_s = now - stamps[k, (c.oldest + c.held // 2) % stamps.shape[1]] - WINDOW_S / 2
            stale = stale_s / (stale_s + 2 * HOUR) if stale_s > 0 and c.held else 0.0
            c.margin = DRIFT * abs(c.base) + (2 * c.roam + max(c.climb, 0.0)) * stale
            residual = value - c.base
            mature = c.seen * interval_s > 3 * HOUR
            if mature and value < c.base / 2 and -residual > c.hit_at[0] + c.margin:
                flag |= DROPOUT
            flag |= judge(c, counts[k], residual - common, interval_s, flag)
            c.wait -= 1
            if not flag & (UNTRUSTED | HIT | REPEAT) and c.wait <= 0:
                archive[k, c.kept % ARCHIVE] = value
                c.kept += 1
                c.wait = min(1 + c.seen // ARCHIVE, int(MEMORY_S / interval_s / ARCHIVE))
            if not flag & (REPEAT | HIT) and not c.was_hit and c.seen > 1:
                step = abs(value - c.last)
                c.resolution = min(c.resolution, step) if c.resolution else step
            c.last, c.was_hit = value, flag & HIT
            flags[row, k] = flag
            out[1, row, k] = c.base + c.centre[0]
            if c.kept > 24:
                out[1, row, k] = min(
                    out[1, row, k], c.floor + 3 * c.roam + max(c.climb, 0.0) + lift
                )
            if not flag & UNTRUSTED:
                out[0, row, k] = value - out[1, row, k]
                out[2, row, k], out[3, row, k] = c.spread[1], c.hit_at[1] + c.margin
                if c.seen > WARM_UP:
                    # No one sensor may carry the network.
                    cap, weight = c.raised_at[0] + c.margin, 1 / (c.spread[0] + c.margin) ** 2
                    pooled += weight * min(max(residual - c.centre[0], -cap), common + cap)
                    allowance += weight * c.margin
                    weights += weight
                    voices += 1
                    fresh += not flag & REPEAT

        together = 0
        if voices >= 3:
            if is_due(network.seen, interval_s):
                calibrate(channels, counts, archive, sensors, hit_z, interval_s)
            network.margin = allowance / weights
            together = judge(
                network, counts[sensors], pooled / weights, interval_s, 0 if fresh else REPEAT
            )
        for k in range(sensors):
            c, flag = channels[k], flags[row, k]
            if math.isnan(values[row, k]) or flag & CALIBRATING:
                continue
            if together & HIT and out[0, row, k] > 0:
                flag |= POOLED
            flags[row, k] = flag
            away = flag & (RAISED | DROPOUT) or together & HIT
            c.away_s = c.away_s + interval_s if away else 0.0
            newest = stamps[k, (c.oldest + c.held - 1) % stamps.shape[1]]
            held_over = flag & STUCK or (flag & REPEAT and now - newest < 2 * WINDOW_S)
            if c.held == 0 or not (away or held_over):
                _admit(c, window[k], stamps[k], ranked[k], values[row, k], now, interval_s)


@njit(cache=True)
def _shared(rises: Floats) -> float:
    """The rise that three quarters of the sensors share, if three or more are reading."""
    count = flat = 0
    for rise in rises:
        count += not math.isnan(rise)
        flat += rise <= 0
    if count < 3 or flat > (count - 1) // 4:
        return 0.0
    return float(np.sort(rises)[(count - 1) // 4])


@njit(cache=True)
def _admit(
    c: Any,
    window: Floats,
    stamps: Floats,
    ranked: Floats,
    value: float,
    now: float,
    interval_s: float,
) -> None:
    """Add a quiet reading to the window, drop at most one old one, and renew the baseline."""
    slots = len(window)
    place = c.held
    while place > 0 and ranked[place - 1] > value:
        ranked[place] = ranked[place - 1]
        place -= 1
    ranked[place] = value
    window[(c.oldest + c.held) % slots], stamps[(c.oldest + c.held) % slots] = value, now
    c.held += 1
    if c.held == slots or (c.held > MIN_WINDOW and now - stamps[c.oldest] >= WINDOW_S):
        c.held -= 1
        for place in range(np.searchsorted(ranked[: c.held], window[c.oldest]), c.held):
            ranked[place] = ranked[place + 1]
        c.oldest = (c.oldest + 1) % slots
    c.base = ranked[int(QUANTILE * c.held)]
    c.slow += (c.base - c.slow) * min(interval_s / (6 * HOUR), 1.0)
    c.climb += (4 * (c.base - c.slow) - c.climb) * min(interval_s / (12 * HOUR), 1.0)
