from dataclasses import replace
from pathlib import Path

import numpy as np
import pad
import pandas as pd
import pytest
import xarray as xr

import tocsin
from tocsin.dispersion.atlas import Atlas, decode, encode
from tocsin.dispersion.exchange import (
    checks,
    describe_responses,
    netcdf,
    read_responses,
    write_responses,
)
from tocsin.errors import InputError

ORIGIN = {"lon": 11.25, "lat": 43.77}
SENSORS = pd.DataFrame({"id": ["=N", "Süd"], "x_m": 0.0, "y_m": [50.0, -50.0], "z_m": 2.0})
SOURCES = pd.DataFrame({"id": ["A", "B", "C"], "x_m": [-20.0, 0, 20], "y_m": 0.0, "z_m": 1.0})
POINTS = SOURCES[["x_m", "y_m", "z_m"]].to_numpy()
BEARINGS = np.array([0.0, 90, 180, 270])
GAIN = 1e-4 * np.arange(24.0).reshape(4, 3, 2)  # [direction, source, sensor]
DELAY = 40 + 1e5 * GAIN
ATLAS = Atlas(tuple(SENSORS["id"]), BEARINGS, POINTS, encode(GAIN, DELAY, DELAY / 4))


def site(responses=None, **keys):
    usual = {"sensors": SENSORS, "sources": SOURCES, "origin": ORIGIN, "wind": {"height_m": 10}}
    return tocsin.Site.build(responses=responses, **usual | keys)


def assert_holds(atlas, speed=1.0):
    gain, delay, spread = decode(atlas.codes)
    np.testing.assert_allclose(gain, speed * GAIN, rtol=1e-3)
    np.testing.assert_allclose(delay[GAIN > 0], speed * DELAY[GAIN > 0], rtol=0.04)
    np.testing.assert_allclose(spread[GAIN > 0], speed * DELAY[GAIN > 0] / 4, rtol=0.04)
    assert (atlas.from_deg.tolist(), atlas.points.tolist()) == (BEARINGS.tolist(), POINTS.tolist())


def foreign():
    """As another simulator would write it."""
    dims = "wind_from_deg", "source", "sensor"
    values = {"gain": (dims, GAIN), "delay_s": (dims, DELAY), "spread_s": (dims, DELAY / 4)}
    labels = dict(zip(dims, (BEARINGS, list("ABC"), ["=n", "SÜD"]), strict=True))
    return xr.Dataset(values, labels).assign(wind_speed_m_s=3.0)


def rows():
    return foreign().to_dataframe().reset_index()


@pytest.fixture
def saved(tmp_path):
    write_responses(ATLAS, site(), tmp_path / "responses.nc")
    return tmp_path / "responses.nc"


@pytest.mark.parametrize(("bearings", "scales"), [([5, 100, 359], True), ([0], False)])
def test_any_code_comes_back(tmp_path, monkeypatch, bearings, scales):
    monkeypatch.setattr(netcdf, "BLOCK_VALUES", 700)
    rng = np.random.default_rng(0)
    codes = rng.integers(2**16, 2**32, (len(bearings), 1000, 2), np.uint32)
    codes[0, :2] = [[0, 2**32 - 1], [2**16, 2**16 + 255]]
    points = rng.uniform([-30, -30, 0], 30, (1000, 3))
    atlas = Atlas(ATLAS.sensors, np.array(bearings, float), points, codes, scales)
    write_responses(atlas, site(), tmp_path / "r.nc")
    again = read_responses(site(tmp_path / "r.nc", sensors=SENSORS[::-1]))
    assert (again.sensors, again.scales) == (("Süd", "=N"), scales)
    assert np.array_equal(again.codes, codes[..., ::-1])
    assert np.array_equal(again.points, points)
    assert again.from_deg.tolist() == bearings


def test_other_tools_see_physical_values(saved):
    with xr.open_dataset(saved, decode_timedelta=False) as held:
        np.testing.assert_allclose(held["gain"], GAIN, rtol=1e-3)
        assert held["gain"].attrs["units"] == "s m-3"
        assert set(held["gain"].coords) == {"wind_from_deg", "x_m", "y_m", "z_m", "sensor_id"}
        assert (held["wind_height_m"], held.attrs["origin_lat"]) == (10, 43.77)


def test_format_version_1_still_opens():
    assert_holds(read_responses(site(Path(__file__).parent / "data" / "responses-1.nc")))


def test_a_failed_write_keeps_the_old_file(saved):
    with pytest.raises(TypeError):
        write_responses(replace(ATLAS, codes=GAIN), site(), saved)
    assert list(saved.parent.iterdir()) == [saved]
    assert_holds(read_responses(site(saved)))


@pytest.mark.parametrize("engine", ["h5netcdf", "scipy"])
def test_another_simulators_file(tmp_path, engine):
    held = foreign().transpose("sensor", "wind_from_deg", "source")
    held = held.isel(source=[2, 0, 1], wind_from_deg=[3, 1, 0, 2])
    held.to_netcdf(tmp_path / "r.nc", engine=engine)
    assert_holds(read_responses(site(tmp_path / "r.nc")), speed=3)


