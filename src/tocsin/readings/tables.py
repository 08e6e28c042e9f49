"""The one way in for tables: files or DataFrames to checked text and numbers."""

import glob
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tocsin.errors import InputError
from tocsin.readings import numbers as spelling
from tocsin.readings.delimited import COMMENT, one_sheet, read_blocks, trimmed
from tocsin.readings.output import restore
from tocsin.readings.words import key, listing, quoted
from tocsin.readings.workbook import sheets_of, split_sheet, with_sheet

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame
DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]
Floats: TypeAlias = NDArray[np.float64]

MAX_WHOLE_ROWS = 5_000_000  # of a table that is held as text all at once
MAX_WHOLE_BYTES = 2**30

_SUMMARY = r"(?i)^(?:totals?|sum|average|avg|mean|min(?:imum)?|max(?:imum)?):?$"
_UNIT = re.compile(
    r"[\[(].*[\])]|-+|%.*|°.*|deg.*|pp[mbt].*|[muµμn]?g ?/? ?m.*|(?!n/[ad])[a-z]+/[a-z]+|m s-1|m"
    r"|ft|cm|mm|k|c|f|v|[hk]?pa|mbar|mph|kts?|knots|met(er|re)s?|feet|utc|ts|rn|avg|smp|wvc|tot"
    r"|volts|units?|text|iso.*|yyyy.*|s|s ?/? ?m-?3|in(ch(es)?)?|(dd|mm)\W.*|hh\W.*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Dialect:
    """What a file cannot say about itself. The first four fields are keys of the site file."""

    date_order: DateOrder | None = None
    decimal: Literal[".", ","] | None = None
    missing: tuple[str | float, ...] = ()
    encoding: str = "utf-8-sig"
    earlier_mark: str = ""  # the decimal mark that the file's earlier rows have proved
    earlier_span_min: int = 15  # of the shortest total in earlier rows of Alerta Rio


PLAIN = Dialect()


@dataclass(frozen=True)
class Table:
    """Rows of one source, which know their line numbers."""

    name: str
    columns: dict[str, Any]  # Arrow arrays by header: text from a file, any type from a DataFrame
    lines: NDArray[np.int64]
    dialect: Dialect = PLAIN
    separator: str | None = None  # None for a DataFrame
    units: dict[str, str] = field(default_factory=dict)  # from a row under the header
    tally: Counter[str] = field(default_factory=Counter)  # what was changed, and how often
    title: tuple[str, ...] = ()  # the lines above the header
    gauge: str | None = None  # the one that its format says it is of
    spans_min: NDArray[np.int64] | None = None  # if its format says: what each stamp ends

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, row: int) -> str:
        return f"{self.name}, {'line' if self.separator else 'row'} {self.lines[row]}"

    def refuse(self, bad: NDArray[np.bool_], column: str, problem: str) -> None:
        """Raise for the first bad row, if any. `problem` continues a sentence about its cell."""
        if bad.any():
            row = int(bad.argmax())
            cell = self.strings(column)[row].as_py()
            shown = "an empty cell" if cell is None else quoted(cell)
            raise InputError(f"{self.where(row)}, column {quoted(column)}: {shown} {problem}")

    def count(self, what: str, cells: NDArray[np.bool_]) -> None:
        self.tally[what] += int(np.count_nonzero(cells))

    def select(self, rows: NDArray[np.bool_]) -> "Table":
        if rows.all():
            return self
        columns = {name: column.filter(rows) for name, column in self.columns.items()}
        spans = None if self.spans_min is None else self.spans_min[rows]
        return replace(self, columns=columns, lines=self.lines[rows], spans_min=spans)

    def find(self, *names: str) -> str | None:
        """The header that matches the earliest of `names`, whatever its case and punctuation."""
        for name in names:
            headers = self._headers.get(key(name), [])
            if len(headers) > 1:
                raise InputError(f"{self.name}: {listing(headers)} name one column. Keep one.")
            if headers:
                return headers[0]
        return None

    def require(self, *names: str) -> str:
        if (header := self.find(*names)) is None:
            raise self.lacks(quoted(names[0]))
        return header

    def lacks(self, what: str) -> InputError:
        return InputError(f"{self.name} needs a column {what}. It has {listing(self.columns)}.")

    def filled(self, column: str) -> NDArray[np.bool_]:
        cells = self.columns[column]
        return np.asarray(cells.is_valid()) if cells.null_count else np.ones(len(cells), bool)

    def strings(self, column: str) -> Any:
        return self.columns[column].cast(pa.string())

    def text(self, column: str | None) -> list[str | None]:
        """Cells as typed, None where empty or where there is no such column."""
        if column is None:
            return [None] * len(self)
        return [cell and restore(cell) for cell in self.strings(column).to_pylist()]

    def translate(self, column: str, words: Mapping[str, str]) -> None:
        """Replace, in place, the cells that are one of these upper-case words."""
        if pa.types.is_string((cells := self.columns[column]).type):
            found = pc.index_in(pc.utf8_upper(cells), pa.array(list(words)))
            self.columns[column] = pc.coalesce(pa.array(list(words.values())).take(found), cells)

    def numbers(
        self,
        column: str,
        sentinels: Sequence[float] = spelling.SENTINELS,
        unit: str = "",
        traces: str = "",
        small: bool = False,
    ) -> Floats:
        """Cells as floats, NaN where missing. They may be followed by `unit`.

        Cells that match the pattern `traces` are 0. `small`: the quantity stays below 1,000.
        """
        cells = self.columns[column]
        # Semicolons part the cells where the comma is for decimals, and the point for thousands.
        doubt_point = self.separator == ";" and not small
        foreign_point = self._foreign_point(cells, doubt_point)
        values = spelling.plain(cells, self.dialect.missing, foreign_point)
        if values is None:
            values = self._spelled(column, unit, traces, doubt_point)
        marked = ~(np.abs(values) < 1e30) & self.filled(column)
        listed = [mark for mark in self.dialect.missing if not isinstance(mark, str)]
        marked |= spelling.among(values, [*sentinels, *listed])
        self.count("Cells marked as missing (such as NA or -999)", marked)
        return np.where(marked, np.nan, values)

    def measure(
        self,
        stems: Sequence[str],
        units: Mapping[str, float],
        sentinels: Sequence[float] = spelling.SENTINELS,
        small: bool = False,
    ) -> tuple[str, Floats] | None:
        """The column named by a stem and a unit, scaled by that unit's factor.

        The unit "" allows a bare stem, whose unit may then stand in a units row.
        """
        for stem in stems:
            for unit in units:
                if (column := self.find(stem + unit)) is None:
                    continue
                factors = {key(name): factor for name, factor in units.items()}
                stated = key(self.units.get(column, "")) or key(unit)
                if stated not in factors or (unit and factors[stated] != units[unit]):
                    raise InputError(
                        f"{self.name}: the units row gives {quoted(self.units[column])} for "
                        f"{quoted(column)}. Convert it to {next(iter(units))}, or mend that row."
                    )
                same = stated or next(iter(units))
                return column, self.numbers(column, sentinels, same, small=small) * factors[stated]
        return None

    def later_dialect(self) -> Dialect:
        """For the rows after these, which may be too few to show their decimal mark."""
        if self.separator == "," or self.dialect.decimal or len(self._marks) != 1:
            return self.dialect
        return replace(self.dialect, earlier_mark=min(self._marks))

    @cached_property
    def _headers(self) -> dict[str, list[str]]:
        headers: dict[str, list[str]] = {}
        for header in self.columns:
            headers.setdefault(key(header), []).append(header)
        return headers

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks that the table's first rows prove, or else the rows before them."""
        texts = [c[:2000] for c in self.columns.values() if pa.types.is_string(c.type)]
        own = spelling.proven_marks(pa.concat_arrays(texts)) if texts else None
        return own or set(self.dialect.earlier_mark)

    def _foreign_point(self, cells: Any, doubted: bool) -> bool:
        """Whether a point in these cells might group thousands."""
        if not pa.types.is_string(cells.type):
            return False
        if self.dialect.decimal:
            return self.dialect.decimal == ","
        if self.separator in (",", None):
            return False
        return "," in self._marks or (doubted and not self._marks)

    def _spelled(self, column: str, unit: str, traces: str, doubt_point: bool) -> Floats:
        encoded = self.strings(column).dictionary_encode(null_encoding="encode")
        rows = np.asarray(encoded.indices, dtype=np.intp)
        cells = encoded.dictionary
        if traces:
            self.count("Traces, read as 0", spelling.matches(cells, traces)[rows])
            cells = pc.replace_substring_regex(cells, traces, "0")
        read = spelling.spelled(
            cells, self.dialect.missing, unit, self.dialect.decimal, self._marks, doubt_point
        )
        for problem, bad in read.problems.items():
            self.refuse(bad[rows], column, problem)
        self.count("Values below a limit (<x), read as half the limit", read.below[rows])
        self.count("Values above a limit (>x), read as the limit", read.above[rows])
        return read.values[rows]


