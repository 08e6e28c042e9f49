"""Reading a site file's keys, and saying what is wrong with them."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from tocsin.errors import InputError
from tocsin.readings.words import quoted, suggestion
from tocsin.site.settings import HAZARDS, TABLE_SECTIONS, TABLES, RainSettings, Section, Settings

MAX_BYTES = 2**20


def _sections(model: type[Settings]) -> dict[object, type[Section]]:
    return {
        name: kind
        for name, field in model.model_fields.items()
        for kind in get_args(field.annotation)
        if isinstance(kind, type) and issubclass(kind, Section)
    }


def read_keys(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is too large for a site file. Give the .toml file.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the site file {path}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save the site file as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text needs straight quotes, and paths forward "
            "slashes."
        ) from None


def overridden(keys: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Replace top-level keys. Paths given here are relative to the working directory."""

    def absolute(value: Any) -> Any:
        return Path(value).absolute() if isinstance(value, str | os.PathLike) else value

    keys = dict(keys)
    for name, value in overrides.items():
        if name in TABLE_SECTIONS and value is not None:
            if not isinstance(value, Mapping):
                section = keys.get(name)
                value = {**(section if isinstance(section, dict) else {}), "file": value}
            value = {**value, "file": absolute(value.get("file"))}
        elif name in TABLES:
            value = absolute(value)
        keys[name] = value
    return keys


def validated(keys: Mapping[str, Any], path: Path | None) -> Settings:
    where = str(path or "Site settings")
    hazard = str(keys.get("hazard", "release")).strip().lower()
    if (model := HAZARDS.get(hazard)) is None:
        raise InputError(f"{where}: unknown hazard {quoted(hazard)}. {suggestion(hazard, HAZARDS)}")
    try:
        return model.model_validate(dict(keys), context=path and path.parent)
    except ValidationError as error:
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        raise InputError(f"{where}: {_explained(first, model)}") from None


def _explained(error: Mapping[str, Any], settings: type[Settings]) -> str:
    sections = _sections(settings)
    top, *inner = error["loc"]
    section = top if top in sections and inner else None
    name = str(inner[0] if section else top)
    place = f" under [{section}]" if section else ""
    if error["type"] == "missing":
        example = {
            "hazard": '"release" or "rain"',
            "unit": '"mm"' if settings is RainSettings else '"ppm"',
        }.get(name, "a number")
        return f"{name} is missing{place}. Add {name} = {example}."
    if error["type"] == "extra_forbidden":
        homes = [f"under [{s}]" for s, model in sections.items() if name in model.model_fields]
        if name in settings.model_fields:
            homes = ["above the first [section]"]
        known = sections.get(section, settings).model_fields
        hint = f"It belongs {' or '.join(homes)}." if homes else suggestion(name, known)
        return f"unknown key {quoted(name)}{place}. {hint}"
    reason = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if error["type"] == "model_type":
        keys = [key for key, field in sections[top].model_fields.items() if field.is_required()]
        reason = f"it should be a section [{top}] with {' and '.join(keys)}"
    value = error["input"]
    shown = quoted(value) if isinstance(value, str) else quoted(value)[1:-1]
    return f"{name} = {shown}{place} cannot be used: {reason.rstrip('.?')}{'.?'[reason[-1] == '?']}"
