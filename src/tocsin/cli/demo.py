"""Write example sites with made-up readings: place sensors, find releases and warn of rain."""

import io
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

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
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    from tocsin.release import example as pad
    from tocsin.release import example_city as city

    folder, seed = arguments.out, arguments.seed
    common.outputs(folder, [], [])
    common.say("The first run compiles the numerical code, which takes a minute or two.")
    if arguments.live:
        path = pad.write_example(folder / "well-pad", seed)
        demo_live(path, path.with_name("live"), arguments.port)
        return
    path = _told("A city needs sensors", city.write_plan(folder / "city-plan"))
    # The two processes compile different kernels, and share them through the cache.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        others = pool.submit(_pad_and_valley, folder, seed)
        placement = tocsin.place(tocsin.Site.load(path), city.SENSORS, seed=seed, progress=True)
        place.write(placement, common.outputs(path.with_name("out"), place.FILES, []))
        sensors = placement.to_dataframe()
        path = _told(
            "With them, it has two leaks", city.write_example(folder / "city", sensors, seed)
        )
        _detect(path, seed=seed, progress=True)
        print(others.result(), end="")


def _pad_and_valley(folder: Path, seed: int) -> str:
    """Returns what there is to print."""
    from tocsin.rain import example as rain
    from tocsin.release import example as pad

    with redirect_stdout(io.StringIO()) as said:
        _detect(_told("A well pad", pad.write_example(folder / "well-pad", seed)), seed=seed)
        path = _told("Rain in a valley", rain.write_example(folder / "valley", seed))
        _detect(path, since=rain.TEST_SINCE, seed=seed)
    return said.getvalue()


def _told(story: str, path: Path) -> Path:
    common.say("", f"{story}: {path}")
    return path


def _detect(path: Path, **options: Any) -> None:
    site = tocsin.Site.load(path)
    paths = detect.outputs(site, path.with_name("out"))
    detect.write(tocsin.detect(site, **options), paths)
