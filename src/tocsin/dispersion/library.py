"""A site's steady responses: which runs to make, and the atlases that they fill."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from tocsin.dispersion.atlas import Atlas
from tocsin.dispersion.models import model_for
from tocsin.dispersion.response import Floats
from tocsin.dispersion.steady import swing_deg
from tocsin.dispersion.stored import Stored
from tocsin.dispersion.surface import SurfaceLayer
from tocsin.dispersion.urban.flow import Inflow
from tocsin.dispersion.urban.mesh import Mesh
from tocsin.dispersion.urban.runs import Run, large_eddies, results
from tocsin.dispersion.urban.sampling import Points, everywhere
from tocsin.dispersion.urban.wind import solve_wind
from tocsin.dispersion.wind_field import WindField
from tocsin.dispersion.workers import Workers
from tocsin.errors import InputError
from tocsin.site import GasSite

DIRECTIONS, FEW = np.arange(0.0, 360, 10), 12
# Particles in all, and the least and the most for one origin and direction.
BACKWARD_PARTICLES, FORWARD_PARTICLES = (24e6, 10_000, 40_000), (4e6, 100_000, 1_000_000)
SHARED_PARTICLES = 24e6, 5000, 100_000  # forward, from several sources
CELL_BYTES, PLACE_BYTES = 150, 6  # a column holds about 1.5 places, of 4 bytes each
_LATEST: dict[tuple[object, ...], Atlas] = {}  # saves unpacking it again for the next call


def directions_in(layer: SurfaceLayer) -> Floats:
    """A few steady directions as they are, or else the usual ones that the wind comes near."""
    bearing = np.degrees(np.arctan2(*-layer.wind.T)).round(1) % 360
    swing = swing_deg(layer)
    if not swing.any() and len(few := np.unique(bearing)) <= FEW:
        return np.asarray(few)
    apart = np.abs((DIRECTIONS[:, None] - bearing + 180) % 360 - 180)
    return np.asarray(DIRECTIONS[(apart < 10 + 2 * swing).any(axis=1)])


@dataclass(frozen=True, eq=False)
class Library(Stored):
    """Backward from the sensors to every place, or forward from `sources` [source, 3]."""

    site: GasSite
    model: str
    workers: Workers
    sources: Floats | None = None
    directions: Floats = field(default_factory=lambda: DIRECTIONS)
    _atlases: dict[float, Atlas] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def mesh(self) -> Mesh:
        assert self.site.sensors is not None
        codes = 0 if self.sources is not None else len(self.site.sensors) * len(self.directions)
        return _mesh(self.site, self.model, CELL_BYTES, PLACE_BYTES * codes)

    def atlas(self, inverse_obukhov: float) -> Atlas:
        if inverse_obukhov not in self._atlases:
            self._atlases[inverse_obukhov] = self._build(inverse_obukhov)
        return self._atlases[inverse_obukhov]

    @property
    def notes(self) -> list[str]:
        notes, wind = self.mesh.notes(self.site.buildings), self.site.wind
        if self.model == "lattice" and wind and wind.values["obukhov_m"].notna().any():
            notes.append("The lattice ignores the measured stability: its air is neutral.")
        return notes

    def _build(self, inverse_obukhov: float) -> Atlas:
        site, mesh = self.site, self.mesh
        assert site.sensors is not None
        sensors = self._points(site.sensors)
        if self.sources is None:
            origins, receptors, places = sensors, None, everywhere(mesh).xyz
            total, least, most = BACKWARD_PARTICLES
        else:
            places = site.buildings.in_open_air(self.sources)
            origins, receptors = Points(places, np.arange(len(places))), sensors
            total, least, most = FORWARD_PARTICLES if len(places) == 1 else SHARED_PARTICLES
        particles = int(np.clip(total / len(origins) / len(self.directions), least, most))
        runs = [
            Run(
                self.model,
                site.buildings,
                mesh,
                Inflow(bearing, 1.0, site.wind_height_m, site.roughness_m, inverse_obukhov),
                origins,
                receptors,
                site.settings.particles or particles,
            )
            for bearing in self.directions.tolist()
        ]
        key = (*site.sensors.index, *(run.path for run in runs))
        if (atlas := _LATEST.get(key)) is None:
            _LATEST.clear()
            codes = np.empty((len(runs), len(places), len(sensors)), np.uint32)
            for index, result in results(runs, self.workers):
                codes[index] = result
            atlas = _LATEST[key] = Atlas(tuple(site.sensors.index), self.directions, places, codes)
        return atlas

    def _points(self, sensors: pd.DataFrame) -> Points:
        """An open path has two points to a cell."""
        points = Points.along(
            sensors, lambda length: (2 * length / self.mesh.cell_m).astype(int) + 1
        )
        return Points(self.site.buildings.in_open_air(points.xyz), points.group)


def wind_field(
    site: GasSite, from_deg: float, speed_m_s: float, model: str | None, workers: Workers
) -> WindField:
    if not (0 <= from_deg <= 360 and 0 < speed_m_s < 100):
        raise InputError("The wind must come from 0 to 360 degrees, at above 0 and below 100 m/s.")
    model = model_for(site, model or "particles", workers.device)
    if model in ("puff", "imported"):
        raise InputError(f"The model {model!r} has no wind field. Use particles or lattice.")
    inflow = Inflow(from_deg % 360, speed_m_s, site.wind_height_m, site.roughness_m)
    mesh = _mesh(site, model)
    if model == "particles":
        return WindField(site, solve_wind(site.buildings, mesh, inflow))
    air = large_eddies(site.buildings, mesh, inflow, None, workers.device, workers.progress)
    return WindField(site, air.flow)


def describe_mesh(site: GasSite) -> list[str]:
    try:
        mesh = Mesh.for_site(site, CELL_BYTES)
    except InputError as error:
        return [f"Mesh: none can be made. {error}"]
    layers, rows, columns = mesh.shape
    size = f"{columns} x {rows} x {layers} cells of {mesh.cell_m:.3g} m, {mesh.layer_m:.3g} m high"
    return [f"Mesh: {size}.", *(f"  {note}" for note in mesh.notes(site.buildings))]


def _mesh(site: GasSite, model: str, *budget: float) -> Mesh:
    if model == "particles":
        return Mesh.for_site(site, *budget)
    from tocsin.dispersion.lattice import mesh_for

    return mesh_for(site)
