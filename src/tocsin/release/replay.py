"""A site's own files, played through the engine."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd
from tqdm import tqdm

from tocsin.dispersion.models import Dispersion
from tocsin.dispersion.workers import Workers
from tocsin.errors import InputError
from tocsin.readings.baseline import Trace
from tocsin.readings.grid import Grid
from tocsin.readings.health import PLOTTED_VALUES, Log
from tocsin.readings.record import Record
from tocsin.release.engine import CHUNK_VALUES, Engine
from tocsin.release.events import Event, to_dataframe, to_geojson
from tocsin.site import GasSite

WARM_UP = pd.Timedelta(days=3)  # read before `since`, for the baselines


@dataclass(frozen=True, eq=False)
class Events:
    """The events of a site between two times, and how its sensors fared."""

    site: GasSite
    events: list[Event]
    start: pd.Timestamp
    end: pd.Timestamp
    log: Log = field(repr=False)
    dispersion: Dispersion | None = field(repr=False)

    def __iter__(self) -> Iterator[Event]:
        return iter(self.events)

    def __len__(self) -> int:
        return len(self.events)

    def __getitem__(self, index: int) -> Event:
        return self.events[index]

    def to_dataframe(self) -> pd.DataFrame:
        """A row per source per event: the table of `events.csv`."""
        return to_dataframe(self.events, self.site.frame)

    def to_geojson(self) -> str:
        return to_geojson(self.to_dataframe())

    @cached_property
    def health(self) -> pd.DataFrame:
        """A row per sensor."""
        listed = () if self.site.sensors is None else self.site.sensors.index
        return self.log.health([s for s in listed if s not in self.log.sensors], self.start)

    def observed(self) -> pd.DataFrame:
        """The start and end of each span in which some sensor was reading."""
        record = self.site.readings
        times = record.values.loc[self.start : self.end].notna().any(axis=1)
        starts = times.index[times.to_numpy() & (times.index < self.end)]
        step = pd.Timedelta(seconds=record.interval_s)
        spans = pd.Series(starts).groupby((pd.Series(starts).diff() > 1.5 * step).cumsum())
        return pd.DataFrame({"start": spans.first(), "end": spans.last() + step})


def replay(
    site: GasSite,
    since: pd.Timestamp | None,
    until: pd.Timestamp | None,
    dispersion: str | None,
    seed: int,
    workers: Workers,
    on_trace: Callable[[Grid, int, Trace], None] | None = None,
) -> Events:
    engine = Engine(site, dispersion=dispersion, seed=seed, **vars(workers))
    record = site.readings
    times = pd.DatetimeIndex(record.values.index)
    step = pd.Timedelta(seconds=record.interval_s)
    first = 0 if since is None else int(times.searchsorted(since - WARM_UP))
    stop = len(times) if until is None else int(times.searchsorted(until - step, side="right"))
    start = max(since or times[0], times[0])
    if not record.values.iloc[int(times.searchsorted(start)) : stop].notna().any(axis=None):
        raise InputError(
            f"There are no readings in that period. They run from {times[0]:%Y-%m-%d %H:%M} to "
            f"{times[-1]:%Y-%m-%d %H:%M} UTC."
        )
    rows = (stop - first) * min(record.interval_s / engine.state.history.grid.interval_s, 1)
    log = Log(engine.sensors, max(round(rows * max(len(engine.sensors), 8) / PLOTTED_VALUES), 1))

    def traced(grid: Grid, first: int, trace: Trace) -> None:
        for listener in filter(None, (log.add, on_trace)):
            listener(grid, first, trace)

    engine.on_trace = traced

    events, wind_done = [], 0
    size = min(max((stop - first) // 20, 500), CHUNK_VALUES // len(engine.sensors))
    batches = range(first, stop, size)
    for row in tqdm(
        batches, "Detecting", disable=not workers.progress or None, delay=1, leave=False
    ):
        batch, wind = record.values.iloc[row : min(row + size, stop)], None
        if site.wind is not None:
            wind_stop = int(site.wind.values.index.searchsorted(batch.index[-1] + step))
            wind = Record(site.wind.values.iloc[wind_done:wind_stop], site.wind.interval_s)
            wind_done = wind_stop
        events += engine.step(Record(batch, record.interval_s), wind)
    events = [event for event in events + engine.finish() if event.end > start]
    events.sort(key=lambda event: (event.start, event.id))
    return Events(site, events, start, times[stop - 1] + step, log, engine.dispersion)
