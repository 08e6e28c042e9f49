import ssl

import jsonschema
import live
import openapi_spec_validator
import pytest
import trustme
from live import LEAK, QUIET, send
from watch import client_of, reading_rows, until

import tocsin
from tocsin.cli import main
from tocsin.watch import watch
from tocsin.watch.service import Service

ROWS = reading_rows(QUIET[:1])
JSON = {"Content-Type": "application/json"}


def test_other_pages_can_neither_post_nor_read(serve):
    with serve(live.bare()) as client:
        for headers in (
            {"Origin": "https://example.org"},
            {"Origin": "null"},
            {"Origin": "http://127.0.0.1:1"},
            {"Sec-Fetch-Site": "cross-site"},
            {"Host": "example.org"},
            {"Host": "127.0.0.1.example.org"},
        ):
            assert client.post("/readings", json=ROWS, headers=headers).status_code == 403
            assert client.get("/events", headers=headers).status_code == 403
        form = client.post("/readings", content="[]", headers={"Content-Type": "text/plain"})
        assert form.status_code == 415
        assert "access-control-allow-origin" not in client.options("/readings").headers
        link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
        page = client.get("/", headers=link).raise_for_status()
        assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
        own = {"Origin": str(client.base_url).rstrip("/")}
        assert client.post("/readings", json=ROWS, headers=own).json()["accepted"] == 8


def test_each_token_has_its_own_rights(serve, monkeypatch):
    for role in ("write", "read", "operator"):
        monkeypatch.setenv(f"TOCSIN_{role.upper()}_TOKEN", role * 5)
    with serve(live.bare()) as client:

        def answers(**given):
            replies = client.post("/readings", json=ROWS, **given), client.get("/events", **given)
            replies += (client.post("/alerts/none/acknowledge", json={}, **given),)
            return [reply.status_code for reply in replies]

        assert answers() == answers(auth=("", "write" * 4)) == [401, 401, 401]
        assert answers(headers={"Authorization": "Bearer " + "write" * 5}) == [200, 403, 403]
        assert answers(auth=("anyone", "read" * 5)) == [403, 200, 403]
        assert answers(auth=("", "operator" * 5)) == [403, 200, 404]
        paths = client.get("/openapi.json").json()["paths"]
        public = [p for p in paths if "get" in paths[p] and client.get(p).status_code != 401]
        assert public == ["/health", "/openapi.json"]


def test_another_address_needs_a_good_token(tmp_path, monkeypatch):
    with pytest.raises(tocsin.InputError, match="set one or more of TOCSIN_"):
        watch(live.bare(), tmp_path, host="0.0.0.0")
    monkeypatch.setenv("TOCSIN_READ_TOKEN", "short")
    with pytest.raises(tocsin.InputError, match="16 characters"):
        watch(live.bare(), tmp_path, host="0.0.0.0")


def test_it_serves_tls(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(context)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "pem")
    with (
        watch(live.bare(cert_file=tmp_path / "pem"), tmp_path, port=0) as service,
        client_of(service.url, verify=context) as client,
    ):
        assert client.get("/health").raise_for_status().url.scheme == "https"


def test_size_nesting_and_rate_have_limits(serve):
    with serve(live.bare(max_body_mb=0.5, max_requests_per_s=5)) as client:
        for body, status in (
            (b" " * 600_000, 413),
            (iter([b" " * 300_000] * 2), 413),
            (b"[" * 100_000, 400),
            (b"[" + b"0," * 200_000 + b"0]", 400),
            (b"\xff", 400),
            (b"7", 400),
        ):
            assert client.post("/readings", content=body, headers=JSON).status_code == status
        assert any(client.get("/health").status_code == 429 for _ in range(500))


def test_the_description_is_valid_and_true(serve):
    with serve(live.bare()) as client:
        openapi_spec_validator.validate(description := client.get("/openapi.json").json())

        def check(path, method, answer):
            content = description["paths"][path][method]["responses"]["200"]["content"]
            assert answer
            jsonschema.validate(answer, content["application/json"]["schema"])

        check("/readings", "post", send(client, LEAK[:180]))
        for path in ("/events", "/alerts", "/health"):
            check(path, "get", client.get(path).json())
        assert client.get("/events?since=2024-06-02").json() == []
        assert client.get("/events?since=soon").status_code == 400


def test_the_demo_starts_from_the_beginning_each_time(tmp_path, monkeypatch):
    runs = []

    def look(service):
        with client_of(service.url) as client:
            until(lambda: client.get("/page/state").json()["tone"] == "calm")
            counts = [
                live.metric(client, f"rows_total {name}") for name in ("accepted", "repeated")
            ]
            runs.append((counts[0] > 0, counts[1], client.get("/alerts.atom").text))

    monkeypatch.setattr(Service, "wait", look)
    for _ in range(2):
        assert main(["demo", "--live", "--port", "0", "--out", str(tmp_path)]) == 0
    assert [run[:2] for run in runs] == [(True, 0)] * 2
    assert runs[0][2].split("urn:")[1][:41] != runs[1][2].split("urn:")[1][:41]


def test_the_command_refuses_in_one_line(serve, tmp_path, capsys):
    (path := tmp_path / "site.toml").write_text('hazard = "release"\nreadings = { unit = "ppm" }')
    with serve(live.bare()) as client:
        for words, message in (
            (["--port", str(client.base_url.port)], "Cannot listen"),
            (["--replay"], "needs the site's readings"),
            (["--replay", "0"], "above 0"),
            (["--since", "2024-01-01"], "for a replay"),
            (
                ["--replay", "--out", str(tmp_path / "none"), "--export", str(tmp_path)],
                "There is no",
            ),
        ):
            assert main(["watch", str(path), "--out", str(tmp_path / "other"), *words]) == 2
            assert message in capsys.readouterr().err
