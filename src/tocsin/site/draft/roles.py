"""The part that each of a folder's files plays in the site."""

import fnmatch
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from tocsin.errors import InputError
from tocsin.readings.aermet import is_surface
from tocsin.readings.tables import paths_of
from tocsin.readings.words import listing, one_of, quoted, suggestion
from tocsin.readings.workbook import split_sheet, with_sheet
from tocsin.site.draft.files import ROLES, Found, paths_in, recognised
from tocsin.site.draft.questions import Interview, Question, choice


@dataclass(frozen=True)
class Cast:
    folder: Path
    hazard: str
    files: list[Found]

    def playing(self, role: str) -> list[Found]:
        return [found for found in self.files if role in found.roles]

    def source(self, role: str) -> Path:
        """The one file in a role, or a glob of just its files."""
        paths = [found.path for found in self.playing(role)]
        for pattern in paths if len(paths) == 1 else _globs(paths):
            with suppress(InputError):  # of a workbook that is none of them
                if len(paths) == 1 or set(paths_of(pattern)) == set(paths):
                    return pattern
        raise InputError(
            f"No pattern matches only the files of {role}, {self.named(self.playing(role))}. Move "
            "them into a folder of their own, or leave some out with --use FILE=none."
        )

    def named(self, files: list[Found]) -> str:
        return listing((_name(found, self.folder) for found in files), 4)

    def lines(self) -> list[str]:
        lines = [
            f"{role.replace('_', ' ').capitalize()}: {self.named(files)}."
            for role in ROLES[self.hazard]
            if (files := self.playing(role))
        ]
        unused = (found for found in self.files if not found.roles)
        return lines + [f"Not used: {self.named([f])}: {f.problem.rstrip('.')}." for f in unused]


def cast(folder: Path, use: Mapping[str, str], interview: Interview) -> Cast:
    files = [_opened(path, folder, interview) for path in paths_in(folder)]
    files = _as_told(_by_ids(files), folder, use)
    if not any(found.roles or found.maybe for found in files):
        reasons = "".join(
            f" {quoted(_name(f, folder))}: {f.problem.rstrip('.')}." for f in files[:3]
        )
        raise InputError(f"{folder} holds no table or map that Tocsin knows.{reasons}")
    hazard = _hazard(files, interview)
    files = [_settled(found, hazard, folder, interview) for found in files]
    if not any({"readings", "wind_rose"} & {*found.roles} for found in files):
        files = [_recast(found, "wind", "wind_rose") for found in files]  # a station's, to plan by
    for role in ROLES[hazard]:
        files = _one_for(role, files, folder, interview)
    return Cast(folder, hazard, files)


def _hazard(files: list[Found], interview: Interview) -> str:
    signs = {found.hazard for found in files if found.roles} - {None}
    roles = {role for found in files for role in found.roles} - {"news"}
    for hazard, other, answers in (("release", "rain", "gas"), ("rain", "release", "day_ends")):
        if roles - set(ROLES[other]) or answers in interview.given:
            signs.add(hazard)
    if len(signs) == 1 and "hazard" not in interview.given:
        return str(signs.pop())
    answer: str = interview.answer("hazard")
    if "--hazard" in interview.open:  # all else depends on it
        interview.finish()
    return answer


def _name(found: Found, folder: Path) -> str:
    return found.path.relative_to(folder).as_posix()


def _opened(path: Path, folder: Path, interview: Interview) -> Found:
    found = recognised(path)
    if "encoding = " in found.problem:
        why = f"{quoted(_name(found, folder))} is not UTF-8 text."
        return recognised(path, interview.answer("encoding", why=why))
    return found


def _by_ids(files: list[Found]) -> list[Found]:
    """Places that have readings are sensors, and a table of wind that names them has readings."""
    timed = {n for found in files if {"readings", "wind"} & {*found.roles} for n in found.names}
    files = [
        replace(found, roles=("sensors",), maybe=())
        if "sensors" in found.maybe and found.names & timed
        else found
        for found in files
    ]
    ids = {name for found in files if "sensors" in found.roles for name in found.names}
    return [
        replace(found, roles=("readings", "wind"))
        if found.roles == ("wind",) and found.names & ids
        else found
        for found in files
    ]


