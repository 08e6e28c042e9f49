"""The puff model's inner loops.

A puff's flight is cut into legs, on each of which it flies straight and its spreads grow linearly.
The exposure from such a leg has a closed form that holds down to zero wind (Cirillo and Poli 1992).
With p the point where the leg's sigma_y would be zero, v = d(position) / d(sigma_y), d the sensor's
place relative to p, and rho = sigma_z / sigma_y:

    R^2 = |d|^2 + (z - z_source)^2 / rho^2,   b = d.v / R,   A = R / sigma_y - b
    exposure = m (dt / d sigma_y) exp(-(|v|^2 - b^2) / 2) [G(A)] / ((2 pi)^1.5 rho R^2)
    G(A) = b sqrt(2 pi) Phi(A) - exp(-A^2 / 2),   taken from the leg's end to its start.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit, prange
from numpy.typing import NDArray

from tocsin.dispersion.response import Floats, Ints
from tocsin.dispersion.simd import REPEATABLE, inner, prefer_wide_vectors, threaded

Singles = NDArray[np.float32]
f32 = np.float32

LANES = 16  # source-sensor pairs evaluated together
DX, DY, Z_SOURCE, Z_SENSOR, WIDTH, DEPTH, START, STOP = range(8)  # a pair's fields
X0, Y0, VX, VY, SY0, SY1, SZ0, SZ1, MASS, BORN, PUFFS = range(11)  # a leg's fields
CUTOFF = 3.2  # sigmas
FUSED = REPEATABLE | {"contract"}  # multiply-adds, which leave the order of operations alone


class Flight(NamedTuple):
    """The puffs born in each row of the wind record."""

    interval_s: float
    persistence_s: float  # how long a puff keeps the wind it was born in
    memory: int
    ages: Floats
    wind: Floats  # [row, 2], the mean
    turn: Floats  # [row, 2], the change from the row's start to its end
    run: Floats  # [row + 1, 2], the integral of the wind
    puffs: Ints
    sigma_y: Singles  # [row, age]
    sigma_z: Singles
    speed: Singles
    lifetime: Floats


@njit(inline="always", fastmath=FUSED)
def _decay(x: np.float32) -> np.float32:
    """exp(-x) for x >= 0, as a power of a polynomial: unlike libm's, it vectorises."""
    t = min(x, f32(24)) * f32(1 / 32)
    e = f32(1) - t * (f32(1) - t * (f32(1 / 2) - t * (f32(1 / 6) - t * f32(1 / 24))))
    e *= e
    e *= e
    e *= e
    e *= e
    return e * e if x < f32(24) else f32(0)


@njit(inline="always", fastmath=FUSED, error_model="numpy")
def _primitive(a: np.float32, b: np.float32) -> np.float32:
    """G(a), less b sqrt(2 pi) where a > 0. The tail is Abramowitz and Stegun's 26.2.17."""
    t = f32(1) / (f32(1) + f32(0.2316419) * abs(a))
    mills = f32(1.781477937) + t * (f32(-1.821255978) + t * f32(1.330274429))
    mills = t * (f32(0.319381530) + t * (f32(-0.356563782) + t * mills))
    return f32(_decay(f32(0.5) * a * a) * ((-b if a > 0 else b) * mills - f32(1)))


@njit(inline="always", fastmath=FUSED)
def _distance2(
    dx: np.float32,
    dy: np.float32,
    vx: np.float32,
    vy: np.float32,
    over_v2: np.float32,
    span: np.float32,
) -> np.float32:
    """The squared distance from (dx, dy) to the segment from 0 to v x span."""
    t = min(max((dx * vx + dy * vy) * over_v2, f32(0)), span)
    return f32((dx - t * vx) ** 2 + (dy - t * vy) ** 2)