def test_the_least_file(tmp_path):
    foreign()[["gain"]].isel(wind_from_deg=1, drop=True).to_netcdf(tmp_path / "r.nc")
    atlas = read_responses(site(tmp_path / "r.nc"))
    np.testing.assert_allclose(decode(atlas.codes)[0], GAIN[1:2], rtol=1e-3)
    assert (atlas.scales, atlas.longest_s) == (False, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.assign_attrs(format_version=2), "later version"),
        (lambda d: d.assign(gain=-d.gain), "gain -0.0001 from place 0 to 'Süd'.*negative"),
        (lambda d: d.assign(gain=d.gain.where(d.gain > 0)), "gain nan"),
        (lambda d: d.assign(gain=d.gain * 1e12), "Check its unit"),
        (lambda d: d.assign(delay_s=d.delay_s * 1e6), "days"),
        (lambda d: d.assign(spread_s=d.delay_s * 3), "times the delay"),
        (lambda d: d.assign(gain=d.gain.assign_attrs(units="ppm/(kg/h)")), "gain is in"),
        (lambda d: d.assign(wind_speed_m_s=0), "not above 0"),
        (lambda d: d.assign(wind_height_m=2), "measured at 2 m"),
        (lambda d: d.assign_coords(wind_from_deg=[0, 90, 180, 360]), "direction twice"),
        (lambda d: d.assign_coords(source=list("ABA")), "'A' twice"),
        (lambda d: d.rename(wind_speed_m_s="windspeed"), "'windspeed' is not understood"),
        (lambda d: d.rename(gain="chi"), "needs a variable 'gain'"),
        (lambda d: d.expand_dims(time=2), "runs over"),
        (lambda d: d.isel(sensor=[0]), "no responses for the sensor 'Süd'"),
    ],
)
def test_files_refused(tmp_path, change, message):
    change(foreign()).to_netcdf(tmp_path / "r.nc")
    with pytest.raises(InputError, match=message):
        read_responses(site(tmp_path / "r.nc"))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"origin": ORIGIN | {"lon": 11.2501}}, "another origin.*lon = 11.25000000"),
        ({"sensors": SENSORS.assign(z_m=[2, 3])}, "sensor 'Süd' has moved"),
        ({"sensors": SENSORS.assign(x2_m=9, y2_m=9)}, "has moved"),
        ({"sources": SOURCES.assign(y_m=[0, 0, 90])}, "no place near the source 'C'"),
    ],
)
def test_a_changed_site_is_refused(saved, keys, message):
    with pytest.raises(InputError, match=message):
        read_responses(site(saved, **keys))


def test_oversized_and_damaged_files(saved, monkeypatch):
    monkeypatch.setattr(checks, "MAX_VALUES", 23)
    with pytest.raises(InputError, match="limits"):
        read_responses(site(saved))
    for content in (saved.read_bytes()[:5000], b"source,sensor,gain\n", b"CDF\x01\0\0", b""):
        saved.write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            read_responses(site(saved))


def test_a_table_by_id_or_by_position(tmp_path):
    assert_holds(read_responses(site(rows().sample(frac=1, random_state=0))), speed=3)
    placed = rows().merge(SOURCES.rename(columns={"id": "source"})).drop(columns="source")
    placed = placed.assign(delay_min=placed.pop("delay_s") / 60).drop(columns="wind_speed_m_s")
    placed.to_csv(tmp_path / "r.csv", sep=";", decimal=",", index=False)
    atlas = read_responses(site(tmp_path / "r.csv", sources=None))
    assert_holds(atlas)
    assert not atlas.scales


def test_what_a_table_leaves_out_or_adds_is_counted():
    sparse = site(pd.concat([rows()[1:], rows()[1:2].assign(sensor="Old")]))
    assert_holds(read_responses(sparse), speed=3)
    words = "\n".join(describe_responses(sparse))
    assert "taken as no gas: 1 of 24." in words
    assert "left out: 'Old'." in words


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda t: t[:-1],
            "lacks 1 of 24 rows, such as from x 20, y 0 m to 'Süd' in wind from 270",
        ),
        (lambda t: pd.concat([t, t[3:4]]), "row 25.*twice"),
        (lambda t: t.assign(gain=t.gain.where(t.index != 5)), "row 6.*missing"),
        (lambda t: t.assign(delay_s=-1), "row 2.*negative"),
        (lambda t: t.assign(gain=0), "no gas reaches"),
        (lambda t: t.assign(wind_from_deg=999), "not from 0 to 360"),
        (lambda t: t.replace({"SÜD": "Sud"}), "sensor 'Süd'. Did you mean 'Sud'"),
        (lambda t: t[t.source != "B"], "no responses for the source 'B'"),
        (lambda t: t.rename(columns={"delay_s": "delay_days"}), "not understood"),
        (lambda t: t.drop(columns="delay_s"), "needs a column 'delay_s'"),
        (lambda t: t.assign(x_m=-20, y_m=0), "row 3.*'B' lies elsewhere"),
        (lambda t: t.drop(columns="source"), "needs a column 'source'"),
    ],
)
def test_tables_refused(change, message):
    with pytest.raises(InputError, match=message):
        read_responses(site(change(rows())))


