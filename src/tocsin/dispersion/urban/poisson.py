"""The least change that makes a wind field conserve mass (Sasaki 1958; Sherman 1978).

The change is the gradient of a potential, which is zero on the open sides and top, and has no
gradient through walls or ground. Its Poisson equation is solved by conjugate gradients with a
multigrid V-cycle as preconditioner (Tatebe 1993).

Cell arrays carry a border of zeros. Sums are taken layer by layer, so that no result depends on
the number of threads.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit, prange
from numpy.typing import NDArray

from tocsin.dispersion.response import Floats
from tocsin.dispersion.simd import REPEATABLE, inner, threaded
from tocsin.dispersion.urban.flow import Singles
from tocsin.dispersion.urban.mesh import Mesh

Bytes = NDArray[np.uint8]
Faces = tuple[Bytes, Bytes, Bytes]  # how open each face is, laid out as u, v and w
TOLERANCE = 1e-4  # a cell's net outflow, over the flow through one face at the highest speed
MOST_ITERATIONS = 200
OPEN = 64  # an open face; one on the boundary counts twice, as the zero lies half a cell away
# Jacobi weights: the inverse roots of the Chebyshev polynomial that damps eigenvalues in [0.35, 2].
WEIGHTS = np.float32(0.569), np.float32(1.69)
TINY = np.float32(1e-20)
kernel = threaded(fastmath=REPEATABLE, error_model="numpy", nogil=True)


def project(mesh: Mesh, u: Singles, v: Singles, w: Singles) -> tuple[Singles, Singles, Singles]:
    """The nearest velocities on the faces with no divergence and no flow through a wall."""
    faces = _open_faces(mesh)
    if (u.shape, v.shape, w.shape) != tuple(face.shape for face in faces):
        raise ValueError("the velocities do not lie on the faces of this mesh")
    u, v, w = (
        np.multiply(part, face > 0, dtype=np.float32, order="C")
        for part, face in zip((u, v, w), faces, strict=True)
    )
    fastest = float(np.max([(part.max(), -part.min()) for part in (u, v, w)]))
    if not np.isfinite(fastest):
        raise ValueError("the velocities are not finite")
    if fastest > 0:
        # Lengths are in cell widths and speeds in the highest one, which suits single precision.
        aspect = np.float32(mesh.cell_m / mesh.layer_m)
        grid = _Grid.of(faces, np.float32(1 / OPEN), aspect**2 / np.float32(OPEN))
        excess = np.zeros_like(grid.scratch)
        _inflow(u, v, w, aspect, np.float32(1 / fastest), excess)
        _correct(u, v, w, faces, aspect, np.float32(fastest / OPEN), _solve(grid, excess))
    return u, v, w


def _open_faces(mesh: Mesh) -> Faces:
    layers = mesh.layers
    roofs, z = np.pad(mesh.roofs, 1), np.arange(layers + 1, dtype=np.int16)[:, None, None]
    east = z[:-1] >= np.maximum(roofs[1:-1, 1:], roofs[1:-1, :-1])
    north = z[:-1] >= np.maximum(roofs[1:, 1:-1], roofs[:-1, 1:-1])
    x, y, up = (face.view(np.uint8) * np.uint8(OPEN) for face in (east, north, z > mesh.roofs))
    x[:, :, [0, -1]] *= 2
    y[:, [0, -1]] *= 2
    up[-1] *= 2
    return x, y, up


@dataclass(frozen=True, eq=False)
class _Grid:
    """One level. A face's conductance is its openness times `across` or `upward`."""

    operator: tuple[Faces, np.float32, np.float32]
    inverse_diagonal: Singles
    scratch: Singles
    estimate: Singles
    halved: tuple[int, int]  # 1 where the next grid is coarser: across, upward
    coarser: "_Grid | None"

    @classmethod
    def of(cls, faces: Faces, across: np.float32, upward: np.float32) -> "_Grid":
        shape = (*faces[0].shape[:2], faces[1].shape[2])
        inverse, scratch, estimate = np.zeros((3, *(n + 2 for n in shape)), np.float32)
        _invert_diagonal(faces, across, upward, inverse)
        # Only a direction that is strongly coupled has been smoothed, and may be coarsened.
        flat = int(max(shape[1:]) > 2 and (2.5 * across > upward or shape[0] <= 2))
        up = int(shape[0] > 2 and (2.5 * upward > across or not flat))
        coarser = None
        if flat or up:
            steps = 1 << up, 1 << flat, 1 << flat
            x, y, z = (_merged(face, 2 - n, steps) for n, face in enumerate(faces))
            coarser = cls.of(
                (x, y, z), across * np.float32(2**up), upward * np.float32(4**flat / 2**up)
            )
        return cls((faces, across, upward), inverse, scratch, estimate, (flat, up), coarser)

    def cycle(self, source: Singles) -> tuple[Singles, float]:
        """An approximate solution, linear and symmetric in `source`, and its product with it."""
        estimate, scratch, inverse = self.estimate, self.scratch, self.inverse_diagonal
        first, second = WEIGHTS
        _start(source, inverse, first, scratch)
        _relax(*self.operator, scratch, source, inverse, second, estimate)
        if self.coarser:
            _apply(*self.operator, estimate, scratch)
            residual = np.zeros_like(self.coarser.scratch)
            _restrict(source, scratch, *self.halved, residual)
            _prolong(self.coarser.cycle(residual)[0], *self.halved, estimate)
        _relax(*self.operator, estimate, source, inverse, second, scratch)
        return estimate, _relax(*self.operator, scratch, source, inverse, first, estimate).sum()


