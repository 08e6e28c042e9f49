"""Delimited text files: find the header, then cut the rest into blocks of text cells."""

import csv
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from tocsin.errors import InputError
from tocsin.readings.numbers import matches
from tocsin.readings.words import key, listing, quoted
from tocsin.readings.workbook import is_workbook, sheet_text, sheets_of, split_sheet

MAX_BYTES = 4 * 2**30  # of a file, and of the text in a compressed one
MAX_LINE = 2**20
MAX_COLUMNS = 5000
MAX_NAME = 1000
BLOCK = 4 * 2**20  # characters
BLOCK_CELLS = 2**23
HEADER_LINES = 200

COMMENT = r"^#(?:#|$|\s+(?:\D|\d+\D))"  # "#3" and "# 3" are ids

_DATE = re.compile(
    r"(?<!\d)(?:(?:1[89]|2[01])\d\d[-/.][0-3]?\d[-/.][0-3]?\d|\d\d?[-/.]\d\d?[-/.]\d{4})"
    r"|\d\d?/\d\d?/\d\d"
)
_NUMBER = re.compile(r"[-+]?\d[\d.,]*")


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a file."""

    header: list[str]
    title: tuple[str, ...]  # the lines above the header
    separator: str
    columns: list[Any]  # Arrow strings, trimmed; null where empty
    lines: NDArray[np.int64]
    short_rows: int


def read_blocks(
    path: Path, known: Collection[str], encoding: str, decimal: str | None = None
) -> Iterator[Block]:
    """At least one block. `known` holds keys of column names that mark the header row."""
    if path.suffix.lower() in {".xls", ".xlsb", ".ods", ".numbers", ".zip", ".parquet", ".json"}:
        raise InputError(f"{path}: {path.suffix} files are not read. Save it as CSV or xlsx.")
    with opened(path, encoding, decimal) as stream:
        yield from _blocks(path, stream, known)


def one_sheet(path: Path, known: Collection[str], label: str) -> Path:
    """Of a workbook with several sheets, the one that holds the table. Other paths are unchanged.

    That is the only one with a `known` column; or the one called `label`, if no other is like it.
    """
    if not is_workbook(path) or len(sheets := sheets_of(path)) == 1:
        return path
    headers = {}
    for sheet in sheets:
        with opened(sheet, "utf-8") as stream, suppress(InputError):
            headers[sheet] = set(map(key, _find_header(sheet, _head(sheet, stream), known)[2]))
    fitting = [sheet for sheet in headers if headers[sheet] & set(known)] or list(headers)
    for sheet in fitting:
        alike = [other for other in fitting if headers[other] == headers[sheet]]
        if len(fitting) == 1 or (key(str(split_sheet(sheet)[1])) == key(label) and len(alike) == 1):
            return sheet
    names = [str(split_sheet(sheet)[1]) for sheet in fitting or sheets]
    raise InputError(
        f'{path} has the sheets {listing(names)}. Name one, as in "{path.name}#{names[0]}"; for '
        f'readings or wind that run on from sheet to sheet, "{path.name}#*".'
    )


@contextmanager
def opened(path: Path, encoding: str, decimal: str | None = None) -> Iterator[TextIO]:
    """A text file, packed or not, or a sheet. What goes wrong in reading it is an InputError."""
    if is_workbook(path):
        yield io.StringIO(sheet_text(path, decimal))
        return
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        _check_size(path, path.stat().st_size)
        with opener(path, "rt", encoding=encoding) as stream:
            yield stream
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding.removesuffix('-sig').upper()} text. Save it as CSV in UTF-8, "
            'or name its encoding in the site file, such as encoding = "cp1252" or "utf-16".'
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', 0) or error}.") from None


def first_line(path: Path) -> str:
    """The start of a file, a character for each byte, by which an agency's format is known."""
    with opened(path, "latin-1") as stream:
        return stream.readline(1000)


