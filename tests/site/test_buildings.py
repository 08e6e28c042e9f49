import json
import sys
import zipfile
from typing import ClassVar

import numpy as np
import pandas as pd
import pyogrio.raw
import pyproj
import pytest
import shapely
from shapely.geometry import mapping

from tocsin.errors import InputError
from tocsin.readings.output import write_table
from tocsin.site import Site, gis, layer
from tocsin.site.buildings import Buildings
from tocsin.site.city import intersections, paper_city

ORIGIN = {"lon": 11.25, "lat": 43.77}
BLOCK = shapely.box(10, 20, 30, 220)
SENSORS = pd.DataFrame({"id": ["S1"], "lon": [11.25], "lat": [43.77], "z_m": [2.0]})


def on_map(shape, crs="EPSG:4326"):
    """From site metres, along geodesics."""

    def place(xy):
        start = [np.full(len(xy), degrees) for degrees in ORIGIN.values()]
        bearing = np.degrees(np.arctan2(*xy.T))
        lon, lat, _ = pyproj.Geod(ellps="WGS84").fwd(*start, bearing, np.hypot(*xy.T))
        return np.column_stack(pyproj.Transformer.from_crs(4326, crs, True).transform(lon, lat))

    return shapely.transform(shape, place)


def geojson(folder, *features, **members):
    rows = [{"type": "Feature", "geometry": g and mapping(g), "properties": p} for g, p in features]
    path = folder / "city.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": rows, **members}))
    return path


def save(path, crs="EPSG:32632", field="HEIGHT", **options):
    outlines = shapely.to_wkb([on_map(BLOCK, crs)])
    pyogrio.raw.write(
        path, outlines, [np.array([12.0])], [field], crs=crs, geometry_type="Polygon", **options
    )
    return path


def fields(folder, *properties, **keys):
    path = geojson(folder, *((on_map(BLOCK), one) for one in properties))
    return Site.build(buildings=path, **keys)


def table(*shapes, height_m=10.0, **keys):
    rows = pd.DataFrame({"wkt": [str(shape) for shape in shapes], "height_m": height_m})
    return Site.build(buildings=rows, **keys)


def said(site):
    return "\n".join(site.describe())


def assert_the_block(site, height_m=12):
    assert shapely.hausdorff_distance(site.buildings.footprints, BLOCK) < [0.02]
    assert site.buildings.heights_m == pytest.approx([height_m])


def test_the_papers_city_survives_its_table(tmp_path):
    city, corners = paper_city(3), intersections()
    write_table(city.to_dataframe(), tmp_path / "city.csv")
    site = Site.build(buildings=tmp_path / "city.csv", sensors=corners)
    assert site.buildings.heights_m.tolist() == city.heights_m.tolist()
    assert 20 <= city.heights_m.min() < city.heights_m.max() <= 60
    assert shapely.area(site.buildings.footprints).tolist() == [10_000] * 16
    assert shapely.total_bounds(city.footprints).tolist() == [-215, -215, 215, 215]
    points = shapely.points(corners[["x_m", "y_m"]])
    to_walls = shapely.distance(points, shapely.union_all(city.footprints))
    assert to_walls == pytest.approx([5 * 2**0.5] * 25)
    assert 240 < site.area_m[2] < 280


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:32632", "EPSG:3857", "EPSG:3035"])
@pytest.mark.parametrize("kind", ["shp", "gpkg", "geojson"])
def test_lengths_and_north_are_true_in_any_system(tmp_path, crs, kind):
    assert_the_block(Site.build(buildings=save(tmp_path / f"b.{kind}", crs), origin=ORIGIN))


def test_a_shapefile_needs_its_parts_and_a_system(tmp_path):
    save(tmp_path / "b.shp")
    for part in list(tmp_path.iterdir()):
        part.rename(part.with_stem("my city!"))  # "!" means an archive to pyogrio
    path = tmp_path / "my city!.shp"
    suffixes = {file.suffix for file in Site.build(buildings=path).inputs}
    assert suffixes >= {".shp", ".shx", ".dbf", ".prj"}
    path.with_suffix(".prj").unlink()
    with pytest.raises(InputError, match=r"no \.prj.*crs ="):
        Site.build(buildings=path)
    assert_the_block(Site.build(buildings=path, origin=ORIGIN, crs="EPSG:32632"))
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="damaged"):
        Site.build(buildings=path, crs="EPSG:32632")
    path.with_suffix(".dbf").unlink()
    with pytest.raises(InputError, match=r"lacks its \.dbf"):
        Site.build(buildings=path)


