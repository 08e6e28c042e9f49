"""The heights of buildings, from whichever fields hold them."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tocsin.errors import InputError
from tocsin.readings.numbers import MISSING, SENTINELS, matches
from tocsin.readings.tables import Floats
from tocsin.readings.words import key, listing, quoted, suggestion
from tocsin.site.layer import Layer
from tocsin.site.settings import GasSettings

FOOT_M, STOREY_M, HIGHEST_M = 0.3048, 3.0, 1000.0
_UNITS = dict.fromkeys(("m", "meter", "meters", "metre", "metres"), 1.0)
_UNITS |= dict.fromkeys(("ft", "feet", "foot", "'", "\u2019", "\u2032"), FOOT_M)
_HEIGHT = re.compile(
    r"(?:building|bldg|bld|avg|mean|measured|render)?"
    r"(?:height|hgt|ht|h|h(?:ö|oe)he|hauteur|altezza|altura|hoogte)(?:agl)?(?:in)?"
    rf"(?:{'|'.join(_UNITS)})?"
)
_LEVELS = re.compile(
    r"(?:building|num|numberof|no)?(?:levels|floors|stor(?:ey|ie)s)(?:aboveground)?"
    r"|buildingl[e]?"  # building:levels, cut to a shapefile's ten letters
)
_SPELLED = re.compile(
    r"'?~?\s*(?P<number>[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*"
    rf"(?P<unit>{'|'.join(_UNITS)})?\.?"
    r"(?:[-\s]*(?P<inches>\d+(?:\.\d+)?)\s*(?:\"|''|\u201d|\u2032\u2032|in))?"
)


def read_heights(
    layer: Layer, used: NDArray[np.bool_], settings: GasSettings, in_feet: bool
) -> tuple[Floats, list[str]]:
    """Metres, 0 for what is left out, and notes. `in_feet`: the outlines were drawn in feet."""
    fields = _height_fields(layer, settings.buildings_height)
    counts = [name for name in layer.fields if _LEVELS.fullmatch(key(name)) and name not in fields]
    heights, storeys = np.full((2, len(layer)), np.nan)
    notes = []
    for name in fields:
        metres = _unit_m(layer, name, settings.buildings_height_unit, in_feet)
        values = _numbers(layer, name, used, metres, settings)
        if (np.abs(values - heights) > 0.02 * heights).any():
            raise InputError(f"{layer.name}: {listing(fields)} give different heights. {_NAME_IT}")
        heights = np.where(np.isnan(heights), values, heights)
        if name != "height_m":
            unit = "metres" if metres == 1 else "feet"
            notes.append(f"Heights are from {quoted(name)}, in {unit}.")
    unknown = used & ~(heights > 0)
    for name in counts:
        storeys = np.fmax(storeys, _numbers(layer, name, unknown, STOREY_M, settings))
    counted = storeys > 0
    heights[counted] = storeys[counted]
    if not (known := heights > 0).any():
        found = f"no height above 0 in {listing(fields)}" if fields else "no usual height field"
        raise InputError(
            f"{layer.name} has {found}. Its fields: {listing(layer.fields, 40) or 'none'}. "
            f"{_NAME_IT} A third coordinate is not a height."
        )
    other = used & np.isnan(heights) & _untagged(layer)
    guessed, usual = used & np.isnan(heights) & ~other, float(np.median(heights[known]))
    notes += layer.note(f"Height guessed as {STOREY_M:g} m a storey", counted)
    notes += layer.note(f"No height, so guessed as the median, {usual:.3g} m", guessed)
    notes += layer.note("Height 0, left out", heights == 0)
    notes += layer.note("No height and not tagged as a building, left out", other)
    if heights[known].min() > 100:
        notes.append("All are over 100 m high. Heights count from the ground, not from the sea.")
    for name in layer.fields:
        if key(name) in ("minheight", "buildingminlevel"):
            raised = used & [bool(re.search("[1-9]", text)) for text in layer.text(name)]
            notes += layer.note(f"Raised by {quoted(name)}, but taken as solid below", raised)
    return np.where(guessed, usual, np.nan_to_num(heights)), notes


_NAME_IT = 'Name the field to use by buildings_height = "..." in the site file.'


def tells_heights(fields: Iterable[str]) -> bool:
    """Whether fields with these names are those of buildings."""
    names = map(key, fields)
    return any(_HEIGHT.fullmatch(n) or _LEVELS.fullmatch(n) or n == "building" for n in names)


def _height_fields(layer: Layer, named: str | None) -> list[str]:
    if named is None:
        return [name for name in layer.fields if _HEIGHT.fullmatch(key(name))]
    if named in layer.fields:
        return [named]
    if alike := [name for name in layer.fields if key(name) == key(named)]:
        return alike
    hint = suggestion(named, layer.fields)
    raise InputError(f"{layer.name} has no field {quoted(named)} for buildings_height. {hint}")


def _unit_m(layer: Layer, name: str, given: str | None, in_feet: bool) -> float:
    """The metres in one unit of a field."""
    if _LEVELS.fullmatch(key(name)):
        raise InputError(
            f"{layer.name}: {quoted(name)} counts storeys. Remove buildings_height: storeys are "
            "used wherever there is no height."
        )
    suffix = re.search(r"(ft|feet)$", key(name)) or re.search(
        r"(?:[\W_]|ht)(m|met(?:er|re)s)\W*$", name.lower()
    )
    row = key(layer.units.get(name, ""))
    stated = {unit for unit in (suffix and suffix[1], row, given) if unit}
    if not stated <= _UNITS.keys() or len({_UNITS[unit] for unit in stated}) > 1:
        raise InputError(
            f"{layer.name}: the unit of {quoted(name)} is given as {listing(sorted(stated))}. It "
            "must be either m or ft."
        )
    if in_feet and not stated:
        raise InputError(
            f"{layer.name} is drawn in feet, so {quoted(name)} may be in feet or in metres. Set "
            'buildings_height_unit = "ft" or "m" in the site file.'
        )
    return _UNITS[stated.pop()] if stated else 1.0


def _numbers(
    layer: Layer, name: str, used: NDArray[np.bool_], metres: float, settings: GasSettings
) -> Floats:
    """A field in metres, NaN where it is missing or not used."""
    rows, texts = pd.factorize(pd.Series(layer.text(name), dtype="str").where(used, ""))
    marks = [*SENTINELS, -1, *(settings.missing or ())]  # -1 is Microsoft's mark
    absent = matches(texts.tolist(), MISSING)
    values = np.full(len(texts), np.nan)
    for index, text in enumerate(texts):
        try:
            if text and not absent[index]:
                values[index] = _length_m(text, metres, settings.decimal, marks)
        except ValueError as error:
            layer.refuse(rows == index, f"has {quoted(text)} for {quoted(name)}, which {error}")
    return np.asarray(values[rows])


def _length_m(text: str, metres: float, decimal: str | None, marks: list[str | float]) -> float:
    mend = "Mend it, or if it marks a missing value list it under missing = [...] in the site file."
    text = unicodedata.normalize("NFKC", text).lower().replace("\u2212", "-")
    if any(text == str(mark).lower() for mark in marks):
        return np.nan
    found = _SPELLED.fullmatch(text) if len(text) < 50 else None
    metres = _UNITS.get(found["unit"], metres) if found else metres
    if found is None or (found["inches"] and metres != FOOT_M):
        raise ValueError(f"is not a height such as 22, 22 m or 40'. {mend}")
    digits = found["number"]
    # Only in feet can a height have thousands. Any other comma marks decimals.
    if (
        metres == FOOT_M
        and re.fullmatch(r"[12][.,]\d{3}", digits)
        and digits[1] != (decimal or ".")
    ):
        if decimal is None:
            raise ValueError('is ambiguous. Set decimal = "," or decimal = "." in the site file.')
        digits = digits[0] + digits[2:]
    if (number := float(digits.replace(",", "."))) in marks:
        return np.nan
    height = (number + float(found["inches"] or 0) / 12) * metres
    if not 0 <= height <= HIGHEST_M:
        raise ValueError(f"is not 0 to {HIGHEST_M:,.0f} m above the ground. {mend}")
    return height


def _untagged(layer: Layer) -> NDArray[np.bool_]:
    """Parks, car parks and the like, in an extract of OpenStreetMap."""
    tags = [layer.text(name) for name in layer.fields if name in ("building", "building:part")]
    return np.asarray(np.isin(tags, ["", "no"]).all(axis=0) if tags else [False] * len(layer))
