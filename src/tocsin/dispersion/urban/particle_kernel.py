"""The particle model's inner loops, in the units of `particle_cells`.

Along each axis, with r the turbulent velocity over its sigma (Wilson, Legg and Thomson 1983):

    dx = (U + sigma r) dt
    dr = (d sigma / dx) dt - r dt / T + sqrt(2 / T) dW

U and sigma are linear between a cell's faces. The last two terms of dr come as kicks,
r <- a r + sqrt(1 - a^2) N(0, 1), whenever a clock that runs at the cell's rate completes a turn.
Flight, kick and reflection each keep a uniform gas with normal r as it is, which is Thomson's
(1987) well-mixed condition. A step ends at the next face or kick, so it lies in one cell.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import prange, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from tocsin.dispersion.simd import REPEATABLE, inner, prefer_wide_vectors, threaded
from tocsin.dispersion.urban.flow import Singles
from tocsin.dispersion.urban.particle_cells import CLOCK, CLOCK_ONE, MEAN, MEMORY, ONE, PAIRS, SIGMA

f32, u64 = np.float32, np.uint64
Words = NDArray[np.int32]

LANES = 64  # particles that move together
# A lane's fields. The first three have one for each axis.
PLACE, VELOCITY, NOISE = 0, 3, 6
PHASE, AGE, FACE, MOMENTS, FIELDS = 9, 10, 11, 12, 15
NO_FACE, TOO_OLD = 6, 7
GAP = 1e-4  # a particle starts a step at least this far from a face
STRAIN = 0.4  # the most that a step may stretch the gas, or change r
NORMAL_BITS = 11


class Batch(NamedTuple):
    """Particles `first` to `stop`, of which number p starts from origin p modulo their number."""

    first: int
    stop: int
    key: np.uint64
    origin_cells: NDArray[np.int64]
    origin_places: Singles  # [origin, axis], within the cell
    strides: NDArray[np.int64]  # to the cell behind each face
    sense: np.float32  # -1 backward in time
    oldest: np.float32
    grain: np.float32  # counts in a unit of time
    normals: Singles  # equally likely values


def _prefetch_element(typing_context: Any, array: Any, index: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])
        return context.get_dummy_value()

    return types.none(array, index), codegen


_prefetch: Any = intrinsic(_prefetch_element)


@inner(forceinline=True)
def _at(field: int, lane: int) -> np.uint64:
    return u64(field * LANES) + u64(lane)


@inner(forceinline=True)
def _random(counter: np.uint64) -> np.uint64:
    """SplitMix64 (Steele, Lea and Flood 2014)."""
    bits = counter * u64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> u64(27))) * u64(0x94D049BB133111EB)
    return bits ^ (bits >> u64(31))


@inner(forceinline=True)
def _normal_index(bits: np.uint64, axis: int) -> np.uint64:
    return (bits >> u64(axis * NORMAL_BITS)) & u64(2**NORMAL_BITS - 1)


@inner(forceinline=True)
def _pair(word: np.int32, scale: np.float32) -> tuple[np.float32, np.float32]:
    return f32(np.int16(word)) * scale, f32(np.int16(word >> 16)) * scale


@inner(fastmath=REPEATABLE, error_model="numpy", forceinline=True)
def _arrival(distance: np.float32, speed: np.float32, acceleration: np.float32) -> np.float32:
    """1 / the first time at which that distance is covered. Not positive if it never is."""
    square = speed * speed + f32(2) * acceleration * distance
    return (speed + np.sqrt(abs(square))) / (f32(2) * distance) if square > 0 else f32(0)


@inner(fastmath=REPEATABLE, error_model="numpy", forceinline=True)
def _haste(
    x: np.float32, r: np.float32, means: np.int32, sigmas: np.int32, sense: np.float32
) -> np.float32:
    """1 / the longest step that one axis allows: the inverse of `_fly` at both faces."""
    u0, u1 = _pair(means, sense * f32(1 / ONE))
    s0, s1 = _pair(sigmas, f32(1 / ONE))
    s0, s1, half = abs(s0), abs(s1), f32(0.5)
    slope, v0, v1 = s1 - s0, u0 + s0 * r, u1 + s1 * r
    v, sigma = v0 + (v1 - v0) * x, s0 + slope * x
    lower = _arrival(x, -half * (v + v0), -half * (sigma + s0) * slope)
    upper = _arrival(f32(1) - x, half * (v + v1), half * (sigma + s1) * slope)
    return max(lower, upper, (abs(v1 - v0) + abs(slope)) * f32(1 / STRAIN))


@inner(fastmath=REPEATABLE, error_model="numpy", forceinline=True)
def _fly(
    x: np.float32,
    r: np.float32,
    means: np.int32,
    sigmas: np.int32,
    sense: np.float32,
    dt: np.float32,
    face: np.float32,
    axis: int,
) -> tuple[np.float32, np.float32, np.float32]:
    """x, r and the face crossed, by the implicit midpoint rule, which is the same backward."""
    u0, u1 = _pair(means, sense * f32(1 / ONE))
    s0, s1 = _pair(sigmas, f32(1 / ONE))
    change = f32(0.5) * (abs(s1) - abs(s0)) * dt
    r += change
    v0, v1 = u0 + abs(s0) * r, u1 + abs(s1) * r
    x += dt * (v0 + (v1 - v0) * x) / (f32(1) - f32(0.5) * dt * (v1 - v0))
    r += change
    upper = x > f32(0.5)
    # One face at a time, or a particle could cut a corner into a building.
    arrived = (abs(x - f32(0.5)) > f32(0.5 - GAP / 2)) & (face == f32(NO_FACE))
    wall = (s1 if upper else s0) < 0
    if arrived & ~wall:
        x, face = f32(1) - x, (f32(2 * axis + 1) if upper else f32(2 * axis))
    return min(max(x, f32(GAP)), f32(1 - GAP)), (-r if arrived & wall else r), face


@inner(fastmath=REPEATABLE, error_model="numpy", forceinline=True)
def _kick(r: np.float32, memory: np.float32, noise: np.float32) -> np.float32:
    return f32(memory * r + np.sqrt(abs(f32(1) - memory * memory)) * noise)


@inner(fastmath=REPEATABLE, error_model="numpy")
def _step(
    lanes: Singles, words: Words, sense: np.float32, oldest: np.float32, grain: np.float32
) -> None:
    """Arithmetic only, so that it vectorises."""
    prefer_wide_vectors()
    for k in range(LANES):
        x, y, z = lanes[_at(PLACE, k)], lanes[_at(PLACE + 1, k)], lanes[_at(PLACE + 2, k)]
        p, q, r = lanes[_at(VELOCITY, k)], lanes[_at(VELOCITY + 1, k)], lanes[_at(VELOCITY + 2, k)]
        u, v, w = words[_at(MEAN, k)], words[_at(MEAN + 1, k)], words[_at(MEAN + 2, k)]
        su, sv, sw = words[_at(SIGMA, k)], words[_at(SIGMA + 1, k)], words[_at(SIGMA + 2, k)]
        phase, age = lanes[_at(PHASE, k)], lanes[_at(AGE, k)]
        rate = _pair(words[_at(CLOCK, k)], f32(1 / CLOCK_ONE))[0]
        haste = max(
            _haste(x, p, u, su, sense), _haste(y, q, v, sv, sense), _haste(z, r, w, sw, sense)
        )
        haste = max(haste, rate / phase)
        last = haste * (oldest - age) <= 1
        dt = oldest - age if last else f32(1) / haste

        x, p, face = _fly(x, p, u, su, sense, dt, f32(TOO_OLD) if last else f32(NO_FACE), 0)
        y, q, face = _fly(y, q, v, sv, sense, dt, face, 1)
        z, r, face = _fly(z, r, w, sw, sense, dt, face, 2)
        phase -= rate * dt
        due = phase < f32(GAP)
        level, upright = _pair(words[_at(MEMORY, k)], f32(1 / ONE))
        level, upright = (level if due else f32(1)), (upright if due else f32(1))

        lanes[_at(PLACE, k)], lanes[_at(PLACE + 1, k)], lanes[_at(PLACE + 2, k)] = x, y, z
        lanes[_at(VELOCITY, k)] = _kick(p, level, lanes[_at(NOISE, k)])
        lanes[_at(VELOCITY + 1, k)] = _kick(q, level, lanes[_at(NOISE + 1, k)])
        lanes[_at(VELOCITY + 2, k)] = _kick(r, upright, lanes[_at(NOISE + 2, k)])
        lanes[_at(PHASE, k)] = f32(1) if due else phase
        lanes[_at(AGE, k)], lanes[_at(FACE, k)] = age + dt, face
        # The integrals of 1, age and age^2 over the step, with age as a share of the oldest.
        middle, span, counts = (age + f32(0.5) * dt) / oldest, dt / oldest, dt * grain
        square = middle * middle + span * span * f32(1 / 12)
        lanes[_at(MOMENTS, k)] = counts + f32(0.5)
        lanes[_at(MOMENTS + 1, k)] = counts * middle + f32(0.5)
        lanes[_at(MOMENTS + 2, k)] = counts * square + f32(0.5)


@inner(error_model="numpy")
def _follow(
    cells: Words, slots: Words, batch: Batch, first: int, stop: int, tally: NDArray[np.int64]
) -> int:
    """A lane takes the next particle as soon as its own has gone."""
    lanes, words = np.full(FIELDS * LANES, 0.5, f32), np.zeros(PAIRS * LANES, np.int32)
    where, counters = np.full(LANES, -1), np.zeros(LANES, u64)
    normals, strides, steps = batch.normals, batch.strides, 0
    while True:
        before = steps
        for k in range(LANES):
            if where[k] < 0:
                if first == stop:
                    continue
                origin, counters[k] = first % len(batch.origin_cells), batch.key + u64(first << 32)
                where[k], bits = batch.origin_cells[origin], _random(counters[k])
                for axis in range(3):
                    place = batch.origin_places[origin, axis]
                    lanes[_at(PLACE + axis, k)] = min(max(place, GAP), 1 - GAP)
                    lanes[_at(VELOCITY + axis, k)] = normals[_normal_index(bits, axis)]
                lanes[_at(PHASE, k)], lanes[_at(AGE, k)] = ((bits >> u64(48)) + 1) / 2**16, 0
                first += 1
            steps += 1
            counters[k] += u64(1)
            bits, start = _random(counters[k]), u64(where[k] * PAIRS)
            for pair in range(PAIRS):
                words[_at(pair, k)] = cells[start + u64(pair)]
            for axis in range(3):
                lanes[_at(NOISE + axis, k)] = normals[_normal_index(bits, axis)]
        if steps == before:
            return steps

        _step(lanes, words, batch.sense, batch.oldest, batch.grain)

        for k in range(LANES):
            cell = where[k]
            if cell < 0:
                continue
            slot, face = slots[u64(cell)], np.int64(lanes[_at(FACE, k)])
            if slot >= 0:
                for power in range(3):
                    tally[u64(3 * slot + power)] += np.int64(lanes[_at(MOMENTS + power, k)])
            exits = words[_at(CLOCK, k)] >> 16 | 1 << TOO_OLD
            where[k] = cell = -1 if exits >> face & 1 else cell + strides[u64(face)]
            _prefetch(cells, cell * PAIRS)
            _prefetch(slots, cell)


@threaded()
def follow(cells: Words, slots: Words, batch: Batch, tallies: NDArray[np.int64]) -> int:
    """Add to `tallies` [thread, slot * 3 + power of age], and return the number of steps."""
    steps, threads, first, count = 0, len(tallies), batch.first, batch.stop - batch.first
    for thread in prange(threads):
        start, stop = count * thread // threads, count * (thread + 1) // threads
        steps += _follow(cells, slots, batch, first + start, first + stop, tallies[thread])
    return steps
