"""A sheet of an xlsx workbook as CSV text, a line for each row. `book.xlsx#Wind` names a sheet."""

import csv
import fnmatch
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

from tocsin.errors import InputError
from tocsin.readings.words import id_key, quoted, suggestion
from tocsin.readings.workbook_xml import PERCENT, TIME, Package, Survey

_NAME = re.compile(r"(.*?\.xls[xm])(?:#(.+))?", re.IGNORECASE)


def is_workbook(path: Path) -> bool:
    return bool(_NAME.fullmatch(path.name))


def split_sheet(path: Path) -> tuple[Path, str | None]:
    """The file, and the sheet that the path names."""
    found = _NAME.fullmatch(path.name)
    return (path.with_name(found[1]), found[2]) if found else (path, None)


def with_sheet(file: Path, sheet: str) -> Path:
    return file.parent / f"{file.name}#{sheet}"


def sheets_of(path: Path) -> list[Path]:
    """The sheet that the path names; or the visible ones that match its pattern, if it has one."""
    file, wanted = split_sheet(path)
    with _package(file) as package:
        sheets = package.sheets
    names = [name for name in sheets if name == wanted]
    names = names or [name for name in sheets if wanted and id_key(name) == id_key(wanted)]
    names = names or [
        name
        for name, (_, visible) in sheets.items()
        if visible and fnmatch.fnmatch(name.lower(), (wanted or "*").lower())
    ]
    if not names:
        hint = f"{quoted(wanted)}. {suggestion(wanted, sheets)}" if wanted else "that is visible."
        raise InputError(f"{file} has no sheet {hint}")
    return [with_sheet(file, name) for name in names]


def sheet_text(path: Path, decimal: str | None) -> str:
    """Of the first of `sheets_of`. Numbers get the mark by which the text will be read."""
    file, sheet = split_sheet(sheets_of(path)[0])
    with _package(file) as package:
        content = tuple(member.CRC for member in package.archive.infolist())
    return _text(file, sheet, decimal or ".", content)


@contextmanager
def _package(file: Path) -> Iterator[Package]:
    damaged = InputError(f"{file} is not an xlsx workbook, or is damaged or has a password.")
    try:
        with zipfile.ZipFile(file) as archive:
            package = Package(str(file), archive)
            if not package.sheets:
                raise damaged
            yield package
    except InputError:
        raise
    except OSError as error:
        if error.filename is None:
            raise damaged from None
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    except (
        ArithmeticError, EOFError, ExpatError, LookupError, RuntimeError, ValueError,
        lzma.LZMAError, zipfile.BadZipFile, zlib.error,
    ):  # fmt: skip
        raise damaged from None


@lru_cache(4)  # a sheet is opened to choose among several, to tell its format, and to read it
def _text(file: Path, sheet: str, decimal: str, content: tuple[int, ...]) -> str:
    from python_calamine import CalamineError, CalamineWorkbook

    with _package(file) as package:
        survey = package.survey(sheet)
        try:
            with CalamineWorkbook.from_path(file) as book:
                cells = book.get_sheet_by_name(sheet, load_merged_cells=True)
        except CalamineError as error:
            raise ValueError from error
        text = io.StringIO()
        if cells.start is not None:
            csv.writer(text, lineterminator="\n").writerows(_rows(cells, survey, decimal))
    return text.getvalue()


def _rows(sheet: Any, survey: Survey, decimal: str) -> Iterator[list[str]]:
    """Text and dates that are merged down a column stand in each of its rows. A number does not."""
    left, formats = sheet.start[1], survey.shown
    merged = {first: last[0] for first, last in sheet.merged_cell_ranges if last[0] > first[0]}
    above: dict[int, tuple[int, str]] = {}
    for row, cells in enumerate(sheet.iter_rows(preserve_errors=True)):
        texts = []
        for column, cell in enumerate(cells, left):
            marks = formats.get(column)
            shown = marks[row] if marks and row < len(marks) else 0
            if type(cell) in (float, int):
                text = f"{cell * 100:.15g}%" if shown == PERCENT else repr(cell).removesuffix(".0")
                text = text.replace(".", decimal)
            elif cell == "":
                last, text = above.get(column, (-1, ""))
                text *= row <= last
            else:
                text = _spelled(cell, shown == TIME or column in survey.timed)
                if (row, column) in merged:
                    above[column] = merged[row, column], text
            texts.append(text)
        yield texts


def _spelled(cell: Any, timed: bool) -> str:
    """`timed`: a date in this cell stands for its midnight."""
    if isinstance(cell, datetime):  # days as floats fall a few milliseconds off
        near = cell + timedelta(milliseconds=5)
        return str(near.replace(microsecond=near.microsecond // 10_000 * 10_000))
    if isinstance(cell, date):
        return "24:00:00" if timed and cell == date(1900, 1, 1) else f"{cell}" + " 00:00:00" * timed
    if isinstance(cell, time):
        cell = datetime.combine(date.min, cell) - datetime.min
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds(), 2), 60)
        return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:05.2f}".removesuffix(".00")
    return re.sub(r"[\r\n]+", " ", str(getattr(cell, "value", cell)))  # an error has a value
