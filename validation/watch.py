"""`tocsin watch` against `detect` on field data, and under SIGKILL. The tests share its parts."""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
from common import DATA

import tocsin
from tocsin.release.events import to_geojson
from tocsin.release.example import write_example
from tocsin.watch import watch

SECRET = "whsec_" + "0123456789abcdef" * 2


def until(condition, timeout_s=180):
    """The first true value of `condition`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.1)
    return value


def client_of(url, **options):
    return httpx.Client(base_url=url, timeout=60, trust_env=False, **{"verify": False} | options)


def settle(client, what="caught_up", timeout_s=180):
    until(lambda: client.get("/health").json()[what], timeout_s)


def reading_rows(values):
    long = values.stack().dropna()
    return [{"time": t.isoformat(), "sensor": s, "value": v} for (t, s), v in long.items()]


def wind_rows(wind):
    rows = wind.dropna(axis=1, how="all").astype(object).where(wind.notna(), None)
    return [{"time": t.isoformat(), **row} for t, row in rows.to_dict("index").items()]


def detected(site):
    """The rows of `events.csv`, as JSON has them."""
    features = json.loads(to_geojson(tocsin.detect(site).to_dataframe()))["features"]
    return [feature["properties"] for feature in features]


def served(client):
    rows = client.get("/events").json()
    return [{k: v for k, v in row.items() if k not in ("open", "acknowledged")} for row in rows]


def warning_differences(client, warnings):
    """The number of rows, of those that differ in a word, and the largest gap in probability."""
    expected, found = warnings.to_dataframe(), pd.DataFrame(client.get("/warnings").json())
    times = expected["time"].dt.date if warnings.network.calendar.daily else expected["time"]
    expected["time"] = times.map(lambda time: time.isoformat())
    expected["issued_at"] = expected["issued_at"].map(pd.Timestamp.isoformat)
    assert len(found) == len(expected)
    words = ["time", "zone", "level", "issued_at", "drivers"]
    differ = found[words].astype("str").fillna("") != expected[words].astype("str").fillna("")
    chances = [table["probability"].astype(float).fillna(-1) for table in (found, expected)]
    return len(found), int(differ.any(axis=1).sum()), float((chances[0] - chances[1]).abs().max())


class Receiver(ThreadingHTTPServer):
    """A webhook on loopback, which keeps what it has taken."""

    def __init__(self):
        self.taken, self.refused, self.status = [], 0, 204
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(length := int(self.headers["content-length"]))
                if (status := receiver.status) >= 300:
                    receiver.refused += 1
                elif len(body) == length:
                    receiver.taken.append((dict(self.headers), body))
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A sender that is killed leaves a broken connection."""

    def messages(self, kind=None):
        found = [json.loads(body)["data"] for _, body in self.taken]
        return [message for message in found if kind in (None, message["kind"])]


def start(site_file, out):
    """The command in a process of its own, and its address."""
    words = [sys.executable, "-m", "tocsin", "watch", site_file, "--port", "0", "--out", out]
    with (out.parent / "log.txt").open("a") as log:
        environment = os.environ | {"TOCSIN_WEBHOOK_SECRET": SECRET}
        process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=log, env=environment)
    with process.stdout:
        return process, process.stdout.readline().split()[-1].decode()


