"""Vectors of 32-bit lanes that compile to SIMD instructions.

numba widens every integer to 64 bits, which defeats vectorising. These lanes wrap at 32 bits instead. `>>` shifts
zeros in, comparisons are signed, a shift by 32 or more gives zero, and a plain integer stands for itself in every lane.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from engine.native.pointers import intrinsic

_LANE = ir.IntType(32)


class Vector(types.Type):
    """Each lane of a mask has all its bits set, or none."""

    def __init__(self, count: int, is_mask: bool = False) -> None:
        self.count, self.is_mask = count, is_mask
        super().__init__(f"Vector({count}, {is_mask})")

    @property
    def mask(self) -> "Vector":
        return Vector(self.count, is_mask=True)

    @property
    def llvm(self) -> ir.VectorType:
        return ir.VectorType(_LANE, self.count)


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, kind.llvm)


def _shuffled(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_LANE, len(order)), order))


def _spread(context: Any, builder: Any, value: Any, given: Any, kind: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    if kind.is_mask:
        lane = builder.sext(context.cast(builder, value, given, types.boolean), _LANE)
    else:
        lane = context.cast(builder, value, given, types.int32)
    first = builder.insert_element(ir.Constant(kind.llvm, None), lane, _LANE(0))
    return _shuffled(builder, first, first, [0] * kind.count)


def _vector_among(arguments: Any) -> Any:
    return next((kind for kind in arguments if isinstance(kind, Vector)), None)


def _operands(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    kind = _vector_among(kinds)
    return [_spread(context, builder, value, given, kind) for value, given in zip(values, kinds, strict=True)]


def _define_operator(functions: tuple[Any, ...], emit: Callable[..., Any], compares: bool = False) -> None:
    def generic(self: Any, arguments: Any, keywords: Any) -> Any:
        kind = _vector_among(arguments)
        return kind and (kind.mask if compares else kind)(*arguments)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_operands(context, builder, signature.args, values))

    mixed = [pair for plain in (types.Integer, types.Boolean) for pair in ((Vector, plain), (plain, Vector))]
    for function in functions:
        infer_global(function)(type("Operator", (AbstractTemplate,), {"generic": generic}))
        for kinds in ((Vector,), (Vector, Vector), *mixed):
            lower_builtin(function, *kinds)(lower)


def _shift(name: str) -> Callable[..., Any]:
    def emit(builder: Any, value: Any, amount: Any) -> Any:
        within = builder.icmp_unsigned("<", amount, ir.Constant(value.type, [32] * value.type.count))
        return builder.select(within, getattr(builder, name)(value, amount), ir.Constant(value.type, None))

    return emit


def _as_floats(builder: Any, value: Any) -> Any:
    return builder.bitcast(value, ir.VectorType(ir.FloatType(), value.type.count))


def _compare(sign: str, builder: Any, a: Any, b: Any) -> Any:
    """Without the fence, LLVM would pack the mask into bytes, and unpack it again for each use."""
    mask = _as_floats(builder, builder.sext(builder.icmp_signed(sign, a, b), a.type))
    name = f"llvm.arithmetic.fence.v{a.type.count}f32"
    fence = get_or_insert_function(builder.module, ir.FunctionType(mask.type, [mask.type]), name)
    return builder.bitcast(builder.call(fence, [mask]), a.type)


def _is_set(builder: Any, mask: Any) -> Any:
    return builder.icmp_signed("<", mask, ir.Constant(mask.type, None))


def _zero_minus(builder: Any, value: Any) -> Any:
    return builder.sub(ir.Constant(value.type, None), value)


for _functions, _emit in {
    (operator.add, operator.iadd): ir.IRBuilder.add,
    (operator.sub, operator.isub): ir.IRBuilder.sub,
    (operator.mul, operator.imul): ir.IRBuilder.mul,
    (operator.and_, operator.iand): ir.IRBuilder.and_,
    (operator.or_, operator.ior): ir.IRBuilder.or_,
    (operator.xor, operator.ixor): ir.IRBuilder.xor,
    (operator.lshift, operator.ilshift): _shift("shl"),
    (operator.rshift, operator.irshift): _shift("lshr"),
    (operator.invert,): ir.IRBuilder.not_,
    (operator.neg,): _zero_minus,
}.items():
    _define_operator(_functions, _emit)
for _name, _sign in {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _define_operator((getattr(operator, _name),), partial(_compare, _sign), compares=True)


def _lanewise(emit: Callable[..., Any]) -> Any:
    """A function of two operands, either of which may be a plain integer."""

    def typed(context: Any, a: Any, b: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(builder, *_operands(context, builder, signature.args, values))

        return _vector_among((a, b))(a, b), lower

    return intrinsic(typed)


def _product_above(builder: Any, a: Any, b: Any) -> Any:
    wide = ir.VectorType(ir.IntType(64), a.type.count)
    product = builder.mul(builder.zext(a, wide), builder.zext(b, wide))
    return builder.trunc(builder.lshr(product, ir.Constant(wide, [32] * wide.count)), a.type)


def _add_floats(builder: Any, a: Any, b: Any) -> Any:
    return builder.bitcast(builder.fadd(_as_floats(builder, a), _as_floats(builder, b)), a.type)


def _maximum_of_halves(builder: Any, a: Any, b: Any) -> Any:
    first, second = (builder.bitcast(side, ir.VectorType(ir.IntType(16), 2 * a.type.count)) for side in (a, b))
    return builder.bitcast(builder.select(builder.icmp_signed(">", first, second), first, second), a.type)


def _shift_signed(builder: Any, value: Any, amount: Any) -> Any:
    most = ir.Constant(value.type, [31] * value.type.count)
    return builder.ashr(value, builder.select(builder.icmp_unsigned("<", amount, most), amount, most))


maximum_of_halves = _lanewise(_maximum_of_halves)  # Each lane holds two numbers of 16 bits.
maximum = _lanewise(lambda builder, a, b: builder.select(builder.icmp_signed(">", a, b), a, b))
minimum = _lanewise(lambda builder, a, b: builder.select(builder.icmp_signed("<", a, b), a, b))
shift_signed = _lanewise(_shift_signed)
multiply_high = _lanewise(_product_above)  # The upper half of an unsigned product.
add_floats = _lanewise(_add_floats)  # The lanes hold the bits of float32.


@intrinsic
def where(context: Any, mask: Vector, chosen: Any, otherwise: Any) -> Any:
    kind = _vector_among((chosen, otherwise)) or Vector(mask.count)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, second = (_spread(context, builder, values[side], signature.args[side], kind) for side in (1, 2))
        return builder.or_(builder.and_(values[0], first), builder.and_(builder.not_(values[0]), second))

    return kind(mask, chosen, otherwise), lower


@intrinsic
def add_scaled_doubles(context: Any, total: Vector, vector: Vector, factor_address: Any) -> Any:
    """Each two lanes hold the bits of a float64, and so does the address. The product may or may not be rounded."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.VectorType(ir.DoubleType(), total.count // 2)
        factor = builder.load(builder.inttoptr(values[2], ir.DoubleType().as_pointer()))
        factors = builder.insert_element(ir.Constant(kind, None), factor, _LANE(0))
        factors = _shuffled(builder, factors, factors, [0] * kind.count)
        product = builder.fmul(builder.bitcast(values[1], kind), factors, flags=("contract",))
        return builder.bitcast(builder.fadd(builder.bitcast(values[0], kind), product, flags=("contract",)), total.llvm)

    return total(total, vector, types.int64), lower


