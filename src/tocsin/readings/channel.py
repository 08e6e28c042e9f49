"""One channel of the detector: its thresholds, its test and its habit of repeating itself."""

import math
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from tocsin.readings import wander
from tocsin.readings.quality import UNUSABLE, Flag
from tocsin.readings.tables import Floats

HOUR, DAY = 3600.0, 86400.0
SMOOTHING_S = (0.0, 300.0, 1200.0)
SCALES = len(SMOOTHING_S)
WARM_UP = 6  # readings before a sensor can raise a hit
MEMORY_S = 3 * DAY  # of the wander
ARCHIVE = 384  # readings
FLOOR = 1e-3  # least spread, in the readings' unit
RAISED_Z = 3.0
PRIOR_BEND = 0.1
PEERS = 64  # sensors that give a median well enough

RAISED, HIT, POOLED, REPEAT, STUCK, DROPOUT, CALIBRATING, SHIFTED = (int(flag) for flag in Flag)
UNTRUSTED = int(UNUSABLE)

CHANNEL = np.dtype(
    [
        ("seen", "i8"),  # readings tested
        ("last", "f8"),
        ("was_hit", "f8"),
        ("resolution", "f8"),  # the least step between quiet readings
        # The baseline
        ("oldest", "i8"),  # the ring's first slot
        ("held", "i8"),  # readings in the ring
        ("base", "f8"),
        ("slow", "f8"),  # the baseline over six hours
        ("climb", "f8"),  # its usual rise in a day
        ("away_s", "f8"),  # since a reading was last near it
        ("margin", "f8"),  # by which it may lag behind the background
        # The archive
        ("kept", "i8"),
        ("wait", "i8"),  # readings until the next is kept
        ("floor", "f8"),
        ("roam", "f8"),  # the spread that the lowest readings imply
        # Runs of equal readings
        ("run", "i8"),
        ("changes", "i8"),
        ("run_sum", "f8"),
        ("run_squares", "f8"),
        ("lowest", "f8"),
        ("rests", "i8"),  # runs at the lowest value
        # The residual at each scale
        ("smooth", "f8", SCALES),
        ("side", "f8", SCALES),  # of the centre, on which it lay last
        ("crossings", "f8", SCALES),
        ("centre", "f8", SCALES),
        ("own", "f8", SCALES),  # the spread as measured
        ("spread", "f8", SCALES),  # and as used
        ("raised_at", "f8", SCALES),
        ("hit_at", "f8", SCALES),
    ]
)


