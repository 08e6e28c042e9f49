"""Items from the bytes of a feed or a page."""

import calendar
import io
import re
from contextlib import suppress
from datetime import date, datetime, tzinfo
from typing import Any

import feedparser
import htmldate
import lxml.etree
import lxml.html
from bs4.dammit import EncodingDetector, UnicodeDammit

from tocsin.errors import InputError
from tocsin.rain.news import dates
from tocsin.rain.news.item import Item, without_publisher

_ROOT = re.compile(r"<(?![?!])([\w:]+)")
_EDIT = re.compile(r"(?i)modif|updat|revis|lastmod|aggiorn")
_AROUND = "//nav | //aside | //footer | //header[not(.//h1 or ancestor::article)] | //style"


def decoded(content: bytes, charset: str | None = None) -> str:
    """Browsers save pages as UTF-8 under their old declaration, and read Latin-1 as cp1252.

    The list ends in one that takes any bytes, since a guess from the text garbles Italian.
    """
    declared = EncodingDetector.find_declared_encoding(content[:4096], is_html=True)
    order = [name for name in ("utf-8", charset, declared, "cp1252", "latin-1") if name]
    text = UnicodeDammit(content, user_encodings=order, exclude_encodings=["iso-8859-1"])
    return text.unicode_markup or ""


def is_feed(text: str) -> bool:
    root = _ROOT.search(text)
    return root is not None and root[1].lower() in ("rss", "feed", "rdf:rdf")


def feed_items(text: str, source: str, zone: tzinfo, url: str = "") -> list[Item]:
    headers = {"content-type": "application/xml; charset=utf-8", "content-location": url}
    try:  # given anything but a stream, feedparser may take it for an address to open
        feed = feedparser.parse(io.BytesIO(text.encode(errors="replace")), response_headers=headers)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{source} is not a readable feed: {error}.") from None
    if feed.bozo and not feed.entries:
        raise InputError(f"{source} is not a readable feed: {feed.bozo_exception}.")

    def day(entry: dict[str, Any], name: str) -> date | None:
        found = dates.of_stamp(entry.get(name, ""), zone)
        with suppress(ValueError, OverflowError):
            if not found and (parsed := entry.get(f"{name}_parsed")):
                return datetime.fromtimestamp(calendar.timegm(parsed), zone).date()
        return found

    items = []
    for entry in map(dict, feed.entries):
        publisher = entry.get("source", {}).get("title", "")
        published, updated = day(entry, "published"), day(entry, "updated")
        # RSS 1.0's only date is that of publication, but feedparser calls it "updated".
        if feed.version.startswith("rss"):
            published = published or updated
        title = without_publisher(entry.get("title", ""), publisher or feed.feed.get("title", ""))
        lead = entry.get("summary", "").replace(publisher, "")
        found = {"listed": published, "last-modified": updated}
        items.append(Item(source, title, lead, entry.get("link", ""), found))
    return items


def page_item(text: str, source: str, zone: tzinfo, order: str | None, url: str = "") -> Item:
    try:
        parser = lxml.html.HTMLParser(encoding="utf-8")
        tree = lxml.html.document_fromstring(text.encode(errors="replace"), parser)
    except lxml.etree.LxmlError:
        raise InputError(f"{source} is not a readable page.") from None

    def meta(*names: str) -> str:
        path = "string(//meta[@property=$name or @name=$name or @itemprop=$name]/@content)"
        return next(filter(None, (str(tree.xpath(path, name=name)).strip() for name in names)), "")

    def words(path: str) -> str:
        return " ".join(" ".join(tree.xpath(f"{path}//text()")).split())

    saved_from = re.search(r"<!-- saved from url=\(\d+\)(\S+)", text[:1000])
    canonical = str(tree.xpath("string(//link[@rel='canonical']/@href)")) or meta("og:url")
    url = url or canonical or (saved_from[1] if saved_from else "")
    edited = meta("article:modified_time", "dateModified", "og:updated_time", "last-modified")
    stamp = re.search(r'"datePublished"\s*:\s*"([^"]{8,40})"', text)
    published = meta("article:published_time", "datePublished") or (stamp[1] if stamp else "")
    for element in tree.xpath(f"{_AROUND} | //script"):
        element.clear(keep_tail=True)
    for element in tree.xpath("//meta | //time"):
        if _EDIT.search(" ".join(v for k, v in element.items() if k != "content")):
            element.clear(keep_tail=True)

    root = next(
        (path for path in ("(//article[.//h1])[1]", "//main") if tree.xpath(path)), "//body"
    )
    title = meta("og:title") or words(f"({root}//h1)[1]") or words("//head/title")
    body = words(root)[:5000]
    lead = meta("og:description", "description") or words(f"({root}//p)[position() < 4]") or body
    found = {
        "metadata": dates.of_stamp(published, zone) or _marked_up(tree),
        "text": dates.in_text(body, order),
        "last-modified": dates.of_stamp(edited, zone),
    }
    return Item(source, without_publisher(title, meta("og:site_name")), lead, url, found)


def _marked_up(tree: Any) -> date | None:
    """htmldate sees only markup here, or it would take any date in the text for metadata."""
    page = lxml.html.document_fromstring("<html><head></head><body></body></html>")
    page.head.extend(tree.xpath("//meta"))
    for element in tree.xpath("//time[@datetime] | //abbr[@title]")[:20]:
        page.body.append(lxml.html.Element(element.tag, _attributes(element)))
    found = htmldate.find_date(page, extensive_search=False, original_date=True)
    return date.fromisoformat(found) if found else None


def _attributes(element: Any) -> dict[str, str]:
    wanted = ("datetime", "title", "class", "pubdate")
    return {k: v for k, v in element.items() if k in wanted and v.isprintable()}