def test_directions_must_cover_the_wind():
    southern = rows().query("wind_from_deg in (180, 270)")
    read_responses(site(southern, wind={"file": pad.weather(1, 10), "height_m": 2}))
    with pytest.raises(InputError, match="no direction within 45 degrees"):
        read_responses(site(southern, wind={"file": pad.weather(5), "height_m": 2}))


@pytest.fixture(scope="module")
def plume_table():
    wind = pad.weather(1.2).assign(wind_speed_m_s=3.0, wind_from_deg=np.arange(0, 360, 5))
    parts = [
        pd.DataFrame(pad.plume(wind, source, 3600, 0, 2) * 6.78e-7, columns=pad.SENSORS["id"])
        .assign(source=source, **wind.reset_index(drop=True))
        .melt(["source", *wind.columns], var_name="sensor", value_name="gain")
        for source in "ABC"
    ]
    return pd.concat(parts)


def test_a_plumes_table_drives_simulate(plume_table):
    wind = pad.weather(3).assign(sigma_theta_deg=1.0)
    imported = pad.site(None, wind, responses=plume_table)
    made = tocsin.simulate(imported, "B", rate_kg_h=2).to_dataframe()
    assert made.sum().sum() == pytest.approx(pad.plume(wind, "B", 2, 0, 3).sum(), rel=0.1)
    assert np.corrcoef(np.ravel(made), pad.plume(wind, "B", 2, 0, 3).ravel())[0, 1] > 0.95


def test_a_plumes_table_drives_detect(plume_table):
    wind = pad.weather(6)
    values = pad.quiet(wind) + pad.plume(wind, "B", 2, 2, 4.5)
    events = pad.detect(values, wind, responses=plume_table)
    assert set(events["source"]) == {"B"}
    assert events["rate_kg_h"].median() == pytest.approx(2, rel=0.3)


def test_a_release_away_from_the_imported_places_is_not_blamed_on_them(plume_table):
    wind = pad.weather(6)
    values = pad.quiet(wind) + pad.plume(wind, (-40, -20), 2, 3.5, 5.5)
    events = pad.detect(values, wind, responses=plume_table)
    assert set(events["status"]) == {"unlisted"}


def river(**keys):
    """Outfalls at 0, 1 and 2 km, a gauge below each, and 5 m3/s at 1 m/s."""
    outfalls = pd.DataFrame({"id": list("ABC"), "x_m": [0, 1000, 2000], "y_m": 0, "z_m": 0})
    gauges = pd.DataFrame({"id": list("abc"), "x_m": [600, 1600, 2600], "y_m": 0, "z_m": 0})
    pairs = outfalls.merge(gauges, how="cross").query("x_m_y > x_m_x")
    table = pd.DataFrame({"source": pairs["id_x"], "sensor": pairs["id_y"], "gain": 1 / 5})
    table["delay_s"] = pairs["x_m_y"] - pairs["x_m_x"]
    return tocsin.Site.build(sensors=gauges, sources=outfalls, responses=table, **keys)


def test_a_spill_in_a_river_is_simulated_without_wind(tmp_path):
    spill = tocsin.simulate(river(), "B", mass_kg=3, start="2024-06-01 12:00", duration_s=600)
    mg_m3 = spill.to_dataframe()
    assert (mg_m3.sum() * 60 * 5 / 1e6).tolist() == pytest.approx([0, 3, 3], rel=0.01)
    assert f"{mg_m3['b'].gt(0).idxmax():%H:%M}" in ("12:09", "12:10")
    tocsin.write_report(spill, tmp_path / "report.html")
    assert '"wind": null' in (tmp_path / "report.html").read_text()
    gaps = pad.weather(2)
    gaps.iloc[10:60] = np.nan
    with_record = tocsin.simulate(river(wind={"file": gaps, "height_m": 2}), "B", rate_kg_h=1)
    assert with_record.to_dataframe().notna().all(axis=None)
    with pytest.raises(InputError, match="start and duration"):
        tocsin.simulate(river(), "B", rate_kg_h=1)


def test_a_river_needs_no_wind():
    values = pad.quiet(pad.weather(6)).iloc[:, :3].set_axis(list("abc"), axis=1)
    for gauge, first in (("b", 190), ("c", 207)):
        values.loc[values.index[first : first + 40], gauge] += 0.09 / 3600 / 5 * 1e6
    gauged = river(readings={"file": values, "unit": "mg/m3"})
    events = tocsin.detect(gauged).to_dataframe()
    assert events["source"].tolist() == ["B"]
    assert events["rate_kg_h"].iloc[0] == pytest.approx(0.09, rel=0.35)
    assert events["rate_low_kg_h"].iloc[0] < 0.09 < events["rate_high_kg_h"].iloc[0]
    assert any(line.startswith("Responses: 3 places") for line in tocsin.check(gauged))
