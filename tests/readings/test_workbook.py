import re
import zipfile
from datetime import date, datetime, time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from tocsin import InputError, Site
from tocsin.readings import workbook_xml
from tocsin.readings.record import read_readings
from tocsin.readings.tables import Dialect, read_table

SHEET = "xl/worksheets/sheet1.xml"
NIGHT = [datetime(2024, 1, 1, 23) + timedelta(hours=n) for n in range(3)]
READINGS = [["time", "A"], *zip(NIGHT, [1.234, 2, 3], strict=True)]
NOTES = [["Exported for the night shift"], ["Checked by", "the lab"]]


@pytest.fixture
def book(tmp_path):
    def book(rows=None, change=lambda book: None, name="book.xlsx", **sheets):
        made = openpyxl.Workbook()
        made.remove(made.active)
        for title, cells in (({"Data": rows} if rows else {}) | sheets).items():
            sheet = made.create_sheet(title)
            for row in cells:
                sheet.append(row)
        change(made)
        made.save(tmp_path / name)
        return tmp_path / name

    return book


def rewritten(path, pattern, replacement, **added):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    parts[SHEET], count = re.subn(pattern, replacement, parts[SHEET])
    assert count
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in (parts | {f"xl/{n}.xml": text for n, text in added.items()}).items():
            archive.writestr(name, text)
    return path


def formatted(cells, code):
    def change(book):
        for (cell,) in book.active[cells]:
            cell.number_format = code

    return change


def rain(path, **section):
    section |= {"file": path, "unit": "mm"}
    return Site.build(hazard="rain", timezone="UTC", readings=section).readings


def totals(readings):
    days = readings.calendar.names(readings.rows).strftime("%d %H")
    return dict(zip(days, readings.totals[:, 0].tolist(), strict=True))


@pytest.mark.parametrize(
    ("rows", "change"),
    [
        (READINGS, lambda book: setattr(book, "epoch", CALENDAR_MAC_1904)),
        (READINGS, lambda book: setattr(book, "iso_dates", True)),
        (READINGS, lambda book: book.active.move_range("A1:B4", rows=3, cols=2)),
        (READINGS, lambda book: book.active.cell(900_000, 16_000).__setattr__("style", "Good")),
        ([*READINGS[:2], [NIGHT[1] - timedelta(milliseconds=3), " 2 "], *READINGS[3:]], id),
        (
            [
                ["Date", "Time", "A\n(ppm)"],
                [date(2024, 1, 1), time(23), 1.234],
                [None, timedelta(hours=24), 2],
                [date(2024, 1, 2), time(1), 3],
            ],
            lambda book: book.active.merge_cells("A2:A3"),
        ),
    ],
)
@pytest.mark.parametrize("decimal", [None, ","])
def test_sheets_read_as_the_clean_table(book, rows, change, decimal):
    path = book(rows, change)
    values = read_readings(path, timezone="UTC", dialect=Dialect(decimal=decimal)).values
    assert list(values.index) == list(pd.DatetimeIndex(NIGHT, tz="UTC"))
    assert values.to_dict("list") == {"A": [1.234, 2, 3]}


@pytest.mark.parametrize("code", ["dd/mm/yyyy hh:mm", "dd/mm/yyyy"])
def test_midnight_among_hours_is_not_a_whole_day(book, code):
    found = totals(rain(book(READINGS, formatted("A2:A4", code)), stamp="end"))
    assert found == pytest.approx({"01 22": 1.234, "01 23": 2, "02 00": 3})


@pytest.mark.parametrize(("code", "first"), [("dd/mm/yyyy hh:mm", "01 00"), ("d mmm", "02 00")])
def test_a_daily_stamp_means_what_its_cell_shows(book, code, first):
    rows = [["date", "A"], *([date(2024, 1, day), day % 3] for day in (2, 3, 4))]
    assert totals(rain(book(rows, formatted("A2:A4", code)), stamp="end"))[first] == 2


def test_percent_errors_ids_and_a_merged_number(book):
    def change(book):
        formatted("B2:B2", "0.0%")(book)
        book.active.merge_cells("B4:B5")

    table = read_table(book([["id", "v"], [7, 0.025], ["#N/A"] * 2, [8, 4], [9]], change), ["id"])
    assert table.text("id") == ["7", "#N/A", "8", "9"]
    np.testing.assert_array_equal(table.numbers("v", unit="%"), [2.5, np.nan, 4, np.nan])


def test_a_formula_gives_its_stored_result_or_is_refused(book):
    path = book([["id", "v"], ["a", "=1+1"]])
    with pytest.raises(InputError, match="row 2, column 2 has no stored result"):
        read_table(path, ["id"])
    with pytest.raises(InputError, match="no stored result"):
        read_table(rewritten(path, "<v ?/>|<v></v>", "<v>0</v>"), ["id"])
    assert read_table(rewritten(path, "<v>0</v>", "<v>2</v>"), ["id"]).numbers("v") == [2]


