"""The record of events, and the alert of each."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import shapely

from tocsin.readings.times import SECOND
from tocsin.release.downwind import Footprint
from tocsin.release.events import Event, to_dataframe, to_geojson
from tocsin.release.tracks import BLIND_S, PAUSE_S
from tocsin.report.kit import plain
from tocsin.report.prose import finding_line
from tocsin.report.release import event_data
from tocsin.site import GasSite
from tocsin.watch.alerts import Alerts
from tocsin.watch.notices import local
from tocsin.watch.release_notices import ended, is_news, level_name, notice_of
from tocsin.watch.store import Store

BLIND, PAUSE = int(BLIND_S * SECOND), int(PAUSE_S * SECOND)


def is_planned(event: Event) -> bool:
    return all(finding.status == "planned" for finding in event.findings)


def event_rows(store: Store, since: int, until: int) -> list[dict[str, Any]]:
    """The rows of `events.csv`, with whether each event is open and acknowledged."""
    found = store.one(
        "SELECT json_group_array(json_array(json(rows), open, acknowledged)) FROM (SELECT rows, "
        "events.open, acknowledged FROM events LEFT JOIN alerts USING (id) "
        "WHERE stop > ? AND start < ? ORDER BY start, id)",
        *(since, until),
    )
    return [
        row | {"open": bool(is_open), "acknowledged": bool(acknowledged)}
        for rows, is_open, acknowledged in json.loads(found)
        for row in rows
    ]


class Ledger:
    """An event keeps the id that it was first raised under, whatever late readings show."""

    def __init__(self, site: GasSite, store: Store, alerts: Alerts) -> None:
        self._site, self._store, self._alerts = site, store, alerts
        self.renewed: str | None = None  # the last piece that ended a pause
        self.stirred = False  # whether gas was sighted since the engine last looked

    def any_open(self) -> bool:
        return bool(self._store.one("SELECT 1 FROM events WHERE open"))

    def sighted(self, piece: Event, last_gas: int, now: int) -> None:
        """Alarm on a piece that can belong to no earlier event, or that ends one's pause."""
        start, self.stirred = piece.start.value, True
        if is_planned(piece) or start - last_gas <= PAUSE or piece.id == self.renewed:
            return
        with self._store.write():
            near = self._store.query(
                "SELECT id, stop FROM events WHERE NOT planned AND stop >= ? AND start <= ? "
                "ORDER BY stop DESC LIMIT 1",
                *(start - BLIND, piece.end.value + PAUSE),
            )
            if not near:
                if start - last_gas > BLIND and not self._alerts.exists(piece.id):
                    self._open(piece.id, piece, None, now, keep_pause=True)
                return
            id, stop = near[0]
            if start > stop and (said := self._alerts.said(f"event {id}")) and said.gist["quiet"]:
                again = replace(
                    said,
                    headline="Gas detected again",
                    description=f"Seen again since {local(self._site, start)}. It is not yet known "
                    f"whether this is the earlier source. Earlier: {said.headline}.",
                    gist=said.gist | {"quiet": False},
                )
                self._alerts.say(f"event {id}", again, anew=True)
                self.renewed = piece.id

    def close(self, events: list[Event], live: set[str], doubts: Mapping[str, str | None]) -> None:
        """`live` are the engine's other ids. `doubts` say why an event's end is no all clear."""
        live = live | {event.id for event in events}
        for event in events:
            id = self._id_of(event, live)
            rows = self._record(id, event, None, is_open=False)
            if is_planned(event):
                self._withdraw(id, "Planned venting explains the readings.")
                continue
            notice = notice_of(self._site, event, rows, None, False, event.end.value, closed=True)
            if not self._alerts.said(f"event {id}"):  # it began and ended within a backlog
                self._alerts.say(f"event {id}", notice, id)
            last = f"Last seen at {local(self._site, event.end.value)}."
            if why := doubts[event.id]:
                notice = ended(notice, "Closed, with no all clear", f"{last} {why}")
            else:
                notice = ended(notice, "Ended", last)
            self._alerts.end(f"event {id}", notice, "closed" if why else "cleared")

    def refresh(
        self,
        events: list[Event],
        footprints: Mapping[str, list[Footprint] | None],
        judged: int,
        now: int,
        renewed: str | None,
    ) -> None:
        """`events` are all that are open. `renewed` is as it was when they were worked out."""
        live = {event.id for event in events}
        with self._store.write():
            for event in events:
                id = self._id_of(event, live)
                self._open(id, event, footprints[event.id], now, renewed != self.renewed)
            sql = "SELECT id, engine_id FROM events WHERE open AND detected < ?"
            for id, engine_id in self._store.query(sql, judged):
                if engine_id not in live:
                    self._withdraw(id, "With all the readings in, they show no separate release.")
                    self._store.change("DELETE FROM events WHERE id = ?", id)

    def _open(
        self, id: str, event: Event, footprints: list[Footprint] | None, now: int, keep_pause: bool
    ) -> None:
        rows = self._record(id, event, footprints, is_open=True)
        if is_planned(event):
            self._withdraw(id, "Planned venting explains the readings.")
            return
        quiet = now - event.end.value > PAUSE and not keep_pause
        notice = notice_of(self._site, event, rows, footprints, quiet, now)
        said = self._alerts.said(f"event {id}")
        if said is None or is_news(said.gist, notice.gist):
            again = said is not None and said.gist["quiet"] and not quiet
            self._alerts.say(f"event {id}", notice, id, anew=again)

    def _withdraw(self, id: str, why: str) -> None:
        if said := self._alerts.said(f"event {id}"):
            self._alerts.end(f"event {id}", ended(said, "Withdrawn", why), "withdrawn")

    def _id_of(self, event: Event, live: set[str]) -> str:
        """Its own, or that of an open event at the same time which the engine no longer has."""
        id: str | None = self._store.one("SELECT id FROM events WHERE engine_id = ?", event.id)
        near = self._store.query(
            "SELECT id, engine_id FROM events WHERE open AND planned = ? AND start <= ? "
            "AND stop >= ? ORDER BY start",
            *(is_planned(event), event.end.value, event.start.value - PAUSE),
        )
        id = id or next((own for own, engine_id in near if engine_id not in live), None)
        taken = self._store.one("SELECT 1 FROM events WHERE id = ?", event.id)
        return id or event.id + "b" * bool(taken)

    def _record(
        self, id: str, event: Event, footprints: list[Footprint] | None, is_open: bool
    ) -> list[dict[str, Any]]:
        table = to_dataframe([replace(event, id=id)], self._site.frame)
        rows = [feature["properties"] for feature in json.loads(to_geojson(table))["features"]]
        shown = plain(event_data(event)) | {"areas": footprints and []}
        for footprint in footprints or ():
            parts = shapely.get_parts(footprint.shape)
            rings = [shapely.get_coordinates(part.exterior).round(1).tolist() for part in parts]
            name = level_name(self._site, footprint) + ", cut off" * footprint.cut_off
            shown["areas"].append({"name": name, "rings": rings})
        rate = np.sum([f.rate_kg_h for f in event.findings if f.status != "offsite"])
        self._store.change(
            "REPLACE INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(id, event.id, is_open, is_planned(event)),
            *(event.start.value, event.end.value, event.detected_at.value, float(rate)),
            "; ".join(map(finding_line, event.findings)),
            *(json.dumps(rows), json.dumps(shown)),
        )
        return rows
