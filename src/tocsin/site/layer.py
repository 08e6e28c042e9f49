"""Outlines with their fields, from GeoJSON, a table of WKT or a GeoDataFrame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import shapely
from numpy.typing import NDArray

from tocsin.errors import InputError
from tocsin.readings.tables import Dialect, Source, notes_of, read_table
from tocsin.readings.words import key, quoted
from tocsin.site.buildings import Shapes
from tocsin.site.geojson import outline_of, properties_of, read_features, stated_crs

MAX_FEATURES = 500_000
OUTLINES = ("wkt", "geometry", "geom", "the_geom", "wkt_geom", "footprint")
_NAMES = ("name", "id", "osmid", "buildingid", "objectid")


@dataclass(frozen=True, eq=False)
class Layer:
    name: str
    shapes: Shapes  # empty where a feature has none
    fields: Sequence[str]
    values: Callable[[str], Sequence[Any]]  # of a field
    crs: str | None = None
    unstated: Literal["degrees", "metres", "unknown"] = "unknown"  # its format's rule with no crs
    counted: str = "feature"
    numbers: Sequence[int] = ()  # by default from 1
    units: dict[str, str] = field(default_factory=dict)  # of fields
    notes: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.shapes)

    def text(self, name: str) -> list[str]:
        """A field's values, "" where there is none."""
        return ["" if v is None or v != v else str(v).strip() for v in self.values(name)]

    @cached_property
    def _labels(self) -> list[list[str]]:
        return [self.text(f) for name in _NAMES for f in self.fields if key(f) == name]

    def called(self, row: int) -> str:
        label = next((f" ({quoted(column[row])})" for column in self._labels if column[row]), "")
        return f"{self.counted} {self.numbers[row] if self.numbers else row + 1}{label}"

    def refuse(self, bad: NDArray[np.bool_], problem: str) -> None:
        """Raise for the first bad feature, if any."""
        if bad.any():
            raise InputError(f"{self.name}, {self.called(int(bad.argmax()))} {problem}")

    def note(self, what: str, chosen: NDArray[np.bool_]) -> list[str]:
        """A line that counts and names the chosen features, if any."""
        if not len(rows := np.flatnonzero(chosen)):
            return []
        more = f" and {len(rows) - 10:,} more" if len(rows) > 10 else ""
        return [f"{what}: {len(rows):,}: {', '.join(map(self.called, rows[:10]))}{more}."]


def check_count(name: object, count: int) -> None:
    if count > MAX_FEATURES:
        raise InputError(
            f"{name} has {count:,} features; the limit is {MAX_FEATURES:,}. Cut it to the site."
        )


def from_geojson(path: Path) -> Layer:
    features, content = read_features(path)
    check_count(path, len(features))
    shapes = [outline_of(one, f"{path}, feature {n}") for n, one in enumerate(features, 1)]
    rows = [properties_of(feature) for feature in features]
    return Layer(
        str(path),
        np.array(shapes, object),
        list(dict.fromkeys(name for row in rows for name in row)),
        lambda name: [row.get(name) for row in rows],
        stated_crs(path, content),
        "degrees",
    )


def from_table(source: Source, dialect: Dialect) -> Layer:
    table = read_table(source, (*OUTLINES, "height", "height_m"), dialect, "buildings")
    check_count(table.name, len(table))
    column = table.require(*OUTLINES)
    texts = np.array([" ".join((t or "POLYGON EMPTY").split()) for t in table.text(column)], object)
    try:
        with np.errstate(all="ignore"):
            shapes = shapely.from_wkt(texts, on_invalid="fix")  # closes rings
    except NotImplementedError:
        raise InputError(f"{table.name} has curved outlines. Save them as polygons.") from None
    example = "POLYGON ((0 0, 20 0, 20 10.5, 0 10.5, 0 0))"
    table.refuse(shapely.is_missing(shapes), column, f"is not WKT, such as {example}.")
    return Layer(
        table.name,
        shapes,
        [name for name in table.columns if name != column],
        table.text,
        unstated="metres",
        counted="line" if table.separator else "row",
        numbers=table.lines.tolist(),
        units=table.units,
        notes=notes_of(table.tally),
    )


def from_geodataframe(frame: Any) -> Layer:
    check_count("buildings", len(frame))
    shapes = np.array(frame.geometry, object)
    fields = {str(name): column for name, column in frame.items() if name != frame.geometry.name}
    return Layer(
        "buildings",
        np.where(shapely.is_missing(shapes), np.array(shapely.Polygon()), shapes),
        list(fields),
        lambda name: fields[name].to_numpy(object, na_value=None),
        frame.crs.to_wkt(),
        counted="row",
    )
