"""Files as agencies publish them, turned into ordinary tables."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tocsin.errors import InputError
from tocsin.readings.delimited import first_line, one_sheet
from tocsin.readings.ghcn import from_ghcn, is_ghcn, read_ghcn
from tocsin.readings.ids import Roster
from tocsin.readings.numbers import MISSING, matches
from tocsin.readings.quantity import RAIN
from tocsin.readings.tables import PLAIN, Dialect, Source, Table, iter_table, paths_of
from tocsin.readings.time_column import TIME_NAMES
from tocsin.readings.words import id_key, key
from tocsin.readings.workbook import is_workbook, split_sheet

_SIR_DATE = "gg/mm/aaaa"
_SIR_FLAGS = {"I": "uncertain", "R": "reconstructed", "N": "not validated"}
_RIO_SPANS = {15: ("15 min",), 10: ("10 min",), 5: ("05 min", "5 min")}
_HEADERS = (*TIME_NAMES, _SIR_DATE, "element")
_TITLE_IDS = (r"codice|(?:station|gauge|site)[ _](?:id|code|number)", r"station|gauge|stazione")


def export_dialect(path: Path, dialect: Dialect) -> Dialect:
    """SIR Toscana mixes UTF-8 and Latin-1, but only in cells that are not used."""
    sir = not is_workbook(path) and re.match(r'"?(ID)?Stazione"?;', first_line(path))
    return (
        replace(dialect, encoding="latin-1")
        if sir and dialect.encoding == PLAIN.encoding
        else dialect
    )


def gauge_tables(source: Source, dialect: Dialect) -> Iterator[Table]:
    """Each file of the source in pieces, whatever its format."""
    tally: Counter[str] = Counter()
    if isinstance(source, pd.DataFrame):
        yield from iter_table(source, _HEADERS, dialect, "readings", tally)
    for path in paths_of(source):
        sheet = one_sheet(path, {key(name) for name in _HEADERS}, "readings")
        if (table := read_ghcn(sheet, dialect, tally)) is not None:
            yield table
            continue
        pieces = iter_table(path, _HEADERS, export_dialect(path, dialect), "readings", tally)
        span_min = dialect.earlier_span_min
        for table in pieces:
            if (agency := agency_of(table)) == "GHCN-Daily":
                yield from_ghcn(itertools.chain([table], pieces))
            elif agency == "SIR Toscana":
                yield _sir(table)
            elif agency == "Alerta Rio":
                rio, span_min = _alerta_rio(table, span_min)
                yield rio
            else:
                yield table


def gauge_names(source: Source, dialect: Dialect) -> set[str]:
    """All that may name a gauge in the source: its headers, and the ids of a long table."""
    names = set[str]()
    for table in gauge_tables(source, dialect):
        ids = table.find(*RAIN.ids)
        names.update(table.strings(ids).unique().to_pylist() if ids else table.columns)
    return names


def agency_of(table: Table) -> str | None:
    """The format of a table of rain, if it is an agency's."""
    if is_ghcn(table):
        return "GHCN-Daily"
    if table.find(_SIR_DATE):
        return "SIR Toscana"
    return "Alerta Rio" if all(map(table.find, ("dia", "hora", "15 min"))) else None


def _sir(table: Table) -> Table:
    """Day first, and a flag beside each value."""
    columns = dict(table.columns)
    if not any(map(RAIN.is_value, columns)):
        raise table.lacks("'Precipitazione [mm]'")
    if column := table.find("tipo dato"):
        flags = columns.pop(column)
        for flag, meaning in _SIR_FLAGS.items():
            table.count(f"Values that SIR marks as {meaning}, kept", matches(flags, f"^{flag}$"))
        for value in filter(RAIN.is_value, columns):
            columns[value] = pc.if_else(matches(flags, "^@$"), None, columns[value])
    columns = {"date": columns.pop(table.require(_SIR_DATE))} | columns
    dialect = replace(table.dialect, date_order=table.dialect.date_order or "dmy")
    return replace(table, columns=columns, dialect=dialect)