def notes_of(tally: Counter[str]) -> list[str]:
    return [f"{what}: {count:,}." for what, count in tally.items() if count]


def paths_of(source: Source) -> list[Path]:
    """The files that a path or a glob names; of workbooks, the sheets, if it names any.

    Braces at its end list alternatives: logs/{north,south}.csv.
    """
    if isinstance(source, pd.DataFrame):
        return []
    listed = re.fullmatch(r"(.*)\{([^{}]*)\}([^{}/\\]*)", str(source))
    if listed and "," in listed[2] and not os.path.lexists(source):
        patterns = (listed[1] + part.strip() + listed[3] for part in listed[2].split(","))
        return list(dict.fromkeys(path for one in patterns for path in _sheets(Path(one))))
    return _sheets(Path(source))


def _sheets(given: Path) -> list[Path]:
    pattern, sheet = split_sheet(given)
    if sheet is None:
        return _files(pattern)
    paths = [with_sheet(file, sheet) for file in _files(pattern)]
    return [one for path in paths for one in (sheets_of(path) if "*" in sheet else [path])]


def _files(path: Path) -> list[Path]:
    if os.path.lexists(path) or not re.search(r"[*?\[]", str(path)):
        return [path]
    # A folder such as "site [old]" that exists is not a pattern.
    root = next(folder for folder in path.parents if folder.is_dir())
    found = glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    lock = "~$"  # starts the name of the file that Excel keeps beside an open one
    return sorted(root / name for name in found if not Path(name).name.startswith(lock)) or [path]


