"""Wind records, and the wind rose that sums one up."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tocsin.errors import InputError
from tocsin.readings.aermet import is_surface, read_surfaces
from tocsin.readings.record import Record
from tocsin.readings.series import Collector
from tocsin.readings.tables import PLAIN, Dialect, Floats, Source, Table, notes_of, read_table
from tocsin.readings.time_column import TIME_NAMES
from tocsin.readings.wind_table import (
    QUANTITIES,
    UNUSED,
    WIND_COLUMNS,
    as_given,
    compass_to_degrees,
    measured_wind,
    plainly_named,
    quantities,
)

__all__ = [
    "CALM_M_S", "QUANTITIES", "WIND_COLUMNS", "WindRose", "compass_to_degrees", "mean_wind",
    "read_rose", "read_wind",
]  # fmt: skip

CALM_M_S = 0.5


def read_wind(
    source: Source,
    *,
    timezone: str | None = None,
    stamp: str = "start",
    dialect: Dialect = PLAIN,
    interval_s: float | None = None,
    allow_empty: bool = False,
    height_m: float | None = None,
    unit: str | None = None,
) -> Record:
    """Read a file, a glob or a DataFrame into WIND_COLUMNS, NaN where absent or impossible.

    An AERMET file's speeds are brought to `height_m`. A height in a header must be that one,
    and a unit of speed must be `unit`.
    """
    collector = Collector()
    if aermet := is_surface(source):
        collector.name, stamp, interval_s = str(source), "start", 3600.0
        surfaces = read_surfaces(source, height_m)
        pieces = collector.timed(lambda: (one.in_utc(timezone) for one in surfaces), None, stamp)
        collector.note("Read as AERMET: each hour ends at its stamp, in local standard time.")
    else:
        pieces = collector.pieces(source, "wind", timezone, dialect, stamp)
    for table, times, repeat in pieces:
        columns, notes = (as_given(table), []) if aermet else measured_wind(table, height_m, unit)
        for name, values in columns.items():
            collector.add(name, times, repeat, values)
        for note in notes:
            collector.note(note)
    frame, interval_s = collector.frame(
        stamp, interval_s, allow_empty, angles=["wind_from_deg"], pace=WIND_COLUMNS[:1]
    )
    frame = frame.reindex(columns=list(WIND_COLUMNS)).astype(float)
    speed, direction = frame["wind_speed_m_s"], frame["wind_from_deg"]
    if not allow_empty and not ((speed == 0) | (speed + direction).notna()).any():
        raise InputError(f"{collector.name} has no row with a usable wind speed and direction.")
    collector.tally[f"Calm rows (below {CALM_M_S} m/s)"] += int((speed < CALM_M_S).sum())
    if direction.count() > 30 and direction.max() <= 6.3 and direction.nunique() > 10:
        collector.note("No direction is above 6.3: if they are radians, convert them to degrees.")
    return Record(frame, interval_s, (*notes_of(collector.tally), *collector.notes))


def mean_wind(values: pd.DataFrame) -> tuple[float, float] | None:
    """The mean speed, and the direction from which the mean vector comes. None with no wind."""
    speed = values["wind_speed_m_s"]
    vector = np.nansum(
        speed.to_numpy() * np.exp(1j * np.radians(values["wind_from_deg"].to_numpy()))
    )
    return (float(speed.mean()), float(np.angle(vector, deg=True) % 360)) if vector else None


@dataclass(frozen=True, eq=False)
class WindRose:
    """How often the wind blows from each direction at each speed, calms apart."""

    from_deg: Floats
    speed_m_s: Floats
    frequency: Floats  # sums to 1
    calm: float = 0.0  # the share of all time
    height_m: float | None = None  # of the speeds, where the file states it
    notes: tuple[str, ...] = ()

    def at(self, height_m: float, roughness_m: float) -> "WindRose":
        """With its speeds at this height, by the logarithmic law, if its own is known."""
        if self.height_m is None:
            return self
        ours, theirs = np.log(np.maximum([height_m, self.height_m], 3 * roughness_m) / roughness_m)
        return replace(self, speed_m_s=self.speed_m_s * ours / theirs, height_m=height_m)

    @classmethod
    def uniform(cls) -> "WindRose":
        """Every direction alike, in light, moderate and fresh wind."""
        directions = np.repeat(np.arange(0.0, 360, 10), 3)
        return cls(directions, np.tile([1.5, 3.0, 6.0], 36), np.full(108, 1 / 108))

    @classmethod
    def from_record(cls, values: pd.DataFrame, sectors: int = 36) -> "WindRose":
        """Bin a record by sector and by thirds of its speeds. Empty bins are left out."""
        speed, direction = (values[name].to_numpy(dtype=float) for name in WIND_COLUMNS[:2])
        calms, blowing = (speed < CALM_M_S).sum(), (speed >= CALM_M_S) & np.isfinite(direction)
        if not blowing.any():
            raise InputError("The wind record has only calms or gaps, so it gives no wind rose.")
        speed, width = speed[blowing], 360 / sectors
        sector = np.floor(direction[blowing] / width + 0.5).astype(int) % sectors
        third = np.quantile(speed, [1 / 3, 2 / 3]).searchsorted(speed)
        bins, counts = np.unique(3 * sector + third, return_counts=True)
        means = np.bincount(third, speed) / np.maximum(np.bincount(third), 1)
        calm = float(calms / (calms + len(speed)))
        return cls(bins // 3 * width, means[bins % 3], counts / len(speed), calm)


def read_rose(source: Source, *, dialect: Dialect = PLAIN, unit: str | None = None) -> WindRose:
    """From a table of frequencies on any scale, or from a station record, which needs no times."""
    if is_surface(source):
        surfaces = read_surfaces(source)
        hours = pd.concat(pd.DataFrame(as_given(surface.table)) for surface in surfaces)
        notes = notes_of(surfaces[0].table.tally)
        return replace(WindRose.from_record(hours), height_m=surfaces[0].height_m, notes=(*notes,))
    table = read_table(source, (*WIND_COLUMNS, *TIME_NAMES, "frequency"), dialect, "wind_rose")
    table, height_m = plainly_named(table, None)
    columns, notes = quantities(table, unit)
    notes = [note for note in notes if not note.startswith(UNUSED)] + notes_of(table.tally)
    return replace(_rose_of(table, columns), height_m=height_m, notes=tuple(notes))


def _rose_of(table: Table, columns: dict[str, Floats]) -> WindRose:
    shares = dict.fromkeys(("", "%", "percent", "pct"), 1.0)
    found = table.measure(("frequency", "freq", "probability", "count", "percent"), shares)
    if found is None:
        return WindRose.from_record(pd.DataFrame(columns))
    column, frequency = found
    speed, direction = columns["wind_speed_m_s"], columns["wind_from_deg"]
    table.refuse(~(frequency >= 0), column, "is not a frequency. Use 0 or more.")
    calm = speed < CALM_M_S
    table.refuse(
        ~calm & np.isnan(speed + direction), column, "needs a usable speed and direction beside it."
    )
    blowing = ~calm & (frequency > 0)
    if not blowing.any():
        raise InputError(f"{table.name} has only calms, so it gives no wind rose.")
    share = frequency[blowing] / frequency[blowing].sum()
    calms = float(frequency[calm].sum() / frequency.sum())
    return WindRose(direction[blowing], speed[blowing], share, calms)