@pytest.mark.parametrize(
    ("part", "change"),
    [
        (".shx", lambda content: content + content[100:]),  # an outline with no row of fields
        (".prj", lambda content: content.replace(b"Meter", b"M\xe8tre").replace(b"UTM", b"\xc9")),
    ],
)
def test_a_shapefiles_parts_must_be_sound(tmp_path, part, change):
    file = save(tmp_path / "b.shp").with_suffix(part)
    file.write_bytes(change(file.read_bytes()).replace(b"500000", b"500001"))
    with pytest.raises(InputError, match="Export it again"):
        Site.build(buildings=tmp_path / "b.shp")


def test_a_zipped_shapefile(tmp_path, monkeypatch):
    save(tmp_path / "b.shp")
    with zipfile.ZipFile(path := tmp_path / "all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for part in tmp_path.glob("b.*"):
            archive.write(part, f"export/{part.name.upper()}")
        archive.writestr("__MACOSX/export/._B.SHP", "")
    assert_the_block(Site.build(buildings=path, origin=ORIGIN))
    monkeypatch.setattr(gis, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="holds over"):
        Site.build(buildings=path)


def test_one_of_several_layers_must_be_named(tmp_path):
    save(path := tmp_path / "b.gpkg", layer="parcels", field="owner")
    save(path, layer="Houses")
    with pytest.raises(InputError, match=r"layers .*'parcels'.*buildings_layer"):
        Site.build(buildings=path)
    assert_the_block(Site.build(buildings=path, buildings_layer="houses", origin=ORIGIN))


@pytest.mark.parametrize("name", ["b.shp", "b.gpkg", "b.zip"])
def test_a_file_is_only_opened_as_its_suffix_says(tmp_path, name):
    path = fields(tmp_path, {"height": 5}).inputs[0].rename(tmp_path / name)
    with pytest.raises(InputError, match="is not a"):
        Site.build(buildings=path)


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    path = save(tmp_path / "b.gpkg")
    monkeypatch.setitem(sys.modules, "pyogrio", None)
    with pytest.raises(InputError, match=r"pip install 'tocsin\[gis\]'"):
        Site.build(buildings=path)
    assert len(fields(tmp_path, {"height": 5}).buildings) == 1


def test_a_geodataframe():
    class Frame(pd.DataFrame):
        crs: ClassVar = pyproj.CRS(3857)

    frame = Frame({"geometry": [on_map(BLOCK, "EPSG:3857"), None], "Height": [12, 3]})
    assert_the_block(Site.build(buildings=frame, origin=ORIGIN))


def test_a_table_in_the_sites_crs():
    assert_the_block(table(on_map(BLOCK, "EPSG:32632"), origin=ORIGIN, crs="EPSG:32632"), 10)


def test_oklahoma_city_is_the_same_in_both_formats(data):
    one = Site.build(buildings=data / "buildings" / "oklahoma_city.geojson")
    origin = {"lon": one.frame.lon, "lat": one.frame.lat}
    other = Site.build(buildings=data / "buildings" / "OKCSmallDomainJU2003.shp", origin=origin)
    assert len(one.buildings) == 172
    assert one.buildings.heights_m == pytest.approx(other.buildings.heights_m, abs=1e-3)
    apart = shapely.hausdorff_distance(one.buildings.footprints, other.buildings.footprints)
    assert apart.max() < 0.05
    assert one.area_m[:2] == pytest.approx(-np.array(one.area_m[2:]), abs=0.1)


def test_shapes_of_every_kind():
    site = table(
        "POLYGON ((0 0, 10 10, 10 0, 0 10))",
        "POLYGON ((20 0, 30 0, 30 10, 20 10, 20 0), (22 2, 28 2, 28 8, 22 8, 22 2))",
        "MULTIPOLYGON Z (((40 0 9, 42 0 9, 42 2 9, 40 0 9)), ((50 0 9, 54 0 9, 54 4 9, 50 0 9)))",
        "LINESTRING (0 0, 5 5)",
        "POLYGON ((0 0, 1 1, 2 2, 0 0))",
        "GEOMETRYCOLLECTION (POINT (1 1), MULTIPOLYGON (((60 0, 66 0, 66 6, 60 0))))",
    )
    assert shapely.area(site.buildings.footprints).tolist() == [25, 25, 64, 2, 8, 18]
    assert set(site.buildings.heights_m) == {10}
    assert "repaired: 1: row 1." in said(site)
    assert "Not areas, left out: 2: row 4, row 5." in said(site)


@pytest.mark.parametrize(
    ("properties", "metres"),
    [
        ({"height": "22 m"}, 22),
        ({"height": "40'"}, 12.192),
        ({"height": "7'6\""}, 2.286),
        ({"Height (m)": "12,5"}, 12.5),
        ({"AVGHT_M": "7,317"}, 7.317),
        ({"measuredHeight": 9, "roof:height": 2}, 9),
        ({"HEIGHT_FT": 100}, 30.48),
        ({"height_ft": "10 metres"}, 10),
        ({"height_m": 30.48, "height_ft": 100}, 30.48),
        ({"building:levels": "4"}, 12),
        ({"height": 0, "building:levels": 2}, 6),
    ],
)
def test_heights_as_people_spell_them(tmp_path, properties, metres):
    assert fields(tmp_path, properties).buildings.heights_m == pytest.approx([metres])


def test_guesses_and_losses_are_named(tmp_path):
    rows = [{"height": 10}, {"height": 0, "name": "Car park"}, {"building:levels": 2}]
    rows += [{"height": -999}, {"height": 30, "min_height": 5}]
    site = fields(tmp_path, *({"building": "yes"} | row for row in rows), {"leisure": "park"})
    assert site.buildings.heights_m.tolist() == [10, 6, 10, 30]
    for words in (
        "Height 0, left out: 1: feature 2 ('Car park').",
        "3 m a storey: 1: feature 3.",
        "the median, 10 m: 1: feature 4.",
        "solid below: 1: feature 5.",
        "not tagged as a building, left out: 1: feature 6.",
    ):
        assert words in said(site)


@pytest.mark.parametrize(
    ("properties", "message"),
    [
        ({"Z_MAX": 5, "owner": "x"}, "no usual height field.*'Z_MAX', 'owner'.*buildings_height"),
        ({"height": 5, "hgt": 9}, "'height', 'hgt' give different heights"),
        ({"height": "tall"}, "feature 1 has 'tall'"),
        ({"height": -4}, "not 0 to 1,000 m"),
        ({"height": 9999}, "not 0 to 1,000 m"),
        ({"height_ft": "1,250"}, "ambiguous"),
        ({"height": 0}, "no height above 0"),
    ],
)
def test_heights_refused(tmp_path, properties, message):
    with pytest.raises(InputError, match=message):
        fields(tmp_path, properties)


def test_the_site_names_the_field_and_its_unit(tmp_path):
    keys = {"buildings_height": "z_max", "buildings_height_unit": "ft"}
    site = fields(tmp_path, {"Z_MAX": 50, "height": 1}, **keys)
    assert site.buildings.heights_m == pytest.approx([15.24])
    path = save(tmp_path / "b.gpkg", "+proj=tmerc +lon_0=11 +lat_0=43 +datum=WGS84 +units=us-ft")
    with pytest.raises(InputError, match="feet or in metres"):
        Site.build(buildings=path)
    assert_the_block(Site.build(buildings=path, origin=ORIGIN, buildings_height_unit="ft"), 3.6576)


SWAPPED = shapely.transform(on_map(BLOCK), lambda xy: xy[:, ::-1])


@pytest.mark.parametrize(
    ("shapes", "keys", "message"),
    [
        ([SWAPPED], {"sensors": SENSORS}, "swapped"),
        ([SWAPPED], {"origin": ORIGIN}, "swapped"),
        ([shapely.box(35, -97, 35.001, -97.001)], {}, "swapped"),
        ([on_map(shapely.box(9000, 0, 9010, 10))], {"sensors": SENSORS}, "9 km from the rest"),
        ([on_map(BLOCK)] * 2 + [shapely.box(0, 0, 1e-4, 1e-4)], {}, "feature 3 lies"),
        ([on_map(BLOCK)], {"sensors": intersections()}, "Add origin"),
        ([on_map(BLOCK, "EPSG:32632")], {}, "not in degrees.*crs ="),
        ([shapely.box(0, 0, 20, 20)], {}, "look like metres"),
        ([shapely.Point(11, 43), None], {}, "no polygons"),
    ],
)
def test_misplaced_buildings_are_refused(tmp_path, shapes, keys, message):
    with pytest.raises(InputError, match=message):
        Site.build(buildings=geojson(tmp_path, *((one, {"height": 5}) for one in shapes)), **keys)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        (on_map(BLOCK), "look like degrees"),
        (on_map(BLOCK, "EPSG:32632"), "km from the rest.*set crs"),
        ("POLYGON ((0 0, 1 1", "row 1.*is not WKT"),
        ("POLYGON ((0 0, 1 nan, 1 0, 0 0))", "not a position"),
    ],
)
def test_tables_refused(shape, message):
    with pytest.raises(InputError, match=message):
        table(shape, sensors=SENSORS)


