"""NOAA's GHCN-Daily, in each form that it is served in, as a long table of precipitation.

Formats and flags: https://www.ncei.noaa.gov/pub/data/ghcn/daily/readme.txt
"""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tocsin.errors import InputError
from tocsin.readings.delimited import HEADER_LINES, lines_with, opened, trimmed
from tocsin.readings.numbers import matches
from tocsin.readings.tables import Dialect, Table, joined
from tocsin.readings.time_column import TIME_NAMES
from tocsin.readings.times import YEARS, Clock, Ints
from tocsin.readings.words import key

MAX_BYTES = 50 * 2**20  # of the lines on precipitation in a file with no header

_ELEMENTS = ("PRCP", "MDPR", "DAPR")  # a day's total, a total of several days, and how many
_ANY = "|".join(_ELEMENTS)
_ELEMENT = f"(?i)^(?:{_ANY})$"
_VALUE = r"(?:[-\d]\d{4}| [-\d]\d{3}|  [-\d]\d\d|   [-\d]\d|    \d)"  # five places
_FIXED = re.compile(r"(?:\xef\xbb\xbf)?\w{11}\d{6}\w{4}[ \d-]{5}")
_BY_STATION = re.compile(r'(?:\xef\xbb\xbf)?"?[A-Za-z]{2}\w{9}\W+\d{8}\W+[A-Za-z]\w{3}\W')
_HEADS = {"gauge": "id", "year": "year", "month": "month", "element": "element"}
_COLUMNS = ["id", "date", "element", "data_value", "mflag", "qflag"]


def read_ghcn(path: Path, dialect: Dialect, tally: Counter[str]) -> Table | None:
    """The forms with no header. None if the file is of neither."""
    if (first := headless_row(path)) is None:
        return None
    title_lines, fixed = first[0], _FIXED.match(first[1])
    pattern = rf"^.{{17}}(?:{_ANY})" if fixed else rf"(?i)\b(?:{_ANY})\b"
    lines, numbers = lines_with(path, pattern, MAX_BYTES)
    lines, numbers = lines.filter(numbers > title_lines), numbers[numbers > title_lines]
    tally["Lines above the first row, skipped"] += title_lines
    if fixed:
        days = _fixed_width(path, lines, numbers)
    else:
        lines = pc.replace_substring_regex(lines, '[" ]', "")
        fields = "[,;\t]".join(f"(?P<{name}>[^,;\t]*)" for name in _COLUMNS)
        parts = pc.extract_regex(pc.binary_join_element_wise(lines, ",,,,,", ""), "^" + fields)
        columns = dict(zip(_COLUMNS, map(trimmed, parts.flatten()), strict=True))
        days = _by_station(Table(str(path), columns, numbers, dialect, ",", tally=tally))
    return _precipitation(days, str(path), dialect, tally)


def headless_row(path: Path) -> tuple[int, str] | None:
    """Of a form with no header: how many lines stand above the first row, and that row."""
    with opened(path, "latin-1") as stream:
        for number in range(HEADER_LINES):
            line = stream.readline(1000)
            if _FIXED.match(line) or _BY_STATION.match(line):
                return number, line
            names = list(filter(None, map(key, re.split("[,;\t|]", line))))
            if len(names) > 3 and any(name in TIME_NAMES or "date" in name for name in names):
                break
    return None


def from_archive(table: Table) -> bool:
    """Whether a table with a column for each element is the archive's, and not an order."""
    return list(map(key, table.columns))[1:3] == ["date", "latitude"]


def is_ghcn(table: Table) -> bool:
    """By its columns, in whatever order and under whatever titles."""
    names = set(map(key, table.columns))
    forms = ({"element", "value1"}, {"element", "datavalue"}, {"station", "date", "prcp"})
    return any(form <= names for form in forms)


def from_ghcn(pieces: Iterable[Table]) -> Table:
    """The forms with a header."""
    table = joined(
        piece.select(matches(piece.strings(column), _ELEMENT))
        if (column := piece.find("element"))
        else piece
        for piece in pieces
    )
    read = _by_month if table.find("value1") else _by_station if table.find("element") else _by_day
    return _precipitation(read(table), table.name, table.dialect, table.tally)


def _fixed_width(path: Path, lines: Any, numbers: Ints) -> pd.DataFrame:
    day = [("value", "U5"), ("mflag", "U1"), ("qflag", "U1"), ("source", "U1")]
    month = [("gauge", "U11"), ("year", "U4"), ("month", "U2"), ("element", "U4"), ("day", day, 31)]
    values = f"(?:{_VALUE}...){{30}}{_VALUE}"
    whole = matches(lines, r"^.{11}(?:1[89]|2[01])\d\d(?:0[1-9]|1[0-2]).{4}" + values)
    if not whole.all():
        raise InputError(f"{path} starts as GHCN-Daily, but line {numbers[~whole][0]} is damaged.")
    rows = np.array(pc.utf8_rpad(lines, 269).to_pylist(), "U269").view(month)
    return _months(
        pd.DataFrame({name: rows[name] for name in _HEADS}, numbers),
        value=rows["day"]["value"].astype(float),
        mflag=rows["day"]["mflag"],
        qflag=rows["day"]["qflag"],
    )