@inner(fastmath=FUSED, error_model="numpy")
def _expose(
    legs: Singles, count: int, pairs: Singles, bounds: Singles, gaps: Singles, totals: Singles
) -> None:
    """Add the exposure from the legs to each tile of pairs that they come near.

    Arrays are indexed whole: a view in these loops would cost more than their arithmetic.
    """
    prefer_wide_vectors()
    tiles = np.uint64(len(gaps))
    for leg in range(count):
        x0, y0, vx, vy = legs[X0, leg], legs[Y0, leg], legs[VX, leg], legs[VY, leg]
        sy0, sy1, sz0, sz1 = legs[SY0, leg], legs[SY1, leg], legs[SZ0, leg], legs[SZ1, leg]
        px, py, v2 = x0 - vx * sy0, y0 - vy * sy0, vx * vx + vy * vy
        w0, w1, slope = f32(1) / sy0, f32(1) / sy1, (sz1 - sz0) / (sy1 - sy0)
        mass, pace, over_v2 = legs[MASS, leg], f32(1) / (v2 + f32(2)), f32(1) / (v2 + f32(1e-12))
        born, puffs = legs[BORN, leg], legs[PUFFS, leg]
        for tile in range(tiles):
            dx, dy = bounds[0, tile] - x0, bounds[1, tile] - y0
            allowed = bounds[2, tile] + bounds[3, tile] * sy1
            gaps[tile] = _distance2(dx, dy, vx, vy, over_v2, sy1 - sy0) - allowed * allowed
        for tile in range(tiles):
            if gaps[tile] >= 0:
                continue
            close = False
            for k in range(np.uint64(totals.shape[1])):
                dx = pairs[tile, np.uint64(DX * LANES) + k] - x0
                dy = pairs[tile, np.uint64(DY * LANES) + k] - y0
                narrow = pairs[tile, np.uint64(WIDTH * LANES) + k]
                apart = _distance2(dx, dy, vx, vy, over_v2, sy1 - sy0) * narrow * narrow
                close |= apart < (f32(CUTOFF) * sy1) ** 2
            if not close:
                continue
            for k in range(np.uint64(totals.shape[1])):
                # Each field is the reciprocal of its factor. Scaling lengths by it leaves sigma_y.
                narrow = pairs[tile, np.uint64(WIDTH * LANES) + k]
                shallow = pairs[tile, np.uint64(DEPTH * LANES) + k]
                z_source = pairs[tile, np.uint64(Z_SOURCE * LANES) + k] * shallow
                z_sensor = pairs[tile, np.uint64(Z_SENSOR * LANES) + k] * shallow
                dx = pairs[tile, np.uint64(DX * LANES) + k] - px
                dy = pairs[tile, np.uint64(DY * LANES) + k] - py
                d2 = dx * dx + dy * dy
                # The vertical spread is taken where the leg contributes most.
                sy = min(max(f32(math.sqrt(d2 * pace)), sy0), sy1)
                thin = f32(1) / (sz0 + slope * (sy - sy0))
                rise = (z_sensor - z_source) * sy * thin
                h2 = rise * rise + f32(1e-3) * sy0 * sy0  # keeps R from zero
                r2 = d2 * narrow * narrow + h2
                over_r = f32(1) / f32(math.sqrt(r2))
                b = (dx * vx + dy * vy) * narrow * narrow * over_r
                across = (dx * vy - dy * vx) * narrow
                miss = (across * across + v2 * h2) * narrow * narrow * over_r * over_r
                a0, a1 = r2 * over_r * w0 - b, r2 * over_r * w1 - b
                passes = b * f32(2.50662827) if (a0 > 0) & (a1 <= 0) else f32(0)
                passage = max(_primitive(a0, b) - _primitive(a1, b) + passes, f32(0))
                ground = f32(1) + _decay(f32(2) * z_source * z_sensor * thin * thin)
                scale = mass * sy * thin * shallow * narrow * narrow * over_r * over_r
                inside = min(
                    born - pairs[tile, np.uint64(START * LANES) + k],
                    pairs[tile, np.uint64(STOP * LANES) + k] - born,
                )
                scale *= min(max(inside * puffs + f32(0.5), f32(0)), f32(1))
                totals[tile, k] += scale * _decay(f32(0.5) * miss) * passage * ground