def test_too_many_are_refused(monkeypatch):
    monkeypatch.setattr(layer, "MAX_FEATURES", 1)
    with pytest.raises(InputError, match="the limit is 1"):
        table(BLOCK, BLOCK)


def test_places_in_walls_or_outside_are_named():
    places = pd.DataFrame({"id": ["in", "roof", "out"], "x_m": [12, 20, 500], "y_m": 50})
    places["z_m"] = [2, 11, 2]
    beam = pd.DataFrame([{"id": "beam", "x_m": 0, "y_m": 50, "z_m": 2, "x2_m": 40, "y2_m": 50}])
    words = said(table(BLOCK, sources=places, sensors=beam, area_m=[0, 0, 300, 300]))
    assert "into the open air: 'in' (by 2.5 m)" in words
    assert "outside area_m: 'out'." in words
    assert "pass through a building: 'beam'." in words
    assert "is 970 m from any" in said(table(BLOCK, sources=places[:1].assign(x_m=1000, y_m=20)))


def test_a_wind_tunnel_keeps_its_scale():
    probe = pd.DataFrame([{"id": "p", "x_m": 0.4, "y_m": 0, "z_m": 0.01}])
    keys = {"wind": {"height_m": 0.1}, "roughness_m": 1e-5, "cell_m": 0.005, "sensors": probe}
    site = table(shapely.box(-0.04, -0.04, 0.04, 0.04), height_m=0.1, **keys)
    assert 0.1 < np.abs(site.area_m).min() < np.abs(site.area_m).max() < 1
    moved = site.buildings.in_open_air(np.array([[0.03, 0, 0.01]]))
    assert moved[0] == pytest.approx([0.05, 0, 0.01])


