"""A lattice's arrays, in lattice units, with the wind within 45 degrees of x.

Cells are ordered [x, z, y]. The inlet, the outlet and the top are then whole rows, and a plane
across the wind is small enough for several to stay in cache. Layer 0 is the ground, and column 0
is the seam between the sides, which are periodic. Arrays are flat, with a margin of solid cells at
each end.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tocsin.dispersion.lattice.collision import SOUND_SPEED, equilibrium
from tocsin.dispersion.lattice.lanes import WIDEST, singles
from tocsin.dispersion.lattice.streaming import slots_of
from tocsin.dispersion.lattice.walls import Drag, faces_of
from tocsin.dispersion.response import Floats
from tocsin.dispersion.urban.flow import Singles

SOLID, EDGE, AIR = singles(0, 1, 2)
OUTLET_STIFFNESS = 0.5  # the outlet's speed follows within two passages of sound along the lattice


@dataclass(frozen=True, eq=False)
class Setup:
    """What defines a flow."""

    solid: NDArray[np.bool_]  # [x, z, y], where y is a multiple of WIDEST
    inflow: Singles  # [plane, component, z, y]: carried through the inlet, again and again
    inflow_rate: float  # planes a step
    viscosity: Floats  # [x]
    mixing_length: float  # Smagorinsky's, in cells
    drag: Drag
    slant: float = 0.0  # the undisturbed wind along y over that along x


class Lattice(NamedTuple):
    """What the kernels work on."""

    planes: int
    layers: int
    width: int
    first: int  # where the cell [0, 0, 0] is in a field
    span: int  # the length of a field
    f: Singles  # 19 fields
    slots: NDArray[np.int64]  # [parity, direction]
    kind: NDArray[np.uint8]
    molecular: Singles  # [x], the relaxation time
    mixing_length: np.float32
    inflow: Singles  # each row ends with its start again
    inflow_planes: int
    inflow_rate: float
    top_speed: np.float32  # along x
    slant: np.float32  # the undisturbed wind along y over that along x
    outflow: Singles  # [z, y]: the recent speed through the outlet
    outflow_rate: np.float32
    row_faces: NDArray[np.int64]  # where each row's wall faces begin
    face_cells: NDArray[np.int32]
    face_sorts: NDArray[np.int32]
    links: NDArray[np.int64]
    drags: Singles

    def fields(self, count: int) -> Singles:
        """Zeros, starting on a cache line."""
        spare = np.zeros(count * self.span + WIDEST, np.float32)
        return spare[-spare.ctypes.data // 4 % WIDEST :][: count * self.span]

    def cells(self, fields: NDArray[Any], shift: int = 0) -> NDArray[Any]:
        """A view [field, x, z, y]."""
        shape = self.planes, self.layers, self.width
        inner = fields.reshape(-1, self.span)[:, self.first + shift :][:, : np.prod(shape)]
        return inner.reshape(-1, *shape)

    def arriving(self, step: int) -> list[Singles]:
        """For each direction, a view [x, z, y] of the populations that `step` collides."""
        field, shift = np.divmod(self.slots[step % 2] + self.first, self.span)
        return [self.cells(self.f, s - self.first)[k] for k, s in zip(field, shift, strict=True)]

    @classmethod
    def of(cls, setup: Setup, velocity: Singles | None = None) -> "Lattice":
        """At step 0, with `velocity` [component, x, z, y], or else filled with the inflow."""
        planes, layers, width = setup.solid.shape
        assert width % WIDEST == 0
        solid = setup.solid.copy()
        solid[:, 0] = solid[:, :, 0] = True
        strides = np.array([layers * width, 1, width])
        first = 2 * layers * width
        # Fields start three cache lines apart within a page, so that they share no cache set.
        span = -(-(solid.size + 2 * first) // 1024) * 1024 + 3 * WIDEST
        slots = slots_of(strides, span)
        cells, sorts, links, drags = faces_of(solid, strides, slots, setup.drag)
        lattice = cls(
            *(planes, layers, width, first, span),
            f=np.empty(0, np.float32),
            slots=slots,
            kind=np.zeros(span, np.uint8),
            molecular=(0.5 + 3 * setup.viscosity).astype(np.float32),
            mixing_length=np.float32(setup.mixing_length),
            inflow=np.concatenate([setup.inflow, setup.inflow[..., :WIDEST]], axis=3).ravel(),
            inflow_planes=len(setup.inflow),
            inflow_rate=float(setup.inflow_rate),
            top_speed=np.float32(setup.inflow[:, 0, -1].mean(dtype=float)),
            slant=np.float32(setup.slant),
            outflow=setup.inflow[:, 0].mean(axis=0).ravel(),
            outflow_rate=np.float32(OUTLET_STIFFNESS * SOUND_SPEED / planes),
            row_faces=np.searchsorted(cells, np.arange(0, solid.size + 1, width)),
            face_cells=cells,
            face_sorts=sorts,
            links=links.ravel(),
            drags=drags,
        )
        lattice = lattice._replace(f=lattice.fields(19))
        kind = lattice.cells(lattice.kind)[0]
        kind[:] = EDGE
        kind[1:-1, :-1, 2:-1] = AIR  # gas leaves at the sides, where the wind goes round
        kind[solid] = SOLID
        lattice._fill(setup, velocity)
        return lattice

    def _fill(self, setup: Setup, velocity: Singles | None) -> None:
        arriving = self.arriving(0)
        carried = setup.inflow_rate / max(float(setup.inflow[:, 0].mean()), 1e-9)  # planes a cell
        for x in range(self.planes):
            entered = setup.inflow[-round(x * carried) % len(setup.inflow)]
            entered = np.roll(entered, round(x * setup.slant), axis=2)
            wind = entered if velocity is None else velocity[:, x]
            for k, value in enumerate(equilibrium(np.float32(0), tuple(wind))):
                arriving[k][x] = value
