"""Primitives that have one implementation for the interpreter and another for Numba."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
lazy from llvmlite import ir
lazy from numba import extending, types

from fastkappa._typing import Array

PREFETCH_DISTANCE = 24  # The number of loop iterations between a prefetch and the access.


def vector_range(length: Any) -> Any:
    """``range(length)`` for a loop whose iterations are independent.

    When interpreted it yields one array of all indices, so that NumPy runs the loop body.
    """
    return [np.arange(length, dtype=type(length))]


def increment_count(counts: Array, row: Any, column: Any) -> None:
    """``counts[row, column] += 1``, which in a ``vector_range`` loop counts repeated indices."""
    np.add.at(counts, (row, column), 1)


def select(condition: Any, if_true: Any, if_false: Any) -> Any:
    """``if_true if condition else if_false``, in a ``vector_range`` loop."""
    return np.where(condition, if_true, if_false)


def _select_element(condition: Any, if_true: Any, if_false: Any) -> Any:
    return if_true if condition else if_false


def prefetch(array: Array, index: Any) -> None:
    """Hint that ``array.flat[index]`` will be read soon. ``index`` may be out of bounds."""


def _increment_element(counts: Array, row: Any, column: Any) -> None:
    counts[row, column] += 1


def _define_prefetch(
    typing_context: Any, array_type: Any, index_type: Any
) -> tuple[Any, Callable[..., Any]]:
    """Return the signature and the code generator of a call to ``llvm.prefetch``."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array_type)(context, builder, arguments[0]).data
        address = builder.gep(data, [context.cast(builder, arguments[1], index_type, types.intp)])
        int32, pointer = ir.IntType(32), ir.PointerType(ir.IntType(8))
        function_type = ir.FunctionType(ir.VoidType(), [pointer, int32, int32, int32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], function_type)
        read_access, max_locality, data_cache = int32(0), int32(3), int32(1)
        address = builder.bitcast(address, pointer)
        builder.call(function, [address, read_access, max_locality, data_cache])
        return context.get_dummy_value()

    return types.void(array_type, index_type), generate_code


@cache
def register_intrinsics() -> None:
    """Register the compiled implementations with Numba, once."""
    llvm_prefetch = extending.intrinsic(_define_prefetch)
    for function, select_implementation in (
        (vector_range, lambda length: lambda length: range(length)),
        (increment_count, lambda counts, row, column: _increment_element),
        (select, lambda condition, if_true, if_false: _select_element),
        (prefetch, lambda array, index: lambda array, index: llvm_prefetch(array, index)),
    ):
        extending.overload(function, strict=False, inline="always")(select_implementation)
