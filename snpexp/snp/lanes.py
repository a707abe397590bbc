"""Numba number types that hold 64 bytes of floats and compute on them at once.

A kernel written for floats runs on lanes unchanged, and then follows 8 starting points of the
search in the time of one, or 16 in single precision. LLVM maps the types to whatever vector
registers the processor has, so no result depends on those.
"""

import math
import operator
from collections.abc import Callable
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

BYTES = 64
WIDTH = 8  # the lanes in double precision
WIDEST = 16  # and in single precision

Lanes: TypeAlias = Any  # inside a kernel: one float in each lane
intrinsic: Any = extending.intrinsic  # its callers omit the first argument, which mypy cannot know


class LanesType(types.Type):
    """Lanes of ``element``. A plain number converts to lanes by filling all of them."""

    def __init__(self, element: Any) -> None:
        super().__init__(f"lanes of {element}")
        self.element, self.width = element, 8 * BYTES // element.bitwidth

    @property
    def vector(self) -> Any:
        return ir.VectorType(ir.DoubleType() if self.width == WIDTH else ir.FloatType(), self.width)

    def can_convert_from(self, typingctx: Any, other: types.Type) -> Conversion | None:
        return Conversion.safe if isinstance(other, types.Float | types.Integer) else None

    def unify(self, typingctx: Any, other: types.Type) -> types.Type | None:
        return self if self.can_convert_from(typingctx, other) else None


register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


@lower_cast(types.Number, LanesType)
def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    value = context.cast(builder, value, source, target.element)
    first = builder.insert_element(target.vector(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _integers(32, target)(None))


def _integers(bits: int, kind: LanesType) -> Any:
    return ir.VectorType(ir.IntType(bits), kind.width)


def _signature(*operands: Any) -> Any:
    """Lanes from lanes, if any of the ``operands`` is lanes."""
    kinds = [kind for kind in operands if isinstance(kind, LanesType)]
    return kinds[0](*[kinds[0]] * len(operands)) if kinds else None


def _define(function: Any, arity: int, emit: Callable[..., Any]) -> None:
    """Teach Numba ``function`` on lanes; ``emit(builder, *vectors)`` writes its instructions."""

    def typer(a: Any, b: Any = None) -> Any:
        return None if isinstance(a, types.Array) else _signature(*(a, b)[:arity])

    type_callable(function)(lambda context: typer)
    lower_builtin(function, *[LanesType] * arity)(lambda _, builder, __, xs: emit(builder, *xs))


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *xs: Any) -> Any:
        vector = xs[0].type
        symbol = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
        kind = ir.FunctionType(vector, [vector] * len(xs))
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
    if _is_product(b) and not _is_product(a):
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
_define(np.floor, 1, _llvm("floor"))
_define(max, 2, _pick(">"))
_define(min, 2, _pick("<"))


@intrinsic
def if_positive(typingctx: Any, test: Any, then: Any, otherwise: Any) -> Any:
    """``then if test > 0 else otherwise``, lane by lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", args[0], args[0].type(None)), *args[1:])

    signature = _signature(test, then, otherwise)
    return signature and (signature, emit)


@intrinsic
def rough_log2(typingctx: Any, x: Any) -> Any:
    """The leading bits of x > 0 read as a number: log₂ x less at most 0.1, with the same floor."""
    layout, kept = np.finfo(x.element.name), 8

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits, whole = _integers(layout.bits, x), _integers(32, x)
        leading = builder.lshr(builder.bitcast(args[0], bits), bits(layout.nmant - kept))
        number = builder.sitofp(builder.trunc(leading, whole), x.vector)
        return builder.fsub(builder.fmul(number, x.vector(0.5**kept)), x.vector(layout.maxexp - 1))

    return x(x), emit


@intrinsic
def power_of_two(typingctx: Any, exponent: Any) -> Any:
    """2 to a whole ``exponent``, which must be within the range of the floats."""
    layout = np.finfo(exponent.element.name)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = _integers(layout.bits, exponent)
        whole = builder.sext(builder.fptosi(args[0], _integers(32, exponent)), bits)
        biased = builder.add(whole, bits(layout.maxexp - 1))
        return builder.bitcast(builder.shl(biased, bits(layout.nmant)), exponent.vector)

    return exponent(exponent), emit


@overload(math.log, jit_options={"forceinline": True})
def _log(x: Lanes) -> Any:
    if not isinstance(x, LanesType):
        return None
    terms = 10 if x.width == WIDTH else 4

    def log(x: Lanes) -> Lanes:
        exponent = np.floor(rough_log2(x * math.sqrt(2.0)))
        mantissa = x * power_of_two(-exponent)
        ratio = (mantissa - 1.0) / (mantissa + 1.0)
        series = 2.0 / (2 * terms - 1)
        for k in range(1, terms):  # log m = 2 artanh(ratio), and |ratio| < 0.172
            series = series * (ratio * ratio) + 2.0 / (2 * (terms - k) - 1)
        return exponent * math.log(2.0) + ratio * series

    return log


@overload(math.exp, jit_options={"forceinline": True})
def _exp(x: Lanes) -> Any:
    if not isinstance(x, LanesType):
        return None
    terms, limit = (13, 700.0) if x.width == WIDTH else (6, 80.0)

    def exp(x: Lanes) -> Lanes:
        x = min(max(x, -limit), limit)
        exponent = np.floor(x * (1.0 / math.log(2.0)) + 0.5)
        rest = x - exponent * math.log(2.0)
        series = 1.0
        for k in range(terms):  # Taylor's series, and |rest| < 0.347
            series = series * (rest * (1.0 / (terms - k))) + 1.0
        return series * power_of_two(exponent)

    return exp
