"""Events, and the tables that they are written as."""

import json
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import numpy as np
import pandas as pd

from tocsin.dispersion.response import Floats
from tocsin.site import Frame

Status = Literal["located", "unlisted", "offsite", "planned", "undetermined"]

COLUMNS = (
    *("id", "start", "end", "detected_at", "status", "source", "probability"),
    *("x_m", "y_m", "lon", "lat", "radius90_m"),
    *("rate_kg_h", "rate_low_kg_h", "rate_high_kg_h", "mass_kg", "sensors", "note"),
)
_TIMES, _TEXTS = COLUMNS[1:4], ("id", "status", "source", "sensors", "note")


@dataclass(frozen=True)
class Finding:
    """One source of an event. What is unknown is NaN or None."""

    status: Status
    source: str | None = None
    probability: float = np.nan  # of `source`, or else of the status
    x_m: float = np.nan
    y_m: float = np.nan
    radius90_m: float = np.nan
    rate_kg_h: float = np.nan
    rate_low_kg_h: float = np.nan
    rate_high_kg_h: float = np.nan
    mass_kg: float = np.nan  # only where it is not the rate times the event's span
    note: str | None = None
    chances: dict[str, float] = field(default_factory=dict)  # of each listed source
    unlisted: float = np.nan
    offsite: float = np.nan
    samples: Floats | None = field(default=None, repr=False, compare=False)  # [n, (x, y)]

    def __eq__(self, other: object) -> bool:
        """Two unknowns are alike, though NaN is not equal to itself."""
        if not isinstance(other, Finding):
            return NotImplemented
        names = [each.name for each in fields(self) if each.compare]
        pairs = [(getattr(self, name), getattr(other, name)) for name in names]
        return all(a == b or (a != a and b != b) for a, b in pairs)


@dataclass(frozen=True, eq=False)
class Fit:
    """Excess over the baseline, [block, sensor] in the readings' unit."""

    observed: pd.DataFrame
    fitted: pd.DataFrame | None
    wind: tuple[float, float] | None  # the mean speed and the direction it came from
    calm_share: float


@dataclass(frozen=True)
class Event:
    id: str
    start: pd.Timestamp
    end: pd.Timestamp
    detected_at: pd.Timestamp
    sensors: tuple[str, ...]  # that were hit
    findings: tuple[Finding, ...]
    fit: Fit | None = field(default=None, repr=False, compare=False)

    def mass_kg(self, finding: Finding) -> float:
        if np.isfinite(finding.mass_kg):
            return finding.mass_kg
        return finding.rate_kg_h * (self.end - self.start).total_seconds() / 3600


def to_dataframe(events: list[Event], frame: Frame | None) -> pd.DataFrame:
    """A row per source per event, in order of start."""
    rows = [
        {**vars(event), **vars(finding), "sensors": "; ".join(event.sensors)}
        | {"mass_kg": event.mass_kg(finding)}
        for event in sorted(events, key=lambda event: (event.start, event.id))
        for finding in event.findings
    ]
    types: dict[str, Any] = dict.fromkeys(COLUMNS, float) | dict.fromkeys(_TEXTS, "str")
    types |= dict.fromkeys(_TIMES, "datetime64[ns, UTC]")
    table = pd.DataFrame(rows, columns=list(COLUMNS)).astype(types)
    if frame:
        table["lon"], table["lat"] = frame.to_lonlat(table["x_m"], table["y_m"])
    for column in table.columns:
        if column.endswith(("_kg_h", "_kg")):
            table[column] = table[column].map(lambda value: float(f"{value:.4g}")).astype(float)
    return table.round({"probability": 3, "x_m": 2, "y_m": 2, "radius90_m": 2, "lon": 7, "lat": 7})


def to_geojson(table: pd.DataFrame) -> str:
    """A feature per row. One with no longitude and latitude has no geometry."""
    times = table.columns.intersection(list(_TIMES))
    table = table.assign(**{name: table[name].map(pd.Timestamp.isoformat) for name in times})
    features = []
    for row in table.astype(object).where(table.notna(), None).to_dict("records"):
        point = {"type": "Point", "coordinates": [row.get("lon"), row.get("lat")]}
        geometry = None if row.get("lon") is None else point
        features.append({"type": "Feature", "geometry": geometry, "properties": row})
    return json.dumps({"type": "FeatureCollection", "features": features}, allow_nan=False)
