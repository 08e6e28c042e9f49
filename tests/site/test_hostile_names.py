"""Names and headlines that a spreadsheet or a browser would run stay text in the results."""

import csv
import json

import pad
import pandas as pd
import pytest

from tocsin.cli import main
from tocsin.readings.tables import read_table

NAME = '=1+1;@A1",</script><img src=x>{{7*7}}'


def run(folder, site, *command):
    (folder / "site.toml").write_text(f"name = {json.dumps(NAME)}\n{site}")
    assert main([command[0], str(folder / "site.toml"), *command[1:], f"--out={folder}/out"]) == 0
    for page in (folder / "out").glob("*.html"):
        assert "<img src=x" not in (text := page.read_text(encoding="utf-8"))
        assert "{{7*7}}" in text
    for table in (folder / "out").glob("*.csv"):
        for separator in ",;":
            rows = csv.reader(table.read_text(encoding="utf-8").splitlines(), delimiter=separator)
            assert not [cell for row in rows for cell in row if cell.startswith(("=", "@"))]


@pytest.mark.parametrize(
    ("command", "table"),
    [(["detect"], "events.csv"), (["simulate", f"--source={NAME}", "--rate=1"], "readings.csv")],
)
def test_sensors_and_sources(tmp_path, command, table):
    wind = pad.weather(4, turn_deg_h=150)
    readings = pad.quiet(wind) + pad.plume(wind, "A", 3, 2, 4)
    readings.rename(columns={"E": NAME}).join(wind).to_csv(tmp_path / "log.csv")
    pad.SENSORS.replace("E", NAME).to_csv(tmp_path / "sensors.csv", index=False)
    pad.SOURCES.replace("A", NAME).to_csv(tmp_path / "sources.csv", index=False)
    site = """hazard = "release"
        sensors = "sensors.csv"
        sources = "sources.csv"
        readings = { file = "log.csv", unit = "mg/m3" }
        wind = { file = "log.csv", height_m = 2 }"""
    run(tmp_path, site, *command)
    written = read_table(tmp_path / "out" / table, ["time", "id"])
    assert NAME in (*written.columns, *written.text(written.find("source")))


def test_headlines(tmp_path):
    title = '=HYPERLINK("x") Frana a Barga;@A1'
    items = pd.DataFrame({"published": ["2024-05-14"], "title": title, "source": NAME})
    items.to_csv(tmp_path / "news.csv", index=False)
    site = 'hazard = "rain"\ntimezone = "UTC"\nnews = { fetch = false, region = ["Tuscany"] }'
    run(tmp_path, site, "news", str(tmp_path / "news.csv"))
    assert read_table(tmp_path / "out" / "emergencies.csv", ["time"]).text("title") == [title]
