"""A release in words and shapes, and whether it has changed enough to say so."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import shapely

from tocsin.readings.words import listing
from tocsin.release.downwind import Footprint
from tocsin.release.events import Event
from tocsin.report import prose
from tocsin.report.prose import finding_line
from tocsin.site import GasSite
from tocsin.watch.notices import Area, Notice, Severity, local

SPACINGS_S = 300.0, 1800.0  # of data between lesser updates: while gas is seen, and after
RATE_FACTOR, OVERLAP = 2.0, 0.7  # a change of rate, and the share of the area that was warned of
DENSE = "Dense gases are not modelled."


def level_name(site: GasSite, footprint: Footprint) -> str:
    return f"{footprint.level} ({footprint.concentration:g} {site.unit or 'mg/m3'})"


def notice_of(
    site: GasSite,
    event: Event,
    rows: list[dict[str, Any]],
    footprints: list[Footprint] | None,
    quiet: bool,
    now: int,
    closed: bool = False,
) -> Notice:
    """`quiet`: no sensor has seen it lately."""
    findings = [finding for finding in event.findings if finding.status != "planned"]
    placed = [finding for finding in findings if finding.status in ("located", "unlisted")]
    offsite = all(finding.status == "offsite" for finding in findings)
    headline = "Gas from off site" if offsite else "Gas detected, source not determined"
    if placed:
        headline = "Gas release: " + "; ".join(map(finding_line, placed))
    lines = [f"Seen since {local(site, event.start.value)} by {listing(event.sensors)}."]
    if quiet:
        lines.append(
            f"No sensor has seen it since {local(site, event.end.value)}. It may have stopped, or "
            "the wind may be carrying it past them."
        )
    lines += [f"Source: {finding_line(f)}." for f in findings if f.status != "undetermined"]
    lines += dict.fromkeys(finding.note for finding in findings if finding.note)
    areas = [
        Area.of(f"May exceed {level_name(site, own)}", own.shape, site.frame)
        for own in footprints or ()
    ]
    lines += [] if closed else _downwind_lines(site, footprints, bool(placed))
    for finding in placed if site.frame else ():
        assert site.frame is not None
        lon, lat = map(float, site.frame.to_lonlat(finding.x_m, finding.y_m))
        name = f"Likely place of the source: {prose.place(finding)}"
        areas.append(Area(name, circles=[[lon, lat, finding.radius90_m]]))
    severity: Severity = "Severe" if footprints else "Minor" if offsite else "Moderate"
    gist = {
        "at": now,
        "quiet": quiet,
        "sources": sorted([finding.status, finding.source or ""] for finding in findings),
        "places": [[f.x_m, f.y_m, f.radius90_m] for f in placed],
        "rate": float(np.nansum([finding.rate_kg_h for finding in placed])),
        "areas": [shapely.to_wkt(own.shape, 1) for own in footprints or ()],
    }
    return Notice(
        *("release", severity, "Observed" if placed else "Likely", headline, " ".join(lines)),
        *(event.start.value, gist, areas, {"events": rows}),
    )


def _downwind_lines(site: GasSite, footprints: list[Footprint] | None, placed: bool) -> list[str]:
    if not (site.settings.watch and site.settings.watch.levels):
        return []
    if footprints is None:
        return [
            "The area downwind is not known: it needs a place, a rate and recent wind."
        ] * placed
    lines = [
        f"{level_name(site, own)} may be exceeded over {prose.number(own.shape.area)} m2"
        + (", and beyond what was modelled." if own.cut_off else ".")
        for own in footprints
    ]
    return [*(lines or ["No level is modelled to be exceeded at breathing height."]), DENSE]


def is_news(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Between two gists."""
    if len(new["areas"]) > len(old["areas"]) or (new["places"] and not old["places"]):
        return True
    if new["quiet"] != old["quiet"]:
        return True
    if new["at"] - old["at"] < pd.Timedelta(seconds=SPACINGS_S[new["quiet"]]).value:
        return False
    if new["sources"] != old["sources"] or len(new["areas"]) != len(old["areas"]):
        return True
    for x, y, radius in new["places"]:
        if not any(np.hypot(x - a, y - b) <= r < 3 * radius for a, b, r in old["places"]):
            return True
    for before, now in zip(*map(shapely.from_wkt, (old["areas"], new["areas"])), strict=True):
        if shapely.make_valid(before).intersection(now.buffer(0)).area < OVERLAP * now.area:
            return True
    return bool(max(old["rate"], new["rate"]) > RATE_FACTOR * min(old["rate"], new["rate"]))


def ended(notice: Notice, headline: str, why: str) -> Notice:
    return replace(
        notice, headline=f"{headline}. {notice.headline}", description=f"{why} {notice.description}"
    )