def test_a_party_wall_is_under_the_lower_roof():
    pair = Buildings(shapely.box([0, 10], 0, [10, 20], 10), np.array([8.0, 30.0]))
    assert pair.roof_m(np.array([0, 5, 10, 15, 20.0]), np.full(5, 5)).tolist() == [0, 8, 8, 30, 0]


def test_the_way_out_is_the_shortest():
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 12, (2, 120)) * 8.0  # they touch, overlap and enclose yards
    town = Buildings(
        shapely.box(x, y, x + rng.choice([8, 13], 120), y + 8), rng.uniform(5, 40, 120)
    )
    xyz = rng.uniform(0, [100, 100, 12], (150, 3))
    moved = town.in_open_air(xyz)
    assert (moved[:, 2] >= town.roof_m(moved[:, 0], moved[:, 1])).all()
    roofs = town.roof_m(xyz[:, 0], xyz[:, 1])
    assert (roofs > xyz[:, 2]).sum() > 50
    for start, end, roof in zip(xyz, moved, roofs, strict=True):
        taller = shapely.union_all(town.footprints[town.heights_m > start[2]])
        way = shapely.Point(start[:2]).distance(taller.buffer(0.5, join_style="mitre").boundary)
        shortest = min(way, roof + 0.5 - start[2]) if roof > start[2] else 0
        assert np.linalg.norm(end - start) == pytest.approx(shortest, abs=0.25)
