"""Numbers as people spell them. Works on Arrow arrays; `Table.numbers` is the way in."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tocsin.readings.words import key

# Negative only: 9999 can be a real reading, and to drop it would hide a large release.
SENTINELS = (
    *(-99, -99.9, -99.99, -999, -999.9, -999.99, -999.999, -9999, -9999.9, -9999.99, -99999),
    *(-99999.9, -999999, -9999999, -6999, -7999, -8888, -32767, -32768),
)
MISSING = (
    r"(?i)^(?:[-?*./_\x{2013}\x{2014}]+|n[./]?[ad]\.?|<na>|[-+]?(?:nan|inf(?:inity)?)|nat|null|none"
    r"|nil|missing|unknown|no ?data|invalid|err(?:or)?|offline|bad|bdl|cal|vrb|m|x|\\n"
    r"|#[a-z/0!?]+)$"
)
_PARTS = r"^(?P<limit>[<>≤≥]?)=?\s*(?P<number>[-+]?[\d.,]*\d[.,]?(?:[eE][-+]?\d+)?)\s*(?P<unit>.*)$"


class Spelled(NamedTuple):
    values: NDArray[np.float64]
    below: NDArray[np.bool_]
    above: NDArray[np.bool_]
    problems: dict[str, NDArray[np.bool_]]


def matches(cells: Any, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))


def among(values: NDArray[np.float64], marks: Sequence[float]) -> NDArray[np.bool_]:
    """As `np.isin`, and faster where most values are nearer to 0 than any mark."""
    found = np.abs(values) >= min(map(abs, marks), default=np.inf)
    if found.any():
        found[found] = np.isin(values[found], marks)
    return found


def _listed(cells: Any, missing: Sequence[str | float]) -> NDArray[np.bool_]:
    words = pa.array([word.lower() for word in missing if isinstance(word, str)], pa.string())
    return np.asarray(pc.is_in(pc.utf8_lower(cells), words))


def plain(
    cells: Any, missing: Sequence[str | float], foreign_point: bool
) -> NDArray[np.float64] | None:
    """The fast way, or None if some cell is not a number as programs write it."""
    if foreign_point or pa.types.is_temporal(cells.type):
        return None
    if missing and _listed(cells.cast(pa.string()), missing).any():
        return None
    try:
        cells[:50].cast(pa.float64(), safe=False)  # a cast that fails is slow: fail early
        return np.asarray(cells.cast(pa.float64(), safe=False))
    except pa.ArrowInvalid:
        return None


def _grouped(mark: str) -> str:
    """Thousands in groups, by the mark that is not the decimal one."""
    return rf"[1-9]\d{{0,2}}(?:{re.escape(',' if mark == '.' else '.')}\d{{3}})+"


def _valid(cells: Any, mark: str) -> NDArray[np.bool_]:
    number = rf"(?:{_grouped(mark)}|\d*)(?:{re.escape(mark)}\d*)?"
    return matches(cells, rf"^[-+]?{number}(?:[eE][-+]?\d+)?$")


def proven_marks(cells: Any) -> set[str]:
    """The decimal marks that some cell needs in order to be a number."""
    cells = cells.unique()
    cells = cells.filter(matches(cells, r"^[-+]?[\d.,]*\d"))
    point, comma = _valid(cells, "."), _valid(cells, ",")
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def spelled(
    cells: Any,
    missing: Sequence[str | float],
    unit: str,
    decimal: str | None,
    nearby: set[str],
    doubt_point: bool,
) -> Spelled:
    """Read cells with words, limits, units, decimal commas or grouped thousands.

    `nearby` holds the decimal marks seen in the other columns. With `doubt_point`, 1.234 is a
    decimal only if some other cell proves that mark.
    """
    absent = np.asarray(cells.is_null()) | matches(cells, MISSING) | _listed(cells, missing)
    cells = pc.replace_substring_regex(cells, r"[\x{2212}\x{2013}]", "-")
    cells = pc.replace_substring_regex(cells, r"^'", "")
    for _ in range(2):
        cells = pc.replace_substring_regex(cells, r"(\d)[ '\x{a0}\x{202f}\x{2019}](\d{3})", r"\1\2")
    parts = pc.extract_regex(pc.if_else(absent, None, cells), _PARTS)
    limit, number, suffix = parts.flatten()
    units = [s for s in suffix.drop_null().unique().to_pylist() if s in ("", "°") or _is(s, unit)]
    fits = np.asarray(pc.is_in(suffix, pa.array(units, pa.string())))
    number = pc.if_else(fits, number, None)

    marks = {decimal} if decimal else proven_marks(number) or nearby
    mark = "," if marks == {","} else "."
    other = "," if mark == "." else "."
    valid = _valid(number, mark)
    # 1,234 is read as thousands only if told so, or beside a cell such as 1,234.5.
    settled = decimal or matches(number, rf"^[-+]?{_grouped(mark)}[.,]\d").any()
    doubtful = valid & matches(number, re.escape(other)) & (not settled)
    if doubt_point and len(marks) != 1:
        doubtful |= matches(number, rf"^[-+]?{_grouped(',')}$")
    problems = {
        "is not a number. Mend it, or if it marks a missing value list it under missing = [...] "
        "in the site file.": ~absent & ~valid & ~_valid(number, other),
        "has another decimal mark than the other numbers. Use one mark throughout.": (
            ~absent & ~valid
        ),
        'is ambiguous: its mark may be for decimals or for thousands. Set decimal = "," or '
        'decimal = "." in the site file.': doubtful,
    }
    number = pc.replace_substring(pc.if_else(valid, number, None), other, "")
    values = np.asarray(pc.replace_substring(number, mark, ".").cast(pa.float64()))
    below, above = matches(limit, "[<≤]"), matches(limit, "[>≥]")
    return Spelled(np.where(below, values / 2, values), below, above, problems)


def _is(suffix: str, unit: str) -> bool:
    return bool(unit) and (key(suffix) or suffix) == (key(unit) or unit)
