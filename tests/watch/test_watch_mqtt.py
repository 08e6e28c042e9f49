import getpass
import json
import socket
import ssl
import subprocess
from contextlib import contextmanager

import live
import pytest
import trustme
from live import LEAK, WIND, alerts, metric
from paho.mqtt import publish
from watch import reading_rows, settle, until, wind_rows


@pytest.fixture
def broker(mosquitto, tmp_path, free_port, monkeypatch):
    """Runs Mosquitto with TLS and a password, and gives a way to publish."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(tmp_path / "own")
    subprocess.run(["mosquitto_passwd", "-c", "-b", tmp_path / "users", "pad", "word"], check=True)
    (tmp_path / "broker.conf").write_text(
        f"user {getpass.getuser()}\npersistence true\npersistence_location {tmp_path}/\n"
        f"password_file {tmp_path}/users\nlistener {free_port} 127.0.0.1\n"
        f"certfile {tmp_path}/own\nkeyfile {tmp_path}/own\n"
    )
    monkeypatch.setenv("TOCSIN_MQTT_USERNAME", "pad")
    monkeypatch.setenv("TOCSIN_MQTT_PASSWORD", "word")
    options = {"hostname": "localhost", "port": free_port}
    options["auth"] = {"username": "pad", "password": "word"}
    options["tls"] = ssl.create_default_context(cafile=tmp_path / "ca.pem")

    def tell(topic, payload, retain=False):
        text = payload if isinstance(payload, str) else json.dumps(payload)
        publish.single(topic, text, qos=1, retain=retain, **options)

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", free_port)) == 0

    @contextmanager
    def running():
        words = [mosquitto, "-c", tmp_path / "broker.conf"]
        with subprocess.Popen(words, stderr=subprocess.DEVNULL) as process:
            try:
                until(listening, 20)
                yield tell
            finally:
                process.terminate()

    return running


def test_data_resumes_after_either_end_restarts_with_no_second_alarm(
    broker, serve, tmp_path, free_port
):
    def count(outcome, wanted):
        until(lambda: metric(client, f"rows_total {outcome}") >= wanted, 60)

    watch = {"mqtt_url": f"mqtts://localhost:{free_port}", "mqtt_ca_file": tmp_path / "ca.pem"}
    site = live.site(watch | {"mqtt_readings": ["pad/+/ppm"], "mqtt_wind": "pad/wind"})
    with serve(site) as client:
        with broker() as tell:
            until(lambda: not metric(client, "fault MQTT"), 60)
            tell("pad/wind", wind_rows(WIND))
            tell("pad/E/ppm", "not JSON")
            tell("pad/all/ppm", reading_rows(LEAK[:150]), retain=True)
            count("accepted", 420 + 1200)
            settle(client)
            (first,) = alerts(client, "release")
        until(lambda: metric(client, "fault MQTT"))
        with broker() as tell:
            count("repeated", 1200)
            tell("pad/E/ppm", {"time": LEAK.index[150].isoformat(), "value": LEAK["E"].iloc[150]})
            count("accepted", 1621)
            assert metric(client, "rows_total rejected") == 1
    with broker() as tell:
        tell("pad/all/ppm", reading_rows(LEAK[150:160]))
        with serve(site) as client:
            count("accepted", 79)
            settle(client)
            assert [alert["id"] for alert in alerts(client, "release", None)] == [first["id"]]


def test_shared_subscriptions_tell_wind_and_sensors_by_their_topics(
    broker, serve, tmp_path, free_port
):
    watch = {"mqtt_url": f"mqtts://localhost:{free_port}", "mqtt_ca_file": tmp_path / "ca.pem"}
    watch |= {"mqtt_readings": "$share/alarms/pad/+/ppm", "mqtt_wind": "$share/alarms/pad/wind"}
    with broker() as tell, serve(live.bare(**watch)) as client:
        until(lambda: not metric(client, "fault MQTT"), 60)
        tell("pad/wind", wind_rows(WIND[:1]))
        tell("pad/E/ppm", {"time": LEAK.index[0].isoformat(), "value": 2.0})
        until(lambda: metric(client, "rows_total accepted") == 2, 60)
        assert [sensor["id"] for sensor in client.get("/page/state").json()["sensors"]] == ["E"]


# paho leaves the socket of a failed handshake to the garbage collector.
@pytest.mark.filterwarnings("ignore:unclosed <ssl.SSLSocket:ResourceWarning")
@pytest.mark.parametrize(
    ("trusted", "password", "words"), [(False, "word", "not trusted"), (True, "other", "refused")]
)
def test_a_wrong_password_or_certificate_is_a_fault(
    broker, serve, tmp_path, free_port, monkeypatch, trusted, password, words
):
    monkeypatch.setenv("TOCSIN_MQTT_PASSWORD", password)
    watch = {"mqtt_url": f"mqtts://localhost:{free_port}"}
    watch["mqtt_ca_file"] = tmp_path / "ca.pem" if trusted else None
    with broker(), serve(live.bare(**watch)) as client:
        until(lambda: words in str(client.get("/page/state").json()["cautions"]), 60)
        assert client.get("/health").json()["status"] == "degraded"