def iter_table(
    source: Source,
    known: Collection[str],
    dialect: Dialect = PLAIN,
    label: str = "the table",
    tally: Counter[str] | None = None,
) -> Iterator[Table]:
    """A source in pieces of bounded size, at least one, which share a tally.

    `known` are column names that tell the header from title rows; `label` names a DataFrame.
    """
    tally = Counter() if tally is None else tally
    if isinstance(source, pd.DataFrame):
        yield from _frame_pieces(source, label, dialect, tally)
    keys = {key(name) for name in known}
    for given in paths_of(source):
        if (path := one_sheet(given, keys, label)) != given:
            tally[f"Workbooks of which only the sheet {quoted(split_sheet(path)[1])} is read"] += 1
        units: dict[str, str] | None = None
        own = dialect
        for block in read_blocks(path, keys, dialect.encoding, dialect.decimal):
            columns = _named(str(path), block.header, block.columns)
            tally["Rows shorter than the header, whose last cells are taken as empty"] += (
                block.short_rows
            )
            table = Table(
                str(path), columns, block.lines, own, block.separator, {}, tally, block.title
            )
            table = table.select(_data_rows(table))
            if units is None:
                tally["Lines above the header, skipped"] += len(block.title)
                table, units = _take_units(table)
            yield replace(table, units=units)
            own = table.later_dialect()


def read_table(
    source: Source, known: Collection[str], dialect: Dialect = PLAIN, label: str = "the table"
) -> Table:
    """One file or DataFrame, whole."""
    if len(paths_of(source)) > 1:
        raise InputError(f"{source} matches several files. Name one.")
    return joined(iter_table(source, known, dialect, label))


