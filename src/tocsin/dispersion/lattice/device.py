"""What a run asks of the processor that it is on."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tocsin.dispersion.lattice.cpu import Cpu
from tocsin.dispersion.lattice.state import Lattice
from tocsin.dispersion.urban.flow import Singles
from tocsin.errors import InputError, install_command

Held = Any  # an array in the device's memory


class Device(Protocol):
    lattice: Lattice  # with held arrays

    def upload(self, array: NDArray[Any]) -> Held: ...

    def download(self, array: Held) -> NDArray[Any]: ...

    def advance(self, start: int, steps: int, wind: Held = None) -> None:
        """Do `steps` steps. `wind` receives the last one's u, v, w and viscosity."""

    def carry(self, wind: Held, gas: Held) -> None:
        """Move each field of `gas` on by one of its steps."""

    def accumulate(self, sums: Held, wind: Held, gas: Held, gases: int) -> None:
        """Add the wind and the first `gases` fields of gas to the sums."""

    def add(self, array: Held, at: NDArray[np.int64], amounts: Singles) -> None:
        """No index may come twice."""

    def take(self, array: Held, at: NDArray[np.int64]) -> Singles: ...

    def exceeds(self, array: Held, count: int, limit: np.float32) -> bool:
        """Whether any of the first `count` values is no number, or as large as `limit`."""


def device_named(name: str) -> Callable[[Lattice], Device]:
    if name == "cpu":
        return Cpu
    if name != "cuda":
        raise InputError(f"There is no device {name!r}. Choose cpu or cuda.")
    need = f"Device cuda needs an NVIDIA GPU, its driver and an extra ({install_command('gpu')})."
    try:
        from tocsin.dispersion.lattice import gpu
    except ImportError:
        raise InputError(f"{need} The extra is not installed.") from None
    if not gpu.is_available():
        raise InputError(f"{need} No GPU was found.")
    return gpu.Gpu
