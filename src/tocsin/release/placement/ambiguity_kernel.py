"""The loops of `ambiguity`. Readings are over the sensors' noise, and -1 where one is off."""

from typing import NamedTuple

import numpy as np
from numba import njit, prange
from numpy.typing import NDArray

from tocsin.dispersion.pulses import Row, Singles
from tocsin.dispersion.response import Floats, Ints
from tocsin.dispersion.simd import REPEATABLE, inner, threaded
from tocsin.release.scenarios.sensor import SIGMAS

DRAWS = 48  # hypotheses of each scenario, for screening
PARTS = 32  # of the scenarios: threads then change no sum's order
_ONE, _THIRD, _EDGE = np.float32(1), np.float32(1 / 3), np.float32(0.05**2)
_TINY = np.float32(1e-20)


class Cases(NamedTuple):
    readings: Singles  # [scenario, candidate]
    winds: Ints  # [scenario, wind]
    shares: Singles  # [scenario, wind]
    scale: Floats  # [scenario], on the hypotheses' readings
    rates: Floats
    prior: Singles  # [scenario, source]
    cost: Singles  # [scenario, source]
    loses: NDArray[np.bool_]  # [scenario]: whether its best sensor is lost
    draws: Floats  # [scenario], uniform
    error: np.float32  # of the logarithm of a level


@njit(inline="always")
def _agreement(read: np.float32, expected: np.float32, error: np.float32) -> np.float32:
    """Student's t, 3 degrees of freedom: of the difference near the noise, else of the ratio."""
    squared = (read - expected) * (read - expected)
    spread = _ONE + error * error * read * expected + _EDGE * squared
    share = spread / (spread + _THIRD * squared)
    return np.float32(share * share)


@inner(fastmath=REPEATABLE, error_model="numpy")
def _weigh(
    cases: Cases, n: Row, peaks: Singles, read: np.float32, weights: Singles, out: Singles
) -> None:
    """By one sensor's `peaks` [wind, source]. The rest are [rate, wind and source].

    The last row of `out` is room to work in.
    """
    expected, sources, error = out[-1], peaks.shape[1], cases.error
    for wind in range(cases.winds.shape[1]):
        own, into = peaks[cases.winds[n, wind]], expected[wind * sources :]
        for source in range(sources):
            into[source] = own[source]
    for rate in range(len(cases.rates)):
        factor = np.float32(cases.scale[n] * cases.rates[rate])
        row, into = weights[rate], out[rate]
        for at in range(len(row)):
            agreed = _agreement(read, factor * expected[at], error)
            into[at] = row[at] * (agreed if read >= 0 else _ONE) + _TINY


@inner(fastmath=REPEATABLE, error_model="numpy")
def _by_source(weights: Singles, sources: int) -> Floats:
    """Sums over rates and winds. They take the place of the last row."""
    totals, summed = np.zeros(sources), weights[-1]
    summed[:] = 0
    for rate in range(len(weights) - 1):
        row = weights[rate]
        for at in range(len(row)):
            summed[at] += row[at]
    for first in range(0, len(summed), sources):
        row = summed[first:]
        for source in range(sources):
            totals[source] += row[source]
    return totals


@inner(fastmath=REPEATABLE, error_model="numpy")
def _posterior(cases: Cases, n: Row, peaks: Singles, chosen: Ints) -> tuple[Singles, bool, int]:
    """Weights without the lost sensor, whether another saw the gas, and which was lost, or -1."""
    winds, sources = cases.winds.shape[1], peaks.shape[2]
    weights = np.empty((len(cases.rates) + 1, winds * sources), np.float32)
    for rate in range(len(cases.rates)):
        for wind in range(winds):
            share, into = cases.shares[n, wind], weights[rate, wind * sources :]
            for source in range(sources):
                into[source] = share * cases.prior[n, source]
    lost, seen, read, other = -1, False, cases.readings[n], np.empty_like(weights)
    for k in range(len(chosen)):
        if cases.loses[n] and (lost < 0 or read[chosen[k]] > read[chosen[lost]]):
            lost = k
    for k in range(len(chosen)):
        if k != lost:
            seen |= read[chosen[k]] >= SIGMAS
            _weigh(cases, n, peaks[k], read[chosen[k]], weights, other)
            weights, other = other, weights
        if k % 4 == 3:  # stays in range
            flat, scale = weights.ravel(), np.float32(1 / _by_source(weights, sources).sum())
            for at in range(len(flat)):
                flat[at] *= scale
    return weights, seen, lost


