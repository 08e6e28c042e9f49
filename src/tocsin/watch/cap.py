"""Messages as CAP 1.2 (OASIS, 2010), and their Atom feed (RFC 4287)."""

import uuid
from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from tocsin.watch.notices import printable

MEDIA_TYPE = "application/cap+xml"
KINDS = {
    "release": ("Env", "Gas release", "Assess"),
    "limit": ("Env", "Emission limit exceeded", "Assess"),
    "rain": ("Met", "Rain emergency", "Monitor"),
    "fault": ("Infra", "Monitoring fault", "Assess"),
}


def cap_of(message: dict[str, Any], earlier: Sequence[Sequence[str]], public: bool) -> str:
    """`earlier` holds the sender, id and time of the alert's earlier messages.

    An end is an Update: in CAP, Cancel takes back what should not have been sent.
    """
    change = message["change"]
    category, event, response = KINDS[message["kind"]]
    public &= message["kind"] in ("release", "rain")
    ongoing = change in ("opened", "updated")
    alert = Element("alert", xmlns="urn:oasis:names:tc:emergency:cap:1.2")
    _add(
        alert,
        identifier=message["id"],
        sender=message["sender"],
        sent=_time(message["sent"]),
        status="Exercise" if message["exercise"] else "Actual",
        msgType={"opened": "Alert", "withdrawn": "Cancel"}.get(change, "Update"),
        scope="Public" if public else "Restricted",
        restriction=None if public else "For the site's operators and responders.",
        note="A replay of recorded data." if message["exercise"] else None,
        references=" ".join(f"{sender},{id},{_time(sent)}" for sender, id, sent in earlier),
        incidents=message["alert"],
    )
    info = SubElement(alert, "info")
    urgency = "Immediate" if message["kind"] == "release" else "Expected"
    _add(
        info,
        category=category,
        event=event,
        responseType={"cleared": "AllClear", "withdrawn": "None"}.get(change, response),
        urgency=urgency if ongoing else "Unknown" if change == "closed" else "Past",
        severity=message["severity"],
        certainty=message["certainty"],
        onset=_time(message["onset"]),
        senderName=message["site"],
        headline=message["headline"][:160],
        description=message["description"],
        instruction=message["instruction"] if ongoing else None,
    )
    for area in message["areas"] or [{"name": message["site"], "polygons": [], "circles": []}]:
        _add(element := SubElement(info, "area"), areaDesc=area["name"])
        for ring in area["polygons"]:
            _add(element, polygon=" ".join(f"{lat:.7f},{lon:.7f}" for lon, lat in ring))
        for lon, lat, radius_m in area["circles"]:
            _add(element, circle=f"{lat:.7f},{lon:.7f} {radius_m / 1000:.4f}")
    return _text(alert)


def feed_of(
    messages: Sequence[dict[str, Any]], site: str, instance: str, url: str, now: str
) -> str:
    """`messages` come latest first, and `url` is the service's own, ending in a slash."""
    feed = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    updated = messages[0]["sent"] if messages else now
    _add(feed, id=_urn(instance), title=f"Alerts for {site}", updated=updated)
    _add(SubElement(feed, "author"), name=site)
    SubElement(feed, "link", rel="self", href=f"{url}alerts.atom")
    for message in messages:
        _add(
            entry := SubElement(feed, "entry"),
            id=_urn(message["id"]),
            title=title_of(message),
            updated=message["sent"],
            summary=message["description"],
        )
        SubElement(
            entry, "link", rel="alternate", type=MEDIA_TYPE, href=f"{url}cap/{message['id']}"
        )
    return _text(feed)


def title_of(message: dict[str, Any]) -> str:
    return printable(f"{'Exercise: ' * message['exercise']}{message['headline']}")


def _urn(name: str) -> str:
    return uuid.uuid5(uuid.NAMESPACE_URL, f"tocsin:{name}").urn


def _time(iso: str) -> str:
    return iso.replace("+00:00", "-00:00")


def _add(parent: Element, **children: str | None) -> None:
    """In the order given, which CAP fixes. Empty ones are left out."""
    for name, text in children.items():
        if text:
            SubElement(parent, name).text = printable(text)


def _text(root: Element) -> str:
    indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root, "unicode")
