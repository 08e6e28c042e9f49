"""Drafting a site file from a folder of the user's files."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from tocsin.errors import InputError
from tocsin.readings.words import one_of
from tocsin.site.draft.keys import Keys
from tocsin.site.draft.questions import QUESTIONS, Ask, Interview
from tocsin.site.draft.roles import cast

__all__ = ["Draft", "init"]


@dataclass(frozen=True)
class Draft:
    path: Path
    lines: tuple[str, ...]  # what each file was taken for, and what was assumed
    problem: str | None  # what must be mended before the site can be read


def init(
    folder: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    use: Mapping[str, str] | None = None,
    ask: Ask | None = None,
    **answers: object,
) -> Draft:
    """Write site.toml for the files in `folder`, there or in the folder `out`.

    `answers` are the options of `tocsin init`, such as timezone="Europe/Rome" or wind_height=10.
    `use` gives files or patterns their role, as in {"old/*": "none"}. Any other question goes to
    `ask`, such as `input`; without it, an InputError lists them all and nothing is written.
    """
    folder = Path(folder)
    path = Path(folder if out is None else out, "site.toml")
    for name in answers:
        one_of("question", name, QUESTIONS)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the folder that holds your files.")
    if os.path.lexists(path):
        raise InputError(f"{path} is there already. Edit it, or choose another folder with --out.")
    interview = Interview(
        {name: value for name, value in answers.items() if value is not None}, ask
    )
    keys = Keys(cast(folder, use or {}, interview), interview)
    keys.fill()
    interview.finish()
    comments = ["Drafted by `tocsin init`. `tocsin check` says how it is read.", *keys.notes]
    lines = [f"# {''.join(filter(str.isprintable, comment))}" for comment in comments]
    try:
        content = "\n".join([*lines, *_toml(keys.values, path.parent), ""]).encode()
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as stream:
            stream.write(content)
    except UnicodeError:
        raise InputError(f"The name of a file in {folder} is not UTF-8. Rename it.") from None
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return Draft(path, (*keys.cast.lines(), *keys.notes), keys.problem)


def _toml(keys: Mapping[str, Any], folder: Path) -> Iterator[str]:
    for name, value in sorted(keys.items(), key=lambda item: isinstance(item[1], dict)):
        if isinstance(value, dict):
            yield from ("", f"[{name}]", *_toml(value, folder))
        elif isinstance(value, date):
            yield f"{name} = {value}"
        else:
            if isinstance(value, Path):
                there = value.parent.resolve() / value.name
                value = Path(os.path.relpath(there, folder.resolve())).as_posix()
            yield f"{name} = {json.dumps(value, ensure_ascii=False)}".replace("\x7f", r"\u007f")
