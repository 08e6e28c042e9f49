"""An engine, fed from the store."""

import copy
import tempfile
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from tocsin.readings.record import Record
from tocsin.readings.steps import commonest
from tocsin.readings.times import MINUTE, SECOND, as_index
from tocsin.release.engine import Engine
from tocsin.release.events import Event
from tocsin.site import GasSite
from tocsin.watch.store import FOREVER, NEVER, Store

BATCH = 50_000  # readings
WIND_LEAD = 300 * MINUTE  # longer than any gas takes to arrive


class Feed:
    """Starts from the checkpoint, if there is one. `options` are the engine's."""

    def __init__(self, kind: type[Engine], site: GasSite, store: Store, **options: Any) -> None:
        self._site, self._store, self.judged = site, store, NEVER
        self._step = step = round(options["interval_s"] * SECOND)
        section = site.settings.readings
        self._shift = step * (section is not None and section.stamp == "end")
        sensors = options.pop("sensors")
        if saved := store.query("SELECT judged, engine FROM checkpoint"):
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder) / "checkpoint").write_bytes(saved[0][1])
                self.engine, self.judged = kind.load(site, path, **options), saved[0][0]
        else:
            self.engine = kind(site, sensors=sensors, **options)
        with store.write():
            if (phase := store.fact("phase")) is None:
                phases = next(store.batches(NEVER, 5000)).times % step
                phase = commonest(phases)
                store.remember("phase", phase := phase * bool(np.mean(phases == phase) > 0.5))
        self._phase: int = phase  # of the stamps within an interval, if most share one

    def advance(self, due: int) -> tuple[list[Event], bool]:
        """Judge a batch of the readings before `due`: what has closed, and whether more is due."""
        if due == NEVER or (due := self._edge(due)) <= self.judged:
            return [], False
        until = min(due, self._batch_end())
        readings, wind = self._records(until)
        self.engine.add_sensors(list(readings.values.columns))
        events = self.engine.step(readings, wind)
        self.judged = until
        return events, until < due

    def peek(self, horizon: int) -> list[Event]:
        """The events as they stand with the readings that are not yet due."""
        readings, wind = self._records(min(self._edge(horizon), self._batch_end(40)))
        self.engine.add_sensors(list(readings.values.columns))
        values = readings.values
        if self._step < MINUTE and len(values):
            # A minute's first samples are noisier than the mean that the thresholds are for.
            middles = values.index.astype("int64").to_numpy() + self._step // 2
            last = middles[len(values) - 1 - values.notna().to_numpy()[::-1].argmax(axis=0)]
            values = values.where(middles[:, None] // MINUTE < (last + self._step) // MINUTE)
        return self.engine.open_events(Record(values, readings.interval_s), wind)

    def twin(self) -> Self:
        twin = copy.copy(self)
        twin.engine = self.engine.twin()
        return twin

    def checkpoint(self) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            self.engine.save(path := Path(folder) / "checkpoint")
            return path.read_bytes()

    def wind(self, since: int, until: int) -> pd.DataFrame:
        """By the start of each row, as are the two times."""
        section = self._site.settings.wind
        ends = section is not None and section.stamp == "end"
        shift = round(self.engine.wind_interval_s * SECOND) * ends
        wind = self._store.wind(since + shift, until + shift)
        return wind.set_axis(pd.DatetimeIndex(wind.index) - pd.Timedelta(shift))

    def _batch_end(self, batches: int = 1) -> int:
        first = self._store.first_reading(self.judged)
        last = self._store.first_reading(self.judged, batches * BATCH)
        return FOREVER if last == FOREVER else self._edge(max(last, first + self._step + MINUTE))

    def _edge(self, time: int) -> int:
        """The last border between the stamps of two of the engine's rows, up to that time."""
        stamp, half = self._snapped(time), self._step // 2
        if self._step < MINUTE:
            stamp -= (stamp - self._shift + half) % MINUTE // self._step * self._step
        return int(stamp - half)

    def _snapped(self, times: Any) -> Any:
        return (times - self._phase + self._step // 2) // self._step * self._step + self._phase

    def _records(self, until: int) -> tuple[Record, Record | None]:
        engine = self.engine
        times, numbers, values = self._store.readings(self.judged, until)
        starts, row = np.unique(self._snapped(times) - self._shift, return_inverse=True)
        sensors, column = np.unique(numbers, return_inverse=True)
        shape, cell = (len(starts), len(sensors)), row * len(sensors) + column
        sums, counts = (np.bincount(cell, own, shape[0] * shape[1]) for own in (values, None))
        means = (sums / np.where(counts, counts, np.nan)).reshape(shape)
        names = pd.Index([self._store.names[sensor] for sensor in sensors], dtype="str")
        readings = Record(pd.DataFrame(means, as_index(starts), names), engine.interval_s)
        if engine.dispersion is None or not len(starts):
            return readings, None
        had = engine.state.history.wind.index
        since = had[-1].value + 1 if len(had) else int(starts[0]) - WIND_LEAD
        wind = self.wind(since, int(starts[-1]) + self._step)
        return readings, Record(wind, engine.wind_interval_s)
