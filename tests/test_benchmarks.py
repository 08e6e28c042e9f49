import re
import runpy
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from tocsin.cli import COMMANDS, main

FOLDER = Path(__file__).parents[1] / "benchmarks"


def test_every_command_has_a_row_whose_words_it_accepts(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    ran = set()
    for name in COMMANDS:
        module = import_module(f"tocsin.cli.{name}")
        monkeypatch.setattr(module, "run", lambda _, name=name: ran.add(name))
    for jobs in runpy.run_path(str(FOLDER / "jobs.py"))["PARTS"].values():
        for words in {job.words for job in jobs} - {"--help"}:
            assert main(words.split()) == 0
    assert ran == set(COMMANDS)


def test_a_row_is_measured():
    options = ["--only=rain", "--rows=init", "--sizes=small", "--no-compile"]
    said = subprocess.check_output([sys.executable, FOLDER / "run.py", *options], text=True)
    assert re.search(r"\| `init` \| .* 10 gauges \| [\d.]+ \([\d.]+\), [\d.]+ GB \|", said)
