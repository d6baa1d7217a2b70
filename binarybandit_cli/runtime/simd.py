"""Eight doubles as one value in kernels. LLVM maps it to whatever registers the CPU has.

Arrays are addressed in columns: column j is the cells 8j to 8j + 7. Vectors add, subtract,
multiply and divide, with each other and with numbers.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

from .jit import step

LANES = 8

Vector = Any  # exists only in compiled code

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_LANE = ir.IntType(32)


def aligned_zeros(size: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """An array that starts on a page of memory. Its pages cost nothing until they are written."""
    spare = np.zeros(size + 1024, dtype)
    skip = -spare.ctypes.data % 4096 // spare.itemsize
    return spare[skip : skip + size]


@step
def columns_for(cells: int) -> int:
    return (cells + LANES - 1) // LANES


@step
def mix(failure: Vector, success: Vector, p: Vector) -> Vector:
    return failure + p * (success - failure)


class _VectorType(types.Type):
    pass


_vector = _VectorType("Vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Any) -> None:
        super().__init__(manager, vector, _DOUBLES)


def _shuffle(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_LANE, LANES)(list(lanes)))


def _operands(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments as vectors, with each number copied to every lane."""
    vectors = []
    for kind, value in zip(signature.args, values, strict=True):
        if kind != _vector:
            number = context.cast(builder, value, kind, types.float64)
            first = builder.insert_element(_DOUBLES(ir.Undefined), number, _LANE(0))
            value = _shuffle(builder, first, first, [0] * LANES)
        vectors.append(value)
    return vectors


def _arithmetic(function: Callable[..., Any], instruction: str) -> None:
    def result(left: Any, right: Any) -> Any:
        return _vector if _vector in (left, right) else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _operands(context, builder, signature, values)
        return getattr(builder, instruction)(*operands, flags=["contract"])

    type_callable(function)(lambda context: result)
    for pair in (_vector, _vector), (_vector, types.Number), (types.Number, _vector):
        lower_builtin(function, *pair)(generate)


_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
_arithmetic(operator.truediv, "fdiv")


def _binary(result: Any, emit: Callable[[Any, Any, Any], Any]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_operands(context, builder, signature, values))

    return intrinsic(lambda typing, left, right: (result(left, right), generate))


def _bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))


#: maximum(x, y): the larger in each lane.
maximum = _binary(_vector, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
#: shift(x, y): the cells one place to the right, where column y follows column x.
shift = _binary(_vector, lambda b, x, y: _shuffle(b, x, y, range(1, LANES + 1)))
#: shift_back(x, y): the cells of y one place to the left, where column y follows column x.
shift_back = _binary(_vector, lambda b, x, y: _shuffle(b, x, y, range(LANES - 1, 2 * LANES - 1)))
#: minimum(x, y): the smaller in each lane.
minimum = _binary(_vector, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
#: one_if_below(x, y): 1 in the lanes where x < y, and 0 in the others.
one_if_below = _binary(
    _vector,
    lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), _DOUBLES([1.0] * LANES), _DOUBLES(None)),
)
#: if_over(x, y): x in the lanes where x > y, and 0 in the others.
if_over = _binary(_vector, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, _DOUBLES(None)))
#: below(x, y): an integer whose bit i says whether x < y in lane i.
below = _binary(types.int64, lambda b, x, y: _bits(b, b.fcmp_ordered("<", x, y)))


def _fused(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = ir.FunctionType(_DOUBLES, [_DOUBLES] * 3)
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f64")
    return builder.call(function, _operands(context, builder, signature, values))


#: fused(x, y, z): x y + z, rounded in the same way wherever it stands.
fused: Any = intrinsic(lambda typing, x, y, z: (_vector(x, y, z), _fused))


def _address(unit: int, context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any]:
    """The address at an index that counts in so many cells, and the type of what is there."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    column = context.cast(builder, values[1], signature.args[1], types.intp)
    first = builder.mul(column, column.type(unit), flags=["nsw"])
    if context.enable_boundscheck:
        for cell in first, builder.add(first, first.type(LANES - 1)):
            cgutils.do_boundscheck(context, builder, cell, array.nitems)
    stored = ir.VectorType(context.get_data_type(signature.args[0].dtype), LANES)
    return builder.bitcast(builder.gep(array.data, [first]), stored.as_pointer()), stored


def _loader(unit: int) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, stored = _address(unit, context, builder, signature, values)
        return builder.fpext(builder.load(address, align=4, typ=stored), _DOUBLES)

    return intrinsic(lambda typing, array, i: (_vector(array, i), generate))


def _storer(unit: int, unrolled: bool = False) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, stored = _address(unit, context, builder, signature, values)
        convert = builder.fptoui if isinstance(stored.element, ir.IntType) else builder.fptrunc
        builder.store(convert(values[2], stored), address, align=4)
        if not unrolled:
            _forbid_unrolling(builder)

    return intrinsic(lambda typing, array, i, x: (types.none(array, i, x), generate))


def _forbid_unrolling(builder: Any) -> None:
    # LLVM will not unroll a loop around this empty instruction. Rows are too short to gain.
    nothing = builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
    nothing.attributes.add("convergent")


def _prefetch(context: Any, builder: Any, signature: Any, values: Any) -> None:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    cell = builder.gep(array.data, [builder.mul(values[1], values[1].type(LANES))])
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _LANE, _LANE, _LANE])
    hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(hint, [builder.bitcast(cell, cgutils.voidptr_t), _LANE(0), _LANE(2), _LANE(1)])


def _trailing_zeros(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.cttz(values[0], cgutils.false_bit)


#: load(array, j) and store(array, j, x): column j of a contiguous float32 or float64 array.
load, store = _loader(LANES), _storer(LANES)
#: load_from(array, i) and store_from(array, i, x): the same for the eight cells from cell i on.
load_from, store_from = _loader(1), _storer(1)
#: store_unrolled(array, j, x): `store`, for a loop of a fixed length that should be unrolled.
store_unrolled = _storer(LANES, unrolled=True)
#: splat(x): a number in every lane.
splat: Any = intrinsic(lambda typing, x: (_vector(x), lambda *call: _operands(*call)[0]))
#: prefetch(array, j): start to bring a column into the cache. It may lie outside the array.
prefetch: Any = intrinsic(lambda typing, array, j: (types.none(array, types.int64), _prefetch))
#: trailing_zeros(word): the place of the lowest set bit, or 64.
trailing_zeros: Any = intrinsic(lambda typing, word: (types.int64(types.int64), _trailing_zeros))
