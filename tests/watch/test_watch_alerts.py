import base64
import email
import email.policy
import hmac
import re
import ssl
from xml.etree import ElementTree

import capvalidator
import feedparser
import live
import numpy as np
import pad
import pandas as pd
import pytest
import shapely
import trustme
from aiosmtpd.controller import Controller
from live import LEAK, WIND, alerts, metric, send
from watch import SECRET, until

import tocsin
from tocsin.dispersion.models import Dispersion
from tocsin.readings.wind import WIND_COLUMNS
from tocsin.release.downwind import footprints
from tocsin.release.events import Finding
from tocsin.release.prior import Bias
from tocsin.watch import channels
from tocsin.watch.outbox import Courier
from tocsin.watch.store import Store

NAME = 'Pad <b>&"\x07\r\nBcc: x@example.org =?utf-8?q?=0D=0A?='
TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d-00:00"


def test_a_release_opens_firms_up_and_closes_in_valid_cap(serve):
    watch = {"levels": {"Low": 3, "High": 30}, "instruction": "Stay upwind."}
    with serve(site := live.site(watch, name=NAME)) as client:
        send(client, LEAK[:180], WIND[:180])
        send(client, LEAK[180:], WIND[180:])
        until(lambda: not alerts(client, "release"))
        feed = feedparser.parse(client.get("/alerts.atom").content)
        assert (feed.version, feed.bozo) == ("atom10", False)
        texts = [client.get(entry.links[0].href).content for entry in feed.entries[::-1]]
    assert all(capvalidator.check_schema(text).passed for text in texts)
    messages = [ElementTree.fromstring(text) for text in texts if b">Env<" in text]
    fields = [{e.tag.split("}")[1]: e.text for e in message.iter()} for message in messages]
    assert [own["msgType"] for own in fields] == ["Alert"] + ["Update"] * (len(fields) - 1)
    assert [own["responseType"] == "AllClear" for own in fields][-2:] == [False, True]
    names = [",".join(own[k] for k in ("sender", "identifier", "sent")) for own in fields]
    for number, own in enumerate(fields):
        assert re.fullmatch(rf"[^ ,<&]+,[^ ,<&]+,{TIME}", names[number])
        assert own.get("references", "").split() == names[:number]
        assert own["status"] == "Actual"

    number = next(k for k, own in enumerate(fields) if "polygon" in own)
    assert "Dense gases are not modelled" in fields[number]["description"]
    assert (fields[number]["severity"], fields[number]["instruction"]) == ("Severe", "Stay upwind.")
    pairs = messages[number].find(".//{*}polygon").text.split()
    assert pairs[0] == pairs[-1]
    lat, lon = np.array([pair.split(",") for pair in pairs], float).T
    area = shapely.Polygon(np.column_stack(site.frame.to_xy(lon, lat)))
    bearing = np.degrees(np.arctan2(-25 - area.centroid.x, 15 - area.centroid.y)) % 360
    assert area.is_valid
    assert bearing == pytest.approx(WIND["wind_from_deg"][165:180].mean(), abs=20)
    lat, lon, km = map(float, re.split("[ ,]", fields[number]["circle"]))
    assert np.ravel(site.frame.to_xy(lon, lat)) == pytest.approx([-25, 15], abs=0.1)
    assert 0.001 < km < 0.03


def area_of(site, rate_kg_h, levels, model="puff"):
    wind = WIND[:15].assign(wind_speed_m_s=3.0, wind_from_deg=270.0)
    wind = wind.reindex(columns=list(WIND_COLUMNS)).assign(obukhov_m=1e6)
    finding = Finding("located", "A", 1, -25, 15, 0.0, rate_high_kg_h=rate_kg_h)
    return footprints(Dispersion(site, 200.0, model), [finding], wind, 60.0, levels, Bias())


def test_the_area_downwind_reaches_about_as_far_as_a_textbook_plume():
    x = np.arange(5.0, 3000)
    # Briggs's open-country curves for neutral air, with a source and a nose at 1.5 m.
    sigma_y, sigma_z = 0.08 * x / np.sqrt(1 + 1e-4 * x), 0.06 * x / np.sqrt(1 + 1.5e-3 * x)
    ppm = 20 / 3600 * (1 + np.exp(-0.5 * (3 / sigma_z) ** 2)) / (2 * np.pi * 3 * sigma_y * sigma_z)
    ppm /= 6.78e-7
    low, high = area_of(live.site(), 20, {"high": 50, "never": 1e7, "low": 1})
    assert low.shape.contains(high.shape.buffer(-0.5))
    for own in (low, high):
        west, south, east, north = own.shape.bounds
        assert 0.5 < (east + 25) / x[ppm > own.concentration].max() < 2
        assert west > -30
        assert (south + north) / 2 == pytest.approx(15, abs=(north - south) / 10)
        assert not own.cut_off
    assert area_of(live.site(), 1e5, {"low": 1})[0].cut_off
    assert area_of(live.site(), np.nan, {"low": 1}) is None


def test_the_area_downwind_among_buildings():
    wall = pd.DataFrame({"wkt": [shapely.box(-5, 5, 5, 25).wkt], "height_m": [10]})
    site = live.site(buildings=wall, area_m=[-70, -70, 70, 70], cell_m=5, particles=3000)
    (own,) = area_of(site, 20, {"low": 2}, "particles")
    assert own.shape.contains(shapely.Point(20, 15))
    assert not own.shape.contains(shapely.Point(-60, 15))
    assert own.cut_off


