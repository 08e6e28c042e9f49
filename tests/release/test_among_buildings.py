import numpy as np
import pandas as pd
import pytest
import town
import xarray as xr

import tocsin
from tocsin.cli import main
from tocsin.dispersion.models import Dispersion
from tocsin.dispersion.response import Places
from tocsin.readings.wind import WIND_COLUMNS

LEAK = {"rate_kg_h": 5, "start": "2024-06-01T03:00Z", "duration_s": 3000}


@pytest.fixture(scope="module")
def readings():
    """From forward runs on another mesh, in a wind that the vane misses by 6 degrees."""
    site = town.site(town.wind(bearing=241), cell_m=10 / 3, particles=20_000)
    return {"file": tocsin.simulate(site, "West", noise=0.02, **LEAK).readings, "unit": "mg/m3"}


def test_a_listed_source_is_named_and_sized(readings):
    [event] = tocsin.detect(town.site(readings=readings)).to_dataframe().itertuples()
    assert (event.status, event.source) == ("located", "West")
    assert event.rate_low_kg_h < 5 < event.rate_high_kg_h < 10 * event.rate_low_kg_h


def test_a_source_on_no_list_is_found_in_its_street(readings):
    [event] = tocsin.detect(town.site(readings=readings, sources=None)).to_dataframe().itertuples()
    assert np.hypot(event.x_m + 25, event.y_m) < event.radius90_m < 30


def test_a_short_release_keeps_its_mass_though_the_gas_lingers():
    wind = town.wind().assign(wind_speed_m_s=1.5)
    puff = {"mass_kg": 1, "start": LEAK["start"], "duration_s": 60, "noise": 0.02}
    made = tocsin.simulate(town.site(wind, cell_m=10 / 3, particles=20_000), "West", **puff)
    site = town.site(wind, readings={"file": made.readings, "unit": "mg/m3"})
    [event] = tocsin.detect(site).to_dataframe().itertuples()
    assert event.end - event.start > pd.Timedelta(minutes=5)
    assert event.source == "West"
    assert 0.5 < event.mass_kg < 2
    assert event.rate_low_kg_h < 60 < event.rate_high_kg_h


def test_one_sensor_in_one_wind_cannot_make_a_source_sure(readings):
    steady = town.site(town.wind(bearing=270, swing=0), sensors=town.SENSORS.iloc[[0, 2]])
    made = tocsin.simulate(steady, "West", noise=0.05, **LEAK).readings
    keys = {"sensors": town.SENSORS.iloc[[0, 2]], "readings": {"file": made, "unit": "mg/m3"}}
    [event] = tocsin.detect(town.site(steady.wind.values, **keys))
    [in_turning_wind] = tocsin.detect(town.site(readings=readings))
    [narrow], [wide] = event.findings, in_turning_wind.findings
    assert event.sensors == ("A",)
    assert 0.5 < narrow.chances["West"] < 0.75 < 0.9 < wide.probability
    assert narrow.radius90_m > 30 > wide.radius90_m  # the other source is 35 m away


def test_two_sources_at_once_are_both_named():
    sources = town.SOURCES.assign(x_m=[-25, 25], y_m=[45, -45])
    fine = town.site(sources=sources, cell_m=10 / 3, particles=20_000)
    gas = sum(tocsin.simulate(fine, name, **LEAK).readings for name in sources["id"])
    gas += np.random.default_rng(0).normal(0, 0.02, gas.shape)
    events = tocsin.detect(town.site(sources=sources, readings={"file": gas, "unit": "mg/m3"}))
    assert set(events.to_dataframe()["source"]) == {"West", "South"}


def test_any_batches_give_the_same_event(readings):
    site = town.site(readings=readings)
    engine, events = tocsin.Engine(site), []
    for first in range(0, 240, 7):
        rows = slice(first, first + 7)
        events += engine.step(site.readings.values[rows], site.wind.values[rows])
    assert events + engine.finish() == list(tocsin.detect(site))


