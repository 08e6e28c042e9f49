import gzip
import re

import numpy as np
import pandas as pd
import pytest

from tocsin.errors import InputError
from tocsin.site import Site
from tocsin.site.draft import init

NAN = np.nan
SIR = (
    '"Stazione";"Città {0}"\n"Codice";"TOS0000000{0}"\n"GB [m]";"E";1600000;"N";4800000\n'
    '"WGS84 [°]";"Lat";43.{0};"Lon";11.{0}\n\n;;;Note\n'
    '"gg/mm/aaaa";"Precipitazione [mm]";"Tipo Dato"\n'
    "01/02/2020;1,{0};V\n02/02/2020;0,0;@\n03/02/2020;7;I\n"
)
# Days of February 2021: element, tenths of mm, measurement flag and quality flag.
GHCN = {
    1: [("PRCP", 125, "", ""), ("TMAX", 210, "", "")],
    2: [("PRCP", 0, "T", "")],
    3: [("PRCP", 4000, "", "G")],
    4: [("PRCP", 0, "P", "")],
    5: [("PRCP", 0, "", "")],
    6: [("MDPR", 300, "", ""), ("DAPR", 2, "", "")],
    7: [("PRCP", 3, "", "")],
}
STATION = "XX000012345"


def site_of(folder, files, pattern="*", unit="mm", encoding="utf-8", **keys):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        content = text.encode(encoding)
        (folder / name).write_bytes(gzip.compress(content) if ".gz" in name else content)
    return Site.build(hazard="rain", readings={"file": folder / pattern, "unit": unit}, **keys)


def ghcn_months():
    for element in ("TMAX", "PRCP", "MDPR", "DAPR"):
        found = {day: row[1:] for day, rows in GHCN.items() for row in rows if row[0] == element}
        yield element, [found.get(day, (-9999, "", "")) for day in range(1, 32)]


def fixed_width():
    return "".join(
        f"{STATION}202102{element}" + "".join(f"{v:5}{m:1}{q:1} " for v, m, q in days) + "\n"
        for element, days in ghcn_months()
    )


def by_month():
    names = [f"{n}{day}" for day in range(1, 32) for n in ("VALUE", "MFLAG", "QFLAG", "SFLAG")]
    return f"id,year,month,element,{','.join(names)}\n" + "".join(
        f"{STATION},2021,2,{element}," + ",".join(f"{v},{m},{q},E" for v, m, q in days) + "\n"
        for element, days in ghcn_months()
    )


def by_station():
    rows = [(day, *row) for day, rows in GHCN.items() for row in rows]
    return "".join(f"{STATION},2021020{d},{e},{v},{m},{q},E,\n" for d, e, v, m, q in rows)


def by_day(first=("DATE", "LATITUDE"), scale=1):
    rows = []
    for day, found in GHCN.items():
        cells = {"DATE": f"2021-02-0{day}", "LATITUDE": 1.5, "NAME": "Here, XX"}
        rows.append({"STATION": STATION} | {name: cells[name] for name in first})
        for element, value, mflag, qflag in found:
            value /= 1 if element == "DAPR" else scale
            rows[-1] |= {element: f"{value:5g}", f"{element}_ATTRIBUTES": f"{mflag},{qflag},E"}
    return pd.DataFrame(rows).to_csv(index=False, quoting=1)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.dly", fixed_width()),
        ("a.dly", by_month()),
        ("a.csv.gz", by_station()),
        ("a.csv", "ID,DATE,ELEMENT,DATA_VALUE,M_FLAG,Q_FLAG,S_FLAG,OBS_TIME\n" + by_station()),
        ("a.csv", by_day()),
        ("a.csv", by_day(("NAME", "DATE"), scale=10)),
        ("a.csv", "sep=,\nDaily data\n" + re.sub(r"2021-02-0(.)", r"\1 Feb 2021", by_day())),
        ("a.csv", by_station().replace(",", ";").replace("PRCP", "prcp")),
        ("a.csv", "Daily PRCP, from NOAA,,,\n\n" + by_station()),
        ("a.dly", "Daily values for PRCP\n" + fixed_width()),
    ],
    ids=[
        *("fixed", "months", "station", "header", "archive", "order", "titled", "resaved"),
        *("station under a title", "fixed under a title"),
    ],
)
def test_each_form_of_ghcn(tmp_path, name, text):
    rain = site_of(tmp_path, {name: text}).readings.to_dataframe()[STATION]
    expected = [12.5, 0, NAN, NAN, NAN, NAN, 0.3]
    np.testing.assert_allclose(rain["2021-02-01":"2021-02-07"], expected, rtol=1e-6)
    assert rain.count() == 3


