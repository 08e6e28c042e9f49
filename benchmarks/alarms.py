"""The delay from sending the last reading of a release to its webhook, among 1,000 sensors."""

import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import sites
from client import connected, post

SENSORS, ALARMS = 1000, 50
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


def delays(ask, names, rng):
    """Each release follows a gap that ends the last, which is being located meanwhile."""
    for first in range(700, 700 + 400 * ALARMS, 400):
        pair = (int(rng.integers(SENSORS - 1)) + np.arange(2)).tolist()
        for number in range(first, first + 4):
            for path, body in sites.minute(rng, names, number, pair if number == first + 3 else ()):
                sent = time.perf_counter()
                ask(path, body)
        alert, received = opened.get(timeout=60)
        assert alert == f"E{sites.START + pd.Timedelta(minutes=first + 4):%Y%m%dT%H%MZ}"
        yield received - sent


def measure(folder, hook):
    rng, site = np.random.default_rng(0), folder / "site.toml"
    sites.live(folder, rng, SENSORS)
    site.write_text(site.read_text() + f'watch.webhooks = "http://127.0.0.1:{hook.server_port}/"\n')
    with subprocess.Popen(
        [sys.executable, "-m", "tocsin", "watch", site, "--port", "0", "--out", folder],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"TOCSIN_WEBHOOK_SECRET": "0123" * 8},
        text=True,
    ) as process:
        try:
            post(url := process.stdout.readline().split()[-1], folder)
            with connected(url) as ask:
                return list(delays(ask, pd.read_csv(folder / "sensors.csv")["id"].tolist(), rng))
        finally:
            process.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, ThreadingHTTPServer(("127.0.0.1", 0), Hook) as hook:
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        seconds = measure(Path(name), hook)
        hook.shutdown()
    print(
        f"From the last reading to the webhook, {SENSORS:,} sensors, {ALARMS} alarms: "
        f"median {np.median(seconds):.2f} s, slowest {max(seconds):.2f} s"
    )
