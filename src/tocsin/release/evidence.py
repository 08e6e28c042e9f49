"""The readings of an event as five-minute means, with the response that should explain them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tocsin.dispersion.models import Dispersion, any_wind, knows_mass, unit_mass
from tocsin.dispersion.response import Floats, Ints, Response
from tocsin.dispersion.surface import wind_known
from tocsin.readings.quality import hits_of
from tocsin.release.history import History

BLOCK_S = 300.0
MAX_BLOCKS = 60  # more would add time, not knowledge: the model's errors do not average out


@dataclass(frozen=True, eq=False)
class Evidence:
    """Arrays are [block, sensor] in the readings' unit, for sensors with a position."""

    sensors: list[str]
    rows: Ints  # [block, (first, stop)] on the engine's grid
    excess: Floats  # NaN where there is no reading
    noise: Floats
    limit: Floats
    wind: pd.DataFrame  # the rows of `response`
    response: Response | None  # None where the wind is unknown
    origin: int  # the engine's row at which `response` starts
    unit_mass: Floats  # [block], kg/m3 in one unit
    length_s: float  # of a usual block
    emitting: tuple[float, float] = -1e9, 1e9  # from and to, in the rows of `response`


def lead_rows(history: History, dispersion: Dispersion) -> int:
    """Rows of wind that matter before the first reading."""
    return history.grid.rows_in(dispersion.flight_s)


def gather(
    history: History,
    dispersion: Dispersion,
    first: int,
    included: NDArray[np.bool_],
    block_s: float = BLOCK_S,
) -> Evidence | None:
    """From the `included` rows, counted from `first`. None if no placed sensor read anything."""
    site, grid, stop = dispersion.site, history.grid, first + len(included)
    assert site.sensors is not None
    trace = history.rows(first, stop)
    placed = np.isin(history.sensors, site.sensors.index)
    origin = first - lead_rows(history, dispersion)
    wind = history.wind_rows(origin, stop)
    if not dispersion.needs_wind:
        wind = any_wind(wind)
    windy = wind_known(wind)[first - origin :]
    included = included & np.isfinite(trace.excess[:, placed]).any(axis=1)
    hits = included & hits_of(trace.flags)[:, placed].any(axis=1)
    # A few hits with wind say more than many without.
    has_wind = bool((windy & (hits if hits.any() else included)).any())
    rows = np.flatnonzero(included & windy if has_wind else included)
    if not len(rows):
        return None

    size = grid.rows_in(block_s)
    starts = np.flatnonzero(np.r_[True, (np.diff(rows) > 1) | (np.diff(rows // size) > 0)])
    counts = np.diff(np.r_[starts, len(rows)])
    present = np.isfinite(trace.excess[rows]) & placed
    seen = np.add.reduceat(present, starts, dtype=int)
    kept = _thinned(np.add.reduceat(hits[rows], starts) > 0)
    used = (2 * seen >= counts[:, None])[kept].any(axis=0)
    if not used.any():
        return None

    def means(values: NDArray[np.float32]) -> Floats:
        total = np.add.reduceat(np.where(present, values[rows], 0), starts, dtype=float)
        return (total / np.where(2 * seen >= counts[:, None], seen, np.nan))[kept][:, used]

    blocks = first + np.column_stack([rows[starts], rows[starts] + counts])[kept]
    sensors = [name for name, use in zip(history.sensors, used, strict=True) if use]
    mass = unit_mass(site, wind) if knows_mass(site) else np.ones(len(wind))
    response = None
    if has_wind:
        response = dispersion.response(wind, grid.interval_s, sensors, history.wind_interval_s)
    return Evidence(
        sensors,
        blocks,
        means(trace.excess),
        means(trace.noise),
        means(trace.limit),
        wind=wind,
        response=response,
        origin=origin,
        unit_mass=mass[blocks[:, 0] - origin],
        length_s=float(counts[kept].mean()) * grid.interval_s,
    )


def _thinned(hit: NDArray[np.bool_]) -> Ints:
    """At most `MAX_BLOCKS` blocks, evenly spread, of which rare hits get up to half."""
    loud, quiet = np.flatnonzero(hit), np.flatnonzero(~hit)
    share = max(MAX_BLOCKS // 2, round(MAX_BLOCKS * len(loud) / len(hit)), MAX_BLOCKS - len(quiet))
    loud = _spread(loud, share)
    return np.asarray(np.union1d(loud, _spread(quiet, MAX_BLOCKS - len(loud))))


def _spread(indices: Ints, most: int) -> Ints:
    count = min(most, len(indices))
    return indices.take(((np.arange(count) + 0.5) * len(indices) / max(count, 1)).astype(int))
