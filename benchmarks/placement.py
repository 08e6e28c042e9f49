"""Scenarios and placement, once the responses are cached."""

import sys
import tempfile
from pathlib import Path

from timing import best_of, command

import tocsin
from tocsin.dispersion.workers import Workers
from tocsin.release.example import write_example
from tocsin.site.city import intersections
from tocsin.studies.release.city import City

sys.path.insert(0, str(Path(__file__).parents[1] / "validation"))
from downtown import downtown


def timed(label, function, *args, repeats=1, **kwargs):
    print(f"{label}: {best_of(repeats, function, *args, **kwargs)[0]:.2f} s", flush=True)


if __name__ == "__main__":
    city = City(5.0, None, None, Workers()).site
    timed(
        "100,000 scenarios, 25 x 180 readings each",
        lambda: tocsin.scenarios(city, 100_000).readings().shape,
    )
    keys = dict(city.settings) | {"candidates": intersections()}
    timed(
        "radius-margin, the paper's city",
        tocsin.place,
        tocsin.Site.build(**keys),
        5,
        method="radius-margin",
    )
    town = downtown()
    tocsin.place(town, 1, progress=True)
    for method in ("default", "coverage", "radius-margin"):
        timed(f"{method}, 20 of 1,000", tocsin.place, town, 20, method=method, warm=False)
    with tempfile.TemporaryDirectory() as folder:
        pad = write_example(Path(folder, "pad"), 0)
        timed("A well pad, 8 sensors", tocsin.place, tocsin.Site.load(pad), 8)
        command("  by command", "place", pad, "--count", 8, "--out", Path(folder, "out"))
        for method in ("svm", "bayes"):
            timed(f"Its {method} model", tocsin.train, tocsin.Site.load(pad), method=method)
            model = Path(folder, "model")
            command("  by command", "train", pad, "--method", method, "--out", model)
            command(
                "  detect with it", "detect", pad, "--model", model, "--out", Path(folder, "out")
            )
