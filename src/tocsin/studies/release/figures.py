"""The paper's five figures, and one of the hard test."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import shapely
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from tocsin.studies.release.city import INTERVAL_S, ROWS, SOURCES
from tocsin.studies.release.plan import LARGE, MILD, SENSORS
from tocsin.studies.release.protocol import CROSSINGS

if TYPE_CHECKING:
    from tocsin.studies.release.study import ReleaseStudy

SIMULATORS = ("particles", "lattice")
NOISES = {MILD: "mild", LARGE: "large"}
COLOURS = {
    **dict.fromkeys(("svm", "svm-max", "one-class", "one-class-max", "particles"), "#c2410c"),
    **dict.fromkeys(("svm-mean", "one-class-mean", "lattice"), "#2563a8"),
    **dict.fromkeys(("markov", "threshold"), "#7e22ce"),
    **dict.fromkeys(("bayes", "matched"), "#15803d"),
    **dict.fromkeys(("svm, helped", "one-class, helped"), "#b8860b"),
    "bayes with wind": "#0e9aa7",
}


def city(study: "ReleaseStudy") -> Figure:
    figure, (axes,) = _panels(1, (5.6, 4.8))
    buildings = study.site.buildings
    outlines = [shapely.get_coordinates(block) for block in buildings.footprints]
    blocks = PolyCollection(outlines, array=buildings.heights_m, cmap="Greys", clim=(0, 90))
    figure.colorbar(axes.add_collection(blocks), label="Height, m")
    axes.plot("x_m", "y_m", "o", data=CROSSINGS, color="#2563a8", markersize=4)
    axes.plot("x_m", "y_m", "x", data=CROSSINGS.loc[list(SOURCES)], color="#c2410c", ms=13, mew=3)
    for name, (x, y, _) in CROSSINGS.iterrows():
        axes.annotate(str(name), (x + 9, y + 9), fontsize=8)
    axes.set(aspect="equal", xlabel="x, m", ylabel="y, m")
    return figure


def profiles(study: "ReleaseStudy") -> Figure:
    figure, (axes,) = _panels(1, (5.6, 4.8))
    for simulator, gas in study.downwind.items():
        share = 100 * gas / max(gas.sum(), 1e-30)
        axes.plot(
            (np.arange(ROWS) + 0.5) * INTERVAL_S,
            share,
            color=COLOURS[str(simulator)],
            label=simulator,
        )
    axes.set(xlabel="Time, s", ylabel="% of all that the sensor reads")
    axes.legend(frameon=False)
    return figure


def localization(study: "ReleaseStudy") -> Figure:
    return _by_count(study.localization, "accuracy", "Right source, %")


def detection(study: "ReleaseStudy") -> Figure:
    return _by_count(study.detection, "detected", "Releases detected, %")


def noise(study: "ReleaseStudy") -> Figure:
    figure, panels = _panels(2, (12, 3.8))
    table = study.localization[study.localization["sensors"] == SENSORS]
    for axes, simulator in zip(panels, SIMULATORS, strict=True):
        _lines(axes, table[table["simulator"] == simulator], "noise", "accuracy")
        axes.set(title=simulator, xscale="log", xlabel="Noise, over the mild one")
    return _keyed(figure, panels, "Right source, %")


def hard(study: "ReleaseStudy") -> Figure:
    figure, panels = _panels(2, (12, 3.8))
    parts = {"Wrong source": study.hard_localization, "Missed": study.hard_detection}
    for axes, (title, table) in zip(panels, parts.items(), strict=True):
        _lines(axes, table, "noise", "errors")
        for shift, (method, rows) in enumerate(table.groupby("method", sort=False)):
            ends = 100 * rows["errors_low"], 100 * rows["errors_high"]
            axes.vlines(rows["noise"] * 1.04**shift, *ends, color=COLOURS[str(method)], alpha=0.5)
        axes.set(title=title, xscale="log", xlabel="Noise, over the mild one")
        axes.legend(frameon=False)
    panels[0].set_ylabel("% of releases")
    return figure


def _by_count(table: pd.DataFrame, measure: str, label: str) -> Figure:
    figure, panels = _panels(4, (12, 3.6))
    cases = [(simulator, level) for simulator in SIMULATORS for level in NOISES]
    for axes, (simulator, level) in zip(panels, cases, strict=True):
        rows = table[(table["simulator"] == simulator) & (table["noise"] == level)]
        _lines(axes, rows, "sensors", measure)
        axes.set(
            title=f"{simulator}, {NOISES[level]} noise", xlabel="Sensors", xticks=[1, 5, 13, 25]
        )
        axes.set_xlim(0, rows["sensors"].max() + 1)
    return _keyed(figure, panels, label)


def _panels(count: int, size: tuple[float, float]) -> tuple[Figure, list[Any]]:
    figure = Figure(size, layout="constrained")
    panels = list(figure.subplots(1, count, sharey=True, squeeze=False)[0])
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _lines(axes: Any, table: pd.DataFrame, x: str, y: str) -> None:
    for method, rows in table.groupby("method", sort=False):
        axes.plot(rows[x], 100 * rows[y], ".-", color=COLOURS[str(method)], label=method, lw=1.2)
    axes.set_ylim(-2, 102)


def _keyed(figure: Figure, panels: list[Any], label: str) -> Figure:
    panels[0].set_ylabel(label)
    keys = panels[0].get_legend_handles_labels()
    figure.legend(*keys, loc="outside lower center", ncols=len(keys[0]), frameon=False)
    return figure
