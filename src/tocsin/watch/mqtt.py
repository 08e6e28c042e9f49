"""Readings from a broker. A message is acknowledged only once it is on disk."""

import logging
import os
import re
import ssl
import threading
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessage, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion

from tocsin.errors import InputError
from tocsin.readings.words import quoted
from tocsin.watch.intake import Intake
from tocsin.watch.rows import rows_in
from tocsin.watch.store import Unwritable

log = logging.getLogger(__name__)


class Subscriber:
    """The session outlives the process, so the broker keeps what comes while it is down."""

    def __init__(self, intake: Intake, stopping: threading.Event) -> None:
        self._intake, self._stopping, settings = intake, stopping, intake.settings
        readings, wind = settings.mqtt_readings, getattr(settings, "mqtt_wind", [])
        self._subscriptions = [*readings, *wind]
        self._readings, self._wind = _filters(readings), _filters(wind)
        self._url = urlsplit(settings.mqtt_url or "")
        self.fault: str | None = "The broker has not answered."
        self._client = client = Client(
            CallbackAPIVersion.VERSION2,
            f"tocsin{intake.store.instance}",
            clean_session=False,
            manual_ack=True,
        )
        if user := os.environ.get("TOCSIN_MQTT_USERNAME"):
            client.username_pw_set(user, os.environ.get("TOCSIN_MQTT_PASSWORD"))
        if self._url.scheme == "mqtts":
            try:
                context = ssl.create_default_context(cafile=settings.mqtt_ca_file)
                if settings.mqtt_cert_file:
                    context.load_cert_chain(settings.mqtt_cert_file)
            except OSError as error:
                raise InputError(f"Cannot use mqtt_ca_file or mqtt_cert_file: {error}.") from None
            client.tls_set_context(context)
        elif settings.mqtt_ca_file or settings.mqtt_cert_file:
            raise InputError("Certificates are used only if mqtt_url starts with mqtts://.")
        client.reconnect_delay_set(1, 10)
        client.on_connect, client.on_subscribe = self._connected, self._subscribed
        client.on_disconnect, client.on_connect_fail = self._lost, self._failed
        client.on_message = self._message

    def start(self) -> None:
        port = self._url.port or {"mqtt": 1883, "mqtts": 8883}[self._url.scheme]
        self._client.connect_async(str(self._url.hostname), port, keepalive=30)
        self._client.loop_start()

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _connected(self, client: Client, _: Any, __: Any, reason: Any, ___: Any) -> None:
        if reason.is_failure:
            self.fault = f"The broker refused the connection: {reason}."
        else:
            client.subscribe([(topic, 1) for topic in self._subscriptions])

    def _subscribed(self, _: Client, __: Any, ___: int, reasons: list[Any], ____: Any) -> None:
        refused = any(reason.is_failure for reason in reasons)
        self.fault = "The broker refused a topic." if refused else None

    def _lost(self, *_: Any) -> None:
        self.fault = self.fault or "The connection to the broker was lost."

    def _failed(self, *_: Any) -> None:
        self.fault = "The broker cannot be reached, or its certificate is not trusted."

    def _message(self, client: Client, _: Any, message: MQTTMessage) -> None:
        while not self._stopping.is_set():
            try:
                self._take(message.topic, bytes(message.payload))
            except Unwritable:
                self._stopping.wait(1)
                continue
            except Exception:  # it would end the client's thread, and come again for ever
                log.exception("An MQTT message could not be read.")
            client.ack(message.mid, message.qos)
            return

    def _take(self, topic: str, payload: bytes) -> None:
        intake = self._intake
        try:
            if len(payload) > intake.settings.max_body_mb * 2**20:
                raise InputError("The message is larger than max_body_mb.")
            rows = rows_in(payload) if payload else []  # an empty one clears a retained one
        except InputError as error:
            intake.tally["rejected"] += 1
            problems = [str(error)]
        else:
            if any(topic_matches_sub(wanted, topic) for wanted in self._wind):
                receipt = intake.post_wind(rows)
            else:
                named = {"sensor": self._sensor_in(topic)}
                receipt = intake.post_readings(
                    [named | r if isinstance(r, dict) else r for r in rows]
                )
            problems = [f"row {found['row']}: {found['problem']}" for found in receipt.problems]
        for problem in problems[:3]:
            intake.problem = f"Topic {quoted(topic)}, {problem}"
            log.warning("%s", intake.problem)

    def _sensor_in(self, topic: str) -> str:
        """The level that the subscription's last + stands for, or else the topic's last."""
        levels = topic.split("/")
        for wanted in self._readings:
            if "+" in wanted and topic_matches_sub(wanted, topic):
                return levels[wanted[: wanted.rindex("+")].count("/")]
        return levels[-1]


def _filters(subscriptions: list[str]) -> list[str]:
    """What the topics of their messages match: a shared one's come without $share/group."""
    return [re.sub(r"^\$share/[^/]+/", "", wanted) for wanted in subscriptions]
