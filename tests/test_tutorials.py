"""Runs each docs/tutorial-NAME.md from top to bottom, in an empty folder.

A function `files_NAME(folder)` in this module writes the example's files first, and
`check_NAME(folder)` may judge the results. Fenced blocks mean this:

    ```sh              each `tocsin` command must succeed; `cd` is obeyed, `pip` is passed over
    ```text            each line was printed by the block before; ... stands for any text
    ```python          is run
    ```csv file=PATH   (any language) is added to the end of that file, or with at=top to its start

Any other block is only shown.
"""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pad
import pandas as pd
import pytest
import shapely
import town

from tocsin.cli import main
from tocsin.rain.example import make_region
from tocsin.site import Frame

TUTORIALS = sorted((Path(__file__).parents[1] / "docs").glob("tutorial-*.md"))


def files_releases(folder):
    (logs := folder / "pad" / "logger").mkdir(parents=True)
    wind = pad.weather(8, turn_deg_h=150)
    gas = pad.quiet(wind) + pad.plume(wind, "A", 3, 2, 4) + pad.plume(wind, "B", 6, 5.5, 7)
    ends = pd.date_range("2025-06-02 23:01", periods=len(wind), freq="min", name="TIMESTAMP")
    own = {"RECORD": np.arange(len(wind)) + 1, "BattV_Min": 12.8}
    own |= {"WS_ms_S_WVT": wind["wind_speed_m_s"], "WindDir_D1_WVT": wind["wind_from_deg"].round()}
    table = pd.DataFrame(own).join(gas.add_suffix("_Avg")).set_axis(ends).round(2)
    for day, rows in table.groupby(ends.date):
        header, body = rows.to_csv().split("\n", 1)
        units = "TS,RN,Volts,meters/second,Deg" + ",ppm" * 8 + "\n,,Min,WVc,WVc" + ",Avg" * 8
        (logs / f"Pad_{day}.dat").write_text(f"TOA5,Pad,CR1000X\n{header}\n{units}\n{body}")
    equipment = pad.SOURCES.assign(id=["Tank", "Flare", "Separator"])
    with pd.ExcelWriter(folder / "pad" / "layout.xlsx") as book:
        for name, places in (("Masts", pad.SENSORS), ("Equipment", equipment)):
            lon, lat = Frame(-105.1, 40.6).to_lonlat(places["x_m"], places["y_m"])
            sheet = places.assign(lon=lon, lat=lat)[["id", "lon", "lat", "z_m"]]
            sheet.to_excel(book, sheet_name=name, index=False)


def check_releases(folder):
    events = pd.read_csv(folder / "results" / "events.csv")
    assert events[["source", "status"]].to_numpy().tolist() == [
        ["Tank", "located"],
        ["Flare", "planned"],
    ]
    assert np.abs(np.log2(events["rate_kg_h"] / [3, 6])).max() < 1


def files_network(folder):
    (plant := folder / "plant").mkdir()
    frame, features = Frame(11.25, 43.77), []
    for outline, height in town.BUILDINGS.to_numpy():
        ring = np.column_stack(
            frame.to_lonlat(*shapely.get_coordinates(shapely.from_wkt(outline)).T)
        )
        geometry = {"type": "Polygon", "coordinates": [ring.tolist()]}
        features.append({"type": "Feature", "geometry": geometry, "properties": {"height": height}})
    collection = {"type": "FeatureCollection", "features": features}
    (plant / "buildings.geojson").write_text(json.dumps(collection))
    lon, lat = frame.to_lonlat(np.array([-25, 0, 25]), np.array([0, -25, 0]))
    sources = {"source": ["Valves", "Pumps", "Loading"], "lon": lon, "lat": lat, "z_m": 1.5}
    pd.DataFrame(sources).to_csv(plant / "sources.csv", index=False)
    rng, hours = (
        np.random.default_rng(0),
        pd.date_range("2024", periods=8784, freq="h", name="time"),
    )
    wind = {
        "wind_speed_m_s": 4 * rng.weibull(2, 8784),
        "wind_from_deg": rng.normal(240, 70, 8784) % 360,
    }
    pd.DataFrame(wind, hours).round(1).to_csv(plant / "airport.csv")


