"""Run a release through the site's wind record, and write what the sensors would read."""

from argparse import ArgumentParser, Namespace

import tocsin
from tocsin.cli import common


def add_arguments(parser: ArgumentParser) -> None:
    common.add_site(parser)
    parser.add_argument("--source", required=True, metavar="ID", help="a listed source")
    size = parser.add_mutually_exclusive_group(required=True)
    size.add_argument("--rate", type=float, metavar="KG_H", help="in kg/h")
    size.add_argument("--mass", type=float, metavar="KG", help="in kg, spread over the duration")
    parser.add_argument("--start", metavar="T", help="default: the start of the wind record")
    text = "in seconds (default: to the end of the wind record)"
    parser.add_argument("--duration", type=float, metavar="S", help=text)
    text = "added to every reading, in the site's unit"
    parser.add_argument("--background", type=float, default=0.0, metavar="C", help=text)
    text = "the standard deviation of white noise, in the site's unit"
    parser.add_argument("--noise", type=float, default=0.0, metavar="C", help=text)
    common.add_dispersion(parser)
    common.add_seed(parser)
    common.add_out(parser)


def run(arguments: Namespace) -> None:
    from tocsin.readings.output import write_all
    from tocsin.report.pages import page_of
    from tocsin.report.prose import simulation_lines

    site = tocsin.Site.load(arguments.site)
    table, report = common.outputs(arguments.out, ("readings.csv", "report.html"), site.inputs)
    simulation = tocsin.simulate(
        site,
        arguments.source,
        rate_kg_h=arguments.rate,
        mass_kg=arguments.mass,
        start=arguments.start,
        duration_s=arguments.duration,
        background=arguments.background,
        noise=arguments.noise,
        seed=arguments.seed,
        **common.dispersion(arguments),
    )
    write_all({table: simulation.to_dataframe().astype("float32"), report: page_of(simulation)})
    common.say(*simulation_lines(simulation), f"Readings: {table}", f"Report: {report}")
