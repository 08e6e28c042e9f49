"""Fit a model: on simulated releases for gas, or on the site's history for rain."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import tocsin
from tocsin.cli import common


def add_arguments(parser: ArgumentParser) -> None:
    common.add_site(parser)
    parser.add_argument("--until", metavar="T", help="the last date or time; a date is included")
    text = "rain: a lead time to fit beside the present; may be repeated (default: 24)"
    parser.add_argument("--lead", type=float, action="append", metavar="HOURS", help=text)
    parser.add_argument("--by-kind", action="store_true", help="rain: also fit each kind")
    common.add_method(parser)
    common.add_dispersion(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the model")


def run(arguments: Namespace) -> None:
    site, path = tocsin.Site.load(arguments.site), arguments.out
    if path.is_dir():
        raise tocsin.InputError(f"--out names the model's file, and {path} is a folder.")
    common.outputs(path.parent, [path.name], site.inputs)
    model = tocsin.train(
        site,
        method=arguments.method,
        options=dict(arguments.option),
        until=arguments.until,
        leads_h=arguments.lead,
        by_kind=arguments.by_kind,
        seed=arguments.seed,
        **common.dispersion(arguments),
    )
    model.save(path)
    if isinstance(model, tocsin.RainModel):
        from tocsin.report import rain_prose

        lines = rain_prose.model_lines(model)
    else:
        from tocsin.report import placement_prose

        lines = placement_prose.model_lines(model)
    common.say(*lines, f"Model: {path}")
