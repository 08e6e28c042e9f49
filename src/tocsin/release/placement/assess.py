"""How a network does on scenarios that had no part in choosing it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tocsin.dispersion.between import between
from tocsin.dispersion.models import Dispersion
from tocsin.dispersion.response import Ints
from tocsin.release.blind import Raster, cell_centres
from tocsin.release.placement.ambiguity import Ambiguity
from tocsin.release.prior import USUAL_HEIGHT_M
from tocsin.release.scenarios import Ensemble

CELLS, WINDS = 2500, 200
BEYOND = 10  # times the highest rate planned for: a much larger least rate is infinite
SHARES = (0.5, 0.9)  # of the time, for the least rate


def outcomes(trial: Ambiguity, sensors: Ints) -> pd.DataFrame:
    """A row for each scenario. One that is missed has an infinite delay and error."""
    own = trial.scenarios.ensemble
    first = trial.first[:, sensors].min(axis=1, initial=own.rows)
    seen, (named, right, error) = first < own.rows, trial.located(sensors)
    return pd.DataFrame(
        {
            "source": trial.scenarios.labels,
            "named": pd.Series(np.array(own.sources)[named]).where(seen),
            "seen": seen,
            "delay_s": np.where(seen, (first + 1.0) * own.interval_s, np.inf),
            "right": right & seen,
            "error_m": np.where(seen, error, np.inf),
        }
    )


def scores(trial: Ambiguity, sensors: Ints, listed: bool) -> dict[str, float]:
    """Shares are of all releases, and medians of those that are seen."""
    table = outcomes(trial, sensors)
    seen = table[table["seen"]]
    hits = trial.first[:, sensors] < trial.scenarios.ensemble.rows
    alone = hits[hits.sum(axis=1) == 1].sum(axis=0).max(initial=0)
    return {
        "sensors": len(sensors),
        "detected": len(seen) / len(table),
        "detected_one_lost": (len(seen) - alone) / len(table),
        "right_source": table["right"].mean() if listed else np.nan,
        "median_delay_s": seen["delay_s"].median(),
        "median_error_m": seen["error_m"].median(),
        "mean_error_m": seen["error_m"].mean(),
    }


def by_source(table: pd.DataFrame) -> pd.DataFrame:
    """From `outcomes`: each source's shares, and the one that it is most often taken for."""
    sources = table.groupby("source")[["seen", "right"]].mean()
    wrong = table[table["seen"] & ~table["right"]].value_counts(["source", "named"]).reset_index()
    worst = wrong.drop_duplicates("source").set_index("source").reindex(sources.index)
    share = worst["count"] / table["source"].value_counts()
    sources = sources.set_axis(["detected", "right_source"], axis=1)
    sources = sources.assign(taken_for=worst["named"], taken_share=share)
    return sources.sort_values("right_source", kind="stable")


def least_rates(ensemble: Ensemble, model: Dispersion, rng: np.random.Generator) -> list[Raster]:
    """For each of `SHARES`, the steady rate in kg/h that `model`'s sensors see so often."""
    site = model.site
    assert site.area_m is not None
    x, y = cell_centres(site.area_m, CELLS)
    z = USUAL_HEIGHT_M + site.buildings.roof_m(x.ravel(), y.ravel())
    atlas = between(model, np.column_stack([x.ravel(), y.ravel(), z]))
    winds, lasting = ensemble.draw(WINDS, rng), (ensemble.rows * ensemble.interval_s,) * 2
    most = BEYOND * ensemble.rate_kg_h[1]
    steady = replace(ensemble, atlas=atlas, sources=("",) * x.size, duration_s=lasting)
    steady = replace(steady, rate_kg_h=(most, most))
    peaks = steady.every(winds.from_deg, winds.speed_m_s).peaks()[0].max(axis=1)
    with np.errstate(divide="ignore"):
        rates = most * ensemble.limit / peaks.reshape(WINDS, *x.shape).astype(float)
    return [Raster(site.area_m, rate) for rate in np.quantile(rates, SHARES, 0, method="higher")]
