"""Stored steady responses, driven by a changing wind.

The gas of each row travels in the mean wind of its flight, and arrives over a shifted Erlang
distribution with the stored mean and spread.
"""

import numpy as np
from numba import njit, prange
from numpy.typing import NDArray

from tocsin.dispersion.atlas import Atlas, Codes, decode
from tocsin.dispersion.response import Floats, Ints, Places, Response
from tocsin.dispersion.simd import REPEATABLE, threaded
from tocsin.dispersion.surface import MIN_SPEED, SurfaceLayer
from tocsin.site.buildings import Buildings

MEANDER_DEG = 12.0  # added to the wind's spread for each unit of `width` above 1
RESOLVED = 2.0  # sigma_v / u*, which the steady responses already hold
CALM_DEG = 70.0  # in still air
_CODES = np.arange(65536, dtype=np.uint32)
GAINS = decode(_CODES * np.uint32(65536))[0].astype(np.float32)
DELAYS = decode(_CODES[::256])[1]
SPREADS = decode(_CODES[:256])[2] / DELAYS[0]


class Steady(Response):
    """The response of these sensors of an atlas. A place under a roof stands for a leak on it."""

    def __init__(
        self,
        layer: SurfaceLayer,
        atlas: Atlas,
        sensors: Ints,
        buildings: Buildings,
        flight_s: float,
    ) -> None:
        self._atlas, self._chosen, self._buildings = atlas, sensors, buildings
        self._interval_s = float(layer.interval_s)
        speed = np.hypot(*layer.wind.T)
        slowness = np.ones(len(speed))
        if atlas.scales:
            slowness = 1 / (speed**4 + MIN_SPEED**4) ** 0.25
        self._wind = np.column_stack([layer.wind, 1 / slowness, swing_deg(layer)])
        self._between = among(atlas.from_deg, np.arange(3600) / 10)
        self.rows, self.sensors = len(speed), len(sensors)
        self.memory = int(np.ceil(flight_s / layer.interval_s))

    def signal(
        self, places: Places, emission: Floats | None = None, blocks: Ints | None = None
    ) -> NDArray[np.float32]:
        if blocks is None:
            blocks = np.arange(self.rows)[:, None] + np.arange(2)
        points, weights = self._atlas.near(outdoors(places, self._buildings))
        emission = np.ones(self.rows) if emission is None else np.array(emission, float)
        # For each row, how many rows it is until one that is asked for.
        asked = np.zeros(self.rows + 1, int)
        np.add.at(asked, blocks.clip(0, self.rows), np.broadcast_to([1, -1], blocks.shape))
        rows = np.arange(self.rows)
        later = np.where(asked.cumsum()[:-1] > 0, rows, self.rows + self.memory + 1)
        wait = np.minimum.accumulate(later[::-1])[::-1] - rows
        emitting = np.flatnonzero((emission != 0) & (wait <= self.memory))
        out = np.zeros((len(points), len(blocks), self.sensors), np.float32)
        _drive(
            self._atlas.codes,
            self._chosen,
            self._between,
            np.ascontiguousarray(points),
            weights / places.depth[:, None],
            places.veer_deg,
            places.start,
            places.stop,
            emitting.searchsorted(np.column_stack([places.start - 1, places.stop])),
            MEANDER_DEG * np.maximum(places.width - 1, 0),
            self._ahead(emitting),
            emission,
            emitting,
            wait,
            np.ascontiguousarray(blocks),
            self._interval_s,
            self.memory,
            out,
        )
        return out

    def _ahead(self, rows: Ints) -> Floats:
        """[row, span, (direction, speed, swing)]: means over the next 1, 2, 4 ... rows."""
        spans = 2 ** np.arange(min(self.memory, self.rows).bit_length())
        first, stop = rows[:, None], np.minimum(rows[:, None] + spans, self.rows)
        run = np.vstack([np.zeros(4), self._wind.cumsum(axis=0)]).T
        east, north, speed, swing = (run[:, stop] - run[:, first]) / (stop - first)
        return np.dstack([np.degrees(np.arctan2(-east, -north)), speed, swing]).copy()


def outdoors(places: Places, buildings: Buildings) -> Floats:
    roofs = buildings.roof_m(places.x_m, places.y_m)
    z_m = np.where(places.z_m < roofs, roofs + 1, places.z_m)
    return np.column_stack([places.x_m, places.y_m, z_m])


def among(directions: Floats, from_deg: Floats) -> Floats:
    """Where each wind lies among rising `directions`, as an index with a fraction."""
    around = np.r_[directions[-1] - 360, directions, directions[0] + 360]
    at = np.interp(from_deg % 360, around, np.arange(len(around)) - 1)
    return np.asarray(at % len(directions))


def swing_deg(layer: SurfaceLayer) -> Floats:
    """The spread of each row's wind direction that steady responses lack."""
    speed = np.hypot(*layer.wind.T)
    rest = np.sqrt(np.maximum(layer.sigma_v**2 - (RESOLVED * layer.ustar) ** 2, 0))
    unresolved = np.degrees(np.arctan2(rest, np.maximum(speed, MIN_SPEED)))
    return np.asarray(np.maximum(unresolved, CALM_DEG * (1 - speed / (2 * MIN_SPEED))))


