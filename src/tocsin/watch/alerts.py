"""Alerts that open, update and close. Each change is one message, queued in the same write."""

import json
import logging
import time
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from typing import Any, Literal

from tocsin.site import Site
from tocsin.site.settings import Watch
from tocsin.watch.cap import cap_of
from tocsin.watch.notices import SEVERITIES, Notice, Severity, iso, printable
from tocsin.watch.store import Store

Ending = Literal["cleared", "closed", "withdrawn"]  # only the first is an all clear
REFERENCES = 20
log = logging.getLogger(__name__)


class Alerts:
    """A subject, such as an event or a zone, has at most one open alert."""

    def __init__(
        self, site: Site, settings: Watch, store: Store, channels: Sequence[str], exercise: bool
    ) -> None:
        self._site, self._settings, self._store = site, settings, store
        self.channels, self._exercise = channels, exercise
        self.sender = settings.sender or f"tocsin-{store.instance}"

    def said(self, subject: str) -> Notice | None:
        """The notice of the subject's open alert."""
        sql = "SELECT notice FROM alerts WHERE open AND subject = ?"
        text = self._store.one(sql, subject)
        return Notice.of(json.loads(text)) if text else None

    def say(self, subject: str, notice: Notice, id: str | None = None, anew: bool = False) -> None:
        """Open an alert or update it. It needs acknowledging again if it is worse, or `anew`."""
        before = self.said(subject)
        if before and before.gist == json.loads(json.dumps(notice.gist)):
            return
        with self._store.write():
            if (before := self.said(subject)) is None:
                stem = id or notice.kind[0].upper() + iso(notice.onset)[:16].translate(_BARE) + "Z"
                taken = self._store.one("SELECT count(*) FROM alerts WHERE id GLOB ?", f"{stem}*")
                while self.exists(id := f"{stem}-{taken + 1}" if taken else stem):
                    taken += 1
                self._store.change("INSERT INTO alerts VALUES (?, ?, 1, 0, 0, '')", id, subject)
                self._send(subject, notice, "opened")
                return
            if anew or SEVERITIES.index(notice.severity) > SEVERITIES.index(before.severity):
                sql = "UPDATE alerts SET acknowledged = 0 WHERE open AND subject = ?"
                self._store.change(sql, subject)
            self._send(subject, notice, "updated")

    def end(self, subject: str, notice: Notice, how: Ending) -> None:
        if self.said(subject):
            with self._store.write():
                self._send(subject, notice, how)
                self._store.change("UPDATE alerts SET open = 0 WHERE open AND subject = ?", subject)

    def fault(self, name: str, trouble: Any, onset: int, severity: Severity = "Moderate") -> None:
        """`trouble` is a headline, a description and a gist. Anything false ends the alert."""
        subject = f"fault {name}"
        said = self.said(subject)
        if trouble:
            headline, description, gist = trouble
            onset = said.onset if said else onset
            notice = Notice("fault", severity, "Observed", headline, description, onset, gist)
            self.say(subject, notice, anew=True)
        elif said:
            over = replace(said, headline=f"Mended: {said.headline}", description="It works again.")
            self.end(subject, over, "closed")

    def retire(self, prefix: str, kept: Collection[str], why: str) -> None:
        """Close the alerts of subjects that the site file no longer has."""
        for subject in self.subjects(prefix):
            if subject not in kept and (said := self.said(subject)):
                self.end(subject, replace(said, description=why), "closed")

    def subjects(self, prefix: str) -> list[str]:
        rows = self._store.query("SELECT subject FROM alerts WHERE open")
        return [subject for (subject,) in rows if subject.startswith(prefix)]

    def acknowledge(self, id: str, note: str) -> bool:
        """Whether there is such an alert."""
        with self._store.write():
            found = self._store.change("UPDATE alerts SET acknowledged = 1 WHERE id = ?", id)
            if found:
                self.note(id, "acknowledged", note)
        return bool(found)

    def note(self, about: str, action: str, note: str) -> None:
        sql = "INSERT INTO notes VALUES (?, ?, ?, ?)"
        self._store.change(sql, time.time_ns(), about, action, note)

    def listed(self, closed: int) -> list[dict[str, Any]]:
        """All that are open and so many others, latest first."""
        rows = self._store.query(
            "SELECT id, open, acknowledged, changed, notice FROM alerts WHERE open UNION ALL "
            "SELECT * FROM (SELECT id, open, acknowledged, changed, notice FROM alerts "
            "WHERE NOT open ORDER BY changed DESC LIMIT ?) ORDER BY open DESC, changed DESC",
            closed,
        )
        return [
            {"id": id, "open": bool(is_open), "acknowledged": bool(seen), "changed": iso(changed)}
            | _public(json.loads(notice))
            for id, is_open, seen, changed, notice in rows
        ]

    def exists(self, id: str) -> bool:
        return bool(self._store.one("SELECT 1 FROM alerts WHERE id = ?", id))

    def _send(self, subject: str, notice: Notice, change: str) -> None:
        store, now, fields = self._store, time.time_ns(), asdict(notice)
        id = store.one("SELECT id FROM alerts WHERE open AND subject = ?", subject)
        sql = "UPDATE alerts SET changed = ?, notice = ? WHERE id = ?"
        store.change(sql, now, json.dumps(fields, allow_nan=False), id)
        earlier = store.query(
            "SELECT json_extract(body, '$.sender'), id, json_extract(body, '$.sent') "
            "FROM messages WHERE alert = ? ORDER BY number DESC LIMIT ?",
            *(id, REFERENCES),
        )
        count = store.one("SELECT count(*) FROM messages WHERE alert = ?", id)
        message = {
            "id": f"{store.instance}-{id}_{count + 1}",
            "alert": id,
            "change": change,
            "sent": iso(now),
            "sender": self.sender,
            "site": self._site.name,
            "exercise": self._exercise,
            "instruction": None if notice.kind == "fault" else self._settings.instruction,
        } | _public(fields)
        message["cap"] = cap_of(message, earlier[::-1], self._settings.public)
        sql = "INSERT INTO messages (id, alert, body) VALUES (?, ?, ?)"
        store.change(sql, message["id"], id, json.dumps(message))
        number = store.one("SELECT last_insert_rowid()")
        store.insert("INSERT INTO outbox", [(channel, number) for channel in self.channels])
        log.info("%s %s: %s", id, change, printable(notice.headline))


_BARE = str.maketrans("", "", "-:")


def _public(notice: dict[str, Any]) -> dict[str, Any]:
    shown = {name: value for name, value in notice.items() if name != "gist"}
    return shown | {"onset": iso(notice["onset"])}
