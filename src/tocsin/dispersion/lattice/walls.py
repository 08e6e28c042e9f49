"""Rough walls, as a blend of mirror reflection and bounce-back.

Two neighbours on a flat wall send diagonal populations at each other's feet. Left alone, each
returns (no slip); exchanged, they go on (free slip). Their difference is a sixth of the speed u at
the wall, so exchanging all but a share b takes the momentum b u / 3, and b = 3 C |u| gives the
stress C |u| u of the logarithmic law. A blend cannot add energy, whatever the viscosity.

An oblique wall is a staircase, whose steps would stop the air beside them. Each gets a diagonal
mirror instead, so the wall is a polygon along which wind slips.

The cell at a sharp edge has no slip. That law does not hold there, and wind that slips would turn
the corner, where real wind separates.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tocsin.dispersion.lattice.collision import DIRECTIONS, ONE, SIX, THREE, ZERO
from tocsin.dispersion.lattice.lanes import shared
from tocsin.dispersion.lattice.streaming import OPPOSITE
from tocsin.dispersion.surface import KARMAN

X, Y, Z = AXES = np.eye(3, dtype=int)


class Drag(NamedTuple):
    """Stress over the square of the speed beside a surface. Infinite is no slip."""

    ground: float
    buildings: float


def drag_of(roughness: float) -> float:
    """By the logarithmic law half a cell from the wall. The roughness is in cells."""
    return (KARMAN / math.log1p(0.5 / roughness)) ** 2


Step = NDArray[np.int64]  # x, y and z
Sort = tuple[NDArray[np.int64], list[Step], float]  # cells; the slots of two pairs; the drag


class _Links:
    """Which cells have which neighbours, and where they leave their populations."""

    def __init__(self, solid: NDArray[np.bool_], strides: Step, slots: NDArray[np.int64]) -> None:
        self.solid, self.strides, self.slots = solid, strides, slots
        around = np.pad(solid[:, :, 1:], ((0, 0), (0, 0), (3, 2)), "wrap")
        self._air, self._wall = (np.pad(m, ((2, 2), (2, 2), (0, 0))) for m in (~around, around))

    def _at(self, mask: NDArray[np.bool_], step: Step) -> NDArray[np.bool_]:
        return mask[tuple(slice(2 + k, n - 2 + k) for k, n in zip(step[[0, 2, 1]], mask.shape))]  # noqa: B905

    def air(self, step: Step) -> NDArray[np.bool_]:
        return self._at(self._air, step)

    def wall(self, step: Step) -> NDArray[np.bool_]:
        return self._at(self._wall, step)

    def pair(self, ours: Step, apart: Step, theirs: Step) -> list[Step]:
        """The slots [parity] of what a cell sends one way, and one `apart` from it another way."""
        a, b = (OPPOSITE[(way == DIRECTIONS).all(axis=1).argmax()] for way in (ours, theirs))
        return [self.slots[:, a], self.slots[:, b] + apart @ self.strides]

    def sorts(
        self, cells: NDArray[np.int64], paired: list[Any], pairs: list[list[Step]], drag: float
    ) -> Iterator[Sort]:
        """By which of two `pairs` a cell has. A missing one is a slot of the other, taken twice."""
        first, second = pairs
        yield cells[paired[0] & paired[1]], first + second, drag
        yield cells[paired[0] & ~paired[1]], first[:1] * 2 + first, drag
        yield cells[~paired[0] & paired[1]], second[:1] * 2 + second, drag


def _flat(links: _Links, normal: Step, t: Step) -> NDArray[np.bool_]:
    """Whether the wall goes on to the next cell along `t`, with neither at a sharp edge."""
    edge = links.air(normal - t) & links.air(2 * normal - t)
    edge |= links.air(normal + 2 * t) & links.air(2 * normal + 2 * t)
    return links.air(t) & links.wall(t + normal) & ~edge


def _nooks(links: _Links) -> NDArray[np.bool_]:
    """The cells with one wall along x and one along y, as in the steps of an oblique wall."""
    across_x, across_y = (links.wall(axis) ^ links.wall(-axis) for axis in (X, Y))
    return across_x & across_y & ~links.solid


def _rough(links: _Links, nooks: NDArray[np.bool_], drag: Drag) -> Iterator[Sort]:
    width = links.solid.shape[2]
    for normal in (*AXES, *-AXES):  # into the wall
        tangents = AXES[normal == 0]
        beside = np.flatnonzero(~links.solid & links.wall(normal))
        flat = [_flat(links, normal, t).ravel()[beside] for t in tangents]
        if not normal[2]:
            flat[1] &= ~nooks.ravel()[beside]
        _, z, y = np.unravel_index(beside, links.solid.shape)
        for surface, last in product(np.flatnonzero(np.isfinite(drag)), (0, 1)):
            chosen = ((z + normal[2] > 0) == surface) & ((y == width - 1) == last)
            onward = [1, 2 - width if last else 1, 1]  # over the seam
            pairs = [links.pair(normal + t, t * onward, normal - t) for t in tangents]
            yield from links.sorts(beside[chosen], [f[chosen] for f in flat], pairs, drag[surface])


def _oblique(links: _Links, nooks: NDArray[np.bool_], drag: float) -> Iterator[Sort]:
    """A mirror at 45 degrees across each nook, which turns x into y."""
    if not np.isfinite(drag):
        return
    for a, b in product((X, -X), (Y, -Y)):
        cells = nooks & links.wall(a) & links.wall(b)
        level = links.pair(a, 0 * Z, b)
        yield np.flatnonzero(cells), level[:1] * 2 + level, drag
        rising = links.pair(a + Z, Z, b - Z) + links.pair(b + Z, Z, a - Z)
        yield np.flatnonzero(cells & _flat(links, a, Z) & _flat(links, b, Z)), rising, drag


def _periodic(links: _Links) -> Iterator[Sort]:
    """Column 0 is solid, and what enters it from one side is handed to the other."""
    planes, layers, width = links.solid.shape
    rows = np.arange(planes * layers) * width
    for out, here, there in (-Y, 1, width - 1), (Y, width - 1, 1):
        across, open_ = (there - here) * Y, ~links.solid[:, :, here].ravel()
        paired = [open_ & links.air(t)[:, :, there].ravel() for t in (X, Z)]
        pairs = [links.pair(out + t, across + t, -out - t) for t in (X, Z)]
        yield from links.sorts(rows + here, paired, pairs, 0.0)
    straight = links.pair(out, across, -out)
    yield rows[open_ & ~links.solid[:, :, there].ravel()] + here, straight[:1] * 2 + straight, 0.0


def faces_of(
    solid: NDArray[np.bool_], strides: Step, slots: NDArray[np.int64], drag: Drag
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int64], NDArray[np.float32]]:
    """The wall faces' cells in order and their sorts, then each sort's links and drag.

    `solid` is [x, z, y]. The links are [sort, parity, 4]: two pairs of slots that face each other.
    """
    links = _Links(solid, strides, slots)
    nooks = _nooks(links)
    found = *_rough(links, nooks, drag), *_oblique(links, nooks, drag.buildings), *_periodic(links)
    cells, ends, drags = zip(*found, strict=True)
    sorts = np.arange(len(cells), dtype=np.int32).repeat([len(group) for group in cells])
    order = np.argsort(every := np.concatenate(cells), kind="stable")
    paired = np.swapaxes(ends, 1, 2)
    return every[order].astype(np.int32), sorts[order], paired, np.array(drags, np.float32)


@shared
def slide(lattice: Any, face: Any, step: int) -> None:
    """Exchange the populations that entered the wall in the step before."""
    f, n, sort = lattice.f, lattice.first + lattice.face_cells[face], lattice.face_sorts[face]
    links, k = lattice.links, 8 * sort + 4 * ((step + 1) & 1)
    a, b = np.uint64(n + links[k]), np.uint64(n + links[k + 1])
    c, d = np.uint64(n + links[k + 2]), np.uint64(n + links[k + 3])
    fa, fb, fc, fd = f[a], f[b], f[c], f[d]
    along, across = fa - fb, fc - fd
    speed = SIX * math.sqrt(along * along + across * across)
    slip = max(ONE - THREE * lattice.drags[sort] * speed, ZERO)
    f[a], f[b] = fa - slip * along, fb + slip * along
    f[c], f[d] = fc - slip * across, fd + slip * across
