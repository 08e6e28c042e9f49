import csv
import gzip
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.errors import InputError
from tocsin.readings import delimited, tables
from tocsin.readings.output import write_table, write_text
from tocsin.readings.tables import Dialect, read_table


@pytest.fixture
def read(tmp_path):
    def read(text, **dialect):
        path = tmp_path / "table.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, ["id"], Dialect(**dialect))

    return read


@pytest.mark.parametrize(
    "text",
    [
        "id,v\na,1.5\nb,-2",
        "\ufeffid,v\r\na,1.5\r\nb,-2\r\n",
        "id,v\ra,1.5\rb,-2\r",
        "sep=;\nID;V\na;1,5\nb;\u22122\n",
        "id\tv\na\t1.5\nb\t-2\n",
        'id | v\n"a" | 1.5\n b | -2e0 \n',
        "Pad 4, north, east, 2024\n\nid,v,,\n,,,\na,1.5,,\n\nb,-2,,\n,,,\n",
        "id,v\n-,(m)\na,1.5\n# moved, twice, in May\nid,v\nb,-2\n",
    ],
)
def test_ordinary_files_read_alike(read, text):
    table = read(text)
    assert table.text(table.require("id")) == ["a", "b"]
    assert table.numbers(table.require("v")).tolist() == [1.5, -2]


@pytest.mark.parametrize(
    ("cells", "dialect", "expected"),
    [
        (["1,234.5", "2,000"], {}, [1234.5, 2000]),
        (["1.234,5", "2.000"], {}, [1234.5, 2000]),
        (["1 234,5", "7"], {}, [1234.5, 7]),
        (["1,234", "7"], {"decimal": ","}, [1.234, 7]),
        (["1,234", "7"], {"decimal": "."}, [1234, 7]),
        (["1.234", "0.987"], {}, [1.234, 0.987]),
        (["1.234", "987"], {"decimal": "."}, [1.234, 987]),
        (["1.234", "987"], {"decimal": ","}, [1234, 987]),
        (["<0.2", ">100"], {}, [0.1, 100]),
        (["NA", "#DIV/0!", "-999", "inf", "9999"], {}, [np.nan] * 4 + [9999]),
        (["Zero", "9999", "3"], {"missing": ("zero", 9999)}, [np.nan, np.nan, 3]),
    ],
)
def test_numbers(read, cells, dialect, expected):
    table = read("id;v\n" + "".join(f"a;{cell}\n" for cell in cells), **dialect)
    np.testing.assert_array_equal(table.numbers("v"), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id;v\na;1,234\n", "line 2.*ambiguous.*decimal"),
        ("id;v\na;987\nb;1.234\n", "line 3.*ambiguous.*decimal"),
        ("id;hour;w;v\na;14.30;0,5;1.234\n", "line 2.*ambiguous.*decimal"),
        ("id;v\na;1,5\nb;2.5\n", "decimal mark"),
        ("Title\nid,v\n\na,1\nb,about 2\n", "line 5, column 'v': 'about 2' is not a number"),
        ("id,v\na,1,5\n", "line 2 has more cells"),
        ('id,v\n"a,1\nb,2\n', "line 2 has a quotation mark"),
        ("id,v,v\na,1,2\n", "two columns named 'v'"),
        ("id,v\na,1\0\n", "line 2 holds NUL"),
        ("", "no header"),
        ("id,v\nSüd,1\n".encode("cp1252"), "not UTF-8.*encoding"),
    ],
)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text).numbers("v")


def test_a_named_encoding(read):
    assert read("id,v\nSüd,1\n".encode("utf-16"), encoding="utf-16").text("id") == ["Süd"]


def test_numbered_ids_are_not_comments_and_comments_are_counted(read):
    table = read("id,v\n#1,1\n# 12,2\n# spare,3\n")
    assert table.text("id") == ["#1", "# 12"]
    assert tables.notes_of(table.tally) == ["Comment lines and rows of totals, skipped: 1."]


def test_rows_and_line_numbers_survive_cuts_between_blocks(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 101)
    table = read("id,v\n" + "".join(f'"a\nb",{n}\n' for n in range(300)))
    assert table.numbers("v").tolist() == list(range(300))
    assert table.lines.tolist() == list(range(2, 602, 2))


def test_limits(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="line of over"):
        read("x" * (delimited.MAX_LINE + 1))
    with pytest.raises(InputError, match="limit is 5000"):
        read("id," + ",".join(f"s{n}" for n in range(5000)))
    monkeypatch.setattr(tables, "MAX_WHOLE_ROWS", 2)
    with pytest.raises(InputError, match="over 2 rows"):
        read("id,v\n" + "a,1\n" * 3)
    monkeypatch.setattr(delimited, "MAX_BYTES", 1000)
    (path := tmp_path / "packed.csv.gz").write_bytes(gzip.compress(b"id,v\n" + b"a,1\n" * 1000))
    with pytest.raises(InputError, match="holds over"):
        read_table(path, ["id"])


@pytest.mark.parametrize(
    ("name", "message"), [("a.xls", "as CSV"), ("a.csv.gz", "Cannot read"), ("a*.csv", "Cannot")]
)
def test_files_that_are_not_tables(tmp_path, name, message):
    (tmp_path / name.replace("a*", "b")).write_text("id,v\n")
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name, ["id"])


@given(st.lists(st.text("ab=+-@',;\"ü1 ").map(str.strip).filter(bool), min_size=1, max_size=5))
def test_written_text_is_no_formula_and_reads_back(tmp_path_factory, names):
    path = tmp_path_factory.mktemp("out") / "out.csv"
    write_table(pd.DataFrame({"id": names, "=v": -1.5}), path)
    with path.open(encoding="utf-8", newline="") as stream:
        header, *rows = csv.reader(stream)
    assert header == ["id", "'=v"]
    assert all(name[0] not in "=+-@" and value == "-1.5" for name, value in rows)
    assert not re.search(r';[ "]*[=+@-]', path.read_text(encoding="utf-8"))
    assert read_table(path, ["id"]).text("id") == names


def test_a_carriage_return_starts_no_new_row(tmp_path):
    write_table(pd.DataFrame({"id": ["a\r=1"]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == b'id\n"a\n=1"\n'


def test_times_are_written_with_an_offset_and_unknowns_empty(tmp_path):
    index = pd.DatetimeIndex(["2024-05-31 12:00"], tz="UTC")
    write_table(pd.DataFrame({"a": np.nan, "b": pd.NaT}, index), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "time,a,b\n2024-05-31T12:00:00+00:00,,\n"


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(InputError, match="Cannot write"):
        write_text(tmp_path / "taken", "text")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_a_point_is_for_decimals_where_another_column_or_the_quantity_shows_it(read):
    assert read("id;v;w\na;1.234;0.5\n").numbers("v") == [1.234]
    assert read("id;lon\na;11.250\n").numbers("lon", small=True) == [11.25]


@pytest.mark.parametrize("mark", ".,")
def test_a_short_last_piece_has_the_decimal_mark_of_the_earlier_ones(tmp_path, monkeypatch, mark):
    monkeypatch.setattr(delimited, "BLOCK", 64)
    (path := tmp_path / "table.csv").write_text(f"id;v\na;0{mark}5\n" + f"a;1{mark}234\n" * 230)
    *_, last = tables.iter_table(path, ["id"])
    assert last.lines[0] > 200
    assert set(last.numbers("v")) == {1.234}
