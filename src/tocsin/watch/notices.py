"""What an alert says at one moment."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal

import shapely

from tocsin.readings.times import SECOND, zone_of
from tocsin.site import Frame, Site

Kind = Literal["release", "limit", "rain", "fault"]
Severity = Literal["Minor", "Moderate", "Severe", "Extreme"]
SEVERITIES = ("Minor", "Moderate", "Severe", "Extreme")


@dataclass(frozen=True)
class Area:
    name: str
    polygons: list[list[list[float]]] = field(default_factory=list)  # closed rings of [lon, lat]
    circles: list[list[float]] = field(default_factory=list)  # [lon, lat, radius in m]

    @classmethod
    def of(cls, name: str, shape: shapely.Geometry, frame: Frame | None) -> "Area":
        """From site metres. CAP has no holes, so they are filled."""
        if frame is None:
            return cls(name)
        rings = []
        for part in shapely.orient_polygons(shapely.get_parts(shape)):
            if isinstance(part, shapely.Polygon) and not part.is_empty:
                lon, lat = frame.to_lonlat(*shapely.get_coordinates(part.exterior).T)
                rings.append([[round(x, 7), round(y, 7)] for x, y in zip(lon, lat, strict=True)])
        return cls(name, rings)


@dataclass(frozen=True)
class Notice:
    kind: Kind
    severity: Severity
    certainty: Literal["Observed", "Likely", "Possible"]
    headline: str
    description: str
    onset: int
    gist: Any = None  # a notice with the same gist as the last is not sent
    areas: list[Area] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, fields: dict[str, Any]) -> "Notice":
        return replace(cls(**fields), areas=[Area(**area) for area in fields["areas"]])


def iso(time: int) -> str:
    return datetime.fromtimestamp(time // SECOND, UTC).isoformat()


def local(site: Site, time: int) -> str:
    zone = zone_of(site.timezone or "UTC")
    return f"{datetime.fromtimestamp(time // SECOND, zone):%Y-%m-%d %H:%M %Z}"


def printable(text: str) -> str:
    """Without what XML, a header or a terminal cannot hold."""
    return "".join(char if char.isprintable() else " " for char in text)
