"""The record of past emergencies."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tocsin.readings.numbers import matches
from tocsin.readings.tables import Dialect, Source, Table, read_table
from tocsin.readings.time_column import TIME_NAMES, with_time
from tocsin.readings.times import Clock, as_index, bare_dates, zone_of
from tocsin.readings.words import id_key, suggestion
from tocsin.site.positions import Survey
from tocsin.site.zones import REGION, Zones


@dataclass(frozen=True, eq=False)
class Emergencies:
    table: pd.DataFrame  # time, x_m, y_m, kind
    zones: NDArray[np.bool_]  # [emergency, zone]
    since: pd.Timestamp  # the first and last local dates on which the record was kept
    until: pd.Timestamp
    notes: tuple[str, ...]

    @property
    def kinds(self) -> list[str]:
        return sorted(self.table["kind"].dropna().unique())


def read_emergencies(
    source: Source, timezone: str | None, dialect: Dialect, survey: Survey, zones: Zones
) -> tuple[pd.DataFrame, NDArray[np.bool_]]:
    """The table, and the zones that each row lies in."""
    table = read_table(source, (*TIME_NAMES, "kind", "zone"), dialect, "emergencies")
    x, y = survey.xy(table)
    kinds = [
        text and text.casefold().removesuffix(".")
        for text in table.text(table.find("kind", "type", "hazard"))
    ]
    kinds = [None if kind == REGION else kind for kind in kinds]
    rows = {"time": _times(table, timezone), "x_m": x, "y_m": y, "kind": pd.array(kinds, "str")}
    return pd.DataFrame(rows), zones.holding(x, y) | _named(table, zones, np.isnan(x))


def _times(table: Table, timezone: str | None) -> pd.DatetimeIndex:
    """A bare date means noon. Either pass through a repeated hour will do."""
    table, column = with_time(table, dates_suffice=True)
    cells = table.columns[column]
    if pa.types.is_timestamp(cells.type):
        clocks = pd.DatetimeIndex(cells.to_pandas())
        bare = np.full(len(table), cells.type.tz is None and (clocks == clocks.normalize()).all())
    else:
        bare = bare_dates(cells := table.strings(column))
        bare |= len(table) > 2 and matches(cells, r"[ T]00?:00(:00)?$").all()  # as spreadsheets do
    zone = timezone or ("UTC" if bare.all() else None)
    times = np.zeros(len(table), np.int64)
    clock = Clock(zone, lambda: [table.strings(column)])
    times[~bare] = clock.read(table.select(~bare), column)[0]
    clock.timezone, clock.dated = "UTC", True
    noons = as_index(clock.read(table.select(bare), column)[0]) + pd.Timedelta(hours=12)
    times[bare] = noons.tz_localize(None).tz_localize(zone_of(zone or "UTC")).as_unit("ns").asi8
    return as_index(times)


def _named(table: Table, zones: Zones, unplaced: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """For rows with no position, the zones that they name. Semicolons part several."""
    named = np.zeros((len(table), len(zones.names)), bool)
    column, known = table.find("zone", "zones"), [id_key(name) for name in zones.names]
    for row, text in enumerate(table.text(column)):
        if column is None or text is None or not (unplaced[row] and known):
            continue
        for name in [text] if id_key(text) in known else re.split(r"\s*[;|]\s*", text):
            if id_key(name) in known:
                named[row, known.index(id_key(name))] = True
            elif id_key(name) not in (REGION, "", "na", "n/a", "nan", "null", "-"):
                problem = f"is not a zone of this site. {suggestion(name, zones.names)}"
                table.refuse(np.arange(len(table)) == row, column, problem)
    return named
