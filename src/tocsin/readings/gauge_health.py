"""What a gauge's whole record says of it. This changes no total."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tocsin.readings.gauges import Singles
from tocsin.readings.screening import neighbours, typical

if TYPE_CHECKING:
    from tocsin.readings.rainfall import Rainfall

_YEAR_H = 365.25 * 24


def health_of(rain: "Rainfall") -> pd.DataFrame:
    xy = np.full((len(rain.gauges), 2), np.nan) if rain.xy is None else rain.xy
    names, rows = rain.calendar.names(rain.rows), []
    totals = np.asfortranarray(rain.totals)  # it is read gauge by gauge
    for number, (gauge, order) in enumerate(zip(rain.gauges, neighbours(xy), strict=True)):
        values = totals[:, number]
        filled, problems = np.flatnonzero(~np.isnan(values)), list(rain.faults.get(gauge, ()))
        if not len(filled):
            rows.append((pd.NaT, pd.NaT, 0.0, np.nan, np.nan, "; ".join(problems) or "no readings"))
            continue
        around = typical(totals, order)
        problems += filter(None, [_scale(values, around), _sparse(values, rain.calendar.step_h)])
        if rain.calendar.daily:
            problems += filter(None, [_day_shift(values, around)])
        rows.append(
            (
                names[filled[0]],
                names[filled[-1]],
                len(filled) / len(values),
                values[filled].mean(dtype=float) * _YEAR_H / rain.calendar.step_h,
                float(str(values[filled].max())),
                "; ".join(problems),
            )
        )
    columns = ["first", "last", "data_share", "mm_a_year", "highest_mm", "problems"]
    return pd.DataFrame(rows, pd.Index(rain.gauges, name="gauge"), columns)


def _sparse(values: Singles, step_h: int) -> str | None:
    wet, dry = np.sum(values > 0), np.sum(values == 0)
    if wet >= 30 and not dry:
        return "never reads 0: if dry intervals are left out, write them as 0"
    return "never reads any rain" if dry * step_h > _YEAR_H and not wet else None


def _scale(values: Singles, around: Singles) -> str | None:
    """Climate seldom parts neighbours by a factor of five; units do so by 10 or 25.4."""
    both = values + around > 0
    own, theirs = values[both].sum(dtype=float), around[both].sum(dtype=float)
    if np.sum(both & (values > 0) & (around > 0)) < 10 or 1 / 5 < own / theirs < 5:
        return None
    guess = "inches" if own < theirs / 16 else "cm" if own < theirs else "tenths of mm"
    return f"reads {own / theirs:.2g} times its neighbours' rain: is its unit {guess}?"


def _day_shift(values: Singles, around: Singles) -> str | None:
    """Regress its days on the neighbours' day before, same day and day after.

    Days that end at 09:00 take 15/24 of their rain from the calendar day before.
    """
    table = np.sqrt(np.column_stack([around[:-2], around[1:-1], around[2:], values[1:-1]]))
    table = table[~np.isnan(table).any(axis=1)].astype(float)
    if (table > 1).sum(axis=0).min() < 10:
        return None
    table -= table.mean(axis=0)
    days, own = table[:, :3], table[:, 3]
    inverse = np.linalg.pinv(days.T @ days)
    weights = inverse @ days.T @ own
    contrast = np.array([1, 0, -1])
    error = np.sqrt(np.mean((own - days @ weights) ** 2) * contrast @ inverse @ contrast)
    shift = contrast @ weights
    if abs(shift) <= max(0.25 * np.abs(weights).sum(), 4 * error):
        return None
    if shift > 0:
        return (
            "its rain is dated later than its neighbours', as when its days run 09:00 to 09:00 "
            "among calendar days"
        )
    return (
        "its rain is dated earlier than its neighbours', as when it keeps calendar days among days "
        "that run 09:00 to 09:00, or dates such days by their start"
    )
