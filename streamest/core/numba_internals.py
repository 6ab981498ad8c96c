"""The few places where we reach into numba, and the reason that it is pinned to a minor version."""

from collections.abc import Callable
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys
from numba.core.types.misc import unliteral

from streamest.core.digest import source_digest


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


class KernelCompiler(Compiler):  # type: ignore[misc]
    library: type[JITCodeLibrary] = _LinkOnlyLibrary

    def define_pipelines(self) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        return super().define_pipelines()


class EntryCompiler(KernelCompiler):
    library = _WholeProgramLibrary

    def define_pipelines(self) -> Any:
        pipelines = super().define_pipelines()
        self.state.library.enable_object_caching()
        return pipelines


def ignoring_literals(dispatcher: Any) -> Any:
    """numba would compile a kernel again for each constant that it is called with."""
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda types, named: template(tuple(map(unliteral, types)), named)
    return dispatcher


class PackageCache(FunctionCache):  # type: ignore[misc]
    """numba's cache watches one file, and would run old code after a kernel changed in another."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        if folders := function.__module__.split(".")[:-1]:
            package = ".".join(folders[:2]) if folders[0] == "streamest" else folders[0]
            self._cache_file._source_stamp = source_digest(package)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba's own first imports all that it would need to compile, which takes memory and time."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)
