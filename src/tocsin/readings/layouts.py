"""Wide and long tables, as the values of each sensor."""

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tocsin.errors import InputError
from tocsin.readings.ids import Roster
from tocsin.readings.output import restore
from tocsin.readings.quantity import Quantity
from tocsin.readings.tables import Floats, Table
from tocsin.readings.words import listing, quoted, unprocessed

Series = tuple[str, slice | NDArray[np.intp], Floats]  # a sensor, its rows and their values
# Units of a raw signal, of weather, or of a sum along a path.
_FOREIGN = re.compile(
    r"(?i)[\[(]?(?:m?v|volts|ma|°.*|deg.*|m(?:et(?:er|re)s)?/s(?:ec(?:ond)?)?|km/h|mph|[hk]?pa|mbar"
    r"|w/m.*|% ?(?:lel|rh)|pp[mb]\W*m)[\])]?"
)


def series_of(
    table: Table, roster: Roster, units: set[str], note: Callable[[str], None]
) -> Iterator[Series]:
    """From a table without its times. `units` holds the one unit that it may state."""
    if (layout := _long_columns(table, roster)) is None:
        return _wide(table, roster, units)
    if unused := [column for column in table.columns if column not in layout]:
        note(f"Columns not used: {listing(unused)}.")
    return _long(table, *layout, roster, units)


def stated_units(table: Table, numeric: Sequence[str], roster: Roster) -> set[str | None]:
    """The units of those `numeric` columns that would be readings; None for one that has none."""
    quantity = roster.quantity
    if column := table.find("unit", "units"):
        return {quantity.unit_of(text or "") for text in set(table.text(column))}
    units = set()
    for column in list(filter(quantity.is_value, numeric)) or numeric:
        name, unit = quantity.split_unit(unprocessed(column))
        row = table.units.get(column, "")
        unit = unit or quantity.unit_of(row)
        has_unit = unit not in (None, "%")
        if roster.sensor(name, column=True, has_unit=has_unit) and (
            unit or not _FOREIGN.fullmatch(row)
        ):
            units.add(unit)
    return units


def _long_columns(table: Table, roster: Roster) -> tuple[str, str] | None:
    """The sensor and value columns, or None if the table is wide."""
    quantity = roster.quantity
    sensor = table.find(*quantity.ids, "id", "name")
    if sensor is None:
        return None
    others = [column for column in table.columns if column != sensor]
    values = [column for column in others if quantity.is_value(column)]
    if not values and table.find(*quantity.ids):
        values = [column for column in others if quantity.split_unit(column)[1] not in (None, "%")]
    elif not values and _row_numbers(table.text(sensor), roster):
        return None
    values = values or others
    if len(values) == 1:
        return sensor, values[0]
    if table.find(*quantity.ids):
        raise table.lacks(f"'value' beside {quoted(sensor)}")
    return None


def _row_numbers(ids: list[str | None], roster: Roster) -> bool:
    """Whether an "id" column counts the rows of a database, and names no sensors."""
    unique = len(set(ids)) == len(ids)
    return unique and all(name and name.isdigit() and not roster.knows(name) for name in ids)


def _check_unit(
    table: Table, quantity: Quantity, column: str, stated: Sequence[str | None], units: set[str]
) -> str:
    """Hold every unit that is stated anywhere to be the same one, and return it."""
    for text in stated:
        if text and text != column and _FOREIGN.fullmatch(text):
            raise InputError(
                f"{table.name}: column {quoted(column)} is in {quoted(text)}, which a "
                f"{quantity.instrument} cannot be read in. Convert it to {quantity.usual_unit}."
            )
        if unit := text and quantity.unit_of(text):
            if units - {unit}:
                raise InputError(
                    f"{table.name}: column {quoted(column)} says {unit}, but the readings are in "
                    f"{min(units)}. Convert it, or change unit under [readings]."
                )
            units.add(unit)
    return min(units, default="")


def _wide(table: Table, roster: Roster, units: set[str]) -> Iterator[Series]:
    quantity = roster.quantity
    taken: dict[str, str] = {}
    for column in table.columns:
        name, stated = quantity.split_unit(column)
        has_unit = quantity.unit_of(stated or table.units.get(column, "")) not in (None, "%")
        if roster.knows(column):
            name = column
        elif roster.knows((plain := quantity.split_unit(unprocessed(column)))[0]):
            name, stated = plain
        if not roster.knows(name) and _FOREIGN.fullmatch(table.units.get(column, "")):
            roster.leave_out(column)
            continue
        sensor = roster.sensor(name, column=True, has_unit=has_unit)
        if sensor is None:
            continue
        if taken.setdefault(sensor, column) != column:
            both = listing([taken[sensor], column])
            raise InputError(f"{table.name}: {both} name one sensor. Rename or remove one.")
        unit = _check_unit(table, quantity, column, [stated, table.units.get(column)], units)
        yield sensor, slice(None), table.numbers(column, unit=unit, traces=quantity.traces)


def _long(table: Table, ids: str, value: str, roster: Roster, units: set[str]) -> Iterator[Series]:
    quantity = roster.quantity
    table.refuse(~table.filled(ids), ids, "is not a sensor. Fill it in or remove the row.")
    if column := table.find("gas", "species", "parameter", "variable", "pollutant", "compound"):
        kinds = np.asarray(table.strings(column).fill_null("").dictionary_encode().indices)
        table.refuse(
            kinds > 0, column, f"is a second quantity. Keep the rows of one {quantity.name}."
        )
    if column := table.find("unit", "units"):
        _check_unit(table, quantity, column, table.strings(column).unique().to_pylist(), units)
    stated = [value, quantity.split_unit(value)[1], table.units.get(value)]
    unit = _check_unit(table, quantity, value, stated, units)
    values = table.numbers(value, unit=unit, traces=quantity.traces)

    encoded = table.strings(ids).dictionary_encode()
    names = [roster.sensor(restore(n), column=False) for n in encoded.dictionary.to_pylist()]
    codes, sensors = pd.factorize(np.array(names, dtype=object))  # spellings of one id merge
    codes = codes[np.asarray(encoded.indices)]
    order = codes.argsort(kind="stable")
    bounds = codes[order].searchsorted(np.arange(len(sensors) + 1))
    for number, sensor in enumerate(sensors):
        rows = order[bounds[number] : bounds[number + 1]]
        yield sensor, rows, values[rows]
