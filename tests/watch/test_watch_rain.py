import live
import numpy as np
import pandas as pd
import pytest
import valley
from live import alerts
from watch import reading_rows, settle, until, warning_differences

import tocsin
from tocsin.watch import kinds

RAIN, FLOODS = valley.hourly()
GAUGES, SINCE = valley.SENSORS[:6], "2024-01-01T00:00:00Z"
RULE = {"threshold": {"alpha": 20.0, "beta": 0.5}, "sensors": valley.SENSORS}


def ruled(unit="mm", **keys):
    """20 mm in an hour is a watch, and 30 a warning."""
    readings = {"unit": unit} | keys.pop("readings", {})
    watch = {"interval_s": 3600} | keys.pop("watch", {})
    return tocsin.Site.build(hazard="rain", readings=readings, watch=watch, **RULE | keys)


def dry(hours):
    times = pd.date_range("2024-06-01", periods=hours, freq="h", tz="UTC")
    return pd.DataFrame(0.0, times, valley.SENSORS["id"].tolist())


def same(client, warnings):
    rows, differing, gap = warning_differences(client, warnings)
    return rows > 0 and differing == 0 and gap < 1e-6


@pytest.fixture(scope="module")
def model():
    return tocsin.train(valley.site(RAIN[:17520], FLOODS, sensors=GAUGES), leads_h=[2])


@pytest.mark.parametrize("lead_h", [0, 2])
def test_posted_rain_through_a_restart_gives_the_warnings_of_detect(serve, model, lead_h):
    rain = RAIN[: 17520 + 900].copy()
    rain.iloc[17600:17700, :4] = np.nan
    site = valley.site(rain[:17520], FLOODS, sensors=GAUGES, watch={"lead_h": lead_h})
    late = rain[17900:17910]
    with serve(site, model=model) as client:
        live.send(client, rain[17520:17521])
        assert len(client.get("/warnings").json()) == 5
        live.send(client, rain[17521:18000].drop(late.index))
    with serve(site, model=model) as client:
        live.send(client, rain[18000:])
        live.send(client, late)
        since = pd.Timestamp(SINCE) + pd.Timedelta(hours=lead_h)
        whole = valley.site(rain, FLOODS, sensors=GAUGES)
        expected = tocsin.detect(whole, model=model, since=since, lead_h=lead_h)
        assert same(client, expected)
        raised = np.diff((expected.level[:, -1, 0] > 0) * 1, prepend=0) > 0
        told = [a for a in alerts(client, "rain", None) if a["details"]["zone"] == "all"]
        assert len(told) == raised.sum() > 0


def test_a_replay_of_days_learns_each_year_as_detect_does(serve):
    site = valley.site(valley.RAIN[:"2019-02-28"])
    with serve(site, replay=np.inf, since="2018-11-01") as client:
        settle(client, "finished")
        assert same(client, tocsin.detect(site, since="2018-11-01"))


def test_a_replay_of_field_data_gives_the_warnings_of_detect(serve, data):
    table = pd.read_csv(data / "rio" / "readings-hourly.csv.gz", index_col=0)
    site = tocsin.Site.load(data / "rio" / "site-hourly.toml", readings=table["2018":"2019-04-20"])
    options = {"model": tocsin.train(site, until="2019-03-31", leads_h=[]), "since": "2019-04-01"}
    with serve(site, replay=np.inf, **options) as client:
        settle(client, "finished")
        assert same(client, expected := tocsin.detect(site, **options))
        assert expected.level.max() == 3


def test_a_counter_read_each_quarter_hour_in_inches(serve):
    times = pd.date_range("2024-06-01", periods=41, freq="15min", tz="UTC")
    inches = pd.DataFrame(np.zeros((41, 20)), times, valley.SENSORS["id"].tolist())
    inches.iloc[21:25] = [[0.3], [0.6], [0.2], [0.2]]  # 33 mm from 05:00 to 06:00
    with serve(ruled("in", readings={"counter": True}, watch={"interval_s": 900})) as client:
        live.send(client, inches.cumsum()[:24] + 5)
        assert {row["level"] for row in client.get("/warnings").json()[5:]} == {"none"}
        live.send(client, inches.cumsum()[24:25] + 5)
        last = client.get("/warnings?since=2024-06-01T05:00Z").json()[-1]
        assert (last["time"], last["level"]) == ("2024-06-01T05:00:00+00:00", "warning")
        assert "33 mm in 1 h" in last["drivers"]
        assert len(client.get("/warnings?since=2024-06-01T07:00:00+02:00").json()) == 5


