"""Find gas releases (when, where, how much and how sure), or give rain warnings."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path

import tocsin
from tocsin.cli import common

FILES = {
    "release": ("events.csv", "events.geojson", "report.html"),
    "rain": ("warnings.csv", "report.html"),
}
LISTED = 30


def add_arguments(parser: ArgumentParser) -> None:
    common.add_site(parser)
    parser.add_argument("--since", metavar="T", help="the first date or time")
    parser.add_argument("--until", metavar="T", help="the last date or time; a date is included")
    text = "rain: also warn of each kind of emergency"
    parser.add_argument("--by-kind", action="store_true", help=text)
    common.add_detection(parser)
    common.add_out(parser)


def run(arguments: Namespace) -> None:
    site = tocsin.Site.load(arguments.site)
    paths = outputs(site, arguments.out, [arguments.model])
    own = {name: getattr(arguments, name) for name in ("since", "until", "by_kind")}
    write(tocsin.detect(site, **own, **common.detection(arguments)), paths)


def outputs(site: "tocsin.Site", folder: Path, inputs: Iterable[Path | None] = ()) -> list[Path]:
    return common.outputs(folder, FILES[site.settings.hazard], [*site.inputs, *inputs])


def write(result: "tocsin.Events | tocsin.Warnings", paths: list[Path]) -> None:
    from tocsin.readings.output import write_all
    from tocsin.report import prose, rain_prose
    from tocsin.report.pages import page_of

    table, others = result.to_dataframe(), {paths[-1]: page_of(result)}
    if isinstance(result, tocsin.Warnings):
        if result.network.calendar.daily:
            table["time"] = table["time"].dt.date
        lines = [rain_prose.headline(result), *rain_prose.latest_lines(result)]
        lines += rain_prose.cautions(result)
    else:
        others[paths[1]] = result.to_geojson()
        found = prose.event_lines(result)
        if len(found) > LISTED:
            found[LISTED:] = [f"... and {len(found) - LISTED} more in {paths[0]}"]
        lines = [prose.headline(result), *(f"  {line}" for line in found), *prose.cautions(result)]
    write_all({paths[0]: table, **others})
    common.say(*lines, f"Report: {paths[-1]}")
