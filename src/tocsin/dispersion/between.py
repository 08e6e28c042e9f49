"""Steady responses from chosen places to a site's sensors, by whichever model it has."""

from dataclasses import replace

import numpy as np

from tocsin.dispersion.atlas import Atlas, decode, encode
from tocsin.dispersion.library import DIRECTIONS
from tocsin.dispersion.models import Dispersion
from tocsin.dispersion.response import Floats, Places
from tocsin.dispersion.steady import outdoors
from tocsin.dispersion.surface import log_profile

PUFF_SPEED, PUFF_DIRECTIONS = 3.0, np.arange(0.0, 360, 5)
PUFF_DEPTH, PUFF_SPREAD = 0.03, 0.2  # a plume's height over its way, and spread over delay
PUFF_PAIRS = 2000  # of place and sensor, at a time
MOST_BACKWARD = 100  # sensors; each keeps a value for every cell


def between(model: Dispersion, xyz: Floats, directions: Floats | None = None) -> Atlas:
    """An atlas whose points are `xyz`. Runs go from the sensors or the places, if those are fewer.

    Only these wind `directions` are needed, or by default all.
    """
    sensors = model.site.sensors
    assert sensors is not None
    if model.name == "puff":
        return _of_puffs(model, xyz, PUFF_DIRECTIONS if directions is None else directions)
    backward = directions is None and len(sensors) < min(len(xyz), MOST_BACKWARD)
    if model.name != "imported" and not backward:
        return replace(
            model, forward=(xyz, DIRECTIONS if directions is None else directions)
        ).atlas()
    atlas = model.atlas()
    points, weights = atlas.near(outdoors(Places.at(*xyz.T), model.site.buildings))
    codes = []
    for held in atlas.codes:
        gain, delay, spread = decode(held[points])
        gain *= weights[..., None]
        total = gain.sum(axis=1)
        share = gain / np.where(total > 0, total, 1)[:, None]
        codes.append(encode(total, (share * delay).sum(axis=1), (share * spread).sum(axis=1)))
    return replace(atlas, points=xyz, codes=np.stack(codes))


def _of_puffs(model: Dispersion, xyz: Floats, directions: Floats) -> Atlas:
    """In neutral air. The gas travels at the wind's speed at the plume's height."""
    site = model.site
    assert site.sensors is not None
    names = tuple(site.sensors.index)
    response = model.steady(directions, np.full(len(directions), PUFF_SPEED), names)
    ends = site.sensors.reindex(columns=["x_m", "y_m", "x2_m", "y2_m"]).to_numpy(float)
    middles = np.nanmean(ends.reshape(-1, 2, 2), axis=1)
    codes = np.empty((len(directions), len(xyz), len(names)), np.uint32)
    step = max(PUFF_PAIRS // len(names), 1)
    for first in range(0, len(xyz), step):
        places = xyz[first : first + step]
        way = np.linalg.norm(middles - places[:, None, :2], axis=2)
        heights = np.hypot(places[:, 2:].clip(1.0), PUFF_DEPTH * way)
        measured, moving = (
            log_profile(z_m, site.roughness_m, np.zeros(1)) for z_m in (site.wind_height_m, heights)
        )
        delay = way * measured / moving
        gain = PUFF_SPEED * response.signal(Places.at(*places.T))[:, 1:].astype(float)
        codes[:, first : first + step] = encode(gain.swapaxes(0, 1), delay, PUFF_SPREAD * delay)
    return Atlas(names, directions, xyz, codes)