def test_a_drop_down_list_is_no_formula_in_a_cell(book):
    rule = '<extLst><ext xmlns:xm="urn:x"><xm:f>Lists!$A$1:$A$3</xm:f></ext></extLst></worksheet>'
    path = rewritten(book(READINGS), "</worksheet>", rule)
    assert len(read_readings(path, timezone="UTC").values) == 3


def test_the_sheet_with_the_table_is_found_and_named(book):
    def hide(book):
        book["Old"].sheet_state = "hidden"

    path = book(change=hide, Notes=NOTES, Old=READINGS[:3], Log=READINGS, Sheet3=[])
    record = read_readings(path, timezone="UTC")
    assert (len(record.values), record.notes) == (
        3,
        ("Workbooks of which only the sheet 'Log' is read: 1.",),
    )
    assert len(read_readings(f"{path}#old", timezone="UTC").values) == 2
    with pytest.raises(InputError, match=r"no sheet 'Logs'\. Did you mean 'Log'"):
        read_readings(f"{path}#Logs")


def test_sheets_that_are_alike_must_be_chosen_or_joined(book, tmp_path):
    path = book(Readings=READINGS[:3], More=READINGS[:1] + READINGS[3:])
    with pytest.raises(InputError, match="has the sheets 'Readings', 'More'"):
        read_readings(path, timezone="UTC")
    (tmp_path / "~$book.xlsx").write_text("locked")
    joined = read_readings(tmp_path / "*.xlsx#*", timezone="UTC")
    assert joined.values["A"].tolist() == [1.234, 2, 3]


def test_a_whole_site_in_one_workbook(book):
    path = book(
        Sensors=[["id", "x_m", "y_m", "z_m"], ["A", 0, 0, 2]],
        Stacks=[["id", "x_m", "y_m", "z_m"], ["Vent", 30, 0, 1]],
        Readings=READINGS,
        Wind=[["time", "speed", "direction"], *([hour, 3, 270] for hour in NIGHT)],
        Sheds=[["wkt", "height_m"], ["POLYGON ((9 9, 19 9, 19 19, 9 9))", 4.5]],
    )
    site = Site.build(
        timezone="UTC",
        sensors=f"{path}#Sensors",
        sources=f"{path}#Stacks",
        buildings=path,
        readings={"file": path, "unit": "ppm"},
        wind={"file": path, "height_m": 2},
    )
    assert (list(site.sources.index), list(site.buildings.heights_m)) == (["Vent"], [4.5])
    assert (site.readings.values["A"].max(), site.wind.values["wind_from_deg"].max()) == (3, 270)
    assert set(site.inputs) == {path}


def test_a_sheet_for_each_gauge_and_an_agencys_file_saved_as_a_workbook(book):
    days = [date(2024, 1, day) for day in (1, 2, 3)]
    sheet = [["date", "rain"], *zip(days, [5, 0, 1], strict=True)]
    assert list(rain(f"{book(Hill=sheet, Ford=sheet)}#*").gauges) == ["Hill", "Ford"]
    noaa = [["STATION", "DATE", "LATITUDE", "PRCP"], *(["US1", d, 40.5, 25] for d in days)]
    assert rain(book(noaa)).totals[:, 0].tolist() == [2.5] * 3


def test_what_would_not_fit_in_memory_is_refused_before_it_is_loaded(book, monkeypatch):
    for cell in ("x", 1.5):
        far = book(READINGS, lambda book, cell=cell: book.active.cell(1_000_000, 16_000, cell))
        with pytest.raises(InputError, match="reaches row 1,000,000 and column 16,000"):
            read_readings(far)
    monkeypatch.setattr(workbook_xml, "MAX_BYTES", 100_000)
    with pytest.raises(InputError, match="holds over"):
        read_readings(rewritten(book(READINGS), "<sheetData>", "<sheetData>" + " " * 100_000))
    strings = f"<sst><si><t>{'x' * 40_000}</t></si></sst>"
    copies = rewritten(book(READINGS), 't="n"><v>[^<]*', 't="s"><v>0', sharedStrings=strings)
    with pytest.raises(InputError, match="holds over"):
        read_readings(copies)


def test_errors_name_the_row_and_other_files_are_refused(book, tmp_path):
    with pytest.raises(InputError, match=r"book.xlsx, line 5, column 'A': 'high' is not a number"):
        read_readings(book([["Two\nlines"], *READINGS[:3], [NIGHT[2], "high"]]), timezone="UTC")
    (tmp_path / "text.xlsx").write_text("time,A\n")
    for name, message in (("text.xlsx", "not an xlsx workbook"), ("gone.xlsx", "Cannot read")):
        with pytest.raises(InputError, match=message):
            read_readings(tmp_path / name)
