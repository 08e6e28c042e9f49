import numpy as np
import pad
import pandas as pd
import pytest
import town
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import gamma

import tocsin
from tocsin.dispersion.atlas import Atlas, decode, encode
from tocsin.readings.wind import WindRose
from tocsin.release.scenarios import Ensemble, SensorModel

ROSE = pd.DataFrame({"wind_from_deg": [270, 180], "wind_speed_m_s": [2, 4], "frequency": [3, 1]})
EXACT = {"model_error": 0, "noise": 0.01, "rate_kg_h": 36, "duration_s": 600}


def site(design=EXACT, **keys):
    usual = {"sensors": pad.SENSORS, "sources": pad.SOURCES, "wind_rose": ROSE, "design": design}
    return tocsin.Site.build(**usual | keys)


@given(
    delay=st.floats(5, 900), share=st.floats(0.05, 0.7), start=st.floats(-300, 600),
    duration=st.floats(1, 2000), speed=st.floats(0.5, 10),
)  # fmt: skip
def test_readings_are_the_release_convolved_with_its_arrival_times(
    delay, share, start, duration, speed
):
    codes = encode(*np.array([1e-3, delay, share * delay]).reshape(3, 1, 1, 1))
    gain, delay, spread = (part.item() / speed for part in decode(codes))
    atlas = Atlas(("a",), np.zeros(1), np.zeros((1, 3)), codes)
    rose = WindRose(np.zeros(1), np.array([speed]), np.ones(1))
    spans = (3600, 3600), (duration, duration), (start, start)
    own = Ensemble(atlas, ("s",), rose, SensorModel(1e-3), 30, 30.0, 1e-3, *spans, model_error=0)
    scenario = own.draw(1, np.random.default_rng(0))
    arrival = gamma(2, delay - np.sqrt(2) * spread, spread / np.sqrt(2))
    times = (np.arange(30 * 600) + 0.5) / 20 - start
    expected = 1e3 * gain * (arrival.cdf(times) - arrival.cdf(times - duration))
    expected = expected.reshape(30, -1).mean(axis=1)
    assert scenario.gas()[0, 0] == pytest.approx(expected, abs=1e-3 / speed)
    assert scenario.peaks()[0].item() == pytest.approx(expected.max(), abs=1e-3 / speed)


def test_a_scenario_agrees_with_a_simulation_in_the_same_wind():
    times = pd.date_range("2024-06-01", periods=4, freq="h", tz="UTC", name="time")
    wind = pd.DataFrame({"wind_speed_m_s": 3.0, "wind_from_deg": 235.0}, times)
    rose = wind.iloc[:1].assign(frequency=1)
    for keys in ({}, {"buildings": town.BUILDINGS, **town.KEYS}):
        own = site(
            EXACT | {"duration_s": 3600}, sensors=town.SENSORS, sources=town.SOURCES,
            wind_rose=rose, wind={"file": wind, "height_m": 10}, **keys,
        )  # fmt: skip
        drawn = tocsin.scenarios(own, 2)
        gas = drawn.gas()[drawn.labels == "West"][0, :, -1]
        simulated = tocsin.simulate(own, "West", rate_kg_h=36).readings.iloc[2].to_numpy()
        assert gas == pytest.approx(simulated, abs=0.15 * simulated.max())
        assert gas.max() > 1


def test_only_sensors_downwind_see_gas_and_winds_follow_the_rose():
    drawn = tocsin.scenarios(site(sources=pad.SOURCES[:1].assign(x_m=0, y_m=0)), 2000)
    loudest = np.array(drawn.sensors)[drawn.gas().max(axis=2).argmax(axis=1)]
    assert set(zip(drawn.from_deg, drawn.speed_m_s, loudest, strict=True)) == {
        (270, 2, "E"),
        (180, 4, "N"),
    }
    assert (drawn.from_deg == 270).mean() == pytest.approx(0.75, abs=0.03)


def test_several_sources_differ_and_add_up():
    drawn = tocsin.scenarios(site({"simultaneous": 3, "noise": 0.01}), 600, start_s=(0, 300))
    table = drawn.to_dataframe()
    assert not table.duplicated(["scenario", "source"]).any()
    assert table.groupby("scenario").size().value_counts().to_numpy() == pytest.approx(200, abs=40)
    assert np.log10(table.rate_kg_h).quantile([0, 0.5, 1]).tolist() == pytest.approx(
        [0, 1, 2], abs=0.1
    )
    alone = 0
    for k in range(3):
        parts = {
            name: getattr(drawn, name)[:, [k]]
            for name in ("source", "rate_kg_h", "start_s", "duration_s")
        }
        alone += type(drawn)(**vars(drawn) | parts).gas()
    np.testing.assert_allclose(drawn.gas(), alone, rtol=1e-5, atol=1e-12)
    assert np.array_equal(drawn.gas([5, 2]), drawn.gas()[:, [5, 2]])


def test_the_sensor_model():
    rng, shape = np.random.default_rng(0), (4000, 2, 50)
    assert SensorModel(0.3).quiet(shape, rng).std() == pytest.approx(0.3, rel=0.01)
    censored = SensorModel(1.0, detection_limit=1.15).quiet(shape, rng)
    assert (censored != 0).mean() == pytest.approx(0.125, abs=0.003)
    drifting = SensorModel(1e-6, drift=0.1).quiet(shape, rng)
    assert drifting[..., [10, 40]].std(axis=(0, 1)) == pytest.approx([1, 4], rel=0.03)
    off = np.isnan(SensorModel(1.0, dropout=0.2).quiet(shape, rng))
    assert off.all(axis=2).mean() == off.mean() == pytest.approx(0.2, abs=0.015)


def test_noise_is_measured_where_there_are_readings():
    wind = pad.weather(48)
    own = pad.site(pad.quiet(wind, noise=0.2), wind)
    assert tocsin.scenarios(own, 1).ensemble.sensor.noise == pytest.approx(0.2, rel=0.35)


def test_a_station_s_speeds_are_brought_to_the_site_s_height(data):
    path = data / "wind-stations" / "indianapolis_rural_1985.sfc"
    low, high = (
        tocsin.scenarios(site(wind_rose=path, wind={"height_m": z}), 300).speed_m_s for z in (3, 30)
    )
    assert high == pytest.approx(low * np.log(30 / 0.03) / np.log(3 / 0.03))
