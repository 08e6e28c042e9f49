"""The kernels for a CPU: lanes along y, threads along x, several steps for a pass through memory.

Each thread takes a wedge of planes that narrows by a plane a step, and so needs nothing of its
neighbours. The gaps between the wedges follow. Within a wedge a front moves along x, with each
step one plane behind the last. Every cell sees the same numbers in any such order.
"""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba import njit, prange
from numpy.typing import NDArray

from tocsin.dispersion.lattice.averages import accumulate
from tocsin.dispersion.lattice.collision import ZERO
from tocsin.dispersion.lattice.gas import balance, flux
from tocsin.dispersion.lattice.lanes import LANES, Function, anywhere, begin, cells_from, only
from tocsin.dispersion.lattice.state import SOLID, Lattice
from tocsin.dispersion.lattice.streaming import as_tuple
from tocsin.dispersion.lattice.update import arrive, impose, leave, record
from tocsin.dispersion.lattice.walls import slide
from tocsin.dispersion.urban.flow import Singles

CACHE_BYTES = 6 * 2**20  # of the last level, for one thread
_SOURCES = "averages", "collision", "gas", "lanes", "state", "streaming", "update", "walls"
_DIGEST = hashlib.sha256(
    b"".join(Path(__file__).with_name(f"{name}.py").read_bytes() for name in _SOURCES)
).hexdigest()[:8]


def _kernel(function: Function) -> Function:
    """Numba's cache misses edits to other files, so their digest goes in the cached file's name."""
    function.__qualname__ += f"_{_DIGEST}"
    threads = "prange" in function.__code__.co_names
    options: dict[str, Any] = {"parallel": True} if threads else {"_nrt": False}
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy", **options)(function))


@_kernel
def _air_rows(
    lattice: Lattice, wind: Singles, x: int, low: int, high: int, step: int, keep: bool
) -> None:
    """The next lanes arrive before these leave, so that nothing waits for the square roots."""
    f, kind, span = lattice.f, lattice.kind, lattice.span
    slots = as_tuple(lattice.slots[step & 1])
    molecular, length = lattice.molecular[x], lattice.mixing_length
    n = cells_from(lattice.first + (x * lattice.layers + low) * lattice.width)
    state = arrive(f, n, slots, molecular, length)
    left = (high - low) * lattice.width // LANES
    while left:
        clear = 0
        while clear < left and not anywhere(kind[n + clear * LANES] == SOLID):
            clear += 1
        for _ in range(clear):
            if keep:
                record(wind, n, span, state[1], state[4])
            ahead = arrive(f, n + LANES, slots, molecular, length)
            leave(f, n, slots, state)
            n, state = n + LANES, ahead
        left -= clear
        while left and anywhere(kind[n] == SOLID):
            some = only(n, kind[n] > SOLID)
            ahead = arrive(f, n + LANES, slots, molecular, length)
            begin(ahead[3])
            if anywhere(kind[n] > SOLID):
                leave(f, some, slots, state)
                if keep:
                    record(wind, some, span, state[1], state[4])
            n, state, left = n + LANES, ahead, left - 1