@njit(cache=True)
def is_due(seen: int, interval_s: float) -> bool:
    """Thresholds are renewed hourly, and more often while they are young."""
    return seen % max(min(seen // 16, int(HOUR / interval_s)), 1) == 0


@njit(cache=True)
def peers_of(channels: NDArray[Any], k: int) -> NDArray[Any]:
    """The sensors; of a large network, an even sample with k in it, to keep the work linear."""
    stride = (len(channels) - 2) // PEERS + 1
    return channels[k % stride : -1 : stride]


@njit(cache=True)
def judge(c: Any, counts: Floats, residual: float, interval_s: float, quality: int) -> int:
    """Judge a channel's residual, and learn from it unless it is a hit."""
    if quality & UNTRUSTED:
        return RAISED | HIT if c.seen > WARM_UP and residual > c.hit_at[0] + c.margin else 0
    flag, least = 0, np.inf
    for scale in range(SCALES):
        if scale == 0:
            c.smooth[0] = residual
        else:  # a spike must not echo through the running means
            capped = min(residual, c.centre[0] + c.hit_at[0] + c.margin)
            c.smooth[scale] += (capped - c.smooth[scale]) * min(interval_s / SMOOTHING_S[scale], 1)
        rise = c.smooth[scale] - c.centre[scale]
        # A running mean counts only while the faster scales show that the gas is still there.
        least = min(least, 2 * rise if scale == 0 else rise)
        rise = min(rise, least) - c.margin
        if c.seen > WARM_UP:
            flag |= RAISED * (rise > c.raised_at[scale]) | HIT * (rise > c.hit_at[scale])
    c.seen += 1
    if not flag & HIT:
        for scale in range(SCALES):
            counts[scale, wander.bin_of(c.smooth[scale])] += 1
            if not quality & REPEAT:
                side = np.sign(c.smooth[scale] - c.centre[scale])
                c.crossings[scale] += side * c.side[scale] < 0
                c.side[scale] = side
    return flag


@njit(cache=True)
def calibrate(
    channels: NDArray[Any], counts: Floats, archive: Floats, k: int, hit_z: float, interval_s: float
) -> None:
    """Set a channel's thresholds from its wander, more cautiously the less of it has been seen."""
    c = channels[k]
    # At first, sensors are taken to wander as far as they differ from one another.
    disagreement = level = 0.0
    if c.crossings[0] < 500 or c.seen * interval_s < DAY:
        latest = np.array([other.last for other in peers_of(channels, k) if other.seen])
        if len(latest):
            level = float(np.median(latest))
            disagreement = 1.48 * float(np.median(np.abs(latest - level)))
    prior = max(
        disagreement * math.exp(-c.crossings[0] / 6),
        min(disagreement, 0.05 * abs(level)) * math.exp(-c.seen * interval_s / (6 * HOUR)),
    )
    # A sensor that is often in a weak plume would learn it as wander. Its lowest readings tell.
    widest = np.inf
    if c.kept:
        c.floor, c.roam = wander.floor_of(archive[k, : min(c.kept, ARCHIVE)])
        c.roam += c.resolution / 2
        widest = 1.5 * c.roam * (1 + 20 / c.kept) + c.resolution
    for scale in range(SCALES):
        centre = spread = bend = 0.0
        total = counts[k, scale].sum()
        if total > 0:
            centre, spread, bend = wander.describe(counts[k, scale])
            counts[k, scale] *= min(MEMORY_S / interval_s / total, 1.0)
        c.own[scale] = spread
        # Residuals cross their median once for every two independent values.
        independent = 2 * c.crossings[scale] + 4
        if independent < 200 and k < len(channels) - 1:
            peers = np.median(np.array([other.own[scale] for other in peers_of(channels, k)]))
            spread = max(spread, (independent * spread + 20 * peers) / (independent + 20))
        bend = (independent * bend + 100 * PRIOR_BEND) / (independent + 100)
        spread *= 1 + 1 / math.sqrt(independent)
        tail = spread * (1 + bend * (hit_z - 1))
        bound = max(widest, spread / 3)
        least = max(prior, c.resolution / 2, FLOOR)
        c.centre[scale], c.spread[scale] = min(centre, bound), max(min(spread, bound), least)
        c.raised_at[scale] = RAISED_Z * c.spread[scale]
        c.hit_at[scale] = hit_z * max(min(tail, bound), least)


@njit(cache=True)
def repetition(channels: NDArray[Any], k: int, value: float, interval_s: float) -> int:
    """A sensor is stuck when it repeats for far longer than it, or else the network, does.

    One that keeps coming back to its lowest value is clipped there, not stuck.
    """
    c = channels[k]
    if c.seen == 0 or value != c.last:
        if c.seen and not c.was_hit:
            c.run_sum += c.run
            c.run_squares += c.run**2
            c.changes += 1
        if c.seen == 0 or value < c.lowest:
            c.lowest, c.rests = value, 0
        c.run, c.rests = 1, c.rests + (value == c.lowest)
        return 0
    c.run += 1
    if c.run * interval_s <= HOUR / 2 or c.run <= 8 or (value == c.lowest and c.rests >= 3):
        return REPEAT
    if c.changes >= 10:
        habit = c.run_squares / c.run_sum
    else:
        peers = peers_of(channels, k)
        habits = [o.run_squares / o.run_sum if o.changes >= 10 else np.inf for o in peers]
        habit = max(np.sort(np.array(habits))[(len(habits) - 1) // 2], HOUR / 4 / interval_s)
    return REPEAT | STUCK if c.run > 8 * habit else REPEAT
