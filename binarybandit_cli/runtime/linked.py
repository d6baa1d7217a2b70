"""Functions that kernels call by number, each compiled only when a job needs it.

Numba cannot cache a kernel that takes a function as an argument, and one that names all its
choices is slow to compile. So the kernel finds the function's address in a table.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import typeof, types
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import compiled_for


class Linked:
    """In a kernel, `call(number, arguments)` runs a function that Python has had `link` compile.

    The functions return nothing, and take arguments of the types that `example` gives.
    """

    def __init__(
        self, functions: Sequence[Callable[..., None]], example: Callable[[], tuple[Any, ...]]
    ) -> None:
        self._functions, self._example = functions, example
        self._kept: list[Any] = []  # their code lasts only as long as they do
        self._addresses = np.zeros(len(functions), np.intp)
        self._symbol = f"{functions[0].__module__}.{functions[0].__qualname__}.addresses"
        binding.add_symbol(self._symbol, self._addresses.ctypes.data)

        def call(typing: Any, number: Any, arguments: Any) -> Any:
            return types.none(types.intp, typeof(example())), self._generate

        self.call: Any = intrinsic(call)

    def link(self, number: int = 0) -> None:
        if not self._addresses[number]:
            result = compiled_for(self._functions[number], tuple(typeof(self._example())))
            self._kept.append(result)
            name = result.fndesc.llvm_func_name
            self._addresses[number] = result.library.get_pointer_to_function(name)

    def _generate(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        kinds, calls = tuple(signature.args[1]), context.call_conv
        table = builder.module.globals.get(self._symbol) or ir.GlobalVariable(
            builder.module, cgutils.intp_t, self._symbol
        )
        address = builder.load(builder.gep(table, [values[0]]))
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, address)):
            calls.return_user_exc(builder, RuntimeError, (f"Not linked: {self._symbol}",))
        callee = builder.inttoptr(address, calls.get_function_type(types.none, kinds).as_pointer())
        arguments = cgutils.unpack_tuple(builder, values[1])
        status, _ = calls.call_function(builder, callee, types.none, kinds, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            calls.return_status_propagate(builder, status)
