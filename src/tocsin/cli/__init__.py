"""The command line: one small module per command. Heavy imports wait until a command runs."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from tocsin.dispersion.workers import cluster
from tocsin.errors import InputError

COMMANDS = (
    "demo",
    "init",
    "check",
    "detect",
    "train",
    "evaluate",
    "simulate",
    "flow",
    "responses",
    "place",
    "news",
    "watch",
    "study",
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See {self.prog} --help.\n")


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="tocsin", description="Early warning from fixed sensors.")
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"tocsin.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    if arguments.version:
        from importlib.metadata import version

        print(f"tocsin {version('tocsin')}")
    elif "run" not in arguments:
        parser.error("name a command")
    else:
        try:
            with cluster(vars(arguments).get("scheduler")) as executor:
                if executor:
                    arguments.executor = executor
                arguments.run(arguments)
            print(end="", flush=True)
        except InputError as error:
            print(f"tocsin: {error}", file=sys.stderr)
            return 2
        except KeyboardInterrupt:
            return 130
        except BrokenPipeError:  # the reader has gone, and Python's last flush would fail too
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
    return 0
