"""The columns of a table of wind: their names, units and usable ranges."""

import re
from dataclasses import replace

import numpy as np

from tocsin.errors import InputError
from tocsin.readings.numbers import SENTINELS
from tocsin.readings.tables import Floats, Table
from tocsin.readings.units import SPEEDS
from tocsin.readings.words import key, listing, quoted, unprocessed

_NINES = (99, 99.9, 99.99)  # a missing speed in any unit
_DEGREES = {"deg": 1.0, "degrees": 1.0, "": 1.0}
_METRES = {"m": 1.0, "": 1.0}
_PASCALS = {"Pa": 1.0, "hPa": 100.0, "mbar": 100.0, "mb": 100.0, "kPa": 1000.0, "": 1.0}
_TEMPERATURE = ("temp", "temperature", "air_t", "air_temp", "air_temperature")
_COMPASS = (
    "N", "NNE", "NE", "ENE", "E", "ESE", "SE", "SSE",
    "S", "SSW", "SW", "WSW", "W", "WNW", "NW", "NNW",
)  # fmt: skip

# Each column's names, its units, and the least and greatest values that can be real.
QUANTITIES: dict[str, tuple[tuple[str, ...], dict[str, float], float, float]] = {
    "wind_speed_m_s": (("wind_speed", "speed", "ws", "wspd"), SPEEDS, 0, 75),
    "wind_from_deg": (
        ("wind_from", "wind_direction", "wind_dir", "direction", "wd", "wdir"), _DEGREES, 0, 360
    ),
    "sigma_theta_deg": (("sigma_theta",), _DEGREES, 0, 180),
    "obukhov_m": (("obukhov", "obukhov_length"), _METRES, -np.inf, np.inf),
    "ustar_m_s": (("ustar", "friction_velocity"), SPEEDS, 1e-4, 5),
    "mixing_height_m": (("mixing_height",), _METRES, 1, 9000),
    "temp_c": (_TEMPERATURE, {"C": 1.0, "degC": 1.0, "": 1.0}, -90, 60),
    "pressure_pa": (("pressure", "air_pressure"), _PASCALS, 40_000, 115_000),
}  # fmt: skip
WIND_COLUMNS = tuple(QUANTITIES)
UNUSED = "Columns not used"
_HEADERS = {
    name: [s + u for s in stems for u in units] for name, (stems, units, _, _) in QUANTITIES.items()
}
_NAMES = {key(header): name for name, headers in _HEADERS.items() for header in headers}
_HEIGHT = re.compile(r"(?i)[ _]+(?:at[ _])?(\d+(?:\.\d+)?) ?m(?![a-z]|/s|_s\b| s)")


def has_wind(table: Table) -> bool:
    """Whether a table has columns for the wind's speed and direction."""
    plain, _ = plainly_named(table, None)
    return all(plain.find(*_HEADERS[name]) for name in WIND_COLUMNS[:2])


def has_bare_speed(table: Table) -> bool:
    """Whether it has a wind speed whose unit is neither in its header nor under it."""
    plain, _ = plainly_named(table, None)
    column = plain.find(*_HEADERS["wind_speed_m_s"])
    return column is not None and _is_bare(plain, column, "wind_speed_m_s")


def _is_bare(table: Table, column: str, name: str) -> bool:
    return column == table.find(*QUANTITIES[name][0]) and column not in table.units


