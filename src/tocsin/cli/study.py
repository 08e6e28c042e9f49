"""Repeat a paper's experiments."""

from argparse import ArgumentParser, Namespace

import tocsin
from tocsin.cli import common


def add_arguments(parser: ArgumentParser) -> None:
    studies = parser.add_subparsers(title="studies", metavar="STUDY", required=True)
    rain = studies.add_parser("rain", help=_rain.__doc__, description=_rain.__doc__)
    common.add_site(rain)
    text = "where the later years start (default: the last third of the record's years)"
    rain.add_argument("--test-since", metavar="T", help=text)
    rain.add_argument("--quick", action="store_true", help="fewer settings, folds and draws")
    common.add_seed(rain)
    common.add_out(rain)
    rain.set_defaults(study=_rain)
    release = studies.add_parser("release", help=_release.__doc__, description=_release.__doc__)
    release.add_argument("--quick", action="store_true", help="coarse grids and fewer scenarios")
    common.add_device(release)
    common.add_seed(release)
    common.add_out(release)
    release.set_defaults(study=_release)


def run(arguments: Namespace) -> None:
    arguments.study(arguments)


def _release(arguments: Namespace) -> None:
    """Repeat the release paper's experiments in its city, and test across simulators."""
    from tocsin.studies.release import FILES

    *_, report = common.outputs(arguments.out, FILES, [])
    own = {name: getattr(arguments, name) for name in ("quick", "device", "seed")}
    study = tocsin.study_release(**own, progress=True)
    study.write(arguments.out)
    common.say(*study.lines(), f"Report: {report}")


def _rain(arguments: Namespace) -> None:
    """Train the rain paper's CNN, MLP and SVM on a site's record, and score them."""
    from tocsin.studies.rain import FILES

    site = tocsin.RainSite.load(arguments.site)
    *_, report = common.outputs(arguments.out, FILES, site.inputs)
    study = tocsin.study_rain(
        site,
        test_since=arguments.test_since,
        quick=arguments.quick,
        seed=arguments.seed,
        progress=True,
    )
    study.write(arguments.out)
    common.say(*study.lines(), f"Report: {report}")
