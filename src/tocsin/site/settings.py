"""The keys of a site file, with their types and ranges."""

import io
import os
import re
from datetime import date, datetime, time
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import pandas as pd
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
)

from tocsin.readings.tables import DateOrder, Dialect
from tocsin.readings.times import zone_of
from tocsin.readings.units import canonical_unit, speed_unit
from tocsin.site.buildings import Buildings


def _source(value: object, info: ValidationInfo) -> Path | pd.DataFrame:
    if isinstance(value, pd.DataFrame):
        return value
    if not isinstance(value, str | os.PathLike) or not (text := os.fspath(value)) or "\0" in text:
        raise ValueError("it should be the name of a file, in quotes")
    return Path(info.context or "") / text.replace("\\", "/")


def _buildings(value: object, info: ValidationInfo) -> Path | pd.DataFrame | Buildings:
    return value if isinstance(value, Buildings) else _source(value, info)


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise ValueError('use a name such as "utf-8", "cp1252" or "utf-16"') from None
    return name


def _area(area: list[float]) -> list[float]:
    if len(area) != 4 or area[0] >= area[2] or area[1] >= area[3]:
        raise ValueError("it should be [x minimum, y minimum, x maximum, y maximum]")
    return area


def _clock(value: object) -> time:
    if isinstance(value, time):
        return value
    if not (
        found := re.fullmatch(r"([01]?\d|2[0-4])(?:[:.]([0-5]\d)(?::00)?)?", str(value).strip())
    ):
        raise ValueError('it should be a time of day, such as "09:00"')
    return time(int(found[1]) % 24, int(found[2] or 0))


def _word(text: str) -> str:
    if not any(map(str.isalnum, text)):
        raise ValueError("it should be a word or a phrase")
    return text.strip()


def _day(value: object) -> date:
    if isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise ValueError("it should be a date, such as 2018-12-31") from None


Day = Annotated[date, PlainValidator(_day)]
_Lower = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
_Listed = BeforeValidator(lambda value: list(value) if isinstance(value, tuple) else value)
File = Annotated[Path | pd.DataFrame, PlainValidator(_source)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        strict=True,
        frozen=True,
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        defer_build=True,
    )


class Origin(Section):
    lon: float = Field(ge=-180, le=180)
    lat: float = Field(ge=-90, le=90)


class _Spelling(Section):
    """Keys that stand at the top for all tables, or in a section for its own."""

    timezone: Annotated[str, AfterValidator(lambda name: str(zone_of(name)))] | None = None
    date_order: Annotated[DateOrder, _Lower] | None = None
    decimal: Literal[".", ","] | None = None
    missing: Annotated[list[str | float], _Listed] | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None


class Timed(_Spelling):
    file: File | None = None
    stamp: Annotated[Literal["start", "end"], _Lower] = "start"

    @property
    def ends(self) -> bool:
        """Whether a time is the end of its interval."""
        return self.stamp == "end"

    @property
    def own_dates(self) -> bool:
        """Whether a daily total is of the date that it carries, whatever the time."""
        return False


class Readings(Timed):
    unit: Annotated[str, AfterValidator(canonical_unit)]


class Wind(Timed):
    height_m: float = Field(gt=0, le=500)
    unit: Annotated[str, AfterValidator(speed_unit)] | None = None  # of the speed


class Gauges(Timed):
    unit: Annotated[Literal["mm", "cm", "in"], _Lower]
    day_ends: Annotated[time, BeforeValidator(_clock)] | None = None
    counter: bool = False  # values are running totals

    @property
    def ends(self) -> bool:
        return self.counter or super().ends

    @property
    def own_dates(self) -> bool:
        return self.day_ends not in (None, time())


class Emergencies(_Spelling):
    file: File | None = None
    since: Day | None = None
    until: Day | None = None


class Threshold(Section):
    """An office's own rule: intensity = alpha x duration^-beta, in mm/h and hours."""

    alpha: float = Field(gt=0)
    beta: float = Field(ge=0, le=1)
    shortest_h: float = Field(1.0, gt=0)
    longest_h: float = Field(120.0, gt=0, le=2400)


_Word = Annotated[str, Field(max_length=80), AfterValidator(_word)]
_Words = Annotated[list[_Word], _Listed, Field(max_length=1000)]
_ByKind = BeforeValidator(lambda value: value if isinstance(value, dict) else {"other": value})


