"""Write example sites with made-up readings: place sensors, find releases and warn of rain."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import tocsin
from tocsin.cli import common, detect, place
from tocsin.watch import PORT, demo_live


def add_arguments(parser: ArgumentParser) -> None:
    text = "replay the well pad on the operator's page, until interrupted"
    parser.add_argument("--live", action="store_true", help=text)
    text = f"for --live (default: {PORT})"
    parser.add_argument("--port", type=int, default=PORT, metavar="P", help=text)
    common.add_seed(parser)
    common.add_out(parser, "demo")


def run(arguments: Namespace) -> None:
    from tocsin.rain import example as rain
    from tocsin.release import example as pad
    from tocsin.release import example_city as city

    folder, seed = arguments.out, arguments.seed
    common.outputs(folder, [], [])
    common.say("The first run compiles the numerical code, which takes about a minute.")
    if arguments.live:
        path = pad.write_example(folder / "well-pad", seed)
        demo_live(path, path.with_name("live"), arguments.port)
        return
    path = _told("A city needs sensors", city.write_plan(folder / "city-plan"))
    placement = tocsin.place(tocsin.Site.load(path), city.SENSORS, seed=seed, progress=True)
    place.write(placement, common.outputs(path.with_name("out"), place.FILES, []))
    sensors = placement.to_dataframe()
    _detect(
        _told("With them, it has two leaks", city.write_example(folder / "city", sensors, seed)),
        seed,
    )
    _detect(_told("A well pad", pad.write_example(folder / "well-pad", seed)), seed)
    _detect(
        _told("Rain in a valley", rain.write_example(folder / "valley", seed)),
        seed,
        rain.TEST_SINCE,
    )


def _told(story: str, path: Path) -> Path:
    common.say("", f"{story}: {path}")
    return path


def _detect(path: Path, seed: int, since: str | None = None) -> None:
    site = tocsin.Site.load(path)
    paths = detect.outputs(site, path.with_name("out"))
    detect.write(tocsin.detect(site, since=since, seed=seed, progress=True), paths)
