"""Raw memory. An address is a plain integer, and nothing is checked."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, from_dtype, types
from numba.core import cgutils

intrinsic: Any = extending.intrinsic  # What it makes is called without the first parameter.
_WORD, _BYTE_POINTER = ir.IntType(64), ir.IntType(8).as_pointer()


def viewer(record: np.dtype) -> Any:
    """A function from an address to the record that lies there."""
    kind = from_dtype(record)

    def typed(context: Any, address: Any) -> Any:
        return kind(types.int64), lambda context, builder, _, values: builder.inttoptr(
            values[0], context.get_value_type(kind)
        )

    return intrinsic(typed)


def _reader(bits: int) -> Any:
    """Every value comes as a signed 64-bit integer, since numba turns a mix of signed and unsigned into a float."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loaded = builder.load(builder.inttoptr(values[0], ir.IntType(bits).as_pointer()), align=1)
        return builder.zext(loaded, _WORD)

    return intrinsic(lambda context, address: (types.int64(types.int64), lower))


def _writer(bits: int) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = ir.IntType(bits)
        builder.store(builder.trunc(values[1], stored), builder.inttoptr(values[0], stored.as_pointer()), align=1)

    return intrinsic(lambda context, address, value: (types.none(types.int64, types.int64), lower))


read8, read16, read32, read64 = map(_reader, (8, 16, 32, 64))
write8, write16, write32, write64 = map(_writer, (8, 16, 32, 64))


@intrinsic
def address_of(context: Any, thing: Any) -> Any:
    """Of a record, or of an array that lies in one."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        is_record = isinstance(thing, types.Record)
        return builder.ptrtoint(
            values[0] if is_record else context.make_array(thing)(context, builder, values[0]).data, _WORD
        )

    return types.int64(thing), lower


@intrinsic
def copy(context: Any, target: Any, source: Any, size: Any) -> Any:
    """The two may overlap."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        cgutils.raw_memmove(builder, *(builder.inttoptr(value, _BYTE_POINTER) for value in values[:2]), values[2], 1)

    return types.none(types.int64, types.int64, types.int64), lower


@intrinsic
def fill(context: Any, target: Any, byte: Any, size: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = builder.inttoptr(values[0], _BYTE_POINTER)
        cgutils.memset(builder, pointer, values[2], builder.trunc(values[1], ir.IntType(8)))

    return types.none(types.int64, types.int64, types.int64), lower


@intrinsic
def differ(context: Any, first: Any, second: Any, size: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(32), [_BYTE_POINTER, _BYTE_POINTER, _WORD])
        pointers = (builder.inttoptr(value, _BYTE_POINTER) for value in values[:2])
        order = builder.call(cgutils.get_or_insert_function(builder.module, kind, "memcmp"), [*pointers, values[2]])
        return builder.icmp_signed("!=", order, order.type(0))

    return types.boolean(types.int64, types.int64, types.int64), lower


def emit_call(builder: Any, entry: Any, result_place: Any, arguments: list[Any]) -> Any:
    """numba's functions take a place for their result and one for an exception, which these never raise."""
    kind = ir.FunctionType(ir.IntType(32), [_WORD.as_pointer(), _WORD, *[_WORD] * len(arguments)])
    builder.call(builder.inttoptr(entry, kind.as_pointer()), [result_place, _WORD(ir.Undefined), *arguments])
    return builder.load(result_place)


@intrinsic
def call(context: Any, entry: Any, first: Any, second: Any, third: Any) -> Any:
    """Run an entry point; see `compiling.address_of_entry`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit_call(builder, values[0], cgutils.alloca_once(builder, _WORD), values[1:])

    return types.int64(*[types.int64] * 4), lower
