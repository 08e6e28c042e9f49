import live
import numpy as np
import pad
import pandas as pd
import pytest
from live import LEAK, QUIET, WIND, alerts, send
from watch import detected, reading_rows, served, settle, until, wind_rows

import tocsin
from tocsin.cli import main
from tocsin.release import engine as engine_module
from tocsin.release.example import SITE
from tocsin.watch import gas, health

ORIGIN = {"lon": 11.0, "lat": 44.0}


def steps(*spans, hours=7, sensors=("E", "N")):
    """Quiet readings, with 5 ppm more between these minutes."""
    values = pad.quiet(pad.weather(hours)).round(3)
    for first, stop in spans:
        values.loc[values.index[first:stop], list(sensors)] += 5
    return values


def test_shuffled_and_repeated_readings_through_a_restart_give_the_events_of_detect(
    serve, receiver
):
    site = live.site({"webhooks": receiver.url, "interval_s": None})
    rng, rows = np.random.default_rng(0), reading_rows(LEAK)
    order = np.argsort(np.arange(len(rows)) + rng.uniform(0, 8 * 6, len(rows)))  # by six minutes
    batches = [[rows[k] for k in part] for part in np.array_split(order, 30)]
    with serve(site) as client:
        client.post("/wind", json=wind_rows(WIND))
        for batch in batches[:13]:
            client.post("/readings", json=batch)
        settle(client)
        (going,) = client.get("/events").json()
        assert (going["open"], going["source"]) == (True, "A")
        client.post(f"/alerts/{going['id']}/acknowledge", json={"note": "On my way"})
    with serve(site) as client:
        for batch in batches[10:]:
            client.post("/readings", json=batch)
        settle(client)
        until(lambda: receiver.messages("release")[-1]["change"] == "cleared")
        (expected,) = detected(pad.site(LEAK, WIND, origin=ORIGIN))
        assert served(client) == [expected | {"id": going["id"]}]
        assert client.get("/events").json()[0]["acknowledged"]
    messages = {message["id"]: message for message in receiver.messages("release")}.values()
    assert {message["alert"] for message in messages} == {going["id"]}
    assert [message["change"] for message in messages].count("opened") == 1


def test_a_replay_of_field_data_gives_the_events_of_detect(serve, data):
    path = data / "metec" / "site.toml"
    site = tocsin.Site.load(path, readings=tocsin.Site.load(path).readings.values[:1300])
    with serve(site, replay=np.inf) as client:
        settle(client, "finished")
        assert served(client) == detected(site) != []
        assert client.post("/readings", json=[]).status_code == 409
        latest = client.get("/alerts.atom").text.split('href="')[2].split('"')[0]
        assert "<status>Exercise</status>" in client.get(latest).text


def test_the_alarm_needs_neither_a_later_reading_nor_the_engine(serve, monkeypatch):
    monkeypatch.setattr(gas.GasJudge, "_locate", lambda _: False)
    values = steps((60, 61))[:61]
    with serve(live.bare()) as client:
        client.post("/readings", json=reading_rows(values[:60]))
        client.post("/readings", json=reading_rows(values[60:][["E", "N"]]))
        assert [a["id"] for a in until(lambda: alerts(client, "release"))] == ["E20240601T0101Z"]


def test_a_late_reading_that_moves_the_alarm_does_not_raise_a_second(serve):
    values = steps((60, 70), sensors=["E"])
    with serve(live.bare()) as client:
        send(client, values[:66].drop(values.index[60:62]))
        assert [alert["id"] for alert in alerts(client, "release")] == ["E20240601T0104Z"]
        send(client, values[60:])
        until(lambda: not alerts(client, "release"))
        (event,) = client.get("/events").json()
        assert (event["id"], event["detected_at"]) == (
            "E20240601T0104Z",
            "2024-06-01T01:02:00+00:00",
        )
        assert len(alerts(client, "release", None)) == 1


