"""Tables of places (sensors, sources, candidates) to site metres."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tocsin.errors import InputError
from tocsin.readings.exports import export_dialect
from tocsin.readings.stations import ghcn_list, is_ghcn_list, sir_list
from tocsin.readings.tables import Dialect, Floats, Source, Table, notes_of, paths_of, read_table
from tocsin.readings.words import id_key, key, listing, quoted
from tocsin.site.frame import Frame, grid_to_lonlat

MAX_RANGE_M = {"release": 100_000.0, "rain": 3_000_000.0}
MAX_PLACES = 100_000

METRES = {"m": 1.0, "metres": 1.0, "meters": 1.0, "ft": 0.3048, "feet": 0.3048, "": 1.0}
_DEGREES = {"deg": 1.0, "degrees": 1.0, "": 1.0}
_IDS = (
    "id",
    "sensor",
    "sensor_id",
    "source",
    "source_id",
    "gauge",
    "gauge_id",
    "station_id",
    "name",
    "station",
)
_AXES = {
    "lonlat": (("lon", "longitude", "lng", "long"), ("lat", "latitude"), _DEGREES),
    "grid": (("easting",), ("northing",), {"": 1.0, "m": 1.0}),
    "xy": (("x",), ("y",), METRES),
}


@dataclass(frozen=True)
class _Pair:
    column: str
    east: Floats
    north: Floats


def place_table(
    source: Source, dialect: Dialect, label: str, wanted: Callable[[], Collection[str]] = tuple
) -> Table:
    """`wanted` gives the ids to take from a list of the whole world's stations."""
    paths = paths_of(source)
    if len(paths) == 1 and is_ghcn_list(paths[0]):
        table = ghcn_list(paths[0], wanted())
    else:
        dialect = export_dialect(paths[0], dialect) if paths else dialect
        known = (*_IDS, "x_m", "lon", "longitude", "easting")
        table = sir_list(read_table(source, known, dialect, label))
    if not 0 < len(table) <= MAX_PLACES:
        raise InputError(f"{table.name} has {len(table):,} rows; it needs 1 to {MAX_PLACES:,}.")
    return table


def costs_of(table: Table) -> Floats:
    """From a column such as `cost` or `price_eur`. NaN where none is given."""
    named = [name for name in table.columns if key(name).startswith(("cost", "price"))]
    if len(named) > 1:
        raise InputError(f"{table.name}: {listing(named)} all name a cost. Keep one.")
    if not named:
        return np.full(len(table), np.nan)
    costs = table.numbers(named[0], sentinels=())
    table.refuse(costs < 0, named[0], "is a negative cost.")
    return costs


def _pair(table: Table, kind: str, end: str) -> _Pair | None:
    """Both coordinates of a kind, if any row has them. `end` is "2" for a path's far end."""
    *axes, units = _AXES[kind]
    small = kind == "lonlat"
    east, north = (table.measure([s + end for s in stems], units, (), small) for stems in axes)
    if east is None and north is None:
        return None
    if east is None or north is None:
        raise table.lacks(quoted(axes[east is not None][0] + end + "_m" * (kind == "xy")))
    for one, other in ((east, north), (north, east)):
        table.refuse(np.isnan(one[1]) & ~np.isnan(other[1]), one[0], "leaves half a position.")
    return None if np.isnan(east[1]).all() else _Pair(east[0], east[1], north[1])