@intrinsic
def to_float(context: Any, vector: Vector) -> Any:
    """The bits of the float32 nearest to each signed lane."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(builder.sitofp(values[0], ir.VectorType(ir.FloatType(), vector.count)), vector.llvm)

    return vector(vector), lower


@intrinsic
def bits_of(context: Any, mask: Vector) -> Any:
    """An integer with bit n set if lane n of the mask is."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(_is_set(builder, values[0]), ir.IntType(mask.count)), ir.IntType(64))

    return types.int64(mask), lower


@intrinsic
def largest(context: Any, vector: Vector) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name = f"llvm.vector.reduce.umax.v{vector.count}i32"
        function = get_or_insert_function(builder.module, ir.FunctionType(_LANE, [vector.llvm]), name)
        return builder.zext(builder.call(function, values), ir.IntType(64))

    return types.int64(vector), lower


def loader(count: int, bits: int) -> Any:
    """A function that reads `count` unsigned values of that width at an address, which need not be aligned."""
    stored, kind = ir.VectorType(ir.IntType(bits), count), Vector(count)

    def typed(context: Any, address: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            loaded = builder.load(builder.inttoptr(values[0], stored.as_pointer()), align=1)
            return builder.zext(loaded, kind.llvm)

        return kind(types.int64), lower

    return intrinsic(typed)


def storer(count: int, bits: int) -> Any:
    """A function that writes the low bits of each lane at an address."""
    stored, kind = ir.VectorType(ir.IntType(bits), count), Vector(count)

    def typed(context: Any, address: Any, vector: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            lanes = builder.trunc(_spread(context, builder, values[1], vector, kind), stored)
            builder.store(lanes, builder.inttoptr(values[0], stored.as_pointer()), align=1)

        return types.none(types.int64, vector), lower

    return intrinsic(typed)


def shuffler(order: list[int]) -> Any:
    """A function of two vectors, whose lane n is lane order[n] of the two joined."""

    def typed(context: Any, first: Vector, second: Vector) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return _shuffled(builder, values[0], values[1], order)

        return Vector(len(order))(first, second), lower

    return intrinsic(typed)


def filler(count: int) -> Any:
    """A function that puts one integer in every lane."""
    kind = Vector(count)

    def typed(context: Any, value: Any) -> Any:
        return kind(value), lambda context, builder, _, values: _spread(context, builder, values[0], value, kind)

    return intrinsic(typed)


def numbering(count: int) -> Any:
    """A function that gives 0, 1, 2 and so on."""
    kind = Vector(count)
    return intrinsic(lambda context: (kind(), lambda *_: ir.Constant(kind.llvm, list(range(count)))))


# A row has the 16 lanes of one row of a face.
load_row8, load_row16, load_row32 = (loader(16, bits) for bits in (8, 16, 32))
store_row8, store_row16, store_row32 = (storer(16, bits) for bits in (8, 16, 32))
row_of, row_columns = filler(16), numbering(16)