class News(Section):
    """For `tocsin news`. Its lists add to the built-in ones."""

    hazards: Annotated[dict[_Word, _Words], _ByKind] = {}
    ignore: _Words = []
    region: _Words = []  # other names of the whole region
    places: File | None = None
    reach_km: float = Field(default=10.0, ge=0, le=1000)  # beyond the outermost gauges
    local: bool = False  # an item that names no place is from here
    fetch: bool = True  # open links for a missing headline or date
    delay_s: float = Field(default=1.0, ge=0, le=600)
    timeout_s: float = Field(default=20.0, gt=0, le=600)
    private_hosts: _Words = []
    gdelt_url: str | None = None


def _span(value: object) -> tuple[float, float]:
    ends: list[Any] = list(value) if isinstance(value, list | tuple) else [value, value]
    if not (len(ends) == 2 and {*map(type, ends)} <= {int, float} and 0 < ends[0] <= ends[1] < 1e9):
        raise ValueError("it should be a number above 0, or [least, most]")
    return float(ends[0]), float(ends[1])


_Span = Annotated[tuple[float, float], PlainValidator(_span)]


class Design(Section):
    """The releases to plan and train for, the sensors, and where they may stand."""

    rate_kg_h: _Span = (1.0, 100.0)
    duration_s: _Span = (300.0, 3600.0)
    simultaneous: int = Field(default=1, ge=1, le=10)  # the most sources at once
    window_s: float = Field(default=900.0, gt=0, le=30 * 86400)
    interval_s: float | None = Field(default=None, gt=0, le=86400)
    noise: float | None = Field(default=None, gt=0)  # these three are in the readings' unit
    detection_limit: float = Field(default=0.0, ge=0)
    drift_per_hour: float = Field(default=0.0, ge=0)
    dropout: float = Field(default=0.0, ge=0, lt=1)
    model_error: float = Field(default=1.0, ge=0, le=3)  # times the usual
    anemometer: bool = True
    fence: File | None = None
    forbidden: File | None = None
    spacing_m: float | None = Field(default=None, gt=0)
    height_m: float = Field(default=2.0, gt=0, le=500)
    cost: float = Field(default=1.0, gt=0)  # of a candidate that states none


def _url(*schemes: str) -> AfterValidator:
    def checked(text: str) -> str:
        parts = urlsplit(text)
        if parts.scheme not in schemes or not parts.hostname or parts.port == 0:
            raise ValueError(f"it should start with {':// or '.join(schemes)}:// and name a host")
        if "@" in parts.netloc or re.search(r"[\s\0-\x1f]", text):
            raise ValueError("it should hold no spaces, and no user name or password")
        return text

    return AfterValidator(checked)


