"""Damaged files are read or refused in one line, and values read back as they were spelled.

The examples are seeded. For a longer run with new ones: TOCSIN_FUZZ=5000 pytest tests/test_fuzz.py
"""

import io
import json
import os
import zipfile
from datetime import UTC, datetime, timedelta, timezone
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tocsin import InputError, Site
from tocsin.dispersion.exchange import describe_responses
from tocsin.rain.news.sources import Reader
from tocsin.readings.archive import Format
from tocsin.readings.tables import Dialect, read_table
from tocsin.readings.times import parse_time

LONGER = int(os.environ.get("TOCSIN_FUZZ", 0))
fuzz = settings(max_examples=LONGER or 12, derandomize=not LONGER)

GAUGES = pd.DataFrame({"id": ["G1", "G2"], "lon": [10, 11.3], "lat": [43.2, 44.1]})
SENSORS = pd.DataFrame({"id": ["S1", "S2"], "x_m": [0, 40], "y_m": 9, "z_m": 2})
SOURCES = pd.DataFrame({"id": ["Tank"], "x_m": 5, "y_m": 0, "z_m": 1})
DAILY = pd.DataFrame({"date": ["2024-01-12", "2024-01-13"], "G1": [1, 0], "G2": [0, 2]})


def gas(key, **section):
    def read(path):
        keys = {"timezone": "-06:00", "sensors": SENSORS, "sources": SOURCES}
        site = Site.build(**keys | {key: section | {"file": path} if section else path})
        return [*site.describe(), *describe_responses(site)]

    return read


def rain(key="readings", **section):
    def read(path):
        keys = {"sensors": GAUGES, "readings": {"file": DAILY, "unit": "mm"}}
        own = {key: {"file": path, "unit": "mm"} | section if key == "readings" else path}
        keys = own if key in ("readings", "sensors") else keys | own
        return Site.build(hazard="rain", timezone="Europe/Rome", **keys).describe()

    return read


def headlines(path):
    reader = Reader(SimpleNamespace(trust=id), UTC, Dialect())  # it opens no link
    return [str([item.dates for item in reader.items(path)])]


def features(**properties):
    ring = [[10, 43], [10.001, 43], [10.001, 43.001], [10, 43]]
    if "zone" in properties:
        ring = [[9, 42], [13, 42], [13, 45], [9, 45], [9, 42]]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    feature = {"type": "Feature", "properties": properties, "geometry": geometry}
    crs = {"type": "name", "properties": {"name": "EPSG:4326"}}
    return json.dumps({"type": "FeatureCollection", "crs": crs, "features": [feature]})


