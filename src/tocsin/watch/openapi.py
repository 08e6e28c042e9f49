"""The operations of the HTTP interface. The routes and their OpenAPI 3.1 are both made from it."""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from tocsin.readings.wind import WIND_COLUMNS
from tocsin.release.events import COLUMNS

Schema = dict[str, Any]


class Acknowledgement(BaseModel):
    model_config = ConfigDict(extra="forbid")
    note: str = Field(default="", max_length=2000)


class Override(BaseModel):
    """With a null level, the model's level is in force again."""

    model_config = ConfigDict(extra="forbid")
    zone: str = Field(max_length=200)
    level: Literal["none", "advisory", "watch", "warning"] | None
    hours: float = Field(default=6.0, gt=0, le=168)
    note: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


def _object(required: tuple[str, ...] | None = None, **types: str) -> Schema:
    """Each type is JSON's, and several are parted by spaces."""
    properties = {name: {"type": kinds.split()} for name, kinds in types.items()}
    return {"type": "object", "properties": properties, "required": list(required or types)}


def _list(items: Schema) -> Schema:
    return {"type": "array", "items": items}


_TIME, _NUMBER, _TEXT = "string number", "number null", "string null"
_READINGS = _list(_object(time=_TIME, sensor="string integer", value=_NUMBER))
_WIND = _list(
    _object(("time", *WIND_COLUMNS[:2]), time=_TIME, **dict.fromkeys(WIND_COLUMNS, _NUMBER))
)
_RECEIPT = _object(
    None, **dict.fromkeys(("accepted", "repeated", "missing", "late", "rejected"), "integer")
)
_RECEIPT["properties"]["problems"] = _list(_object(row="integer", problem="string"))
_EVENT = dict.fromkeys(COLUMNS, _TEXT) | dict.fromkeys(COLUMNS[6:-2], _NUMBER)
_EVENTS = _list(_object(None, **_EVENT, open="boolean", acknowledged="boolean"))
_WARNINGS = _list(
    _object(
        None,
        **dict.fromkeys(("time", "zone", "issued_at"), "string"),
        **dict.fromkeys(("level", "model_level", "drivers"), _TEXT),
        probability=_NUMBER,
    )
)
_ALERT = dict.fromkeys(
    ("id", "kind", "severity", "headline", "description", "onset", "changed"), "string"
)
_ALERTS = _list(_object(None, **_ALERT, open="boolean", acknowledged="boolean", areas="array"))
_PROBE = _object(status="string", reasons="array", caught_up="boolean", finished="boolean")
_REFUSALS = {
    "400": "The request cannot be read",
    "401": "A token is needed",
    "403": "The token lacks the right, or the request is from another web page",
    "429": "Too many requests",
}
_POST_REFUSALS = {
    "413": "The body is too large",
    "415": "The body is not JSON",
    "507": "The disk is full: nothing was stored",
}


@dataclass(frozen=True)
class Operation:
    name: str
    path: str
    right: str | None
    summary: str
    answer: Schema | str = "application/json"  # or the media type alone
    body: Schema | None = None
    query: tuple[str, ...] = ()

    @property
    def method(self) -> str:
        return "POST" if self.body else "GET"


_SPAN = "since", "until"
_STORED = (
    "A time is ISO 8601, or seconds or milliseconds since 1970. Good rows are kept beside bad."
)
OPERATIONS = (
    Operation(
        "post_readings", "/readings", "write", f"Store readings. {_STORED}", _RECEIPT, _READINGS
    ),
    Operation("post_wind", "/wind", "write", f"Store wind. {_STORED}", _RECEIPT, _WIND),
    Operation(
        "events", "/events", "read", "A row for each source of each event", _EVENTS, query=_SPAN
    ),
    Operation(
        "warnings", "/warnings", "read", "A row for each time and zone", _WARNINGS, query=_SPAN
    ),
    Operation("alerts", "/alerts", "read", "Open alerts, then the last 1,000 others", _ALERTS),
    Operation(
        *("acknowledge", "/alerts/{id}/acknowledge", "operate"),
        "Acknowledge an alert. A release's alert has the id of its event",
        body=Acknowledgement.model_json_schema(),
    ),
    Operation(
        "override", "/overrides", "operate", "Set a zone's level", body=Override.model_json_schema()
    ),
    Operation("feed", "/alerts.atom", "read", "The latest messages", "application/atom+xml"),
    Operation("message", "/cap/{id}", "read", "A message in CAP 1.2", "application/cap+xml"),
    Operation("health", "/health", None, "Answers 503 if it cannot store or judge", _PROBE),
    Operation("metrics", "/metrics", "read", "For Prometheus", "text/plain"),
    Operation("description", "/openapi.json", None, "This description"),
    Operation("page", "/", "read", "The operator's page", "text/html"),
    Operation("state", "/page/state", "read", "For the page only"),
    Operation("series", "/page/series", "read", "For the page only", query=("hours", "sensor")),
    Operation("event_map", "/page/events/{id}", "read", "For the page only"),
)


def document() -> Schema:
    schemes = {name: {"type": "http", "scheme": name} for name in ("bearer", "basic")}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Tocsin", "version": version("tocsin")},
        "paths": {own.path: {own.method.lower(): _described(own)} for own in OPERATIONS},
        "components": {"securitySchemes": schemes},
    }


def _described(operation: Operation) -> Schema:
    def content(answer: Schema | str) -> Schema:
        typed = (
            {answer: {}} if isinstance(answer, str) else {"application/json": {"schema": answer}}
        )
        return {"content": typed}

    text = {"schema": {"type": "string"}}
    parameters: list[Schema] = [{"name": name, "in": "query", **text} for name in operation.query]
    parameters += [{"name": "id", "in": "path", "required": True, **text}] * ("{" in operation.path)
    refusals = _REFUSALS | (_POST_REFUSALS if operation.body else {})
    responses: Schema = {code: {"description": why} for code, why in refusals.items()}
    responses["200"] = {"description": "Done", **content(operation.answer)}
    if operation.answer is _RECEIPT:
        responses["200"]["description"] = "The good rows are on disk. Rows are numbered from 0"
        responses["422"] = {"description": "Every row was rejected", **content(_RECEIPT)}
    described: Schema = {"operationId": operation.name, "summary": operation.summary}
    described |= {"parameters": parameters, "responses": responses}
    if operation.right:
        described["security"] = [{scheme: [operation.right]} for scheme in ("bearer", "basic")]
    if operation.body:
        described["requestBody"] = {"required": True, **content(operation.body)}
    return described
