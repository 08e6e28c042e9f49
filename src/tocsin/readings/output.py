"""Writing files so that a reader sees the old one or the whole new one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from tocsin.errors import InputError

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