def _like(pattern: str, problem: str) -> AfterValidator:
    def checked(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(problem)
        return text

    return AfterValidator(checked)


def _limit(value: object) -> tuple[float, float]:
    given = value if isinstance(value, dict) else {}
    sound = all(type(number) in (int, float) and 0 < number < 1e6 for number in given.values())
    if given.keys() != {"rate_kg_h", "hours"} or not sound:
        raise ValueError("each should be like { rate_kg_h = 1.2, hours = 168 }")
    return float(given["rate_kg_h"]), float(given["hours"])


_Several = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
_Few = Field(max_length=20)
_Mailbox = Annotated[str, _like(r"(?a)[\w.+'-]+@[\w.-]+", "it should be an e-mail address")]
_Topic = Annotated[
    str, _like(r"(?=.)(?:(?:[^+#/\0]*|\+)/)*(?:[^+#/\0]*|[+#])", "it should be an MQTT topic")
]
_Topics = Annotated[list[_Topic], _Listed, _Several, Field(min_length=1, max_length=20)]
_Path = Annotated[Path, PlainValidator(_source)]


class Watch(Section):
    """For `tocsin watch`. Passwords and tokens come from the environment."""

    interval_s: float | None = Field(default=None, ge=0.1, le=86400)
    late_s: float = Field(default=600.0, ge=0, le=86400)
    silent_s: float | None = Field(default=None, gt=0, le=30 * 86400)
    keep_days: float = Field(default=400.0, ge=1, le=36_500)
    max_body_mb: float = Field(default=8.0, gt=0, le=64)
    max_requests_per_s: float = Field(default=2000.0, ge=1)
    cert_file: _Path | None = None
    key_file: _Path | None = None
    follow: _Path | None = None
    mqtt_url: Annotated[str, _url("mqtts", "mqtt")] | None = None
    mqtt_readings: _Topics = ["tocsin/readings/#"]
    mqtt_ca_file: _Path | None = None
    mqtt_cert_file: _Path | None = None  # the client's certificate, with its key
    webhooks: Annotated[list[Annotated[str, _url("https", "http")]], _Listed, _Several, _Few] = []
    smtp_url: Annotated[str, _url("smtps", "smtp")] | None = None
    email_from: _Mailbox | None = None
    email_to: Annotated[list[_Mailbox], _Listed, _Several, _Few] = []
    sender: Annotated[str, _like(r"(?a)[\w.@-]+", "it should be like ops@example.org")] | None = (
        None
    )
    public: bool = False  # CAP's scope, which is otherwise Restricted
    instruction: str | None = Field(default=None, max_length=2000)


class GasWatch(Watch):
    wind_interval_s: float | None = Field(default=None, ge=0.1, le=86400)
    follow_wind: _Path | None = None
    mqtt_wind: _Topics = ["tocsin/wind"]
    levels: dict[_Word, Annotated[float, Field(gt=0)]] = Field(default={}, max_length=5)
    limits: Annotated[list[Annotated[tuple[float, float], PlainValidator(_limit)]], _Few] = []


class RainWatch(Watch):
    keep_days: float = Field(default=400.0, ge=120, le=36_500)  # levels rest on that much rain
    alert_from: Annotated[Literal["advisory", "watch", "warning"], _Lower] = "advisory"
    lead_h: float = Field(default=0.0, ge=0, le=240)


class Settings(_Spelling):
    """The keys of every site."""

    hazard: Annotated[Literal["release", "rain"], _Lower]
    name: str | None = None
    origin: Origin | None = None
    crs: str | None = None
    sensors: File | None = None
    readings: Timed | None = None
    watch: Watch | None = None

    def dialect(self, section: _Spelling | None = None) -> Dialect:
        given: dict[str, Any] = {}
        for level in filter(None, (self, section)):
            given |= level.model_dump(include=set(vars(Dialect())), exclude_none=True)
        given["missing"] = tuple(given.get("missing", ()))
        return Dialect(**given)

    def files(self) -> list[Path]:
        """Every file or glob that a key names."""
        sections = [self, *(value for _, value in self if isinstance(value, Section))]
        return [value for section in sections for _, value in section if isinstance(value, Path)]


class GasSettings(Settings):
    gas: str | None = None
    molar_mass_g_mol: float | None = Field(None, ge=1, le=1000)
    elevation_m: float = Field(0.0, ge=-500, le=7000)
    roughness_m: float = Field(0.03, gt=0, le=5)
    false_alarms_per_year: float = Field(4.0, gt=0, le=10_000)
    area_m: Annotated[list[float], _Listed, AfterValidator(_area)] | None = None
    sources: File | None = None
    candidates: File | None = None
    planned: File | None = None
    wind_rose: File | None = None
    buildings: Annotated[Path | pd.DataFrame | Buildings, PlainValidator(_buildings)] | None = None
    buildings_height: str | None = None  # the field
    buildings_height_unit: Annotated[Literal["m", "ft"], _Lower] | None = None
    buildings_layer: str | None = None
    responses: File | None = None
    cell_m: float | None = Field(None, gt=0, le=1000)
    particles: int | None = Field(None, ge=100, le=10**8)
    readings: Readings | None = None
    wind: Wind | None = None
    design: Design | None = None
    watch: GasWatch | None = None


class RainSettings(Settings):
    zones: File | None = None
    miss_cost: float | None = Field(None, gt=0, le=10_000)  # in false alarms
    readings: Gauges | None = None
    emergencies: Emergencies | None = None
    forecast: Timed | None = None
    threshold: Threshold | None = None
    news: News | None = None
    watch: RainWatch | None = None


HAZARDS: dict[str, type[Settings]] = {"release": GasSettings, "rain": RainSettings}
TABLES = (  # keys that name a file
    "sensors", "sources", "candidates", "buildings", "planned", "wind_rose", "responses", "zones",
)  # fmt: skip
TABLE_SECTIONS = ("readings", "wind", "emergencies", "forecast")  # that name theirs by `file`
