"""Finding the column of times, or putting it together from dates and hours."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pyarrow.compute as pc

from tocsin.readings.numbers import matches
from tocsin.readings.tables import Table
from tocsin.readings.words import key

_DATES = ("date", "day", "datum", "data", "dia", "fecha")
_DATE_PARTS = (("year", "anno", "ano"), ("month", "mese", "mes"), ("day", "giorno", "dia"))
_CLOCKS = ("time", "hour", "hora", "ora", "zeit", "uhrzeit", "heure")
_STAMPS = ("timestamp", "datetime", "time", "epoch", "unixtime", "ts", "validtime")
_ZONES = ("", "utc", "local")
TIME_NAMES = tuple(name + zone for name in (*_STAMPS, *_DATES, *_CLOCKS) for zone in _ZONES)
_DATED = r"^\d{5}|\d[-/]\w+[-/]\d|\d\.\d+\.\d+(?:\d\d\d| \d)|[A-Za-z]{3}.*\d{4}"


def _time_of_day(table: Table, clock: str) -> Any:
    """A column of 14:30, of 1430 or of whole hours, as text that can follow a date."""
    cells = table.strings(clock)
    if matches(cells, r"^(?:\d{3,4}|2[5-9]|[3-9]\d)$").any():
        return pc.replace_substring_regex(pc.utf8_lpad(cells, 4, "0"), r"^(\d\d)(\d\d)$", r"\1:\2")
    if not matches(cells[:50], r"^\d\d?$").any():
        return cells
    minute = table.find("minute", "min")
    minutes = pc.utf8_lpad(table.strings(minute), 2, "0") if minute else "00"
    return pc.binary_join_element_wise(cells, minutes, ":")


def with_time(table: Table, *, dates_suffice: bool = False) -> tuple[Table, str]:
    """The table and its time column, into which a separate date column has been joined."""

    def find(names: Iterable[str]) -> str | None:
        return table.find(*(name + zone for name in names for zone in _ZONES))

    def holds(column: str, pattern: str) -> bool:
        return bool(matches(table.strings(column)[:50], pattern).any())

    parts = [table.find(*names) for names in _DATE_PARTS]
    if all(parts) and not find(("date",)) and not holds(str(parts[2]), _DATED):
        dates = pc.binary_join_element_wise(*(table.strings(str(part)) for part in parts), "-")
        others = {c: cells for c, cells in table.columns.items() if c not in parts}
        table = replace(table, columns={"date": dates} | others)
    named = [c for c in table.columns if re.search("time|date|hour|epoch", key(c))]
    day = find(_DATES)
    clock = find(_CLOCKS) or next((c for c in named if key(c).startswith("time")), None)
    if (stamp := find(("timestamp", "datetime"))) and holds(stamp, _DATED):
        return table, stamp
    if day and clock and not holds(clock, _DATED):
        if holds(day, r"[ T](?:0?[1-9]|[12]\d):\d|[ T]00:(?:0[1-9]|[1-5])"):  # a time of its own
            return table, day
        dates = pc.replace_substring_regex(table.strings(day), r"[ T]00:00(:00(\.0+)?)?$", "")
        joined = pc.binary_join_element_wise(dates, _time_of_day(table, clock), " ")
        joined = pc.coalesce(joined, dates) if dates_suffice else joined
        others = {c: cells for c, cells in table.columns.items() if c not in (day, clock)}
        return replace(table, columns={f"{day} {clock}": joined} | others), f"{day} {clock}"
    column = table.find(*TIME_NAMES) or next(iter(named), None)
    if column is None:
        column = next(iter(table.columns), None)
        if column is None or not holds(column, r"\d[-/:]\d"):
            raise table.lacks("'time'")
    return table, column
