"""The manual against the code: names, signatures, options, keys and links."""

import inspect
import io
import re
from contextlib import redirect_stdout
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import get_args, get_type_hints

import pytest
from pydantic import BaseModel

import tocsin
from tocsin.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = r"(?ms)^```.*?^```$"
OPTION = r"(?<![\w-])--[a-z][a-z-]*"
RETURNED = {  # classes that `tocsin` hands out but does not name
    "Event": "tocsin.release.events",
    "Finding": "tocsin.release.events",
    "RainStudy": "tocsin.studies.rain",
    "ReleaseStudy": "tocsin.studies.release",
    "Service": "tocsin.watch.service",
    "WindField": "tocsin.dispersion.wind_field",
}


def text_of(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def sections(page):
    parts = re.split(r"(?m)^#+ (.*)\n", re.sub(FENCED, "", text_of(page)))
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def entries(section):
    """The code in the first column of its first table, as {name: "(parameters)" or ""}."""
    table = re.search(r"(?m)(^\|.*\n)+", section)
    cells = re.findall(r"(?m)^\| (`.*?) \|", table[0]) if table else []
    return dict(re.findall(r"`(\w+)(\(.*?\))?`", " ".join(cells)))


def signature(function):
    found = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in found if each.name != "self"]
    return str(inspect.Signature(bare)).replace("<factory>", "...")


API = sections("api.md")
CLASSES = [name for name in tocsin.__all__ if name[0].isupper() and name != "InputError"]


def test_functions_have_their_signatures():
    functions = [name for name in tocsin.__all__ if name.islower()]
    assert entries(API["Functions"]) == {n: signature(getattr(tocsin, n)) for n in functions}
    assert "`InputError`" in text_of("api.md")


@pytest.mark.parametrize("name", [*CLASSES, *RETURNED])
def test_classes_have_their_members(name):
    kind = getattr(import_module(RETURNED.get(name, "tocsin")), name)
    listed = entries(API[name])
    assert {n for n in vars(kind) if re.fullmatch(r"to_\w+|save|load|write", n)} <= set(listed)
    assigned = re.findall(r"self\.(\w+) = ", inspect.getsource(kind))
    for member, parameters in listed.items():
        found = kind if member == name else getattr(kind, member, None)
        assert found or member in [*getattr(kind, "__dataclass_fields__", ()), *assigned]
        assert parameters == (signature(found) if callable(found) else ""), member


@pytest.mark.parametrize("name", [name for name in API if name.startswith("tocsin.")])
def test_deeper_parts_have_their_signatures(name):
    module, listed = import_module(name), entries(API[name])
    assert set(getattr(module, "__all__", ())) <= set(listed)
    for member, parameters in listed.items():
        assert parameters in ("", signature(getattr(module, member))), member


@cache
def helps(command=""):
    """The help of each command that takes no further one."""
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(io.StringIO()) as said:
        patch.setenv("COLUMNS", "1000")
        patch.setenv("NO_COLOR", "1")
        with pytest.raises(SystemExit):
            main([*command.split(), "--help"])
    found = {}
    for name in re.findall(r"(?m)^ {4}([a-z]+)\b", said.getvalue()):
        found |= helps(f"{command} {name}".strip())
    return found or {command: said.getvalue()}


def options():
    return {name: set(re.findall(OPTION, text.splitlines()[0])) for name, text in helps().items()}


def test_each_command_is_listed_with_its_options():
    listed = {}
    for commands, own in re.findall(r"(?m)^\| (`[a-z].*?) \|(.*)", sections("usage.md")["Options"]):
        for name in re.findall(r"`(.+?)`", commands):
            listed.setdefault(name, set()).update(re.findall(OPTION, own))
    assert listed == options()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages_use_only_options_that_exist(page):
    known, text = options(), text_of(page)
    pattern = rf"(?m)(?:`|^tocsin |`tocsin )({'|'.join(known)}) ([^`\n#]*)"
    for name, rest in re.findall(pattern, text):
        assert set(re.findall(OPTION, rest)) <= known[name], f"{name} {rest}"
    scripts = [path.read_text() for path in ROOT.glob("[bv]*/*.py")]  # benchmarks, validation
    others = set(re.findall(OPTION, " ".join(scripts))) | {"--help", "--version"}
    assert set(re.findall(OPTION, text)) <= others.union(*known.values())


def test_each_method_is_in_the_index():
    offered = [
        re.sub(r"\(.*?\)|\w+:|\bor\b", "", line)
        for text in helps().values()
        for line in re.findall(r"(?m)^  --(?:method M|dispersion D) +(.*,.*)", text)
    ]
    names = set(re.findall(r"[a-z-]+", " ".join(offered)))
    assert {"puff", "markov", "cnn", "coverage"} <= names
    assert names <= set(re.findall(r"([a-z-]+)`", text_of("methods.md")))


def keys_of(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield name
            yield from keys_of(field.annotation)
    for part in get_args(annotation):
        yield from keys_of(part)


@pytest.mark.parametrize("kind", ["GasSite", "RainSite"])
def test_each_key_of_a_site_file_is_in_the_manual(kind):
    keys = set(keys_of(get_type_hints(getattr(tocsin, kind))["settings"]))
    shown = re.findall(r"`\[?(\w+)\]?`|(\w+) = ", " ".join(map(text_of, PAGES)))
    assert {"hazard", "mqtt_url"} <= keys
    assert keys <= {quoted or set_ for quoted, set_ in shown}


def anchors(page):
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in sections(page)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(FENCED, "", text_of(page))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.is_file(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(([^)#]+)", text_of(PAGES[0])))
    assert {page.relative_to(ROOT).as_posix() for page in PAGES[1:]} <= linked


def test_the_architecture_names_every_layer():
    layers = {path.stem for path in Path(tocsin.__file__).parent.iterdir()}
    public = {name for name in layers if not name.startswith("_")} - {"py"}
    assert set(entries(sections("architecture.md")["Layers"])) == public
