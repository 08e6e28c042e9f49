"""Detect, and score the result against what really happened."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import tocsin
from tocsin.cli import common


def add_arguments(parser: ArgumentParser) -> None:
    common.add_site(parser)
    text = "default: truth.csv beside a gas site's file, or a rain site's emergencies"
    parser.add_argument("--truth", type=Path, metavar="FILE", help=text)
    text = "score from this date or time; rain: train on all before (default: the last third)"
    parser.add_argument("--test-since", metavar="T", help=text)
    common.add_detection(parser)
    common.add_out(parser)


def run(arguments: Namespace) -> None:
    from tocsin.readings.output import write_all
    from tocsin.report.pages import page_of

    site = tocsin.Site.load(arguments.site)
    if isinstance(site, tocsin.GasSite) and arguments.truth is None:
        arguments.truth = arguments.site.with_name("truth.csv")
        if not arguments.truth.exists():
            raise tocsin.InputError(
                f"There is no {arguments.truth}. Name the true releases with --truth."
            )
    inputs = [*site.inputs, arguments.truth, arguments.model]
    scores, report = common.outputs(arguments.out, ("scores.json", "report.html"), inputs)
    evaluation, lines = (_gas if isinstance(site, tocsin.GasSite) else _rain)(site, arguments)
    write_all({scores: evaluation.to_json(), report: page_of(evaluation)})
    common.say(*lines, f"Report: {report}")


def _gas(site: "tocsin.Site", arguments: Namespace) -> tuple["tocsin.Evaluation", list[str]]:
    from tocsin.report.prose import cautions, score_lines

    assert isinstance(site, tocsin.GasSite)
    site.truth(arguments.truth)  # a fault in it should not wait for the detection
    events = tocsin.detect(site, since=arguments.test_since, **common.detection(arguments))
    assert isinstance(events, tocsin.Events)
    evaluation = tocsin.evaluate(events, arguments.truth)
    lines = [f"{name}: {value}" for name, value in score_lines(evaluation.summary)]
    return evaluation, lines + cautions(events)


def _rain(site: "tocsin.Site", arguments: Namespace) -> tuple["tocsin.RainEvaluation", list[str]]:
    from tocsin.rain.evaluate import default_split
    from tocsin.readings.times import parse_time
    from tocsin.report.rain_prose import cautions, score_lines

    assert isinstance(site, tocsin.RainSite)
    given = common.detection(arguments)
    since = arguments.test_since and parse_time(arguments.test_since, site.timezone or "UTC")
    if arguments.model:
        given["model"] = tocsin.RainModel.load(arguments.model)
    else:
        own = {name: given[name] for name in ("method", "options", "seed")}
        until = since or default_split(site)
        model = tocsin.train(site, until=until, leads_h=[arguments.lead], **own)
        given |= {"model": model, "method": None, "options": None}
    warnings = tocsin.detect(site, since=since or given["model"].until, **given)
    assert isinstance(warnings, tocsin.Warnings)
    evaluation = tocsin.evaluate(warnings, arguments.truth, seed=arguments.seed)
    return evaluation, score_lines(evaluation) + cautions(warnings)
