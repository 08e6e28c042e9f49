import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyproj
import pytest

import tocsin
from tocsin.cli import main


def run(*arguments):
    return main([str(argument) for argument in arguments])


def test_the_demo_finds_what_it_hid(tmp_path, capsys):
    assert run("demo", "--out", tmp_path) == 0
    out, said = tmp_path / "well-pad" / "out", capsys.readouterr().out
    assert f"Report: {out / 'report.html'}" in said
    assert "Sensor SW: stuck" in said
    placed = pd.read_csv(tmp_path / "city-plan" / "out" / "sensors.csv")
    assert list(pd.read_csv(tmp_path / "city" / "readings.csv"))[1:] == list(placed.id)
    leaks, true = (pd.read_csv(tmp_path / "city" / n) for n in ("out/events.csv", "truth.csv"))
    assert list(leaks.status) == ["located"] * len(true)
    assert (np.hypot(leaks.x_m - true.x_m, leaks.y_m - true.y_m) < 55).all()  # half a block
    events = pd.read_csv(out / "events.csv")
    assert list(events.status) == ["located", "located", "unlisted", "planned"]
    assert list(events.source.fillna("")) == ["Wellhead", "Compressor", "", "Tanks"]
    assert events.start.str.endswith("+00:00").all()

    features = json.loads((out / "events.geojson").read_text())["features"]
    lon, lat = features[0]["geometry"]["coordinates"]
    bearing, _, metres = pyproj.Geod(ellps="WGS84").inv(-102.5, 32, lon, lat)
    assert (bearing, metres) == pytest.approx((-67.2, 41.2), abs=0.1)  # to x -38, y 16
    assert features[2]["properties"]["source"] is None


def test_the_demo_leaves_other_files_alone(tmp_path, capsys):
    (tmp_path / "city-plan").mkdir()
    (tmp_path / "city-plan" / "rose.csv").write_text("mine")
    assert run("demo", "--out", tmp_path) == 2
    assert (tmp_path / "city-plan" / "rose.csv").read_text() == "mine"


def test_a_quiet_period_gives_empty_tables(example, tmp_path, capsys):
    assert run("detect", example, "--until", "2025-06-02 05:00", "--out", tmp_path) == 0
    assert capsys.readouterr().out.startswith("No events from 2025-06-02 00:00 to 2025-06-02 05:00")
    assert "rate_kg_h" in pd.read_csv(tmp_path / "events.csv")
    assert json.loads((tmp_path / "events.geojson").read_text())["features"] == []


def test_check(example, capsys):
    assert run("check", example) == 0
    said = capsys.readouterr().out
    assert "8 sensors in ppm" in said
    assert "SW: stuck" in said


def test_evaluate(example, tmp_path):
    assert run("evaluate", example, "--test-since", "2025-06-03", "--out", tmp_path) == 0
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert (scores["releases"], scores["detected"], scores["false_events"]) == (1, 1, 0)
    assert scores["by_release"][0]["position_error_m"] < 10


def test_what_simulate_writes_is_read_back(example, tmp_path):
    release = ["--source=tanks", "--rate=5", "--start=2025-06-02T08:00", "--duration", "14400"]
    assert run("simulate", example, *release, "--noise", 0.05, "--out", tmp_path) == 0
    (event,) = tocsin.detect(tocsin.Site.load(example, readings=tmp_path / "readings.csv"))
    assert event.findings[0].source == "Tanks"
    assert event.findings[0].rate_kg_h == pytest.approx(5, rel=0.3)


def test_an_input_is_never_overwritten(example, tmp_path, capsys):
    folder = shutil.copytree(example.parent, tmp_path / "site")
    before = (folder / "readings.csv").read_bytes()
    assert run("simulate", folder / "site.toml", "--source=Tanks", "--rate=1", "--out", folder) == 2
    assert "one of the inputs" in capsys.readouterr().err
    assert (folder / "readings.csv").read_bytes() == before


def test_a_failure_in_writing_leaves_the_earlier_results(example, tmp_path):
    (tmp_path / "events.csv").write_text("earlier")
    (tmp_path / "events.geojson").mkdir()
    assert run("detect", example, "--until", "2025-06-02 05:00", "--out", tmp_path) == 2
    assert (tmp_path / "events.csv").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["events.csv", "events.geojson"]


@pytest.mark.parametrize(
    "arguments",
    [["--since", "soon"], ["--dispersion", "magic"], ["--seed", "-1"], ["--out", __file__]],
)
def test_bad_input_is_one_line_and_status_2(example, arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        sys.exit(run("detect", example, *arguments))
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_a_closed_pipe_ends_a_command_quietly(example, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "tocsin", "check", example, "--out", tmp_path]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")
    assert "SW: stuck" in (tmp_path / "check.txt").read_text()


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "tocsin", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "detect" in result.stdout
    assert "numpy" not in result.stderr


def test_the_readme_example_runs(example, tmp_path, monkeypatch):
    shutil.copytree(example.parent, tmp_path / "demo" / "well-pad")
    monkeypatch.chdir(tmp_path)
    readme = (Path(__file__).parents[1] / "README.md").read_text()
    exec(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1])
    assert (tmp_path / "report.html").stat().st_size > 100_000
