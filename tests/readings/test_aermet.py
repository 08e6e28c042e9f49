import numpy as np
import pandas as pd
import pytest

from tocsin import InputError, Site
from tocsin.readings import aermet
from tocsin.readings.wind import read_rose, read_wind

HEADER = "   41.500N   87.500W     UA_ID: 1  SF_ID: 2  OS_ID:      VERSION: 22112  CCVR_Sub\n"


def hour(number, speed=4.0, direction=270.0, height=10.0, length=-8888.0, day="21  7  1 182"):
    return (
        f"{day} {number:2} 80.0 0.400 1.200 0.005 900. 600. {length} 0.1000 1.00 0.20 {speed} "
        f"{direction} {height} 293.15 2.0 0 0.00 55. 990. 3 ADJ-SFC NoSubs\n"
    )


def written(folder, *rows, name="station.sfc"):
    (folder / name).write_text(HEADER + "".join(rows))
    return folder / name


@pytest.mark.parametrize("stamp", ["start", "end"])
def test_hours_end_at_their_stamp_in_standard_time_even_in_summer(tmp_path, stamp):
    path = written(tmp_path, hour(1), hour(24, length=50.0), name="station.txt")
    record = read_wind(path, timezone="America/Chicago", stamp=stamp)
    starts = pd.to_datetime(["2021-07-01 00:00-06:00", "2021-07-01 23:00-06:00"])
    assert (list(record.values.index), record.interval_s) == (list(starts), 3600)
    expected = [
        [4, 270, np.nan, -8888, 0.4, 900, 20, 99e3],
        [4, 270, np.nan, 50, 0.4, 600, 20, 99e3],
    ]
    np.testing.assert_allclose(record.values, expected)


def test_calms_are_no_north_wind_and_gaps_are_no_calms(tmp_path):
    rows = hour(1), hour(2, 0.0, 0.0), hour(3, 999.0, 999.0, -9.0, -99999.0), hour(4, 2.0, 999.0)
    path = written(tmp_path, *rows)
    values = read_wind(path, timezone="-06:00").values
    np.testing.assert_array_equal(values["wind_speed_m_s"], [4, 0, np.nan, 2])
    assert values[["wind_from_deg", "obukhov_m"]].count().tolist() == [1, 3]
    rose = read_rose(path)
    assert (rose.from_deg.tolist(), rose.calm, rose.height_m) == ([270], 0.5, 10)


def test_speeds_are_brought_to_one_height(tmp_path):
    path = written(tmp_path, hour(1), hour(2), hour(3, speed=6.0, height=100.0))
    assert read_rose(path).speed_m_s == pytest.approx([4])  # ln(100) / ln(1000) of 6
    site = Site.build(wind={"file": path, "height_m": 1, "timezone": "-06:00"})
    assert site.wind.values["wind_speed_m_s"].tolist() == pytest.approx([2, 2, 2])


def test_years_may_be_joined_or_in_a_glob(tmp_path):
    written(tmp_path, hour(24, day="99 12 31 365"), HEADER, hour(1, day="00 1 1 1"), name="a.SFC")
    written(tmp_path, hour(2, day="2000 1 1 1"), name="b.SFC")
    times = read_wind(tmp_path / "*.SFC", timezone="-06:00").values.index
    assert list(times) == list(pd.date_range("2000-01-01 05:00Z", periods=3, freq="h"))


@pytest.mark.parametrize(
    ("row", "timezone", "message"),
    [
        (hour(2), None, "local standard time. Give the station's zone"),
        (hour(2), "UTC", "longitude -87.5, which UTC cannot be"),
        (hour(2)[:60], "-06:00", "line 3 has 13 fields"),
        (hour(0), "-06:00", "line 3, column 'hour'"),
        (hour(2, day="21 2 30 61"), "-06:00", "not a day of its month"),
        (hour(2, speed="fast"), "-06:00", "'fast' is not a number"),
        (hour(2, height=-9.0), "-06:00", "gives no wind at 10 m"),
    ],
)
def test_refusals(tmp_path, row, timezone, message):
    with pytest.raises(InputError, match=message):
        read_wind(written(tmp_path, hour(1), row), timezone=timezone)


def test_the_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(aermet, "MAX_BYTES", 250)
    with pytest.raises(InputError, match="Use a part of it"):
        read_rose(written(tmp_path, hour(1), hour(2)))


def test_a_published_file(data):
    path = data / "wind-stations" / "indianapolis_rural_1985.sfc"
    values = read_wind(path, timezone="America/Indiana/Indianapolis").values
    assert len(values) == 672
    assert values.loc["1985-09-15 05:00Z"].iloc[:2].tolist() == [3.6, 74]
    assert values["pressure_pa"].isna().all()  # this version has other fields at the end
    unstable = values.index[values["obukhov_m"] < 0].tz_convert("-05:00")
    assert np.mean(unstable.hour + 0.5) == pytest.approx(12.7, abs=0.5)  # the sun's noon there
    rose = read_rose(path)
    assert (rose.height_m, rose.calm) == (7, 31 / 672)  # 27 of speed 0, and 4 below 0.5 m/s at 7 m


def test_a_stations_rose_is_the_count_of_its_hours(data):
    path = data / "wind-stations" / "greensboro.csv"
    hours, rose = pd.read_csv(path).query("wind_speed_m_s >= 0.5"), read_rose(path)
    counted = (hours["wind_from_deg"] % 360).value_counts(normalize=True).to_dict()
    shares = pd.Series(rose.frequency).groupby(rose.from_deg).sum().to_dict()
    assert shares == pytest.approx(counted)
    assert rose.frequency @ rose.speed_m_s == pytest.approx(hours["wind_speed_m_s"].mean())
    assert rose.height_m is None