def spike(client):
    values = live.QUIET[:62].copy()
    values[60:] += np.array([5, 5, 0, 0, 0, 0, 0, 0])
    send(client, values)


def test_a_webhook_that_is_down_gets_its_signed_alert_after_a_restart(serve, receiver):
    site, receiver.status = live.bare(webhooks=receiver.url), 503
    with serve(site) as client:
        spike(client)
        until(lambda: receiver.refused > 1)
        assert metric(client, "outbox_messages webhook 1") > 0
        assert "it answered 503" in str(client.get("/page/state").json()["cautions"])
    receiver.status = 204
    with serve(site) as client:
        until(lambda: metric(client, "outbox_messages webhook 1") == 0)
    assert [m["change"] for m in receiver.messages("release")] == ["opened"]
    headers, body = receiver.taken[0]
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    digest = hmac.digest(base64.b64decode(SECRET.removeprefix("whsec_")), signed, "sha256")
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"
    assert headers["webhook-id"] == receiver.messages()[0]["id"]
    assert "." not in headers["webhook-id"]


def test_a_refused_message_holds_up_only_its_own_alert(tmp_path):
    store, taken = Store(tmp_path / "watch.db"), []
    store.insert("INSERT INTO alerts", [(name, name, 1, 0, 0, "") for name in "ab"])
    store.insert("INSERT INTO messages", [(k, k, a, f'"{a}{k}"') for k, a in enumerate("abab")])
    store.insert("INSERT INTO outbox", [("hook", k) for k in range(4)])

    def channel(message):
        if message == "a0" and len(taken) < 2:
            raise ConnectionError
        taken.append(message)

    courier = Courier(store, "hook", channel)
    courier.step()
    assert courier.fault == "Alerts are not reaching hook: ConnectionError."
    until(lambda: not courier.step() and len(taken) == 4)
    store.close()
    assert taken == ["b1", "b3", "a0", "a2"]


@pytest.mark.parametrize("scheme", ["smtp", "smtps"])
def test_e_mail_waits_for_its_server_and_keeps_names_out_of_headers(
    serve, free_port, scheme, tmp_path, monkeypatch
):
    authority, tls, mails = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setattr(channels, "is_loopback", lambda _: False)  # so that it needs STARTTLS
    secure = {"ssl_context": tls}
    if scheme == "smtp":
        secure = {"tls_context": tls, "require_starttls": True}

    class Handler:
        async def handle_DATA(self, _, __, envelope):
            mails.append(envelope)
            return "250 OK"

    watch = {"smtp_url": f"{scheme}://127.0.0.1:{free_port}", "email_from": "tocsin@example.org"}
    watch["email_to"] = ["a@example.org", "b@example.org"]
    server = Controller(Handler(), "127.0.0.1", free_port, **secure)
    with serve(live.site(watch, name=NAME, sensors=None, wind=None)) as client:
        spike(client)
        until(lambda: metric(client, "fault delivery by e-mail to a@example.org"))
        server.start()
        try:
            until(lambda: len(mails) == 2)
        finally:
            server.stop()
    assert sorted(mail.rcpt_tos for mail in mails) == [["a@example.org"], ["b@example.org"]]
    mail = email.message_from_bytes(mails[0].content, policy=email.policy.default)
    assert mail["Bcc"] is None
    assert mail["Subject"].endswith("] Gas detected, source not determined")
    assert capvalidator.check_schema(next(mail.iter_attachments()).get_content()).passed


@pytest.mark.parametrize(("send_too", "expected"), [(False, 0), (True, 2)])
def test_a_replay_reaches_people_only_if_asked(serve, receiver, send_too, expected):
    values = live.QUIET[:70].copy()
    values[60:] += np.array([5, 5, 0, 0, 0, 0, 0, 0])
    site = pad.site(values, sensors=None, sources=None, watch={"webhooks": receiver.url})
    with serve(site, replay=np.inf, send=send_too) as client:
        until(lambda: client.get("/health").json()["finished"])
        until(
            lambda: (
                'webhook 1"} 0' in (text := client.get("/metrics").text) or "webhook" not in text
            )
        )
    assert [m["exercise"] for m in receiver.messages("release")] == [True] * expected


@pytest.mark.parametrize(
    ("watch", "message"),
    [
        ({"webhooks": ["ftp://example.org"]}, "should start with https://"),
        ({"mqtt_url": "mqtt://me:secret@localhost"}, "no user name or password"),
        ({"mqtt_readings": "a/#/b"}, "MQTT topic"),
        ({"email_to": "a@example.org\nBcc: b@example.org"}, "e-mail address"),
        ({"email_to": "a@example.org"}, "needs smtp_url"),
        ({"limits": [{"rate_kg_h": 1}]}, "hours = 168"),
        ({"sender": "a b"}, "ops@example.org"),
        ({"keepdays": 3}, "'keep_days'"),
        ({"webhooks": "http://127.0.0.1:9/"}, "TOCSIN_WEBHOOK_SECRET"),
        ({"levels": {"Low": 1}}, "positions"),
    ],
)
def test_bad_settings_are_refused(serve, monkeypatch, watch, message):
    monkeypatch.setenv("TOCSIN_WEBHOOK_SECRET", "short")
    with pytest.raises(tocsin.InputError, match=message), serve(live.bare(**watch)):
        pass
