"""A site's buildings and other outlines: from their file to valid polygons in site metres."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from tocsin.errors import InputError
from tocsin.readings.tables import Floats
from tocsin.site import gis
from tocsin.site.buildings import Buildings, Shapes
from tocsin.site.heights import read_heights
from tocsin.site.layer import Layer, from_geodataframe, from_geojson, from_table
from tocsin.site.positions import Survey
from tocsin.site.settings import GasSettings
from tocsin.site.siting import drawn_in, to_site_metres

if TYPE_CHECKING:
    import pyproj

MAX_CORNERS, MAX_REPAIRED_CORNERS = 10_000_000, 2000
_UNREAD = ".dbf .shx .prj .kml .kmz .gml .osm .pbf .dxf .dwg .gdb .fgb .vrt .sqlite .xml"


def read_buildings(settings: GasSettings, survey: Survey, places: Floats) -> Buildings:
    """`places` [place, (x, y)] are the site's other positions, which the buildings must be near."""
    source = settings.buildings
    if source is None or isinstance(source, Buildings):
        return source or Buildings.none()
    layer = _layer(source, settings, settings.buildings_layer)
    polygons, feature = _polygons(shapely.force_2d(layer.shapes))
    if not len(polygons):
        raise InputError(f"{layer.name} holds no polygons. Buildings need their outlines as areas.")
    polygons, crs, notes = _surveyed(layer, polygons, feature, survey, places)

    broken = ~shapely.is_valid(polygons)
    tangled = broken & (shapely.get_num_coordinates(polygons) > MAX_REPAIRED_CORNERS)
    layer.refuse(
        _among(layer, feature[tangled]),
        f"crosses itself and has over {MAX_REPAIRED_CORNERS:,} corners. Repair it in a GIS.",
    )
    repaired = _among(layer, feature[broken])
    polygons[broken] = shapely.make_valid(
        polygons[broken], method="structure", keep_collapsed=False
    )
    polygons, part = _polygons(polygons)
    solid = shapely.area(polygons) > 1e-6 * shapely.length(polygons) ** 2  # not a mere line
    polygons, feature = polygons[solid], feature[part][solid]
    if not (used := _among(layer, feature)).any():
        raise InputError(f"{layer.name}: none of its outlines encloses an area.")

    in_feet = crs is not None and "foot" in crs.axis_info[0].unit_name.lower()
    heights, guesses = read_heights(layer, used, settings, in_feet)
    notes += layer.note("Not areas, left out", ~used)
    notes += layer.note("Outlines that cross themselves or collapse, repaired", repaired & used)
    kept = heights[feature] > 0
    lines = (f"{layer.name}: {note}" for note in (*layer.notes, *notes, *guesses))
    return Buildings(polygons[kept], heights[feature][kept], tuple(lines))


def read_outlines(
    source: Path | pd.DataFrame, settings: GasSettings, survey: Survey, places: Floats, lines: bool
) -> Shapes:
    """Areas in site metres. A closed line is an area, and an open one is kept only with `lines`."""
    layer = _layer(source, settings, None)
    shapes, feature = shapely.get_parts(shapely.force_2d(layer.shapes), return_index=True)
    drawn = ~shapely.is_empty(shapes)
    if not drawn.any():
        raise InputError(f"{layer.name} holds no outlines.")
    shapes, feature = shapes[drawn], feature[drawn]
    shapes = _surveyed(layer, shapes, feature, survey, places)[0]
    shapes = np.where(shapely.is_closed(shapes), shapely.build_area(shapely.node(shapes)), shapes)
    shapes = shapely.make_valid(shapes, method="structure")
    size = (shapely.length if lines else shapely.area)(shapes)
    layer.refuse(_among(layer, feature[size == 0]), f"is not an area{' or a line' * lines}.")
    return shapes


def _surveyed(
    layer: Layer, shapes: Shapes, feature: NDArray[np.intp], survey: Survey, places: Floats
) -> tuple[Shapes, "pyproj.CRS | None", list[str]]:
    """The shapes in site metres, the system that they were drawn in, and notes."""
    if shapely.get_num_coordinates(shapes).sum() > MAX_CORNERS:
        raise InputError(f"{layer.name} has over {MAX_CORNERS:,} corners. Cut it to the site.")
    corners, shape = shapely.get_coordinates(shapes, return_index=True)
    wild = ~(np.abs(corners) < 1e9).all(axis=1)
    layer.refuse(_among(layer, feature[shape[wild]]), "has a coordinate that is not a position.")
    crs = drawn_in(layer, shapes, survey)
    corners, notes = to_site_metres(layer, corners, feature[shape], crs, survey, places)
    return shapely.set_coordinates(shapes, corners), crs, notes


def _layer(source: Path | pd.DataFrame, settings: GasSettings, wanted: str | None) -> Layer:
    if isinstance(source, pd.DataFrame):
        if hasattr(getattr(source, "crs", None), "to_wkt"):
            return from_geodataframe(source)
    elif (suffix := source.suffix.lower()) in (".geojson", ".json"):
        return from_geojson(source)
    elif suffix in gis.SUFFIXES:
        return gis.from_gis(source, wanted)
    elif suffix in _UNREAD.split():
        raise InputError(
            f"{source}: {suffix} files are not read. For outlines, name a .geojson, .shp, .zip, "
            ".gpkg or .csv file."
        )
    return from_table(source, settings.dialect())


def _polygons(shapes: Shapes) -> tuple[Shapes, NDArray[np.intp]]:
    """The single polygons in these shapes, and which shape each is from."""
    owner = np.arange(len(shapes))
    while (shapely.get_type_id(shapes) > shapely.GeometryType.POLYGON).any():
        shapes, index = shapely.get_parts(shapes, return_index=True)
        owner = owner[index]
    kept = (shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON) & ~shapely.is_empty(shapes)
    return shapes[kept], owner[kept]


def _among(layer: Layer, features: NDArray[np.intp]) -> NDArray[np.bool_]:
    return np.bincount(features, minlength=len(layer)) > 0
