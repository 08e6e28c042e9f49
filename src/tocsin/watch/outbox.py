"""Delivery, at least once, and in order within each alert."""

import json
import logging
import time

import httpx

from tocsin.watch.channels import Channel
from tocsin.watch.store import Store

FIRST_WAIT_S, LONGEST_WAIT_S = 1.0, 120.0
log = logging.getLogger(__name__)


class Courier:
    """For one channel. A message that is refused holds up only those of its own alert."""

    def __init__(self, store: Store, name: str, channel: Channel) -> None:
        self._store, self.name, self._channel = store, name, channel
        self._retries: dict[int, tuple[int, float]] = {}  # attempts so far, and when to try again
        self._delivered: set[int] = set()  # and not yet struck off, for want of room on disk
        self.fault: str | None = None

    def step(self) -> bool:
        waiting = self._store.query(
            "SELECT min(message) FROM outbox JOIN messages ON number = message WHERE channel = ? "
            "GROUP BY alert",
            self.name,
        )
        self._retries = {number: self._retries.get(number, (0, 0.0)) for (number,) in waiting}
        due = [(tried, n) for n, (tried, at) in self._retries.items() if at <= time.monotonic()]
        if not due:
            self.fault = self.fault if waiting else None
            return False
        tried, number = min(due)
        if number not in self._delivered:
            body = self._store.one("SELECT body FROM messages WHERE number = ?", number)
            try:
                self._channel(json.loads(body))
            except (OSError, ValueError, httpx.HTTPError, httpx.InvalidURL) as error:
                wait_s = min(FIRST_WAIT_S * 2 ** min(tried, 20), LONGEST_WAIT_S)
                self._retries[number] = tried + 1, time.monotonic() + wait_s
                why = str(error) or type(error).__name__
                fault = f"Alerts are not reaching {self.name}: {why}."
                if fault != self.fault:
                    log.warning("%s", fault)
                self.fault = fault
                return False
            self._delivered.add(number)
        sql = "DELETE FROM outbox WHERE channel = ? AND message = ?"
        self._store.change(sql, self.name, number)
        self._delivered.remove(number)
        return True