def _merged(face: Bytes, normal: int, steps: tuple[int, int, int]) -> Bytes:
    """The mean openness of the faces that make up each coarser one."""
    count = face.shape[normal] - 1
    kept = np.r_[0 : count : steps[normal], count]
    total = np.array(face.take(kept, normal), np.uint16)
    halved = [axis for axis in range(3) if axis != normal and steps[axis] > 1]
    for axis in halved:
        rows = np.moveaxis(total, axis, 0)
        rows[:-1:2] += rows[1::2]
        total = np.moveaxis(rows[::2], 0, axis)
    return np.ascontiguousarray((total + (1 << len(halved)) - 1) >> len(halved), np.uint8)


def _solve(grid: _Grid, residual: Singles) -> Singles:
    potential, direction = np.zeros((2, *residual.shape), np.float32)
    if max(residual.max(), -residual.min()) <= TOLERANCE:
        return np.asarray(potential)
    before = np.inf
    for _ in range(MOST_ITERATIONS):
        guess, product = grid.cycle(residual)
        _turn(guess, np.float32(product / before), direction)
        step = np.float32(product / _apply(*grid.operator, direction, grid.scratch).sum())
        if not _advance(step, direction, grid.scratch, potential, residual).any():
            return np.asarray(potential)
        before = product
    raise ArithmeticError("the mass-consistent wind did not converge")


@njit(inline="always")
def _outflow(
    faces: Faces, across: np.float32, upward: np.float32, p: Singles, k: int, j: int, i: int
) -> np.float32:
    """Minus the Laplacian of `p` in cell (k, j, i)."""
    x, y, z = faces
    here = p[k + 1, j + 1, i + 1]
    level = (
        np.float32(x[k, j, i]) * (here - p[k + 1, j + 1, i])
        + np.float32(x[k, j, i + 1]) * (here - p[k + 1, j + 1, i + 2])
        + np.float32(y[k, j, i]) * (here - p[k + 1, j, i + 1])
        + np.float32(y[k, j + 1, i]) * (here - p[k + 1, j + 2, i + 1])
    )
    below = np.float32(z[k, j, i]) * (here - p[k, j + 1, i + 1])
    above = np.float32(z[k + 1, j, i]) * (here - p[k + 2, j + 1, i + 1])
    return np.float32(across * level + upward * (below + above))


@inner()
def _sum(totals: Singles) -> float:
    """Sums are kept by column until here, which vectorises with their order fixed."""
    return float(totals.sum())


@kernel
def _apply(
    faces: Faces, across: np.float32, upward: np.float32, p: Singles, out: Singles
) -> Floats:
    """out = A p. Returns p . A p of each layer."""
    sums = np.empty(len(p) - 2)
    for layer in prange(len(p) - 2):
        k, totals = np.int64(layer).item(), np.zeros(p.shape[2], np.float32)
        for j in range(p.shape[1] - 2):
            for i in range(p.shape[2] - 2):
                value = _outflow(faces, across, upward, p, k, j, i)
                totals[i] += value * p[k + 1, j + 1, i + 1]
                out[k + 1, j + 1, i + 1] = value
        sums[k] = _sum(totals)
    return sums


@kernel
def _relax(
    faces: Faces,
    across: np.float32,
    upward: np.float32,
    p: Singles,
    source: Singles,
    inverse: Singles,
    weight: np.float32,
    out: Singles,
) -> Floats:
    """One weighted Jacobi sweep. Returns out . source of each layer."""
    sums = np.empty(len(p) - 2)
    for layer in prange(len(p) - 2):
        k, totals = np.int64(layer).item(), np.zeros(p.shape[2], np.float32)
        for j in range(p.shape[1] - 2):
            for i in range(p.shape[2] - 2):
                cell = k + 1, j + 1, i + 1
                residual = source[cell] - _outflow(faces, across, upward, p, k, j, i)
                value = p[cell] + weight * inverse[cell] * residual
                totals[i] += value * source[cell]
                out[cell] = value
        sums[k] = _sum(totals)
    return sums


