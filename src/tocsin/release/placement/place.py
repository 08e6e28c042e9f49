"""A network for a site, with its scores."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from tocsin.dispersion.models import Dispersion
from tocsin.dispersion.response import Ints
from tocsin.dispersion.workers import Workers
from tocsin.errors import InputError
from tocsin.release.blind import Raster
from tocsin.release.events import to_geojson
from tocsin.release.placement import assess
from tocsin.release.placement.candidates import candidates_of, layout_of
from tocsin.release.placement.coverage import Proof
from tocsin.release.placement.planner import FRESH_PLACES, MAX_COUNT, Planner, Request
from tocsin.release.placement.search import Limits
from tocsin.release.scenarios import Ensemble
from tocsin.release.scenarios.of_site import PLACES, ensemble_of, model_at, sources_of
from tocsin.site import GasSite


@dataclass(frozen=True, eq=False)
class Placement:
    """Its scores are on fresh scenarios."""

    site: GasSite
    request: Request
    layout: str
    candidates: pd.DataFrame = field(repr=False)
    chosen: Ints = field(repr=False)  # the kept first, then the most useful
    curve: pd.DataFrame = field(repr=False)  # scores by the number of sensors
    outcomes: pd.DataFrame = field(repr=False)  # of each scenario
    proof: Proof | None
    ensemble: Ensemble = field(repr=False)
    model: Dispersion = field(repr=False)  # of the chosen sensors
    seed: int

    @property
    def scores(self) -> "pd.Series[float]":
        return self.curve.set_index("sensors", drop=False).loc[[len(self.chosen)]].iloc[0]

    @cached_property
    def sources(self) -> pd.DataFrame | None:
        """How each listed source fares, the worst first, and which it is taken for."""
        return None if self.site.sources is None else assess.by_source(self.outcomes)

    @cached_property
    def least_rates(self) -> list[Raster]:
        """In kg/h across the site: the least that is seen in half, and in 90%, of the winds."""
        return assess.least_rates(self.ensemble, self.model, np.random.default_rng(self.seed))

    def to_dataframe(self) -> pd.DataFrame:
        """The table of `sensors.csv`."""
        table = self.candidates.iloc[self.chosen].dropna(axis=1, how="all").reset_index()
        for end in ("", "2"):
            if f"x{end}_m" in table and self.site.frame:
                lonlat = self.site.frame.to_lonlat(table[f"x{end}_m"], table[f"y{end}_m"])
                table[f"lon{end}"], table[f"lat{end}"] = np.round(lonlat, 8)
        return table

    def to_geojson(self) -> str:
        return to_geojson(self.to_dataframe())


def place(
    site: GasSite,
    request: Request,
    along: str | None,
    dispersion: str | None,
    seed: int,
    workers: Workers,
) -> Placement:
    if site.area_m is None:
        raise InputError("The site has no extent. Give sources, buildings, a fence or area_m.")
    listed, layout = site.sources is not None, layout_of(site, along)
    if request.method == "radius-margin" and (site.sources is None or len(site.sources) < 2):
        raise InputError("radius-margin tells listed sources apart, and needs two or more.")
    candidates = candidates_of(site, layout, request.keep)
    limits, at = limits_of(candidates, request), candidates.drop(columns=["cost", "kept"])
    model = model_at(site, at, dispersion, workers)
    if model.name == "imported" and layout != "file":
        raise InputError(
            "Imported responses are those of certain sensors. List them as the site's candidates,"
            " or choose another model with --dispersion."
        )
    ensemble = ensemble_of(site, model, sources_of(site, PLACES + FRESH_PLACES))
    planner = Planner(ensemble, listed, site.design.anemometer, seed, workers.progress)
    trial = planner.trial()
    if (trial.first == ensemble.rows).all():
        raise InputError(
            "No candidate would see any release. Check noise and rate_kg_h under [design]."
        )
    chosen, networks, proof = planner.choose(request, limits)
    curve = pd.DataFrame([assess.scores(trial, network, listed) for network in networks])
    curve["cost"] = [limits.costs[network].sum() for network in networks]
    own = model_at(site, at.iloc[chosen], dispersion, workers)
    results = curve, assess.outcomes(trial, chosen), proof
    return Placement(site, request, layout, candidates, chosen, *results, ensemble, own, seed)


def limits_of(candidates: pd.DataFrame, request: Request) -> Limits:
    kept = np.flatnonzero(candidates["kept"])
    free = len(candidates) - len(kept)
    if (request.count or 0) > free:
        raise InputError(f"There are only {free} candidates for {request.count} sensors.")
    count = min(free, MAX_COUNT) if request.count is None else request.count
    xy, costs = candidates[["x_m", "y_m"]].to_numpy(float), candidates["cost"].to_numpy(float)
    limits = Limits(xy, costs, kept, count, request.budget or np.inf)
    if count and not len(limits.open_to([])):
        raise InputError(f"The cheapest candidate costs {costs[len(kept) :].min():g}, over budget.")
    return limits
