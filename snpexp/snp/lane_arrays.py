"""Arrays of lanes inside kernels: new ones, and views to and from NumPy's arrays of floats."""

from functools import reduce
from typing import Any, TypeAlias

from numba import types
from numba.core import cgutils

from snpexp.arrays import FloatArray
from snpexp.compiled import kernel
from snpexp.snp.lanes import BYTES, LanesType, intrinsic

LaneArray: TypeAlias = Any


def _array(
    context: Any, builder: Any, kind: types.Array, data: Any, shape: list[Any], owner: Any = None
) -> Any:
    """An array on the memory at ``data``. Without an ``owner``, no references to it are counted."""
    array = context.make_array(kind)(context, builder)
    item_size = context.get_abi_sizeof(context.get_data_type(kind.dtype))
    strides = [context.get_constant(types.intp, item_size)]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.bitcast(data, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=owner
    )
    return array._getvalue()


@intrinsic
def scratch(typingctx: Any, like: Any, shape: Any) -> Any:
    """An unfilled array on the stack, with lanes as in the array ``like``.

    It lasts until the calling function returns. A thread may have only 512 kB of stack, so this is
    for sizes of the order of K.
    """
    result = types.Array(like.dtype, len(shape), "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lengths = cgutils.unpack_tuple(builder, args[1])
        data = builder.alloca(like.dtype.vector, size=reduce(builder.mul, lengths))
        return _array(context, builder, result, data, lengths)

    return result(like, types.UniTuple(types.intp, len(shape))), emit


@intrinsic
def allocate(typingctx: Any, like: Any, shape: Any) -> Any:
    """The same on the heap, for sizes that grow with K² or with the data."""
    result = types.Array(like.dtype, len(shape), "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lengths = cgutils.unpack_tuple(builder, args[1])
        size = reduce(builder.mul, lengths, context.get_constant(types.intp, BYTES))
        owner = context.nrt.meminfo_alloc_aligned(builder, size, BYTES)
        data = context.nrt.meminfo_data(builder, owner)
        return _array(context, builder, result, data, lengths, owner)

    return result(like, types.UniTuple(types.intp, len(shape))), emit


@intrinsic
def as_lanes(typingctx: Any, floats: Any) -> Any:
    """A view of a C-contiguous argument in which its last axis, of 64 bytes, is the lanes."""
    result = types.Array(LanesType(floats.dtype), floats.ndim - 1, "C", aligned=False)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = context.make_array(floats)(context, builder, args[0])
        shape = cgutils.unpack_tuple(builder, source.shape)[:-1]
        return _array(context, builder, result, source.data, shape)

    return result(floats), emit


@intrinsic
def as_floats(typingctx: Any, lanes: Any) -> Any:
    """The reverse view, through which a kernel reads and writes single lanes."""
    result = types.Array(lanes.dtype.element, lanes.ndim + 1, "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = context.make_array(lanes)(context, builder, args[0])
        width = context.get_constant(types.intp, lanes.dtype.width)
        shape = [*cgutils.unpack_tuple(builder, source.shape), width]
        return _array(context, builder, result, source.data, shape)

    return result(lanes), emit


@kernel
def load_rows(rows: FloatArray, first: int, lanes: LaneArray) -> None:
    """Put ``rows[first:]`` into ``lanes``, one row a lane; the last row fills any lanes left."""
    floats = as_floats(lanes)
    for lane in range(floats.shape[1]):
        row = min(first + lane, rows.shape[0] - 1)
        for k in range(rows.shape[1]):
            floats[k, lane] = rows[row, k]
