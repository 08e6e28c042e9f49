"""The wind tunnel that a site is put in: its frame, its size, its units and how long it runs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.fft import next_fast_len

from tocsin.dispersion.lattice.gusts import gusts
from tocsin.dispersion.lattice.lanes import WIDEST
from tocsin.dispersion.lattice.state import Setup
from tocsin.dispersion.lattice.walls import Drag, drag_of
from tocsin.dispersion.response import Floats
from tocsin.dispersion.surface import KARMAN
from tocsin.dispersion.urban.flow import Inflow, Singles
from tocsin.dispersion.urban.layout import edges_of, within
from tocsin.dispersion.urban.mesh import Mesh
from tocsin.errors import InputError
from tocsin.site.buildings import Buildings

TOP_SPEED = 0.14  # cells a step: a Mach number of 0.24 at the top, and less among the buildings
SMAGORINSKY = 0.1  # the usual value in sheared flow (Deardorff 1970)
FACADE_ROUGHNESS = 3e-4  # over the buildings' height: 6 mm on 20 m
UPWIND, DOWNWIND, BESIDE, ABOVE = 3.0, 5.0, 2.5, 2.5  # clear of each building, in its own size
CLEAR = 4  # cells between the mesh and the tunnel's edges
SPONGE, SPONGE_VISCOSITY = 12, 0.05  # cells before the outlet, in which eddies die
ALIGNED_DEG, LEAST_ALIGNED = 2, 0.15  # a bearing stands out if this share of walls is so near it
GUST_SPACING = 2.0  # cells between the inflow's planes
MOST_FRICTION = 0.16  # u* over U: stronger gusts would turn the inflow backward
# The longer of so many times that the wind takes to pass the tunnel, and a building's height.
SPIN_UP, AVERAGE = (1.5, 40), (3.0, 150)


@dataclass(frozen=True, eq=False)
class Tunnel:
    """Cubic cells that hold the `site` mesh, turned so that the most walls lie along them.

    An oblique wall would be a staircase, which chokes a narrow street. So it is the wind that is
    oblique, by at most 45 degrees from x. Where walls face north, the cells are the site's own.
    """

    buildings: Buildings
    site: Mesh
    inflow: Inflow

    @classmethod
    def around(cls, buildings: Buildings, site: Mesh, inflow: Inflow) -> "Tunnel":
        """With the buildings that reach into the site's mesh."""
        return cls(within(buildings, site.bounds_m), site, inflow)

    @cached_property
    def _yaw_deg(self) -> float:
        """Of the wind from x, towards y."""
        walls = _wall_bearing(self.buildings)
        return 0.0 if walls is None else (walls - self.inflow.from_deg + 45) % 90 - 45

    @property
    def slant(self) -> float:
        return float(np.tan(np.radians(self._yaw_deg)))

    @cached_property
    def axes(self) -> Floats:
        """The site's x, y and z as rows, each in the tunnel's."""
        bearing = np.radians(round(self.inflow.from_deg + self._yaw_deg, 9))
        east, north = np.round([-np.sin(bearing), -np.cos(bearing)], 14)
        return np.array([[east, -north, 0], [north, east, 0], [0, 0, 1]])

    def turned(self, points: Floats) -> Floats:
        """[point, 2 or 3], from the site's frame to one that starts at the site mesh's corner."""
        count = points.shape[1]
        corner = np.array([self.site.west_m, self.site.south_m, 0])
        return np.asarray((points - corner[:count]) @ self.axes[:count, :count])

    @cached_property
    def _footprints(self) -> NDArray[np.object_]:
        return np.asarray(shapely.transform(self.buildings.footprints, self.turned))

    @cached_property
    def _box(self) -> tuple[NDArray[np.int64], tuple[int, int, int]]:
        """The first cell's x and y in cells, and the shape [z, y, x] without ground or sides."""
        site, heights = self.site, self.buildings.heights_m
        corners = np.indices((2, 2)).reshape(2, -1).T * site.shape[:0:-1] @ self.axes[:2, :2]
        low, high = np.hsplit(shapely.bounds(self._footprints).reshape(-1, 4) / site.cell_m, 2)
        tall = heights / site.cell_m
        # A tower disturbs the wind over less than its height (Wilson's scale).
        wide = np.minimum(high[:, 1] - low[:, 1], tall)
        size = np.cbrt(wide**2 * tall)[:, None]
        low, high = low - size * [UPWIND, BESIDE], high + size * [DOWNWIND, BESIDE]
        start = np.vstack([corners - CLEAR, low]).min(axis=0)
        end = np.vstack([corners + CLEAR, high]).max(axis=0)
        # The sides are periodic, so a wake that leaves by one must pass clear of the buildings.
        outline = shapely.get_coordinates(self._footprints) / site.cell_m
        if len(outline):
            shadow = np.ptp(outline @ [-self.slant, 1]) + 2 * BESIDE * np.median(size)
            lacking = max(shadow - (end[1] - start[1]), 0) / 2
            start[1], end[1] = start[1] - lacking, end[1] + lacking
        top = (tall + ABOVE * size[:, 0]).max(initial=site.layers * site.layer_m / site.cell_m)
        first = np.floor(start).astype(np.int64)
        length, width = np.ceil(end).astype(np.int64) - first
        spare = -(width + 1) % WIDEST
        first[1] -= spare // 2
        return first, (int(np.ceil(top)) + CLEAR, int(width + spare), int(length) + SPONGE)

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of the lattice, [x, z, y]."""
        layers, width, length = self._box[1]
        return length, layers + 1, width + 1

    @cached_property
    def mesh(self) -> Mesh:
        """The lattice's cells above the ground and between the sides, in the turned frame."""
        (x, y), (layers, width, length) = self._box
        cell = self.site.cell_m
        bounds = x * cell, y * cell, (x + length) * cell, (y + width) * cell
        turned = Buildings(self._footprints, self.buildings.heights_m)
        return Mesh.of(turned, bounds, (layers - 0.5) * cell, cell, cell)

    def stencil(self, xyz: Floats) -> tuple[NDArray[np.int64], Floats]:
        """Flat lattice cells and weights [point, 8] that interpolate at points of the site."""
        mesh, turned = self.mesh, self.turned(xyz)
        places = (turned - [mesh.west_m, mesh.south_m, 0]) / mesh.cell_m
        ends = np.array(mesh.shape[::-1]) - [SPONGE, 2, 2]
        for x, y, z in xyz[~((places >= [2, 2, 0]) & (places <= ends)).all(axis=1)]:
            raise InputError(f"The point ({x:g}, {y:g}, {z:g}) m is outside the simulated area.")
        cells, weights = mesh.stencil(turned)
        z, y, x = np.unravel_index(cells, self.mesh.shape)
        return np.ravel_multi_index((x, z + 1, y + 1), self.shape), weights

    @cached_property
    def height_m(self) -> float:
        """The buildings' mean height by area, and no less than a few cells."""
        if not len(self.buildings):
            return self.shape[1] * self.site.cell_m / 4
        areas = shapely.area(self.buildings.footprints)
        return max(float(np.average(self.buildings.heights_m, weights=areas)), 4 * self.site.cell_m)

    @property
    def _heights_m(self) -> Floats:
        return np.asarray((np.arange(self.shape[1]) - 0.5).clip(0.5) * self.site.cell_m)

    @property
    def _profile_m_s(self) -> Floats:
        return self.inflow.speed(self._heights_m)

    @property
    def speed_m_s(self) -> float:
        """Of one cell a step."""
        return float(self._profile_m_s.max() / TOP_SPEED)

    @property
    def step_s(self) -> float:
        return self.site.cell_m / self.speed_m_s

    @property
    def _roof_speed_m_s(self) -> float:
        return float(self.inflow.speed(np.array(self.height_m)))

    @property
    def flow_through_s(self) -> float:
        length_m = self.shape[0] * self.site.cell_m * np.hypot(1, self.slant)
        return float(length_m / self._roof_speed_m_s)

    def _lasting(self, passes: float, heights: float) -> float:
        return max(passes * self.flow_through_s, heights * self.height_m / self._roof_speed_m_s)

    @property
    def spin_up_s(self) -> float:
        return self._lasting(*SPIN_UP)

    @property
    def average_s(self) -> float:
        return self._lasting(*AVERAGE)

    @property
    def updates(self) -> float:
        """Cells times steps, in a run of the usual length."""
        return float(np.prod(self.shape) * (self.spin_up_s + self.average_s) / self.step_s)

    def setup(self, seed: int) -> Setup:
        cell = self.site.cell_m
        into_sponge = (np.arange(-self.shape[0], 0) / SPONGE + 1).clip(0)
        return Setup(
            np.pad(self.mesh.solid.transpose(2, 0, 1), ((0, 0), (1, 0), (1, 0))),
            self._entering(seed),
            self._roof_speed_m_s / self.speed_m_s / GUST_SPACING,
            SPONGE_VISCOSITY * into_sponge**2,
            SMAGORINSKY,
            Drag(
                drag_of(self.inflow.roughness_m / cell),
                drag_of(FACADE_ROUGHNESS * self.height_m / cell),
            ),
            self.slant,
        )

    def _entering(self, seed: int) -> Singles:
        """The mean profile with gusts that fade towards the top, in the order that they arrive."""
        planes, layers, width = self.shape
        shape = next_fast_len(planes, real=True), layers, width
        field = gusts(shape, GUST_SPACING, self.height_m / self.site.cell_m, seed, self.slant)
        for early, late in zip(field[: len(field) // 2], field[::-1], strict=False):
            early[:], late[:] = late, early.copy()
        profile = self._profile_m_s / self.speed_m_s
        # kappa z dU/dz is u* in the logarithmic law, and suits any other profile too.
        low, high = (self.inflow.speed(self._heights_m * np.exp(k)) for k in (-0.5, 0.5))
        scale = np.clip(KARMAN * (high - low) / self.speed_m_s, 0, MOST_FRICTION * profile)
        field *= (scale * np.linspace(4, 0, layers).clip(max=1))[:, None]
        field[:, 0] += profile[:, None]
        cos, sin = np.array([1, self.slant]) / np.hypot(1, self.slant)
        for u, v, _ in field:
            u[:], v[:] = cos * u - sin * v, sin * u + cos * v
        return field


def _wall_bearing(buildings: Buildings) -> float | None:
    """The commonest, by area, from 0 to 90 degrees. None if no bearing stands out."""
    edges, owner = edges_of(buildings.footprints)
    east, north = (edges[:, 1] - edges[:, 0]).T
    bearings = np.degrees(np.arctan2(east, north)) % 90
    areas = np.hypot(east, north) * buildings.heights_m[owner]
    whole = np.bincount(np.rint(bearings).astype(np.int64) % 90, areas, 90)
    near = sum(np.roll(whole, k) for k in range(-ALIGNED_DEG, ALIGNED_DEG + 1))
    if np.max(near) <= LEAST_ALIGNED * areas.sum():
        return None
    off = (bearings - (best := np.argmax(near)) + 45) % 90 - 45
    chosen = np.abs(off) <= ALIGNED_DEG + 0.5
    middle = np.quantile(off[chosen], 0.5, weights=areas[chosen], method="inverted_cdf")
    return float(best + middle)