def _as_told(files: list[Found], folder: Path, use: Mapping[str, str]) -> list[Found]:
    known = [*dict.fromkeys(ROLES["release"] + ROLES["rain"]), "none"]
    names, files = [_name(found, folder) for found in files], list(files)
    for pattern, told in use.items():
        roles = tuple(role.strip() for role in told.lower().split("+"))
        for role in roles:
            one_of("role", role, known)
        pattern = pattern.replace("\\", "/").removeprefix(f"{folder.as_posix()}/")
        if not (meant := [pattern] if pattern in names else fnmatch.filter(names, pattern)):
            raise InputError(
                f"{folder} has no file {quoted(pattern)}. {suggestion(pattern, names)}"
            )
        for number in map(names.index, meant):
            files[number] = _given(files[number], roles)
    return files


def _given(found: Found, roles: tuple[str, ...]) -> Found:
    return replace(found, roles=() if "none" in roles else roles, maybe=(), problem="left out")


def _recast(found: Found, old: str, new: str | None) -> Found:
    if old not in found.roles:
        return found
    return _given(found, tuple(filter(None, (new if r == old else r for r in found.roles))))


def _settled(found: Found, hazard: str, folder: Path, interview: Interview) -> Found:
    """With the roles that this hazard has."""
    foreign = replace(found, roles=(), problem=f'it is not for a site with hazard = "{hazard}"')
    if roles := tuple(role for role in found.roles if role in ROLES[hazard]):
        return replace(found, roles=roles) if found.hazard in (None, hazard) else foreign
    options = tuple(role for role in found.maybe if role in ROLES[hazard])
    if options in (("sensors",), ("zones",)):
        return replace(found, roles=options)
    if not options:
        return foreign if found.roles or found.maybe else found
    name = _name(found, folder)
    text = f"Is {quoted(name)} {', '.join(options)} or none?"
    answer = interview.answer(
        f"--use {name}=ROLE", Question(text, choice(*options, "none"), "none")
    )
    return _given(found, (answer,))


def _can_share(role: str, files: list[Found]) -> bool:
    alike = len({found.names for found in files}) == 1
    if role == "readings":  # but not the same gauges by the day and by the hour
        daily, timed = ({n for f in files if f.daily == d for n in f.names} for d in (True, False))
        return len(daily & timed) < 2
    if role == "wind_rose":
        return alike and is_surface(files[0].path)
    return role in ("forecast", "news") or (role == "wind" and alike)


def _one_for(role: str, files: list[Found], folder: Path, interview: Interview) -> list[Found]:
    """Of several files that cannot share a role, only the chosen one keeps it."""
    rivals = [found for found in files if role in found.roles]
    if len(rivals) < 2 or _can_share(role, rivals):
        return files
    numbers = [str(number + 1) for number in range(len(rivals))]
    options = ", ".join(
        f"{n} {quoted(_name(f, folder))}" for n, f in zip(numbers, rivals, strict=True)
    )
    question = Question(f"Which file holds the {role}: {options}?", choice(*numbers), "1")
    kept = rivals[
        int(interview.answer(f"--use FILE=none for the rest of the {role}", question)) - 1
    ]
    return [found if found is kept else _recast(found, role, None) for found in files]


def _globs(paths: list[Path]) -> list[Path]:
    """Patterns that may match just these, the plainest first: one that later files will fit."""
    files, sheets = zip(*map(split_sheet, paths), strict=True)
    root = Path(os.path.commonpath([file.parent for file in files]))
    listed = root / f"{{{','.join(path.relative_to(root).as_posix() for path in paths)}}}"
    root = root if all(file.parent == root for file in files) else root / "**"

    def patterns(names: list[str]) -> list[str]:
        start = _start(names)
        end = _start([name[len(start) :][::-1] for name in names])[::-1]
        if len(set(names)) == 1:
            return names[:1]
        word, suffix = start.rstrip("0123456789-_ "), end[end.find(".") :] * ("." in end)
        return [f"{word}*{suffix}", f"{start}*{suffix}", f"{start}*{end}"]

    found = [root / name for name in patterns([file.name for file in files])]
    if all(sheets):
        found = [with_sheet(file, sheet) for file in found for sheet in patterns(list(sheets))]
    return [*(one for one in found if not fnmatch.fnmatch("site.toml", one.name)), listed]


def _start(names: list[str]) -> str:
    return os.path.commonprefix(names)  # noqa: RUF071