@kernel
def _start(source: Singles, inverse: Singles, weight: np.float32, out: Singles) -> None:
    """The Jacobi sweep from zero."""
    for k in prange(len(out)):
        for j in range(out.shape[1]):
            for i in range(out.shape[2]):
                out[k, j, i] = weight * inverse[k, j, i] * source[k, j, i]


@kernel
def _restrict(source: Singles, applied: Singles, flat: int, up: int, coarse: Singles) -> None:
    """Sums the residual over each coarse cell."""
    for layer in prange(1, len(coarse) - 1):
        row = np.empty(source.shape[2], np.float32)
        for line in range(1, coarse.shape[1] - 1):
            row[:] = 0
            for k in range(((layer - 1) << up) + 1, (layer << up) + 1):
                for j in range(((line - 1) << flat) + 1, (line << flat) + 1):
                    for i in range(len(row)):
                        row[i] += source[k, j, i] - applied[k, j, i]
            for i in range(coarse.shape[2] - 2):
                coarse[layer, line, i + 1] = row[2 * i + 1] + row[2 * i + 2] if flat else row[i + 1]


@kernel
def _prolong(coarse: Singles, flat: int, up: int, fine: Singles) -> None:
    for k in prange(1, len(fine) - 1):
        for j in range(1, fine.shape[1] - 1):
            row = coarse[((k - 1) >> up) + 1, ((j - 1) >> flat) + 1, 1:]
            for i in range(fine.shape[2] - 2):
                fine[k, j, i + 1] += row[np.uint64(i >> flat)]


@kernel
def _turn(guess: Singles, kept: np.float32, direction: Singles) -> None:
    for k in prange(len(guess)):
        for j in range(guess.shape[1]):
            for i in range(guess.shape[2]):
                direction[k, j, i] = guess[k, j, i] + kept * direction[k, j, i]


@kernel
def _advance(
    step: np.float32, direction: Singles, applied: Singles, potential: Singles, residual: Singles
) -> Floats:
    """Returns how many cells of each layer are still out of tolerance."""
    counts = np.empty(len(residual))
    for k in prange(len(residual)):
        count = 0
        for j in range(residual.shape[1]):
            for i in range(residual.shape[2]):
                potential[k, j, i] += step * direction[k, j, i]
                left = residual[k, j, i] - step * applied[k, j, i]
                residual[k, j, i] = left
                count += abs(left) > np.float32(TOLERANCE)
        counts[k] = count
    return counts


@njit(cache=True, fastmath=REPEATABLE, error_model="numpy")
def _invert_diagonal(faces: Faces, across: np.float32, upward: np.float32, out: Singles) -> None:
    x, y, z = faces
    for k in range(len(out) - 2):
        for j in range(out.shape[1] - 2):
            for i in range(out.shape[2] - 2):
                level = np.int32(x[k, j, i] + x[k, j, i + 1] + y[k, j, i] + y[k, j + 1, i])
                vertical = np.int32(z[k, j, i] + z[k + 1, j, i])
                total = across * np.float32(level) + upward * np.float32(vertical)
                out[k + 1, j + 1, i + 1] = np.float32(total > 0) / (total + TINY)


@njit(cache=True)
def _inflow(
    u: Singles, v: Singles, w: Singles, aspect: np.float32, scale: np.float32, out: Singles
) -> None:
    """Minus the divergence."""
    for k in range(len(out) - 2):
        for j in range(out.shape[1] - 2):
            for i in range(out.shape[2] - 2):
                level = u[k, j, i] - u[k, j, i + 1] + v[k, j, i] - v[k, j + 1, i]
                out[k + 1, j + 1, i + 1] = scale * (level + aspect * (w[k, j, i] - w[k + 1, j, i]))


@njit(cache=True)
def _correct(
    u: Singles,
    v: Singles,
    w: Singles,
    faces: Faces,
    aspect: np.float32,
    scale: np.float32,
    p: Singles,
) -> None:
    """Subtracts the potential's gradient."""
    for part, face, factor, (dk, dj, di) in (
        (u, faces[0], scale, (1, 1, 0)),
        (v, faces[1], scale, (1, 0, 1)),
        (w, faces[2], scale * aspect, (0, 1, 1)),
    ):
        for k in range(part.shape[0]):
            for j in range(part.shape[1]):
                ahead, behind = p[k + 1, j + 1, 1:], p[k + dk, j + dj, di:]
                for i in range(part.shape[2]):
                    part[k, j, i] -= factor * np.float32(face[k, j, i]) * (ahead[i] - behind[i])
