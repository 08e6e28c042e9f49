"""A site's record through a trained model: an alarm starts the localizer's window."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from tocsin.dispersion.pulses import Singles
from tocsin.errors import InputError
from tocsin.readings.grid import Grid
from tocsin.readings.wind import mean_wind
from tocsin.release.conclude import event_of
from tocsin.release.engine import CLEARING_S
from tocsin.release.events import Event, Finding
from tocsin.release.excess import Excess
from tocsin.release.replay import Events
from tocsin.release.trained.model import GasModel
from tocsin.site import GasSite

CHUNK_VALUES, VOTES = 2**21, 24


def scan(site: GasSite, model: GasModel, excess: Excess) -> Events:
    model.check(site, excess.grid.interval_s)
    values, size, events = excess.values.reindex(columns=list(model.sensors)), model.rows, []
    if values.isna().all(axis=None):
        raise InputError("None of the model's sensors has a reading.")
    if model.censored:
        values = values.mask(values < model.censored, 0.0)
    for _, stretch in values.groupby(np.cumsum(np.diff(values.index, prepend=0) != 1)):
        # Window n ends with row n, so window n + size - 1 starts with it.
        padded = np.pad(
            stretch.to_numpy(np.float32), [(size - 1,) * 2, (0, 0)], constant_values=np.nan
        )
        windows = sliding_window_view(padded, size, axis=0)
        step = max(CHUNK_VALUES // windows[0].size, 1)
        parts = np.split(windows[: len(stretch)], range(step, len(stretch), step))
        alarms = np.flatnonzero(np.concatenate([model.alarms(part) for part in parts]))
        for run in np.split(alarms, np.flatnonzero(np.diff(alarms) > size) + 1):
            if len(run):
                first, last = int(run[0]), int(run[-1])
                if last < len(stretch) - 1:  # the gas has then left the window too
                    last = max(last - size + 1, first)
                own = windows[size - 1 :][first : last + 1]
                events.append(_event(site, model, excess.grid, stretch.index[first], own))
    return replace(excess.events, events=[e for e in events if e.end > excess.events.start])


def _event(site: GasSite, model: GasModel, grid: Grid, first: int, windows: Singles) -> Event:
    """`windows` start at each row of the event. Some of them, which do not overlap, vote."""
    peaks = np.nan_to_num(windows[:, :, 0]).max(axis=0)
    sensors = tuple(np.array(list(model.sensors))[peaks >= min(model.limit, peaks.max())].tolist())
    finding = Finding("undetermined", note=f"The method {model.method} only detects.")
    if model.sources:
        starts = np.arange(0, len(windows), model.rows)
        loud = np.nan_to_num(windows[starts]).max(axis=(1, 2))
        starts = starts[loud >= min(model.limit, loud.max())]
        starts = starts[:: -(-len(starts) // VOTES)]
        winds = np.array([_wind(site, grid, first + row, model.rows) for row in starts.tolist()])
        votes = pd.Series(model.named(windows[starts], winds)).value_counts()
        source, (x, y, _) = str(votes.index[0]), model.sources[votes.index[0]]
        note = (
            f"The choice of {model.method} among the listed sources, in {votes.iloc[0]} of"
            f" {len(starts)} windows. It considers no other place."
        )
        finding = Finding("located", source, x_m=x, y_m=y, note=note)
        if 2 * votes.iloc[0] <= len(starts):
            finding = Finding("undetermined", note="Its windows name different sources.")
    event = event_of(grid, first, first + len(windows) - 1, first, sensors, (finding,))
    vents, clearing = site.planned, pd.Timedelta(seconds=CLEARING_S)
    during = (vents["start"] <= event.start) & (event.end <= vents["end"] + clearing)
    if finding.source in set(vents.loc[during, "source"].dropna()):
        return replace(event, findings=(replace(finding, status="planned"),))
    return event


def _wind(site: GasSite, grid: Grid, first: int, rows: int) -> tuple[float, float]:
    mean = None
    if site.wind and site.design.anemometer:
        since = grid.time(first) - pd.Timedelta(seconds=site.wind.interval_s - 1e-3)
        mean = mean_wind(site.wind.values.loc[since : grid.time(first + rows - 1)])
    return (mean[1], mean[0]) if mean else (np.nan, np.nan)
