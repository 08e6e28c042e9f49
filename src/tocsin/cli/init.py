"""Draft a site file from a folder of your files, and ask for what they cannot say."""

import shlex
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from tocsin.cli import common
from tocsin.errors import InputError

ANSWERS = {
    "hazard": "release or rain",
    "name": "of the site or region",
    "unit": "of the readings, such as ppm or mm",
    "gas": "a name, a formula or a molar mass in g/mol",
    "timezone": "such as Europe/Rome; a fixed offset as --timezone=-05:00",
    "wind_height": "of the anemometer, in m",
    "wind_unit": "of the wind's speed: m/s, km/h, mph or knots",
    "stamp": "start or end: what a time in the readings marks",
    "wind_stamp": "the same for the wind",
    "day_ends": "when a daily total of rain ends, such as 09:00 or 24:00",
    "counter": "yes if the rain is a running total",
    "since": "the first date of the record of emergencies",
    "until": "its last date",
    "encoding": "of the files that are not UTF-8, such as cp1252",
    "date_order": "dmy, mdy or ymd, where no row shows it",
    "decimal": "the decimal mark, where no cell shows it",
    "crs": "of map coordinates, such as EPSG:32632",
    "buildings_height": "the field that holds the heights",
    "buildings_height_unit": "m or ft",
    "buildings_layer": "the layer that holds the buildings",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="where your files are")
    text = "what a file or pattern is, such as masts.csv=sensors or 'old/*=none'; may be repeated"
    parser.add_argument(
        "--use", type=_use, action="append", default=[], metavar="FILE=ROLE", help=text
    )
    text = "the folder for site.toml (default: FOLDER)"
    parser.add_argument("--out", type=Path, metavar="DIR", help=text)
    answers = parser.add_argument_group(
        "answers", "On a terminal, those that are needed are asked."
    )
    for name, text in ANSWERS.items():
        answers.add_argument(f"--{name.replace('_', '-')}", metavar="X", help=text)


def run(arguments: Namespace) -> None:
    from tocsin.site.draft import init

    draft = init(
        arguments.folder,
        out=arguments.out,
        use=dict(arguments.use),
        ask=_ask if sys.stdin and sys.stdin.isatty() else None,
        **{name: getattr(arguments, name) for name in ANSWERS},
    )
    common.say(*draft.lines)
    if draft.problem:
        raise InputError(f"{draft.path} is written, but cannot be used yet. {draft.problem}")
    common.say(f"Site file: {draft.path}", f"Next: tocsin check {shlex.quote(str(draft.path))}")


def _use(text: str) -> tuple[str, str]:
    name, _, role = text.rpartition("=")
    if not name:
        raise ArgumentTypeError("use FILE=ROLE")
    return name, role


def _ask(question: str) -> str:
    common.say(question)
    try:
        return input("> ")
    except EOFError:
        raise InputError("A question was left open, so nothing is written.") from None
