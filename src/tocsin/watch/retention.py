"""Forgetting what is older than `keep_days`. Events and operators' notes are kept."""

import time

from tocsin.readings.times import DAY
from tocsin.watch.store import NEVER, Store

BATCH = 50_000  # readings in one write, so that others need not wait long


def prune(store: Store, keep_days: float, now: int, needed_since: int) -> bool:
    """Whether there is more to forget. `now` is the data's clock."""
    kept = int(keep_days * DAY)
    before = max(min(now - kept, needed_since), NEVER)
    until = min(before, max(store.first_reading(NEVER, BATCH), store.first_reading(NEVER) + 1))
    with store.write():
        store.change("DELETE FROM readings WHERE time < ?", until)
        store.change("DELETE FROM wind WHERE time < ?", until)
        store.change("DELETE FROM warnings WHERE issued < ?", until)
        store.change("DELETE FROM alerts WHERE NOT open AND changed < ?", time.time_ns() - kept)
    return until < before
