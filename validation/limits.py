"""Tries each stated limit on input, from below and from above, under caps on memory and time.

    python validation/limits.py [WORD ...]   # only the cases whose names hold one of the words

It needs 7 GB of free memory and 2 GB of disk. The exit status is 1 if a case fails.
"""

import gzip
import itertools
import json
import multiprocessing
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import psutil

from tocsin import InputError, RainModel, Site, news
from tocsin.dispersion.exchange import read_responses
from tocsin.site.draft import init

MIB, GIB = 2**20, 2**30
SENSOR = pd.DataFrame({"id": ["S0"], "x_m": 0, "y_m": 0, "z_m": 2})
SOURCE = SENSOR.assign(id="Tank", x_m=30)


@dataclass
class Case:
    name: str
    file: str
    write: Callable[[Path, int], object]  # a file of a size
    read: Callable[[Path], object]
    within: int | None  # a size that must be read
    beyond: int | None  # a size that must be refused
    says: str = ""  # in the refusal
    memory_gb: float = 1
    seconds: float = 30


def text(lines):
    """A writer, from a function that gives the pieces of text for a size."""

    def write(path, size):
        with path.open("w", encoding="utf-8") as stream:
            stream.writelines(lines(size))

    return write


def hollow(path, size):
    with path.open("wb") as stream:
        stream.truncate(size)