def test_of_the_worlds_stations_only_those_with_readings_are_placed(tmp_path):
    places = {"AA000000001": (-33.9, -170.5), STATION: (44.25, 9.125), "ZZ000000001": (1, 100)}
    stations = "".join(
        f"{id} {lat:8.4f} {lon:9.4f} {12:6.1f}    {'HILL TOP':30} GSN\n"
        for id, (lat, lon) in places.items()
    )
    files = {"a.dly": fixed_width(), "ghcnd-stations.txt": stations}
    site_of(tmp_path, files, "*.dly")
    site = Site.load(init(tmp_path, timezone="UTC", day_ends="24:00").path)
    assert list(site.sensors.index) == list(site.readings.gauges) == [STATION]
    assert (site.frame.lat, site.frame.lon) == pytest.approx(places[STATION])


@pytest.mark.parametrize(
    ("text", "unit", "message"),
    [
        (fixed_width()[:400], "mm", "damaged"),
        (fixed_width()[:270], "mm", "no precipitation"),
        (fixed_width(), "in", "says mm"),
        (by_day(("NAME", "DATE")), "mm", "only whole numbers.*tenths"),
        (by_month().replace("-9999", "-9.999"), "mm", "line 3: .* whole tenths"),
        ("Dia,Hora,HBV,15 min\n13/02/2016,00:15:00,sim,0.2\n", "mm", "should be HBV"),
    ],
    ids=["cut", "dry", "unit", "reordered", "grouped", "summer"],
)
def test_refusals(tmp_path, text, unit, message):
    with pytest.raises(InputError, match=message):
        site_of(tmp_path, {"a.dly": text}, unit=unit).describe()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1"])
def test_sir_exports_give_ids_flags_and_positions(tmp_path, encoding):
    site = site_of(tmp_path, {f"{n}.csv": SIR.format(n) for n in (1, 2)}, encoding=encoding)
    rain = site.readings.to_dataframe()
    assert list(rain) == list(site.sensors.index) == ["TOS00000001", "TOS00000002"]
    np.testing.assert_allclose(rain.loc["2020-02"], [[1.1, 1.2], [NAN, NAN], [7, 7]], rtol=1e-6)
    assert "Values that SIR marks as uncertain, kept: 2." in site.readings.notes
    np.testing.assert_allclose(site.frame.to_lonlat(*site.sensors.iloc[1]), [11.2, 43.2])


@pytest.mark.parametrize(
    ("names", "listed", "title"),
    [
        (["P1.csv", "P1 alta.csv"], False, ""),
        (["P1/rain.csv", "P1 alta/rain.csv"], False, ""),
        (["export_p1_2020.csv", "export_p1_alta_2020.csv"], True, ""),
        (["x.csv", "y.csv"], False, "# Station: {}\n"),
    ],
)
def test_files_of_one_gauge_are_named_by_title_file_or_folder(tmp_path, names, listed, title):
    ids = ["P1", "P1 alta"]
    files = {
        name: f"{title.format(ids[n])}date,Rainfall (mm),temp\n2020-01-01,{n},9\n2020-01-02,5,9\n"
        for n, name in enumerate(names)
    }
    sensors = pd.DataFrame({"id": ids, "x_m": [0, 900], "y_m": 0}) if listed else None
    rain = site_of(tmp_path, files, "**/*.csv", sensors=sensors).readings.to_dataframe()
    assert rain.to_dict("list") == {"P1": [0, 5], "P1 alta": [1, 5]}


def published(data, name, **keys):
    readings = {"file": data / "gauge-exports" / name, "unit": "mm"}
    return Site.build(hazard="rain", readings=readings, **keys)


def test_published_sir_files(data):
    site = published(data, "sir_*TOS*.csv", sensors=data / "gauge-exports/sir_stazioni.csv")
    rain = site.readings.to_dataframe()
    assert len(site.sensors) == 450
    assert rain.count().to_dict() == {"TOS01000991": 30, "TOS19000077": 954}
    assert rain.loc["2017-01-03", "TOS19000077"] == pytest.approx(16.8)


def test_published_ghcn_file(data):
    rain = published(data, "ghcn_*").readings.to_dataframe()["AGE00147704"]
    assert rain["1909-12-08":"1909-12-10"].tolist() == pytest.approx([25, 7.6, 13.2])


@pytest.mark.parametrize("timezone", ["America/Sao_Paulo", "Etc/GMT+3", None])
def test_published_alerta_rio_file_agrees_with_its_own_hourly_column(data, timezone):
    rain = published(data, "alertario_*", timezone=timezone).readings.to_dataframe()["vidigal"]
    hourly = pd.read_csv(next((data / "gauge-exports").glob("alertario_*")))["01 h"][::4]
    np.testing.assert_allclose(rain[1:-1], hourly[1:], atol=1e-4)
    assert rain.index[1] == pd.Timestamp("2016-02-01 00:00-02:00")
