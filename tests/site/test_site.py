import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tocsin.errors import InputError
from tocsin.site import Site

FILES = {
    "site.toml": (
        'hazard = "release"\ngas = "methane"\ntimezone = "Europe/Rome"\nsensors = "sensors.csv"\n'
        'sources = "sources.csv"\nplanned = "planned.csv"\nwind_rose = "wind.csv"\n'
        '[readings]\nfile = "readings.csv"\nunit = "ppm"\n'
        '[wind]\nfile = "wind.csv"\nheight_m = 2\ntimezone = "UTC"\n'
    ),
    "sensors.csv": "id,lon,lat,z_m\nS1,11.25,43.77,2\nS2,11.251,43.771,2\n",
    "sources.csv": "id,x_m,y_m,z_m\nTank,5,5,1\nWell,-20,8,1\n",
    "planned.csv": "start,end,sensor\n2024-05-31 12:00,2024-05-31 13:00,s3\n",
    "readings.csv": "time,S1,S2,S3\n2024-05-31 12:00,1,2,3\n2024-05-31 12:01,4,5,6\n",
    "wind.csv": "time,speed,direction\n2024-05-31 10:00,2,90\n2024-05-31 10:01,3,80\n",
    "truth.csv": "start,end,x_m,y_m,rate_kg_h\n2024-05-31 12:00,2024-05-31 13:00,5,5,1\n",
}


def write(folder, changes=()):
    for name, text in (FILES | dict(changes)).items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder / "site.toml"


def test_a_whole_site(tmp_path):
    site = Site.load(write(tmp_path))
    assert site.readings.values.index.equals(site.wind.values.index)  # each in its own zone
    assert site.planned["sensor"].tolist() == ["S3"]  # it has readings but no position
    assert {path.name for path in site.inputs} == set(FILES) - {"truth.csv"}
    assert "covers only" not in "".join(site.describe())


def test_wind_from_another_period_is_pointed_out(tmp_path):
    path = write(tmp_path, {"wind.csv": FILES["wind.csv"].replace("05-31", "05-30")})
    assert "covers only 0%" in "".join(Site.load(path).describe())


def test_an_override_keeps_the_rest_of_its_section(tmp_path):
    batch = pd.DataFrame({"time": ["2024-05-31 12:00"], "sensor": "s1", "value": 7})
    site = Site.load(write(tmp_path), readings=batch, sources=None)
    assert (site.unit, site.sources) == ("ppm", None)
    assert site.read_readings(batch).values.to_dict("list") == {"S1": [7]}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sensors =", "sensor =", "unknown key 'sensor'. Did you mean 'sensors'"),
        ("height_m = 2", "height_m = 2\nroughness_m = 1", "belongs above the first"),
        ("height_m = 2", "", r"height_m is missing under \[wind\]"),
        ("height_m = 2", "height_m = -2", "greater than 0"),
        ('"ppm"', '"ppx"', "Unknown unit"),
        ('"methane"', "methane", "not valid TOML.*line 2"),
        ('"methane"', '"metane"', "Unknown gas"),
        ("Europe/Rome", "Europe", "Unknown timezone"),
        ('"sources.csv"', '"gone.csv"', "Cannot read.*gone.csv"),
        ("gas =", "buildings =", "Cannot read.*methane"),
    ],
)
def test_site_file_mistakes(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        Site.load(write(tmp_path, {"site.toml": FILES["site.toml"].replace(old, new)}))


JUNK = st.sampled_from(
    [*',;\t"\n\0#-.:=0 é²', "", "1e999", "9" * 30, "NA", "-999", "time", "sensor", "[", "2024"]
)


@settings(max_examples=100)
@given(st.sampled_from(list(FILES)), st.lists(st.tuples(st.floats(0, 1), JUNK, st.integers(0, 9))))
def test_damaged_files_are_read_or_refused_with_a_message(tmp_path_factory, name, damage):
    text, folder = FILES[name], tmp_path_factory.mktemp("site")
    for share, junk, cut in damage[:3]:
        at = int(share * len(text))
        text = text[:at] + junk + text[at + cut :]
    try:
        site = Site.load(write(folder, {name: text}))
        site.truth(folder / "truth.csv")
        said = site.describe()[0]
    except InputError as error:
        said = str(error)
    assert len(said.splitlines()) == 1


def test_importing_loads_no_heavy_library():
    code = "import sys, tocsin.site; print(*{'numba', 'scipy', 'pyproj'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.parametrize(
    ("name", "sensors", "interval_s", "releases"),
    [("metec", 8, 60, 9), ("ginninderra", 25, 300, 23), ("stanford", 6, 60, 9)],
)
def test_real_sites(data, name, sensors, interval_s, releases):
    site = Site.load(data / name / "site.toml")
    assert (site.readings.values.shape[1], site.readings.interval_s) == (sensors, interval_s)
    assert site.truth(data / name / "truth.csv")["ignore"].isna().sum() == releases
    assert (site.wind is None) == (site.sensors is None) == (name == "stanford")

    raw = pd.read_csv(data / name / "readings.csv", index_col="time", parse_dates=True)
    if name == "ginninderra":
        raw = raw.pivot(columns="sensor", values="value").tz_localize("Australia/Sydney")
        assert site.sensors["x2_m"].count() == 19
    assert list(site.readings.values.index) == list(raw.index)
    np.testing.assert_allclose(site.readings.values[raw.columns], raw)


def test_a_misspelt_hazard_is_named_before_its_keys():
    with pytest.raises(InputError, match=r"unknown hazard 'rian'.*rain"):
        Site.build(hazard="rian", readings={"unit": "mm", "day_ends": "09:00"})