@_kernel
def _edge_row(lattice: Lattice, wind: Singles, x: int, z: int, step: int, keep: bool) -> None:
    slots = as_tuple(lattice.slots[step & 1])
    start = lattice.first + (x * lattice.layers + z) * lattice.width
    for k in range(lattice.width // LANES):
        n = cells_from(start + k * LANES)
        velocity = impose(lattice, only(n, lattice.kind[n] > SOLID), slots, x, k * LANES, z, step)
        if keep:
            record(wind, n, lattice.span, velocity, ZERO)


@_kernel
def _slide_walls(lattice: Lattice, first: int, end: int, step: int) -> None:
    for face in range(first, end):
        slide(lattice, np.uint64(face), step)


@_kernel
def _wedge(
    lattice: Lattice, wind: Singles, wedge: NDArray[np.int64], start: int, steps: int, band: int
) -> None:
    """Bands of layers, which lean like the front, keep the planes in work within the cache."""
    low, low_slope, high, high_slope = wedge[0], wedge[1], wedge[2], wedge[3]
    layers = lattice.layers
    for bottom in range(1, layers + steps - 1, band):
        for front in range(low, high + 2 * steps):
            for k in range(steps):
                x, step, keep = front - k, start + k, k == steps - 1 and len(wind) > 0
                z_low, z_high = max(bottom - k, 1), min(bottom + band - k, layers)
                if not low + low_slope * k <= x < high + high_slope * k:
                    continue
                if z_low >= z_high:
                    continue
                edge = min(z_high, layers - 1) if 0 < x < lattice.planes - 1 else z_low
                if edge > z_low:
                    _air_rows(lattice, wind, x, z_low, edge, step, keep)
                for z in range(edge, z_high):
                    _edge_row(lattice, wind, x, z, step, keep)
                rows = lattice.row_faces[x * layers :]
                _slide_walls(lattice, rows[z_low], rows[z_high], step)


@_kernel
def _wedges(
    parts: Any, wind: Singles, wedges: NDArray[np.int64], start: int, steps: int, band: int
) -> None:
    for k in prange(len(wedges)):
        _wedge(Lattice(*parts), wind, wedges[k], start, steps, band)


@cache
def _schedule(planes: int, steps: int, threads: int) -> tuple[NDArray[np.int64], ...]:
    """The wedges, then the gaps: the first plane and its change a step, and the same of the end.

    No two threads work on neighbouring planes, as a wall reaches into the next.
    """
    count = max(min(threads, planes // (2 * steps + 4)), 1)
    cuts = [planes * k // count for k in range(1, count)]
    lows, highs = [(0, 0)] + [(c + 1, 1) for c in cuts], [(c - 1, -1) for c in cuts] + [(planes, 0)]
    gaps = np.array([(c - 1, -1, c + 1, 1) for c in cuts], np.int64).reshape(-1, 4)
    return np.hstack([lows, highs]), gaps


@_kernel
def _plane_fluxes(
    lattice: Lattice, wind: Singles, gas: Singles, fluxes: Singles, x: Any, field: int, axis: Any
) -> None:
    size = lattice.layers * lattice.width
    for k in range(size // LANES):
        n = cells_from(lattice.first + x * size + k * LANES)
        fluxes[n] = flux(lattice, wind, gas, n, field, axis)


@_kernel
def _plane_balance(
    lattice: Lattice, gas: Singles, fluxes: Singles, x: Any, field: int, axis: Any
) -> None:
    size = lattice.layers * lattice.width
    for k in range(lattice.width // LANES, size // LANES):
        balance(lattice, gas, fluxes, cells_from(lattice.first + x * size + k * LANES), field, axis)


@_kernel
def _carry(parts: Any, wind: Singles, gas: Singles, along: Singles, across: Singles) -> None:
    planes, span = parts[0], parts[4]
    for field in range(0, len(gas), span):
        for x in prange(planes):
            _plane_fluxes(Lattice(*parts), wind, gas, along, np.int64(x), field, np.int64(0))
        for x in prange(planes):
            lattice, plane = Lattice(*parts), np.int64(x)
            _plane_balance(lattice, gas, along, plane, field, np.int64(0))
            for axis in range(1, 3):
                _plane_fluxes(lattice, wind, gas, across, plane, field, axis)
                _plane_balance(lattice, gas, across, plane, field, axis)


@_kernel
def _accumulate(sums: Singles, wind: Singles, gas: Singles, span: int, gases: int) -> None:
    for k in prange(span // LANES):
        accumulate(sums, wind, gas, cells_from(k * LANES), span, gases)


class Cpu:
    """Arrays are used where they lie."""

    def __init__(self, lattice: Lattice) -> None:
        self.lattice = lattice
        self._fluxes = lattice.fields(2).reshape(2, -1)  # takes no memory until gas is carried

    def upload(self, array: NDArray[Any]) -> Any:
        return array

    def download(self, array: Any) -> NDArray[Any]:
        return np.asarray(array)

    def advance(self, start: int, steps: int, wind: Singles | None = None) -> None:
        """In one pass. `wind` receives the last step's u, v, w and viscosity."""
        lattice = self.lattice
        band = max(CACHE_BYTES // (19 * 4 * lattice.width * (steps + 2)), steps)
        wind = lattice.f[:0] if wind is None else wind
        for wedges in _schedule(lattice.planes, steps, numba.get_num_threads()):
            _wedges(tuple(lattice), wind, wedges, start, steps, band)

    def carry(self, wind: Singles, gas: Singles) -> None:
        _carry(tuple(self.lattice), wind, gas, *self._fluxes)

    def accumulate(self, sums: Singles, wind: Singles, gas: Singles, gases: int) -> None:
        _accumulate(sums, wind, gas, self.lattice.span, gases)

    def add(self, array: Singles, at: NDArray[np.int64], amounts: Singles) -> None:
        np.add.at(array, at, amounts)

    def take(self, array: Singles, at: NDArray[np.int64]) -> Singles:
        return array[at]

    def exceeds(self, array: Singles, count: int, limit: np.float32) -> bool:
        return not (array[:count].min() > -limit and array[:count].max() < limit)
