"""Street canyons: the wind above drives a vortex across a street and a current along it.

A street is the space between two walls that face each other, whatever the wind. Its current runs
on through crossings. The wind is split as in Kaplan and Dinar (1996).
"""

from typing import NamedTuple

import numpy as np
from numba import prange

from tocsin.dispersion.response import Floats, Ints
from tocsin.dispersion.simd import REPEATABLE, inner, threaded
from tocsin.dispersion.urban.flow import Singles
from tocsin.dispersion.urban.layout import edges_of
from tocsin.dispersion.urban.mesh import Mesh
from tocsin.dispersion.urban.tiles import Tiles, tiles_of
from tocsin.site.buildings import Buildings

SKIMMING, ISOLATED = 1.5, 3.0  # widths, in heights, between which a street fades out (Oke 1988)
CHANNELLING = 0.7  # the least share of the wind's component along a street that blows in it
VORTEX = 0.4  # the backflow on the floor, over the wind across the street at roof height
DRIVING_HEIGHT = 1.5  # in heights of the taller wall: clear of the roofs' own mixing layers
PARALLEL = 0.5**0.5  # walls within 45 degrees count as parallel
STOREYS = 3  # streets above one another: between sheds, between blocks, between towers
SLACK = 0.1**2  # a driving wind below about a tenth of the inflow has no direction to impose
X, Y, NORMAL_X, NORMAL_Y, HALF_LENGTH, HEIGHT = range(6)  # of a wall; the normal points outward


class Street(NamedTuple):
    """As seen from one point."""

    weight: float  # 0 where there is none
    east: float  # of the unit vector from the near wall to the far one
    north: float
    width: float
    height: float  # of the lower wall
    taller: float
    x: float  # the point's share of the way across
    beyond: float  # its distance past the end of either wall


def add_streets(wind: Singles, buildings: Buildings, mesh: Mesh, profile: Singles) -> None:
    """Changes `wind` [(east, north, up), z, y, x]. `profile` is the inflow's speed by layer."""
    edges, owner = edges_of(buildings.footprints)
    along, heights = edges[:, 1] - edges[:, 0], buildings.heights_m[owner]
    lengths = np.hypot(*along.T)
    normals = along[:, ::-1] * [1, -1] / lengths[:, None]
    walls = np.column_stack([edges.mean(axis=1), normals, lengths / 2, heights])
    boxes = np.sort(edges, axis=1) + ISOLATED * heights[:, None, None] * [[-1], [1]]
    x, y, _ = mesh.centres
    floors = mesh.roofs.astype(np.float64) * mesh.layer_m
    _add(wind, walls, tiles_of(mesh, boxes), x, y, floors, float(mesh.layer_m), profile)


