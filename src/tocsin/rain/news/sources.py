"""Items from whatever the user names: files, folders, tables and addresses."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, tzinfo
from pathlib import Path

import numpy as np
import pandas as pd

from tocsin.errors import InputError
from tocsin.rain.news import dates, documents, gdelt
from tocsin.rain.news.item import Item, without_publisher
from tocsin.rain.news.web import MAX_BYTES, FetchError, Web
from tocsin.readings.tables import Dialect, Source, Table, iter_table, paths_of
from tocsin.readings.times import Clock, as_index
from tocsin.readings.words import key
from tocsin.readings.workbook import split_sheet

MAX_PAGES = 2000  # opened through links, in one run
_SAVED = (".html", ".htm", ".xhtml", ".xml", ".rss", ".atom")
_TITLE = ("title", "headline", "titolo", "text")
_URL = ("url", "link", "urls")
_DATE = ("published", "pubdate", "published_at", "date", "time", "data", "datetime", "timestamp")
_LEAD = ("summary", "description", "lead", "snippet", "sommario", "text")
# Dates, a spreadsheet's day numbers, and counts since 1970. A column may mix them.
_IN_DIGITS = (r"\d\d?[-/.]\d\d?[-/.]\d|\d{4}[/.]\d", r"\d{5}(?:[.,]\d*)?$", r"\d{9,}(?:\.\d*)?$")
_ADDRESS = re.compile(r"(?i)[a-z][a-z0-9+.-]+://")


@dataclass
class Reader:
    web: Web
    zone: tzinfo
    dialect: Dialect
    _pages: dict[str, Item] = field(default_factory=dict)

    def items(self, source: Source) -> Iterator[Item]:
        if isinstance(source, pd.DataFrame):
            yield from self._table(source)
        elif isinstance(source, str) and _ADDRESS.match(source):
            self.web.trust(source)
            try:
                yield from self._fetched(source)
            except FetchError as error:
                raise InputError(f"Cannot read {source}: {error}.") from None
        else:
            for path in paths_of(source):
                yield from self._folder(path) if path.is_dir() else self._file(path)

    def complete(self, item: Item) -> None:
        """Add what the item's page says."""
        address = item.address or item.url
        if address not in self._pages:
            try:
                if len(self._pages) >= MAX_PAGES:
                    raise FetchError(f"the limit of {MAX_PAGES:,} pages was reached")
                self._pages[address] = self._fetched(item.url, only_page=True)[0]
            except (FetchError, InputError) as error:
                self._pages[address] = Item("", problem=f"page not read: {error}")
        page = self._pages[address]
        item.title, item.lead = item.title or page.title, item.lead or page.lead
        item.dates |= {way: day for way, day in page.dates.items() if day}
        item.problem = page.problem

    def _fetched(self, url: str, only_page: bool = False) -> list[Item]:
        reply = self.web.get(url)
        text = documents.decoded(reply.body, reply.headers.get_content_charset())
        if documents.is_feed(text):
            if only_page:
                raise FetchError("it is a feed. Name it as a source of its own")
            return documents.feed_items(text, url, self.zone, reply.url)
        if not text.lstrip().startswith("<") and reply.headers.get_content_type() != "text/html":
            raise FetchError("it is neither a page nor a feed")
        page = documents.page_item(text, url, self.zone, self.dialect.date_order, reply.url)
        edited = dates.of_stamp(reply.headers.get("Last-Modified", ""), self.zone)
        page.dates["last-modified"] = page.dates["last-modified"] or edited
        page.dates["url"] = dates.in_url(reply.url)
        return [page]

    def _folder(self, folder: Path) -> Iterator[Item]:
        """Browsers put a page's frames and pictures in a folder whose name ends in _files."""
        paths = [
            path
            for path in sorted(folder.rglob("*"))
            if path.suffix.lower() in _SAVED and path.is_file()
            if not any(re.search(r"^\.|_files$", part) for part in path.relative_to(folder).parts)
        ]
        if not paths:
            raise InputError(f"{folder} holds no saved pages or feeds ({', '.join(_SAVED)}).")
        for path in paths:
            try:
                yield from self._file(path)
            except InputError as error:
                yield Item(str(path), problem=str(error))

    def _file(self, path: Path) -> Iterator[Item]:
        try:
            with split_sheet(path)[0].open("rb") as stream:
                content = stream.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        text, suffix = documents.decoded(content).strip(), path.suffix.lower()
        if suffix in (".mht", ".mhtml", ".webarchive", ".pdf"):
            raise InputError(f"{path}: {suffix} files are not read. Save the page as HTML.")
        first = text[:2000].partition("\n")[0].strip()
        headed = key(first) in (*_TITLE, *_URL)
        if not (text.startswith(("<", "{")) or suffix in _SAVED or headed or _ADDRESS.match(first)):
            yield from self._table(path)
        elif len(content) > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES // 2**20} MB, which is the limit.")
        elif text.startswith("{"):
            yield from gdelt.articles(text, str(path), self.zone)
        elif headed or _ADDRESS.match(first):  # one column, which needs no separator
            lines = [line.strip()[:10_000] for line in text.splitlines()[headed:]]
            cells = [next(csv.reader([line]))[0] if line[:1] == '"' else line for line in lines]
            column = key(first) if headed else "url"
            yield from self._table(pd.DataFrame({column: cells}, dtype="str"), str(path))
        elif documents.is_feed(text):
            yield from documents.feed_items(text, str(path), self.zone)
        else:
            page = documents.page_item(text, str(path), self.zone, self.dialect.date_order)
            page.dates["url"] = dates.in_url(page.url)
            yield page

    def _table(self, source: Source, label: str = "the table") -> Iterator[Item]:
        for table in iter_table(source, (*_TITLE, *_URL, *_DATE), self.dialect, label):
            title, url, lead = (table.find(*names) for names in (_TITLE, _URL, _LEAD))
            if title is None and url is None:
                raise table.lacks("'title' or 'url'")
            publisher = table.find("source", "publisher")
            columns = (title, None if lead == title else lead, url, publisher)
            cells = zip(*map(table.text, columns), strict=True)
            for row, (texts, day) in enumerate(zip(cells, self._days(table), strict=True)):
                headline, summary, link, name = (text or "" for text in texts)
                self.web.trust(link)
                headline = without_publisher(headline, name)
                yield Item(table.where(row), headline, summary, link, {"listed": day})

    def _days(self, table: Table) -> list[date | None]:
        """Rows from many feeds spell dates in many ways. Those in digits must share one order."""
        column = table.find(*_DATE, "seendate")
        cells = [cell or "" for cell in table.text(column)]
        days = [dates.of_stamp(cell, self.zone) for cell in cells]
        for pattern in _IN_DIGITS if column else ():
            own = np.array([bool(re.match(pattern, cell)) for cell in cells], bool)
            times, _ = Clock(str(self.zone), dated=True).read(table.select(own), str(column))
            local = as_index(times).tz_convert(self.zone).date
            for row, day in zip(np.flatnonzero(own), local, strict=True):
                days[row] = day
        return days
