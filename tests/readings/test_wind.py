import numpy as np
import pandas as pd
import pytest

from tocsin.errors import InputError
from tocsin.readings.wind import WindRose, read_rose, read_wind
from tocsin.site import Site


def read(columns, minutes=(0, 1)):
    times = pd.Timestamp("2024-05-31", tz="UTC") + pd.to_timedelta(minutes, "min")
    return read_wind(pd.DataFrame(columns, times))


def test_directions_average_across_north():
    record = read({"wind_speed_m_s": 2, "wind_from_deg": [355, 5, 15, 90]}, (0, 0, 0, 1))
    assert record.values["wind_from_deg"].tolist() == pytest.approx([5, 90])


def test_calms_are_counted_and_make_no_northern_lobe():
    columns = {"wind_speed_m_s": [0, 0, 0.1, 3], "wind_from_deg": [0, 0, 0, 270]}
    record = read(columns, range(4))
    assert record.values["wind_speed_m_s"].tolist() == [0, 0, 0.1, 3]
    assert "Calm rows (below 0.5 m/s): 3." in record.notes
    rose = WindRose.from_record(record.values)
    assert (rose.from_deg.tolist(), rose.speed_m_s.tolist(), rose.calm) == ([270], [3], 0.75)


def test_missing_marks_are_missing_and_counted():
    columns = {"wind_speed_m_s": [99, 2, -999, 2], "wind_from_deg": [10, 999, 10, 360]}
    record = read(columns, range(4))
    np.testing.assert_array_equal(
        record.values.iloc[:, :2].T, [[np.nan, 2] * 2, [10, np.nan, 10, 0]]
    )
    assert [note[-2] for note in record.notes] == ["2", "1"]


@pytest.mark.parametrize(
    "columns",
    [
        {"Wind Speed (km/h)": 36, "Wind Direction": "wsw", "Temp (°F)": 68, "Pressure (hPa)": 950},
        {"ws_knots": 19.4384, "wd": 247.5, "temp_k": 293.15, "pressure_kpa": 95},
        {"speed_mph": 22.3694, "direction": "247.5°", "temp": 293.15, "pressure": 950},
    ],
)
def test_units_are_converted(columns):
    row = read(columns).values.iloc[0].dropna()
    expected = {"wind_speed_m_s": 10, "wind_from_deg": 247.5, "temp_c": 20, "pressure_pa": 95_000}
    assert row.to_dict() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"wind_speed_m_s": 2, "wind_to_deg": 90}, "needs a column 'wind_from_deg'"),
        ({"wind_speed_m_s": 2, "wind_from_deg": 999}, "no row with a usable"),
    ],
)
def test_refusals(columns, message):
    with pytest.raises(InputError, match=message):
        read(columns)


def test_a_rose_from_frequencies():
    table = {"direction": ["calm", "E", "W"], "speed": [0, 2, 5], "Frequency (%)": [20, 20, 60]}
    rose = read_rose(pd.DataFrame(table))
    assert rose.from_deg.tolist() == [90, 270]
    assert [*rose.frequency, rose.calm] == pytest.approx([0.25, 0.75, 0.2])


def test_a_typical_year_spliced_from_several_years(data):
    path = data / "wind-stations" / "greensboro.csv"
    record = read_wind(path, timezone="-05:00", stamp="end")
    assert (len(record.values), record.interval_s) == (8760, 3600)
    assert record.values.loc["1988-01-01 05:00Z", "wind_speed_m_s"] == 6.2
    for rose in (WindRose.from_record(record.values), read_rose(path)):
        assert rose.calm == pytest.approx(0.12, abs=0.005)
        assert rose.frequency[rose.from_deg == 0].sum() < 0.05


def test_the_site_file_gives_the_unit_of_a_speed_that_names_none():
    def site(header, unit):
        times = pd.date_range("2024-05-31", periods=2, freq="min", tz="UTC")
        wind = pd.DataFrame({header: 36, "direction": 90, "ustar": 0.3}, times)
        return Site.build(wind={"file": wind, "height_m": 2, "unit": unit}, wind_rose=wind)

    for header, unit, m_s in (("speed", "Knots", 18.52), ("WS (kph)", "km/h", 10)):
        own = site(header, unit)
        assert own.wind.values.iloc[0, [0, 4]].tolist() == pytest.approx([m_s, 0.3])
        assert own.wind_rose.speed_m_s == pytest.approx([m_s])
    with pytest.raises(InputError, match="says m/s, but the wind is in mph"):
        site("wind_speed_m_s", "mph")
    with pytest.raises(InputError, match="Did you mean 'knots'"):
        site("speed", "knot")
