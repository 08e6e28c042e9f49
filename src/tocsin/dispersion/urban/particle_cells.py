"""What a particle needs to know of a cell, packed into half a cache line.

Lengths are in cells, and the unit of time is the least in which the wind or a typical eddy crosses
one. All speeds are then within 1, and are kept as 16-bit fractions.
"""

import numpy as np
from numba import njit, prange
from numpy.typing import NDArray

from tocsin.dispersion.simd import threaded
from tocsin.dispersion.urban.flow import Flow, Singles
from tocsin.dispersion.urban.turbulence import KOLMOGOROV, Turbulence, singles

f32 = np.float32

# A cell has eight pairs. The first six hold the lower and the upper face along x, y and z.
MEAN = 0
SIGMA = 3  # negative on a wall
MEMORY = 6  # the share of the horizontal and of the vertical velocity that outlasts a kick
CLOCK = 7  # kicks in a unit of time, and a bit for each face that leads out of the mesh
PAIRS = 8
ONE, CLOCK_ONE = 32_000, 4000
MOST_KICKS = 4  # while crossing a cell


def pack(flow: Flow, turbulence: Turbulence) -> tuple[NDArray[np.int32], float]:
    """The cells' pairs, flat, and the unit of time in seconds."""
    mesh = flow.mesh
    means = singles(flow.u, flow.v, flow.w)
    eddies = singles(turbulence.horizontal, turbulence.vertical, turbulence.dissipation)
    if any(field.shape != mesh.shape for field in eddies):
        raise ValueError("the turbulence is not on the flow's mesh")
    air = ~mesh.solid
    if not all(field.min(where=air, initial=np.inf) >= 0 for field in eddies):
        raise ValueError("variances and dissipation must be numbers, and not negative")
    sigmas = [np.sqrt(eddies[k].max(where=air, initial=0)) for k in (0, 0, 1)]
    speeds = np.maximum(sigmas, [np.maximum(field.max(), -field.min()) for field in means])
    sizes = np.array([mesh.cell_m, mesh.cell_m, mesh.layer_m])
    fastest = float((speeds / sizes).max())
    if not 0 < fastest < np.inf:
        raise ValueError("the wind and its turbulence must be finite, and not both zero")
    # Aligned, so that no cell straddles two cache lines.
    room = np.empty((air.size + 1) * PAIRS, np.int32)
    cells = room[-room.ctypes.data // 4 % PAIRS :][: air.size * PAIRS]
    halves = cells.view(np.int16).reshape(*mesh.shape, PAIRS, 2)
    scales = (ONE / fastest / sizes).astype(f32)
    _fill(*means, *eddies, mesh.roofs, scales, f32(KOLMOGOROV / 2 / fastest), halves)
    return cells, 1 / fastest


@njit(inline="always")
def _face_sigma(own: np.float32, other: np.float32, scale: np.float32, wall: bool) -> np.int16:
    """The same from both sides, since a jump would unmix the gas."""
    sigma = np.int16(np.sqrt(own if wall else f32(0.5) * (own + other)) * scale + f32(1))
    return np.int16(-sigma) if wall else sigma


@threaded(error_model="numpy")
def _fill(
    u: Singles,
    v: Singles,
    w: Singles,
    horizontal: Singles,
    vertical: Singles,
    dissipation: Singles,
    roofs: NDArray[np.int16],
    scales: Singles,
    half_c0: np.float32,  # times the unit of time
    out: NDArray[np.int16],
) -> None:
    nz, ny, nx = horizontal.shape
    across, up = scales[0], scales[2]
    for j in prange(ny):
        y = int(np.int64(j))  # prange counts without a sign
        south, north = max(y - 1, 0), min(y + 1, ny - 1)
        for z in range(nz):
            below, above = max(z - 1, 0), min(z + 1, nz - 1)
            for x in range(nx):
                if z < roofs[y, x]:
                    continue
                west, east = max(x - 1, 0), min(x + 1, nx - 1)
                level, upright = horizontal[z, y, x], vertical[z, y, x]
                means = (
                    u[z, y, x] * across,
                    u[z, y, x + 1] * across,
                    v[z, y, x] * across,
                    v[z, y + 1, x] * across,
                    w[z, y, x] * up,
                    w[z + 1, y, x] * up,
                )
                sigmas = (
                    _face_sigma(level, horizontal[z, y, west], across, z < roofs[y, west]),
                    _face_sigma(level, horizontal[z, y, east], across, z < roofs[y, east]),
                    _face_sigma(level, horizontal[z, south, x], across, z < roofs[south, x]),
                    _face_sigma(level, horizontal[z, north, x], across, z < roofs[north, x]),
                    _face_sigma(upright, vertical[below, y, x], up, z == roofs[y, x]),
                    # Only the mean wind passes the top.
                    np.int16(_face_sigma(upright, vertical[above, y, x], up, False) * (z < above)),
                )
                speed = f32(0)
                for face in range(6):
                    # Any wind into a wall would pin particles to it.
                    mean = np.rint(means[face]) if sigmas[face] >= 0 else f32(0)
                    out[z, y, x, MEAN + face // 2, face % 2] = mean
                    out[z, y, x, SIGMA + face // 2, face % 2] = sigmas[face]
                    speed = max(speed, abs(mean) + abs(f32(sigmas[face])))

                # T = 2 sigma^2 / (C0 epsilon), with a kick in each T of the faster component.
                rate = max(half_c0 * dissipation[z, y, x], f32(1e-30))
                times = min(level / rate, f32(1e9)), min(upright / rate, f32(1e9))
                kicks = min(f32(1) / min(times), speed * f32(MOST_KICKS / ONE))
                ticks = np.ceil(min(kicks * f32(CLOCK_ONE), f32(ONE)))
                for k in range(2):
                    # This share makes the diffusivity sigma^2 T, however far apart the kicks are.
                    ratio = times[k] * ticks * f32(2 / CLOCK_ONE)
                    out[z, y, x, MEMORY, k] = np.rint(f32(ONE) * (ratio - 1) / (ratio + 1))
                out[z, y, x, CLOCK, 0] = ticks
                out[z, y, x, CLOCK, 1] = (
                    (x == west) + 2 * (x == east) + 4 * (y == south) + 8 * (y == north)
                ) + 32 * (z == above)
