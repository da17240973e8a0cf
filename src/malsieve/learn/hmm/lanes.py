"""A vector of `LANES` doubles for numba kernels, with `+` and `*`.

An HMM's recurrence is serial in time and has too few states to vectorise, so each lane runs a model of its
own. LLVM does not vectorise loops this short unaided, but it maps this type to whatever the CPU has.
"""

# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators, allow-subclassing-any

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

intrinsic: Any = extending.intrinsic  # its own hints keep the first parameter, which callers do not pass

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


def aligned_zeros(*shape: int) -> NDArray[np.float64]:
    """An array of shape (*shape, LANES) in which no vector straddles two cache lines."""
    size = int(np.prod(shape)) * LANES
    spare = np.zeros(size + LANES)
    skip = -(spare.ctypes.data // spare.itemsize) % LANES
    return spare[skip : skip + size].reshape(*shape, LANES)


class _Lanes(types.Type):
    pass


_lanes = _Lanes("Lanes")


@register_model(_Lanes)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager, numba_type):
        super().__init__(manager, numba_type, _VECTOR)


def _define(operation, instruction):
    @type_callable(operation)
    def result_type(context):
        return lambda left, right: _lanes if left == right == _lanes else None

    @lower_builtin(operation, _lanes, _lanes)
    def emit(context, builder, signature, operands):
        return getattr(builder, instruction)(*operands, flags=("contract",))


_define(operator.add, "fadd")
_define(operator.mul, "fmul")


def _pointer(context, builder, signature, arguments):
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [arguments[1]])


@intrinsic
def load(typing, array, index):
    """Vector number `index` of a contiguous array whose last axis is the lanes. Bounds are not checked."""

    def emit(context, builder, signature, arguments):
        return builder.load(_pointer(context, builder, signature, arguments), align=8)

    return _lanes(array, types.intp), emit


@intrinsic
def store(typing, array, index, vector):
    def emit(context, builder, signature, arguments):
        builder.store(arguments[2], _pointer(context, builder, signature, arguments), align=8)

    return types.void(array, types.intp, _lanes), emit


@intrinsic
def zeros(typing):
    return _lanes(), lambda *_: ir.Constant(_VECTOR, [0.0] * LANES)


@intrinsic
def nears_underflow(typing, vector):
    """Whether any lane is so small that a few more steps could lose digits."""

    def emit(context, builder, signature, arguments):
        small = builder.fcmp_ordered("<", arguments[0], ir.Constant(_VECTOR, [1e-150] * LANES))
        mask = builder.bitcast(small, ir.IntType(LANES))
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return types.boolean(_lanes), emit