def _alerta_rio(table: Table, earlier_min: int) -> tuple[Table, int]:
    """Totals up to each stamp, and the span of the last. HBV marks summer time.

    A row gives the shortest total that it or an earlier row has, so no later row changes it.
    """
    parts = [table.strings(table.require(name)) for name in ("dia", "hora")]
    if summer := table.find("hbv"):
        marked = matches(table.strings(summer), r"(?i)^HBV\.?$")
        unclear = table.filled(summer) & ~marked & ~matches(table.strings(summer), MISSING)
        table.refuse(unclear, summer, "should be HBV in summer time, and else empty.")
        parts.append(pc.if_else(marked, "-02:00", "-03:00"))
    spans, rain = np.full(len(table), 15), table.strings(table.require("15 min"))
    for minutes, names in _RIO_SPANS.items():
        if column := table.find(*names):
            cells = table.strings(column)
            begun = np.logical_or.accumulate(matches(cells, r"\d")) | (earlier_min <= minutes)
            spans[begun], rain = minutes, pc.if_else(begun, cells, rain)
    columns = {"time": pc.binary_join_element_wise(*parts, " "), "chuva (mm)": rain}
    name = re.sub(r"(?i)^alerta_?rio_|_\d{6}(_plv)?$", "", _stem(Path(table.name)))
    dialect = replace(table.dialect, date_order=table.dialect.date_order or "dmy")
    table = replace(table, columns=columns, dialect=dialect, spans_min=spans, gauge=name)
    return table, int(spans.min(initial=earlier_min))


def with_gauge(table: Table, roster: Roster, paths: Sequence[Path]) -> Table:
    """If the table, which has lost its times, is of one gauge: with a column that names it."""
    values = [column for column in table.columns if RAIN.is_value(column)]
    if len(values) != 1 or table.find(*RAIN.ids, "id", "name"):
        return table
    if any(roster.knows(RAIN.split_unit(column)[0]) for column in table.columns):
        return table
    name = _gauge(table, roster.listed or (), paths) or RAIN.split_unit(values[0])[0]
    return replace(table, columns={"gauge": pa.repeat(name, len(table))} | table.columns)


def _gauge(table: Table, listed: Sequence[str], paths: Sequence[Path]) -> str | None:
    """From the lines above the header, or else the name of the file or of its folder."""
    path, title = Path(table.name), _title_ids(table.title)
    code = re.findall(r"TOS\d{8}", path.name)
    spelling = {key(name): name for name in listed}
    for text in [*title, _stem(path), path.parent.name, split_sheet(path)[1] or ""] * bool(paths):
        words = re.findall(r"[^\W_]+", text[:255])
        spans = [words[a:b] for a in range(len(words)) for b in range(len(words), a, -1)]
        found = {k for span in spans if (k := key("".join(span))) in spelling}
        longest = {k for k in found if not any(k != other and k in other for other in found)}
        if len(longest) == 1 and (text not in title or key(text) in longest):
            return spelling[longest.pop()]
    if stated := [*title, *code, *filter(None, [table.gauge])]:
        return stated[0]
    if len(paths) <= 1:
        return listed[0] if len(listed) == 1 else None
    file, sheet = split_sheet(path)
    if sheet and all(split_sheet(other)[0] == file for other in paths):
        return sheet
    repeated = sum(split_sheet(other)[0].name == file.name for other in paths) > 1
    return path.parent.name if repeated else _stem(path)


def _stem(path: Path) -> str:
    return Path(split_sheet(path)[0].name.removesuffix(".gz")).stem


def _title_ids(title: Sequence[str]) -> list[str]:
    """Codes, then names."""
    text = "".join(title).replace('"', "")
    patterns = (rf"(?im)^[#\s]*(?:{names}) *[:;,=\t][ ;,\t]*([^;,\t\n]*\w)" for names in _TITLE_IDS)
    return [found[1][:255] for pattern in patterns if (found := re.search(pattern, text))]


def export_positions(source: Source, dialect: Dialect) -> pd.DataFrame | None:
    """id, lat and lon, if every file is a SIR export with its header block."""
    rows = {}
    for path in paths_of(source):
        try:
            if "Stazione" not in first_line(path):
                return None
            title = next(iter_table(path, _HEADERS, export_dialect(path, dialect))).title
        except InputError:  # reading the rain will say why
            return None
        text = "".join(title).replace('"', "")
        found = re.search(r"WGS84.*\WLat[;,](\d+[.,]\d+)[;,]Lon[;,](\d+[.,]\d+)", text)
        if not (found and (ids := _title_ids(title))):
            return None
        rows[id_key(ids[0])] = (ids[0], *(part.replace(",", ".") for part in found.groups()))
    return pd.DataFrame(rows.values(), columns=["id", "lat", "lon"]) if rows else None