def levels_of(client):
    return {row["level"] for row in client.get("/warnings").json()}


def test_running_totals_are_not_believed_until_the_site_says_counter(serve):
    rain = dry(13)
    rain.iloc[6:9] = 0.5
    counts = rain.cumsum() + 45
    with serve(ruled()) as client:
        live.send(client, counts[:8])
        live.send(client, counts[8:12])
        assert levels_of(client) == {None}
    with serve(ruled()) as client:
        settle(client)
        assert levels_of(client) == {None}
        assert {alert["details"]["level"] for alert in alerts(client, "rain")} == {None}
        health, page = client.get("/health").json(), client.get("/page/state").json()
        assert health["status"] == "degraded"
        assert "running totals" in health["reasons"][0]
        assert any("counter = true under [readings]" in line for line in page["cautions"])
        assert all("running totals" in sensor["state"] for sensor in page["sensors"])
    with serve(ruled(readings={"counter": True})) as client:
        live.send(client, counts[12:])
        assert levels_of(client) - {None} == {"none"}
        assert not alerts(client, "rain")
    with pytest.raises(tocsin.InputError, match="counter = True"), serve(ruled()):
        pass


def test_a_gauge_is_judged_on_its_whole_record(serve, monkeypatch):
    monkeypatch.setattr(kinds, "BATCH", 7)
    rain = dry(100).iloc[:, :3].set_axis(["Counter", "Storm", "Dry"], axis=1)
    rain["Counter"] = 45 + np.minimum(np.arange(100.0), 4)  # and then no rain for days
    rain.iloc[:4, 1] = [3, 2, 1, 0.5]
    rain.iloc[-10:, 1] = [1, 1, 2, 2, 3, 4, 5, 6, 9, 35]
    with serve(ruled(sensors=None)) as client:
        for part in (rain[5:90], rain[:5], rain[90:99], rain[99:]):
            live.send(client, part)
        levels = [row["level"] for row in client.get("/warnings").json()]
        assert (set(levels[:90]), levels[-1]) == ({"none"}, "warning")
        sensors = client.get("/page/state").json()["sensors"]
        assert [sensor["id"] for sensor in sensors if sensor["state"] != "ok"] == ["Counter"]


def test_plain_totals_are_not_believed_as_a_counter(serve):
    rain = dry(24).add(np.tile([9.0, 5, 2], 8), axis=0)
    with serve(ruled(readings={"counter": True})) as client:
        live.send(client, rain)
        assert levels_of(client) == {None}
        assert "plain totals" in client.get("/health").json()["reasons"][0]


def test_an_hourly_gauge_counts_among_faster_ones(serve):
    times = pd.date_range("2024-06-01", periods=120, freq="5min", tz="UTC")
    rain = pd.DataFrame(0.0, times, ["A", "B", "Slow"]).assign(Slow=dry(10).iloc[:, 0])
    rain.loc[times[108], "Slow"] = 35.0
    with serve(ruled(sensors=None, watch={"interval_s": 300})) as client:
        live.send(client, rain[:108])
        live.send(client, rain[108:])
        assert client.get("/warnings").json()[-1]["level"] == "warning"


def test_zones_that_are_gone_leave_no_level_behind(serve):
    rain = dry(4)
    rain.iloc[3, 0] = 40.0
    with serve(ruled()) as client:
        live.send(client, rain.mask(rain > 0))
    with serve(ruled(sensors=None)) as client:
        live.send(client, rain[3:])
        rows = client.get("/warnings?since=2024-06-01T03:00Z").json()
        assert [(row["zone"], row["level"]) for row in rows] == [("all", "warning")]
        assert [alert["headline"][:12] for alert in alerts(client, "rain")] == ["Rain warning"]


