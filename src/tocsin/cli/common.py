"""Options and output that commands share."""

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tocsin.errors import InputError


def add_site(parser: ArgumentParser) -> None:
    parser.add_argument("site", type=Path, metavar="SITE", help="the site file")


def add_out(parser: ArgumentParser, default: str | None = "out") -> None:
    text = "the folder for results" + (f" (default: {default})" if default else "")
    parser.add_argument("--out", type=Path, default=default, metavar="DIR", help=text)


def add_seed(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=_seed, default=0, help="for random draws (default: 0)")


def add_device(parser: ArgumentParser) -> None:
    text = "for the lattice (default: cpu)"
    parser.add_argument(
        "--device", type=str.lower, choices=("cpu", "cuda"), default="cpu", help=text
    )


def add_dispersion(parser: ArgumentParser) -> None:
    text = "gas: puff, particles, lattice or imported (default: particles among buildings, or puff)"
    parser.add_argument("--dispersion", metavar="D", help=text)
    add_device(parser)
    text = "gas: run the wind directions on this Dask cluster, such as tcp://host:8786"
    parser.add_argument("--scheduler", metavar="ADDRESS", help=text)


def add_method(parser: ArgumentParser) -> None:
    text = (
        "gas: default, bayes, svm, markov, one-class or threshold; "
        "rain: default, threshold, return-period, cnn, mlp or svm"
    )
    parser.add_argument("--method", type=str.lower, metavar="M", help=text)
    text = "an option of the method, such as days=3; may be repeated"
    parser.add_argument(
        "--option", type=_option, action="append", default=[], metavar="K=V", help=text
    )
    add_seed(parser)


def add_detection(parser: ArgumentParser) -> None:
    add_method(parser)
    parser.add_argument("--model", type=Path, metavar="FILE", help="from tocsin train")
    text = "rain: warn this long before the end of each interval"
    parser.add_argument("--lead", type=float, default=0.0, metavar="HOURS", help=text)
    add_dispersion(parser)


def detection(arguments: Namespace) -> dict[str, Any]:
    """What `add_detection` asked for, as keywords of `tocsin.detect`."""
    same = {name: getattr(arguments, name) for name in ("model", "method", "seed")}
    own = {"options": dict(arguments.option), "lead_h": arguments.lead}
    return same | own | dispersion(arguments)


def dispersion(arguments: Namespace) -> dict[str, Any]:
    """What `add_dispersion` asked for, as keywords."""
    names = vars(arguments).keys() & {"dispersion", "device", "executor"}
    return {name: getattr(arguments, name) for name in names} | {"progress": True}


def _option(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    name, value = name.strip().replace("-", "_"), value.strip().lower()
    try:
        return name, json.loads(value)
    except ValueError:
        if value.replace("-", "").isalpha():
            return name, value
        raise ArgumentTypeError("use NAME=VALUE, with a number or a word") from None


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError("use a whole number, 0 or more")
    return int(text)


def outputs(folder: Path, names: Iterable[str], inputs: Iterable[Path | None]) -> list[Path]:
    """Paths to write, checked before any long work."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"--out must be a folder, and {nearest} is a file.")
    paths, kept = (
        [folder / name for name in names],
        [path for path in inputs if path and path.exists()],
    )
    for path in paths:
        if path.exists() and any(path.samefile(other) for other in kept):
            raise InputError(f"{path} is one of the inputs. Choose another folder with --out.")
    return paths


def say(*lines: str) -> None:
    """Print lines that may hold users' text, without its control characters."""
    for line in lines:
        print("".join(char if char.isprintable() else " " for char in line))
