"""The places that a site's news may name, and which of them are here."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import shapely
from numpy.typing import ArrayLike

from tocsin.rain.news.language import entries, listed
from tocsin.rain.news.towns import Name, areas, name_of, spellings, towns
from tocsin.readings.times import Flags
from tocsin.site.frame import Frame
from tocsin.site.positions import place_table
from tocsin.site.rain import RainSite
from tocsin.site.settings import News

CITY = 50_000  # people; a name this well known needs no "in" or "near" before it
FOREIGN_CITY = 100_000  # smaller towns abroad are not looked for
DISCOUNT = 20  # how much less a town counts if it is abroad, or if the name is not its main one
GAUGE = 5_000  # a gauge's name counts as that of a town of this size
CLEAR = 3  # how many times larger a town must be than its namesakes
SEARCHED_TOWNS = 10


@dataclass(frozen=True)
class Place:
    label: str
    # "wider" holds the region and much else; "unsure" has namesakes here and elsewhere.
    side: Literal["here", "unsure", "wider", "elsewhere", "abroad"]
    point: tuple[float, float] | None = None  # lon and lat, or metres for a site with no origin
    zone: str | None = None
    people: float = np.inf  # infinite for an area or a place that the user listed


@dataclass(frozen=True, eq=False)
class Gazetteer:
    places: dict[Name, Place]
    searched: list[str]  # the names to give a search engine
    note: str  # what "here" was taken to be

    @classmethod
    def of(cls, site: RainSite, settings: News) -> "Gazetteer":
        own, gauges = list(_own_places(site, settings)), list(_gauges(site))
        region = [site.name, *settings.region]
        here, how = _here(site, settings, region, own)
        home = towns()["country"].isin(towns()["country"][here].unique()).to_numpy()
        places = _town_names(here, home, gauges, positions=bool(site.frame) or site.sensors is None)
        for area in sorted(areas(), key=lambda area: here[area.towns].any()):
            inside = here[area.towns].sum()
            place = Place(area.label, "elsewhere" if home[area.towns].any() else "abroad")
            if inside >= len(area.towns) / 2:
                place = Place(site.name if inside == here.sum() else area.label, "here")
            elif inside > here.sum() / 3:
                place = Place(area.label, "wider")
            for name in area.names:
                namesake = places.get(name)
                if not (namesake and namesake.side == "here" and not (inside and area.whole)):
                    places[name] = place
        if not here.any():
            places = {name: replace(place, side="unsure") for name, place in places.items()}
            places |= {name_of(gauge.label): gauge for gauge in gauges}
        zones = site.zones.names if site.settings.zones else ()
        named = [Place(name, "here", zone=name) for name in zones if _is_name(name)]
        for place in [*named, *(Place(name, "here") for name in region), *own]:
            places[name_of(place.label)] = place
        largest = towns()["name"][here][:SEARCHED_TOWNS]
        searched = dict.fromkeys([*region, *(place.label for place in own), *largest])
        return cls(places, list(searched), f"Here: {how}.")


def _is_name(text: str) -> bool:
    """Not a code such as "A1", or a word such as "North"."""
    plain = text.title() in entries(listed("areas")["not_towns"])
    return len(text) > 3 and not plain and not any(map(str.isdigit, text))


def _points(x_m: ArrayLike, y_m: ArrayLike, frame: Frame | None) -> list[tuple[float, float]]:
    east, north = frame.to_lonlat(x_m, y_m) if frame else (np.asarray(x_m), np.asarray(y_m))
    return list(zip(east.round(5).tolist(), north.round(5).tolist(), strict=True))


def _own_places(site: RainSite, settings: News) -> Iterator[Place]:
    if settings.places is None:
        return
    table = place_table(settings.places, site.settings.dialect(), "places")
    survey, column = site.survey(), table.require("name", "place", "id")
    table.refuse(~table.filled(column), column, "is not a name. Fill it in or remove the row.")
    x, y = survey.xy(table)
    for names, point in zip(table.text(column), _points(x, y, survey.frame), strict=True):
        for name in str(names).split("|"):
            yield Place(name.strip(), "here", None if np.isnan(point[0]) else point)


def _gauges(site: RainSite) -> Iterator[Place]:
    if site.sensors is None or site.settings.sensors is None:
        return
    table = place_table(
        site.settings.sensors, site.settings.dialect(), "sensors", site.sensors.index.tolist
    )
    names = table.text(table.find("name", "nome", "station", "id"))
    points = _points(site.sensors["x_m"], site.sensors["y_m"], site.frame)
    for name, point in zip(names, points, strict=True):
        if name and _is_name(name):
            yield Place(name, "here", point, people=GAUGE)


def _here(site: RainSite, settings: News, region: list[str], own: list[Place]) -> tuple[Flags, str]:
    """Which towns lie in the site's region, and how that was decided."""
    lon, lat = towns()["lon"].to_numpy(), towns()["lat"].to_numpy()
    near = np.zeros(len(lon), bool)
    frame, how = site.frame, "the gauges"
    if frame and site.sensors is not None:
        points = site.sensors[["x_m", "y_m"]].to_numpy()
    elif site.sensors is None and (given := [place.point for place in own if place.point]):
        frame, how = Frame(*given[0]), "the listed places"
        points = np.column_stack(frame.to_xy(*np.transpose(given)))
    else:
        frame = None
    if frame:
        x, y = frame.to_xy(lon, lat)
        if site.settings.zones:
            return np.asarray(site.zones.holding(x, y).any(axis=1)), "the towns in the zones"
        hull = shapely.MultiPoint(points).convex_hull.buffer(1000 * settings.reach_km)
        near = shapely.intersects_xy(hull, x, y)
    names = set(map(name_of, region))
    named = [area for area in areas() if area.whole and names.intersection(area.names)]
    named = [area for area in named if not frame or near[area.towns].any()]
    if named:
        inside = np.isin(np.arange(len(lon)), np.concatenate([area.towns for area in named]))
        return inside, "the towns of " + " and ".join(area.label for area in named)
    if near.any():
        return near, f"the towns among {how}, or within {settings.reach_km:g} km of them"
    return near, "only the site's own names. For towns, give gauge positions, region or places"


