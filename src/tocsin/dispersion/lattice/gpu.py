"""The kernels for an NVIDIA GPU: a thread for each cell, running the same code as a CPU's lanes.

A launch from Python takes longer than a step, so each series of them is recorded once, as a graph.
"""

from collections.abc import Callable, Hashable
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tocsin.dispersion.lattice.averages import accumulate
from tocsin.dispersion.lattice.collision import ZERO, Values
from tocsin.dispersion.lattice.gas import balance, flux
from tocsin.dispersion.lattice.state import SOLID, Lattice
from tocsin.dispersion.lattice.streaming import as_tuple
from tocsin.dispersion.lattice.update import arrive, impose, leave, record
from tocsin.dispersion.lattice.walls import slide
from tocsin.dispersion.urban.flow import Singles

import_module("numba_cuda")  # without it, Numba offers an older target of its own
cuda: Any = import_module("numba.cuda")
is_available = cuda.is_available
BLOCK = 128


def step_cells(
    lattice: Lattice, wind: Any, slots: Values, clock: Any, later: int, keep: bool
) -> None:
    """Blocks are laid out [part of a plane, plane]. The step is `later` than the `clock`'s."""
    spot, x = cuda.grid(2)
    size, width = lattice.layers * lattice.width, lattice.width
    n = lattice.first + x * size + spot
    if spot >= size or lattice.kind[n] == SOLID:
        return
    if 0 < x < lattice.planes - 1 and spot < size - width:
        at = np.uint64(n)  # spares the test for an index from the end
        state = arrive(lattice.f, at, slots, lattice.molecular[x], lattice.mixing_length)
        leave(lattice.f, at, slots, state)
        velocity, viscosity = state[1], state[4]
    else:
        step = clock[0] + later
        signed = as_tuple(lattice.slots[step & 1])
        velocity = impose(lattice, n, signed, x, spot % width, spot // width, step)
        viscosity = ZERO
    if keep:
        record(wind, n, lattice.span, velocity, viscosity)


def tick(clock: Any, steps: int) -> None:
    if cuda.grid(1) == 0:
        clock[0] += steps


def step_walls(lattice: Lattice, step: int) -> None:
    face = cuda.grid(1)
    if face < len(lattice.face_cells):
        slide(lattice, face, step)


def find_fluxes(lattice: Lattice, wind: Any, gas: Any, fluxes: Any, field: int, axis: int) -> None:
    k = cuda.grid(1)
    if k < lattice.planes * lattice.layers * lattice.width:
        fluxes[lattice.first + k] = flux(lattice, wind, gas, lattice.first + k, field, axis)


def apply_fluxes(lattice: Lattice, gas: Any, fluxes: Any, field: int, axis: int) -> None:
    k = cuda.grid(1)
    if k < lattice.planes * lattice.layers * lattice.width:
        balance(lattice, gas, fluxes, lattice.first + k, field, axis)


def add_to_sums(sums: Any, wind: Any, gas: Any, span: int, gases: int) -> None:
    n = cuda.grid(1)
    if n < span:
        accumulate(sums, wind, gas, n, span, gases)


def scatter(array: Any, at: Any, amounts: Any) -> None:
    k = cuda.grid(1)
    if k < len(at):
        array[at[k]] += amounts[k]


def gather(array: Any, at: Any, values: Any) -> None:
    k = cuda.grid(1)
    if k < len(at):
        values[k] = array[at[k]]


def find_excess(array: Any, count: int, limit: Any, found: Any) -> None:
    k = cuda.grid(1)
    if k < count and not abs(array[k]) < limit:
        found[0] = 1


@cache
def _compiled(kernel: Any) -> Any:
    return cuda.jit(kernel)


def _launch(stream: Any, kernel: Any, threads: int, *arguments: Any, planes: int = 1) -> None:
    if threads:
        _compiled(kernel)[(-(-threads // BLOCK), planes), (BLOCK, 1), stream](*arguments)


def recorded(launches: Callable[[Any], None]) -> Callable[[], None]:
    """A function that repeats what `launches` puts on the stream that it is given."""
    device = import_module("cuda.core").Device()
    device.set_current()
    builder = device.create_graph_builder().begin_building()
    launches(builder.stream)
    return partial(builder.end_building().complete().launch, device.default_stream)


class Gpu:
    """A `Device`."""

    def __init__(self, lattice: Lattice) -> None:
        self.lattice = Lattice._make(
            self.upload(part) if isinstance(part, np.ndarray) else part for part in lattice
        )
        self._slots = [tuple(slots) for slots in lattice.slots.astype(np.uint64)]
        self._fluxes = self.upload(lattice.fields(1))
        self._step, self._clock = 0, self.upload(np.zeros(1, np.int64))
        self._graphs: dict[Hashable, tuple[Callable[[], None], Any]] = {}

    def upload(self, array: NDArray[Any]) -> Any:
        return cuda.to_device(array)

    def download(self, array: Any) -> NDArray[Any]:
        return np.asarray(array.copy_to_host())

    def _replay(self, launches: Callable[..., None], numbers: tuple[int, ...], *held: Any) -> None:
        """The arrays are kept with their graph, so that nothing else can take their place."""
        key = launches.__name__, numbers, tuple(map(id, held))
        if key not in self._graphs:
            self._graphs[key] = recorded(partial(launches, self, *numbers, *held)), held
        self._graphs[key][0]()

    def advance(self, start: int, steps: int, wind: Any = None) -> None:
        if start != self._step:
            _launch(0, tick, 1, self._clock, start - self._step)
        self._replay(Gpu._advance, (start & 1, steps), wind)
        self._step = start + steps

    def _advance(self, parity: int, steps: int, wind: Any, stream: Any) -> None:
        lattice = self.lattice
        size, planes = lattice.layers * lattice.width, lattice.planes
        for k in range(steps):
            keep = wind is not None and k == steps - 1
            arguments = wind if keep else lattice.f, self._slots[(parity + k) & 1], self._clock
            _launch(stream, step_cells, size, lattice, *arguments, k, keep, planes=planes)
            _launch(stream, step_walls, len(lattice.face_cells), lattice, parity + k)
        _launch(stream, tick, 1, self._clock, steps)

    def carry(self, wind: Any, gas: Any) -> None:
        self._replay(Gpu._carry, (), wind, gas)

    def _carry(self, wind: Any, gas: Any, stream: Any) -> None:
        lattice, fluxes = self.lattice, self._fluxes
        for field in range(0, len(gas), lattice.span):
            for axis in range(3):
                _launch(stream, find_fluxes, lattice.span, lattice, wind, gas, fluxes, field, axis)
                _launch(stream, apply_fluxes, lattice.span, lattice, gas, fluxes, field, axis)

    def accumulate(self, sums: Any, wind: Any, gas: Any, gases: int) -> None:
        span = self.lattice.span
        _launch(0, add_to_sums, span, sums, wind, gas if gases else wind, span, gases)

    def add(self, array: Any, at: NDArray[np.int64], amounts: Singles) -> None:
        if at.size:
            _launch(0, scatter, at.size, array, self.upload(at), self.upload(amounts))

    def take(self, array: Any, at: NDArray[np.int64]) -> Singles:
        values = cuda.device_array(at.size, np.float32)
        _launch(0, gather, at.size, array, self.upload(at.ravel()), values)
        return self.download(values).reshape(at.shape)

    def exceeds(self, array: Any, count: int, limit: np.float32) -> bool:
        found = self.upload(np.zeros(1, np.float32))
        _launch(0, find_excess, count, array, count, limit, found)
        return bool(self.download(found)[0])
