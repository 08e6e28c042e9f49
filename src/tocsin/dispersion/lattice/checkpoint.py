"""A run's arrays on disk, so that it can go on after an interruption. Nothing in them can run."""

import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tocsin.errors import InputError

Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    key: str  # of all that decides the run

    @property
    def _partial(self) -> Path:
        """One name, so that killed runs do not pile up gigabytes."""
        return self.path.with_name(f"{self.path.name}.partial")

    def save(self, step: int, arrays: Arrays) -> None:
        """Uncompressed, as turbulence does not compress. The last one stays until this is whole."""
        contents: dict[str, Any] = {"key": self.key, "step": step, **arrays}
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with self._partial.open("wb") as stream:
                    np.savez(stream, **contents)
                self._partial.replace(self.path)
            finally:
                self._partial.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write {self.path}: {error.strerror}.") from None

    def load(self) -> tuple[int, Arrays]:
        """The step and the arrays. A file that is absent, damaged or of another run gives none."""
        try:
            with self.path.open("rb") as stream, np.load(stream, allow_pickle=False) as stored:
                if str(stored["key"]) == self.key:
                    names = set(stored) - {"key", "step"}
                    return int(stored["step"]), {name: stored[name] for name in names}
        except (OSError, ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile):
            pass
        return 0, {}

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
        self._partial.unlink(missing_ok=True)
