import resource
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import live
import pad
import pytest
from live import LEAK, QUIET, WIND, alerts, metric, send
from watch import reading_rows, under_kills, until

import tocsin
from tocsin.site.example import write_site
from tocsin.watch import gas, service

SITE = """\
hazard = "release"
gas = "methane"
sensors = "sensors.csv"
sources = "sources.csv"
readings = { file = "readings.csv", unit = "ppm" }
wind = { file = "wind.csv", height_m = 2 }
"""


def test_kills_lose_nothing_and_raise_nothing_twice(tmp_path):
    tables = {"sensors": pad.SENSORS, "sources": pad.SOURCES, "readings": LEAK, "wind": WIND}
    faults = under_kills(write_site(tmp_path / "pad", SITE, tables), kills=2, longest_life_s=1.5)
    assert faults == dict.fromkeys(faults, 0)


def test_a_write_that_fails_is_refused_and_then_taken(serve):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    with serve(live.bare()) as client:
        send(client, LEAK[:100])
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, usual[1]))
        try:
            reply = client.post("/readings", json=reading_rows(LEAK[100:200]))
            assert (reply.status_code, client.get("/health").status_code) == (507, 503)
            assert "cannot be written" in str(client.get("/page/state").json()["cautions"])
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        until(lambda: client.get("/health").status_code == 200)
        assert send(client, LEAK[100:200])["accepted"] == 800
        assert alerts(client, "release")


def test_a_disk_that_is_nearly_full_still_has_room_to_say_so(
    serve, receiver, monkeypatch, tmp_path
):
    disk = shutil.disk_usage(tmp_path)
    with serve(live.bare(webhooks=receiver.url)) as client:
        with monkeypatch.context() as patch:
            patch.setattr(shutil, "disk_usage", lambda _: disk._replace(free=2**20))
            assert client.post("/readings", json=reading_rows(QUIET[:5])).status_code == 507
            assert until(receiver.messages)[0]["headline"] == "Readings cannot be stored"
        until(lambda: receiver.messages()[-1]["change"] == "closed")
        assert send(client, QUIET[:5])["accepted"] == 40


def test_old_readings_are_forgotten_and_events_are_not(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(service, "PRUNE_S", 0.0)
    monkeypatch.setattr(gas, "CHECKPOINT_S", 0.0)
    with serve(live.bare(keep_days=1)) as client:
        send(client, LEAK)
        send(client, QUIET.shift(freq="2D"))
        with closing(sqlite3.connect(tmp_path / "out" / "watch.db")) as database:
            until(lambda: database.execute("SELECT count(*) FROM readings").fetchone() == (3360,))
        assert client.get("/events").json()
        assert "keep_days" in client.post("/readings", json=reading_rows(LEAK[:1])).text


def test_a_database_of_version_1_goes_on(serve, receiver, tmp_path):
    """It was left with an open event, which was acknowledged and not yet delivered."""
    (tmp_path / "out").mkdir()
    shutil.copyfile(Path(__file__).with_name("watch-1.db"), tmp_path / "out" / "watch.db")
    with serve(live.bare(webhooks=receiver.url, keep_days=36_500)) as client:
        (event,) = client.get("/events").json()
        assert (event["id"], event["open"], event["acknowledged"]) == (
            "E20240601T0101Z",
            True,
            True,
        )
        assert send(client, QUIET[80:][["E", "N"]])["accepted"] == 680
        until(lambda: not alerts(client, "release"))
        until(lambda: metric(client, "outbox_messages webhook 1") == 0)
        assert client.get("/events").json()[0]["end"] == "2024-06-01T01:10:00+00:00"
    changes = [(m["alert"], m["change"]) for m in receiver.messages("release")]
    assert (changes[0], changes[-1]) == ((event["id"], "opened"), (event["id"], "cleared"))


def test_a_database_that_cannot_serve_is_refused_and_left_as_it_is(serve, tmp_path):
    def refused(site, message):
        with pytest.raises(tocsin.InputError, match=message), serve(site):
            pass

    path = tmp_path / "out" / "watch.db"
    with serve(live.bare()) as client:
        send(client, QUIET[:20])
        refused(live.bare(), "Another tocsin watch")
    refused(live.site(readings={"unit": "ppb"}), "unit = ppm")
    refused(live.bare(interval_s=10), "interval_s = 60")
    for pragma, message in (("user_version = 2", "later version"), ("application_id = 1", "not a")):
        with closing(sqlite3.connect(path)) as database:
            database.execute(f"PRAGMA {pragma}")
        refused(live.bare(), message)
    path.write_text(text := "These are my notes.\n" * 50)
    refused(live.bare(), "not a database")
    assert path.read_text() == text
