"""What calamine does not tell of an xlsx file: its size before loading, formats and formulas."""

import re
import zipfile
from array import array
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, reduce
from xml.parsers import expat

from tocsin.errors import InputError
from tocsin.readings.words import quoted

MAX_BYTES = 500 * 2**20  # unpacked, and of one sheet's text
MAX_CELLS = 10_000_000  # from A1 to the last row and column that hold a value

DATE, TIME, PERCENT = 1, 2, 3  # what a cell's format shows
_BUILT_IN = dict.fromkeys(range(14, 18), DATE) | dict.fromkeys(range(18, 23), TIME)
_BUILT_IN |= {9: PERCENT, 10: PERCENT}
Attributes = dict[str, str]


@dataclass(frozen=True)
class Package:
    name: str
    archive: zipfile.ZipFile

    def __post_init__(self) -> None:
        if sum(member.file_size for member in self.archive.infolist()) > MAX_BYTES:
            raise self.too_large()

    def too_large(self) -> InputError:
        return InputError(f"{self.name} holds over {MAX_BYTES // 2**20} MB. Save it as CSV.")

    def walk(
        self,
        part: str,
        start: Callable[[str, Attributes], None],
        text: Callable[[str], None] | None = None,
        sift: Callable[[bytes], bytes] = bytes,
    ) -> None:
        """Call back for each tag and text of a part, if there is one, and hold none of it."""
        for member in self.archive.namelist():
            if member.lower().replace("\\", "/") == part.lower():
                parser = expat.ParserCreate()
                parser.buffer_text = True
                parser.StartElementHandler, parser.CharacterDataHandler = start, text
                with self.archive.open(member) as stream:
                    while block := stream.read(2**22):
                        parser.Parse(sift(block))
                parser.Parse(b"", True)

    def tags(self, part: str, *wanted: str) -> list[tuple[str, Attributes]]:
        found = []

        def start(tag: str, attributes: Attributes) -> None:
            if (tag := _local(tag)) in wanted:
                found.append((tag, {_local(name): value for name, value in attributes.items()}))
                if len(found) > MAX_CELLS // 20:
                    raise self.too_large()

        self.walk(part, start)
        return found

    @cached_property
    def sheets(self) -> dict[str, tuple[str, bool]]:
        """By name, the part that holds each sheet of cells, and whether it is visible."""
        parts = {
            link["Id"]: "xl/" + re.sub("^/?xl/", "", link["Target"])
            for _, link in self.tags("xl/_rels/workbook.xml.rels", "Relationship")
            if link["Type"].endswith("/worksheet")
        }
        return {
            sheet["name"]: (parts[sheet["id"]], sheet.get("state", "visible") == "visible")
            for _, sheet in self.tags("xl/workbook.xml", "sheet")
            if sheet["id"] in parts
        }

    def survey(self, sheet: str) -> "Survey":
        """Refuses a sheet that is too large to load, or whose formulas were never worked out."""
        survey = Survey(self, sheet, self._styles(), self._string_lengths())
        self.walk(self.sheets[sheet][0], survey.start, survey.text, survey.sift)
        # Programs that cannot work out formulas store nothing or 0, and ask for a calculation.
        asks = any(
            settings.get("fullCalcOnLoad") in ("1", "true")
            for _, settings in self.tags("xl/workbook.xml", "calcPr")
        )
        if cell := survey.unworked or (asks and not survey.worked and survey.formula):
            raise InputError(
                f"{self.name}, sheet {quoted(sheet)}: the formula in row {cell[0] + 1}, column "
                f"{cell[1] + 1} has no stored result. Open the file in a spreadsheet and save it."
            )
        return survey

    def _styles(self) -> dict[str, int]:
        formats, styles, of_cells = dict(_BUILT_IN), dict[str, int](), False
        for tag, found in self.tags("xl/styles.xml", "numFmt", "cellStyleXfs", "cellXfs", "xf"):
            if tag == "numFmt":
                code = re.sub(r'"[^"]*"|\[[^\]]*\]|[\\_*].', "", found["formatCode"][:255].lower())
                shown = (("%", PERCENT), ("h", TIME), ("d", DATE))
                kind = next((kind for letter, kind in shown if letter in code), 0)
                formats.setdefault(int(found["numFmtId"]), kind)
            elif tag != "xf":
                of_cells = tag == "cellXfs"
            elif of_cells:
                styles[str(len(styles))] = formats.get(int(found.get("numFmtId", 0)), 0)
        return styles

    def _string_lengths(self) -> "array[int]":
        lengths = array("q", [0])  # of what stands before the first

        def start(tag: str, attributes: Attributes) -> None:
            if _local(tag) == "si":
                lengths.append(0)
            if max(len(lengths), int(attributes.get("uniqueCount", 0))) > MAX_CELLS:
                raise self.too_large()

        def text(part: str) -> None:
            lengths[-1] += len(part)

        self.walk("xl/sharedStrings.xml", start, text)
        return lengths[1:]


