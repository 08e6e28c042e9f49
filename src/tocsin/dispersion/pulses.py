"""Many releases, each in a steady wind of its own, as array arithmetic on an atlas.

A release is a step up and a step down in the emission. Each arrives over the shifted Erlang
distribution that `steady` uses, so a reading is a difference of its integral in closed form.
"""

from typing import NamedTuple

import numpy as np
from numba import njit, prange
from numpy.typing import NDArray
from scipy.special import ndtri

from tocsin.dispersion.atlas import Codes
from tocsin.dispersion.response import Floats, Ints
from tocsin.dispersion.simd import REPEATABLE, threaded
from tocsin.dispersion.steady import DELAYS, GAINS, SPREADS, erlang_scale

Singles = NDArray[np.float32]
Row = int | np.int64
TAIL = 20  # Erlang scales, after which nothing is left
_NORMALS = ndtri((np.arange(4096) + 0.5) / 4096)


class Pulses(NamedTuple):
    """Times are in rows from the window's start."""

    direction: Floats  # [scenario]: among the atlas's directions, with a fraction
    slowness: Floats  # [scenario]: the factor on gains; times the rows in a second, on delays
    rows_per_s: float
    point: Ints  # [scenario, release]; -1 for none
    rate: Floats  # [scenario, release]: times a gain, it is a reading
    start: Floats
    stop: Floats
    key: NDArray[np.uint64]  # [scenario], from which each sensor's errors follow
    gain_error: Floats  # [scenario]: standard deviations of the logarithms
    delay_error: Floats


def series(codes: Codes, sensors: Ints, pulses: Pulses, rows: int) -> Singles:
    """Readings [scenario, sensor, row]."""
    out = np.zeros((len(pulses.key), len(sensors), rows), np.float32)
    _series(codes, sensors, pulses, out)
    return out


def peaks(
    codes: Codes, sensors: Ints, pulses: Pulses, rows: int, limit: float
) -> tuple[Singles, NDArray[np.uint16]]:
    """[scenario, sensor]: the highest reading, and the first row to reach `limit`, or `rows`."""
    highest = np.zeros((len(pulses.key), len(sensors)), np.float32)
    first = np.full(highest.shape, rows, np.uint16)
    _peaks(codes, sensors, pulses, rows, limit, highest, first)
    return highest, first


@threaded(fastmath=REPEATABLE, error_model="numpy")
def _series(codes: Codes, sensors: Ints, pulses: Pulses, out: Singles) -> None:
    for n in prange(len(out)):
        for k in range(len(sensors)):
            _add(codes, sensors[k], pulses, np.int64(n), 0.0, out[n, k])


@threaded(fastmath=REPEATABLE, error_model="numpy")
def _peaks(
    codes: Codes,
    sensors: Ints,
    pulses: Pulses,
    rows: int,
    limit: float,
    highest: Singles,
    first: NDArray[np.uint16],
) -> None:
    for n in prange(len(highest)):
        readings = np.zeros(rows, np.float32)
        for k in range(len(sensors)):
            if _add(codes, sensors[k], pulses, np.int64(n), limit / 30, readings):
                for row in range(rows - 1, -1, -1):
                    highest[n, k] = max(highest[n, k], readings[row])
                    if readings[row] >= limit:
                        first[n, k] = row
                    readings[row] = 0


@njit(inline="always")
def _errors(key: np.uint64, sensor: int) -> tuple[float, float]:
    """Two standard normals by SplitMix64, the same whichever other sensors are asked for."""
    z = key + np.uint64(sensor) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return _NORMALS[z >> np.uint64(52)], _NORMALS[z >> np.uint64(40) & np.uint64(4095)]


@njit(inline="always")
def _add(codes: Codes, sensor: int, pulses: Pulses, n: Row, least: float, out: Singles) -> bool:
    """Add a scenario's gas to one sensor's readings. False if no level is above `least`."""
    low = int(pulses.direction[n])
    share, slowness, added = pulses.direction[n] - low, pulses.slowness[n], False
    for release in range(pulses.point.shape[1]):
        point = pulses.point[n, release]
        if point < 0:
            break
        gain = timed = spread = 0.0
        for side in range(2):
            code = codes[(low + side) % len(codes), point, sensor]
            part = (share if side else 1 - share) * GAINS[code >> 16]
            gain += part
            timed += part * DELAYS[code >> 8 & 255]
            spread += part * DELAYS[code >> 8 & 255] * SPREADS[code & 255]
        level = pulses.rate[n, release] * gain * slowness
        if level <= least:
            continue
        louder, later = _errors(pulses.key[n], sensor)
        level *= np.exp(pulses.gain_error[n] * louder)
        scale = slowness * pulses.rows_per_s / gain * np.exp(pulses.delay_error[n] * later)
        theta = erlang_scale(timed * scale, spread * scale)
        lag = timed * scale - 2 * theta
        _pulse(out, level, pulses.start[n, release] + lag, pulses.stop[n, release] + lag, theta)
        added = True
    return added


@njit(inline="always")
def _pulse(out: Singles, level: float, rise: float, fall: float, theta: float) -> None:
    """At x after a step, it still owes (x + 2 theta) exp(-x / theta); before it, 2 theta - x."""
    first, stop = int(max(rise, 0.0)), int(max(min(fall + TAIL * theta + 1, len(out)), 0.0))
    decay = np.exp(-1 / theta)
    up, down, before = -1.0, -1.0, 0.0
    for edge in range(first, stop + 1):
        x, y = edge - rise, edge - fall
        if x > 0:
            up = np.exp(-x / theta) if up < 0 else up * decay if up > 1e-30 else 0.0
        if y > 0:
            down = np.exp(-y / theta) if down < 0 else down * decay
        owed = (x + 2 * theta) * up if x > 0 else 2 * theta - x
        owed -= (y + 2 * theta) * down if y > 0 else 2 * theta - y
        if edge > first:
            out[edge - 1] += level * max(owed - before, 0.0)
        before = owed