def under_kills(site_file, kills, longest_life_s=4.5):
    """Post the site's record, killing the service at random. Returns what went wrong, by kind."""
    rng, out = np.random.default_rng(0), site_file.with_name("out")
    site = tocsin.Site.load(site_file)
    values, wind = site.readings.values, site.wind.values
    requests = []
    for first in range(0, len(values), 5):
        requests += [("/wind", wind_rows(wind[first : first + 5]))]
        requests += [("/readings", reading_rows(values[first : first + 5]))]
    done, lost, in_flight = 0, 0, 0
    with Receiver() as receiver:
        with site_file.open("a") as stream:
            stream.write(f'\n[watch]\nwebhooks = ["{receiver.url}"]\n')
        for life in range(kills + 1):
            process, url = start(site_file, out)
            client, life_s = client_of(url), rng.uniform(0.1, longest_life_s)
            killer = threading.Timer(life_s if life < kills else 3600, process.kill)
            killer.start()
            pause_s = (
                longest_life_s
                / 2
                * (kills + 1 - life)
                / max(len(requests) - done, 1)
                * (life < kills)
            )
            try:
                while done < len(requests) or life < kills:
                    path, rows = requests[min(done, len(requests) - 1)]
                    client.post(path, json=rows).raise_for_status()
                    done, rest = min(done + 1, len(requests)), time.monotonic() + min(pause_s, 0.2)
                    while time.monotonic() < rest:  # the load: what was sent, sent again
                        client.post(path, json=rows).raise_for_status()
                settle(client)
                until(lambda: not _query(out, "SELECT * FROM outbox"))
                events = served(client)
            except httpx.TransportError:
                assert life < kills
                in_flight += 1
            finally:
                killer.cancel()
                process.kill()
                process.wait()
                client.close()
            lost += _missing(out, requests[:done])
        taken = receiver.messages()
    expected = detected(site)
    wanted = {row["id"] for row in expected if row["status"] != "planned"}
    opened = {
        m["id"]: m["alert"] for m in taken if m["change"] == "opened" and m["kind"] == "release"
    }
    written = {id for (id,) in _query(out, "SELECT id FROM messages")}
    closed = {id for (id,) in _query(out, "SELECT id FROM events WHERE NOT open")}
    print(
        f"{in_flight} kills; {values.count().sum():,} readings; {len(wanted)} releases; "
        f"{len(written)} messages, delivered {len(taken)} times"
    )
    return {
        "acknowledged rows lost": lost,
        "releases with no alert": len(wanted - set(opened.values())),
        "alerts under a second id": len(opened) - len(wanted & set(opened.values())),
        "messages not delivered": len(written - {message["id"] for message in taken}),
        "messages delivered but not on record": len({m["id"] for m in taken} - written),
        "closed events unlike detect's": sum(
            r not in expected for r in events if r["id"] in closed
        ),
    }


def _query(out, sql):
    with closing(sqlite3.connect(f"file:{out / 'watch.db'}?mode=ro", uri=True)) as database:
        return database.execute(sql).fetchall()


def _missing(out, requests):
    sql = "SELECT time, name, value FROM readings JOIN sensors ON sensor = number"
    stored = set(_query(out, sql)) | set(_query(out, "SELECT time, NULL, NULL FROM wind"))
    rows = [row for _, rows in requests for row in rows]
    sent = {(pd.Timestamp(row["time"]).value, row.get("sensor"), row.get("value")) for row in rows}
    return len(sent - stored)


def metec(folder):
    for name in ("site.toml", "site-anywhere.toml"):
        site = tocsin.Site.load(DATA / "metec" / name)
        with (
            watch(site, folder / name, port=0, replay=np.inf) as live,
            client_of(live.url) as client,
        ):
            settle(client, "finished", 900)
            found, alerts = served(client), client.get("/alerts").json()
        expected = detected(site)
        same = sum(one == other for one, other in zip(found, expected, strict=False))
        ids = {alert["id"] for alert in alerts if alert["kind"] == "release"}
        print(
            f"METEC, {name}: {len(found)} rows against detect's {len(expected)}, {same} the same "
            f"in every column; {len(ids)} alerts, {len(ids - {r['id'] for r in expected})} stray"
        )


def rio(folder):
    site = tocsin.Site.load(DATA / "rio" / "site-hourly.toml")
    model = tocsin.train(site, until="2021-12-31")
    for label, options in (
        ("a model, from 2022", {"model": model, "since": "2022-01-01"}),
        ("no model, the whole record", {}),
    ):
        with (
            watch(site, folder / label, port=0, replay=np.inf, **options) as live,
            client_of(live.url) as client,
        ):
            settle(client, "finished", 1800)
            rows, differing, gap = warning_differences(client, tocsin.detect(site, **options))
        print(f"Rio hourly, {label}: {differing} of {rows:,} rows differ; probability by {gap:.1g}")


def kills(folder):
    for what, count in under_kills(write_example(folder / "pad", seed=0), 50).items():
        print(f"  {what}: {count}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (metec, rio, kills)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    for part in [parts[only]] if only else parts.values():
        with tempfile.TemporaryDirectory() as name:
            part(Path(name))
