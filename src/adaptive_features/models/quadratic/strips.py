"""Products with a matrix that never changes, and is therefore stored once in narrow strips.

BLAS copies both factors into such strips at every call, and waits for memory while it does. Here
the next strip is fetched during the work on the present one.

numba vectorises only long loops. With `row`, `set_row`, `spread`, + and *, a kernel states the
vector operations itself: one row of a narrow matrix is a value, which the processor holds in two
registers. Each matrix must be contiguous, and `vector_width` wide.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from adaptive_features.core.arrays import Array
from adaptive_features.core.compiled import inlined

_BYTES = 128 if binding.get_host_cpu_features().get("avx512f") else 64
intrinsic: Any = extending.intrinsic  # a caller leaves out the first argument of such a function
ROWS = 5  # of a product at once: their sums stay in registers, and keep the multipliers busy
_CACHE_LINE = 64  # bytes


def vector_width(precision: Any) -> int:
    return _BYTES // np.dtype(precision).itemsize


class _Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.width = dtype, vector_width(str(dtype))
        super().__init__(f"Vector({dtype})")


@register_model(_Vector)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        number = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(number, kind.width))


def _address(context: Any, builder: Any, kind: Any, matrix: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, matrix).data
    vector = context.get_value_type(_Vector(kind.dtype))
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [index])


@intrinsic
def row(_: Any, matrix: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return builder.load(_address(context, builder, matrix, *given), align=1)

    return _Vector(matrix.dtype)(matrix, types.intp), generate


@intrinsic
def set_row(_: Any, matrix: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, given: Any) -> None:
        builder.store(given[2], _address(context, builder, matrix, *given[:2]), align=1)

    return types.void(matrix, types.intp, _Vector(matrix.dtype)), generate


@intrinsic
def prefetch_row(_: Any, matrix: Any, index: Any) -> Any:
    """A hint that this row is soon needed. It reads nothing, so the row may lie past the end."""

    def generate(context: Any, builder: Any, _: Any, given: Any) -> None:
        byte, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [byte, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        start = builder.bitcast(_address(context, builder, matrix, *given), byte)
        for line in range(0, _BYTES, 64):  # the constants say: to read, into the second cache
            builder.call(hint, [builder.gep(start, [word(line)]), word(0), word(2), word(1)])

    return types.void(matrix, types.intp), generate


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """The vector with this number in every place."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        vector, word = context.get_value_type(signature.return_type), ir.IntType(32)
        first = builder.insert_element(vector(None), given[0], word(0))
        return builder.shuffle_vector(first, first, ir.VectorType(word, vector.count)(None))

    return _Vector(number)(number), generate


def _define(symbol: Any, instruction: str) -> None:
    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
            return getattr(builder, instruction)(*given, flags=["contract"])

        return left(left, left), generate

    @overload(symbol)
    def of_vectors(left, right):  # type: ignore[no-untyped-def]
        if isinstance(left, _Vector) and left == right:
            return lambda left, right: operation(left, right)
        return None


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.mul, "fmul")


def aligned_zeros(shape: tuple[int, ...], precision: Any) -> Array:
    """Zeros that start at a cache line, so that no vector lies across two lines."""
    size = math.prod(shape) * np.dtype(precision).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % _CACHE_LINE :][:size].view(precision).reshape(shape)


def in_strips(matrices: Array) -> Array:
    """Shape (…, rows, columns) becomes (…, strips, rows, width), with zeros in further columns."""
    *stack, rows, columns = matrices.shape
    whole, rest = divmod(columns, width := vector_width(matrices.dtype))
    strips = aligned_zeros((*stack, whole + bool(rest), rows, width), matrices.dtype)
    by_row = strips.swapaxes(-2, -3)
    by_row[..., :whole, :] = matrices[..., : whole * width].reshape(*stack, rows, whole, width)
    if rest:
        by_row[..., whole, :rest] = matrices[..., whole * width :]
    return strips


@inlined
def rows_of_product(left: Array, first: int, strips: Array, start: int) -> tuple[Any, ...]:
    """`ROWS` rows of left @ strip, from `first` on, as vectors.

    `strips` is a stack of strips, and this one starts at its row `start`.
    """
    a = b = c = d = e = spread(left.dtype.type(0))
    top = np.uint64(first)  # unsigned indices need no test for a wrap-around
    for k in range(np.uint64(left.shape[1])):
        right = row(strips, start + np.intp(k))
        a += spread(left[top, k]) * right
        b += spread(left[top + np.uint64(1), k]) * right
        c += spread(left[top + np.uint64(2), k]) * right
        d += spread(left[top + np.uint64(3), k]) * right
        e += spread(left[top + np.uint64(4), k]) * right
    return a, b, c, d, e


@inlined
def prefetch_part(strips: Array, start: int, rows: int, part: int, parts: int) -> None:
    """Start to fetch one of `parts` equal parts of the `rows` rows from `start` on."""
    share = rows // parts + 1
    for index in range(start + part * share, start + (part + 1) * share):
        prefetch_row(strips, index)
