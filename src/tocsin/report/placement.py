"""The page of `place`."""

from dataclasses import replace
from typing import Any

import shapely

from tocsin.release.placement.place import Placement
from tocsin.report import placement_prose
from tocsin.report.kit import render
from tocsin.report.release import site_data

LISTED = 200


def page_of(placement: Placement) -> str:
    site, sources = placement.site, placement.sources
    table = placement.to_dataframe()
    planned = replace(site, sensors=table.set_index("id"))

    def outlines(shapes: Any) -> list[list[list[float]]]:
        return [
            shapely.get_coordinates(part).round(1).tolist() for part in shapely.get_parts(shapes)
        ]

    data = {
        "site": site_data(planned, site.unit),
        "candidates": placement.candidates[["x_m", "y_m"]].round(1).to_numpy().tolist(),
        "fence": outlines([shape.boundary if shape.area else shape for shape in site.fence]),
        "forbidden": outlines(shapely.boundary(site.forbidden)),
        "least": placement.least_rates,
        "rates": placement.ensemble.rate_kg_h,
        "curve": {name: column.to_numpy() for name, column in placement.curve.items()},
        "count": len(table),
    }
    return render(
        "placement.html",
        "placement.js",
        data,
        site=site,
        placement=placement,
        words=placement_prose,
        sensors=table.to_dict("records"),
        curve=placement.curve.to_dict("records"),
        sources=None if sources is None else sources[:LISTED].reset_index().to_dict("records"),
    )