@dataclass
class Survey:
    """Places the tables of one site. The first geographic one sets the origin if none is given."""

    frame: Frame | None
    crs: str | None
    range_m: float = MAX_RANGE_M["release"]
    notes: list[str] = field(default_factory=list)
    local: bool = False  # metres were used while there was no origin
    derived: bool = False  # the origin is the middle of a table

    def points(self, table: Table) -> pd.DataFrame:
        """x_m and y_m by id."""
        ids = _ids(table)
        x, y = self.xy(table)
        if np.isnan(x).all():
            raise table.lacks("pair 'lon', 'lat' or 'x_m', 'y_m', filled in")
        id_column = table.require(*_IDS)
        table.refuse(np.isnan(x), id_column, "has no position. Give it one or remove the row.")
        return pd.DataFrame({"x_m": x, "y_m": y}, pd.Index(ids, name="id"))

    def places(self, table: Table, *, paths: bool) -> pd.DataFrame:
        """x_m, y_m and z_m by id; then x2_m and y2_m with `paths`, else radius_m."""
        places = self.points(table)
        x, y = places.to_numpy().T
        if (height := table.measure(("z", "height"), METRES, small=True)) is None:
            raise table.lacks("'z_m', the height above the ground")
        z = height[1]
        table.refuse(~((z >= 0) & (z <= 1000)), height[0], "is not a height above the ground.")
        places["z_m"] = z
        if paths:
            x2, y2 = self.xy(table, "2")
            point = (x2 == x) & (y2 == y)
            places["x2_m"], places["y2_m"] = np.where(point, np.nan, [x2, y2])
            if (z == 0).any():
                self.notes.append(f"{table.name}: at height 0: {listing(places.index[z == 0])}.")
        else:
            radius = table.measure(("radius",), METRES)
            if radius:
                table.refuse(radius[1] < 0, radius[0], "is a negative radius.")
            places["radius_m"] = radius[1] if radius else np.nan
        if len(twins := places.index[places.duplicated(keep=False)]):
            self.notes.append(f"{table.name}: these share a position: {listing(twins)}.")
        if (z > 150).any():
            self.notes.append(
                f"{table.name}: over 150 m high: {listing(places.index[z > 150])}. z_m is the "
                "height above the ground, not above the sea."
            )
        self.notes += [f"{table.name}: {note}" for note in notes_of(table.tally)]
        return places

    def xy(self, table: Table, end: str = "") -> tuple[Floats, Floats]:
        """Site metres, NaN where a row has no position. Geographic columns come first."""
        local, geographic = _pair(table, "xy", end), self._geographic(table, end)
        x, y = np.full((2, len(table)), np.nan)
        if geographic and self.frame is None and not self.local:
            self._set_origin(table, geographic, local)
        if geographic and self.frame:
            _check_range(table, geographic, self.frame, self.range_m)
            x, y = self.frame.to_xy(geographic.east, geographic.north)
        elif geographic and not local:
            raise InputError(
                f"{table.name} has geographic positions, but the site is in metres with no origin. "
                "Add origin = { lon = ..., lat = ... } to the site file, or use x_m and y_m."
            )
        if local is None:
            return x, y
        if (np.hypot(x - local.east, y - local.north) > 2).any():
            self.notes.append(f"{table.name}: x_m, y_m disagree with lon, lat, which are used.")
        needed = np.isnan(x) & ~np.isnan(local.east)
        if needed.any():
            self._check_metres(table, local, needed)
        return np.where(needed, local.east, x), np.where(needed, local.north, y)

    def _geographic(self, table: Table, end: str) -> _Pair | None:
        if pair := _pair(table, "lonlat", end):
            lon, lat = np.abs(pair.east), np.abs(pair.north)
            table.refuse(
                (lon > 360) | (lat > 180),
                pair.column,
                "and its latitude are not degrees. For metres, name the columns x_m and y_m; for "
                "UTM, easting and northing, with crs in the site file.",
            )
            table.refuse(
                lat > 90, pair.column, f"{_who(table, lat > 90)}has a latitude beyond 90. {_SWAP}"
            )
            return pair
        if (pair := _pair(table, "grid", end)) is None:
            return None
        if self.crs is None:
            raise InputError(
                f"{table.name} has easting and northing. Name their system in the site file, such "
                'as crs = "EPSG:32632".'
            )
        lon, lat = grid_to_lonlat(self.crs, pair.east, pair.north)
        table.refuse(np.isnan(lon) & ~np.isnan(pair.east), pair.column, f"is outside {self.crs}.")
        return _Pair(pair.column, lon, lat)

    def _set_origin(self, table: Table, pair: _Pair, local: _Pair | None) -> None:
        rows = np.flatnonzero(~np.isnan(pair.east))
        row = rows[np.argsort(pair.north[rows])[len(rows) // 2]]  # one stray row is not the median
        frame = Frame(float(pair.east[row]), float(pair.north[row]))
        _check_range(table, pair, frame, self.range_m)
        if local and np.hypot(local.east[row], local.north[row]) < self.range_m:
            lon, lat = frame.to_lonlat(-local.east[row], -local.north[row])
        else:
            x, y = frame.to_xy(pair.east[rows], pair.north[rows])
            lon, lat = frame.to_lonlat((x.min() + x.max()) / 2, (y.min() + y.max()) / 2)
            self.derived = True
        self.frame = Frame(float(lon), float(lat))

    def _check_metres(self, table: Table, pair: _Pair, rows: "np.typing.NDArray[np.bool_]") -> None:
        x, y = pair.east, pair.north
        far = rows & (np.hypot(x, y) > self.range_m)
        over = f"is over {self.range_m / 1000:,.0f} km"
        advice = "For UTM or Web Mercator, name the columns easting and northing and set crs."
        if self.frame or self.crs:
            table.refuse(far, pair.column, f"{over} from the origin. {advice}")
        else:
            stray = np.hypot(x - np.nanmedian(x), y - np.nanmedian(y)) > self.range_m
            table.refuse(stray, pair.column, f"{over} from the other positions.")
            if far.any():
                self.notes.append(
                    f"{table.name}: x_m, y_m look like map coordinates, but are taken as true "
                    f"metres east and north. {advice}"
                )
        spread = max(np.ptp(x[rows]), np.ptp(y[rows]))
        if 0 < spread < 0.2 and np.abs(x[rows]).max() <= 180 and 1 < np.abs(y[rows]).max() <= 90:
            table.refuse(rows, pair.column, "looks like degrees. Name the columns lon and lat.")
        if self.derived:
            self.notes.append(
                f"{table.name}: x_m, y_m count from the middle of the geographic positions, since "
                "the site file has no origin."
            )
        self.local = self.frame is None


_SWAP = "Latitude and longitude look swapped: exchange them."


def _who(table: Table, rows: "np.typing.NDArray[np.bool_]") -> str:
    name = table.text(table.find(*_IDS))[int(rows.argmax())]
    return f"({quoted(name)}) " if name else ""


def _check_range(table: Table, pair: _Pair, frame: Frame, range_m: float) -> None:
    distance = np.hypot(*frame.to_xy(pair.east, pair.north))
    if (far := distance > range_m).any():
        row = int(far.argmax())
        swapped = np.hypot(*frame.to_xy(pair.north[row], pair.east[row])) < range_m
        fix = _SWAP if swapped else "Check its digits and signs, and the site's origin."
        away = f"lies {distance[row] / 1000:,.0f} km from the rest of the site."
        table.refuse(far, pair.column, f"{_who(table, far)}{away} {fix}")
    elif len(distance) > 3:  # where longitude and latitude are alike, a swap moves less
        usual = 10 * np.nanmedian(distance) + 1000
        swap = (distance > usual) & (np.hypot(*frame.to_xy(pair.north, pair.east)) < distance / 20)
        table.refuse(swap, pair.column, f"{_who(table, swap)}lies far from the rest. {_SWAP}")


def _ids(table: Table) -> list[str]:
    column = table.require(*_IDS)
    table.refuse(~table.filled(column), column, "is not an id. Fill it in or remove the row.")
    ids = [str(name) for name in table.text(column)]
    total = (np.arange(len(ids)) == len(ids) - 1) & (key(ids[-1]) in ("total", "sum"))
    table.refuse(total, column, "looks like a row of totals. Remove it, or rename the place.")
    twice = pd.Index([id_key(name) for name in ids]).duplicated()
    table.refuse(twice, column, "is listed twice. Ids must differ by more than case and spaces.")
    return ids
