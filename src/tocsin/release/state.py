"""The engine's state, and its file."""

import os
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from tocsin.readings.archive import Arrays, Format
from tocsin.readings.baseline import Baseline, Trace
from tocsin.readings.grid import Grid
from tocsin.readings.times import as_index
from tocsin.readings.wind import WIND_COLUMNS
from tocsin.release.conclude import Told
from tocsin.release.history import History
from tocsin.release.pieces import Cutter, Piece
from tocsin.release.prior import Bias
from tocsin.release.tracks import Track
from tocsin.site import GasSite

FORMAT = Format("tocsin-engine", 1, "an engine's state")


@dataclass
class State:
    """All that changes as the engine runs."""

    history: History
    baseline: Baseline
    cutter: Cutter
    pending: pd.DataFrame  # readings of the last row, which may not be complete
    tracks: list[Track] = field(default_factory=list)
    bias: Bias = field(default_factory=Bias)
    told: list[Told] = field(default_factory=list)
    spans: dict[str, list[int]] = field(default_factory=dict)  # rows of test gas, by sensor

    @classmethod
    def new(
        cls, site: GasSite, sensors: tuple[str, ...], interval_s: float, wind_interval_s: float
    ) -> "State":
        """The grid's origin stands in until the first reading sets it."""
        grid = Grid.fitting(pd.Timestamp(0), interval_s)
        baseline = Baseline(len(sensors), grid.interval_s, site.false_alarms_per_year, site.unit)
        no_rows, no_times = np.empty((0, len(sensors))), as_index(np.empty(0, np.int64))
        trace = baseline.step(0, no_rows, no_rows > 0)
        wind = pd.DataFrame(index=no_times, columns=list(WIND_COLUMNS), dtype=float)
        history = History(grid, sensors, wind_interval_s, 0, trace, wind)
        return cls(
            history,
            baseline,
            Cutter(grid, site.false_alarms_per_year),
            pd.DataFrame(no_rows, no_times, list(sensors)),
        )


def widen_state(state: State, fresh: State) -> State:
    """`state` with the sensors of `fresh`, which include its own."""
    history, sensors = state.history, fresh.history.sensors
    own = pd.Index(sensors).get_indexer(pd.Index(history.sensors))
    for new, old in zip(fresh.baseline.state, state.baseline.state, strict=True):
        new[np.append(own, -1)[: len(old)]] = old  # the network's channel, if any, is the last
    parts = []
    for old in vars(history.trace).values():
        parts.append(np.full((len(old), len(sensors)), np.nan if old.dtype.kind == "f" else 0))
        parts[-1] = parts[-1].astype(old.dtype)
        parts[-1][:, own] = old
    return replace(
        state,
        history=replace(history, sensors=sensors, trace=Trace(*parts)),
        baseline=fresh.baseline,
        cutter=replace(state.cutter, live=own[state.cutter.live].tolist()),
        pending=state.pending.reindex(columns=list(sensors)),
    )


def write_state(path: str | os.PathLike[str], options: dict[str, Any], state: State) -> None:
    history = state.history
    facts = {
        "options": options,
        "first": history.first,
        "cutter": asdict(state.cutter),
        "tracks": [asdict(track) for track in state.tracks],
        "told": [asdict(told) for told in state.told],
        "spans": state.spans,
    }
    arrays: dict[str, Any] = {
        "bias": [state.bias.mean, state.bias.variance],
        **state.baseline.state._asdict(),
        **vars(history.trace),
    }
    for name, table in (("wind", history.wind), ("pending", state.pending)):
        arrays |= {name: table.to_numpy(float), f"{name}_times": table.index.to_numpy("M8[ns]")}
    FORMAT.write(path, facts, arrays)


def restore_state(state: State, facts: dict[str, Any], arrays: Arrays) -> None:
    """Into a new state that was made with the same options."""
    history = state.history

    def table(name: str, like: pd.DataFrame) -> pd.DataFrame:
        times = as_index(arrays[f"{name}_times"].view(np.int64))
        return pd.DataFrame(arrays[name], times, like.columns)

    for name, array in state.baseline.state._asdict().items():
        array[...] = arrays[name]
    cutter = facts["cutter"]
    history.grid, history.first = Grid(**cutter["grid"]), facts["first"]
    history.trace = Trace(**{name: arrays[name] for name in vars(history.trace)})
    history.wind, state.pending = table("wind", history.wind), table("pending", state.pending)
    piece = cutter["piece"] and Piece(**cutter["piece"])
    learned = {name: cutter[name] for name in ("glitches", "confirmed", "live")}
    state.cutter = replace(state.cutter, grid=history.grid, piece=piece, **learned)
    state.tracks = [
        Track(track["alarm"], [Piece(**piece) for piece in track["pieces"]], track["planned"])
        for track in facts["tracks"]
    ]
    state.bias, state.spans = Bias(*arrays["bias"]), facts["spans"]
    state.told = [Told(**told) for told in facts["told"]]
