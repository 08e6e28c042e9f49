"""A site's readings above their baselines, for methods that work on whole windows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tocsin.dispersion.workers import Workers
from tocsin.readings.baseline import Trace
from tocsin.readings.grid import Grid
from tocsin.release.replay import Events, replay
from tocsin.site import GasSite


@dataclass(frozen=True, eq=False)
class Excess:
    events: Events  # of the default detector, with the sensors' health
    grid: Grid
    values: pd.DataFrame  # [row of the grid, sensor], without the rows of long gaps
    noise: "pd.Series[float]"  # each sensor's usual spread of a quiet five-minute mean


def excess_of(
    site: GasSite, since: pd.Timestamp | None = None, until: pd.Timestamp | None = None
) -> Excess:
    grids, parts, noises = [], [], []

    def keep(grid: Grid, first: int, trace: Trace) -> None:
        grids.append(grid)
        parts.append(pd.DataFrame(trace.excess, first + np.arange(len(trace.excess))))
        noises.append(pd.DataFrame(trace.noise[:: grid.rows_in(600)]))

    events = replay(site, since, until, None, 0, Workers(), keep)
    values, noise = (
        pd.concat(tables).set_axis(list(events.log.sensors), axis=1) for tables in (parts, noises)
    )
    return Excess(events, grids[-1], values, noise.median())
