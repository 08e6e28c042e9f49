"""Which gauges send the wrong kind of value: running totals for plain ones, or the reverse."""

from collections import deque

import numpy as np

from tocsin.readings.counters import Moves, condemns_all
from tocsin.readings.gauges import gauge_of
from tocsin.watch.store import FOREVER, Samples, Store

BATCH = 200  # readings for each gauge
MARKS = 100
MISTAKEN = "counter mistaken"  # the fact that no gauge is believed

Seen = dict[int, tuple[Moves, float]]  # by gauge: how its values have moved, and the last one


class Kinds:
    """As in a file, a gauge is judged on its whole record.

    A few hours would not do: a rising storm looks like a counter, and a dry spell hides one.
    """

    def __init__(self, store: Store, counter: bool) -> None:
        self._store, self._counter = store, counter
        self._marks: deque[tuple[int, Seen]] = deque(maxlen=MARKS)  # what was seen before a time
        self.wrong: frozenset[str] = frozenset()  # the gauges that are not believed

    @property
    def problem(self) -> str:
        if self._counter:
            return "plain totals, but counter = true"
        return "running totals, but no counter = true"

    def renew(self, since: int, oldest: int) -> bool:
        """Whether `wrong` changes with the readings from `since`, or at first from `oldest`."""
        store, marks = self._store, self._marks
        if marks and since == FOREVER:
            return False
        while marks and marks[-1][0] > since:
            marks.pop()
        start, seen = marks.pop() if marks else (oldest, {})
        for batch in store.batches(start, BATCH * len(store.names)):
            if len(batch.times):
                marks.append((int(batch.times[0]), seen))
                seen = self._after(seen, batch)
        wrong = [
            number
            for number, (moves, _) in seen.items()
            if (moves.plainly_not_running if self._counter else moves.plainly_running)
        ]
        mistaken = bool(wrong) and condemns_all(len(wrong), len(seen))
        if mistaken != bool(store.fact(MISTAKEN)):
            store.remember(MISTAKEN, mistaken)
        before = self.wrong
        self.wrong = frozenset(store.names[number] for number in (seen if mistaken else wrong))
        return self.wrong != before

    def _after(self, before: Seen, batch: Samples) -> Seen:
        seen = dict(before)
        for number, times, read in batch.by_sensor():
            values = gauge_of(times, read, 1.0, False, self._counter).values
            if len(values := values[~np.isnan(values)]):
                moves, last = seen.get(number, (Moves(), 0.0))
                seen[number] = moves + Moves.of(np.append(last, values)), float(values[-1])
        return seen
