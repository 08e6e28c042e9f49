"""Where a sensor may stand."""

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from tocsin.dispersion.response import Floats
from tocsin.errors import InputError
from tocsin.readings.words import id_key, one_of
from tocsin.site import GasSite

LAYOUTS = ("file", "streets", "fence", "grid")
COLUMNS = ["x_m", "y_m", "z_m", "x2_m", "y2_m", "cost", "kept"]
USUAL = {"streets": 600, "fence": 150, "grid": 400}  # candidates, where no spacing is given
MAX_CANDIDATES = 5000
KERB_M, CLEAR_M = 4.0, 3.0  # from a wall, and from a listed source


def layout_of(site: GasSite, along: str | None) -> str:
    if along is not None:
        one_of("layout", along, LAYOUTS)
    if along == "file" and site.candidates is None:
        raise InputError("The site file names no candidates.")
    if along == "streets" and not len(site.buildings):
        raise InputError("Streets are found from the site's buildings, and it names none.")
    has = site.candidates is not None, len(site.fence), len(site.buildings), True
    usual = ("file", "fence", "streets", "grid")
    return along or next(name for name, there in zip(usual, has, strict=True) if there)


def candidates_of(site: GasSite, layout: str, keep: bool) -> pd.DataFrame:
    """`COLUMNS` by id. With `keep`, the site's sensors come first, and cost nothing."""
    design = site.design
    if layout == "file":
        assert site.candidates is not None
        table = site.candidates.assign(cost=site.costs)
    else:
        x, y = _generated(site, layout).round(2).T
        names = pd.Index([f"C{k + 1}" for k in range(len(x))], name="id")
        table = pd.DataFrame({"x_m": x, "y_m": y, "z_m": design.height_m}, names)
    table = table.reindex(columns=COLUMNS).fillna({"cost": design.cost}).assign(kept=False)
    barred = shapely.STRtree(site.forbidden)
    for end in (["x_m", "y_m"], ["x2_m", "y2_m"]):
        there = table[end].dropna()
        inside = barred.query(shapely.points(there.to_numpy().reshape(-1, 2)), "intersects")[0]
        table = table.drop(there.index[np.unique(inside)])
    if keep:
        if site.sensors is None:
            raise InputError("There are no sensors to keep: the site file names none.")
        kept = site.sensors.reindex(columns=COLUMNS).assign(cost=0.0, kept=True)
        table = table[~pd.concat([kept, table]).duplicated(COLUMNS[:5]).to_numpy()[len(kept) :]]
        while set(map(id_key, kept.index)) & set(map(id_key, table.index)):
            table = table.rename(lambda name: f"{name}-new")
        table = pd.concat([kept, table])
    if table["kept"].all():
        raise InputError("No candidate is left: all are forbidden, indoors or taken.")
    if len(table) > MAX_CANDIDATES:
        raise InputError(f"There are {len(table):,} candidates; the limit is {MAX_CANDIDATES:,}.")
    return table


def _generated(site: GasSite, layout: str) -> Floats:
    assert site.area_m is not None
    area, spacing = shapely.box(*site.area_m), site.design.spacing_m
    if layout == "grid":
        spacing = spacing or np.sqrt(area.area / USUAL[layout])
        _refuse_many(area.area / spacing**2, spacing)
        low, high = np.reshape(site.area_m, (2, 2))
        axes = (np.arange(a + spacing / 2, b, spacing) for a, b in zip(low, high, strict=True))
        xy = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    else:
        if layout == "streets":
            kerb = min(KERB_M, float(np.median(site.buildings.heights_m)) / 2)
            blocks = shapely.buffer(site.buildings.footprints, kerb, join_style="mitre")
            lines = shapely.get_parts(shapely.union_all(blocks).boundary.intersection(area))
        else:
            drawn = site.fence if len(site.fence) else np.array([area])
            lines = np.where(shapely.area(drawn) > 0, shapely.boundary(drawn), drawn)
        lines = shapely.get_parts(lines)
        lengths = shapely.length(lines)
        if not lengths.sum():
            raise InputError("No street lies in the site's area.")
        spacing = spacing or lengths.sum() / USUAL[layout]
        _refuse_many(lengths.sum() / spacing / 2, spacing)
        counts = np.ceil(lengths / spacing).astype(int)
        shares = np.concatenate([np.arange(count) / count for count in counts if count])
        xy = shapely.get_coordinates(
            shapely.line_interpolate_point(lines.repeat(counts), shares, normalized=True)
        )
        apart = np.ones(len(xy), bool)  # both sides of a narrow street need only one
        for one, other in sorted(KDTree(xy).query_pairs(0.6 * spacing)):
            apart[other] &= not apart[one]
        xy = xy[apart]
    xy = xy[site.buildings.roof_m(*xy.T) < site.design.height_m]
    if site.sources is not None and len(xy):
        clear = min(CLEAR_M, np.sqrt(area.area) / 20)
        xy = xy[KDTree(site.sources[["x_m", "y_m"]]).query(xy)[0] > clear]
    return np.asarray(xy)


def _refuse_many(count: float, spacing: float) -> None:
    if count > 2 * MAX_CANDIDATES:
        raise InputError(
            f"spacing_m = {spacing:g} gives over {MAX_CANDIDATES:,} candidates. Give a wider one."
        )