@njit(inline="always")
def _look_up(
    tables: Floats, sensor: int, between: Floats, degrees: float
) -> tuple[float, float, float]:
    at = between[np.uint32((degrees + 3600.0) * 10 + 0.5) % np.uint32(3600)]
    low = np.uint32(at)
    high, share = low + np.uint32(1), at - low
    return (
        tables[sensor, low, 0] * (1 - share) + tables[sensor, high, 0] * share,
        tables[sensor, low, 1] * (1 - share) + tables[sensor, high, 1] * share,
        tables[sensor, low, 2] * (1 - share) + tables[sensor, high, 2] * share,
    )


@threaded(fastmath=REPEATABLE, error_model="numpy")
def _drive(
    codes: Codes,
    chosen: Ints,
    between: Floats,
    points: Ints,
    weights: Floats,
    veer: Floats,
    starts: Floats,
    stops: Floats,
    during: Ints,
    meander: Floats,
    ahead: Floats,
    emission: Floats,
    emitting: Ints,
    wait: Ints,
    blocks: Ints,
    step_s: float,
    memory: int,
    out: NDArray[np.float32],
) -> None:
    """`during` [place, (first, stop)] and `ahead` count the `emitting` rows."""
    rows, directions, spans = len(emission), len(codes), ahead.shape[1]
    for place in prange(len(points)):
        # For each sensor and direction: the gain, and it times the delay and the spread.
        tables = np.zeros((len(chosen), directions + 2, 3))
        for direction in range(directions + 2):  # round to the first again
            for k in range(points.shape[1]):
                held = codes[direction if direction < directions else 0, points[place, k]]
                for sensor in range(len(chosen)):
                    code = held[chosen[sensor]]
                    gain = weights[place, k] * GAINS[code >> 16]
                    delay = gain * DELAYS[code >> 8 & 255]
                    tables[sensor, direction, 0] += gain
                    tables[sensor, direction, 1] += delay
                    tables[sensor, direction, 2] += delay * SPREADS[code & 255]
        readings = np.zeros(rows)
        for sensor in range(len(chosen)):
            total = timed = 0.0
            for direction in range(directions):
                total += tables[sensor, direction, 0]
                timed += tables[sensor, direction, 1]
            if total == 0:
                continue
            for k in range(during[place, 0], during[place, 1]):
                row = emitting[k]
                early, late = max(starts[place] - row, 0.0), min(stops[place] - row, 1.0)
                flight = timed / total / ahead[k, 0, 1] / step_s  # in rows, over all directions
                span = 0
                while span < spans - 1 and flight > 1.5 * (1 << span):
                    span += 1
                angle, speed = ahead[k, span, 0] + veer[place], ahead[k, span, 1]
                gain, delay, spread = _look_up(tables, sensor, between, angle)
                swing = np.sqrt(3 * (ahead[k, span, 2] ** 2 + meander[place] ** 2))
                if swing > 0:  # three-point Gauss-Hermite
                    left = _look_up(tables, sensor, between, angle - swing)
                    right = _look_up(tables, sensor, between, angle + swing)
                    gain = (4 * gain + left[0] + right[0]) / 6
                    delay = (4 * delay + left[1] + right[1]) / 6
                    spread = (4 * spread + left[2] + right[2]) / 6
                if gain > 0 and late > early:
                    scale = 1 / (gain * speed * step_s)
                    dose = emission[row] * gain / speed
                    delay, spread = delay * scale, spread * scale
                    _arrive(readings, row, wait[row], memory, dose, early, late, delay, spread)
            for block in range(len(blocks)):
                total = 0.0
                for row in range(blocks[block, 0], blocks[block, 1]):
                    total += readings[row]
                out[place, block, sensor] = total / (blocks[block, 1] - blocks[block, 0])
            readings[:] = 0


@njit(inline="always")
def erlang_scale(delay: float, spread: float) -> float:
    """Theta of the arrival times, of which the first is at delay - 2 theta."""
    theta: float = max(min(spread / np.sqrt(2), delay / 2), 1e-3)
    return theta


@njit(inline="always")
def _arrive(
    readings: Floats,
    row: int,
    wait: int,
    memory: int,
    dose: float,
    early: float,
    late: float,
    delay: float,
    spread: float,
) -> None:
    """Share the gas of a row, emitted from `early` to `late`, among the rows in which it arrives.

    Times are in rows. With H the integral of the distribution function, H(t - early) - H(t - late)
    has arrived by t. For Erlang's of order 2, H(x) = x - 2 theta + (x + 2 theta) exp(-x / theta).
    """
    theta = erlang_scale(delay, spread)
    start, length = early + delay - 2 * theta, late - early
    first = int(start)
    last = min(int(start + 12 * theta) + 2, memory, len(readings) - 1 - row)
    if last < wait:
        return
    x = first + 1 - start
    decay, fading = np.exp(-1 / theta), np.exp(-x / theta)
    trailing = np.exp(-(x - length + (x < length)) / theta)
    before = 0.0
    for lag in range(first, last + 1):
        arrived = x - 2 * theta + (x + 2 * theta) * fading
        if x >= length:
            arrived -= x - length - 2 * theta + (x - length + 2 * theta) * trailing
            trailing *= decay
        readings[row + lag] += dose * max(arrived - before, 0.0)
        before, x, fading = arrived, x + 1, fading * decay
