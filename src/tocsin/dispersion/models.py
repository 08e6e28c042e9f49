"""Choosing a dispersion model, and fitting it to a site."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from tocsin.dispersion.patched import Patched, Switched
from tocsin.dispersion.puff import Puff, longest_flight_s
from tocsin.dispersion.response import Floats, Response
from tocsin.dispersion.surface import SurfaceLayer, Terrain, surface_layer
from tocsin.dispersion.workers import Workers
from tocsin.errors import InputError
from tocsin.readings.units import kg_m3_per_unit, needs_gas, standard_pressure_pa
from tocsin.readings.wind import WIND_COLUMNS
from tocsin.readings.words import one_of
from tocsin.site import GasSite

if TYPE_CHECKING:
    from tocsin.dispersion.atlas import Atlas
    from tocsin.dispersion.stored import Stored

MODELS = ("puff", "particles", "lattice", "imported")
USUAL_TEMP_C = 15.0
NEUTRAL_M, USUAL_OBUKHOV_M = 100.0, 50.0  # the classes of stability
OWN_GROUND_M = 9.0


def model_for(site: GasSite, name: str | None, device: str = "cpu") -> str:
    """The model of that name, or the site's default."""
    name, imports = (name or "default").strip().lower(), site.settings.responses is not None
    if device != "cpu" and name != "lattice":
        raise InputError("Only the dispersion model 'lattice' runs on another device than cpu.")
    if name == "default":
        return "imported" if imports else "particles" if len(site.buildings) else "puff"
    one_of("dispersion model", name, MODELS)
    if name == "imported" and not imports:
        raise InputError("To use imported responses, name their file by the site's key responses.")
    return name


@dataclass(frozen=True)
class Dispersion:
    """Makes responses of a site's sensors to sources up to `reach_m` from them."""

    site: GasSite
    reach_m: float
    name: str = "puff"
    coarse: bool = False  # good enough for means over several minutes
    workers: Workers = field(default_factory=Workers)
    forward: tuple[Floats, Floats] | None = None  # the only sources, and the wind directions

    @classmethod
    def across(cls, site: GasSite, name: str | None, workers: Workers, *, coarse: bool) -> Self:
        """The model of that name or the default, reaching over the area, sensors and sources."""
        assert site.area_m is not None
        held = [
            table[["x_m", "y_m"]] for table in (site.sensors, site.sources) if table is not None
        ]
        reach_m = np.hypot(*np.ptp(np.vstack([np.reshape(site.area_m, (2, 2)), *held]), axis=0))
        return cls(site, float(reach_m), model_for(site, name, workers.device), coarse, workers)

    def response(
        self,
        wind: pd.DataFrame,
        interval_s: float,
        sensors: Sequence[str],
        averaging_s: float | None = None,
    ) -> Response:
        """`wind` is on a regular grid. Without times for its index, the air is taken as neutral."""
        places = self.site.sensors
        assert places is not None
        layer = self._layer(wind, interval_s, averaging_s)

        def puff() -> Puff:
            return Puff(layer, places.loc[list(sensors)], self.reach_m, self.coarse)

        if self._stored is None:
            return puff()
        from tocsin.dispersion.steady import Steady

        # Among buildings, stability is not guessed from the sun.
        obukhov = wind["obukhov_m"].fillna(np.inf).to_numpy()
        stratified = (np.abs(obukhov) < NEUTRAL_M) & (self.name == "particles")
        classes, which = np.unique(np.where(stratified, np.sign(obukhov), 0), return_inverse=True)
        atlases = [self.atlas(sign / USUAL_OBUKHOV_M) for sign in classes.tolist()]
        atlas = atlases[0]
        chosen = pd.Index(atlas.sensors).get_indexer(pd.Index(sensors))
        steady = Switched(
            [Steady(layer, own, chosen, self.site.buildings, self.flight_s) for own in atlases],
            which,
        )
        if not (self.patchy and atlas.scales):
            return steady
        # Without a rival, any release would have to be at one of the imported places.
        return Patched(steady, puff(), lambda at: atlas.apart_m(at.x_m, at.y_m) < OWN_GROUND_M)

    def steady(self, from_deg: Floats, speed_m_s: Floats, sensors: Sequence[str]) -> Response:
        """For a row in each of these winds, long enough to be steady. Row 0 is only a lead-in."""
        wind = pd.DataFrame({"wind_speed_m_s": speed_m_s, "wind_from_deg": from_deg})
        wind = wind.iloc[np.arange(-1, len(wind))].reindex(columns=list(WIND_COLUMNS))
        return self.response(wind, max(20 * self.reach_m, 3600.0), sensors)

    def atlas(self, inverse_obukhov: float = 0.0) -> "Atlas":
        assert self._stored is not None
        return self._stored.atlas(inverse_obukhov)

    def from_source(self, xyz: Floats, wind: pd.DataFrame, interval_s: float) -> Self:
        """For one source in this wind, which takes fewer runs than every source in any."""
        if self.name in ("puff", "imported"):
            return self
        from tocsin.dispersion.library import directions_in

        return replace(self, forward=(xyz[None], directions_in(self._layer(wind, interval_s))))

    @property
    def patchy(self) -> bool:
        """Whether there are responses for only a few places."""
        return self._stored is not None and self._stored.patchy

    @property
    def needs_wind(self) -> bool:
        return self._stored is None or self._stored.needs_wind

    @cached_property
    def notes(self) -> list[str]:
        """What the model leaves out of this site."""
        if self._stored:
            return self._stored.notes
        return ["The puff model ignores the buildings."] if len(self.site.buildings) else []

    @cached_property
    def flight_s(self) -> float:
        """How long gas may take to reach a sensor."""
        return max(longest_flight_s(self.reach_m), self._stored.longest_s if self._stored else 0)

    @cached_property
    def _stored(self) -> "Stored | None":
        if self.name == "puff":
            return None
        if self.name == "imported":
            from tocsin.dispersion.stored import Imported

            return Imported(self.site)
        from tocsin.dispersion.library import Library

        return Library(self.site, self.name, self.workers, *(self.forward or ()))

    def _layer(
        self, wind: pd.DataFrame, interval_s: float, averaging_s: float | None = None
    ) -> SurfaceLayer:
        site, frame = self.site, self.site.frame
        timed = isinstance(wind.index, pd.DatetimeIndex)
        lonlat = (frame.lon, frame.lat) if frame and timed else None
        terrain = Terrain(site.wind_height_m, site.roughness_m, lonlat)
        return surface_layer(wind, interval_s, terrain, averaging_s)


