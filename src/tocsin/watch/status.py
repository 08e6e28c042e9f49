"""How the service and the site are doing: for the page, for probes and for Prometheus."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from tocsin.readings.times import SECOND
from tocsin.watch.alerts import Alerts
from tocsin.watch.cap import KINDS
from tocsin.watch.health import Health
from tocsin.watch.intake import Intake
from tocsin.watch.judge import Judge
from tocsin.watch.notices import SEVERITIES, local

OUTCOMES = ("accepted", "repeated", "missing", "late", "rejected")


@dataclass(frozen=True)
class Status:
    intake: Intake
    judge: Judge
    alerts: Alerts
    health: Health
    faults: Callable[[], dict[str, str | None]]

    def probe(self) -> dict[str, Any]:
        """It says nothing of the site, since it needs no token."""
        faults = self.faults()
        failing = self.intake.refusal or any(faults[name] for name in self.judge.jobs)
        troubles = (
            self.intake.refusal and "Readings cannot be stored.",
            self.health.feed_dead() and "No readings are arriving.",
            self.judge.doubt(),
            any(faults.values()) and "A part of the service is failing.",
            self.alerts.subjects("fault ") and "A fault alert is open.",
        )
        reasons = [trouble for trouble in troubles if trouble]
        return {
            "status": "failing" if failing else "degraded" if reasons else "ok",
            "reasons": reasons,
            "caught_up": self.judge.version == self.intake.version,
            "finished": self.judge.done,
        }

    def state(self) -> dict[str, Any]:
        intake, store = self.intake, self.intake.store
        alerts, states, now = self.alerts.listed(50), self.health.states(), intake.clock.now
        alerts.sort(key=lambda a: (a["kind"] == "fault", -SEVERITIES.index(a["severity"])))
        for alert in alerts:
            del alert["areas"]
        sensors = [
            {"id": sensor, "state": state, "value": intake.values.get(sensor)}
            | {"latest": (latest := intake.clock.latest.get(sensor)) and latest / SECOND}
            for sensor, state in states.items()
        ]
        sql = "SELECT time / 1e9, about, action, note FROM notes ORDER BY rowid DESC LIMIT 50"
        notes = [
            dict(zip(("time", "about", "action", "note"), row, strict=True))
            for row in store.query(sql)
        ]
        shown, cautions = self.judge.shown(), self._cautions()
        tone, headline = self._verdict(alerts, states, shown)
        return shown | {
            "tone": tone,
            "dead": self.health.feed_dead(),
            "headline": headline,
            "cautions": cautions,
            "clock": now and now / SECOND,
            "alerts": alerts,
            "sensors": sensors,
            "notes": notes,
        }

    def _verdict(
        self, alerts: list[dict[str, Any]], states: dict[str, str], shown: dict[str, Any]
    ) -> tuple[str, str]:
        """It is calm only while everything is known to work."""
        intake, going = self.intake, [alert for alert in alerts if alert["open"]]
        if hazards := [alert["headline"] for alert in going if alert["kind"] != "fault"]:
            return "alarm", hazards[0] + f", and {len(hazards) - 1} more" * (len(hazards) > 1)
        if self.judge.done:
            return "unknown", "The replay has finished"
        if intake.refusal:
            return "unknown", "Readings cannot be stored. This is not an all clear"
        if self.health.feed_dead():
            return "unknown", "No readings are arriving. This is not an all clear"
        if intake.clock.now is None or not self.judge.is_ready():
            return "unknown", "Waiting for readings. This is not an all clear"
        troubled = any(state != "ok" for state in states.values())
        if (
            going
            or troubled
            or self.probe()["status"] != "ok"
            or self._behind_s() > intake.silent_s
        ):
            return "unknown", "No alarm, but part of the system cannot be relied on"
        return "calm", "No alarm"

    def _behind_s(self) -> float:
        intake = self.intake
        if intake.replaying or intake.clock.now is None:
            return 0.0
        return time.time() - intake.clock.now / SECOND

    def _cautions(self) -> list[str]:
        intake = self.intake
        lines = ["This is a replay of recorded data."] * intake.replaying
        if self._behind_s() > intake.silent_s and intake.clock.now is not None:
            lines.append(
                f"The readings are old: they reach {local(intake.site, intake.clock.now)}."
            )
        lines += [intake.refusal] if intake.refusal else []
        lines += [f"Fault in {part}. {fault}" for part, fault in self.faults().items() if fault]
        if rejected := intake.tally["rejected"]:
            lines.append(f"Rows rejected since the start: {rejected:,}. The last: {intake.problem}")
        return lines + self.judge.cautions()

    def collect(self) -> Iterator[Metric]:
        """As a collector of Prometheus."""
        intake, store = self.intake, self.intake.store
        rows = CounterMetricFamily("tocsin_rows", "Readings and wind rows", labels=["outcome"])
        for outcome in OUTCOMES:
            rows.add_metric([outcome], intake.tally[outcome])
        yield rows
        clock = float("nan") if intake.clock.now is None else intake.clock.now / SECOND
        pages = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        for name, text, value in (
            ("clock_timestamp_seconds", "How far the readings have come", clock),
            ("feed_quiet_seconds", "Time since a new reading", self.health.quiet_s()),
            ("storage_ok", "Whether readings can be stored", not intake.refusal),
            ("database_bytes", "Size of the database", store.one(pages)),
        ):
            yield GaugeMetricFamily(f"tocsin_{name}", text, value)
        alerts = dict.fromkeys(KINDS, 0) | Counter(alert["kind"] for alert in self.alerts.listed(0))
        sensors = {"ok": 0, "silent": 0} | Counter(self.health.states().values())
        queued = dict(store.query("SELECT channel, count(*) FROM outbox GROUP BY channel"))
        queued = dict.fromkeys(self.alerts.channels, 0) | queued
        faults = {part: bool(fault) for part, fault in self.faults().items()}
        for name, text, label, values in (
            ("open_alerts", "Alerts that are open", "kind", alerts),
            ("sensors", "Sensors", "state", sensors),
            ("outbox_messages", "Messages not yet delivered", "channel", queued),
            ("fault", "Whether a part is failing", "part", faults),
        ):
            family = GaugeMetricFamily(f"tocsin_{name}", text, labels=[label])
            for key, value in values.items():
                family.add_metric([key], value)
            yield family