@inner(fastmath=FUSED, error_model="numpy")
def _fly(flight: Flight, emission: Floats, row: int, nearest: float, legs: Singles) -> int:
    """Write the legs flown during `row`, but for those that end short of `nearest` metres."""
    step, ages, count = flight.interval_s, flight.ages, 0
    wind, run = flight.wind, flight.run
    sigma_y, sigma_z, speed = flight.sigma_y, flight.sigma_z, flight.speed
    for born in range(max(row - flight.memory, 0), row + 1):
        if emission[born] == 0 or (row - born - 1) * step >= flight.lifetime[born]:
            continue
        puffs = flight.puffs[born]
        for puff in range(puffs):
            phase = (puff + 0.5) / puffs
            u = wind[born, 0] + flight.turn[born, 0] * (phase - 0.5)
            v = wind[born, 1] + flight.turn[born, 1] * (phase - 0.5)
            first = (row - born - phase) * step  # the puff's age when the row starts
            last = min(first + step, flight.lifetime[born])
            # The record's wind carries the puff to (base + its wind x age) during this row.
            base_x = run[row, 0] - run[born, 0] - wind[born, 0] * phase * step
            base_y = run[row, 1] - run[born, 1] - wind[born, 1] * phase * step
            base_x, base_y = base_x - wind[row, 0] * first, base_y - wind[row, 1] * first
            age = max(first, 0.0)
            node, started = 0, False
            before = x0 = y0 = sy0 = sz0 = 0.0
            while age <= last:
                while ages[node + 1] < age:
                    node += 1
                t = (age - ages[node]) / (ages[node + 1] - ages[node])
                sy = sigma_y[born, node] * (1 - t) + sigma_y[born, node + 1] * t
                sz = sigma_z[born, node] * (1 - t) + sigma_z[born, node + 1] * t
                share = speed[born, node] * (1 - t) + speed[born, node + 1] * t
                steered = age / (age + flight.persistence_s)
                x = share * (u * age + steered * (base_x + (wind[row, 0] - u) * age))
                y = share * (v * age + steered * (base_y + (wind[row, 1] - v) * age))
                gap = nearest - 2 * CUTOFF * sy
                if started and sy > sy0 * 1.0001 and (gap < 0 or x * x + y * y > gap * gap):
                    over = 1 / (sy - sy0)
                    legs[X0, count], legs[Y0, count] = x0, y0
                    legs[VX, count], legs[VY, count] = (x - x0) * over, (y - y0) * over
                    legs[SY0, count], legs[SY1, count] = sy0, sy
                    legs[SZ0, count], legs[SZ1, count] = sz0, sz
                    legs[MASS, count] = emission[born] * (age - before) * over / puffs
                    legs[BORN, count], legs[PUFFS, count] = born + phase, puffs
                    count += 1
                if age == last:
                    break
                before, x0, y0, sy0, sz0, started = age, x, y, sy, sz, True
                age = min(ages[node + 1] if ages[node + 1] > age else ages[node + 2], last)
    return count


@threaded(fastmath=FUSED, error_model="numpy")
def accumulate(
    flight: Flight,
    emission: Floats,
    blocks: Ints,
    pairs: Singles,
    targets: Ints,
    weights: Singles,
    workers: int,
    out: Singles,
) -> None:
    """Add each pair's weighted mean concentration over each block to `out[block, target]`.

    `pairs` is [tile, field x lane]; `targets` and `weights` are [tile, lane].
    """
    tiles = len(pairs)
    bounds, nearest = _bounds(pairs)
    capacity = flight.puffs.max() * (flight.memory + 1) * 2 + flight.puffs.max() * len(flight.ages)
    for worker in prange(workers):
        legs = np.empty((11, 2 * capacity), f32)
        gaps, totals = np.empty(tiles, f32), np.empty((tiles, LANES), f32)
        for block in range(worker, len(blocks), workers):
            first, stop = blocks[block, 0], blocks[block, 1]
            totals.fill(0)
            for row in range(first, stop):
                count = _fly(flight, emission, row, nearest, legs)
                _expose(legs, count, pairs, bounds, gaps, totals)
            mean = f32((2 * math.pi) ** -1.5 / (stop - first))
            for tile in range(tiles):
                for k in range(LANES):
                    out[block, targets[tile, k]] += mean * weights[tile, k] * totals[tile, k]


@inner()
def _bounds(pairs: Singles) -> tuple[Singles, float]:
    """Each tile's bounding circle and widest cutoff, and the least distance of any pair."""
    bounds, nearest = np.empty((4, len(pairs)), f32), np.inf
    for tile, fields in enumerate(pairs):
        x = y = radius = width = 0.0
        for k in range(LANES):
            x += fields[DX * LANES + k] / LANES
            y += fields[DY * LANES + k] / LANES
        for k in range(LANES):
            dx, dy, factor = (
                fields[DX * LANES + k],
                fields[DY * LANES + k],
                fields[WIDTH * LANES + k],
            )
            radius = max(radius, math.sqrt((dx - x) ** 2 + (dy - y) ** 2))
            width = max(width, 1 / factor)
            nearest = min(nearest, math.sqrt(dx * dx + dy * dy) * min(2 * factor, 1.0))
        bounds[0, tile], bounds[1, tile] = x, y
        bounds[2, tile], bounds[3, tile] = radius, CUTOFF * width
    return bounds, nearest
