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
    for k, place in enumerate(xyz):
        way = np.linalg.norm(middles - place[:2], axis=1)
        heights = np.r_[site.wind_height_m, np.hypot(max(place[2], 1.0), PUFF_DEPTH * way)]
        speeds = log_profile(heights, site.roughness_m, np.zeros(1))
        delay = way * speeds[0] / speeds[1:]
        gain = PUFF_SPEED * response.signal(Places.at(*place))[0, 1:].astype(float)
        codes[:, k] = encode(gain, delay, PUFF_SPREAD * delay)
    return Atlas(names, directions, xyz, codes)
