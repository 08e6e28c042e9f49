"""What the files cannot say, and how it is asked."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from tocsin.errors import InputError
from tocsin.readings.times import zone_of
from tocsin.readings.units import MM_PER_UNIT, canonical_unit, molar_mass_g_mol, speed_unit
from tocsin.readings.words import one_of, quoted
from tocsin.site.frame import grid
from tocsin.site.keys import validated

Ask = Callable[[str], str]


@dataclass(frozen=True)
class Question:
    text: str
    read: Callable[[str], Any]  # raises ValueError for an answer that cannot be used
    stand_in: str = ""  # lets the draft go on, so that all open questions are named at once
    optional: bool = False


def choice(*choices: str) -> Callable[[str], str]:
    def read(answer: str) -> str:
        one_of("answer", answer.lower(), choices)
        return answer.lower()

    return read


def _checked(check: Callable[[str], object]) -> Callable[[str], str]:
    def read(answer: str) -> str:
        check(answer)
        return answer

    return read


def _height(answer: str) -> float:
    number = answer.lower().removesuffix("m").strip().replace(",", ".")
    if not (number.replace(".", "", 1).isdecimal() and 0 < float(number) <= 500):
        raise InputError("Give it in metres, above 0 and at most 500.")
    return float(number)


def _gas(answer: str) -> str | float:
    if answer.replace(".", "", 1).isdecimal():
        return float(answer)
    molar_mass_g_mol(answer)
    return answer


def _rain_key(name: str) -> Callable[[str], str]:
    """As the site file takes it under [readings]."""
    return _checked(
        lambda text: validated({"hazard": "rain", "readings": {"unit": "mm", name: text}}, None)
    )


_STAMP = "Does a time in the {} mark the start or the end of its interval?"
_SPAN = "{} date was the record of emergencies kept (such as 2018-12-31; empty if unknown)?"
QUESTIONS = {
    "hazard": Question(
        "Is the hazard a gas release or rain?", choice("release", "rain"), "release"
    ),
    "name": Question("What is the site called?", str),
    "unit": Question("In what unit are the readings (ppm, mg/m3 ...)?", canonical_unit, "ppm"),
    "gas": Question("Which gas is it (a name, a formula or g/mol)?", _gas, "methane"),
    "timezone": Question(
        "In what time zone are the times (Europe/Rome, or -05:00 with no summer time)?",
        _checked(zone_of),
        "UTC",
    ),
    "wind_height": Question("How high above the ground is the anemometer, in m?", _height, "10"),
    "wind_unit": Question(
        "In what unit is the wind's speed (m/s, km/h, mph or knots)?", speed_unit, "m/s"
    ),
    "stamp": Question(_STAMP.format("readings"), choice("start", "end"), "start"),
    "wind_stamp": Question(_STAMP.format("wind"), choice("start", "end"), "start"),
    "day_ends": Question(
        "At what time does a daily total end (09:00, or 24:00 for calendar days)?",
        _rain_key("day_ends"),
        "24:00",
    ),
    "since": Question(_SPAN.format("From what"), date.fromisoformat, optional=True),
    "until": Question(_SPAN.format("Until what"), date.fromisoformat, optional=True),
    "encoding": Question(
        "What is its encoding (cp1252, utf-16 ...)?", _rain_key("encoding"), "latin-1"
    ),
    "date_order": Question("Are dates dmy, mdy or ymd?", choice("dmy", "mdy", "ymd"), "dmy"),
    "decimal": Question("Which mark is for decimals, . or ,?", choice(".", ","), "."),
    "counter": Question(
        "Are the values running totals (yes or no)?",
        lambda answer: choice("yes", "no", "true", "false")(answer) in ("yes", "true"),
        "yes",
    ),
    "crs": Question("In what system are the map coordinates (such as EPSG:32632)?", _checked(grid)),
    "buildings_height": Question("Which field holds the buildings' heights?", str),
    "buildings_height_unit": Question("Are those heights in m or ft?", choice("m", "ft"), "m"),
    "buildings_layer": Question("Which layer holds the buildings?", str),
}
RAIN_UNIT = Question("In what unit is the rain (mm, cm or in)?", choice(*MM_PER_UNIT), "mm")


@dataclass
class Interview:
    """Answers from those given, or else from `ask`. With neither, a question is left open."""

    given: Mapping[str, object]
    ask: Ask | None
    open: dict[str, str] = field(default_factory=dict)  # the question, by the option for it
    _answers: dict[str, Any] = field(default_factory=dict)

    def answer(self, name: str, question: Question | None = None, why: str = "") -> Any:
        if name not in self._answers:
            question = question or QUESTIONS[name]
            text = f"{why} {question.text}".strip()
            self._answers[name] = self._answer(name, replace(question, text=text))
        return self._answers[name]

    def offered(self, name: str, question: Question | None = None) -> Any:
        """The answer if it was given unasked, or else None."""
        return self.answer(name, question) if name in self.given else None

    def finish(self) -> None:
        if self.open:
            asked = " ".join(f"{text} ({option})" for option, text in self.open.items())
            raise InputError(f"The files do not say enough. Answer with these options. {asked}")

    def _answer(self, name: str, question: Question) -> Any:
        option = name if name.startswith("--") else "--" + name.replace("_", "-")
        if name in self.given:
            try:
                return question.read(str(self.given[name]).strip())
            except ValueError as error:
                raise InputError(f"{option} {quoted(self.given[name])}: {error}") from None
        complaint = ""
        while self.ask:
            if answer := self.ask(complaint + question.text).strip():
                try:
                    return question.read(answer)
                except ValueError as error:
                    complaint = f"{str(error).rstrip('.')}. ".replace("?.", "?")
            elif question.optional:
                return None
        if not question.optional:
            self.open[option] = question.text
        return question.read(question.stand_in) if question.stand_in else None
