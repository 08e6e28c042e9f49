"""Where long runs are made."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass

from tocsin.errors import InputError, install_command


@dataclass(frozen=True)
class Workers:
    executor: Executor | None = None  # with none, this process does the work
    progress: bool = False
    device: str = "cpu"  # or "cuda", for the lattice


@contextmanager
def cluster(address: str | None) -> Iterator[Executor | None]:
    """The executor of a Dask scheduler. With no address there is none."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise InputError(f"A scheduler needs Dask: {install_command('cluster')}") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)
