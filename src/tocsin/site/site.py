"""A site: everything that its file says, checked and in site metres."""

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd

from tocsin.errors import InputError
from tocsin.readings.tables import paths_of
from tocsin.readings.workbook import split_sheet
from tocsin.site.frame import Frame, grid
from tocsin.site.gis import side_files
from tocsin.site.keys import overridden, read_keys, validated
from tocsin.site.positions import MAX_RANGE_M, Survey
from tocsin.site.settings import (
    GasSettings,
    RainSettings,
    Settings,
    Timed,
    Wind,
)


@dataclass(frozen=True, eq=False)
class Site(ABC):
    """`load` and `build` give a `GasSite` or a `RainSite`, by the key `hazard`."""

    name: str
    timezone: str | None
    frame: Frame | None
    sensors: pd.DataFrame | None = field(repr=False)
    inputs: tuple[Path, ...] = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    settings: Settings = field(repr=False)

    @classmethod
    def load(cls, path: str | os.PathLike[str], /, **overrides: Any) -> Self:
        """Read a site file. An override replaces a top-level key, or a section's file."""
        path = Path(path)
        return cls._from(validated(overridden(read_keys(path), overrides), path), path)

    @classmethod
    def build(cls, **settings: Any) -> Self:
        """A site from the keys of a site file, with DataFrames or paths for its tables."""
        return cls._from(validated(overridden({"hazard": "release"}, settings), None), None)

    @classmethod
    def _from(cls, settings: Settings, path: Path | None) -> Self:
        from tocsin.site.gas import GasSite
        from tocsin.site.rain import RainSite

        if settings.crs:
            grid(settings.crs)
        origin = Frame(settings.origin.lon, settings.origin.lat) if settings.origin else None
        survey = Survey(origin, settings.crs, MAX_RANGE_M[settings.hazard])
        files = [path, *settings.files()] if path else settings.files()
        files = [split_sheet(found)[0] for file in files for found in paths_of(file)]
        files += [part for file in files for part in side_files(file)]
        common = {
            "name": settings.name or (path.absolute().parent.name if path else "") or "Site",
            "timezone": settings.timezone,
            "inputs": tuple(file.resolve() for file in files),
        }
        site: Site
        if isinstance(settings, GasSettings):
            site = GasSite.of(settings, survey, **common)
        else:
            assert isinstance(settings, RainSettings)
            site = RainSite.of(settings, survey, **common)
        if not isinstance(site, cls):
            raise InputError(f'This is not for a site with hazard = "{settings.hazard}".')
        return site

    @property
    def has_readings(self) -> bool:
        return self.settings.readings is not None and self.settings.readings.file is not None

    def survey(self) -> Survey:
        """To place one more table among those that the site has."""
        local = self.frame is None and self.sensors is not None
        return Survey(self.frame, self.settings.crs, MAX_RANGE_M[self.settings.hazard], local=local)

    def reading_options(self, section: Timed | None) -> dict[str, Any]:
        """How a section's table spells its times and numbers; for wind, its height and unit."""
        own = section.model_dump(include={"height_m", "unit"}) if isinstance(section, Wind) else {}
        return own | {
            "timezone": (section and section.timezone) or self.timezone,
            "stamp": section.stamp if section else "start",
            "dialect": self.settings.dialect(section),
        }

    @abstractmethod
    def describe(self) -> list[str]:
        """What was understood from each file, and what looks wrong."""
