"""The HTTP interface."""

import json
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Any, TypeVar

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from tocsin.errors import InputError
from tocsin.rain.levels import LEVELS
from tocsin.readings.times import parse_time
from tocsin.report.kit import render
from tocsin.report.rain import region_data
from tocsin.report.rain_prose import zone_name
from tocsin.report.release import site_data
from tocsin.site import GasSite, RainSite
from tocsin.watch import cap, openapi
from tocsin.watch.guard import Guard
from tocsin.watch.intake import Receipt
from tocsin.watch.ledger import event_rows
from tocsin.watch.notices import iso
from tocsin.watch.rain import RainJudge, warning_rows
from tocsin.watch.rows import rows_in
from tocsin.watch.status import Status
from tocsin.watch.store import FOREVER, NEVER, Unwritable

HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
FEED_ENTRIES, MAX_HOURS = 200, 24 * 366
Body = TypeVar("Body", bound=BaseModel)
Handler = Callable[[Request, bytes], Response]


def application(status: Status, guard: Guard) -> Starlette:
    handlers = Handlers(status)

    def guarded(handler: Handler, right: str | None) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            guard.admit(request, right)
            body = b""
            if request.method == "POST":
                kind = request.headers.get("content-type", "").partition(";")[0]
                if kind.strip().lower() != "application/json":
                    raise HTTPException(415, "Send Content-Type: application/json.")
                body = await request.body()
            response = await run_in_threadpool(handler, request, body)
            response.headers.update(HEADERS)
            return response

        return endpoint

    routes = [
        Route(own.path, guarded(getattr(handlers, own.name), own.right), methods=[own.method])
        for own in openapi.OPERATIONS
    ]
    errors = HTTPException, InputError, Unwritable, ClientDisconnect
    return Starlette(
        routes=routes,
        exception_handlers=dict.fromkeys(errors, _refusal),
        max_body_size=int(status.intake.settings.max_body_mb * 2**20),
    )


