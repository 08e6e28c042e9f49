"""How far quiet readings stray from their baseline, learned from a fading histogram.

Gas only ever adds to a reading, so the tail's shape is read from the side below the median.
"""

import math

import numpy as np
from numba import njit

from tocsin.readings.tables import Floats

SMALLEST = 1e-5  # in the readings' unit
RATIO = 1.15  # between the edges of a bin
SIDE = 160  # bins for each sign
BINS = 2 * SIDE
EDGES = SMALLEST * np.sinh(math.log(RATIO) * np.arange(-SIDE, SIDE + 1))
MAX_BEND = 0.35  # the tail of a Laplace distribution


@njit(cache=True)
def bin_of(value: float) -> int:
    return min(max(int(math.asinh(value / SMALLEST) / math.log(RATIO) + SIDE), 0), BINS - 1)


@njit(cache=True)
def describe(counts: Floats) -> tuple[float, float, float]:
    """Centre, spread and bend: a normal deviate z lies at centre + spread z (1 + bend (z - 1))."""
    below = np.zeros(BINS + 1)
    for k in range(BINS):  # a slice would take seconds to compile
        below[k + 1] = below[k] + counts[k]
    far, low, centre, high = [_quantile(below, p * below[-1]) for p in (0.01, 0.159, 0.5, 0.841)]
    spread = max((high - low) / 2, 1e-12)
    bend = ((centre - far) / (2.326 * spread) - 1) / 1.326
    return centre, spread, min(max(bend, 0.0), MAX_BEND)


@njit(cache=True)
def floor_of(readings: Floats) -> tuple[float, float]:
    """The level of the lowest raw readings, and the spread that they would imply if normal."""
    ranked = np.sort(readings)
    lowest, low = ranked[int(0.03 * len(ranked))], ranked[int(0.159 * len(ranked))]
    return low, (low - lowest) / 0.88


@njit(cache=True)
def _quantile(below: Floats, count: float) -> float:
    edge = max(int(np.searchsorted(below, count)), 1)
    share = (count - below[edge - 1]) / max(below[edge] - below[edge - 1], 1e-300)
    return float(EDGES[edge - 1] + share * (EDGES[edge] - EDGES[edge - 1]))
