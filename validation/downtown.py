"""A real downtown to plan for: 200 listed sources and 1,000 candidates in its streets."""

import numpy as np
import pandas as pd
from city import ROUGHNESS_M, streets
from common import DATA

import tocsin


def downtown(name="oklahoma_city", sources=200, candidates=1000):
    keys = {"buildings": DATA / "buildings" / f"{name}.geojson", "roughness_m": ROUGHNESS_M}
    town = tocsin.Site.build(**keys)
    spots = streets(town.buildings, sources + candidates, np.random.default_rng(0))
    table = pd.DataFrame(spots, columns=["x_m", "y_m"]).assign(id=lambda t: t.index.astype(str))
    return tocsin.Site.build(
        **keys,
        origin={"lon": town.frame.lon, "lat": town.frame.lat},
        sources=table[:sources].assign(z_m=1.5),
        candidates=table[sources:].assign(z_m=3.0),
        wind_rose=DATA / "wind-stations" / "greensboro.csv",
        design={"rate_kg_h": [5, 50], "duration_s": 1800, "window_s": 1800, "noise": 0.01},
    )