HOUR = "0.4 1.2 0.005 900. 600. -50.0 0.1 1.0 0.2 4.0 270.0 {} 293.1 2.0 0 0.0 55. 990. 3 NAD-SFC"
FILES = {
    "long.csv": (
        gas("readings", unit="ppm"),
        "Pad\nDate;Time;sensor;value;unit\n13.05.2024;23:59;S1;2,5;ppm\n"
        "14.05.2024;00:00;S1;<0,2;ppm\n14.05.2024;00:01;S2;1.250,5;ppm\n",
    ),
    "epoch.csv": (gas("readings", unit="ppb"), "epoch,S1\n1715640000,2\n1715640060,3\n"),
    "logger.dat": (
        gas("wind", height_m=10),
        '"TOA5","Pad"\n"TIMESTAMP","WS_10m_Avg","WindDir","AirTC"\n"TS","m/s","Deg","Deg C"\n'
        '"5/31/2024 1:00 PM",3.5,WSW,20\n"5/31/2024 2:00 PM",0,CALM,21\n',
    ),
    "rose.csv": (gas("wind_rose"), "speed,direction,frequency\n2,90,60\n0,0,10\n4,W,30\n"),
    "station.sfc": (
        gas("wind", height_m=10),
        "41.5N 87.5W UA_ID: 1 SF_ID: 2\n"
        + "".join(f"21 7 1 182 {n} 80.0 {HOUR.format(z)}\n" for n, z in ((1, 10), (2, 7))),
    ),
    "buildings.csv": (
        gas("buildings"),
        'wkt,height,levels\n"POLYGON ((0 0, 9 9, 9 0, 0 9))",40\',\n'
        '"MULTIPOLYGON (((20 0, 29 0, 29 9, 20 0)))",,3\n',
    ),
    "city.geojson": (lambda path: Site.build(buildings=path).describe(), features(height="22 m")),
    "responses.csv": (
        gas("responses"),
        "source,sensor,wind_speed_m_s,gain,delay_s\nTank,S1,3,0.0012,25\nTank,S2,3,0,40\n",
    ),
    "counter.csv": (
        rain(counter=True),
        "time,G1\n" + "".join(f"2024-10-27 0{n}:00,{n * 1.5}\n" for n in (0, 1, 2, 2, 3, 4)),
    ),
    "parts.csv": (rain(day_ends="09:00"), "year,month,day,rain\n2024,1,12,T\n2024,1,13,4.2\n"),
    "sir.csv": (
        rain(),
        '"Stazione";"Colle"\n"Codice";"TOS00000001"\n"WGS84";"Lat";43.1;"Lon";11.1\n\n'
        "gg/mm/aaaa;Precipitazione [mm];Tipo Dato\n01/02/2020;1,5;V\n02/02/2020;0;I\n",
    ),
    "stations.csv": (
        rain("sensors"),
        "IDStazione;Strumento;LAT [°];LON [°]\nA;pluviometro;43.3;10.4\nB;pluviometro;44;11\n",
    ),
    "rio.csv": (
        rain(),
        "Dia,Hora,HBV,15 min\n"
        + "".join(f"13/02/2016,0{m // 60}:{m % 60:02}:00,HBV,0.2\n" for m in range(15, 75, 15)),
    ),
    "fixed.dly": (rain(), "XX000012345202101PRCP" + "   12  E    0T E" * 15 + "-9999   \n"),
    "elements.csv": (
        rain(),
        "XX000012345,20210201,PRCP,125,,,E,\nXX000012345,20210202,PRCP,0,T,,E,\n"
        "XX000012345,20210204,MDPR,300,,,E,\nXX000012345,20210204,DAPR,2,,,E,\n",
    ),
    "days.csv": (
        rain(),
        'STATION,DATE,LATITUDE,PRCP,PRCP_ATTRIBUTES,MDPR\nXX000012345,2021-02-01,1.5,125,",,E",\n'
        'XX000012345,2021-02-02,1.5,0,"T,,E",\nXX000012345,2021-02-03,1.5,,,40\n',
    ),
    "zones.geojson": (rain("zones"), features(zone="Coast")),
    "emergencies.csv": (
        rain("emergencies"),
        "time,lon,lat,zone,kind\n2024-01-13,11.2,43.9,,flood\n2024-01-12 15:30,,,NE; SE,slide\n",
    ),
    "forecast.csv": (
        rain("forecast"),
        "issued_at,time,NE,all\n2024-01-13 12:00,2024-01-14,35,20\n"
        "2024-01-13 12:00,2024-01-15,10,5\n",
    ),
    "headlines.csv": (
        headlines,
        "published,title,url\n14 dicembre 2011 11:05,Frana ieri,https://a.invalid/2011/12/14/x\n"
        '"Tue, 14 May 2024 23:30:00 GMT",Flood on 12 May,\n13/05/2024,Alluvione lunedì,\n',
    ),
}
JUNK = st.sampled_from(
    [
        *',;\t"\n\0#-+.:=09 é²٣{}[]<>/',
        *("", "1e999", "1e30", "9" * 30, "99999", "-1", "0.0001", "NA", "nan", "null", "true"),
        *("time", "id", "24:00", "1800", "2199", "9999-12-31", "\r", "[[]]", "PRCP"),
    ]
)
DAMAGE = st.lists(
    st.tuples(st.randoms(use_true_random=True), JUNK, st.sampled_from([0, 1, 2, 5, 40, "cell"])),
    min_size=1,
    max_size=3,
)


def damaged(text, damage):
    """Each step puts junk in place of some characters, or of one cell."""
    for random, junk, cut in damage:
        start = stop = random.randrange(len(text) + 1)
        if cut == "cell":
            while start and text[start - 1] not in ',;\n"<>[ ':
                start -= 1
            while stop < len(text) and text[stop] not in ',;\n"<>] ':
                stop += 1
        text = text[:start] + junk + text[stop if cut == "cell" else stop + cut :]
    return text


def said(read, path):
    try:
        return read(path)[0]
    except InputError as error:
        return str(error)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@pytest.mark.parametrize("name", FILES)
