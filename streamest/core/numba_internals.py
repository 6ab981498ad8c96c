"""All that reaches into numba: faster calls, faster compiling, and a cache that can be trusted.

`compiled` imports this only under the versions of numba that it has been tested with.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any
from zlib import crc32

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys
from numba.core.serialize import cloudpickle
from numba.core.types.misc import unliteral

from streamest.core.digest import source_digest

# Kernels allocate nothing, so they can do without reference counting, which costs more than their arithmetic.
_OPTIONS = {"_nrt": False, "no_cfunc_wrapper": True}


def compile_kernel(function: Callable[..., Any], **options: Any) -> Any:
    options |= _OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": _KernelCompiler}
    dispatcher = numba.njit(**options)(function)
    # numba would compile a kernel again for each constant that it is called with.
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda types, named: template(tuple(map(unliteral, types)), named)
    return dispatcher


def compile_entry(function: Callable[..., Any], **options: Any) -> Any:
    dispatcher = numba.njit(pipeline_class=_EntryCompiler, **_OPTIONS, **options)(function)
    # With nowhere to write, numba refuses to cache; compiling at each start still works.
    with suppress(RuntimeError):
        dispatcher._cache = _PackageCache(function)
    return dispatcher


def skip_type_checks(dispatcher: Any) -> Any:
    native: Any = None

    def call(*arguments: Any) -> Any:
        nonlocal native
        if native is None:
            native = dispatcher.compile(tuple(map(numba.typeof, arguments)))
        return native(*arguments)

    return call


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


class _WholeProgramLibrary(JITCodeLibrary):  # type: ignore[misc]
    """An entry keeps its kernels private, so that LLVM can drop the arguments that they ignore."""

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr" and "streamest" in function.name:
                function.linkage = "internal"
        super()._optimize_final_module()


class _KernelCompiler(Compiler):  # type: ignore[misc]
    library: type[JITCodeLibrary] = _LinkOnlyLibrary

    def define_pipelines(self) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        return super().define_pipelines()


class _EntryCompiler(_KernelCompiler):
    library = _WholeProgramLibrary

    def define_pipelines(self) -> Any:
        pipelines = super().define_pipelines()
        self.state.library.enable_object_caching()
        return pipelines


class _SealedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """numba writes its index and then the code, and syncs neither.

    A power cut can leave either empty or cut short, or a new index pointing to old code. Each is a miss.
    """

    def save(self, key: Any, data: Any) -> None:
        payload = cloudpickle.dumps((self._source_stamp, self._version, key, data))
        with suppress(OSError):  # a full disk costs only the next start's time
            super().save(key, (crc32(payload), payload))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # unpickling damaged bytes can raise anything
            seal, payload = super().load(key)
            if seal == crc32(payload):
                *made_for, data = cloudpickle.loads(payload)
                return data if made_for == [self._source_stamp, self._version, key] else None
        return None

    def _load_index(self) -> Any:
        with suppress(Exception):
            return dict(super()._load_index())
        return {}


class _PackageCache(FunctionCache):  # type: ignore[misc]
    """numba's cache watches one file, and would run old code after a kernel changed in another."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        if folders := function.__module__.split(".")[:-1]:
            stamp = source_digest(".".join(folders[:2]) if folders[0] == "streamest" else folders[0])
        self._cache_file = _SealedFiles(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba's own first imports all that it would need to compile, which takes memory and time."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)
