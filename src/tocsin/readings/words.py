"""Comparing names as people type them, and naming them in messages."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import lru_cache

from tocsin.errors import InputError


@lru_cache(2**13)  # each piece of a file has its headers looked up again
def key(name: str) -> str:
    """A header reduced to letters and digits: "Wind speed (m/s)" and "wind_speed_m_s" agree."""
    return re.sub(r"[\W_]+", "", id_key(name))


@lru_cache(2**13)
def id_key(name: str) -> str:
    """An id without letter case, spaces, a final full stop or Unicode's variant forms."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")


def unprocessed(header: str) -> str:
    """Without the ending by which Campbell's loggers mark a mean or a sample: CH4_Avg."""
    return re.sub(r"(?i)_(?:avg|smp|tot|[su]_wvt|d[1u]_wvt)$", "", header)


def quoted(text: object) -> str:
    """Users' text for a message: on one line and of bounded length."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(names: Iterable[str], most: int = 10) -> str:
    shown = [quoted(name) for name in names]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known names, or else lists them."""
    spelled = {option.casefold(): option for option in known}
    near = difflib.get_close_matches(name.casefold(), spelled, n=3)
    if near:
        return f"Did you mean {' or '.join(quoted(spelled[option]) for option in near)}?"
    return f"Known: {listing(spelled.values(), 25)}." if spelled else "None are listed."


def one_of(name: str, value: object, known: Collection[str]) -> None:
    """Refuse a word that is not among its choices."""
    if not isinstance(value, str) or value not in known:
        raise InputError(f"Unknown {name} {quoted(value)}. {suggestion(str(value), known)}")
