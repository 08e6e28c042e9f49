"""Agencies' lists of stations, as tables of id, lat and lon."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from tocsin.errors import InputError
from tocsin.readings.delimited import first_line, lines_with, trimmed
from tocsin.readings.ghcn import MAX_BYTES
from tocsin.readings.numbers import matches
from tocsin.readings.tables import Table
from tocsin.readings.workbook import is_workbook

_GHCN_PLACES = {"id": (0, 11), "lat": (12, 20), "lon": (21, 30), "name": (41, 71)}


def is_ghcn_list(path: Path) -> bool:
    """Whether the file is laid out as ghcnd-stations.txt."""
    start = r"\w{11} [ \d-]{3}\.\d{4} [ \d-]{4}\.\d{4} "
    return not is_workbook(path) and bool(re.search(start, first_line(path)[:40]))


def ghcn_list(path: Path, wanted: Collection[str]) -> Table:
    """The list is of the whole world, so only the `wanted` stations are kept, if any are named."""
    lines, numbers = lines_with(path, ".", MAX_BYTES)
    columns = {
        name: trimmed(pc.utf8_slice_codeunits(lines, *ends)) for name, ends in _GHCN_PLACES.items()
    }
    table = Table(str(path), columns, numbers, separator=" ")
    kept = pd.Index(table.text("id")).isin(wanted) | (not wanted)
    if not kept.any():
        raise InputError(f"{path} lists none of the stations that the readings are of.")
    return table.select(kept)


def sir_list(table: Table) -> Table:
    """Of SIR's list of instruments, a row for each station with a rain gauge. Others unchanged."""
    station, instrument = table.find("IDStazione"), table.find("Strumento")
    if station is None or instrument is None:
        return table
    table = table.select(matches(table.strings(instrument), "(?i)^pluviometro"))
    if not len(table):
        raise InputError(f"{table.name} lists no rain gauge: no {instrument} is a 'pluviometro'.")
    table = table.select(np.asarray(~pd.Index(table.text(station)).duplicated()))
    named = (c for c in table.columns if re.match("(?i)lat|lon", c))
    axes = {column[:3].lower(): table.columns[column] for column in named}
    return replace(table, columns={"id": table.columns[station]} | axes)
