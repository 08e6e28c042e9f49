"""`tocsin watch` on loopback: readings stored, the delay to an alarm, and memory over a month."""

import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

START = pd.Timestamp("2025-01-01", tz="UTC")
SENSORS, BATCH, ALARMS = 1000, 100, 100
SITE = """\
hazard = "release"
gas = "methane"
sensors = "sensors.csv"
readings = {{ unit = "ppm"{readings} }}
wind = {{ height_m = 3{wind} }}

[watch]
interval_s = 60
"""
rng = np.random.default_rng(0)


def write_site(folder, places, files=False):
    folder.mkdir()
    ids = pd.Index([f"S{number}" for number in range(len(places))], name="id")
    pd.DataFrame({"x_m": places.real, "y_m": places.imag, "z_m": 2}, ids).to_csv(
        folder / "sensors.csv"
    )
    named = {name: f', file = "{name}.csv"' * files for name in ("readings", "wind")}
    (folder / "site.toml").write_text(SITE.format(**named))
    return folder / "site.toml"


@contextmanager
def running(site, *options):
    """The process, and a function that asks it something."""
    words = [sys.executable, "-m", "tocsin", "watch", site, "--port", "0", "--out", site.parent]
    environment = os.environ | {"TOCSIN_WEBHOOK_SECRET": "0123" * 8}
    with subprocess.Popen(
        [*words, *options], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
    ) as process:
        try:
            connection = HTTPConnection(
                "127.0.0.1", int(process.stdout.readline().split(b":")[-1][:-2])
            )

            def ask(path, body=None):
                headers = {"Content-Type": "application/json"}
                connection.request("POST" if body else "GET", path, body, headers)
                reply = connection.getresponse()
                assert reply.status == 200
                return json.loads(reply.read())

            yield psutil.Process(process.pid), ask
        finally:
            process.kill()


def minute(number, raised=()):
    """One minute's batches. The raised sensors come in the last."""
    stamp = (START + pd.Timedelta(minutes=number)).isoformat()
    values = rng.normal(2, 0.03, SENSORS).round(4)
    values[list(raised)] += 5
    order = sorted(range(SENSORS), key=raised.__contains__)
    rows = [{"time": stamp, "sensor": f"S{k}", "value": values[k]} for k in order]
    wind = {"time": stamp, "wind_speed_m_s": 3, "wind_from_deg": 270}
    batches = [json.dumps(rows[k : k + BATCH]).encode() for k in range(0, SENSORS, BATCH)]
    return json.dumps([wind]).encode(), batches


def storing_and_alarms(folder):
    site = write_site(folder, (np.arange(SENSORS) % 40 + 1j * (np.arange(SENSORS) // 40)) * 25)
    opened = queue.Queue()

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if message["type"] == "release.opened":
                opened.put((message["data"]["alert"], time.perf_counter()))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    hook = ThreadingHTTPServer(("127.0.0.1", 0), Hook)
    threading.Thread(target=hook.serve_forever, daemon=True).start()
    site.write_text(site.read_text() + f'webhooks = "http://127.0.0.1:{hook.server_port}/"\n')
    minutes = [minute(number) for number in range(300)]
    with running(site) as (process, ask):
        began, cpu_s, stored = time.perf_counter(), sum(process.cpu_times()[:2]), 0
        for wind, batches in minutes:
            ask("/wind", wind)
            stored += sum(ask("/readings", batch)["accepted"] for batch in batches)
        took_s, cpu_s = time.perf_counter() - began, sum(process.cpu_times()[:2]) - cpu_s
        print(
            f"Stored, one client, batches of {BATCH}: {stored / took_s:,.0f} readings a second "
            f"({stored / cpu_s:,.0f} for each second of CPU, with detection)",
            flush=True,
        )
        # Each release follows a gap that ends the last, which is being located meanwhile.
        delays = []
        for first in range(700, 700 + 400 * ALARMS, 400):
            pair = int(rng.integers(SENSORS - 1)) + np.arange(2)
            for number in range(first, first + 4):
                wind, batches = minute(number, pair.tolist() if number == first + 3 else ())
                ask("/wind", wind)
                for batch in batches:
                    sent = time.perf_counter()
                    ask("/readings", batch)
            id, received = opened.get(timeout=60)
            assert id == f"E{START + pd.Timedelta(minutes=first + 4):%Y%m%dT%H%MZ}"
            delays.append(received - sent)
        median, high = np.quantile(delays, [0.5, 0.99])
        print(
            f"From sending the last reading to the webhook, {SENSORS:,} sensors, {ALARMS} alarms: "
            f"median {median:.2f} s, 99th percentile {high:.2f} s",
            flush=True,
        )


def month(folder):
    """Twenty sensors in a ring, and a two-hour leak at its middle every other day."""
    ring = np.exp(2j * np.pi * np.arange(20) / 20)
    site = write_site(folder, 60 * ring, files=True)
    times = pd.date_range(START, periods=30 * 1440, freq="min", name="time")
    bearing = np.cumsum(rng.normal(0.5, 4, len(times))) % 360
    wind = pd.DataFrame({"wind_speed_m_s": 3.0, "wind_from_deg": bearing.round()}, times)
    off = np.angle(ring / np.exp(1j * np.radians(270 - bearing))[:, None])
    leaking = (np.arange(len(times)) % 2880 // 120 == 6)[:, None]
    values = rng.normal(2, 0.03, off.shape) + 4 * leaking * np.exp(-0.5 * (off / 0.15) ** 2)
    pd.DataFrame(values.round(3), times).add_prefix("S").to_csv(folder / "readings.csv")
    wind.to_csv(folder / "wind.csv")
    with running(site, "--replay", "inf") as (process, ask):
        days, began = {}, time.perf_counter()
        while not ask("/health")["finished"]:
            clock = ask("/page/state")["clock"] or START.timestamp()
            days[(clock - START.timestamp()) / 86400] = process.memory_info().rss / 2**20
            time.sleep(0.2)
        events = len({row["id"] for row in ask("/events")})
    memory = pd.Series(days)
    weeks = ", ".join(f"{mb:.0f}" for mb in memory.groupby(memory.index // 7.5).max())
    took_s = time.perf_counter() - began
    print(f"A month replayed in {took_s:.0f} s, {events} events. Peak MB by quarter: {weeks}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        month(Path(name) / "month")  # first, since it compiles the numerical code
        storing_and_alarms(Path(name) / "network")
