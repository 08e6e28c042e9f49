"""Shared by the benchmarks."""

import importlib
import os
import time
from pathlib import Path

DATA = Path(os.environ.get("TOCSIN_DATA", Path(__file__).parents[2] / "shared" / "data"))


def best_of(repeats, function, *args, warm=True, **kwargs):
    """The least time in seconds, and the result. A first call compiles and is not timed."""
    if warm:
        function(*args, **kwargs)
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function(*args, **kwargs)
        times.append(time.perf_counter() - start)
    return min(times), result


def peer(name):
    """The peer's module, or None where it is not installed."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        print(f"{name} is not installed: timing Tocsin alone")
        return None
