"""What Tocsin stores: NumPy arrays and one JSON text in a zip archive. Nothing in it can run."""

import io
import json
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tocsin.errors import InputError
from tocsin.readings.output import write_bytes

MAX_BYTES = 2 * 2**30
Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Format:
    name: str
    version: int
    called: str  # in messages

    def write(
        self, path: str | os.PathLike[str], facts: Mapping[str, Any], arrays: Mapping[str, Any]
    ) -> None:
        text = json.dumps({"format": self.name, "version": self.version, **facts})
        np.savez_compressed(
            stream := io.BytesIO(), facts=np.frombuffer(text.encode(), "u1"), **arrays
        )
        write_bytes(path, stream.getvalue())

    @contextmanager
    def open(self, path: str | os.PathLike[str]) -> Iterator[tuple[dict[str, Any], Arrays]]:
        """The facts and the arrays. A part that the block finds missing is reported as damage."""
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise InputError(f"{path} holds over {MAX_BYTES / 2**30:g} GB, the limit.")
            with np.load(path, allow_pickle=False) as stored:
                arrays = dict(stored)
            facts = json.loads(arrays.pop("facts").tobytes())
            if facts["format"] != self.name:
                raise InputError(f"{path} is not {self.called}.")
            if facts["version"] > self.version:
                raise InputError(f"{path} is from a later version of Tocsin. Upgrade to read it.")
            yield facts, arrays
        except InputError:
            raise
        except (
            EOFError, LookupError, OSError, RuntimeError, TypeError, ValueError,
            lzma.LZMAError, zipfile.BadZipFile, zlib.error,
        ) as error:  # fmt: skip
            if isinstance(error, OSError) and error.filename:
                raise InputError(f"Cannot read {path}: {error.strerror}.") from None
            raise InputError(f"{path} is not {self.called}, or is damaged.") from None
