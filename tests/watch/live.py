"""The pad's site with no files, and ways to talk to a service."""

import pad
from watch import reading_rows, settle, wind_rows

WIND = pad.weather(7)
QUIET = pad.quiet(WIND).round(3)
LEAK = (QUIET + pad.plume(WIND, "A", 3, 2, 3)).round(3)


def site(watch=None, **keys):
    usual = {"name": "Pad", "origin": {"lon": 11.0, "lat": 44.0}, "wind": {"height_m": 2}}
    return pad.site(None, **usual | {"watch": {"interval_s": 60} | (watch or {})} | keys)


def bare(**watch):
    """With no positions, and so no localization to wait for."""
    return site(watch, sensors=None, sources=None, wind=None)


def send(client, values, wind=None):
    if wind is not None:
        client.post("/wind", json=wind_rows(wind)).raise_for_status()
    receipt = client.post("/readings", json=reading_rows(values)).raise_for_status().json()
    settle(client)
    return receipt


def alerts(client, kind=None, is_open=True):
    found = client.get("/alerts").json()
    return [a for a in found if kind in (None, a["kind"]) and is_open in (None, a["open"])]


def metric(client, name):
    from prometheus_client.parser import text_string_to_metric_families

    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    return {" ".join([s.name, *s.labels.values()]): s.value for s in samples}[f"tocsin_{name}"]
