"""How the per-sample loops are compiled.

Kernels allocate nothing: their arrays, scratch included, come in as NamedTuples. That lets them run without
numba's reference counting, which would otherwise cost more than their arithmetic.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar, cast

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


class _LinkOnlyLibrary(JITCodeLibrary):  # type: ignore[misc]
    """numba optimises and assembles each function by itself, and again inside every caller up the chain.

    A kernel runs only inside an entry, so once there is enough.
    """

    def _optimize_final_module(self) -> None:
        """Left to the entry."""

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # keeps a copy for the callers
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_final_module()


class _KernelCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        self.state.library = _LinkOnlyLibrary(
            self.state.targetctx.codegen(), self.state.func_id.func_qualname
        )
        return super().define_pipelines()


_KERNEL_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": _KernelCompiler}


def kernel(function: Function) -> Function:
    """A compiled function that only other compiled functions call."""
    return cast(Function, numba.njit(**_KERNEL_OPTIONS)(function))


def vector_kernel(function: Function) -> Function:
    """A `kernel` whose sums may be reordered, so that its loops use SIMD. NaN and infinity stay exact."""
    return cast(Function, numba.njit(fastmath={"reassoc", "contract"}, **_KERNEL_OPTIONS)(function))


def entry(function: Function) -> Function:
    """A compiled function that Python calls. It releases the GIL, and is cached on disk."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    # With nowhere to write, numba refuses to cache; compiling at each start still works.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
        # numba watches one file, and would run old code after a kernel changed in another.
        package = function.__module__.rpartition(".")[0] or "streamest"
        dispatcher._cache._cache_file._source_stamp = (_digest("streamest"), _digest(package))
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


@cache
def _digest(package: str) -> bytes:
    sources = sorted(file.read_bytes() for file in files(package).iterdir() if file.name.endswith(".py"))
    return hashlib.sha256(b"".join(sources)).digest()
