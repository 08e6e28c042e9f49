"""The inflow, changed in zones around each body (Röckle 1990; Kaplan and Dinar 1996).

All zones but the wake have their published sizes. Their edges are mixing layers that thicken
downwind, where Röckle has steps, so that a wake spreads and a dense district's wakes add up.
All of it is along the wind: conservation of mass then turns the backflows into vortices.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import prange

from tocsin.dispersion.response import Floats, Ints
from tocsin.dispersion.simd import REPEATABLE, inner, threaded
from tocsin.dispersion.urban.bodies import Bodies, bodies_of
from tocsin.dispersion.urban.flow import Inflow, Singles
from tocsin.dispersion.urban.mesh import Mesh
from tocsin.dispersion.urban.tiles import Tiles, tiles_of
from tocsin.site.buildings import Buildings

# A mixing layer's standard deviation grows at the turbulence intensity of a bluff body's wake.
SPREAD_ACROSS, SPREAD_UP = 0.2, 0.13
BUBBLE_HEIGHT, BUBBLE_LENGTH = 0.22, 0.9  # of the separation on roofs and sides, in R (Wilson 1979)
# Backflows over the wind at roof height, before mass is conserved.
BUBBLE_BACKFLOW = 0.4  # flow leaves a sharp edge at about 1.4 times its speed (Roshko 1954)
CAVITY_BACKFLOW = 0.5
UPWIND_BACKFLOW = 0.5
UPWIND_DEPTH = 0.6  # in heights (Röckle 1990), or in the zone's lengths if those are less
WAKE_LENGTH = 6.0  # in cavity lengths
SUPPORT = 5**0.5  # half the width of `_edge`, in standard deviations
ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)
# Rows of a column's working array: the present cluster's deficit, the product of 1 - deficit^2
# over the clusters before it, and the strongest backflow.
DEFICIT, CLEAR, BACKFLOW = range(3)
scalar = inner(fastmath=REPEATABLE, error_model="numpy")


class Sizes(NamedTuple):
    """Of each body's zones."""

    scale: Floats  # R
    cavity: Floats
    upwind: Floats
    roof_speed: Floats


def zoned_wind(buildings: Buildings, mesh: Mesh, inflow: Inflow, profile: Singles) -> Singles:
    """The wind's downwind component [z, y, x]. `profile` is the inflow's speed by layer."""
    bodies = bodies_of(buildings, np.array(inflow.heading), mesh.cell_m / 2)
    height, width = bodies.height, bodies.box[:, 3] - bodies.box[:, 1]
    small, large = np.minimum(height, width), np.maximum(height, width)
    depth = (bodies.length / height).clip(0.3, 3)
    sizes = Sizes(
        np.cbrt(small**2 * np.minimum(large, 8 * small)),  # Wilson 1979
        1.8 * width / (depth**0.3 * (1 + 0.24 * width / height)),  # Fackrell 1984
        1.5 * width / (1 + 0.8 * width / height),  # Bagal et al. 2004
        inflow.speed(height),
    )
    wake = WAKE_LENGTH * sizes.cavity
    side = SUPPORT * SPREAD_ACROSS * _travel.py_func(wake + sizes.scale, sizes.cavity)
    side = np.maximum(side + BUBBLE_HEIGHT * sizes.scale + mesh.cell_m, sizes.upwind)
    boxes = bodies.box + np.column_stack([-sizes.upwind, -side, wake, side])
    tiles = tiles_of(mesh, boxes.reshape(-1, 2, 2), inflow.heading)
    x, y, z = mesh.centres
    wind = np.empty(mesh.shape, np.float32)
    grid = z.astype(np.float32), float(mesh.cell_m), float(mesh.layer_m)
    _fill(wind, bodies, sizes, tiles, x, y, grid, inflow.heading, profile)
    return wind