def test_a_zone_whose_gauges_fall_silent_is_not_cleared(serve, receiver):
    site, rain = ruled(watch={"webhooks": receiver.url, "alert_from": "warning"}), dry(30)
    north_east = site.zones.holding(*site.sensors[["x_m", "y_m"]].to_numpy().T)[:, 0]
    rain.iloc[5, north_east], rain.iloc[6:, north_east] = 35.0, np.nan
    with serve(site) as client:
        live.send(client, rain[:6])
        live.send(client, rain[6:].fillna(0).loc[:, ~north_east])
        (alert,) = [a for a in alerts(client, "rain") if a["details"]["zone"] == "NE"]
        assert alert["headline"] == "No data: NE"
        assert client.get("/warnings").json()[-5]["level"] is None
        assert any("No rain level for 'NE'" in a["headline"] for a in alerts(client, "fault"))
        first = until(lambda: receiver.messages("rain"))[0]
    assert "<category>Met</category>" in first["cap"]
    assert "<polygon>" in first["cap"]


def test_a_level_falls_only_when_the_gauges_have_had_their_time(serve):
    rain = dry(9)
    rain.iloc[3] = 40.0
    with serve(ruled(threshold={"alpha": 20.0, "beta": 0.5, "longest_h": 1.0})) as client:
        live.send(client, rain[:6])
        live.send(client, rain[6:7].iloc[:, 1:])
        assert {row["level"] for row in client.get("/warnings").json()[-5:]} == {"none"}
        assert len(alerts(client, "rain")) == 5
        live.send(client, rain[7:8].iloc[:, 1:])
        assert not alerts(client, "rain")


def test_an_override_is_in_force_until_lifted_or_overtaken(serve):
    def levels():
        return [(row["level"], row["model_level"]) for row in client.get("/warnings").json()[-5:]]

    def override(zone, level, note="Seen from the bridge", **more):
        return client.post("/overrides", json={"zone": zone, "level": level, "note": note} | more)

    rain = dry(8)
    rain.iloc[6], rain.iloc[7] = 22.0, 40.0
    with serve(ruled()) as client:
        live.send(client, rain[:5])
        assert override("NE", "warning", " ").status_code == 400
        assert "'NE'" in override("NEE", "warning").json()["error"]
        override("NE", "warning").raise_for_status()
    with serve(ruled()) as client:
        live.send(client, rain[5:6])
        assert levels()[:2] == [("warning", "none"), ("none", "none")]
        assert "Seen from the bridge" in alerts(client, "rain")[0]["description"]
        override("NE", None)
        assert not alerts(client, "rain")
        override("NW", "watch", hours=1e-4)
        until(lambda: len(alerts(client, "rain", False)) == 2)
        live.send(client, rain[6:7])
        override("SE", "none")
        assert levels()[2] == ("none", "watch")
        live.send(client, rain[7:])
        assert levels()[2] == ("warning", "warning")


def test_the_forecast_is_read_anew_and_a_broken_one_is_a_fault(serve, tmp_path):
    (path := tmp_path / "forecast.csv").write_text("time,all\nsoon,much\n")
    with serve(ruled(forecast={"file": path}, watch={"lead_h": 1})) as client:
        live.send(client, dry(4))
        assert [a["headline"] for a in alerts(client)] == ["The forecast cannot be read"]
        assert client.get("/warnings").json()[-1]["level"] == "none"
        path.write_text("time,all\n2024-06-01T05:00Z,40\n2024-06-01T06:00Z,0\n")
        live.send(client, dry(5))
        last = client.get("/warnings").json()[-1]
        assert (last["time"], last["level"]) == ("2024-06-01T05:00:00+00:00", "warning")
        assert not alerts(client, "fault")


def test_a_rain_site_that_cannot_give_levels_is_refused(serve, model):
    for site, options, message in (
        (ruled(threshold=None), {}, "need past readings"),
        (valley.site(valley.RAIN[:50], None), {}, "too little earlier rain"),
        (valley.site(), {"model": model}, "totals of 1 h"),
        (live.site(), {"model": model}, "not for a site"),
    ):
        with pytest.raises(tocsin.InputError, match=message), serve(site, **options):
            pass


def test_negative_rain_is_rejected(serve):
    with serve(ruled()) as client:
        reply = client.post("/readings", json=reading_rows(dry(1) - 1))
    assert (reply.status_code, reply.json()["rejected"]) == (422, 20)
