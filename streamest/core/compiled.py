"""How the per-sample loops are compiled.

Kernels allocate nothing: their arrays, scratch included, come in as NamedTuples. Under a version of numba
that `numba_internals` has not been tested with, they are plain `njit` functions. Those give the same answers,
but run more slowly and compile at each start.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_OLDEST_TESTED, _NEWEST_TESTED = (0, 61), (0, 68)

if _OLDEST_TESTED <= numba.version_info.short <= _NEWEST_TESTED:
    from streamest.core.numba_internals import compile_entry, compile_kernel, skip_type_checks
else:
    compile_entry = compile_kernel = numba.njit

    def skip_type_checks(dispatcher: Any) -> Any:
        return dispatcher


def kernel(function: Function) -> Function:
    """A compiled function that only other compiled functions call."""
    return cast(Function, compile_kernel(function, error_model="numpy"))


def vector_kernel(function: Function) -> Function:
    """A `kernel` whose sums may be reordered, so that its loops use SIMD. NaN and infinity stay exact."""
    return cast(Function, compile_kernel(function, error_model="numpy", fastmath={"reassoc", "contract"}))


def entry(function: Function) -> Function:
    """A compiled function that Python calls. It releases the GIL, and is cached on disk."""
    return cast(Function, compile_entry(function, error_model="numpy", nogil=True))


def unchecked(function: Function) -> Function:
    """Call an `entry` without looking up its arguments' types, which saves about 2 µs a call.

    Every call must pass the types of the first: the same dtypes and dimensions, contiguous and writable.
    """
    return cast(Function, skip_type_checks(function))