@threaded(fastmath=REPEATABLE, nogil=True)
def _fill(
    wind: Singles,
    bodies: Bodies,
    sizes: Sizes,
    tiles: Tiles,
    x: Floats,
    y: Floats,
    grid: tuple[Singles, float, float],
    heading: tuple[float, float],
    profile: Singles,
) -> None:
    side, first, listed = tiles
    east, north = heading
    for strip in prange(side):  # each takes one row of every tile, which balances the threads
        column = np.empty((3, len(profile)), np.float32)
        row = np.empty((len(x), len(profile)), np.float32)
        for j in range(np.int64(strip), len(y), side):
            for i in range(len(x)):
                near = listed[first[j // side, i // side] : first[j // side, i // side + 1]]
                s, n = x[i] * east + y[j] * north, y[j] * east - x[i] * north
                _column(column, bodies, sizes, near, s, n, grid)
                for k in range(len(profile)):
                    deficit = np.sqrt(ONE - column[CLEAR, k])
                    row[i, k] = profile[k] * (ONE - deficit) - column[BACKFLOW, k]
            for k in range(len(profile)):
                for i in range(len(x)):
                    wind[k, j, i] = row[i, k]


@scalar
def _column(
    column: Singles,
    bodies: Bodies,
    sizes: Sizes,
    near: Ints,
    s: float,
    n: float,
    grid: tuple[Singles, float, float],
) -> None:
    """Every zone over one point. Beside a body, its outermost lane stands for it."""
    for k in range(column.shape[1]):
        column[DEFICIT, k], column[CLEAR, k], column[BACKFLOW, k] = ZERO, ONE, ZERO
    spans, pending = bodies.spans, -1
    for body in near:
        if pending >= 0 and bodies.cluster[body] != pending:
            _close_cluster(column)
            pending = -1
        height, half = bodies.height[body], (bodies.box[body, 3] - bodies.box[body, 1]) / 2
        share = (n - bodies.box[body, 1]) / (2 * half)
        rightmost = bodies.first_lane[body]
        lanes = bodies.first_lane[body + 1] - rightmost
        lane = rightmost + min(max(int(share * lanes), 0), lanes - 1)
        while bodies.first_span[lane] == bodies.first_span[lane + 1] and lane > rightmost:
            lane -= 1  # it runs through a slit
        first, end = bodies.first_span[lane], bodies.first_span[lane + 1]
        following = first
        while following < end and spans[following, 0, 0] <= s:
            following += 1
        offset, speed, reach = abs(2 * share - 1) * half, sizes.roof_speed[body], sizes.upwind[body]
        beside, ahead, facing = max(offset - half, 0.0), reach, 0.0
        if following > first:
            from_front, from_back = s - spans[following - 1, 0, 0], s - spans[following - 1, 1, 0]
            facing = spans[following - 1, 0, 1] ** 2
            size = height, half, sizes.scale[body], sizes.cavity[body], speed
            if _lee(column, grid, size, offset, from_front, from_back, facing):
                pending = bodies.cluster[body]
            if beside > 0:  # the upwind vortex wraps round the corners
                ahead = 2 * from_front
        if following < end:
            ahead, facing = spans[following, 0, 0] - s, spans[following, 0, 1] ** 2
        room = 1 - (ahead**2 + beside**2) / reach**2
        if room > 0:
            _upwind(column, grid[0], UPWIND_DEPTH * min(height, reach), room, speed * facing)
    _close_cluster(column)


@scalar
def _lee(
    column: Singles,
    grid: tuple[Singles, float, float],
    size: tuple[float, float, float, float, float],
    offset: float,
    from_front: float,
    from_back: float,
    facing: float,
) -> bool:
    """The rooftop, side-wall, cavity and wake zones. Returns whether they reach this column.

    `facing` is the squared cosine of the wind's angle to the front wall.
    """
    z, cell, layer = grid
    height, half, scale, cavity, roof_speed = size
    behind = max(from_back, 0.0)
    travel = _travel(min(from_front, behind + scale), cavity)
    blur = SUPPORT * SPREAD_ACROSS * travel + cell / 2
    if behind >= WAKE_LENGTH * cavity or offset > half + BUBBLE_HEIGHT * scale + blur:
        return False
    # Flow separates from a wall that faces it, by the dynamic pressure that others have left.
    exposure = 1 - np.sqrt(1 - column[CLEAR, min(int(0.75 * height / layer), len(z) - 1)])
    pressure, run = facing * exposure**2, from_front / scale
    # Where the body is too short for it to reattach, it swings out further and for longer.
    free = max(1 - (from_front - from_back) / (BUBBLE_LENGTH * scale), 0.0)
    arc = np.sqrt(2 * run / (1 + free)) * np.exp(0.5 - run / (1 + free))
    bubble = BUBBLE_HEIGHT * scale * pressure * (2 + free) / 3 * arc
    attached = min(max(run / BUBBLE_LENGTH - 1, 0.0), 1.0)
    suction = np.float32(BUBBLE_BACKFLOW * roof_speed * pressure * (1 - attached))
    # The cavity is a quarter ellipsoid.
    room = np.float32(1 - (behind / cavity) ** 2 - (offset / half) ** 2 if behind > 0 else 0.0)
    swirl, inverse = np.float32(CAVITY_BACKFLOW * roof_speed * exposure), np.float32(1 / height)
    # With its spread, the wake's deficit then falls as distance^-1.5, as Röckle's does.
    strength = np.sqrt(cavity / max(behind, cavity)) * (1 - (behind / (WAKE_LENGTH * cavity)) ** 2)
    across = _band(np.float32(offset), np.float32(half + bubble), np.float32(1 / blur))
    across *= np.float32(strength)
    top = np.float32(height + bubble)
    sharpness = np.float32(1 / (SUPPORT * SPREAD_UP * travel + layer / 2))
    for k in range(len(z)):
        deficit = across * _band(z[k], top, sharpness)
        backflow = deficit * (suction + swirl * max(room - z[k] * inverse, ZERO))
        column[DEFICIT, k] = max(column[DEFICIT, k], deficit)
        column[BACKFLOW, k] = max(column[BACKFLOW, k], backflow)
    return True


@scalar
def _upwind(column: Singles, z: Singles, depth: float, room: float, speed: float) -> None:
    """The displacement zone, an ellipsoid, with the vortex's backflow along its floor."""
    for k in range(len(z)):
        up = z[k] / depth
        if up * up >= room:
            break
        backflow = UPWIND_BACKFLOW * speed * (room - up * up) * (1 - up) ** 2
        column[BACKFLOW, k] = max(column[BACKFLOW, k], backflow)


@scalar
def _close_cluster(column: Singles) -> None:
    """Deficits add in squares (Katic et al. 1986), here in a form that never passes 1."""
    for k in range(column.shape[1]):
        column[CLEAR, k] *= max(ONE - column[DEFICIT, k] * column[DEFICIT, k], ZERO)
        column[DEFICIT, k] = ZERO


@scalar
def _travel(distance: Any, cavity: Any) -> Any:
    """Spread is in proportion to distance at first, and later to its root (Taylor 1921)."""
    return distance / np.sqrt(1 + distance / (4 * cavity))


@scalar
def _band(offset: np.float32, half: np.float32, sharpness: np.float32) -> np.float32:
    """A top hat, blurred with its area kept."""
    return _edge((half - offset) * sharpness) - _edge((-half - offset) * sharpness)


@scalar
def _edge(inside: np.float32) -> np.float32:
    """A smooth step from 0 at -1 to 1 at 1."""
    t = min(max(inside, -ONE), ONE)
    return HALF + t * (np.float32(0.75) - np.float32(0.25) * t * t)
