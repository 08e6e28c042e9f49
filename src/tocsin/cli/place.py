"""Choose where sensors go, and say how many are needed and what they will still miss."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import tocsin
from tocsin.cli import common

FILES = ("sensors.csv", "sensors.geojson", "curve.csv", "report.html")


def add_arguments(parser: ArgumentParser) -> None:
    common.add_site(parser)
    parser.add_argument("--count", type=int, metavar="K", help="how many new sensors")
    parser.add_argument("--budget", type=float, metavar="COST", help="the most that they may cost")
    text = "default (detect and locate), coverage or radius-margin"
    parser.add_argument("--method", type=str.lower, metavar="M", help=text)
    text = "for coverage: share (of releases seen, the default) or time (to detection)"
    parser.add_argument("--objective", type=str.lower, metavar="O", help=text)
    text = "file, fence, streets or grid (default: the first of these that the site has)"
    parser.add_argument("--along", type=str.lower, metavar="LAYOUT", help=text)
    parser.add_argument("--keep", action="store_true", help="add to the site's own sensors")
    parser.add_argument("--redundant", action="store_true", help="plan for the loss of any one")
    common.add_dispersion(parser)
    common.add_seed(parser)
    common.add_out(parser)


def run(arguments: Namespace) -> None:
    site = tocsin.Site.load(arguments.site)
    paths = common.outputs(arguments.out, FILES, site.inputs)
    names = "count", "budget", "method", "objective", "along", "keep", "redundant", "seed"
    own = {name: getattr(arguments, name) for name in names}
    write(tocsin.place(site, **own, **common.dispersion(arguments)), paths)


def write(placement: "tocsin.Placement", paths: list[Path]) -> None:
    from tocsin.readings.output import write_all
    from tocsin.report import placement_prose as prose
    from tocsin.report.pages import page_of

    sensors, points, curve, report = paths
    tables = {sensors: placement.to_dataframe(), curve: placement.curve.round(4)}
    write_all({**tables, points: placement.to_geojson(), report: page_of(placement)})
    lines = *prose.findings(placement), *prose.assumptions(placement), *prose.cautions(placement)
    common.say(*lines, f"Sensors: {sensors}", f"Report: {report}")
