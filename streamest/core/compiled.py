"""How the per-sample loops are compiled.

Kernels allocate nothing: their arrays, scratch included, come in as NamedTuples. That lets them run without
numba's reference counting, which would otherwise cost more than their arithmetic.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

from streamest.core.numba_internals import EntryCompiler, KernelCompiler, PackageCache, ignoring_literals

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


_KERNEL_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": KernelCompiler}


def kernel(function: Function) -> Function:
    """A compiled function that only other compiled functions call."""
    return cast(Function, ignoring_literals(numba.njit(**_KERNEL_OPTIONS)(function)))


def vector_kernel(function: Function) -> Function:
    """A `kernel` whose sums may be reordered, so that its loops use SIMD. NaN and infinity stay exact."""
    dispatcher = numba.njit(fastmath={"reassoc", "contract"}, **_KERNEL_OPTIONS)(function)
    return cast(Function, ignoring_literals(dispatcher))


def entry(function: Function) -> Function:
    """A compiled function that Python calls. It releases the GIL, and is cached on disk."""
    dispatcher = numba.njit(nogil=True, pipeline_class=EntryCompiler, **_OPTIONS)(function)
    # With nowhere to write, numba refuses to cache; compiling at each start still works.
    with suppress(RuntimeError):
        dispatcher._cache = PackageCache(function)
    return cast(Function, dispatcher)


def unchecked(function: Function) -> Function:
    """Call an `entry` without looking up its arguments' types, which saves about 2 µs a call.

    Every call must pass the types of the first: the same dtypes and dimensions, contiguous and writable.
    """
    native: Any = None

    def call(*arguments: Any) -> Any:
        nonlocal native
        if native is None:
            native = cast(Any, function).compile(tuple(map(numba.typeof, arguments)))
        return native(*arguments)

    return cast(Function, call)
