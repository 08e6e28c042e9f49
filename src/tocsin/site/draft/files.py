"""What each file in a user's folder is, as far as its content and its name tell."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from tocsin.errors import InputError
from tocsin.readings.aermet import is_surface, read_surfaces
from tocsin.readings.exports import agency_of, export_dialect
from tocsin.readings.ghcn import from_archive, headless_row
from tocsin.readings.ids import Roster
from tocsin.readings.layouts import stated_units
from tocsin.readings.numbers import matches
from tocsin.readings.quantity import GAS, RAIN
from tocsin.readings.spans import END, START
from tocsin.readings.stations import is_ghcn_list
from tocsin.readings.tables import Dialect, Table, iter_table
from tocsin.readings.time_column import TIME_NAMES, with_time
from tocsin.readings.times import bare_dates
from tocsin.readings.wind_table import has_bare_speed, has_wind, plainly_named
from tocsin.readings.words import id_key, key, unprocessed
from tocsin.readings.workbook import is_workbook, sheets_of, split_sheet
from tocsin.site import gis
from tocsin.site.heights import tells_heights
from tocsin.site.layer import OUTLINES, from_geojson

MAX_FILES = 10_000
ROLES = {
    "release": (
        "sensors", "sources", "candidates", "readings", "wind", "wind_rose", "buildings", "fence",
        "forbidden", "planned", "truth", "responses",
    ),
    "rain": ("sensors", "readings", "zones", "emergencies", "forecast", "news"),
}  # fmt: skip
_TABLES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".log", ".dly", ".sfc", ".gz")
_PAGES = (".html", ".htm", ".xml", ".rss", ".atom")
_IDS = (*RAIN.ids, "id", "name", "source", "source_id")
_POSITIONS = ("lon", "longitude", "lng", "long", "lon_deg", "x", "x_m", "x_ft", "easting")
_KNOWN = (*TIME_NAMES, "gg/mm/aaaa", "id", "x_m", "wkt", "start")
# Words in the name of a file, or of its column of ids, that settle what its content leaves open.
_WORDS = {
    "sensors": "sensor|gauge|station|stazion|monitor|detector",
    "sources": "source|equipment|stack|emitter",
    "candidates": "candidate|(?<![a-z])spot",
    "buildings": "building|footprint|edific",
    "fence": "fence|boundary|perimeter",
    "forbidden": "forbidden|exclu",
    "zones": "(?<![a-z])zon[ae]",
    "planned": "^(?:planned|venting|calibration)",  # only at the start, since it silences alarms
    "truth": "truth",
    "emergencies": "emergenc|flood|landslide|frane",
    "forecast": "forecast",
}
_AREAS = ("buildings", "fence", "forbidden", "zones")


@dataclass(frozen=True)
class Found:
    path: Path
    roles: tuple[str, ...] = ()  # what it is: a logger's file may be both readings and wind
    maybe: tuple[str, ...] = ()  # or else what it might be
    problem: str = "it is no kind of file that Tocsin reads"
    hazard: str | None = None  # that it is a sign of
    names: frozenset[str] = field(default_factory=frozenset)  # its ids, or its columns, as keys
    unit: str | None = None  # that all of its readings state
    height_m: float | None = None  # that it states for its wind
    bare_speed: bool = False  # it has a wind speed, and states no unit for it
    stamp: str | None = None  # that its format or its header implies
    daily: bool = False  # it has dates and no times
    encoding: str | None = None  # if it is not UTF-8


def paths_in(folder: Path) -> Iterator[Path]:
    """Its files at any depth, without hidden ones, parts of shapefiles and folders of results."""
    count = 0
    for root, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not re.search(r"^\.|_files$", name))
        if "report.html" in names and Path(root) != folder:
            continue
        if (count := count + len(names)) > MAX_FILES:
            raise InputError(f"{folder} holds over {MAX_FILES:,} files. Name one site's folder.")
        paths = [Path(root, name) for name in sorted(names) if not name.startswith((".", "~$"))]
        parts = {part for path in paths for part in gis.side_files(path)}
        for path in (path for path in paths if path.is_file() and path not in parts):
            sheets = [path]
            with suppress(InputError):  # `recognised` will say why
                sheets = sheets_of(path) if is_workbook(path) else sheets
            yield from sheets if len(sheets) > 1 else [path]


def recognised(path: Path, encoding: str | None = None) -> Found:
    try:
        return replace(_recognised(path, encoding), encoding=encoding)
    except InputError as error:
        return Found(path, problem=str(error))


def _recognised(path: Path, encoding: str | None) -> Found:
    suffix = path.suffix.lower()
    if suffix in (".geojson", ".json"):
        return _areas(path, from_geojson(path).fields)
    if suffix in gis.SUFFIXES:
        return _named(Found(path), _AREAS[:3]) if suffix == ".zip" else _areas(path, ["height"])
    if suffix in _PAGES:
        return Found(path, ("news",))
    if suffix == ".nc":
        return Found(path, maybe=("responses",))
    if not (suffix in _TABLES or is_workbook(path)):
        return Found(path)
    if is_surface(path):
        surface = read_surfaces(path)[0]
        found = Found(path, ("wind",), hazard="release", height_m=surface.height_m, stamp="end")
        return replace(found, names=frozenset([f"AERMET at {surface.lon}"]))
    if is_ghcn_list(path):
        return Found(path, ("sensors",), hazard="rain")
    if headless_row(path):
        return Found(path, ("readings",), hazard="rain", unit="mm", daily=True)
    dialect = export_dialect(path, Dialect(encoding=encoding) if encoding else Dialect())
    table = next(iter_table(path, _KNOWN, dialect))
    return replace(_table(path, table), bare_speed=has_bare_speed(table))


def _named(found: Found, roles: tuple[str, ...], *texts: str) -> Found:
    """The one of these roles that the file's name, or else one of the texts, speaks of."""
    file, sheet = split_sheet(found.path)
    for text in (sheet or file.stem, *texts):
        if len(meant := [role for role in roles if re.search(_WORDS[role], text.lower())]) == 1:
            return replace(found, roles=(meant[0],))
    return replace(found, maybe=roles)