def _town_names(
    here: Flags, home: Flags, gauges: list[Place], *, positions: bool
) -> dict[Name, Place]:
    table = towns().assign(here=here, home=home)
    table = table[home | (table["people"] >= FOREIGN_CITY)]
    bearers: dict[Name, list[Place]] = defaultdict(list)
    columns = (table[name].tolist() for name in ("name", "names", "lon", "lat", "people"))
    for inside, near, label, names, lon, lat, people in zip(
        table["here"], table["home"], *columns, strict=True
    ):
        people = max(people, 500)
        place = Place(label, "abroad", people=people / DISCOUNT)
        if near:
            point = (lon, lat) if positions and inside else None
            place = Place(label, "here" if inside else "elsewhere", point, people=people)
        for name in spellings(names):
            bearers[name].append(place)
    for gauge in gauges:
        rivals = bearers[name_of(gauge.label)]
        if not any(rival.side == "here" and rival.point for rival in rivals):
            rivals.insert(0, gauge)
    for word in entries(listed("areas")["not_towns"]):
        bearers.pop(name_of(word), None)
    return {name: _meant(name, places) for name, places in bearers.items()}


def _meant(name: Name, namesakes: list[Place]) -> Place:
    def weight(place: Place) -> float:
        return place.people / (1 if name in spellings(place.label) else DISCOUNT)

    first, *rivals = sorted(namesakes, key=lambda place: (place.side != "here", -weight(place)))
    rivals = [rival for rival in rivals if CLEAR * weight(rival) > weight(first)]
    if first.side != "here" or not rivals:
        return first
    if any(rival.side == "here" for rival in rivals):
        first = replace(first, point=None)
    return replace(first, side="unsure") if any(r.side != "here" for r in rivals) else first
