"""Tables of time spans: what really happened, and what was planned."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tocsin.readings.tables import PLAIN, Dialect, Source, Table, read_table
from tocsin.readings.times import parse_times
from tocsin.readings.words import id_key, key, suggestion

START = ("start", "start_time", "start_utc", "start_date", "begin", "from")
END = ("end", "end_time", "end_utc", "end_date", "stop", "to", "until")
_RATES = {"kg/h": 1.0, "kg/hr": 1.0, "g/s": 3.6, "kg/s": 3600.0, "g/h": 1e-3, "g/min": 0.06}
_NOTHING = {"", "na", "nan", "null", "none"}


def span_table(source: Source, dialect: Dialect, label: str) -> Table:
    return read_table(source, START + END, dialect, label)


def _spans(table: Table, timezone: str | None) -> pd.DataFrame:
    first, last = table.require(*START), table.require(*END)
    start = parse_times(table, first, timezone, beside=[last])
    end = parse_times(table, last, timezone, beside=[first], end=True)
    table.refuse(np.asarray(end < start), last, "is before the start.")
    return pd.DataFrame({"start": start, "end": end})


def _ids(table: Table, kind: str, known: Sequence[str] | None, strict: bool) -> "pd.Series[str]":
    """A column of ids in the spelling that `known` has."""
    column = table.find(kind, f"{kind}_id", f"{kind}_name")
    spelling = {id_key(name): name for name in known or ()}
    names: list[str | None] = []
    for row, name in enumerate(table.text(column)):
        if name is None or id_key(name) in spelling:
            names.append(name and spelling[id_key(name)])
        elif key(name) in _NOTHING:
            names.append(None)
        else:
            if strict and column and known is not None:
                problem = f"is not a {kind} of this site. {suggestion(name, known)}"
                table.refuse(np.arange(len(table)) == row, column, problem)
            names.append(name)
    return pd.Series(names, dtype="str")


def truth_of(table: Table, timezone: str | None, sources: Sequence[str] | None) -> pd.DataFrame:
    """start, end, source, rate_kg_h and ignore (the reason, missing for a real release)."""
    truth = _spans(table, timezone)
    truth["source"] = _ids(table, "source", sources, strict=False)
    truth["rate_kg_h"] = np.nan
    if rate := table.measure(("rate", "emission_rate"), _RATES):
        table.refuse(rate[1] < 0, rate[0], "is a negative rate.")
        truth["rate_kg_h"] = rate[1]
    elif any(key(column).startswith("rate") for column in table.columns):
        raise table.lacks("'rate_kg_h' in place of a rate with no known unit")
    kept = _NOTHING | {"false", "no", "n", "0", "0.0", "n/a", "#n/a", "-"}
    reasons = table.text(table.find("ignore"))
    truth["ignore"] = pd.Series(
        [None if text is None or text.lower() in kept else text for text in reasons], dtype="str"
    )
    return truth


def read_planned(
    source: Source,
    timezone: str | None = None,
    *,
    dialect: Dialect = PLAIN,
    sources: Sequence[str] | None = None,
    sensors: Sequence[str] | None = None,
) -> pd.DataFrame:
    """start, end, source and sensor of venting and calibration. Ids must be in the lists given."""
    table = span_table(source, dialect, "planned")
    planned = _spans(table, timezone)
    planned["source"] = _ids(table, "source", sources, strict=True)
    planned["sensor"] = _ids(table, "sensor", sensors, strict=True)
    table.refuse(
        (planned["source"].isna() & planned["sensor"].isna()).to_numpy(),
        table.require(*START),
        "starts a span that names no source and no sensor. Name one, so that it cannot silence "
        "the whole site.",
    )
    return planned