def test_an_alarm_that_the_rest_of_the_readings_undo_is_cancelled(serve, receiver):
    """Two samples of a minute are high, and its others come late and bring the mean back."""
    times = pd.date_range(pad.START, periods=90 * 6, freq="10s")
    values = pd.DataFrame(np.random.default_rng(0).normal(2, 0.03, (540, 2)), times, ["E", "N"])
    values.iloc[365] += 5
    values.iloc[360:365] -= 1
    with serve(live.bare(interval_s=10, webhooks=receiver.url)) as client:
        send(client, values[:366].drop(times[360:365]))
        assert alerts(client, "release")
        send(client, values[360:])
        until(lambda: not client.get("/events").json())
        until(lambda: receiver.messages("release")[-1]["change"] == "withdrawn")
    assert "<msgType>Cancel</msgType>" in receiver.messages("release")[-1]["cap"]


def test_part_of_a_minute_is_not_judged_as_the_minute(serve):
    times = pd.date_range(pad.START, periods=61 * 12, freq="5s")
    values = pd.DataFrame(np.random.default_rng(0).normal(2, 0.1, (732, 2)), times, ["E", "N"])
    values.iloc[720:] += 5
    with serve(live.bare(interval_s=5)) as client:
        send(client, values[:731])
        assert not client.get("/events").json()
        send(client, values[731:])
        assert [alert["id"] for alert in alerts(client, "release")] == ["E20240601T0101Z"]


def test_gas_after_a_pause_needs_acknowledging_again(serve):
    values = steps((60, 65), (150, 155))
    with serve(live.bare()) as client:
        send(client, values[:140])
        (alert,) = alerts(client, "release")
        assert "No sensor has seen it since" in alert["description"]
        client.post(f"/alerts/{alert['id']}/acknowledge", json={})
        send(client, values[140:153])
        assert any(not alert["acknowledged"] for alert in alerts(client, "release"))


def test_an_event_whose_sensors_fall_silent_ends_with_no_all_clear(serve, receiver):
    values = steps((60, 70))
    values.loc[values.index[70] :, ["E", "N"]] = np.nan
    with serve(live.bare(webhooks=receiver.url)) as client:
        send(client, values)
        until(lambda: receiver.messages("release") and not alerts(client, "release"))
        last = until(lambda: [m for m in receiver.messages("release") if m["change"] == "closed"])
        assert "AllClear" not in last[0]["cap"]
        assert "silent or faulty: 'E', 'N'" in last[0]["description"]
        assert "Silent: 'E', 'N'." in until(lambda: alerts(client, "fault"))[0]["description"]
        assert client.get("/page/state").json()["tone"] == "unknown"


def test_stuck_and_late_sensors_and_missing_wind_are_alerts(serve):
    values = QUIET.copy()
    values.loc[values.index[100] :, "W"] = 2.0
    values.loc[values.index[-30] :, "S"] = np.nan
    with serve(live.site()) as client:
        send(client, values, WIND[:100])
        assert send(client, QUIET[-14:-13][["S"]])["late"] == 1
        text = lambda: " ".join(a["headline"] + a["description"] for a in alerts(client, "fault"))  # noqa: E731
        until(lambda: "Too late to be judged: 'S'" in text())
        assert "Stuck: 'W'" in text()
        assert "No wind is arriving" in text()


def test_a_dead_feed_is_an_alert_which_old_readings_do_not_end(serve):
    with serve(live.bare(silent_s=1.5)) as client:
        send(client, QUIET[:20])
        until(lambda: any("No readings" in a["headline"] for a in alerts(client)))
        assert send(client, QUIET[:20])["repeated"] == 160
        assert "not an all clear" in client.get("/page/state").json()["headline"]
        assert client.get("/health").json()["status"] == "degraded"
        client.post("/readings", json=reading_rows(QUIET[20:21]))
        until(
            lambda: any("Mended: No readings" in a["headline"] for a in alerts(client, None, False))
        )