def packed(head, block):
    """A gzip file that unpacks to `head` and then that many MiB of `block`."""

    def write(path, size):
        member = gzip.compress(block * (MIB // len(block) + 1))
        path.write_bytes(gzip.compress(head) + member * size)

    return write


def wide(sensors, rows=3, step=60):
    yield "epoch," + ",".join(f"S{n}" for n in range(sensors)) + "\n"
    cells = ",2" * sensors + "\n"
    yield from (f"{1_700_000_000 + step * row}{cells}" for row in range(rows))


def repeated(head, row):
    return text(lambda size: itertools.chain([head], itertools.repeat(row, size)))


def squares(count):
    for n in range(count):
        x, y = n % 1000 * 20, n // 1000 * 20
        yield [[x, y], [x + 9, y], [x + 9, y + 9], [x, y + 9], [x, y]]


def outlines(rings):
    yield "wkt,height_m\n"
    for ring in rings:
        yield '"POLYGON((' + ",".join(f"{x:g} {y:g}" for x, y in ring) + '))",9\n'


def rounds(corners):
    turn = np.linspace(0, 2 * np.pi, 1000)
    header, row = outlines([np.c_[np.cos(turn), np.sin(turn)].round(4) * 100])
    return [header, *[row] * (corners // 1000)]


def tangle(corners):
    """A figure of eight."""
    turn = np.linspace(0, 2 * np.pi, corners - 1, endpoint=False) + 0.001
    ring = np.c_[100 * np.sin(turn), 50 * np.sin(2 * turn)]
    return outlines([[*ring, ring[0]]])


def features(count, name=lambda n: {"height": 9}):
    yield '{"type": "FeatureCollection", "features": ['
    for n, ring in enumerate(squares(count)):
        ring = [[round(11 + x / 1e5, 6), round(43 + y / 1e5, 6)] for x, y in ring]
        geometry = {"type": "Polygon", "coordinates": [ring]}
        yield "," * bool(n) + json.dumps({"properties": name(n), "geometry": geometry})
    yield "]}"


def surface(size):
    yield "41.5N 87.5W UA_ID: 1 SF_ID: 2\n"
    rest = "80.0 0.4 1.2 0.005 900. 600. -50.0 0.1 1.0 0.2 4.0 270.0 10.0 293.1 2.0".rjust(160)
    hours = pd.date_range("1950", periods=size // 180, freq="h")
    yield from (f"{t.year} {t.month:2} {t.day:2}   1 {t.hour + 1:2} {rest}\n" for t in hours)


def ghcn(size):
    months = itertools.product(range(9999), range(1900, 2020), range(1, 13))
    for station, year, month in itertools.islice(months, size // 273):
        yield f"XX{station:09}{year}{month:02}PRCP" + ("   12  E    0  E" * 16)[:248] + "\n"


def workbook(rows):
    """A writer, from a function that gives the XML of a sheet's rows."""

    def write(path, size):
        openpyxl.Workbook().save(empty := path.with_name("empty.xlsx"))
        with (
            zipfile.ZipFile(empty) as parts,
            zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            for name in parts.namelist():
                with archive.open(name, "w") as stream:
                    if not name.endswith("sheet1.xml"):
                        stream.write(parts.read(name))
                        continue
                    start, end = "<worksheet><sheetData>", "</sheetData></worksheet>"
                    for piece in itertools.chain([start], rows(size), [end]):
                        stream.write(piece.encode())

    return write


def sheet(cells):
    names = ["epoch", *(f"S{n}" for n in range(19))]
    yield "<row>" + "".join(f'<c t="inlineStr"><is><t>{n}</t></is></c>' for n in names) + "</row>"
    for row in range(cells // 20 - 1):
        yield f"<row><c><v>{1_700_000_000 + 60 * row}</v></c>{'<c><v>2.5</v></c>' * 19}</row>"


def bomb(member):
    def write(path, size):
        with (
            zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
            archive.open(member, "w", force_zip64=True) as stream,
        ):
            stream.writelines(itertools.repeat(bytes(MIB), size // MIB))

    return write


def many_files(folder, count):
    folder.mkdir()
    (folder / "log.csv").write_text("".join(wide(2)))
    for number in range(count - 1):
        (folder / f"{number}.jpg").touch()


def drafted(folder):
    return init(folder, unit="ppm", gas="methane")


def gas(**keys):
    return Site.build(timezone="-06:00", **keys)


def readings(path):
    return gas(readings={"file": path, "unit": "ppm"}).readings


def mismatched(path):
    listed = pd.DataFrame({"id": [f"S{n}" for n in range(1999, 101_999)], "z_m": 2, "y_m": 0})
    sensors = listed.assign(x_m=np.arange(len(listed)) / 10)
    return gas(sensors=sensors, readings={"file": path, "unit": "ppm"}).readings


def rain(path):
    return gas(hazard="rain", readings={"file": path, "unit": "mm"}).readings


def zones(path):
    gauges = pd.DataFrame({"id": ["G"], "lon": 11.00005, "lat": 43.00005})
    return gas(hazard="rain", sensors=gauges, zones=path).zones


def buildings(path):
    return gas(buildings=path)


def responses(path):
    return read_responses(gas(sensors=SENSOR, sources=SOURCE, responses=path))


def directions(count):
    yield "source,sensor,wind_from_deg,gain\n"
    yield from (f"Tank,S0,{360 * n / count},0.001\n" for n in range(count))


def places(count):
    yield "x_m,y_m,z_m,sensor,gain\n"
    yield from (f"{n % 2500},{n // 2500},1,S0,0.001\n" for n in range(count))


def gauge_years(years):
    """2,000 hourly gauges, which each report for a day in every year."""
    header, *rows = wide(2000, 24, 3600)
    yield header
    for year, row in itertools.product(range(years), rows):
        yield f"{int(row[:10]) - year * 360 * 86400}{row[10:].replace('2', str(year % 2))}"


SPAN, STAMP = "2024-05-31 10:00,2024-05-31 11:00,Tank\n", "2024-05-31,11.2,43.9,flood\n"
CASES = [
    Case(
        "site file",
        "site.toml",
        repeated('hazard = "release"\n', "#\n"),
        Site.load,
        MIB // 2 - 20,
        MIB // 2,
        "too large",
    ),
    Case("table file", "a.csv", hollow, readings, None, 4 * GIB + 1, "over 4 GB"),
    Case(
        "table file, unpacked",
        "a.csv.gz",
        packed(b"epoch,S0\n", b"\n"),
        readings,
        None,
        4100,
        "over 4 GB",
        seconds=90,
    ),
    Case(
        "columns",
        "a.csv",
        text(lambda n: [f"start,end,{','.join(map('c{}'.format, range(n - 2)))}\n", SPAN]),
        lambda path: gas().truth(path),
        5000,
        5001,
        "limit is 5000",
    ),
    Case(
        "short rows under many columns",
        "a.csv",
        repeated(f"start,end,{','.join(map('c{}'.format, range(4998)))}\n", SPAN),
        lambda path: gas().truth(path),
        2000,
        1_000_000,
        "GB, the limit",
        2,
        90,
    ),
    Case(
        "characters in a line",
        "a.csv",
        text(
            lambda n: ["Station: " + "a " * (n // 2), "\ndate,rain\n2024-01-01,1\n2024-01-02,0\n"]
        ),
        rain,
        MIB - 20,
        MIB,
        "line of over",
    ),
    Case(
        "characters in a header",
        "a.csv",
        text(lambda n: ["epoch," + "a " * (n // 2), "\n1700000000,1\n1700000060,2\n"]),
        readings,
        1000,
        1002,
        "column name",
    ),
    Case(
        "long lines above the header",
        "a.csv",
        text(lambda n: ["a,;\t|" * 200_000 + "\n"] * n),
        readings,
        None,
        200,
        "columns",
    ),
    Case(
        "position of the header",
        "a.csv",
        text(lambda n: ["Title\n"] * (n - 1) + [*wide(2)]),
        readings,
        200,
        201,
        "no header",
    ),
    Case("sensors with readings", "a.csv", text(wide), readings, 2000, 2001, "2,000 sensors"),
    Case("sensors with readings, among many others", "a.csv", text(wide), mismatched, 2000, None),
    Case(
        "values",
        "a.csv",
        text(lambda n: wide(100, n // 100)),
        readings,
        200_000_000,
        200_000_100,
        "200,000,000 values",
        6,
        240,
    ),
    Case(
        "intervals times gauges",
        "a.csv",
        text(gauge_years),
        rain,
        12,
        13,
        "200,000,000 values",
        4,
        240,
    ),
    Case(
        "rows of places",
        "a.csv",
        text(lambda n: ["id,x_m,y_m,z_m\n", *(f"S{k},{k % 300},{k // 300},2\n" for k in range(n))]),
        lambda path: gas(sensors=path),
        100_000,
        100_001,
        "1 to 100,000",
    ),
    Case(
        "rows of truth",
        "a.csv",
        repeated("start,end,source\n", SPAN),
        lambda path: gas().truth(path),
        5_000_000,
        5_000_001,
        "5,000,000 rows",
        3,
        120,
    ),
    Case(
        "rows of emergencies",
        "a.csv",
        repeated("time,lon,lat,kind\n", STAMP),
        lambda path: gas(hazard="rain", emergencies=path).emergencies,
        5_000_000,
        5_000_001,
        "5,000,000 rows",
        3,
        120,
    ),
    Case(
        "text of a table that is held whole",
        "a.csv.gz",
        packed(b"start,end,source\n", SPAN[:-1].encode() + b"x" * 5000 + b"\n"),
        lambda path: gas().truth(path),
        None,
        1100,
        "GB, the limit",
        2,
        60,
    ),
    Case(
        "distance from the origin",
        "a.csv",
        text(lambda n: [f"id,x_m,y_m,z_m\nA,{n},0,2\n"]),
        lambda path: gas(sensors=path, origin={"lon": 11, "lat": 43}),
        100_000,
        100_001,
        "100 km",
    ),
    Case(
        "years",
        "a.csv",
        text(lambda n: [f"time,A\n{n}-05-01 00:00,1\n{n}-05-01 00:01,1\n"]),
        readings,
        2199,
        2200,
        "not a date",
    ),
    Case(
        "AERMET",
        "a.sfc",
        text(surface),
        lambda path: gas(wind={"file": path, "height_m": 10}).wind,
        98 * MIB,
        102 * MIB,
        "100 MB",
        1.5,
        60,
    ),
    Case("GHCN-Daily", "a.dly", text(ghcn), rain, 49 * MIB, 51 * MIB, "50 MB", 3, 120),
    Case(
        "workbook cells",
        "a.xlsx",
        workbook(sheet),
        readings,
        10_000_000,
        10_000_020,
        "10,000,000 cells",
        2,
        240,
    ),
    Case(
        "workbook with a stray cell",
        "a.xlsx",
        workbook(lambda n: [*sheet(80), f'<row r="{n}"><c r="XFD{n}"><v>1</v></c></row>']),
        readings,
        None,
        1_048_576,
        "Clear stray cells",
    ),
    Case(
        "workbook, unpacked", "a.xlsx", bomb("xl/workbook.xml"), readings, None, 501 * MIB, "500 MB"
    ),
    Case(
        "buildings",
        "a.csv",
        text(lambda n: outlines(squares(n))),
        buildings,
        500_000,
        500_001,
        "limit is 500,000",
        2,
        90,
    ),
    Case("corners", "a.csv", text(rounds), buildings, 9_990_000, 10_001_000, "corners", 3, 90),
    Case("corners to repair", "a.csv", text(tangle), buildings, 2000, 2001, "2,000 corners"),
    Case(
        "GeoJSON",
        "a.geojson",
        text(
            lambda n: features(500_000, lambda _: {"height": 9, "note": "x" * (n // 500_000 - 190)})
        ),
        buildings,
        195 * MIB,
        215 * MIB,
        "200 MB",
        4,
        180,
    ),
    Case("GeoPackage", "a.gpkg", hollow, buildings, None, GIB + 1, "over 1 GB"),
    Case("shapefile, unpacked", "a.zip", bomb("a.shp"), buildings, None, GIB + MIB, "over 1 GB"),
    Case(
        "zones",
        "a.geojson",
        text(lambda n: features(n, lambda k: {"zone": k})),
        zones,
        500,
        501,
        "limit is 500",
    ),
    Case(
        "directions of responses", "a.csv", text(directions), responses, 720, 721, "720 directions"
    ),
    Case(
        "rows of responses",
        "a.csv",
        text(places),
        responses,
        5_000_000,
        5_000_001,
        "5,000,000 rows",
        3,
        180,
    ),
    Case("responses as NetCDF", "a.nc", hollow, responses, None, 16 * GIB + 1, "over 16 GB"),
    Case(
        "saved model, unpacked",
        "a.model",
        bomb("facts.npy"),
        RainModel.load,
        None,
        2 * GIB + MIB,
        "over 2 GB",
    ),
    Case("files for init", "folder", many_files, drafted, 10_000, 10_001, "10,000 files"),
    Case(
        "news page",
        "a.html",
        repeated("<html>", "<p>Rain</p>"),
        lambda path: news(gas(hazard="rain"), path),
        None,
        MIB,
        "10 MB",
    ),
]


def attempt(number, path, answer):
    try:
        CASES[number].read(path)
        answer.send("read")
    except InputError as error:
        answer.send(f"refused: {error}")


def capped(number, path):
    """What came of reading the file, the seconds that it took and the peak memory in GB."""
    case, (heard, answer) = CASES[number], multiprocessing.Pipe(duplex=False)
    child = multiprocessing.Process(target=attempt, args=(number, path, answer))
    start, peak, outcome = time.monotonic(), 0.0, None
    child.start()
    while outcome is None:
        alive = child.is_alive()
        if heard.poll(0.02):
            outcome = heard.recv()
        elif not alive:
            outcome = "crashed"
        elif (
            peak := max(peak, psutil.Process(child.pid).memory_info().rss / GIB)
        ) > case.memory_gb:
            outcome = f"over {case.memory_gb} GB"
        elif time.monotonic() - start > case.seconds:
            outcome = f"over {case.seconds} s"
    child.kill()
    child.join()
    return outcome, time.monotonic() - start, peak


def main(words):
    failures = 0
    for number, case in enumerate(CASES):
        if words and not any(word in case.name for word in words):
            continue
        for size, wanted in ((case.within, "read"), (case.beyond, "refused")):
            if size is None:
                continue
            with tempfile.TemporaryDirectory() as folder:
                case.write(path := Path(folder, case.file), size)
                outcome, seconds, peak = capped(number, path)
            right = outcome.startswith(wanted) and (wanted == "read" or case.says in outcome)
            failures += not right
            verdict = wanted if right else f"FAILED, {outcome}"
            print(
                f"{case.name:42}{size:15,} {seconds:6.1f} s {peak:4.1f} GB  {verdict}", flush=True
            )
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
