"""Files as loggers, weather services and statistics programs write them."""

import pandas as pd
import pytest

from tocsin import InputError, Site
from tocsin.readings.record import read_readings
from tocsin.readings.tables import read_table
from tocsin.readings.wind import read_rose, read_wind

TOA5 = """"TOA5","Pad","CR1000X","1234","CR1000X.Std.05","CPU:pad.CR1X","4321","Minute"
"TIMESTAMP","RECORD","S1_Avg","AirTC_Avg","WS_ms_S_WVT","WindDir_D1_WVT","WindDir_SD1_WVT","Raw"
"TS","RN","ppm","Deg C","meters/second","Deg","Deg","mV"
"","","Avg","Avg","WVc","WVc","WVc","Smp"
"2024-05-31 12:01:00",0,2.1,21.5,3.5,270,12,410
"2024-05-31 12:02:00",1,"NAN",21.6,3.6,275,14,415
"""
SERVICE = """latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation
43.8,11.2,50.0,0,GMT,GMT

time,wind_speed_100m (km/h),wind_speed_10m (km/h),wind_direction_100m (°),wind_direction_10m (°)
2024-05-31T00:00,36,18,100,90
2024-05-31T01:00,36,18,100,90
"""


@pytest.fixture
def saved(tmp_path):
    def saved(text):
        (tmp_path / "log.dat").write_text(text, encoding="utf-8")
        return tmp_path / "log.dat"

    return saved


def test_one_campbell_file_gives_both_the_gas_and_the_wind(saved):
    path = saved(TOA5)
    assert list(read_readings(path, timezone="UTC").values) == ["S1_Avg"]
    gas = read_readings(path, timezone="UTC", unit="ppm", sensors=["S1"]).values
    assert gas.dropna().to_dict("list") == {"S1": [2.1]}
    assert read_wind(path, timezone="UTC").values.iloc[0].dropna().to_dict() == {
        "wind_speed_m_s": 3.5,
        "wind_from_deg": 270,
        "sigma_theta_deg": 12,
        "temp_c": 21.5,
    }


@pytest.mark.parametrize("unit", ["mV", "ppm-m", "%LEL"])
def test_a_sensor_in_a_unit_that_is_no_concentration_is_refused(saved, unit):
    with pytest.raises(InputError, match=f"'Raw' is in '{unit}'"):
        read_readings(saved(TOA5.replace("mV", unit)), timezone="UTC", sensors=["S1", "Raw"])


def test_a_height_in_a_header_is_the_roses_and_must_be_the_sites(saved):
    path = saved(SERVICE)
    rose = read_rose(path)
    assert (*rose.speed_m_s, *rose.from_deg, rose.height_m) == (5, 90, 10)
    high = Site.build(timezone="UTC", wind={"file": path, "height_m": 100}).wind.values
    assert high.iloc[0, :2].tolist() == [10, 100]
    with pytest.raises(InputError, match="Set height_m = 10 "):
        Site.build(timezone="UTC", wind={"file": path, "height_m": 2}).describe()


def test_a_rose_says_which_unit_it_assumed():
    rose = read_rose(pd.DataFrame({"wspd": [10], "wdir": [90]}))
    (note,) = rose.notes
    assert note == "'wspd' names no unit, and is read as m/s. If it is not, set unit under [wind]."


def test_a_midnight_written_as_a_date_among_hours_is_midnight(saved):
    path = saved("time,A\n2024-01-01 23:00,1\n2024-01-02,2\n2024-01-02 01:00,0\n")
    section = {"file": path, "unit": "mm", "stamp": "end"}
    rain = Site.build(hazard="rain", timezone="UTC", readings=section).readings.to_dataframe()
    assert dict(zip(rain.index.hour, rain["A"], strict=True)) == {22: 1, 23: 2, 0: 0}


def test_a_first_row_with_a_gap_is_not_a_row_of_units(saved):
    assert read_table(saved("id,v\nNorth,n/a\nSouth,1\n"), ["id"]).text("id") == ["North", "South"]
