"""Run live: take in readings, raise alerts, and serve the operator's page."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

import tocsin
from tocsin.cli import common
from tocsin.watch import PORT, watch


def add_arguments(parser: ArgumentParser) -> None:
    common.add_site(parser)
    parser.add_argument("--port", type=int, default=PORT, metavar="P", help=f"(default: {PORT})")
    text = "the address to listen on; any but loopback needs a token (default: 127.0.0.1)"
    parser.add_argument("--host", default="127.0.0.1", help=text)
    parser.add_argument("--model", type=Path, metavar="FILE", help="rain: from tocsin train")
    text = "play the site's own files, this many times faster than life (default: 60; or inf)"
    parser.add_argument("--replay", type=float, nargs="?", const=60.0, metavar="SPEED", help=text)
    parser.add_argument("--since", metavar="T", help="where the replay starts")
    text = "send the replay's alerts by webhook and e-mail, as an exercise"
    parser.add_argument("--send", action="store_true", help=text)
    text = "do not run, but write the database in --out as tables into this folder"
    parser.add_argument("--export", type=Path, metavar="DIR", help=text)
    parser.add_argument("--dispersion", metavar="D", help="gas: as for detect")
    common.add_seed(parser)
    common.add_out(parser)


def run(arguments: Namespace) -> None:
    from tocsin.watch.export import FILES, export
    from tocsin.watch.store import database_in

    site = tocsin.Site.load(arguments.site)
    database = database_in(arguments.out, arguments.replay is not None)
    common.outputs(arguments.out, [database.name], [*site.inputs, arguments.model])
    if arguments.export:
        paths = common.outputs(arguments.export, FILES[site.settings.hazard], site.inputs)
        export(site, database, arguments.export)
        common.say(*(f"Wrote {path}" for path in paths))
        return
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("tocsin").setLevel(logging.INFO)
    names = "host", "port", "model", "replay", "since", "send", "dispersion", "seed"
    with watch(
        site, arguments.out, **{name: getattr(arguments, name) for name in names}
    ) as service:
        print(f"Watching at {service.url}", flush=True)
        service.wait()
