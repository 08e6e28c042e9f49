"""Compute the mean wind among the buildings."""

from argparse import ArgumentParser, Namespace

import tocsin
from tocsin.cli import common


def add_arguments(parser: ArgumentParser) -> None:
    common.add_site(parser)
    text = "where the wind comes from, clockwise from north"
    parser.add_argument(
        "--from", dest="bearing", type=float, required=True, metavar="DEG", help=text
    )
    text = "at the wind's height_m, by default 10 m"
    parser.add_argument("--speed", type=float, required=True, metavar="M_S", help=text)
    parser.add_argument("--dispersion", metavar="D", help="particles (the default) or lattice")
    common.add_device(parser)
    common.add_out(parser)


def run(arguments: Namespace) -> None:
    from concurrent.futures import ThreadPoolExecutor

    from tocsin.readings.output import together, write_all
    from tocsin.report.flow import picture

    site = tocsin.Site.load(arguments.site)
    names = "flow.nc", "sensors.csv", "flow.png"
    grid, table, image = common.outputs(arguments.out, names, site.inputs)
    field = tocsin.flow(site, arguments.bearing, arguments.speed, **common.dispersion(arguments))
    with together(), ThreadPoolExecutor(1) as pool:
        drawn = pool.submit(picture, field)  # while the field is compressed
        field.save(grid)
        write_all({table: field.to_dataframe(), image: drawn.result()})
    common.say(*site.notes, *field.notes)
    common.say(f"Wind: {grid}", f"At the sensors: {table}", f"Picture: {image}")
