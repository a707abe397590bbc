"""A Numba number type that holds eight floats and computes on them at once.

A kernel written for floats runs on lanes unchanged, and then follows eight starting points of the
search in the time of one. LLVM maps the type to whatever vector registers the processor has.
"""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import (
    lower_builtin,
    lower_cast,
    models,
    overload,
    register_model,
    type_callable,
)

from snpexp.arrays import FloatArray
from snpexp.compiled import kernel

WIDTH = 8  # part of the search's definition, so the same on every processor

Lanes: TypeAlias = Any  # inside a kernel: WIDTH floats
LaneArray: TypeAlias = Any  # inside a kernel: an array of Lanes

intrinsic: Any = extending.intrinsic  # its callers omit the first argument, which mypy cannot know

_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)


class LanesType(types.Type):
    """A plain number converts to lanes by filling all of them."""

    def can_convert_from(self, typingctx: Any, other: types.Type) -> Conversion | None:
        return Conversion.safe if isinstance(other, types.Float | types.Integer) else None

    def unify(self, typingctx: Any, other: types.Type) -> types.Type | None:
        return self if self.can_convert_from(typingctx, other) else None


_lanes = LanesType("lanes")
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


@lower_cast(types.Number, LanesType)
def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    value = context.cast(builder, value, source, types.float64)
    first = builder.insert_element(_FLOATS(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _define(function: Any, arity: int, emit: Callable[..., Any]) -> None:
    """Teach Numba ``function`` on lanes; ``emit(builder, *vectors)`` writes its instructions."""

    def typer(a: Any, b: Any = None) -> Any:
        on_lanes = _lanes in (a, b) and not isinstance(a, types.Array)
        return _lanes(*[_lanes] * arity) if on_lanes else None

    type_callable(function)(lambda context: typer)
    lower_builtin(function, *[LanesType] * arity)(lambda _, builder, __, xs: emit(builder, *xs))


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *xs: Any) -> Any:
        kind, symbol = ir.FunctionType(_FLOATS, [_FLOATS] * len(xs)), f"llvm.{name}.v{WIDTH}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), xs)

    return emit


def _is_product(x: Any) -> bool:
    return getattr(x, "opname", None) == "fmul"


def _add(builder: Any, a: Any, b: Any) -> Any:
    """Fuse x * y + z just where it is written so.

    Left to itself, LLVM fuses differently in fresh and in cached code, and the last bits differ.
    """
    a, b = (b, a) if _is_product(b) else (a, b)
    return _llvm("fmuladd")(builder, *a.operands, b) if _is_product(a) else builder.fadd(a, b)


def _subtract(builder: Any, a: Any, b: Any) -> Any:
    if _is_product(b):
        return _llvm("fmuladd")(builder, builder.fneg(b.operands[0]), b.operands[1], a)
    return _add(builder, a, builder.fneg(b))


def _pick(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


for _in_place in ("", "i"):
    _define(getattr(operator, f"{_in_place}add"), 2, _add)
    _define(getattr(operator, f"{_in_place}sub"), 2, _subtract)
    _define(getattr(operator, f"{_in_place}mul"), 2, ir.IRBuilder.fmul)
_define(operator.truediv, 2, ir.IRBuilder.fdiv)
_define(operator.neg, 1, ir.IRBuilder.fneg)
_define(abs, 1, _llvm("fabs"))
_define(math.sqrt, 1, _llvm("sqrt"))
_define(np.rint, 1, _llvm("rint"))
_define(max, 2, _pick(">"))
_define(min, 2, _pick("<"))


@intrinsic
def if_positive(typingctx: Any, test: Any, then: Any, otherwise: Any) -> Any:
    """``then if test > 0 else otherwise``, lane by lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", args[0], _FLOATS(None)), *args[1:])

    return _lanes(_lanes, _lanes, _lanes), emit


@intrinsic
def _binary_exponent(typingctx: Any, x: Any) -> Any:
    """⌊log₂ x⌋ for x > 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        biased = builder.lshr(builder.bitcast(args[0], _BITS), _BITS([52] * WIDTH))
        return builder.sitofp(builder.sub(biased, _BITS([1023] * WIDTH)), _FLOATS)

    return _lanes(_lanes), emit


@intrinsic
def _power_of_two(typingctx: Any, exponent: Any) -> Any:
    """2 to a whole ``exponent`` from −1022 to 1023."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        biased = builder.add(builder.fptosi(args[0], _BITS), _BITS([1023] * WIDTH))
        return builder.bitcast(builder.shl(biased, _BITS([52] * WIDTH)), _FLOATS)

    return _lanes(_lanes), emit


@overload(math.log, jit_options={"forceinline": True})
def _log(x: Lanes) -> Any:
    def log(x: Lanes) -> Lanes:
        exponent = _binary_exponent(x * math.sqrt(2.0))
        mantissa = x * _power_of_two(-exponent)
        ratio = (mantissa - 1.0) / (mantissa + 1.0)
        series = 0.0
        for k in range(10):  # log m = 2 artanh(ratio), and |ratio| < 0.172
            series = series * (ratio * ratio) + 2.0 / (19 - 2 * k)
        return exponent * math.log(2.0) + ratio * series

    return log if x == _lanes else None


@overload(math.exp, jit_options={"forceinline": True})
def _exp(x: Lanes) -> Any:
    def exp(x: Lanes) -> Lanes:
        x = min(max(x, -700.0), 700.0)
        exponent = np.rint(x * (1.0 / math.log(2.0)))
        rest = x - exponent * math.log(2.0)
        series = 1.0
        for k in range(13):  # Taylor's series, and |rest| < 0.347
            series = series * (rest * (1.0 / (13 - k))) + 1.0
        return series * _power_of_two(exponent)

    return exp if x == _lanes else None


def _array(
    context: Any, builder: Any, kind: types.Array, data: Any, shape: list[Any], owner: Any = None
) -> Any:
    """An array on the memory at ``data``. Without an ``owner``, no references to it are counted."""
    array = context.make_array(kind)(context, builder)
    strides = [context.get_constant(types.intp, 8 * WIDTH if kind.dtype == _lanes else 8)]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.bitcast(data, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=owner
    )
    return array._getvalue()


@intrinsic
def scratch(typingctx: Any, shape: Any) -> Any:
    """An unfilled array of lanes on the stack. It lasts until the calling function returns.

    A thread may have only 512 kB of stack, so this is for sizes of the order of K.
    """
    result = types.Array(_lanes, len(shape), "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lengths = cgutils.unpack_tuple(builder, args[0])
        data = builder.alloca(_FLOATS, size=reduce(builder.mul, lengths))
        return _array(context, builder, result, data, lengths)

    return result(types.UniTuple(types.intp, len(shape))), emit


@intrinsic
def allocate(typingctx: Any, shape: Any) -> Any:
    """An unfilled array of lanes on the heap, for sizes that grow with K² or with the data."""
    result = types.Array(_lanes, len(shape), "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lengths = cgutils.unpack_tuple(builder, args[0])
        size = reduce(builder.mul, lengths, context.get_constant(types.intp, 8 * WIDTH))
        owner = context.nrt.meminfo_alloc_aligned(builder, size, 8 * WIDTH)
        data = context.nrt.meminfo_data(builder, owner)
        return _array(context, builder, result, data, lengths, owner)

    return result(types.UniTuple(types.intp, len(shape))), emit


@intrinsic
def as_lanes(typingctx: Any, floats: Any) -> Any:
    """A view of a C-contiguous argument in which its last axis, of length WIDTH, is the lanes."""
    result = types.Array(_lanes, floats.ndim - 1, "C", aligned=False)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = context.make_array(floats)(context, builder, args[0])
        shape = cgutils.unpack_tuple(builder, source.shape)[:-1]
        return _array(context, builder, result, source.data, shape)

    return result(floats), emit


@intrinsic
def as_floats(typingctx: Any, lanes: Any) -> Any:
    """The reverse view, through which a kernel reads and writes single lanes."""
    result = types.Array(types.float64, lanes.ndim + 1, "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = context.make_array(lanes)(context, builder, args[0])
        width = context.get_constant(types.intp, WIDTH)
        shape = [*cgutils.unpack_tuple(builder, source.shape), width]
        return _array(context, builder, result, source.data, shape)

    return result(lanes), emit


@kernel
def load_rows(rows: FloatArray, first: int, lanes: LaneArray) -> None:
    """Put ``rows[first:]`` into ``lanes``, one row a lane; the last row fills any lanes left."""
    floats = as_floats(lanes)
    for lane in range(WIDTH):
        for k in range(lanes.size):
            floats[k, lane] = rows[min(first + lane, rows.shape[0] - 1), k]
