"""Decide which names in a table of readings are sensors, and how each is spelled."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from tocsin.errors import InputError
from tocsin.readings.quantity import GAS, Quantity
from tocsin.readings.words import id_key, key, listing, quoted

_WORD = r"(?<![^\W\d_])(?:{})(?![^\W\d_])"
_OTHER_QUANTITY = re.compile(
    _WORD.format(
        r"vbatt?|battv?|volt(age|s)?|(air|p)?temp(erature)?c?|rh|humidity|pressure|wind.?speed"
        r"|wind.?(dir(ection)?|from)|status|qc|rssi|latitude|longitude|timestamp|datetime|unnamed"
        r"|airt[cf]|wvt|wspd|wdir|sigma.?theta|obukhov|ustar|mixing.?height"
    )
)
# These also occur in the names of places ("Tank battery", "Signal Hill", "Unit 2"), so they
# count only alone, with a unit, or beside the id of a sensor ("S1 flag").
_AMBIGUOUS = re.compile(
    _WORD.format(
        r"bat|batteryv?|press|wind|ws|wd|flags?|quality|signal|record|index|notes?|comments?"
        r"|remarks?|lat|lon|time|date|epoch|units?|id|year|month|day|hour|minute|speed"
        r"|direction"
    )
)
_QUALIFIER = re.compile(
    r"[\[(].*[\])]|%|[\d.]+ ?m(?![a-z])|"
    + _WORD.format("m?v|pct|deg|m.?s|h?pa|dbm|mph|kts?|knots|km.?h|level|min|max|avg|utc|local")
)


def _shape(name: str) -> str:
    """What ids of one family share: S9 is like S1, and SW like NE."""
    name = id_key(name)
    if re.search(r"\d", name):
        return re.sub(r"\d+", "0", name)
    return "short" if len(name) <= 2 else "word"


def _plain(name: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", key(name))


def _near(names: Iterable[str], listed: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Names that are nearly a listed one, and which: alike and with its numbers, or holding it."""
    spelling = {_plain(one): one for one in reversed(listed)}
    by_numbers = defaultdict(list)
    for plain in spelling:
        by_numbers[*re.findall(r"\d+", plain)].append(plain)
    for name in names:
        plain = _plain(name)
        alike = difflib.get_close_matches(plain, by_numbers[*re.findall(r"\d+", plain)], 1, 0.75)
        for word in (*alike, *map(key, re.split(r"[\W_]+", name))):
            if word in spelling:
                yield name, spelling[word]


@dataclass
class Roster:
    """The sensors met so far, against those that the site lists (if it lists any)."""

    listed: Sequence[str] | None
    quantity: Quantity = GAS
    dropped: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._spelling = {id_key(name): name for name in self.listed or ()}
        self._shapes = {_shape(name) for name in self.listed or ()} - {"word"}
        self._dropped = set(self.dropped)

    def knows(self, name: str) -> bool:
        return id_key(name) in self._spelling

    def sensor(self, name: str, *, column: bool, has_unit: bool = False) -> str | None:
        """The id to file values under, or None for what is not a sensor.

        Whatever is left out is named by `review`. `has_unit`: its header has a fitting unit.
        """
        if not self.knows(name):
            stranger = column and self.listed is not None and _shape(name) not in self._shapes
            sibling = "0" in _shape(name) and _shape(name) in self._shapes
            if stranger or (self._housekeeping(name) and not (has_unit or sibling)):
                self.leave_out(name)
                return None
        return self._spelling.setdefault(id_key(name), name)

    def leave_out(self, name: str) -> None:
        if name not in self._dropped:
            self._dropped.add(name)
            self.dropped.append(name)

    def _housekeeping(self, name: str) -> bool:
        if _OTHER_QUANTITY.search(name.lower()):
            return True
        rest, found = _AMBIGUOUS.subn("", name.lower())
        rest = _QUALIFIER.sub("", rest).strip(" _-.:")
        return bool(found) and (not rest or self.knows(rest))

    def review(self, source: str, found: Sequence[str], *, batch: bool) -> list[str]:
        """Notes on the match. A `batch` is not expected to hold every sensor."""
        notes, quantity = [], self.quantity
        if self.dropped:
            hint = "To use one, list it in the sensors table."
            if self.listed is None:
                example = f"North ({quantity.usual_unit})"
                hint = f"To use one, rename it or add its unit, as in {example!r}."
            names = listing(self.dropped)
            notes.append(f"Not taken for {quantity.instrument}s, and left out: {names}. {hint}")
        if self.listed is None:
            if self.dropped and not found and not batch:
                raise InputError(f"{source} has no {quantity.instrument}. {notes[0]}")
            return notes
        unplaced = sorted(set(found) - set(self.listed))
        silent = sorted(set(self.listed) - set(found))
        strangers = unplaced + [name for name in self.dropped if not self._housekeeping(name)]
        for name, meant in _near(strangers, silent) if strangers else ():
            raise InputError(
                f"{source}: {quoted(name)} is not in the sensors table, which lists "
                f"{quoted(meant)} without readings. Spell the id the same in both."
            )
        if len(silent) == len(self.listed) and (self.dropped or unplaced) and not batch:
            raise InputError(
                f"{source}: none of {listing(unplaced + self.dropped)} is in the sensors table, "
                f"which lists {listing(self.listed)}. Spell the ids the same in both."
            )
        if unplaced:
            notes.append(f"No position, so used for {quantity.unplaced} only: {listing(unplaced)}.")
        if silent and not batch:
            notes.append(f"Listed sensors with no readings: {listing(silent)}.")
        return notes