def lines_with(path: Path, pattern: str, most: int) -> tuple[Any, NDArray[np.int64]]:
    """The lines that hold `pattern`, trimmed, and their numbers, of a format with no header."""
    kept, numbers, line, size, held = [], [], 1, 0, 0
    with opened(path, "latin-1") as stream:
        while text := stream.read(BLOCK) + _line(path, stream):
            _check_size(path, size := size + len(text))
            parts = pa.array([text.removeprefix("\xef\xbb\xbf")])
            lines = pc.utf8_trim(pc.split_pattern(parts, "\n").flatten(), " \t\x1a")
            rows = np.flatnonzero(matches(lines, pattern))
            kept.append(lines.take(rows))
            numbers.append(line + rows)
            line += len(lines) - 1
            if (held := held + kept[-1].nbytes) > most:
                raise InputError(f"{path} has over {most // 2**20} MB of data. Use a part of it.")
    none = pa.array([], pa.string())
    return pa.concat_arrays([none, *kept]), np.concatenate([np.empty(0, np.int64), *numbers])


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} holds over {MAX_BYTES / 2**30:g} GB. Use a shorter period.")


def _line(path: Path, stream: TextIO) -> str:
    line = stream.readline(MAX_LINE)
    if len(line) == MAX_LINE:
        raise InputError(f"{path} has a line of over {MAX_LINE:,} characters: it is not a table.")
    return line


def _head(path: Path, stream: TextIO) -> list[str]:
    """The lines among which the header must be."""
    head: list[str] = []
    while len(head) < HEADER_LINES and (len(head) < 3 or sum(map(len, head)) < 2 * MAX_LINE):
        head.append(_line(path, stream))
    return head


def _some(stream: TextIO, width: int) -> str:
    """A block of text, or less where short rows would fill too many cells."""
    parts, size, cells = [], 0, 0
    step = min(BLOCK, 2 * BLOCK_CELLS // width)
    while size < BLOCK and cells < BLOCK_CELLS and (part := stream.read(step)):
        parts.append(part)
        size, cells = size + len(part), cells + part.count("\n") * width
    return "".join(parts)


def _blocks(path: Path, stream: TextIO, known: Collection[str]) -> Iterator[Block]:
    head = _head(path, stream)
    header_line, separator, header = _find_header(path, head, known)
    text, line, size = "".join(head[header_line:]), header_line + 1, 0
    while True:
        text += _some(stream, len(header)) + _line(path, stream)
        if text.count('"') % 2:  # do not cut inside a quoted cell
            for _ in range(HEADER_LINES):
                text += (more := _line(path, stream))
                if more.count('"') % 2:
                    break
        if size and not text:
            return
        size += len(text) + 1
        _check_size(path, size)
        if "\0" in text:
            at = line + text.count("\n", 0, text.index("\0"))
            raise InputError(f"{path}, line {at} holds NUL bytes. Remove the damaged lines.")
        if text.strip("\n") or line == header_line + 1:
            columns, lines, short = _cells(path, text, separator, len(header), line)
            yield Block(header, tuple(head[: header_line - 1]), separator, columns, lines, short)
        line += text.count("\n")
        text = ""


def _find_header(path: Path, head: list[str], known: Collection[str]) -> tuple[int, str, list[str]]:
    """The widest row above the data, preferring one with a known column name."""
    best, found = (False, 1), None
    for number, separator in itertools.product(range(len(head)), ",;\t|"):
        if separator not in head[number]:
            continue
        try:
            row = next(_rows("".join(head[number : number + 3]), separator, strict=False))
        except csv.Error:
            continue
        row = [" ".join(cell.split()) for cell in row]
        while row and not row[-1]:
            row.pop()
        if len(row) > 1 and _DATE.match(row[0]) and _NUMBER.fullmatch(row[-1]):
            break
        named = any(key(cell) in known for cell in row)
        filled = [cell for cell in row if cell]
        if any(map(_DATE.search, row)) or all(map(_NUMBER.fullmatch, filled)):
            continue
        score = (named and len(filled) > 1, len(filled) + (row[0] == ""))
        if score > best:
            best, found = score, (number + 1 + _breaks(head, number), separator, row)
    if found is None and key(head[0]) in known:  # a single column
        return 1, ",", [head[0].strip(' "\n')]
    if found is None:
        raise InputError(
            f"{path} has no header row. It needs a line of column names, separated by commas, "
            "semicolons or tabs, above the data."
        )
    if len(found[2]) > MAX_COLUMNS:
        raise InputError(f"{path} has {len(found[2])} columns; the limit is {MAX_COLUMNS}.")
    if max(map(len, found[2])) > MAX_NAME:
        raise InputError(f"{path} has a column name of over {MAX_NAME:,} characters.")
    return found


def _breaks(head: list[str], number: int) -> int:
    """How many further lines a header takes whose quoted cells hold line breaks."""
    counts = itertools.accumulate(line.count('"') for line in head[number : number + 3])
    return next((extra for extra, count in enumerate(counts) if count % 2 == 0), 0)


def _rows(text: str, separator: str, strict: bool = True) -> Any:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)


