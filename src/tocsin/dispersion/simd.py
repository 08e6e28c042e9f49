"""Hints to the compiler."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit, types
from numba.core.cpu_options import ParallelOptions
from numba.core.dispatcher import Dispatcher
from numba.extending import intrinsic

# Numba's `fastmath`, without the flags that change rounding. Numba optimises a kernel once for the
# first run and again for its cache, and with those flags the two give different bits.
REPEATABLE = {"nnan", "ninf", "nsz"}
# With `parallel=True`, each array expression would be compiled as one more parallel loop.
_ONLY_PRANGE = ParallelOptions(  # type: ignore[no-untyped-call]
    dict.fromkeys(("comprehension", "reduction", "inplace_binop", "setitem", "numpy"), False)
)
_F = TypeVar("_F", bound=Callable[..., Any])


def threaded(**options: Any) -> "Callable[[_F], Dispatcher[_F]]":
    """For a kernel whose `prange` loops run on all threads."""
    return _jit(cache=True, parallel=_ONLY_PRANGE, **options)


def inner(**options: Any) -> "Callable[[_F], Dispatcher[_F]]":
    """For a function that only kernels call. An entry from Python would be compiled with each."""
    return _jit(no_cpython_wrapper=True, **options)


def _jit(**options: Any) -> "Callable[[_F], Dispatcher[_F]]":
    options["no_cfunc_wrapper"] = True
    decorator: Callable[[_F], Dispatcher[_F]] = njit(**options)
    return decorator


def _prefer_wide_vectors(typing_context: Any) -> Any:
    """Call it inside a kernel. Without it, LLVM uses half of an Intel CPU's AVX-512 registers."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # llvmlite's own `add` takes only attributes without a value.
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')
        return context.get_dummy_value()

    return types.none(), codegen


prefer_wide_vectors: Any = intrinsic(_prefer_wide_vectors)
