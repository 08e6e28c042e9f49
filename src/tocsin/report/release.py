"""The pages of `detect`, `evaluate` and `simulate` for a gas site."""

import base64
from typing import Any

import numpy as np
import pandas as pd
import shapely

from tocsin.dispersion.response import Floats
from tocsin.readings.wind import mean_wind
from tocsin.release.blind import Raster, least_rates
from tocsin.release.evaluate import Evaluation
from tocsin.release.events import Event
from tocsin.release.replay import Events
from tocsin.release.simulate import Plume, Simulation
from tocsin.report import prose
from tocsin.report.clock import clock_of
from tocsin.report.kit import render, series
from tocsin.site import GasSite

SURFACE_CELLS = 40
FITTED_SENSORS = 8
PLOTTED_ROWS = 6000


def page_of(result: Events | Evaluation | Simulation) -> str:
    if isinstance(result, Simulation):
        return _simulation_page(result)
    evaluation, events = (
        (result, result.events) if isinstance(result, Evaluation) else (None, result)
    )
    site, log = events.site, events.log
    tables = {name: log.table(name, events.start) for name in ("reading", "baseline")}
    data = {
        "site": site_data(site, site.unit),
        "events": [event_data(event) for event in events],
        "series": series(log.step_s, **tables),
        "faulty": list(events.health.index[events.health["problems"] != ""]),
        "blind": _blind(events),
        "truth": [],
    }
    if evaluation:
        true = evaluation.truth[evaluation.truth["ignore"].isna()]
        data["truth"] = true[["start", "end", "x_m", "y_m"]].to_dict("records")
    facts = {"site": site, "events": events, "evaluation": evaluation, "blind": data["blind"]}
    return render("events.html", "findings.js events.js", data, step_s=log.step_s, **facts)


def _simulation_page(simulation: Simulation) -> str:
    site, release, readings = simulation.site, simulation.release, simulation.readings
    thinning = -(-readings.size // (8 * PLOTTED_ROWS))
    peaks = readings.groupby(np.arange(len(readings)) // thinning).max()
    wind = release.wind.values.loc[release.start.floor("h") : release.end]
    data = {
        "site": site_data(site, simulation.unit),
        "series": series(
            thinning * release.wind.interval_s, reading=peaks.set_axis(readings.index[::thinning])
        ),
        "plume": _plume(release.plume()),
        "wind": mean_wind(wind) if release.dispersion.needs_wind else None,
    }
    return render("simulation.html", "simulation.js", data, site=site, simulation=simulation)


def _plume(plume: Plume | None) -> dict[str, Any] | None:
    """A byte for each cell: sixteenths of a decade, with 10 to the power `top` at 128."""
    if plume is None or not (plume.mean.values > 0).any():
        return None
    top = int(np.floor(np.log10(np.nanmax(plume.mean.values))))
    values = np.nan_to_num([plume.mean.values, *plume.frames]).clip(1e-300)
    codes = np.rint(128 + 16 * (np.log10(values) - top)).clip(0, 255).astype(np.uint8)
    return {
        "bounds_m": plume.mean.bounds_m,
        "columns": codes.shape[2],
        "top": top,
        "times": list(plume.times),
        "frames": [base64.b64encode(frame.tobytes()).decode() for frame in codes],
    }


def site_data(site: GasSite, unit: str | None) -> dict[str, Any]:
    def places(table: pd.DataFrame | None) -> list[Any]:
        return [] if table is None else table.reset_index().to_dict("records")

    return clock_of(site.timezone) | {
        "unit": unit,
        "area": site.area_m,
        "sensors": places(site.sensors),
        "sources": places(site.sources),
        "buildings": [
            [shapely.get_coordinates(ring).round(1).tolist() for ring in shapely.get_rings(part)]
            for part in shapely.orient_polygons(shapely.get_parts(site.buildings.footprints))
        ],
    }


def event_data(event: Event) -> dict[str, Any]:
    shown: dict[str, Any] = {"start": event.start, "end": event.end, "sensors": event.sensors}
    shown["planned"] = all(finding.status == "planned" for finding in event.findings)
    shown["findings"] = [
        {"x": f.x_m, "y": f.y_m, "label": prose.place(f), "status": f.status}
        | {"surface": probability_surface(f.samples)}
        for f in event.findings
        if f.samples is not None
    ]
    if fit := event.fit:
        loudest = fit.observed.clip(lower=0).sum() + (0 if fit.fitted is None else fit.fitted.sum())
        names = loudest.nlargest(FITTED_SENSORS).index
        fitted = None if fit.fitted is None else fit.fitted[names]
        steps = fit.observed.index.to_series().diff().dt.total_seconds()
        usual = np.nan_to_num(3 * steps.median(), nan=300)
        shown["fit"] = series(usual, observed=fit.observed[names], fitted=fitted)
        shown["wind"] = fit.wind
    return shown


def probability_surface(samples: Floats) -> Raster:
    """For each cell, the percentage of the probability that lies in likelier cells.

    Each draw is smoothed over the distance to its neighbours, so that peaks and tails both show.
    """
    points, counts = np.unique(samples, axis=0, return_counts=True)
    apart = np.hypot(*(points[:, None] - points).T)
    width = np.sort(apart, axis=1)[:, min(12, len(points) - 1)].clip(0.3)
    low, high = np.quantile(samples, [0.02, 0.98], axis=0) + np.array([[-4], [4]]) * np.median(
        width
    )
    edges = np.linspace(low, high, 2 * SURFACE_CELLS + 1)[1::2]
    width = np.maximum(width[:, None], (high - low) / SURFACE_CELLS / 2)
    across, up = (np.exp(-0.5 * ((edges[:, None] - points) / width) ** 2) / width).T
    density = ((up.T * counts) @ across)[::-1].ravel()
    order = np.argsort(-density)
    inside = ((samples >= low) & (samples <= high)).all(axis=1).mean()
    likelier = np.empty(len(order))
    likelier[order] = 100 * inside * (np.cumsum(density[order]) - density[order]) / density.sum()
    return Raster((*low, *high), likelier.round().reshape(SURFACE_CELLS, -1))


def _blind(events: Events) -> dict[str, Raster] | None:
    rates, area = least_rates(events), events.site.area_m
    if rates is None or area is None:
        return None
    half, best = np.quantile(rates, [0.5, 0.0], axis=0, method="lower")
    return {"half": Raster(area, half), "best": Raster(area, best)}
