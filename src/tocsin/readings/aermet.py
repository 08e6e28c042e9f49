"""The surface file (.sfc) of US EPA's AERMET, as a table of wind.

A header line, then a row for each hour, with fields parted by spaces. Hours run from 1 to 24, each
ending then in local standard time. Calms and missing values are as AERMOD reads them (subroutines
CHKCLM and CHKMSG).
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tocsin.errors import InputError
from tocsin.readings.delimited import first_line, lines_with
from tocsin.readings.numbers import matches
from tocsin.readings.tables import Floats, Source, Table, paths_of
from tocsin.readings.times import YEARS, zone_of
from tocsin.readings.workbook import is_workbook

MAX_BYTES = 100 * 2**20  # some 60 years
_FIELDS, _FIELDS_WITH_PRESSURE = 20, 25
# The place of each field that is used, and its mark for a missing value.
_USED = {
    "year": (0, ()), "month": (1, ()), "day": (2, ()), "hour": (4, ()),
    "ustar": (6, (-9,)), "Zic": (9, (-999,)), "Zim": (10, (-999,)), "L": (11, (-99999,)),
    "z0": (12, (-9,)), "Ws": (15, (999, 99, -9)), "Wd": (16, (999, -9)), "zref": (17, (-9,)),
    "temp": (18, (999, -9)), "pres": (23, (99999,)),
}  # fmt: skip
_HEADER = r"UA_ID:.*SF_ID:"
_HOUR = timedelta(hours=1)


@dataclass(frozen=True, eq=False)
class Surface:
    """`table` has `time`, the start of each hour in local standard time, and wind columns."""

    table: Table
    height_m: float  # of its speeds
    lon: float | None

    def in_utc(self, timezone: str | None) -> Table:
        """Of a zone with summer time, only the standard offset is used."""
        advice = 'Give the station\'s zone under [wind], such as timezone = "-05:00".'
        if timezone is None:
            raise InputError(f"{self.table.name} is in local standard time. {advice}")
        local = pd.DatetimeIndex(self.table.columns["time"].to_pandas())
        years, year = np.unique(local.year, return_inverse=True)
        hours = np.array([_standard_offset_h(timezone, int(one)) for one in years])
        # No country's clocks are much over three hours from the sun.
        if self.lon is not None and (abs((hours - self.lon / 15 + 12) % 24 - 12) > 3.2).any():
            raise InputError(
                f"{self.table.name} is in the local standard time of longitude {self.lon:g}, "
                f"which {timezone} cannot be. {advice}"
            )
        times = (local - pd.to_timedelta(hours[year], "h")).tz_localize("UTC")
        return replace(self.table, columns=self.table.columns | {"time": pa.array(times)})


def _standard_offset_h(timezone: str, year: int) -> float:
    seasons = (datetime(year, month, 15, tzinfo=zone_of(timezone)) for month in (1, 7))
    return min(day.utcoffset() or timedelta() for day in seasons) / _HOUR


def is_surface(source: Source) -> bool:
    """Whether the source, or the first file of a glob, is a surface file."""
    return any(
        ".sfc" in map(str.lower, path.suffixes[-2:]) or re.search(_HEADER, first_line(path))
        for path in paths_of(source)[:1]
        if not is_workbook(path)
    )


def read_surfaces(source: Source, height_m: float | None = None) -> list[Surface]:
    """Each file, with its speeds brought to `height_m`: by default the first file's usual one."""
    surfaces: list[Surface] = []
    tally: Counter[str] = Counter()
    for path in paths_of(source):
        surfaces.append(_surface(*_fields(path, tally), height_m))
        height_m = surfaces[0].height_m
    return surfaces


def _fields(path: Path, tally: Counter[str]) -> tuple[Table, float | None]:
    """The fields as text, and the station's longitude."""
    lines, numbers = lines_with(path, ".", MAX_BYTES)
    headers = matches(lines, _HEADER)  # joined years have one each
    rows = np.flatnonzero(~headers)
    if not (headers.any() and len(rows)):
        raise InputError(
            f"{path} is not an AERMET surface file, which has a line with UA_ID and SF_ID and then "
            "a row for each hour."
        )
    cells = pc.ascii_split_whitespace(lines.take(rows), max_splits=_FIELDS_WITH_PRESSURE)
    counts = np.asarray(pc.list_value_length(cells))
    if (short := counts < _FIELDS).any():
        raise InputError(
            f"{path}, line {numbers[rows[short][0]]} has {counts[short][0]} fields, and an "
            f"hour of AERMET has {_FIELDS} or more. Mend or remove it."
        )
    flat, starts = cells.flatten(), np.cumsum(counts) - counts
    columns = {
        name: flat.take(
            pa.array(starts + place, mask=(counts < _FIELDS_WITH_PRESSURE) & (place >= _FIELDS))
        )
        for name, (place, _) in _USED.items()
    }
    found = re.search(r"\b(\d{1,3}\.\d+)([EW])\b", lines[int(headers.argmax())].as_py())
    lon = float(found[1]) * (1 if found[2] == "E" else -1) if found else None
    return Table(str(path), columns, numbers[rows], separator=" ", tally=tally), lon


def _surface(table: Table, lon: float | None, height_m: float | None) -> Surface:
    field = {name: table.numbers(name, marks) for name, (_, marks) in _USED.items()}
    speed, measured_at = field["Ws"], field["zref"]
    if not (stated := measured_at[measured_at > 0]).size:
        raise InputError(f"{table.name} has no hour with a wind and its height.")
    height_m = height_m or float(pd.Series(stated).mode()[0])
    if (other := (speed > 0) & (measured_at != height_m)).any():
        roughness = field["z0"]
        above = (roughness > 0) & (np.minimum(measured_at, height_m) > 2 * roughness)
        table.refuse(other & ~above, "zref", f"gives no wind at {height_m:g} m over its roughness.")
        z0 = roughness[other]
        speed[other] *= np.log(height_m / z0) / np.log(measured_at[other] / z0)
        table.count(f"Speeds from another height, brought to {height_m:g} m by the log law", other)
    columns = {
        "wind_speed_m_s": speed,
        "wind_from_deg": field["Wd"],
        "obukhov_m": field["L"],
        "ustar_m_s": field["ustar"],
        "mixing_height_m": np.where(
            field["L"] < 0, np.fmax(field["Zic"], field["Zim"]), field["Zim"]
        ),
        "temp_c": field["temp"] - 273.15,
        "pressure_pa": field["pres"] * 100,
    }
    arrays = {name: pa.array(values, from_pandas=True) for name, values in columns.items()}
    return Surface(replace(table, columns={"time": _starts(table, field)} | arrays), height_m, lon)


def _starts(table: Table, field: dict[str, Floats]) -> object:
    year = field["year"] + np.select([field["year"] < 50, field["year"] < 100], [2000, 1900])
    for name, values, usable in (
        ("year", np.where(field["year"] < 0, 0, year), YEARS),
        ("month", field["month"], range(1, 13)),
        ("day", field["day"], range(1, 32)),
        ("hour", field["hour"], range(1, 25)),
    ):
        table.refuse(~np.isin(values, usable), name, f"is not from {usable[0]} to {usable[-1]}.")
    parts = {"year": year, "month": field["month"], "day": field["day"]}
    days = pd.to_datetime(pd.DataFrame(parts, dtype=int), errors="coerce")
    table.refuse(days.isna().to_numpy(), "day", "is not a day of its month.")
    return pa.array(days + pd.to_timedelta(field["hour"] - 1, "h"))
