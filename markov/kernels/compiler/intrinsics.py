"""The LLVM code of `kernels.intrinsics`, which documents each operation."""

import math
import operator
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from markov.kernels import intrinsics

intrinsic: Any = extending.intrinsic  # its stub keeps the typing context among the arguments


def _get_element_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(array.data, [index]), cgutils.voidptr_t)


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        int32 = ir.IntType(32)
        numba_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = builder.module.declare_intrinsic(
            "llvm.prefetch", [cgutils.voidptr_t], numba_type
        )
        read, max_locality, data = int32(0), int32(3), int32(1)
        address = _get_element_pointer(context, builder, signature, arguments)
        builder.call(function, [address, read, max_locality, data])

    return types.void(array, index), generate


@intrinsic
def load_int64(typing_context: Any, data: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _get_element_pointer(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.int64(data, index), generate


@intrinsic(prefer_literal=True)
def stack_array(typing_context: Any, shape: Any, dtype: Any) -> Any:
    dimensions = [dimension.literal_value for dimension in getattr(shape, "types", [shape])]
    numba_type = types.Array(dtype.dtype, len(dimensions), "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        item = context.get_data_type(numba_type.dtype)
        size, constant = context.get_abi_sizeof(item), partial(context.get_constant, types.intp)
        array = context.make_array(numba_type)(context, builder)
        context.populate_array(
            array,
            data=cgutils.alloca_once(builder, item, size=math.prod(dimensions)),
            shape=[constant(dimension) for dimension in dimensions],
            strides=[
                constant(size * math.prod(dimensions[i + 1 :])) for i in range(len(dimensions))
            ],
            itemsize=constant(size),
            meminfo=None,
        )
        return array._getvalue()

    return numba_type(shape, dtype), generate


@intrinsic
def select(typing_context: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        choice = builder.select(*arguments)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return types.int64(types.boolean, types.int64, types.int64), generate


def _define_extremum(comparison: Any) -> Any:
    """Return `min` or `max` for two numbers. Numba's own compiles a function for each signature."""

    @intrinsic
    def extremum(typing_context: Any, first: Any, second: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            compare = context.get_function(comparison, types.boolean(*signature.args))
            return builder.select(compare(builder, arguments[::-1]), *arguments[::-1])

        result = typing_context.unify_types(first, second)
        return result(result, result), generate

    return extremum


# What a kernel's source calls, and what is compiled instead.
REPLACEMENTS: dict[Any, Any] = {
    intrinsics.to_int64: np.int64,
    intrinsics.to_uint64: np.uint64,
    intrinsics.prefetch: prefetch,
    intrinsics.load_int64: load_int64,
    intrinsics.stack_array: stack_array,
    intrinsics.select: select,
}
BINARY_REPLACEMENTS = {min: _define_extremum(operator.lt), max: _define_extremum(operator.gt)}
