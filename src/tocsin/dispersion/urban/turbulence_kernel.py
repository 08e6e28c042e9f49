"""The turbulence model's inner loops.

The shear stress tau is a share a1 of the turbulent energy, and follows that energy's budget
(Bradshaw, Ferriss and Atwell 1967), here with gradient diffusion:

    U . grad(tau) = a1 (tau S - tau^1.5 / l) + div(l sqrt(tau) grad(tau))

S is the mean strain rate, and l is kappa times the distance to the nearest surface. The unknown is
the ratio of tau to the inflow's at the same height, which is at least 1. It is smooth, so it is
solved on blocks of 2 x 2 x 2 cells.
"""

from typing import NamedTuple

import numpy as np
from numba import prange
from numpy.typing import NDArray

from tocsin.dispersion.simd import REPEATABLE, inner, threaded
from tocsin.dispersion.surface import KARMAN
from tocsin.dispersion.urban.flow import Singles

f32 = np.float32

STRESS_SHARE = 0.3  # a1
# A block's sums over its open cells. The last six are of the velocity in through each face.
OPEN, STRAIN, INVERSE_LENGTH, INFLOW, FIELDS = 0, 1, 2, 3, 9


class Ambient(NamedTuple):
    """The inflow, by layer."""

    scale: Singles  # sqrt(tau)
    inverse_length: Singles
    shear: Singles  # by the same differences as S


@threaded(fastmath=REPEATABLE, error_model="numpy")
def inverse_lengths(
    skylines: Singles, ambient: Ambient, cell: np.float32, layer: np.float32
) -> Singles:
    """1 / l: the inflow's, with the distance to the nearest surface in place of the height."""
    reaches, ny, nx = skylines.shape
    own = ambient.inverse_length
    out = np.empty((len(own), ny, nx), f32)
    for y in prange(ny):
        for z in range(len(own)):
            height, row = f32(z + 0.5) * layer, out[z, y]
            for x in range(nx):
                row[x] = height * height
            for reach in range(min(reaches, int(height / cell + 1.5))):
                aside, skyline = f32(max(reach - 0.5, 0)) * cell, skylines[reach, y]
                least = f32(0) if reach else f32(0.5) * layer  # finite in solid cells too
                for x in range(nx):
                    above = max(height - skyline[x], least)
                    row[x] = min(row[x], aside * aside + above * above)
            rest = own[z] - f32(1 / KARMAN) / height
            for x in range(nx):
                row[x] = rest + f32(1 / KARMAN) / np.sqrt(row[x])
    return out


@inner(fastmath=REPEATABLE, error_model="numpy")
def _strain(
    u: Singles, v: Singles, w: Singles, z: int, y: int, dx: np.float32, dz: np.float32, out: Singles
) -> None:
    """S = sqrt(2 Sij Sij) along a row but for its ends, with no slip at the ground and on walls."""
    south, north = max(y - 1, 0), min(y + 1, u.shape[1] - 1)
    below, above, aloft = max(z - 1, 0), min(z + 1, len(u) - 1), f32(z > 0)
    across, up = f32(0.25) / dx, f32(0.25) / dz
    for k in range(len(out) - 2):
        a, b, c = np.uint64(k), np.uint64(k + 1), np.uint64(k + 2)
        uy = u[z, north, b] + u[z, north, c] - u[z, south, b] - u[z, south, c]
        uz = u[above, y, b] + u[above, y, c] - aloft * (u[below, y, b] + u[below, y, c])
        vx = v[z, y, c] + v[z, y + 1, c] - v[z, y, a] - v[z, y + 1, a]
        vz = v[above, y, b] + v[above, y + 1, b] - aloft * (v[below, y, b] + v[below, y + 1, b])
        wx = w[z, y, c] + w[z + 1, y, c] - w[z, y, a] - w[z + 1, y, a]
        wy = w[z, north, b] + w[z + 1, north, b] - w[z, south, b] - w[z + 1, south, b]
        xx, yy = (u[z, y, c] - u[z, y, b]) / dx, (v[z, y + 1, b] - v[z, y, b]) / dx
        xy, xz, yz = (uy + vx) * across, uz * up + wx * across, vz * up + wy * across
        zz = xx + yy  # by continuity
        out[b] = np.sqrt(f32(2) * (xx * xx + yy * yy + zz * zz) + xy * xy + xz * xz + yz * yz)


