"""Writing files and tables, so that a reader sees the old one or the whole new one."""

import os
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import pandas as pd
import pyarrow as pa

from tocsin.errors import InputError

# What a spreadsheet would run, after any apostrophes. Writing adds one and reading takes one off.
# In much of Europe, a spreadsheet starts a new cell at a semicolon.
_FORMULA = r"""(?:^{0}(?='*(?:\s*[=+\-@]|\t))|(?<=;){0}(?='*[\s"]*[=+\-@]))"""
_ESCAPE, _ESCAPED = (re.compile(_FORMULA.format(mark)) for mark in ("", "'"))
_waiting: ContextVar[dict[Path, Path] | None] = ContextVar("waiting", default=None)


@contextmanager
def together() -> Iterator[None]:
    """Files that are written in this block take their places at its end, and none if it fails."""
    if _waiting.get() is not None:
        yield
        return
    token = _waiting.set(waiting := dict[Path, Path]())
    try:
        yield
        for partial, path in waiting.items():
            with _explained(path):
                partial.replace(path)
    finally:
        _waiting.reset(token)
        for partial in waiting:
            with suppress(OSError):
                partial.unlink()


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Where to write the file that is to take the place of `path`."""
    path = Path(path)
    partial = path.parent / f".{uuid.uuid4().hex}.partial"
    with together(), _explained(path):
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder.")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            with partial.open("r+b") as stream:
                os.fsync(stream.fileno())
        except BaseException:
            partial.unlink(missing_ok=True)
            raise
        waiting = _waiting.get()
        assert waiting is not None
        waiting[partial] = path


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def restore(text: str) -> str:
    """Undo what `write_table` does to text that looks like a formula."""
    return _ESCAPED.sub("", text) if "'" in text else text


def _written(cell: object) -> object:
    if isinstance(cell, str):
        cell = re.sub(r"\r\n?", "\n", cell)  # a bare return goes unquoted, and would start a row
        return _ESCAPE.sub("'", cell)
    return cell.isoformat() if hasattr(cell, "isoformat") and cell is not pd.NaT else cell


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write CSV. The index is written too if it has a name or holds times."""
    if isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None:
        frame = frame.rename_axis("time")
    named = any(name is not None and name not in frame.columns for name in frame.index.names)
    frame = frame.reset_index(drop=not named)
    for name, column in frame.items():
        if column.dtype.kind == "f":  # Arrow spells numbers five times as fast
            frame[name] = pa.array(column, from_pandas=True).cast(pa.string()).to_pandas()
        elif column.dtype.kind not in "iub":
            frame[name] = column.astype(object).map(_written)
    header = [str(_written(str(name))) for name in frame.columns]
    write_text(path, frame.to_csv(index=False, header=header, lineterminator="\n"))


def write_all(files: Mapping[Path, pd.DataFrame | str | bytes]) -> None:
    """If any fails, or the program is stopped, the earlier files all stay."""
    with together():
        for path, content in files.items():
            if isinstance(content, pd.DataFrame):
                write_table(content, path)
            else:
                write_bytes(path, content.encode() if isinstance(content, str) else content)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: str | os.PathLike[str], content: bytes) -> None:
    """Write so that a reader sees the old file or the whole new one."""
    with replacing(path) as partial:
        partial.write_bytes(content)
