"""A site in words, for `tocsin check`."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import shapely

from tocsin.readings.record import Record
from tocsin.readings.units import needs_gas
from tocsin.readings.words import listing

if TYPE_CHECKING:
    from tocsin.site.gas import GasSite


def describe(site: "GasSite") -> list[str]:
    """A line for each part of the site, with its notes indented below it."""
    gas = f"molar mass {site.gas:g} g/mol" if isinstance(site.gas, float) else site.gas
    lines = [
        f"Site: {site.name}; gas: {gas or 'not given'}; time zone: {site.timezone or 'not given'}; "
        f"elevation {site.elevation_m:g} m; roughness {site.roughness_m:g} m."
    ]
    if site.gas is None and site.unit and needs_gas(site.unit):
        lines.append(f"  Without a gas, {site.unit} cannot be turned into a release rate.")
    lines += _places(site) + [f"  {note}" for note in site.notes]
    if site.has_readings:
        values = site.readings.values
        lines.append(
            f"Readings: {values.shape[1]} sensors in {site.unit}, {_span(site.readings)}; "
            f"{values.isna().to_numpy().mean():.1%} missing; "
            f"median {values.median().median():.4g}, highest {values.max().max():.4g}."
        )
        lines += [f"  {note}" for note in site.readings.notes]
    else:
        lines.append("Readings: none.")
    lines += _wind(site)
    if site.wind_rose:
        rose = site.wind_rose
        lines.append(f"Wind rose: {len(rose.frequency)} bins, {rose.calm:.0%} calm.")
        lines += [f"  {note}" for note in rose.notes]
    if len(site.planned):
        hours = (site.planned["end"] - site.planned["start"]).sum() / pd.Timedelta(hours=1)
        lines.append(f"Planned: {len(site.planned)} spans, {hours:.1f} hours in all.")
    return lines


def _places(site: "GasSite") -> list[str]:
    lines = []
    for title, places, absent in (
        ("Sensors", site.sensors, "no positions, so releases can be detected but not located"),
        ("Sources", site.sources, "none listed"),
        ("Candidates", site.candidates, None),
    ):
        if places is not None:
            paths = places["x2_m"].count() if "x2_m" in places else 0
            lines.append(
                f"{title}: {len(places)}{f', {paths} of them open paths' if paths else ''}, "
                f"{places['z_m'].min():g} to {places['z_m'].max():g} m high: "
                f"{listing(places.index)}."
            )
        elif absent:
            lines.append(f"{title}: {absent}.")
    if len(heights := site.buildings.heights_m):
        lines.append(
            f"Buildings: {len(heights):,} footprints, {heights.min():.4g} to {heights.max():.4g} m "
            f"high, median {np.median(heights):.4g} m."
        )
    for title, shapes in (("Fence", site.fence), ("Forbidden", site.forbidden)):
        if len(shapes):
            length, area = shapely.length(shapes).sum(), shapely.area(shapes).sum()
            lines.append(f"{title}: {length:,.0f} m of outline, around {area:,.0f} m2.")
    if site.area_m:
        west, south, east, north = site.area_m
        frame = site.frame
        origin = f"origin at lon {frame.lon:.6f}, lat {frame.lat:.6f}" if frame else "no origin"
        digits = 0 if east - west > 20 else 2
        x, y = (f"{a:.{digits}f} to {b:.{digits}f} m" for a, b in ((west, east), (south, north)))
        lines.append(f"Area: x {x}, y {y}; {origin}.")
    return lines


def _span(record: Record) -> str:
    times = record.values.index
    return (
        f"{len(times):,} times from {times[0]:%Y-%m-%d %H:%M} to {times[-1]:%Y-%m-%d %H:%M} UTC, "
        f"every {record.interval_s:g} s"
    )


def _wind(site: "GasSite") -> list[str]:
    if site.wind is None and site.settings.responses is not None:
        return ["Wind: unknown."]
    if site.wind is None:
        return ["Wind: unknown, so a release can be located only roughly."]
    values = site.wind.values
    speed = values["wind_speed_m_s"]
    lines = [
        f"Wind: {_span(site.wind)}, at {site.wind_height_m:g} m; median {speed.median():.1f} m/s; "
        f"has {', '.join(values.columns[values.count() > 0])}.",
        *(f"  {note}" for note in site.wind.notes),
    ]
    if site.has_readings:
        usable = values.index[(speed == 0) | (speed + values["wind_from_deg"]).notna()]
        reach = pd.Timedelta(seconds=max(site.wind.interval_s, site.readings.interval_s))
        times = site.readings.values.index
        covered = np.mean(usable.get_indexer(times, method="nearest", tolerance=reach) >= 0)
        if covered < 0.99:
            lines.append(
                f"  The wind covers only {int(100 * covered)}% of the readings' times. A release "
                "outside them cannot be located. Check the period and the time zone of both files."
            )
    return lines
