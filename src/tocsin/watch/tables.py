"""Tables, as the rows that a logger would have sent: with their own stamps and units."""

from typing import Any

import numpy as np

from tocsin.readings.exports import gauge_tables, with_gauge
from tocsin.readings.ids import Roster
from tocsin.readings.layouts import series_of
from tocsin.readings.quantity import GAS, RAIN
from tocsin.readings.series import Collector
from tocsin.readings.steps import step_of
from tocsin.readings.tables import Floats, Source, paths_of
from tocsin.readings.times import NAT, Ints, unfold
from tocsin.readings.wind import read_wind
from tocsin.site import GasSite, RainSite, Site
from tocsin.watch.rows import Spelling


def series_in(site: Site, source: Source, spelling: Spelling) -> list[tuple[str, Ints, Floats]]:
    """Sensors with their stamps and values, NaN where missing. A sensor may come up again."""
    section, collector = site.settings.readings, Collector()
    options = site.reading_options(section)
    listed = None if site.sensors is None else list(site.sensors.index)
    roster = Roster(listed, RAIN if isinstance(site, RainSite) else GAS)
    ends = options["stamp"] == "end" or getattr(section, "counter", False)
    if isinstance(site, RainSite):
        pieces = collector.timed(
            lambda: gauge_tables(source, options["dialect"]),
            options["timezone"],
            options["stamp"],
            dated=True,
            end=spelling.date_is_end,
        )
    else:
        pieces = collector.pieces(source, "readings", **options)
    found, units = [], {unit} if (unit := getattr(section, "unit", None)) else set()
    for table, times, repeat in pieces:
        named = with_gauge(table, roster, paths_of(source)) if roster.quantity is RAIN else table
        for name, rows, values in series_of(named, roster, units, collector.note):
            first, again = times[rows], repeat[rows]
            stamps = unfold(first, again).copy()
            for row in np.flatnonzero(stamps == NAT):
                stamps[row] = spelling.nearer(int(first[row]), int(first[row] + again[row]))
            if table.ending and not ends:  # an agency's format, among stamps that are starts
                stamps -= step_of(np.unique(stamps), np.ones(len(np.unique(stamps)), bool))
            found.append((name, stamps, values))
    return found


def wind_in(site: GasSite, source: Source) -> list[tuple[int, list[float]]]:
    options: dict[str, Any] = site.reading_options(site.settings.wind) | {"stamp": "start"}
    wind = read_wind(source, interval_s=1.0, allow_empty=True, **options).values
    return list(zip(wind.index.astype("int64").tolist(), wind.to_numpy().tolist(), strict=True))