@inner(fastmath=REPEATABLE, error_model="numpy")
def _loss(
    cases: Cases, n: Row, peaks: Singles, read: np.float32, weights: Singles, room: Singles
) -> float:
    """With one more sensor, where the gas is seen."""
    _weigh(cases, n, peaks, read, weights, room)
    totals, cost, total = _by_source(room, peaks.shape[1]), 0.0, 0.0
    for source in range(len(totals)):
        cost += totals[source] * cases.cost[n, source]
        total += totals[source]
    return cost / total


@threaded(fastmath=REPEATABLE, error_model="numpy")
def posteriors(cases: Cases, peaks: Singles, chosen: Ints) -> Floats:
    """[scenario, source], in proportion. `peaks` is [sensor, wind, source]."""
    out = np.empty(cases.prior.shape)
    for n in prange(len(out)):
        totals = _by_source(_posterior(cases, np.int64(n), peaks, chosen)[0], peaks.shape[2])
        for source in range(len(totals)):
            out[n, source] = totals[source]
    return out


@threaded(fastmath=REPEATABLE, error_model="numpy")
def added(cases: Cases, peaks: Singles, sensors: Ints, chosen: int) -> Floats:
    """Losses [scenario, candidate]. The first `chosen` sensors stand, and the rest are tried."""
    out = np.empty((len(cases.readings), len(sensors) - chosen))
    for scenario in prange(len(out)):
        n = np.int64(scenario)
        weights, seen, lost = _posterior(cases, n, peaks, sensors[:chosen])
        loudest = cases.readings[n, sensors[lost]] if lost >= 0 else np.float32(-1)
        room = np.empty_like(weights)
        for k in range(chosen, len(sensors)):
            read, used = cases.readings[n, sensors[k]] if sensors[k] >= 0 else np.float32(-1), k
            if cases.loses[n] and read > loudest:  # then it is the one that is lost
                read, used = loudest, lost
            found = seen or read >= SIGMAS
            out[n, k - chosen] = _loss(cases, n, peaks[used], read, weights, room) if found else 1
    return out


@threaded(fastmath=REPEATABLE, error_model="numpy")
def screen(cases: Cases, every: Singles, peaks: Singles, chosen: Ints) -> Floats:
    """Summed losses [part, candidate], from a few draws of each posterior.

    `every` is [wind, source, candidate].
    """
    scenarios, candidates = cases.readings.shape
    sums = np.zeros((PARTS, candidates))
    for part in prange(PARTS):
        total, cost = np.empty(candidates, np.float32), np.empty(candidates, np.float32)
        for n in range(np.int64(part), scenarios, PARTS):
            weights, seen, lost = _posterior(cases, n, peaks, chosen)
            read, sources, size = cases.readings[n], peaks.shape[2], weights.shape[1]
            flat, step = weights[:-1].ravel(), _by_source(weights, sources).sum() / DRAWS
            left = step * cases.draws[n]
            total[:], cost[:] = _TINY, 0
            for at in range(len(flat)):  # systematic resampling
                left -= flat[at]
                if left >= 0:
                    continue
                copies = np.float32(np.ceil(-left / step))
                left += copies * step
                own = every[cases.winds[n, at % size // sources], at % sources]
                factor = np.float32(cases.scale[n] * cases.rates[at // size])
                price = cases.cost[n, at % sources]
                for k in range(candidates):
                    agreed = _agreement(read[k], factor * own[k], cases.error)
                    weight = copies * (agreed if read[k] >= 0 else _ONE)
                    total[k] += weight
                    cost[k] += weight * price
            alone = cases.loses[n] and (lost < 0 or read[chosen[lost]] < SIGMAS)
            for k in range(candidates):
                found = seen or (read[k] >= SIGMAS and not alone)
                sums[part, k] += cost[k] / total[k] if found else 1.0
    return sums
