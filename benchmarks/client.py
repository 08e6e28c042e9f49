"""Talking to `tocsin watch` on loopback."""

import json
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit


@contextmanager
def connected(url):
    """A function that gets a path, or posts a body to it."""
    with closing(HTTPConnection(urlsplit(url).netloc)) as connection:

        def ask(path, body=None):
            headers = {"Content-Type": "application/json"}
            connection.request("POST" if body else "GET", path, body and body.encode(), headers)
            reply = connection.getresponse()
            answer = json.load(reply)
            assert reply.status == 200, answer
            return answer

        yield ask


def post(url, folder):
    """Send the site's requests one after another. Every reading must be stored."""
    with connected(url) as ask, (folder / "posts.jsonl").open() as lines:
        for path, body in map(json.loads, lines):
            assert ask(path, body)["accepted"] == body.count("{")


def await_replay(url, _):
    with connected(url) as ask:
        while not ask("/health")["finished"]:
            time.sleep(0.1)
