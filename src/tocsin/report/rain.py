"""The pages of `detect` and `evaluate` for a rain site."""

from typing import Any

import numpy as np
import pandas as pd
import shapely

from tocsin.rain.evaluate import RainEvaluation
from tocsin.rain.levels import LEVELS, WATCH
from tocsin.rain.network import positions
from tocsin.rain.totals import totals
from tocsin.rain.warnings import Warnings
from tocsin.report import rain_prose
from tocsin.report.clock import clock_of
from tocsin.report.kit import render
from tocsin.site import RainSite

PLOTTED_ROWS, PLOTTED_VALUES = 12_000, 300_000
MOMENTS, MARKED = 200, 300  # spells that can be chosen, and emergencies on the map for each


def page_of(result: Warnings | RainEvaluation) -> str:
    evaluation = result if isinstance(result, RainEvaluation) else None
    warnings = result.warnings if isinstance(result, RainEvaluation) else result
    site, network = warnings.site, warnings.network
    record = evaluation.record if evaluation else site.emergencies
    emergencies = pd.DataFrame({"x_m": [], "y_m": [], "row": np.zeros(0, int)})
    struck = np.zeros(warnings.level.shape[:2], bool)
    if record:
        rows = network.calendar.rows_of(pd.DatetimeIndex(record.table["time"])) - warnings.rows[0]
        kept = (rows >= 0) & (rows < len(struck))
        emergencies = record.table.assign(row=rows)[kept]
        np.logical_or.at(struck, rows[kept], np.c_[record.zones, np.ones(len(rows), bool)][kept])
    health = site.readings.health
    moments = _moments(warnings, emergencies)
    data = {
        "site": region_data(
            site, network.gauges, None if network.calendar.daily else site.timezone
        ),
        "levels": LEVELS,
        "zones": [rain_prose.zone_name(zone) for zone in warnings.zones],
        "series": _series(warnings, struck),
        "moments": moments,
        "reliability": evaluation
        and {scope: bands.to_dict("list") for scope, bands in evaluation.reliability.items()},
    }
    facts = {"site": site, "warnings": warnings, "evaluation": evaluation, "health": health}
    facts |= {"moments": moments, "has_record": record is not None, "words": rain_prose}
    return render("warnings.html", "zones.js warnings.js", data, **facts)


def region_data(site: RainSite, gauges: tuple[str, ...], timezone: str | None) -> dict[str, Any]:
    shown = clock_of(timezone)
    shown |= {"unit": "mm", "area": None, "sensors": [], "sources": []}
    if site.sensors is None:
        return shown
    shapes = site.zones.in_metres()
    area = shapely.total_bounds(
        [*shapes, shapely.MultiPoint(site.sensors[["x_m", "y_m"]].to_numpy())]
    )
    outlines = [
        [
            [shapely.get_coordinates(ring).round().tolist() for ring in shapely.get_rings(part)]
            for part in shapely.get_parts(shapely.simplify(shape, (area[2] - area[0]) / 1500))
        ]
        for shape in shapes
    ]
    places = positions(site, gauges).round().tolist()
    named = [[name, *xy] for name, xy in zip(gauges, places, strict=True)]
    return shown | {"area": area.tolist(), "outlines": outlines, "gauges": named}


def _series(warnings: Warnings, struck: Any) -> dict[str, Any]:
    """The highest value in each of as many steps as a chart can show."""
    network, calendar = warnings.network, warnings.network.calendar
    size = max(-(-len(struck) // PLOTTED_ROWS), -(-struck.size // PLOTTED_VALUES))
    starts = np.arange(0, len(struck), size)
    own = warnings.rows - network.first
    wettest = np.where(network.seen[:, -1], network.rain.max(axis=1), np.nan)
    tables = {
        "rain": np.r_[wettest, [np.nan] * warnings.lead][own],
        "probability": warnings.probability[:, :, 0].round(3),
        "level": warnings.level[:, :, 0],
        "struck": struck,
    }
    times = calendar.names(warnings.rows[starts]).to_numpy("M8[s]").astype(np.int64)
    shown = {name: np.fmax.reduceat(table * 1.0, starts).T for name, table in tables.items()}
    return shown | {"times": times.tolist(), "step_s": size * calendar.step_h * 3600}


def _moments(warnings: Warnings, emergencies: pd.DataFrame) -> list[dict[str, Any]]:
    """The latest row, and the peak of each spell of watches, or of advisories if there are none."""
    network, level, times = warnings.network, warnings.level[:, :, 0], warnings.times
    highest = level.max(axis=1)
    raised = highest >= (WATCH if highest.max() >= WATCH else 1)
    spells = np.flatnonzero(np.diff(raised, prepend=False, append=False)).reshape(-1, 2).tolist()
    urgency = highest + np.nan_to_num(1 - 1 / (1 + warnings.score[:, -1, 0]))
    spells = sorted(spells, key=lambda spell: urgency[slice(*spell)].max())[-MOMENTS:]
    spells = [[len(level) - 1, len(level)], *sorted(spells, reverse=True)]
    peaks = np.array([first + urgency[first:stop].argmax() for first, stop in spells])
    issued, back = np.unique(
        warnings.rows[peaks] - warnings.lead - network.first, return_inverse=True
    )
    day = np.array([network.calendar.steps(24)])
    rain = np.concatenate([found[0] for _, found in totals(network, issued, day)])
    rain = np.where(network.measured[issued], rain.round(1), np.nan)[back]
    stamps = network.calendar.names(warnings.rows[peaks]).to_numpy("M8[s]").astype(np.int64)
    moments = []
    for (first, stop), peak, fallen, stamp in zip(spells, peaks, rain, stamps, strict=True):
        during = emergencies[emergencies["row"].between(first, stop - 1)]
        raised = level[first:stop, :-1].max(axis=0) >= max(min(highest[peak], WATCH), 1)
        moments.append(
            {
                "start": rain_prose.when(warnings, times[first]),
                "peak": rain_prose.when(warnings, times[peak]),
                "stamp": int(stamp),
                "hours": (stop - first) * network.calendar.step_h,
                "highest": int(highest[peak] if level[peak].any() else 0),
                "raised": [warnings.zones[zone] for zone in np.flatnonzero(raised)],
                "levels": level[peak].tolist(),
                "chances": [rain_prose.chance(p) for p in warnings.probability[peak, :, 0]],
                "drivers": warnings.drivers[peak, :, 0].tolist(),
                "kinds": [
                    [
                        f"{kind}: {LEVELS[own]}"
                        for kind, own in zip(warnings.kinds[1:], by_kind, strict=True)
                        if own > 0
                    ]
                    for by_kind in warnings.level[peak, :, 1:]
                ],
                "rain": fallen,
                "count": len(during),
                "emergencies": during[["x_m", "y_m"]].dropna().to_numpy()[:MARKED].round(),
            }
        )
    return moments
