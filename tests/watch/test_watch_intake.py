import json
import math
from contextlib import closing
from datetime import UTC, datetime

import live
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from live import QUIET, metric, send
from watch import reading_rows, until

import tocsin
from tocsin.readings.calendar import HOUR
from tocsin.readings.times import MINUTE
from tocsin.watch.clock import Clock
from tocsin.watch.follow import Follower
from tocsin.watch.intake import Intake
from tocsin.watch.rows import Spelling, reading_of, wind_of
from tocsin.watch.store import FOREVER, NEVER, Store

T = "2024-06-01T00:00:00Z"
START = pd.Timestamp(T).value
ROME = Spelling("Europe/Rome", (), False, lambda: None)


@pytest.fixture
def intake(tmp_path):
    site, store = live.site(timezone="Europe/Rome"), Store(tmp_path / "watch.db")
    yield Intake(site, site.settings.watch, store, list(QUIET.columns), 60)
    store.close()


def stored(intake):
    times, sensors, values = intake.store.readings(NEVER, FOREVER)
    names = [intake.store.names[sensor] for sensor in sensors]
    return set(zip(((times - START) // MINUTE).tolist(), names, values.tolist(), strict=True))


def test_bad_rows_are_named_and_the_good_ones_beside_them_kept(serve):
    rows = [
        {"time": T, "sensor": "E", "value": 2.0},
        {"time": "yesterday", "sensor": "E", "value": 2.0},
        {"time": T, "sensor": "NEE", "value": 2.0},
        {"time": T, "sensor": "N", "value": "high"},
        {"time": T, "sensor": "N", "value": True},
        {"time": "2099-01-01T00:00:00Z", "sensor": "N", "value": 2.0},
        {"time": "2024-06-01T00:00:00", "sensor": "N", "value": 2.0},
        [T, "N", 2.0],
        {"time": T, "sensor": "E", "value": 9.0},
        {"time": T, "sensor": "e ", "value": 2},
        {"time": T, "sensor": "S", "value": -999},
        {"time": START // 10**6, "sensor": "W", "value": 1.5},
    ]
    with serve(live.site()) as client:
        receipt = client.post("/readings", json=rows).json()
        assert [receipt[name] for name in ("accepted", "repeated", "missing")] == [2, 1, 1]
        hints = "not a time", "'NE'", "not a number", "not a number", "future", "no UTC offset"
        for row, hint in enumerate([*hints, "an object", "has the value 2"], 1):
            assert receipt["problems"][row - 1]["row"] == row
            assert hint in receipt["problems"][row - 1]["problem"]
        assert client.post("/readings", json=rows[1:3]).status_code == 422
        assert metric(client, "rows_total rejected") == 10
        wind = [{"time": T, "wind_speed_m_s": speed, "wind_from_deg": 9} for speed in (99, "x", 3)]
        receipt = client.post("/wind", json=wind).json()
        assert [receipt[name] for name in ("missing", "rejected", "accepted")] == [1, 1, 1]


def test_one_stamp_far_ahead_does_not_move_the_clock(serve):
    with serve(live.bare()) as client:
        send(client, QUIET[:30])
        send(client, QUIET[30:31].shift(freq="300D"))
        assert metric(client, "clock_timestamp_seconds") == QUIET.index[29].timestamp()
    with serve(live.bare()) as client:
        assert send(client, QUIET[30:40])["late"] == 0
        assert metric(client, "clock_timestamp_seconds") == QUIET.index[39].timestamp()


@given(st.integers(1, 5), st.integers(0, 19), st.integers(90, 10**6), st.booleans())
def test_the_clock_ignores_a_stray_wherever_it_comes(count, at, ahead, from_all):
    clock, names = Clock(60, 600), list("abcde")[:count]
    for minute in range(22):
        if minute == at:
            clock.hear((START + (at + ahead) * MINUTE, n) for n in names[: None if from_all else 1])
        clock.hear((START + minute * MINUTE, name) for name in names)
        clock.tick()
        assert clock.now is None or clock.now <= START + minute * MINUTE
    assert clock.now == START + 21 * MINUTE


def test_the_clock_follows_most_sensors_across_an_outage():
    clock = Clock(60, 600)
    for minute in (0, 1, 2, 5000, 5001):
        stamps = [(START + minute * MINUTE, name) for name in "ab"]
        clock.hear([*stamps, (START + (minute + 120) * MINUTE, "wrong zone")])
        clock.tick()
    assert clock.now == START + 5001 * MINUTE


@given(st.datetimes(datetime(1990, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC)))
def test_times_are_read_as_pandas_reads_them(time):
    local = pd.Timestamp(time).tz_convert("Europe/Rome")
    assert ROME.time(local.isoformat()) == local.value
    near = Spelling("Europe/Rome", (), False, lambda: local.value - MINUTE)
    assert near.time(local.tz_localize(None).isoformat()) == local.value


def test_the_hours_at_which_clocks_change():
    first, second = (pd.Timestamp(f"2024-10-27T02:30+0{hours}:00").value for hours in (2, 1))
    for time in (first, second):
        spelling = Spelling("Europe/Rome", (), False, lambda time=time: time - MINUTE)
        assert spelling.time("2024-10-27 02:30") == time
    with pytest.raises(tocsin.InputError, match="does not exist"):
        ROME.time("2024-03-31 02:30")


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just(T)
KEYS = st.sampled_from(["time", "sensor", "value", "wind_speed_m_s", "wind_from_deg"])


@given(SCALARS | st.dictionaries(KEYS, SCALARS | st.lists(SCALARS), min_size=3))
def test_any_row_is_read_or_refused_in_words(row):
    for parse in (reading_of, wind_of):
        try:
            time, *rest = parse(row, ROME)
        except tocsin.InputError as error:
            message = str(error)
        else:
            message = "."
            assert abs(time) < 2**63
            assert not np.isinf(rest[-1]).any()
        assert message[-1] in ".?"


def test_values_come_back_from_the_store_as_they_went_in(intake):
    values = np.random.default_rng(0).lognormal(0, 8, 2000).tolist()
    rows = [{"time": START // 10**9 + k, "sensor": "E", "value": v} for k, v in enumerate(values)]
    intake.post_readings(json.loads(json.dumps(rows)))
    assert intake.store.readings(NEVER, FOREVER).values == pytest.approx(values, rel=1e-15)
    assert intake.post_readings(rows).repeated == 2000


def follow(intake, path, wind=False):
    """As after a restart."""
    follower = Follower(intake, path, wind)
    while follower.step():
        pass


def test_a_growing_file_is_followed_by_whole_lines_and_through_rotation(intake, tmp_path, caplog):
    path = tmp_path / "logger.csv"
    path.write_text("Logger 7\ntime,E,N\n")
    follow(intake, path)
    with path.open("a") as stream:
        stream.write("2024-06-01 02:00,1,2\n2024-06-01 02:01,oops,4\n2024-06-01 02:02,5,6\n")
        stream.write("2024-06-01 02:03,7,8,9\n2024-06-01 02:04,1,1")
        stream.flush()
        follow(intake, path)
        assert stored(intake) == {(0, "E", 1), (0, "N", 2), (2, "E", 5), (2, "N", 6)}
        assert "logger.csv, line 4: column 'E': 'oops' is not a number" in caplog.text
        assert "logger.csv, line 6: has more cells" in caplog.text
        stream.write("2.5\n")
    follow(intake, path)
    assert (4, "N", 12.5) in stored(intake)
    assert intake.tally["repeated"] == 0
    rows = "".join(f"2024-06-01 02:{minute};W;3,5\n" for minute in range(10, 30))
    path.write_text(f"time;sensor;value\n{rows}")
    follow(intake, path)
    assert {(10, "W", 3.5), (29, "W", 3.5)} < stored(intake)


def test_a_followed_file_keeps_its_row_of_units(intake, tmp_path):
    path = tmp_path / "wind.csv"
    path.write_text(f"time,wind_speed,wind_dir\nUTC,km/h,deg\n{T},36,90\n")
    follow(intake, path, wind=True)
    path.write_text(path.read_text() + "2024-06-01T00:01:00Z,18,80\n")
    follow(intake, path, wind=True)
    assert intake.store.wind(NEVER, FOREVER)["wind_speed_m_s"].tolist() == pytest.approx([10, 5])


def test_earlier_lines_settle_the_spelling_of_a_followed_file(intake, tmp_path):
    (path := tmp_path / "logger.csv").write_text("time;E\n31/05/2024 02:00;1,9\n")
    follow(intake, path)
    path.write_text("time;E\n01/06/2024 02:00;1,934\n")
    follow(intake, path)
    assert stored(intake) == {(-1440, "E", 1.9), (0, "E", 1.934)}


def test_followed_wind_goes_on_through_the_hour_that_comes_twice(intake, tmp_path):
    (path := tmp_path / "wind.csv").write_text("time,wind_speed,wind_dir\n")
    times = pd.date_range("2024-10-27 00:50", periods=3, freq="10min", tz="UTC")
    for time in times:
        intake.clock.advance(time.value - MINUTE)
        path.write_text(f"{path.read_text()}{time.tz_convert('Europe/Rome'):%F %R},3,90\n")
        follow(intake, path, wind=True)
    assert list(intake.store.wind(NEVER, FOREVER).index) == list(times)


@pytest.mark.parametrize(
    ("at_once", "stamp"), [(1, "start"), (7, "start"), (99, "start"), (7, "end")]
)
def test_a_followed_agency_file_gives_the_totals_of_the_whole_file(tmp_path, at_once, stamp):
    """The station goes from 15 to 5 minutes, and then misses one total."""
    minutes = [*range(15, 241, 15), *range(245, 361, 5)]
    lines = [
        f"02/03/2016,{m // 60:02}:{m % 60:02}:00,,{'ND' if m <= 240 or m == 330 else 0.2},{m % 7}\n"
        for m in minutes
    ]
    (path := tmp_path / "Vidigal" / "2016.csv").parent.mkdir()
    path.write_text("Dia,Hora,HBV,05 min,15 min\n")
    gauges = pd.DataFrame({"id": ["Vidigal", "Urca"], "x_m": [0, 900], "y_m": 0})
    readings = {"file": path, "unit": "mm", "stamp": stamp}
    site = tocsin.Site.build(hazard="rain", sensors=gauges, readings=readings, watch={})
    with closing(Store(tmp_path / "watch.db")) as store:
        intake = Intake(site, site.settings.watch, store, ["Vidigal", "Urca"], 900)
        for first in range(0, len(lines), at_once):
            path.write_text(path.read_text() + "".join(lines[first : first + at_once]))
            follow(intake, path)
        times, _, values = store.readings(NEVER, FOREVER)
    followed = pd.Series(values).groupby((times - (stamp == "end")) // HOUR).sum()
    whole = site.readings.to_dataframe()["Vidigal"]
    assert list(followed.index * HOUR) == list(whole.index.as_unit("ns").astype("int64"))
    assert list(whole) == pytest.approx([*followed[:5], np.nan], nan_ok=True)
    assert followed.iloc[5] == pytest.approx(2.2)


def test_the_service_waits_for_a_followed_file(serve, tmp_path):
    path = tmp_path / "later.csv"
    with serve(live.bare(follow=path)) as client:
        until(lambda: metric(client, "fault following later.csv"))
        assert math.isnan(metric(client, "clock_timestamp_seconds"))
        pd.DataFrame(reading_rows(QUIET[:5])).to_csv(path, index=False)
        until(lambda: metric(client, "rows_total accepted") == 40)
        until(lambda: not metric(client, "fault following later.csv"))