@threaded(fastmath=REPEATABLE, error_model="numpy")
def gather_blocks(
    u: Singles,
    v: Singles,
    w: Singles,
    roofs: NDArray[np.int16],
    inverse_length: Singles,
    ambient: Ambient,
    cell: np.float32,
    layer: np.float32,
) -> Singles:
    """[z, y, x, field], within a rim of empty blocks."""
    nz, ny, nx = inverse_length.shape
    blocks = np.empty(((nz + 5) // 2, (ny + 5) // 2, (nx + 5) // 2, FIELDS), f32)
    for index in prange(len(blocks)):
        plane, strain, first = blocks[index], np.empty(nx, f32), 2 * int(np.int64(index)) - 2
        plane.fill(0)
        for z in range(max(first, 0), min(first + 2, nz)):
            # S / sqrt(tau), corrected so that it is 1 / l where the wind is the inflow.
            per_scale = f32(1) / ambient.scale[z]
            offset = ambient.inverse_length[z] - ambient.shear[z] * per_scale
            strain[0] = strain[nx - 1] = ambient.shear[z]
            for y in range(ny):
                _strain(u, v, w, z, y, cell, layer, strain)
                for x in range(nx):
                    if z >= roofs[y, x]:
                        block = plane[y // 2 + 1, x // 2 + 1]
                        block[OPEN] += f32(1)
                        block[STRAIN] += max(strain[x] * per_scale + offset, f32(0))
                        block[INVERSE_LENGTH] += inverse_length[z, y, x]
                        i, j, k = x & 1, y & 1, z & 1
                        block[INFLOW + i] += max(f32(1 - 2 * i) * u[z, y, x + i], f32(0))
                        block[INFLOW + 2 + j] += max(f32(1 - 2 * j) * v[z, y + j, x], f32(0))
                        block[INFLOW + 4 + k] += max(f32(1 - 2 * k) * w[z + k, y, x], f32(0))
    return blocks


@threaded(fastmath=REPEATABLE, error_model="numpy")
def transport(
    blocks: Singles,
    scales: Singles,
    cell: np.float32,
    layer: np.float32,
    eastward: bool,
    northward: bool,
    sweeps: int,
) -> Singles:
    """The ratio, by upwind differences and Gauss-Seidel sweeps that run with the wind.

    Odd and even planes take turns, so that threads do not affect the result.
    """
    nz, ny, nx, _ = blocks.shape
    ratio = np.full((nz, ny, nx), f32(1))
    per_cell, per_layer = f32(1) / cell, f32(1) / layer
    for turn in range(2 * sweeps):
        for pair in prange((nz - 1 - turn % 2) // 2):
            z = 2 * np.int64(pair) + 1 + turn % 2
            scale = scales[2 * z - 2]
            rate = f32(STRESS_SHARE) * scale
            for j in range(1, ny - 1):
                y = j if northward else ny - 1 - j
                for i in range(1, nx - 1):
                    x = i if eastward else nx - 1 - i
                    block, own = blocks[z, y, x], ratio[z, y, x]
                    if block[OPEN] == 0:
                        continue
                    root = np.sqrt(own)
                    # A face of open / 2 cells, between centres 2 cells apart.
                    mixing = f32(0.25) * scale * root * block[OPEN] / block[INVERSE_LENGTH]
                    # The dissipation is linearised as in Newton's method.
                    loss = rate * root * block[INVERSE_LENGTH]
                    gain = own * (rate * block[STRAIN] + f32(0.5) * loss)
                    loss *= f32(1.5)
                    for face in range(5, -1, -1):
                        step, per_size = 2 * (face & 1) - 1, per_layer if face > 3 else per_cell
                        c, b, a = (
                            z + step * (face > 3),
                            y + step * (face >> 1 == 1),
                            x + step * (face < 2),
                        )
                        shared = min(block[OPEN], blocks[c, b, a, OPEN])
                        link = (block[INFLOW + face] + mixing * shared * per_size) * per_size
                        gain += link * ratio[c, b, a]
                        loss += link
                    ratio[z, y, x] = max(gain / loss, f32(1))
    return ratio


@threaded(fastmath=REPEATABLE, error_model="numpy")
def statistics(
    ratio: Singles,
    blocks: Singles,
    inverse_length: Singles,
    scales: Singles,
    level_share: np.float32,
    upright_share: np.float32,
) -> tuple[Singles, Singles, Singles]:
    """Both variances and the dissipation, with the ratio interpolated between open blocks."""
    nz, ny, nx = inverse_length.shape
    horizontal, vertical = np.empty((nz, ny, nx), f32), np.empty((nz, ny, nx), f32)
    dissipation = np.empty((nz, ny, nx), f32)
    for layer in prange(nz):
        z = np.int64(layer)
        sums, weights = np.empty(ratio.shape[2], f32), np.empty(ratio.shape[2], f32)
        excess, scale = np.empty(nx, f32), scales[z]
        for y in range(ny):
            sums.fill(0)
            weights.fill(1e-9)
            for corner in range(4):
                k, j = corner >> 1, corner & 1
                c, b = (z + 1) // 2 + k, (y + 1) // 2 + j
                share = f32((1 + 2 * (k != z & 1)) * (1 + 2 * (j != y & 1)))
                for a in range(len(sums)):
                    weight = share * blocks[c, b, a, OPEN]
                    sums[a] += weight * (ratio[c, b, a] - f32(1))
                    weights[a] += weight
            for x in range(nx):
                near, far = np.uint64(x // 2 + 1), np.uint64(x // 2 + 2 * (x & 1))
                total = f32(3) * weights[near] + weights[far]
                excess[x] = (f32(3) * sums[near] + sums[far]) / total
            for x in range(nx):
                added = f32(2 / 3 / STRESS_SHARE) * excess[x]
                horizontal[z, y, x] = scale * scale * (level_share + added)
                vertical[z, y, x] = scale * scale * (upright_share + added)
                speed = scale * np.sqrt(f32(1) + excess[x])
                dissipation[z, y, x] = speed * speed * speed * inverse_length[z, y, x]
    return horizontal, vertical, dissipation
