"""Turn news items into a record of emergencies."""

from argparse import ArgumentParser, Namespace

import tocsin
from tocsin.cli import common

FILES = ("emergencies.csv", "review.csv", "items.csv")


def add_arguments(parser: ArgumentParser) -> None:
    common.add_site(parser)
    text = "a feed or page (file or URL), a folder of them, a table of headlines or URLs, or gdelt"
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help=text)
    parser.add_argument("--since", metavar="T", help="the first date of events")
    parser.add_argument("--until", metavar="T", help="the last date of events")
    common.add_out(parser)


def run(arguments: Namespace) -> None:
    from tocsin.readings.output import write_all
    from tocsin.readings.tables import paths_of

    site = tocsin.Site.load(arguments.site)
    inputs = [*site.inputs, *(path for source in arguments.sources for path in paths_of(source))]
    paths = common.outputs(arguments.out, FILES, inputs)
    found = tocsin.news(
        site, arguments.sources, since=arguments.since, until=arguments.until, progress=True
    )
    write_all(dict(zip(paths, (found.emergencies, found.review, found.items), strict=True)))
    left_out = found.items["reason"][found.items["verdict"] == "left out"].value_counts()
    common.say(
        f"Items: {len(found.items):,}, in {paths[2]}",
        *(f"  Left out, {reason}: {count:,}" for reason, count in left_out.items()),
        *found.notes,
        f"To review: {len(found.review):,}, in {paths[1]}",
        f"Emergencies: {len(found.emergencies):,}, in {paths[0]}",
    )
