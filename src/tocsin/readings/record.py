"""Sensor readings, from a wide or a long table."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from tocsin.readings.ids import Roster
from tocsin.readings.layouts import series_of
from tocsin.readings.numbers import among
from tocsin.readings.series import Collector
from tocsin.readings.tables import PLAIN, Dialect, Source, notes_of
from tocsin.readings.units import canonical_unit


@dataclass(frozen=True, eq=False)
class Record:
    """Values by the start of their interval in UTC, as measured: not resampled, NaN if missing."""

    values: pd.DataFrame
    interval_s: float  # NaN for a batch too short to show it
    notes: tuple[str, ...] = ()


def read_readings(
    source: Source,
    *,
    timezone: str | None = None,
    stamp: str = "start",
    unit: str | None = None,
    sensors: Sequence[str] | None = None,
    dialect: Dialect = PLAIN,
    interval_s: float | None = None,
    allow_empty: bool = False,
) -> Record:
    """Read a file, a glob or a DataFrame into a column per sensor.

    Units that the table states must be `unit`. Ids take the spelling that they have in `sensors`.
    """
    collector, roster = Collector(), Roster(sensors)
    units = {canonical_unit(unit)} if unit else set()
    for table, times, repeat in collector.pieces(source, "readings", timezone, dialect, stamp):
        for sensor, rows, values in series_of(table, roster, units, collector.note):
            collector.add(sensor, times[rows], repeat[rows], values)
            table.count(
                "Values such as 9999, kept (list them under missing = [...] if they mark gaps)",
                among(values, (999, 999.9, 9999, 9999.9, 99999, 999999, 65535)),
            )
    matched = roster.review(collector.name, list(collector.samples), batch=allow_empty)
    frame, interval_s = collector.frame(stamp, interval_s, allow_empty)
    return Record(frame, interval_s, (*notes_of(collector.tally), *collector.notes, *matched))
