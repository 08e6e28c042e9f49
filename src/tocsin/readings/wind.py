"""Wind records, and the wind rose that sums one up."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tocsin.errors import InputError
from tocsin.readings.aermet import is_surface, read_surfaces
from tocsin.readings.numbers import SENTINELS
from tocsin.readings.record import Record
from tocsin.readings.series import Collector
from tocsin.readings.tables import PLAIN, Dialect, Floats, Source, Table, notes_of, read_table
from tocsin.readings.times import TIME_NAMES
from tocsin.readings.words import listing, quoted

CALM_M_S = 0.5

_SPEEDS = {
    "m/s": 1.0, "mps": 1.0, "m s-1": 1.0, "km/h": 1 / 3.6, "kph": 1 / 3.6, "mph": 0.44704,
    **dict.fromkeys(("kt", "kts", "kn", "knots"), 1852 / 3600), "": 1.0,
}  # fmt: skip
_NINES = (99, 99.9, 99.99)  # a missing speed in any unit
_DEGREES = {"deg": 1.0, "degrees": 1.0, "": 1.0}
_METRES = {"m": 1.0, "": 1.0}
_PASCALS = {"Pa": 1.0, "hPa": 100.0, "mbar": 100.0, "mb": 100.0, "kPa": 1000.0, "": 1.0}
_TEMPERATURE = ("temp", "temperature", "air_temp", "air_temperature")
_COMPASS = (
    "N", "NNE", "NE", "ENE", "E", "ESE", "SE", "SSE",
    "S", "SSW", "SW", "WSW", "W", "WNW", "NW", "NNW",
)  # fmt: skip

# Each column's names, its units, and the least and greatest values that can be real.
QUANTITIES: dict[str, tuple[tuple[str, ...], dict[str, float], float, float]] = {
    "wind_speed_m_s": (("wind_speed", "speed", "ws", "wspd"), _SPEEDS, 0, 75),
    "wind_from_deg": (
        ("wind_from", "wind_direction", "wind_dir", "direction", "wd", "wdir"), _DEGREES, 0, 360
    ),
    "sigma_theta_deg": (("sigma_theta",), _DEGREES, 0, 180),
    "obukhov_m": (("obukhov", "obukhov_length"), _METRES, -np.inf, np.inf),
    "ustar_m_s": (("ustar", "friction_velocity"), _SPEEDS, 1e-4, 5),
    "mixing_height_m": (("mixing_height",), _METRES, 1, 9000),
    "temp_c": (_TEMPERATURE, {"C": 1.0, "degC": 1.0, "": 1.0}, -90, 60),
    "pressure_pa": (("pressure", "air_pressure"), _PASCALS, 40_000, 115_000),
}  # fmt: skip
WIND_COLUMNS = tuple(QUANTITIES)


def read_wind(
    source: Source,
    *,
    timezone: str | None = None,
    stamp: str = "start",
    dialect: Dialect = PLAIN,
    interval_s: float | None = None,
    allow_empty: bool = False,
    height_m: float | None = None,
) -> Record:
    """Read a file, a glob or a DataFrame into WIND_COLUMNS, NaN where absent or impossible.

    Where the file states the height of its speeds, they are brought to `height_m`.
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
        columns, notes = (_as_given(table), []) if aermet else _quantities(table)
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


def _quantities(table: Table) -> tuple[dict[str, Floats], list[str]]:
    """The quantities that the table holds, in our units, and notes on its columns."""
    columns, notes, unused = {}, [], list(table.columns)
    for name, (stems, units, _, _) in QUANTITIES.items():
        if name == "wind_from_deg":
            compass_to_degrees(table, table.find(*(s + u for s in stems for u in units)))
        found = _other_scale(table) if name == "temp_c" else None
        found = found or table.measure(stems, units, SENTINELS + _NINES * (units is _SPEEDS))
        if found is None:
            if name in WIND_COLUMNS[:2]:
                raise table.lacks(quoted(name))
            continue
        column, values = found
        unused.remove(column)
        if column == table.find(*stems) and column not in table.units and units is not _DEGREES:
            notes.append(f"{quoted(column)} names no unit, and is read as {next(iter(units))}.")
        if name == "temp_c" and _mostly(values, 180, 335):
            values = values - 273.15
            notes.append(f"{quoted(column)} holds kelvin, and is converted.")
        elif name == "pressure_pa":
            for unit in ("hPa", "kPa"):
                if _mostly(values * _PASCALS[unit], 50_000, 110_000):
                    values = values * _PASCALS[unit]
                    notes.append(f"{quoted(column)} holds {unit}, and is converted.")
        columns[name] = values
    return _screened(table, columns), notes + [f"Columns not used: {listing(unused)}."] * bool(
        unused
    )


def _as_given(table: Table) -> dict[str, Floats]:
    """Of a table that already has our names and units, and no marks for missing values."""
    names = [name for name in WIND_COLUMNS if name in table.columns]
    return _screened(table, {name: table.numbers(name, sentinels=()) for name in names})


def _screened(table: Table, columns: dict[str, Floats]) -> dict[str, Floats]:
    """Without impossible values, and without a direction in still air."""
    for name, values in columns.items():
        least, greatest = QUANTITIES[name][2:]
        impossible = (
            (values < least) | (values > greatest) | ((values == 0) & (name == "obukhov_m"))
        )
        table.count(f"Impossible values of {name} (such as 999), taken as missing", impossible)
        columns[name] = np.where(impossible, np.nan, values)
    still = columns["wind_speed_m_s"] == 0
    columns["wind_from_deg"] = np.where(still, np.nan, columns["wind_from_deg"] % 360)
    return columns


def _mostly(values: Floats, least: float, greatest: float) -> bool:
    return bool(((values > least) & (values < greatest)).sum() > np.isfinite(values).sum() / 2)


def _other_scale(table: Table) -> tuple[str, Floats] | None:
    """A temperature in kelvin or Fahrenheit, in Celsius."""
    for scale, zero, degree in (("K", 273.15, 1.0), ("F", 32.0, 1.8)):
        if found := table.measure(_TEMPERATURE, {scale: 1.0, f"deg{scale}": 1.0}):
            return found[0], (found[1] - zero) / degree
    return None


def compass_to_degrees(table: Table, column: str | None) -> None:
    if column is not None:
        points = {name: str(22.5 * number) for number, name in enumerate(_COMPASS)}
        table.translate(column, points | {"CALM": "NA"})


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


def read_rose(source: Source, *, dialect: Dialect = PLAIN) -> WindRose:
    """From a table of frequencies on any scale, or from a station record, which needs no times."""
    if is_surface(source):
        surfaces = read_surfaces(source)
        hours = pd.concat(pd.DataFrame(_as_given(surface.table)) for surface in surfaces)
        return replace(WindRose.from_record(hours), height_m=surfaces[0].height_m)
    table = read_table(source, (*WIND_COLUMNS, *TIME_NAMES, "frequency"), dialect, "wind_rose")
    columns, _ = _quantities(table)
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
