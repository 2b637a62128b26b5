"""A vector of LANE_COUNT float32 values that compiled code keeps in registers.

Numba vectorizes only long loops over arrays, so it cannot hold one running sum per class across a sparse row. Each
function here has a NumPy body, which defines it and runs under NUMBA_DISABLE_JIT=1, and an LLVM form for compiled code.
Vectors also support +, - and *.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from pnsvm.core.batch import LANE_COUNT

LLVM_VECTOR = ir.VectorType(ir.FloatType(), LANE_COUNT)
FUSED = ("contract",)  # lets LLVM fuse a product with a sum

type Singles = NDArray[np.float32]
type Vector = NDArray[np.float32]


class _VectorType(types.Type):  # type: ignore[misc]
    pass


VECTOR = _VectorType("vector")
register_model(_VectorType)(lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, LLVM_VECTOR))


def create_vectors(count: int) -> Singles:
    """Return zeros of shape (count, LANE_COUNT), aligned so that no row spans two cache lines."""
    buffer = np.zeros((count + 1) * LANE_COUNT, np.float32)
    offset = -buffer.ctypes.data // buffer.itemsize % LANE_COUNT
    return buffer[offset : offset + count * LANE_COUNT].reshape(count, LANE_COUNT)


def load(array: Singles, index: int) -> Vector:
    """Return row `index` of a contiguous array with LANE_COUNT columns."""
    return np.array(array[index])


def store(array: Singles, index: int, vector: Vector) -> None:
    array[index] = vector


def broadcast(value: float) -> Vector:
    return np.full(LANE_COUNT, value, np.float32)


def minimum(first: Vector, second: Vector) -> Vector:
    return np.minimum(first, second)


def maximum(first: Vector, second: Vector) -> Vector:
    return np.maximum(first, second)


def copysign(magnitudes: Vector, signs: Vector) -> Vector:
    return np.copysign(magnitudes, signs)


def is_any_greater(first: Vector, second: Vector) -> bool:
    return bool((first > second).any())


def _define(function: Any, result: Any, parameters: list[Any], generate: Callable[..., Any]) -> None:
    """Give `function` an LLVM form. `generate` takes the builder and the arguments, with an array as a pointer."""

    def infer_type(first: Any, second: Any = None, third: Any = None) -> Any:
        matches = map(isinstance, (first, second, third), parameters, strict=False)
        return result if all(matches) else None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = [_convert(context, builder, *pair) for pair in zip(signature.args, arguments, strict=True)]
        return generate(builder, *values)

    type_callable(function)(lambda _: infer_type)
    lower_builtin(function, *parameters)(lower)


def _convert(context: Any, builder: Any, numba_type: Any, value: Any) -> Any:
    if isinstance(numba_type, types.Array):
        return builder.bitcast(context.make_array(numba_type)(context, builder, value).data, LLVM_VECTOR.as_pointer())
    if isinstance(numba_type, types.Number):
        return context.cast(
            builder, value, numba_type, types.intp if numba_type in types.integer_domain else types.float32
        )
    return value


def _generate_store(builder: Any, pointer: Any, index: Any, vector: Any) -> None:
    builder.store(vector, builder.gep(pointer, [index]), align=4)


def _generate_broadcast(builder: Any, value: Any) -> Any:
    first_lane = builder.insert_element(LLVM_VECTOR(None), value, cgutils.int32_t(0))
    return builder.shuffle_vector(first_lane, first_lane, ir.VectorType(cgutils.int32_t, LANE_COUNT)(None))


def _generate_copysign(builder: Any, magnitudes: Any, signs: Any) -> Any:
    function_type = ir.FunctionType(LLVM_VECTOR, [LLVM_VECTOR] * 2)
    function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.copysign.v{LANE_COUNT}f32")
    return builder.call(function, [magnitudes, signs])


def _generate_is_any_greater(builder: Any, first: Any, second: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered(">", first, second), ir.IntType(LANE_COUNT))
    return cgutils.is_not_null(builder, bits)


PAIR = [_VectorType, _VectorType]
_define(load, VECTOR, [types.Array, types.Integer], lambda b, pointer, index: b.load(b.gep(pointer, [index]), align=4))
_define(store, types.none, [types.Array, types.Integer, _VectorType], _generate_store)
_define(broadcast, VECTOR, [types.Float], _generate_broadcast)
_define(operator.add, VECTOR, PAIR, lambda b, x, y: b.fadd(x, y, flags=FUSED))
_define(operator.sub, VECTOR, PAIR, lambda b, x, y: b.fsub(x, y, flags=FUSED))
_define(operator.mul, VECTOR, PAIR, lambda b, x, y: b.fmul(x, y, flags=FUSED))
_define(minimum, VECTOR, PAIR, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
_define(maximum, VECTOR, PAIR, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
_define(copysign, VECTOR, PAIR, _generate_copysign)
_define(is_any_greater, types.boolean, PAIR, _generate_is_any_greater)
