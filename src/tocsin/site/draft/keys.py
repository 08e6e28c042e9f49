"""The keys of a site file, from its files and the answers, tried with the readers themselves."""

import os
import re
from dataclasses import dataclass, field
from typing import Any

from tocsin.errors import InputError
from tocsin.readings.units import needs_gas
from tocsin.site.draft.files import Found
from tocsin.site.draft.questions import RAIN_UNIT, Interview
from tocsin.site.draft.roles import Cast
from tocsin.site.gas import GasSite
from tocsin.site.settings import TABLE_SECTIONS, TABLES
from tocsin.site.site import Site

SHORT_S = 300  # up to this interval, it hardly matters which end a time marks
# A reader that needs one of these keys shows it in its message.
_NEEDED = re.compile(r"\b(timezone|date_order|decimal|counter|crs|buildings_\w+) = ")
_ASSUMED = re.compile("names no unit|Heights are from|Differing values|Without since")


@dataclass
class Keys:
    cast: Cast
    interview: Interview
    values: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # what was taken from a file, or assumed
    problem: str | None = None  # why the site cannot be read as it stands

    def fill(self) -> None:
        offered, values = self.interview.offered, self.values
        values["hazard"] = self.cast.hazard
        values |= {key: offered(key) for key in ("name", "timezone", "crs") if offered(key)}
        self._files()
        if self.cast.hazard == "rain":
            self._rain()
        else:
            self._gas()
        site = self._tried()
        if self.cast.hazard == "release":
            self._stamps(site if isinstance(site, GasSite) else None)

    def _files(self) -> None:
        cast, values = self.cast, self.values
        for role in TABLES:
            if files := cast.playing(role):
                values[role] = cast.source(role)
                values |= _encoding(files)
        for role in ("fence", "forbidden"):
            if cast.playing(role):
                values.setdefault("design", {})[role] = cast.source(role)
        for role in TABLE_SECTIONS:
            if files := cast.playing(role):
                plain = {"encoding": "utf-8-sig"} if "encoding" in values else {}
                values[role] = {"file": cast.source(role)} | (_encoding(files) or plain)

    def _stated(self, files: list[Found], fact: str, said: str) -> Any:
        """A fact on which the files agree, if they state it."""
        facts = {getattr(found, fact) for found in files}
        if len(facts) != 1 or None in facts:
            return None
        self.notes.append(f"From {self.cast.named(files)}: {said.format(*facts)}.")
        return facts.pop()

    def _unit(self) -> str | None:
        question = RAIN_UNIT if self.cast.hazard == "rain" else None
        unit: str | None = self.interview.offered("unit", question)
        if files := self.cast.playing("readings"):
            unit = unit or self._stated(files, "unit", "the unit is {}")
            unit = unit or self.interview.answer("unit", question)
        if unit:
            self.values.setdefault("readings", {})["unit"] = unit
        return unit

    def _stamp(self, role: str, name: str, ask: bool) -> None:
        files = self.cast.playing(role)
        stamp = self.interview.offered(name)
        stamp = stamp or self._stated(files, "stamp", f"a time in the {role} ends its interval")
        stamp = stamp or (self.interview.answer(name) if ask else None)
        if stamp is None:
            self.notes.append(f"A time in the {role} is taken to start its interval.")
        self.values[role]["stamp"] = stamp or "start"

    def _gas(self) -> None:
        interview, values = self.interview, self.values
        unit = self._unit()
        if gas := interview.answer("gas") if unit and needs_gas(unit) else interview.offered("gas"):
            values["gas" if isinstance(gas, str) else "molar_mass_g_mol"] = gas
        for name in ("buildings_height", "buildings_height_unit", "buildings_layer"):
            if answer := interview.offered(name):
                values[name] = answer
        height_m = interview.offered("wind_height")
        if files := self.cast.playing("wind") or self.cast.playing("wind_rose"):
            height_m = height_m or self._stated(files, "height_m", "the wind is at {:g} m")
            height_m = height_m or interview.answer("wind_height")
        if height_m:
            values.setdefault("wind", {})["height_m"] = height_m
        bare = any(found.bare_speed for found in files + self.cast.playing("wind_rose"))
        if speed_unit := interview.answer("wind_unit") if bare else interview.offered("wind_unit"):
            values.setdefault("wind", {})["unit"] = speed_unit

    def _stamps(self, site: GasSite | None) -> None:
        """Asked only where the intervals are long, or could not be read."""
        shared = self.cast.playing("wind") == self.cast.playing("readings")
        for role, name in (("readings", "stamp"), ("wind", "stamp" if shared else "wind_stamp")):
            if self.cast.playing(role):
                short = site is not None and getattr(site, role).interval_s <= SHORT_S
                self._stamp(role, name, not short and (site is not None or not self.interview.open))

    def _rain(self) -> None:
        interview, values = self.interview, self.values
        values["timezone"] = interview.answer("timezone")
        self._unit()
        if files := self.cast.playing("readings"):
            if interview.offered("counter"):
                values["readings"]["counter"] = True
            if any(found.daily for found in files) or interview.offered("day_ends"):
                values["readings"]["day_ends"] = interview.answer("day_ends")
            if not all(found.daily for found in files):
                self._stamp("readings", "stamp", True)
        for end in ("since", "until") if "emergencies" in values else ():
            if day := interview.answer(end):
                values["emergencies"][end] = day

    def _tried(self) -> Site | None:
        """Read the whole site, and ask for each key that a reader needs."""
        while True:
            try:
                site = Site.build(**self.values)
                lines = site.describe()
            except InputError as error:
                if not self._supplied(str(error)):
                    self.problem = self._short(str(error))
                    return None
            else:
                rose = getattr(site, "wind_rose", None)
                lines = [*lines, *(rose.notes if rose else ())]
                self.notes += dict.fromkeys(
                    self._short(line) for line in lines if _ASSUMED.search(line)
                )
                return site

    def _supplied(self, message: str) -> bool:
        """Whether the message names a key that was not yet set, and now is."""
        if not (needed := _NEEDED.search(message)):
            return False
        name, homes = needed[1], [self.values]
        if name == "counter":
            homes = [self.values["readings"]]
        elif name in ("date_order", "decimal"):  # for that file only, where it has a section
            homes = [
                self.values[role]
                for role in TABLE_SECTIONS
                if any(str(found.path.absolute()) in message for found in self.cast.playing(role))
            ] or homes
        if all(name in home for home in homes):
            return False
        why = "" if name == "timezone" else re.split(r"(?<=\.) (?:Set|Name|If)", message)[0]
        answer = self.interview.answer(name, why=self._short(why))
        for home in homes if answer else ():
            home[name] = answer
        return bool(answer)

    def _short(self, text: str) -> str:
        return text.strip().replace(f"{self.cast.folder.absolute()}{os.sep}", "")


def _encoding(files: list[Found]) -> dict[str, str]:
    return next(({"encoding": found.encoding} for found in files if found.encoding), {})