def _cells(
    path: Path, text: str, separator: str, width: int, line: int
) -> tuple[list[Any], NDArray[np.int64], int]:
    columns, short = _regular(text, separator, width), 0
    if columns is not None:
        lines = line + np.arange(len(columns[0]))
    else:
        columns, lines, short = _irregular(path, text, separator, width, line)
    for column in columns[width:]:
        if column.null_count < len(column):
            row = pc.index(column.is_valid(), True).as_py()
            raise _too_wide(path, lines[row], column[row].as_py(), width)
    return columns[:width], lines, short


def trimmed(column: Any) -> Any:
    """Arrow strings without outer spaces, null where nothing is left."""
    column = pc.utf8_trim(column, " \t\n\r\xa0\u202f\u200b\ufeff")
    return pc.if_else(pc.equal(column, ""), None, column)


def _may_have_spaces(column: Any) -> bool:
    """As signed bytes, all that is not ASCII is negative."""
    return bool(np.frombuffer(column.buffers()[2], np.int8).min(initial=127) <= ord(" "))


def _regular(text: str, separator: str, width: int) -> list[Any] | None:
    """The fast way, for a block with one row a line and all rows equally wide."""
    if '"' in text and (f'{separator} "' in text or text.count('"') % 2):
        return None
    first = text[: text.find("\n")]
    count = width if '"' in first else max(width, first.count(separator) + 1)
    names = [str(number) for number in range(min(count, 2 * MAX_COLUMNS))]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=16 * BLOCK),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != text.count("\n") + (not text.endswith("\n")):
        return None
    columns = (column.combine_chunks() for column in table.columns)
    return [trimmed(column) if _may_have_spaces(column) else column for column in columns]


def _irregular(
    path: Path, text: str, separator: str, width: int, line: int
) -> tuple[list[Any], NDArray[np.int64], int]:
    reader = _rows(re.sub(rf'" +(?=[{separator}\n])', '"', text), separator)
    rows, lines, short, at = [], [], 0, line
    try:
        for row in reader:
            if "".join(row).strip():
                if re.match(COMMENT, row[0].strip()):
                    row = row[:1] + [""] * (width - 1)
                if extra := "".join(row[width:]).strip():
                    raise _too_wide(path, at, extra, width)
                short += len(row) < width
                rows.append(row[:width] + [""] * (width - len(row)))
                lines.append(at)
            at = line + reader.line_num
    except csv.Error:
        raise InputError(f"{path}, line {at} has a quotation mark without its partner.") from None
    columns = [trimmed(pa.array([row[i] for row in rows], pa.string())) for i in range(width)]
    return columns, np.array(lines, dtype=np.int64), short


def _too_wide(path: Path, line: int, cell: str, width: int) -> InputError:
    return InputError(
        f"{path}, line {line} has more cells than the {width} of the header ({quoted(cell)} is "
        "left over). Name the column, or put quotes around cells that hold the separator."
    )