def test_text_files(folder, name):
    (read, text), path = FILES[name], folder / name
    path.write_text(text, encoding="utf-8")
    assert read(path)  # whole, it is not refused

    @fuzz
    @given(DAMAGE)
    def check(damage):
        path.write_text(damaged(text, damage), encoding="utf-8")
        assert len(said(read, path).splitlines()) == 1

    check()


@pytest.fixture(scope="module")
def workbook():
    book = openpyxl.Workbook()
    for row in (["time", "S1"], [datetime(2024, 1, 1), 2.5], [datetime(2024, 1, 1, 1), "#N/A"]):
        book.active.append(row)
    book.active.merge_cells("B3:B4")
    book.save(stream := io.BytesIO())
    with zipfile.ZipFile(stream) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    parts[sheet] = parts[sheet].replace('"inlineStr"><is><t>S1</t></is>', '"s"><v>0</v>')
    del parts["xl/theme/theme1.xml"]
    return parts | {"xl/sharedStrings.xml": '<sst uniqueCount="1"><si><t>S1</t></si></sst>'}


@pytest.mark.parametrize("part", ["sheet1.xml", "styles", "workbook.xml", "sharedStrings"])
@fuzz
@given(damage=DAMAGE)
def test_workbooks(folder, workbook, part, damage):
    with zipfile.ZipFile(path := folder / "book.xlsx", "w") as archive:
        for name, text in workbook.items():
            archive.writestr(name, damaged(text, damage) if part in name else text)
    assert len(said(gas("readings", unit="ppm"), path).splitlines()) == 1


@pytest.mark.parametrize("name", ["packed.xlsx", "stored.npz"])
@fuzz
@given(st.randoms(use_true_random=True))
def test_archives_with_changed_bytes(folder, workbook, name, random):
    stored, path = Format("test", 1, "a test"), folder / name

    def read(path):
        if name == "packed.xlsx":
            return gas("readings", unit="ppm")(path)
        with stored.open(path) as (_, arrays):
            assert arrays["values"].tolist() == [1, 2]
        return ["Whole."]

    stored.write(path, {}, {"values": np.array([1, 2])})
    if name == "packed.xlsx":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for part, text in workbook.items():
                archive.writestr(part, text)
    content = bytearray(path.read_bytes())
    content[random.randrange(len(content))] = random.randrange(256)
    path.write_bytes(content)
    assert len(said(read, path).splitlines()) == 1


@pytest.mark.parametrize("method", [1, 12, 14, 99])
def test_an_archive_that_names_another_compression(folder, method):
    stored = Format("test", 1, "a test")
    stored.write(path := folder / "method.npz", {}, {})
    content = bytearray(path.read_bytes())
    content[content.index(b"PK\1\2") + 10] = method
    path.write_bytes(content)
    with pytest.raises(InputError, match="is damaged"), stored.open(path):
        pass


@fuzz
@given(
    st.datetimes(datetime(1970, 1, 2), datetime(2068, 12, 30)),
    st.sampled_from(
        [
            *("%Y-%m-%dT%H:%M:%S%z", "%Y/%m/%d %I:%M:%S %p %z", "%d %B %Y, %H.%M.%S %z"),
            *("%a, %d %b %Y %H:%M:%S %z", "%b %d, %Y %I:%M:%S%p UTC%z", "%Y%m%dT%H%M%S%z"),
        ]
    ),
    st.integers(-48, 56),
)
def test_a_time_reads_back(moment, spelling, quarters):
    moment = moment.replace(microsecond=0, tzinfo=timezone(timedelta(minutes=15 * quarters)))
    assert parse_time(moment.strftime(spelling), None) == moment.astimezone(UTC)


@fuzz
@given(
    st.lists(st.decimals(-98, 10**7, places=3), min_size=1, max_size=4),
    st.sampled_from(["", ",", " ", "'"]),
    st.sampled_from(".,"),
    st.booleans(),
)
def test_numbers_read_back_or_are_called_ambiguous(folder, numbers, group, decimal, told):
    marks = {ord(","): "." if group == decimal else group, ord("."): decimal}
    cells = "".join(f"a;{f'{number:,f}'.translate(marks)}\n" for number in numbers)
    (path := folder / "numbers.csv").write_text("id;v\n" + cells)
    try:
        read = read_table(path, ["id"], Dialect(decimal=decimal if told else None)).numbers("v")
    except InputError as error:
        read = str(error)
    if isinstance(read, str):
        assert "ambiguous" in read
        assert not told
    else:
        assert read.tolist() == pytest.approx(list(map(float, numbers)))