@dataclass(frozen=True, eq=False)
class Responses:
    """A site's steady responses, to be shared with other tools."""

    site: GasSite
    atlas: "Atlas"

    @classmethod
    def of(cls, site: GasSite, name: str | None, workers: Workers) -> Self:
        if site.sensors is None:
            raise InputError(
                "Responses need the sensors' positions: give sensors in the site file."
            )
        model = model_for(site, name, workers.device)
        if model == "puff" and name:
            raise InputError("The puff model follows the wind record, and stores no responses.")
        model = "particles" if model == "puff" else model
        return cls(site, Dispersion(site, 0.0, model, workers=workers).atlas())

    def save(self, path: str | os.PathLike[str]) -> None:
        """As NetCDF, which the site key `responses` reads."""
        from tocsin.dispersion.exchange import write_responses

        write_responses(self.atlas, self.site, path)


def any_wind(wind: pd.DataFrame) -> pd.DataFrame:
    """Rows that drive a model which needs no wind."""
    return wind.assign(wind_speed_m_s=1.0, wind_from_deg=0.0)


def knows_mass(site: GasSite) -> bool:
    """Whether the site's readings can be turned into a mass concentration."""
    return site.unit is None or site.gas is not None or not needs_gas(site.unit)


def unit_mass(site: GasSite, wind: pd.DataFrame | None = None) -> Floats:
    """kg/m3 in one of the site's units (by default mg/m3), for each row of `wind` or usual air."""
    if wind is None:
        wind = pd.DataFrame(np.nan, [0], list(WIND_COLUMNS))
    pressure = np.nan_to_num(wind["pressure_pa"], nan=standard_pressure_pa(site.elevation_m))
    temperature = np.nan_to_num(wind["temp_c"], nan=USUAL_TEMP_C)
    return kg_m3_per_unit(site.unit or "mg/m3", site.gas, temperature, pressure)