def joined(tables: Iterable[Table]) -> Table:
    """The pieces of one source as one table."""
    pieces, rows, size = [], 0, 0
    for piece in tables:
        pieces.append(piece)
        if (rows := rows + len(piece)) > MAX_WHOLE_ROWS:
            raise InputError(f"{piece.name} has over {MAX_WHOLE_ROWS:,} rows, which is the limit.")
        if (size := size + sum(cells.nbytes for cells in piece.columns.values())) > MAX_WHOLE_BYTES:
            raise InputError(f"{piece.name} holds over {MAX_WHOLE_BYTES / 2**30:g} GB, the limit.")
    columns = {c: pa.concat_arrays([p.columns[c] for p in pieces]) for c in pieces[0].columns}
    return replace(pieces[0], columns=columns, lines=np.concatenate([p.lines for p in pieces]))


def _named(name: str, header: list[str], columns: list[Any]) -> dict[str, Any]:
    header = [restore(cell) or f"Unnamed: {number}" for number, cell in enumerate(header)]
    if twice := [cell for cell, count in Counter(header).items() if count > 1]:
        raise InputError(f"{name} has two columns named {listing(twice)}. Rename or remove one.")
    return dict(zip(header, columns, strict=True))


def _data_rows(table: Table) -> NDArray[np.bool_]:
    """Not empty rows, comments, totals under times, or the header again in joined files."""
    keep = reduce(np.logical_or, map(table.filled, table.columns), np.zeros(len(table), bool))
    if table.separator:
        headers = list(table.columns)
        again = reduce(pc.and_, (pc.equal(table.columns[name], name) for name in headers[:2]))
        first = table.columns[headers[0]]
        remark = spelling.matches(first, COMMENT)
        if spelling.matches(first[:50], r"\d:\d\d|\d[-/.]\d+[-/.]\d").any():
            remark |= spelling.matches(first, _SUMMARY)
        table.count("Comment lines and rows of totals, skipped", remark)
        keep &= ~remark & ~np.asarray(again.fill_null(False))
    return keep


def _take_units(table: Table) -> tuple[Table, dict[str, str]]:
    """Split off up to two rows of units under the header."""
    units: dict[str, str] = {}
    for _ in range(min(2, len(table))):
        row = {name: cell for name, cells in table.columns.items() if (cell := cells[0].as_py())}
        matches = sum(bool(_UNIT.fullmatch(cell)) for cell in row.values())
        numeric = any(re.match(r"[-+<]?[.,]?\d|.*\d{4}(?<!8601)", cell) for cell in row.values())
        if numeric or matches < len(row) / 2:
            break
        units = row | units
        table.tally["Rows of units under the header"] += 1
        table = table.select(np.arange(len(table)) > 0)
    return table, units


def _frame_pieces(
    frame: pd.DataFrame, label: str, dialect: Dialect, tally: Counter[str]
) -> Iterator[Table]:
    index = frame.index
    if isinstance(index, pd.DatetimeIndex) and index.name is None:
        index = index.rename("time")
    levels = [name for name in index.names if name is not None and name not in frame.columns]
    header = [str(name).strip() for name in [*levels, *frame.columns]]
    step = 2**21 // max(len(header), 4)
    for start in range(0, max(len(frame), 1), step):
        rows = slice(start, start + step)
        series = [pd.Series(index[rows].get_level_values(str(level))) for level in levels]
        series += [column for _, column in frame.iloc[rows].items()]
        columns = _named(label, header, [_arrow(column) for column in series])
        lines = np.arange(start, min(start + step, len(frame))) + 1
        table = Table(label, columns, lines, dialect, tally=tally)
        yield table.select(_data_rows(table))


def _arrow(column: "pd.Series[Any]") -> Any:
    typed = column.dtype.kind in "iufM"
    array = pa.array(column if typed else column.astype("str"), from_pandas=True)
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    return array if typed else trimmed(array.cast(pa.string()))