@dataclass(slots=True)
class Survey:
    """One pass over a sheet. Rows and columns count from 0."""

    package: Package
    sheet: str
    styles: dict[str, int]
    string_lengths: "array[int]"
    shown: dict[int, bytearray] = field(default_factory=lambda: defaultdict(bytearray))
    timed: set[int] = field(default_factory=set)  # columns whose formats hide times of day
    formula: tuple[int, int] | None = None  # the latest
    unworked: tuple[int, int] | None = None  # a formula with no result
    worked: bool = False  # some result is not 0
    _tag: str = ""
    _cell: Attributes = field(default_factory=dict)
    _row: int = -1
    _column: int = -1
    _height: int = 0
    _width: int = 0
    _characters: int = 0

    def sift(self, block: bytes) -> bytes:
        """Without plain numbers: they are most of a sheet, and only their places matter here."""
        plain = "|".join([style for style, shown in self.styles.items() if not shown][:100])
        style = f'(?: s="(?:{plain})")' + "?" * (not self.styles.get("0"))
        cell = rf'<c r="([A-Z]{{1,3}})(\d{{1,9}})"{style}(?: t="n")?><v>[^<]*</v></c>'
        parts = re.split(f"{cell}(?=<c r=|</row>)".encode(), block)
        if len(parts) > 1:
            column = max(_column(letters.decode()) for letters in set(parts[1::3]))
            self._reach(max(map(int, set(parts[2::3]))) - 1, column)
        return b"".join(parts[::3])

    def start(self, tag: str, attributes: Attributes) -> None:
        tag, before = _local(tag), self._tag
        self._tag = tag
        if tag == "c":
            self._cell = attributes
            if address := attributes.get("r"):
                letters = address.rstrip("0123456789")
                self._row, self._column = int(address[len(letters) :]) - 1, _column(letters)
            else:
                self._column += 1
        elif tag in ("v", "is"):
            if self._row >= self._height or self._column >= self._width:
                self._reach(self._row, self._column)
        elif tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 2)) - 1, -1
        elif tag == "f" and before == "c":  # drop-down lists and colour rules have them too
            self.formula = self._row, self._column
            if self._cell.get("t") != "str":  # whose result may be empty
                self.unworked = self.unworked or self.formula

    def text(self, value: str) -> None:
        if self._tag != "v" or value.isspace():
            return
        row, column, kind = self._row, self._column, self._cell.get("t", "n")
        if self.formula == (row, column):
            self.worked |= value != "0"
            self.unworked = None if self.unworked == self.formula else self.unworked
        if kind == "s":  # each use of a shared string is loaded as a copy
            self._characters += self.string_lengths[int(value)]
            if self._characters > MAX_BYTES:
                raise self.package.too_large()
        elif shown := self.styles.get(self._cell.get("s", "0")):
            marks = self.shown[column]
            marks.extend(bytes(max(row + 1 - len(marks), 0)))
            marks[row] = shown
            if shown == DATE and kind == "n" and float(value) % 1:
                self.timed.add(column)

    def _reach(self, row: int, column: int) -> None:
        self._height, self._width = max(self._height, row + 1), max(self._width, column + 1)
        if self._height * max(self._width, 1) > MAX_CELLS:
            raise InputError(
                f"{self.package.name}, sheet {quoted(self.sheet)} reaches row {self._height:,} and "
                f"column {self._width:,}; the limit is {MAX_CELLS:,} cells. Clear stray cells, or "
                "save it as CSV."
            )


@lru_cache(1024)
def _local(tag: str) -> str:
    return tag.rpartition(":")[2]


@lru_cache(2**14)
def _column(letters: str) -> int:
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise ValueError(letters)
    return reduce(lambda number, letter: 26 * number + int(letter, 36) - 9, letters, 0) - 1
