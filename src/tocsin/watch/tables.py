"""Tables, as the rows that a logger would have sent: with their own stamps and units."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from tocsin.errors import InputError
from tocsin.readings.exports import gauge_tables, with_gauge
from tocsin.readings.ids import Roster
from tocsin.readings.layouts import series_of
from tocsin.readings.quantity import GAS, RAIN
from tocsin.readings.series import Collector
from tocsin.readings.tables import Dialect, Floats, Source, iter_table, paths_of
from tocsin.readings.time_column import TIME_NAMES, with_time
from tocsin.readings.times import MINUTE, NAT, Clock, Ints, unfold
from tocsin.readings.wind_table import WIND_COLUMNS, measured_wind
from tocsin.site import GasSite, RainSite, Site
from tocsin.watch.rows import Spelling


def series_in(
    site: Site, source: Source, spelling: Spelling, dialect: Dialect
) -> list[tuple[str, Ints, Floats]]:
    """Sensors with their stamps and values, NaN where missing. A sensor may come up again."""
    section, collector, timezone = site.settings.readings, Collector(), spelling.timezone
    listed = None if site.sensors is None else list(site.sensors.index)
    roster = Roster(listed, RAIN if isinstance(site, RainSite) else GAS)
    if isinstance(site, RainSite):
        pieces = collector.timed(
            lambda: gauge_tables(source, dialect),
            timezone,
            "start",
            dated=True,
            end=spelling.date_is_end,
        )
    else:
        pieces = collector.pieces(source, "readings", timezone, dialect, "start")
    found, units = [], {unit} if (unit := getattr(section, "unit", None)) else set()
    for table, times, repeat in pieces:
        named = with_gauge(table, roster, paths_of(source)) if roster.quantity is RAIN else table
        for name, rows, values in series_of(named, roster, units, collector.note):
            stamps = _placed(times[rows], repeat[rows], spelling)
            if table.spans_min is not None and not (section and section.ends):
                stamps -= table.spans_min[rows] * MINUTE  # an agency's ends, among starts
            found.append((name, stamps, values))
    return found


def wind_in(
    site: GasSite, source: Source, spelling: Spelling, dialect: Dialect
) -> list[tuple[int, list[float]]]:
    section, found = site.settings.wind, list[tuple[int, list[float]]]()
    height_m, unit = (section.height_m, section.unit) if section else (None, None)
    pieces = Collector().pieces(source, "wind", spelling.timezone, dialect, "start")
    for table, times, repeat in pieces:
        wind = pd.DataFrame(measured_wind(table, height_m, unit)[0]).reindex(columns=WIND_COLUMNS)
        stamps = _placed(times, repeat, spelling)
        found += zip(stamps.tolist(), wind.to_numpy().tolist(), strict=True)
    return found


def proved_by(source: Source, dialect: Dialect) -> dict[str, str]:
    """The order of dates and the decimal mark, where its first rows show them, for `Dialect`."""
    clock, mark = Clock("UTC", dated=True), ""
    with suppress(InputError):
        table = next(iter_table(source, TIME_NAMES, dialect))
        table, time = with_time(table)
        values = {name: cells for name, cells in table.columns.items() if name != time}
        mark = replace(table, columns=values).later_dialect().earlier_mark
        clock.read(table, time)
    shown = {"date_order": clock.order, "earlier_mark": mark}
    return {name: value for name, value in shown.items() if value}


def span_after(source: Source, dialect: Dialect) -> int:
    """The `earlier_span_min` of the rows that follow these rows of rain."""
    spans = (table.spans_min for table in gauge_tables(source, dialect))
    return min(
        [dialect.earlier_span_min, *(int(n) for s in spans if s is not None for n in s[-1:])]
    )


def _placed(times: Ints, repeat: Ints, spelling: Spelling) -> Ints:
    """Within an hour that came twice: by their order, or else by the data's clock."""
    stamps = unfold(times, repeat).copy()
    for row in np.flatnonzero(stamps == NAT):
        stamps[row] = spelling.nearer(int(times[row]), int(times[row] + repeat[row]))
    return stamps