def test_backward_responses_agree_with_a_forward_simulation():
    path = town.SENSORS.assign(x2_m=[np.nan, 50, *[np.nan] * 3], y2_m=[np.nan, 30, *[np.nan] * 3])
    record = town.wind(40, bearing=240, swing=10)
    forward = tocsin.simulate(
        town.site(record, sensors=path, particles=40_000), "West", rate_kg_h=1
    )
    model = Dispersion(town.site(record, sensors=path, particles=6000), 200, "particles")
    response = model.response(record.reindex(columns=WIND_COLUMNS), 60, list("ABCDE"))
    backward = response.signal(Places.at(-25, 0, 2))[0].mean(axis=0) / 3600 * 1e6
    expected = forward.readings.mean().to_numpy()
    assert backward == pytest.approx(expected, rel=0.3, abs=0.02 * expected.max())


def test_a_source_in_a_wall_is_moved_out_and_named(tmp_path, capsys):
    path = town.write(tmp_path)
    town.SOURCES.assign(y_m=[11, -25]).to_csv(tmp_path / "sources.csv", index=False)
    assert main(["simulate", str(path), "--source=West", "--rate=1", f"--out={tmp_path}/out"]) == 0
    assert any("West" in line and "inside" in line for line in capsys.readouterr().out.split("\n"))
    assert pd.read_csv(tmp_path / "out" / "readings.csv")["A"].mean() > 0.01


def test_each_row_has_its_own_measured_stability():
    record = town.wind(60, bearing=270, swing=0)

    def read(obukhov_m):
        site = town.site(record.assign(obukhov_m=obukhov_m, sigma_theta_deg=1.0))
        return tocsin.simulate(site, "West", rate_kg_h=1).readings["B"].to_numpy()

    night, day, both = read(30), read(-30), read(np.repeat([30, -30], 30))
    assert night[25] > 1.2 * day[25]
    assert both[[25, 55]] == pytest.approx([night[25], day[55]], rel=1e-3)


def test_without_a_wind_record_the_region_still_holds_the_source(readings):
    site = town.site(readings=readings, sources=None, wind={"height_m": 30})
    [event] = tocsin.detect(site).to_dataframe().itertuples()
    assert np.hypot(event.x_m + 25, event.y_m) < event.radius90_m


def test_check_names_a_shed_that_the_mesh_loses():
    shed = pd.DataFrame({"wkt": ["POLYGON ((48 20, 49 20, 49 21, 48 21, 48 20))"], "height_m": 2})
    said = "\n".join(tocsin.check(town.site(buildings=pd.concat([town.BUILDINGS, shed]))))
    assert "cells of 5 m" in said
    assert "(48.5, 20.5)" in said


def test_the_plume_starts_at_the_source_and_then_leaves():
    site = town.site(town.wind(swing=0, bearing=270), particles=20_000)
    plume = tocsin.simulate(site, "West", mass_kg=1, duration_s=10).release.plume()
    x = np.linspace(-55, 55, plume.frames.shape[2])
    centres = [np.average(x, weights=frame.sum(axis=0)) for frame in plume.frames[[1, -1]]]
    assert centres[0] == pytest.approx(-25, abs=12)
    assert centres[1] > centres[0] + 20
    assert plume.frames[-1].sum() < 0.3 * plume.frames.sum(axis=(1, 2)).max()


def test_flow_writes_the_wind(tmp_path):
    path, out = town.write(tmp_path), tmp_path / "out"
    assert main(["flow", str(path), "--from=270", "--speed=4", f"--out={out}"]) == 0
    street = pd.read_csv(out / "sensors.csv").set_index("id").loc["A"]
    assert street.u > 5 * abs(street.v)
    with xr.open_dataset(out / "flow.nc") as field:
        assert field.u.isel(x=0, y=0).interp(z=30) == pytest.approx(4, rel=0.05)
    assert (out / "flow.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("bad", [["--speed=0"], ["--from=nan"], ["--dispersion=puff"]])
def test_flow_refuses_bad_input(tmp_path, bad):
    arguments = ["--from=270", "--speed=4", *bad, f"--out={tmp_path}/out"]
    assert main(["flow", str(town.write(tmp_path)), *arguments]) == 2