async def _refusal(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        headers = HEADERS | dict(error.headers or {})
        return JSONResponse({"error": error.detail}, error.status_code, headers)
    if isinstance(error, Unwritable):
        return JSONResponse({"error": str(error)}, 507, HEADERS | {"Retry-After": "10"})
    return JSONResponse({"error": str(error)}, 400, HEADERS)


class Handlers:
    """A method for each of `openapi.OPERATIONS`."""

    def __init__(self, status: Status) -> None:
        self._status, self._intake, self._store = status, status.intake, status.intake.store
        self._site = status.intake.site
        self._registry = CollectorRegistry()
        self._registry.register(status)
        ProcessCollector(registry=self._registry)

    def post_readings(self, _: Request, body: bytes) -> Response:
        return self._take(self._intake.post_readings, body)

    def post_wind(self, _: Request, body: bytes) -> Response:
        if not isinstance(self._site, GasSite):
            raise HTTPException(404, "A rain site takes no wind.")
        return self._take(self._intake.post_wind, body)

    def events(self, request: Request, _: bytes) -> Response:
        return JSONResponse(event_rows(self._store, *self._span(request)))

    def event_map(self, request: Request, _: bytes) -> Response:
        shown = self._store.one("SELECT shown FROM events WHERE id = ?", request.path_params["id"])
        if shown is None:
            raise HTTPException(404, "There is no such event.")
        return Response(shown, media_type="application/json")

    def warnings(self, request: Request, _: bytes) -> Response:
        rows = warning_rows(self._store, *self._span(request))
        return Response(rows, media_type="application/json")

    def alerts(self, *_: object) -> Response:
        return JSONResponse(self._status.alerts.listed(1000))

    def acknowledge(self, request: Request, body: bytes) -> Response:
        note = _validated(openapi.Acknowledgement, body).note
        if not self._status.alerts.acknowledge(request.path_params["id"], note):
            raise HTTPException(404, "There is no such alert.")
        return JSONResponse({})

    def override(self, _: Request, body: bytes) -> Response:
        if not isinstance(judge := self._status.judge, RainJudge):
            raise HTTPException(404, "A gas site has no levels to override.")
        judge.override(**_validated(openapi.Override, body).model_dump())
        return JSONResponse({})

    def feed(self, request: Request, _: bytes) -> Response:
        rows = self._store.query(
            "SELECT json_remove(body, '$.cap', '$.areas', '$.details') FROM messages WHERE number "
            "IN (SELECT number FROM (SELECT number FROM messages ORDER BY number DESC LIMIT ?) "
            "UNION SELECT max(number) FROM alerts JOIN messages ON alert = alerts.id WHERE open "
            "GROUP BY alert) ORDER BY number DESC",
            FEED_ENTRIES,
        )
        messages, url = [json.loads(body) for (body,) in rows], str(request.base_url)
        text = cap.feed_of(
            messages, self._site.name, self._store.instance, url, iso(time.time_ns())
        )
        return Response(text, media_type="application/atom+xml")

    def message(self, request: Request, _: bytes) -> Response:
        sql = "SELECT json_extract(body, '$.cap') FROM messages WHERE id = ?"
        if (text := self._store.one(sql, request.path_params["id"])) is None:
            raise HTTPException(404, "There is no such message.")
        return Response(text, media_type=cap.MEDIA_TYPE)

    def health(self, *_: object) -> Response:
        probe = self._status.probe()
        return JSONResponse(probe, 503 if probe["status"] == "failing" else 200)

    def metrics(self, *_: object) -> Response:
        return Response(generate_latest(self._registry), media_type="text/plain; version=0.0.4")

    def description(self, *_: object) -> Response:
        return JSONResponse(openapi.document())

    def state(self, *_: object) -> Response:
        return JSONResponse(self._status.state())

    def series(self, request: Request, _: bytes) -> Response:
        hours = request.query_params.get("hours", "6")
        if not (hours.isdecimal() and len(hours) < 6 and 0 < int(hours) <= MAX_HOURS):
            raise InputError(f"hours should be a whole number from 1 to {MAX_HOURS}.")
        sensors = request.query_params.getlist("sensor")
        return JSONResponse(self._status.judge.series(sensors, int(hours)))

    def page(self, *_: object) -> Response:
        site = self._site
        data: dict[str, Any]
        if isinstance(site, GasSite):
            data, script = {"site": site_data(site, site.unit)}, "findings.js live.js live_gas.js"
        else:
            assert isinstance(site, RainSite)
            data = {"site": region_data(site, tuple(self._intake.sensors), site.timezone)}
            data |= {"levels": LEVELS, "zones": [zone_name(zone) for zone in site.zones.names]}
            script = "zones.js live.js live_rain.js"
        gas, has_map = isinstance(site, GasSite), bool(data["site"]["area"])
        facts = {"site": site, "gas": gas, "has_map": has_map, "settings": self._intake.settings}
        return HTMLResponse(render("live.html", script, data, **facts))

    def _take(self, post: Callable[[list[Any]], Receipt], body: bytes) -> Response:
        if self._intake.replaying:
            raise HTTPException(409, "This is a replay, which takes no other data.")
        receipt = post(rows := rows_in(body))
        return JSONResponse(asdict(receipt), 422 if 0 < len(rows) == receipt.rejected else 200)

    def _span(self, request: Request) -> tuple[int, int]:
        since, until = (  # in an address, the + of a UTC offset reads as a space
            re.sub(r"(?<=:\d\d) (?=\d\d:?\d\d$)", "+", request.query_params.get(name, "")[:100])
            for name in ("since", "until")
        )
        zone = self._site.timezone or "UTC"
        return (
            parse_time(since, zone).value if since else NEVER,
            parse_time(until, zone, end=True).value if until else FOREVER,
        )


def _validated(model: type[Body], body: bytes) -> Body:
    try:
        return model.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        where = str(first["loc"][0])[:60] if first["loc"] else "The body"
        raise InputError(f"{where}: {first['msg']}.") from None