@threaded(fastmath=REPEATABLE, nogil=True)
def _add(
    wind: Singles,
    walls: Floats,
    tiles: Tiles,
    x: Floats,
    y: Floats,
    floors: Floats,
    layer: float,
    profile: Singles,
) -> None:
    side, first, listed = tiles
    for strip in prange(side):  # each takes one row of every tile, which balances the threads
        seen, places = np.empty(len(walls), np.int64), np.empty((len(walls), 2))
        for j in range(np.int64(strip), len(y), side):
            for i in range(len(x)):
                near = listed[first[j // side, i // side] : first[j // side, i // side + 1]]
                count = _look(walls, near, x[i], y[j], floors[j, i] + layer / 2, seen, places)
                if count > 1:
                    column = wind[:, :, j, i]
                    _column(column, walls, seen[:count], places, floors[j, i], layer, profile)


@inner(fastmath=REPEATABLE)
def _look(
    walls: Floats, near: Ints, x: float, y: float, z: float, seen: Ints, places: Floats
) -> int:
    """Lists the walls that face a point, and how far it lies before each and beyond its end."""
    count = 0
    for wall in near:
        east, north = x - walls[wall, X], y - walls[wall, Y]
        before = east * walls[wall, NORMAL_X] + north * walls[wall, NORMAL_Y]
        beyond = abs(east * walls[wall, NORMAL_Y] - north * walls[wall, NORMAL_X])
        beyond = max(beyond - walls[wall, HALF_LENGTH], 0.0)
        if (
            walls[wall, HEIGHT] > z
            and before > 0
            and max(before, beyond) < ISOLATED * walls[wall, HEIGHT]
        ):
            seen[count], places[count, 0], places[count, 1] = wall, before, beyond
            count += 1
    return count


@inner(fastmath=REPEATABLE)
def _nearest(
    walls: Floats, seen: Ints, places: Floats, above: float, other: int, least: float, most: float
) -> int:
    """Of walls higher than `above` whose cosine with the `other` is in a range. -1 if none."""
    best, found = 1e300, -1
    for index in range(len(seen)):
        wall = seen[index]
        cos = walls[wall, NORMAL_X] * walls[seen[other], NORMAL_X]
        cos += walls[wall, NORMAL_Y] * walls[seen[other], NORMAL_Y]
        # Of the two walls at a corner, the one that the point lies more squarely before is nearer.
        distance = places[index, 0] ** 2 + 2 * places[index, 1] ** 2
        if walls[wall, HEIGHT] > above and least < cos < most and distance < best * (1 - 1e-9):
            best, found = distance, index
    return found


@inner(fastmath=REPEATABLE, error_model="numpy")
def _column(
    wind: Singles,
    walls: Floats,
    seen: Ints,
    places: Floats,
    floor: float,
    layer: float,
    profile: Singles,
) -> None:
    """The street of the nearest wall and the one that crosses it, then those above them."""
    for _ in range(STOREYS):
        above = floor + layer / 2
        nearest = _nearest(walls, seen, places, above, len(seen) - 1, -2.0, 2.0)
        if nearest < 0:
            return
        crossing = _nearest(walls, seen, places, above, nearest, -PARALLEL, PARALLEL)
        first = _pair(walls, seen, places, above, nearest)
        second = _pair(walls, seen, places, above, crossing)
        top = first.height if first.weight > 0 else walls[seen[nearest], HEIGHT]
        for street, other in ((first, second), (second, first)):
            if street.weight > 0:
                # Between both pairs of walls lies a courtyard, through which no current runs.
                through = 1 - other.weight if other.beyond == 0 else 1.0
                last = min(int(min(top, street.height) / layer + 0.5), len(profile))
                _blow(wind, street, through, int(floor / layer + 0.5), last, layer, profile)
        floor = top


@inner(fastmath=REPEATABLE, error_model="numpy")
def _pair(walls: Floats, seen: Ints, places: Floats, above: float, one: int) -> Street:
    """The street between a wall and the nearest that faces it."""
    other = _nearest(walls, seen, places, above, one, -2.0, -PARALLEL) if one >= 0 else -1
    if other < 0:
        return Street(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    near, far = walls[seen[one]], walls[seen[other]]
    width, beyond = places[one, 0] + places[other, 0], max(places[one, 1], places[other, 1])
    low, high = min(near[HEIGHT], far[HEIGHT]), max(near[HEIGHT], far[HEIGHT])
    weight = min((ISOLATED - width / low) / (ISOLATED - SKIMMING), 2 - 2 * beyond / width, 1.0)
    east, north = near[NORMAL_X] - far[NORMAL_X], near[NORMAL_Y] - far[NORMAL_Y]
    norm, x = np.sqrt(east**2 + north**2), places[one, 0] / width
    return Street(max(weight, 0.0), east / norm, north / norm, width, low, high, x, beyond)


@inner(fastmath=REPEATABLE, error_model="numpy")
def _blow(
    wind: Singles,
    street: Street,
    through: float,
    first: int,
    stop: int,
    layer: float,
    profile: Singles,
) -> None:
    """Changes the layers from `first` to before `stop`."""
    weight, east, north, width, height, taller, x, beyond = street
    aspect, last = width / height, len(profile) - 1
    high = min(int(DRIVING_HEIGHT * taller / layer), last)
    u, v = wind[0, high] / profile[high], wind[1, high] / profile[high]
    drive_across, drive_along = u * east + v * north, v * east - u * north
    # The vortex carries the speed of roof level down, and most of it along the windward wall.
    roof_speed, mixed = profile[min(int(height / layer), last)], min(abs(drive_across), 1.0)
    lean = 1 + (2 * x - 1) * drive_across / (1 + (4 * beyond / width) ** 2)
    swirl = 4 * VORTEX * roof_speed * drive_across / max(aspect, 1.0)
    for k in range(first, stop):
        up = (k + 0.5) * layer / height
        across, along = (
            wind[0, k] * east + wind[1, k] * north,
            wind[1, k] * east - wind[0, k] * north,
        )
        # The walls of a deep street slow its current.
        least = CHANNELLING * lean * (profile[k] + mixed * (roof_speed - profile[k]))
        least *= up + (1 - up) * np.sqrt(min(aspect, 1.0))
        lack = (least * drive_along - along) * drive_along
        along += weight * through * max(lack, 0.0) * drive_along / (drive_along**2 + SLACK)
        if beyond == 0:
            # The vortex takes the place of the wake, below the mixing layer at roof height.
            passing = max(across * drive_across, 0.0) / (profile[k] * (drive_across**2 + SLACK))
            share = weight * max(1 - passing, 0.0) * abs(drive_across) ** 0.5
            backflow = swirl * aspect * x * (1 - x) * (1 - up)
            across -= share * min(3 * (1 - up), 1.0) * (backflow + across)
            wind[2, k] += share * swirl * (1 - 2 * x) * up * (1 - up)
        wind[0, k], wind[1, k] = across * east - along * north, across * north + along * east
