"""Roots and powers of vectors, which would otherwise be found one lane at a time."""

from math import factorial, log, sqrt
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import step
from .simd import LANES, Vector, fused, maximum, minimum

_WORDS = ir.VectorType(ir.IntType(64), LANES)
_ROUNDER = 1.5 * 2**52  # adding it rounds a number, and leaves the integer in the lowest bits
_ATANH = tuple(2 / log(2) / k for k in range(19, 0, -2))
_EXP = tuple(log(2) ** k / factorial(k) for k in range(12, -1, -1))


def _unary(emit: Any) -> Any:
    return intrinsic(lambda typing, x: (x(x), lambda _, builder, __, xs: emit(builder, xs[0])))


def _root(builder: Any, x: Any) -> Any:
    kind, name = ir.FunctionType(x.type, [x.type]), f"llvm.sqrt.v{LANES}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [x])


def _exponent(builder: Any, x: Any) -> Any:
    field = builder.lshr(builder.bitcast(x, _WORDS), _WORDS(52))
    number = builder.or_(field, builder.bitcast(x.type(2.0**52), _WORDS))
    return builder.fsub(builder.bitcast(number, x.type), x.type(2.0**52 + 1023))


def _doubled(builder: Any, x: Any) -> Any:
    low = builder.bitcast(builder.fadd(x, x.type(_ROUNDER + 1023)), _WORDS)
    return builder.bitcast(builder.shl(low, _WORDS(52)), x.type)


#: square_root(x): in each lane.
square_root = _unary(_root)
_floor_of_log2, _two_to_whole = _unary(_exponent), _unary(_doubled)


@step
def _polynomial(coefficients: tuple[float, ...], x: Vector) -> Vector:
    """Highest first. The odd and even terms do not wait for each other."""
    square, one, other = x * x, 0 * x, 0 * x
    for coefficient in coefficients:
        one, other = other, fused(one, square, coefficient)
    return fused(one, x, other)


@step
def raised(x: Vector, power: float) -> Vector:
    """For x from 1e-307 to 1e307. The result is kept within 2^-1000 and 2^1000."""
    whole = _floor_of_log2(x * sqrt(2))
    rest = x * _two_to_whole(0 - whole)
    z = (rest - 1) / (rest + 1)
    y = power * fused(z, _polynomial(_ATANH, z * z), whole)
    y = minimum(maximum(y, -1000.0), 1000.0)
    nearest = (y + _ROUNDER) - _ROUNDER
    return _two_to_whole(nearest) * _polynomial(_EXP, y - nearest)
