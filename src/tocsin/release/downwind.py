"""Where a located release passes given concentrations, if it and the recent wind go on.

The gas is passive. A dense one slumps and spreads in ways that none of the models has.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import contourpy
import numpy as np
import pandas as pd
import shapely

from tocsin.dispersion.models import Dispersion, unit_mass
from tocsin.dispersion.response import Floats, Places
from tocsin.dispersion.surface import wind_known
from tocsin.release.blind import cell_centres
from tocsin.release.events import Finding
from tocsin.release.prior import USUAL_HEIGHT_M, Bias
from tocsin.release.simulate import BREATHING_HEIGHT_M, MAP_CELLS

RECENT_S, MEAN_S = 900.0, 300.0
REACHES_M = 300.0, 1500.0, 5000.0  # over open ground, each tried until the area fits
RINGS, SPOKES = 60, 180


@dataclass(frozen=True)
class Footprint:
    level: str
    concentration: float  # in the site's unit
    shape: shapely.Polygon | shapely.MultiPolygon  # in site metres
    cut_off: bool  # it goes on beyond what was modelled


def footprints(
    dispersion: Dispersion,
    findings: list[Finding],
    wind: pd.DataFrame,
    interval_s: float,
    levels: Mapping[str, float],
    bias: Bias,
) -> list[Footprint] | None:
    """For each level that is reached, lowest first. None where the model cannot say.

    `wind` holds the last rows, `interval_s` apart. The area is where the highest five-minute mean
    at breathing height passes the level, at the top of each rate's interval, widened by the
    position's 90% radius.
    """
    site, known = dispersion.site, wind_known(wind)
    placed = [f for f in findings if f.status in ("located", "unlisted") and f.rate_high_kg_h > 0]
    if dispersion.name == "imported" or not (placed and levels and known.any()):
        return None
    assert site.area_m is not None
    wind = wind[known].assign(wind_from_deg=(wind["wind_from_deg"] + bias.mean[0]) % 360)
    for reach_m in REACHES_M if dispersion.name == "puff" else (None,):
        if reach_m:
            rings = np.geomspace(0.5, reach_m, RINGS)[:, None]
            cells = rings * np.exp(1j * np.linspace(0, 2 * np.pi, SPOKES + 1))
            x, y = cells.real + placed[0].x_m, cells.imag + placed[0].y_m
        else:
            x, y = cell_centres(site.area_m, MAP_CELLS[1])
        model = replace(dispersion, reach_m=reach_m or dispersion.reach_m, coarse=False)
        means = sum(_means(model, f, x, y, wind, interval_s, bias) for f in placed)
        highest = np.max(means, axis=0).reshape(x.shape)
        rim = (
            highest[-1].max() if reach_m else max(highest[[0, -1]].max(), highest.T[[0, -1]].max())
        )
        if rim < min(levels.values()):
            break
    contours = contourpy.contour_generator(x, y, np.log(highest + 1e-30), fill_type="OuterOffset")
    radius_m, found = max(finding.radius90_m for finding in placed), []
    for name, level in sorted(levels.items(), key=lambda item: item[1]):
        parts = [
            shapely.make_valid(shapely.Polygon(points[: offsets[1]]))  # holes are filled
            for points, offsets in zip(*contours.filled(np.log(level), np.inf), strict=True)
        ]
        if parts:
            shape = shapely.union_all(parts)
            slack_m = max(np.sqrt(shape.area) / 100, 0.5)  # fewer corners must not make it smaller
            simple = shapely.simplify(shapely.buffer(shape, radius_m + slack_m), slack_m)
            found.append(Footprint(name, level, simple, bool(rim >= level)))
    return found


def _means(
    model: Dispersion,
    finding: Finding,
    x: Floats,
    y: Floats,
    wind: pd.DataFrame,
    interval_s: float,
    bias: Bias,
) -> Floats:
    """[block, cell] in the site's unit. The wind is repeated until the plume is fully grown."""
    site, xyz = model.site, np.array([finding.x_m, finding.y_m, USUAL_HEIGHT_M])
    if finding.source and site.sources is not None:
        xyz[2] = site.sources["z_m"][finding.source]
    elif model.name != "puff":
        xyz[:2] = np.round(xyz[:2] / 5) * 5  # so that cached runs serve as the estimate shifts
    z = BREATHING_HEIGHT_M + site.buildings.roof_m(x.ravel(), y.ravel()) * (model.name != "puff")
    cells = pd.DataFrame({"x_m": x.ravel(), "y_m": y.ravel(), "z_m": z})
    lead = int(model.flight_s / interval_s) + 1
    rows = np.arange(-lead, len(wind))
    times = wind.index[0] + pd.to_timedelta(rows * interval_s, unit="s")
    wind = wind.iloc[rows % len(wind)].set_axis(times)
    model = replace(model, site=replace(site, sensors=cells)).from_source(xyz, wind, interval_s)
    size = max(round(MEAN_S / interval_s), 1)
    stops = np.arange(len(wind), lead, -size)
    place = Places.at(*xyz, width=np.exp(bias.mean[1]), depth=np.exp(bias.mean[2]))
    response = model.response(wind, interval_s, list(cells.index))
    signal = response.signal(place, None, np.column_stack([(stops - size).clip(0), stops]))[0]
    return np.asarray(signal * finding.rate_high_kg_h / 3600 / unit_mass(site, wind).mean())
