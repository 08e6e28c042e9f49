"""A region with rain gauges."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tocsin.errors import InputError
from tocsin.readings.exports import export_positions, gauge_names
from tocsin.readings.outlook import Outlook, read_outlook
from tocsin.readings.rainfall import Rainfall, read_rainfall
from tocsin.readings.tables import PLAIN
from tocsin.readings.times import Ints, zone_of
from tocsin.readings.words import listing
from tocsin.site.emergencies import Emergencies, read_emergencies
from tocsin.site.positions import Survey, place_table
from tocsin.site.settings import RainSettings
from tocsin.site.site import Site
from tocsin.site.zones import REGION, Zones


@dataclass(frozen=True, eq=False)
class RainSite(Site):
    """Zones, readings and emergencies are read on first use."""

    settings: RainSettings = field(repr=False)

    @classmethod
    def of(cls, settings: RainSettings, survey: Survey, **common: Any) -> "RainSite":
        gauges, section = None, settings.readings
        file, dialect = section.file if section else None, settings.dialect(section)
        if settings.sensors is not None:
            wanted = tuple if file is None else partial(gauge_names, file, dialect)
            table = place_table(settings.sensors, settings.dialect(), "sensors", wanted)
            gauges = survey.points(table)
        elif file is not None:
            stated = export_positions(file, dialect)
            if stated is not None:
                gauges = survey.points(place_table(stated, PLAIN, "the exports' header blocks"))
                survey.notes.append("Positions are from the header blocks of the readings.")
        notes = tuple(dict.fromkeys(survey.notes))
        return cls(frame=survey.frame, sensors=gauges, notes=notes, settings=settings, **common)

    @cached_property
    def readings(self) -> Rainfall:
        section = self.settings.readings
        if section is None or section.file is None:
            raise InputError("The site has no readings. Give file and unit under [readings].")
        return read_rainfall(
            section.file,
            unit=section.unit,
            day_ends=section.day_ends,
            counter=section.counter,
            places=self.sensors,
            **self.reading_options(section),
        )

    @cached_property
    def forecast(self) -> Outlook | None:
        section, readings = self.settings.forecast, self.settings.readings
        if section is None or section.file is None:
            return None
        rain = self.readings
        assert readings is not None
        listed = () if self.sensors is None else self.sensors.index
        names = list(dict.fromkeys([*listed, *rain.gauges, *self.zones.names]))
        options = self.reading_options(section)
        return read_outlook(
            section.file, rain.calendar, [*names, REGION], unit=readings.unit, **options
        )

    @cached_property
    def zones(self) -> Zones:
        """None at all where the gauges have no positions."""
        path = self.settings.zones
        if self.sensors is None:
            if path is not None:
                raise InputError("Zones need the gauges' positions. Give a sensors table.")
            return Zones()
        if path is None:
            return Zones.quadrants(self.sensors, self.frame)
        if not isinstance(path, Path):
            raise InputError("zones must be the name of a GeoJSON file.")
        zones = Zones.read(path, self.frame)
        if not zones.holding(*self.sensors[["x_m", "y_m"]].to_numpy().T).any():
            raise InputError(f"{path}: no gauge lies in any zone. Longitude must come first.")
        return zones

    @cached_property
    def emergencies(self) -> Emergencies | None:
        section = self.settings.emergencies
        if section is None or section.file is None:
            return None
        timezone = section.timezone or self.timezone
        survey, dialect = self.survey(), self.settings.dialect(section)
        table, zones = read_emergencies(section.file, timezone, dialect, survey, self.zones)
        dates = table["time"].dt.tz_convert(zone_of(timezone or "UTC")).dt.tz_localize(None)
        dates = dates.dt.normalize()
        if table.empty and not (section.since and section.until):
            return None
        since, until = (
            pd.Timestamp(section.since or dates.min()),
            pd.Timestamp(section.until or dates.max()),
        )
        if since > until:
            raise InputError("Under [emergencies], since is later than until.")
        counts = {
            "Outside the span of the record, and not used": ~dates.between(since, until),
            "In no zone, so counted for the whole region only": ~zones.any(axis=1),
        }
        notes = [f"{what}: {np.sum(rows):,}." for what, rows in counts.items() if rows.any()]
        if not (section.since and section.until):
            notes.append("Without since and until, the record is taken to span its own rows.")
        return Emergencies(table, zones, since, until, (*survey.notes, *notes))

    def describe(self) -> list[str]:
        lines = [f"Site: {self.name}; rain; time zone: {self.timezone or 'not given'}."]
        if self.sensors is None:
            lines.append("Gauges: no positions, so warnings are for the whole region only.")
        else:
            held = self.zones.holding(*self.sensors[["x_m", "y_m"]].to_numpy().T).sum(axis=0)
            zones = [
                f"{name} ({count})" for name, count in zip(self.zones.names, held, strict=True)
            ]
            lines.append(f"Gauges: {len(self.sensors):,}: {listing(self.sensors.index)}.")
            lines.append(f"Zones, with their gauges: {', '.join(zones)}.")
        lines += [f"  {note}" for note in self.notes]
        lines += self._rain() if self.has_readings else ["Readings: none."]
        if (record := self.emergencies) is None:
            return [*lines, "Emergencies: none, so levels come from return periods."]
        kinds = f" ({', '.join(record.kinds)})" if record.kinds else ""
        lines.append(
            f"Emergencies: {len(record.table):,}{kinds}, on record from {record.since:%Y-%m-%d} to "
            f"{record.until:%Y-%m-%d}."
        )
        return lines + [f"  {note}" for note in record.notes]

    def _rain(self) -> list[str]:
        rain = self.readings

        def span(rows: Ints) -> str:
            names = rain.calendar.names(rows[[0, -1]])
            first, last = names.tz_convert(zone_of(rain.calendar.timezone)) if names.tz else names
            return f"from {first:%Y-%m-%d} to {last:%Y-%m-%d}"

        lines = [
            f"Readings: {len(rain.gauges):,} gauges, totals of {rain.calendar.step_h} h "
            f"{span(rain.rows)}; {np.isnan(rain.totals).mean():.1%} missing; "
            f"highest {np.nanmax(rain.totals):.4g} mm.",
            *(f"  {note}" for note in rain.notes),
        ]
        problems = rain.health["problems"]
        faulty = [f"  {gauge}: {text}" for gauge, text in problems.items() if text]
        lines += [f"Gauges with problems: {len(faulty) or 'none'}.", *faulty]
        if (outlook := self.forecast) is not None:
            lines.append(f"Forecast: {span(outlook.rows)}, for {listing(outlook.names)}.")
            lines += [f"  {note}" for note in outlook.notes]
        return lines
