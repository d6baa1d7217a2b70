"""Numba's compiler, less the work whose results no kernel uses.

Numba optimises each function with all that it calls, and makes machine code of the whole. A step
only runs inside kernels, so that work would be repeated at each level of calls, and thrown away.

These hooks are private. One that Numba no longer calls costs only time.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typed_passes import NopythonRewrites


class _KernelLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Numba would also set up its passes for each function that is only declared."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)


class _StepLibrary(_KernelLibrary):
    def _optimize_final_module(self) -> None:
        """Keep a copy for kernels to link, and leave nothing to make machine code of."""
        self._shared_module = self._final_module.clone()
        for module, linkage in (
            (self._shared_module, "linkonce_odr"),
            (self._final_module, "available_externally"),
        ):
            for function in module.functions:
                if not function.is_declaration:
                    function.linkage = linkage


class KernelCompiler(Compiler):
    library = _KernelLibrary

    def define_pipelines(self) -> Any:
        """These rewrites fuse expressions over whole arrays, which kernels cannot allocate."""
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [x for x in pipeline.passes if x[0] is not NopythonRewrites]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class StepCompiler(KernelCompiler):
    library = _StepLibrary