def _areas(path: Path, fields: Iterable[str]) -> Found:
    found = _named(Found(path), _AREAS)
    if found.maybe and tells_heights(fields):
        return Found(path, ("buildings",))
    return found


def _table(path: Path, table: Table) -> Found:
    found = Found(path, problem="its columns are of no table that Tocsin reads")
    columns = set(map(key, table.columns))

    def has(*names: str) -> bool:
        return not columns.isdisjoint(map(key, names))

    if agency := agency_of(table):
        stamp, daily = ("end", False) if agency == "Alerta Rio" else (None, True)
        unit = None if has("prcp") and not from_archive(table) else "mm"
        return Found(path, ("readings",), hazard="rain", unit=unit, stamp=stamp, daily=daily)
    if has("idstazione"):
        return Found(path, ("sensors",), hazard="rain")
    if has("verdict", "reason") and has("title"):
        return replace(found, problem="it is a list that `tocsin news` wrote for review")
    if has(*OUTLINES):
        return _areas(path, list(table.columns))
    if has("gain", "gain_s_m3"):
        return Found(path, ("responses",))
    if has(*START) and has(*END):
        return _named(found, ("planned", "truth"))
    if has("title", "headline", "titolo", "url") and not has("kind"):
        return Found(path, ("news",))
    try:
        table, time = with_time(table, dates_suffice=True)
    except InputError:
        time = None
    ids = table.find(*_IDS)
    if ids and has(*_POSITIONS):
        names = [id_key(name or "") for name in table.text(ids)]
        listed = _named(replace(found, names=frozenset(names)), ROLES["release"][:3], ids)
        once = len(set(names)) == len(names)
        dated = time is not None and has(*TIME_NAMES)  # and not, say, "date installed"
        if time is None or (once and not has("kind") and (listed.roles or has("z_m") or not dated)):
            return listed
    if time is None:
        rose = Found(path, ("wind_rose",), height_m=plainly_named(table, None)[1])
        return rose if has_wind(table) else found
    return _timed(found, table, time)


def _timed(found: Found, table: Table, time: str) -> Found:
    campbell = table.units.get(time) == "TS"  # which stamps the end of each interval
    others = {name: cells for name, cells in table.columns.items() if name != time}
    daily, table = bare_dates(table.strings(time)).all(), replace(table, columns=others)
    ids = table.find(*RAIN.ids)
    names = table.strings(ids).drop_null().unique().to_pylist() if ids else others
    found = replace(
        found,
        names=frozenset(id_key(GAS.split_unit(unprocessed(name))[0]) for name in names),
        stamp="end" if campbell or re.search(r"(?i)(?<![a-z])end(ing)?(?![a-z])", time) else None,
        daily=bool(daily),
    )
    numeric = [c for c in others if matches(table.strings(c), r"^[-+<]?[.,]?\d").any()]
    gas, rain = (stated_units(table, numeric, Roster(None, kind)) for kind in (GAS, RAIN))
    hazard, units = ("release", gas) if any(gas) else ("rain", rain) if any(rain) else (None, gas)
    found = replace(found, unit=next(iter(units)) if len(units) == 1 else None)
    if has_wind(table):
        roles = ("readings", "wind") if hazard == "release" else ("wind",)
        return replace(found, roles=roles, hazard="release", height_m=plainly_named(table, None)[1])
    if table.find("issued_at", "issued") or _named(found, ("forecast",)).roles:
        return replace(found, roles=("forecast",))
    valued = hazard or any(map(RAIN.is_value, numeric)) or any(map(GAS.is_value, numeric))
    named = _named(found, ("emergencies",))
    if not ids and table.find("kind", "zone", *_POSITIONS) and (named.roles or not valued):
        return replace(found, roles=("emergencies",))
    if not (valued or units):
        return named
    if named.roles and not valued:  # its numbers may be rain, or victims
        return replace(found, maybe=("emergencies", "readings"))
    if any(RAIN.is_value(column) and not GAS.is_value(column) for column in numeric):
        hazard = hazard or "rain"
    return replace(found, roles=("readings",), hazard=hazard)