def test_an_engine_that_fails_is_an_alert_and_the_alarm_still_sounds(serve, monkeypatch):
    monkeypatch.setattr(health, "GRACE_S", 0.2)
    with serve(live.bare()) as client:
        with monkeypatch.context() as patch:
            patch.setattr(engine_module, "conclude", lambda *_: 1 / 0)
            client.post("/readings", json=reading_rows(steps((60, 70))))
            assert "ZeroDivisionError" in until(lambda: alerts(client, "fault"))[0]["description"]
            assert alerts(client, "release")
        until(lambda: not alerts(client))
        assert [event["open"] for event in client.get("/events").json()] == [False]


def test_planned_venting_is_an_event_and_no_alert(serve):
    planned = pd.DataFrame({"start": [pad.at(1.9)], "end": [pad.at(3.1)], "source": ["A"]})
    with serve(live.site(planned=planned)) as client:
        send(client, LEAK[:150], WIND[:150])
        assert [event["status"] for event in client.get("/events").json()] == ["planned"]
        assert not alerts(client, "release", None)


def test_the_rolling_mean_rate_opens_and_closes_its_alert(serve):
    limits = [{"rate_kg_h": 0.3, "hours": 2}, {"rate_kg_h": 10, "hours": 2}]
    with serve(live.site({"limits": limits})) as client:
        send(client, LEAK[:200], WIND)
        (alert,), (event,) = alerts(client, "limit"), client.get("/events").json()
        assert alert["details"]["rate_kg_h"] == pytest.approx(event["mass_kg"] / 2, rel=0.05)
        assert 0.75 < alert["details"]["rate_kg_h"] < 3  # 3 kg were let out in the two hours
        send(client, LEAK[200:330])
        assert not alerts(client, "limit")


def test_stamps_at_the_end_of_the_interval_and_an_export_that_detect_reads(serve, tmp_path):
    keys = SITE.replace('planned = "planned.csv"', 'decimal = ","')
    keys = keys.replace('unit = "ppm"', 'unit = "ppm"\nstamp = "end"')
    keys = keys.replace("height_m = 3", 'height_m = 2\nstamp = "end"\nunit = "knots"')
    for folder in (tmp_path, tmp_path / "export"):
        folder.mkdir(exist_ok=True)
        pad.SENSORS.to_csv(folder / "sensors.csv", index=False, decimal=",")
        pad.SOURCES.to_csv(folder / "sources.csv", index=False, decimal=",")
    (path := tmp_path / "site.toml").write_text(keys.replace("\nfile =", "\n# file ="))
    (exported := tmp_path / "export" / "site.toml").write_text(keys)
    with serve(tocsin.Site.load(path)) as client:
        client.post("/wind", json=wind_rows(WIND.shift(freq="min")))
        client.post("/readings", json=reading_rows(LEAK.shift(freq="min")))
        until(lambda: [event for event in client.get("/events").json() if not event["open"]])
        words = ["watch", str(path), "--out", str(tmp_path / "out"), "--export"]
        assert main([*words, str(exported.parent)]) == 0
        site = tocsin.Site.load(exported)
        assert np.array_equal(site.readings.values[LEAK.columns], LEAK)
        assert site.readings.values.index[0] == pad.START
        assert served(client) == detected(site)
    assert pd.read_csv(exported.with_name("events.csv"))["source"].tolist() == ["A"]


def test_a_sensor_that_joins_leaves_the_others_their_baselines():
    values, site = steps((100, 110)), live.bare()
    engine = tocsin.Engine(site, sensors=["N", "W", "E"], interval_s=60)
    engine.step(values[:102][["N", "W", "E"]])
    before = engine.open_events()
    engine.add_sensors(["NE", "A"])
    assert engine.open_events() == before
    (event,) = engine.step(values[102:][["N", "W", "E", "NE"]])
    assert (event.id, event.sensors, event.end) == (before[0].id, ("E", "N"), values.index[110])
