"""Say what was understood from each file, and what looks wrong."""

from argparse import ArgumentParser, Namespace

import tocsin
from tocsin.cli import common


def add_arguments(parser: ArgumentParser) -> None:
    common.add_site(parser)
    common.add_out(parser, None)


def run(arguments: Namespace) -> None:
    from tocsin.readings.output import write_text

    site = tocsin.Site.load(arguments.site)
    paths = common.outputs(arguments.out, ["check.txt"], site.inputs) if arguments.out else []
    lines = tocsin.check(site)
    for path in paths:
        write_text(path, "\n".join(lines) + "\n")
    common.say(*lines)