def _by_month(table: Table) -> pd.DataFrame:
    """The .dly layout with separators, as the R package rnoaa saves it."""
    heads: dict[str, Any] = {name: table.text(table.require(c)) for name, c in _HEADS.items()}
    for name, usable in (("year", YEARS), ("month", range(1, 13))):
        heads[name] = table.numbers(column := table.require(name))
        table.refuse(~np.isin(heads[name], usable), column, f"is not a {name}.")
    values, mflags, qflags = (
        [table.require(f"{name}{day}") for day in range(1, 32)]
        for name in ("value", "mflag", "qflag")
    )
    return _months(
        pd.DataFrame(heads, table.lines),
        value=np.column_stack([table.numbers(column, sentinels=()) for column in values]),
        mflag=np.array([table.text(column) for column in mflags], object).T,
        qflag=np.array([table.text(column) for column in qflags], object).T,
    )


def _months(months: pd.DataFrame, **days: np.ndarray) -> pd.DataFrame:
    """Rows of a month, with arrays [month, 31], as rows of a day."""
    number = (months["year"].astype(int) - 1970) * 12 + months["month"].astype(int) - 1
    month = number.to_numpy().astype("M8[M]")[:, None]
    dates = month.astype("M8[D]") + np.arange(31)
    real = dates.astype("M8[M]") == month
    return months.iloc[np.nonzero(real)[0]].assign(
        date=dates[real], **{name: cells[real] for name, cells in days.items()}
    )


def _dates(table: Table) -> Any:
    days = Clock("UTC", dated=True).read(table, table.require("date"))[0]
    return days.view("M8[ns]").astype("M8[D]")


def _by_station(table: Table) -> pd.DataFrame:
    names = {"gauge": "id", "element": "element", "mflag": "mflag", "qflag": "qflag"}
    texts = {name: table.text(table.require(column)) for name, column in names.items()}
    values = table.numbers(table.require("data_value"), sentinels=())
    return pd.DataFrame(texts, table.lines, dtype="str").assign(date=_dates(table), value=values)


def _by_day(table: Table) -> pd.DataFrame:
    """A column for each element. The archive gives whole tenths; an order, the user's unit."""
    parts, dates = [], _dates(table)
    for element in _ELEMENTS:
        if column := table.find(element):
            flags = pd.Series(table.text(table.find(f"{element}_ATTRIBUTES")), dtype="str")
            cells: dict[str, Any] = {
                "gauge": table.text(table.require("station")),
                "date": dates,
                "element": element,
                "value": table.numbers(column),
            }
            parts.append(flags.str.extract(r"^(?P<mflag>\w?),(?P<qflag>\w?)").assign(**cells))
    days = pd.concat([part.set_axis(table.lines) for part in parts])
    rain, cells = days["value"][days["element"] == "PRCP"], table.strings(table.require("prcp"))
    whole = not (rain % 1).any()
    archive = from_archive(table)
    days.attrs["tenths"] = archive and whole
    noaa = matches(table.strings(table.require("station")), r"^[A-Z]{2}\w{4}\d{5}$|^US1\w{8}$")
    if whole and not archive and noaa.any() and rain.any() and not matches(cells, "[.,]").any():
        raise InputError(
            f"{table.name}: PRCP holds only whole numbers, which NOAA's archive gives in tenths of "
            "a mm, but its columns are not in the archive's order. Use the file as NOAA serves it; "
            "or, if these are mm, name the column 'PRCP (mm)'."
        )
    return days


def _precipitation(days: pd.DataFrame, name: str, dialect: Dialect, tally: Counter[str]) -> Table:
    tenths = days.attrs.get("tenths", True)
    if tenths and len(odd := days.index[days["value"] % 1 > 0]):
        raise InputError(f"{name}, line {odd[0]}: GHCN-Daily's values are whole tenths of a mm.")
    days = days.assign(
        value=days["value"].mask(days["value"] == -9999),
        **{word: days[word].astype("str").str.upper() for word in ("element", "mflag", "qflag")},
    )
    rain, several, counts = (days[days["element"] == element] for element in _ELEMENTS)
    if rain.empty:
        raise InputError(f"{name} holds no precipitation (PRCP). Leave this station out.")
    keys = ["gauge", "date"]
    several = several[several["value"].notna()].merge(counts.drop_duplicates(keys), "left", keys)
    ends = several[keys].assign(last=several["date"], days=several["value_y"].fillna(1))
    ordered = rain[keys].assign(row=np.arange(len(rain))).sort_values("date")
    ahead = pd.merge_asof(
        ordered, ends.sort_values("date"), "date", by="gauge", direction="forward"
    )
    within = np.zeros(len(rain), bool)
    within[ahead["row"]] = (ahead["last"] - ahead["date"]).dt.days < ahead["days"]
    failed = rain["qflag"].fillna(" ").str.fullmatch("[A-Z]") & rain["value"].notna()
    presumed = rain["mflag"] == "P"
    tally["Totals over several days, whose days are left missing"] += len(several)
    tally["Values that failed NOAA's checks, left out"] += int(failed.sum())
    tally["Days that NOAA only presumes dry, left missing"] += int(presumed.sum())
    values = rain["value"].mask(within | failed | presumed).to_numpy() / (10 if tenths else 1)
    columns = {
        "date": pa.array(rain["date"].to_numpy("M8[D]")).cast(pa.string()),
        "gauge": pa.array(rain["gauge"], pa.string(), from_pandas=True),
        "PRCP" + " (mm)" * tenths: pa.array(values, from_pandas=True),
    }
    return Table(name, columns, rain.index.to_numpy(), dialect, ",", tally=tally)