def check_network(folder):
    first, second = (pd.read_csv(folder / name / "sensors.csv") for name in ("plan", "more"))
    assert list(second["id"][second["kept"]]) == list(first["id"])
    assert len(second) == len(first) + 2


def files_rain(folder):
    (exports := folder / "region" / "exports").mkdir(parents=True)
    tables = make_region(0)
    for number, gauge in enumerate(tables["sensors"][:6].itertuples(), 1):
        code, rain = f"TOS{number:08}", tables["readings"][gauge.id]
        rows = pd.DataFrame(
            {"Precipitazione [mm]": rain, "Tipo Dato": rain.isna().map("V@".__getitem__)}
        )
        rows.index = pd.DatetimeIndex(rows.index).strftime("%d/%m/%Y").rename("gg/mm/aaaa")
        block = f'"Stazione";"{gauge.id}"\n"Codice";"{code}"\n'
        block += f'"WGS84 [°]";"Lat";{gauge.lat};"Lon";{gauge.lon}\n\n'
        text = block + rows.to_csv(sep=";", decimal=",")
        (exports / f"prec_{code}.csv").write_text(text, encoding="latin-1")
    events = tables["emergencies"].drop_duplicates("time")
    towns = np.array(["Pescia", "Prato", "Marliana", "Vernio"])
    town = towns[(events["lon"] > 11).to_numpy() + 2 * (events["lat"] > 44).to_numpy()]
    words = events["kind"].map({"flood": "Strade allagate a ", "landslide": "Frana a "})
    news = pd.DataFrame({"published": events["time"], "title": words + town})
    news.to_csv(folder / "region" / "headlines.csv", index=False)


def check_rain(folder):
    warnings = pd.read_csv(folder / "warnings" / "warnings.csv").query("zone == 'all'")
    rain = make_region(0)["readings"].iloc[-31:, :6].mean(axis=1).to_numpy()
    assert len(warnings) == 31
    assert warnings["probability"].iloc[rain.argmax()] > 3 * warnings["probability"].median()


@pytest.mark.parametrize("path", TUTORIALS, ids=lambda path: path.stem)
def test_tutorial(path, tmp_path, monkeypatch, capsys):
    name = path.stem.removeprefix("tutorial-").replace("-", "_")
    globals().get(f"files_{name}", id)(tmp_path)
    monkeypatch.chdir(tmp_path)
    printed, commands, variables = "", 0, {}
    blocks = re.findall(r"(?ms)^```(\w*)([^\n]*)\n(.*?)^```$", path.read_text(encoding="utf-8"))
    for language, rest, body in blocks:
        if file := re.search(r"file=(\S+)", rest):
            (target := Path(file[1])).parent.mkdir(parents=True, exist_ok=True)
            old = target.read_text(encoding="utf-8") if target.exists() else ""
            target.write_text(body + old if "at=top" in rest else old + body, encoding="utf-8")
        elif language == "text":
            for line in body.splitlines():
                pattern = ".*".join(map(re.escape, line.strip().split("...")))
                assert re.search(pattern, printed), f"{line!r} is not in:\n{printed}"
        elif language == "python":
            exec(body, variables)
            printed = capsys.readouterr().out
        elif language == "sh":
            for line in body.replace("\\\n", " ").splitlines():
                program, *arguments = shlex.split(line, comments=True) or ["pip"]
                assert program in ("tocsin", "cd", "pip"), f"{line!r} cannot be run"
                if program == "cd":
                    monkeypatch.chdir(*arguments)
                elif program == "tocsin":
                    assert main(arguments) == 0, f"{line!r}: {capsys.readouterr().err}"
                    commands += 1
            printed = capsys.readouterr().out
    assert commands
    globals().get(f"check_{name}", id)(tmp_path)
