"""A site with gas sensors."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import shapely

from tocsin.errors import InputError
from tocsin.readings.record import Record, read_readings
from tocsin.readings.spans import read_planned, span_table, truth_of
from tocsin.readings.tables import Floats, Source
from tocsin.readings.units import molar_mass_g_mol, needs_gas
from tocsin.readings.wind import WindRose, read_rose, read_wind
from tocsin.site.area import Area, area_around, indoors, outside
from tocsin.site.buildings import Buildings, Shapes
from tocsin.site.footprints import read_buildings, read_outlines
from tocsin.site.positions import Survey, costs_of, place_table
from tocsin.site.settings import Design, GasSettings
from tocsin.site.site import Site

__all__ = ["Area", "GasSite"]


@dataclass(frozen=True, eq=False)
class GasSite(Site):
    """Readings, wind and planned are read on first use."""

    settings: GasSettings = field(repr=False)
    gas: str | float | None  # a number is a molar mass in g/mol
    elevation_m: float
    roughness_m: float
    false_alarms_per_year: float
    unit: str | None
    wind_height_m: float
    area_m: Area | None
    sources: pd.DataFrame | None = field(repr=False)
    candidates: pd.DataFrame | None = field(repr=False)
    costs: Floats | None = field(repr=False)  # of the candidates
    design: Design = field(repr=False)
    fence: Shapes = field(repr=False)
    forbidden: Shapes = field(repr=False)
    wind_rose: WindRose | None = field(repr=False)
    buildings: Buildings = field(repr=False)

    @classmethod
    def of(cls, settings: GasSettings, survey: Survey, **common: Any) -> "GasSite":
        dialect = settings.dialect()
        unit = settings.readings.unit if settings.readings else None
        gas = settings.molar_mass_g_mol or settings.gas
        if gas is not None and unit and needs_gas(unit):
            molar_mass_g_mol(gas)
        tables, costs = {}, None
        for name in ("sensors", "sources", "candidates"):
            if (source := getattr(settings, name)) is not None:
                table = place_table(source, dialect, name)
                tables[name] = survey.places(table, paths=name != "sources")
                costs = costs_of(table) if name == "candidates" else None
        xy = np.vstack([np.empty((0, 2)), *(places[["x_m", "y_m"]] for places in tables.values())])
        buildings = read_buildings(settings, survey, xy)
        survey.notes += [*buildings.notes, *indoors(tables, buildings)]
        design = settings.design or Design()
        fence, forbidden = (
            np.empty(0, object)
            if source is None
            else read_outlines(source, settings, survey, xy, lines)
            for source, lines in ((design.fence, True), (design.forbidden, False))
        )
        area: Area | None
        if settings.area_m:
            west, south, east, north = settings.area_m
            area = west, south, east, north
            survey.notes += outside(area, tables, buildings)
        else:
            posts = pd.DataFrame(shapely.get_coordinates(fence), columns=["x_m", "y_m"])
            area = area_around(tables | ({"fence": posts} if len(posts) else {}), buildings)
        rose, height_m = None, settings.wind.height_m if settings.wind else 10.0
        if settings.wind_rose is not None:
            speed_unit = settings.wind.unit if settings.wind else None
            rose = read_rose(settings.wind_rose, dialect=dialect, unit=speed_unit)
            rose = rose.at(height_m, settings.roughness_m)
        return cls(
            gas=gas,
            elevation_m=settings.elevation_m,
            roughness_m=settings.roughness_m,
            false_alarms_per_year=settings.false_alarms_per_year,
            unit=unit,
            wind_height_m=height_m,
            frame=survey.frame,
            area_m=area,
            sensors=tables.get("sensors"),
            sources=tables.get("sources"),
            candidates=tables.get("candidates"),
            costs=costs,
            design=design,
            fence=fence,
            forbidden=forbidden,
            wind_rose=rose,
            buildings=buildings,
            notes=tuple(dict.fromkeys(survey.notes)),
            settings=settings,
            **common,
        )

    @cached_property
    def planned(self) -> pd.DataFrame:
        """start, end, source and sensor of venting and calibration."""
        source, sensors = self.settings.planned, _ids(self.sensors) or []
        if source is None:
            source = pd.DataFrame(columns=["start", "end"])
        elif self.has_readings:
            sensors += list(self.readings.values.columns)
        dialect, sources = self.settings.dialect(), _ids(self.sources) or []
        return read_planned(
            source, self.timezone, dialect=dialect, sources=sources, sensors=sensors
        )

    @cached_property
    def readings(self) -> Record:
        section = self.settings.readings
        if section is None or section.file is None:
            raise InputError("The site has no readings. Give file and unit under [readings].")
        return self._read_readings(section.file)

    @cached_property
    def wind(self) -> Record | None:
        section = self.settings.wind
        if section is None or section.file is None:
            return None
        return read_wind(section.file, **self.reading_options(section))

    def read_readings(self, batch: Source, interval_s: float | None = None) -> Record:
        """Other readings, however few, read as the site's own are."""
        return self._read_readings(batch, interval_s=interval_s, allow_empty=True)

    def read_wind(self, batch: Source, interval_s: float | None = None) -> Record:
        """Other wind rows, however few, read as the site's own are."""
        options = self.reading_options(self.settings.wind)
        return read_wind(batch, interval_s=interval_s, allow_empty=True, **options)

    def _read_readings(self, source: Source, **options: Any) -> Record:
        options |= self.reading_options(self.settings.readings)
        return read_readings(source, unit=self.unit, sensors=_ids(self.sensors), **options)

    def truth(self, source: Source) -> pd.DataFrame:
        """What really happened: start, end, source, x_m, y_m, rate_kg_h and ignore.

        A release with no position of its own has none: it does not take its source's.
        """
        table = span_table(source, self.settings.dialect(), "truth")
        truth = truth_of(table, self.timezone, _ids(self.sources))
        survey = replace(self.survey(), local=self.frame is None and self.area_m is not None)
        truth["x_m"], truth["y_m"] = survey.xy(table)
        return truth[["start", "end", "source", "x_m", "y_m", "rate_kg_h", "ignore"]]

    def describe(self) -> list[str]:
        """What was understood from each file, and what looks wrong."""
        from tocsin.site.summary import describe

        return describe(self)


def _ids(places: pd.DataFrame | None) -> list[str] | None:
    return None if places is None else list(places.index)