def plainly_named(table: Table, wanted_m: float | None) -> tuple[Table, float | None]:
    """With headers such as WS_ms_Avg or wind_speed_10m cut to their names, and the speed's height.

    Of several heights, the one nearest to `wanted_m` is taken, or else to 10 m.
    """
    found: dict[str, list[tuple[float, str, str]]] = {}
    for header in table.columns:
        height = _HEIGHT.search(header)
        plain = unprocessed(_HEIGHT.sub(" ", header).strip())
        plain = re.sub(r"(?i)^\w*_sd[1u]_wvt$", "sigma_theta", plain)
        if name := _NAMES.get(key(plain)):
            found.setdefault(name, []).append((float(height[1]) if height else 0, header, plain))
    names, stated = {}, None
    for name, options in found.items():
        options.sort(key=lambda option: abs(option[0] - (wanted_m or 10)))
        if all(header != plain for _, header, plain in options):
            metres, header, names[header] = options[0]
            stated = metres if metres and name == "wind_speed_m_s" else stated
    columns = {names.get(header, header): cells for header, cells in table.columns.items()}
    units = {names.get(header, header): unit for header, unit in table.units.items()}
    return replace(table, columns=columns, units=units), stated


def measured_wind(
    table: Table, height_m: float | None, unit: str | None
) -> tuple[dict[str, Floats], list[str]]:
    """`quantities`, of a table whose headers may state a height. That must be `height_m`."""
    table, stated = plainly_named(table, height_m)
    if stated and height_m and stated != height_m:
        raise InputError(
            f"{table.name} has the wind at {stated:g} m. Set height_m = {stated:g} under [wind]."
        )
    return quantities(table, unit)


def _with_speed_unit(table: Table, unit: str) -> Table:
    """As if its row of units said so. A unit that the table states must be the same."""
    if (column := table.find(*_HEADERS["wind_speed_m_s"])) is None:
        return table
    row, stems = key(table.units.get(column, "")), QUANTITIES["wind_speed_m_s"][0]
    for name, factor in SPEEDS.items():
        says = key(name) == row or any(key(stem + name) == key(column) for stem in stems)
        if name and says and factor != SPEEDS[unit]:
            raise InputError(
                f"{table.name}: column {quoted(column)} says {name}, but the wind is in {unit}. "
                "Rename it, or change unit under [wind]."
            )
    return table if row else replace(table, units=table.units | {column: unit})


def quantities(table: Table, unit: str | None) -> tuple[dict[str, Floats], list[str]]:
    """The quantities that the table holds, in our units, and notes. `unit` is the speed's."""
    table = _with_speed_unit(table, unit) if unit else table
    columns, notes, unused = {}, [], list(table.columns)
    for name, (stems, units, _, greatest) in QUANTITIES.items():
        if name == "wind_from_deg":
            compass_to_degrees(table, table.find(*_HEADERS[name]))
        found = _other_scale(table) if name == "temp_c" else None
        marks = SENTINELS + _NINES * (units is SPEEDS)
        found = found or table.measure(stems, units, marks, small=greatest < 1000)
        if found is None:
            if name in WIND_COLUMNS[:2]:
                raise table.lacks(quoted(name))
            continue
        column, values = found
        unused.remove(column)
        if _is_bare(table, column, name) and units is not _DEGREES:
            notes.append(f"{quoted(column)} names no unit, and is read as {next(iter(units))}.")
            notes[-1] += " If it is not, set unit under [wind]." * (name == "wind_speed_m_s")
        if name == "temp_c" and _mostly(values, 180, 335):
            values = values - 273.15
            notes.append(f"{quoted(column)} holds kelvin, and is converted.")
        elif name == "pressure_pa":
            for other in ("hPa", "kPa"):
                if _mostly(values * _PASCALS[other], 50_000, 110_000):
                    values = values * _PASCALS[other]
                    notes.append(f"{quoted(column)} holds {other}, and is converted.")
        columns[name] = values
    notes += [f"{UNUSED}: {listing(unused)}."] if unused else []
    return _screened(table, columns), notes


def as_given(table: Table) -> dict[str, Floats]:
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
        if found := table.measure(_TEMPERATURE, {scale: 1.0, f"deg{scale}": 1.0}, small=True):
            return found[0], (found[1] - zero) / degree
    return None


def compass_to_degrees(table: Table, column: str | None) -> None:
    if column is not None:
        points = {name: str(22.5 * number) for number, name in enumerate(_COMPASS)}
        table.translate(column, points | {"CALM": "NA"})
