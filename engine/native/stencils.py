"""Machine code that is made in a millisecond, by joining stencils that LLVM has compiled once and filling their holes.

A stencil is a function of three integers, which stay in registers. It returns one, or it goes on to another stencil.
"""

import io
import mmap
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
from elftools.elf.elffile import ELFFile
from llvmlite import binding, ir
from numba import types

from engine.native.pointers import emit_call, intrinsic

NEXT = "next"  # The stencil that follows, which needs no hole to be filled.
_LONG = ir.IntType(64)
_STENCIL = ir.FunctionType(_LONG, [_LONG] * 3)
_KEEPS_NO_REGISTERS = "ghccc"  # With this convention a stencil saves nothing, and C functions keep its arguments.
_TRIPLE = "x86_64-unknown-linux-gnu"
_JUMP, _JUMP_BYTES = 0xE9, 5
_IS_RELATIVE = {2: True, 4: True, 10: False, 11: False}  # For each of ELF's relocations of 32 bits.


def _operator(emit: Callable[..., Any]) -> Any:
    return lambda self, other: Value(self.builder, emit(self.builder, self.llvm, _llvm(other)))


def _comparison(sign: str) -> Any:
    return _operator(lambda builder, a, b: builder.icmp_signed(sign, a, b))


class Value:
    """A signed integer of 64 bits that a stencil works out, or the result of comparing two."""

    def __init__(self, builder: ir.IRBuilder, llvm: Any) -> None:
        self.builder, self.llvm = builder, llvm

    __add__, __sub__, __mul__ = map(_operator, (ir.IRBuilder.add, ir.IRBuilder.sub, ir.IRBuilder.mul))
    __and__, __or__, __xor__ = map(_operator, (ir.IRBuilder.and_, ir.IRBuilder.or_, ir.IRBuilder.xor))
    __lshift__, __rshift__ = map(_operator, (ir.IRBuilder.shl, ir.IRBuilder.ashr))
    __eq__, __ne__, __lt__, __ge__, __gt__ = map(_comparison, ("==", "!=", "<", ">=", ">"))

    def signed(self, bits: int) -> "Value":
        return Value(self.builder, self.builder.sext(self.builder.trunc(self.llvm, ir.IntType(bits)), _LONG))

    def choose(self, if_true: "Value | int", if_false: "Value | int") -> "Value":
        return Value(self.builder, self.builder.select(self.llvm, _llvm(if_true), _llvm(if_false)))


def _llvm(value: Value | int) -> Any:
    return value.llvm if isinstance(value, Value) else _LONG(value)


class Draft:
    """A stencil that is being written."""

    def __init__(self, function: ir.Function) -> None:
        self._builder = ir.IRBuilder(function.append_basic_block())
        self.arguments = [Value(self._builder, argument) for argument in function.args]

    def hole(self, name: str) -> Value:
        """Only its low 31 bits are sure to be extended with zeros."""
        return Value(self._builder, self._builder.ptrtoint(self._symbol(name), _LONG))

    def read(self, address: Value) -> Value:
        return Value(self._builder, self._builder.load(self._builder.inttoptr(address.llvm, _LONG.as_pointer())))

    def write(self, address: Value, value: Value | int, bits: int = 64) -> None:
        builder, kind = self._builder, ir.IntType(bits)
        builder.store(builder.trunc(_llvm(value), kind), builder.inttoptr(address.llvm, kind.as_pointer()))

    def when(self, condition: Value) -> AbstractContextManager[Any]:
        """Its body is laid out first, so it should be the usual way."""
        return self._builder.if_then(condition.llvm)

    def call(self, entry_point: Value, result_place: Value, *arguments: Value | int) -> Value:
        place = self._builder.inttoptr(result_place.llvm, _LONG.as_pointer())
        return Value(self._builder, emit_call(self._builder, entry_point.llvm, place, list(map(_llvm, arguments))))

    def go_to(self, stencil: str | Value = NEXT, *arguments: Value) -> None:
        """The name of a hole, or an address. Without arguments, it passes on its own."""
        builder, given = self._builder, list(map(_llvm, arguments or self.arguments))
        kind = _STENCIL.as_pointer()
        callee = self._symbol(stencil) if isinstance(stencil, str) else builder.inttoptr(stencil.llvm, kind)
        builder.ret(builder.call(callee, given, cconv=_KEEPS_NO_REGISTERS, tail="musttail"))

    def finish(self, result: Value) -> None:
        self._builder.ret(result.llvm)

    def _symbol(self, name: str) -> ir.Function:
        module = self._builder.module
        symbol = module.globals.get(name) or ir.Function(module, _STENCIL, name)
        # Otherwise the code would look the symbol up in a table.
        symbol.linkage, symbol.calling_convention = "dso_local", _KEEPS_NO_REGISTERS
        return symbol


class Stencil(NamedTuple):
    code: bytes
    holes: list[tuple[str, int, int, bool]]  # Each name, offset and addend, and whether it is a jump's.


def compile_all(kind: type[Draft], writers: Iterable[Callable[[Any], None]]) -> list[Stencil]:
    module, sections = ir.Module(), []
    for number, write in enumerate(writers):
        function = ir.Function(module, _STENCIL, f"stencil{number}")
        function.section, function.calling_convention = f".text.{number}", _KEEPS_NO_REGISTERS
        # Only in small code does LLVM branch straight to another function.
        for attribute in ("optsize", "nounwind"):
            function.attributes.add(attribute)
        write(kind(function))
        sections.append(function.section)
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_triple(_TRIPLE).create_target_machine(reloc="static", codemodel="small")
    compiled = ELFFile(io.BytesIO(machine.emit_object(binding.parse_assembly(str(module)))))
    return [_stencil(compiled, section) for section in sections]


def _stencil(compiled: Any, section: str) -> Stencil:
    code, symbols = compiled.get_section_by_name(section).data(), compiled.get_section_by_name(".symtab")
    relocations = compiled.get_section_by_name(f".rela{section}")
    holes = [
        (symbols.get_symbol(one["r_info_sym"]).name, one["r_offset"], one["r_addend"], _IS_RELATIVE[one["r_info_type"]])
        for one in (relocations.iter_relocations() if relocations else ())
    ]
    if holes and holes[-1][:2] == (NEXT, len(code) - 4) and code[-_JUMP_BYTES] == _JUMP:
        return Stencil(code[:-_JUMP_BYTES], holes[:-1])
    return Stencil(code, holes)


class Joined:
    """The stencils of these numbers, one after another."""

    def __init__(self, stencils: list[Stencil], numbers: np.ndarray) -> None:
        self._stencils, self._numbers = stencils, numbers.astype(np.int16)  # Short numbers sort by radix.
        sizes = np.array([len(stencil.code) for stencil in stencils])[numbers]
        code = b"".join(np.array([stencil.code for stencil in stencils], object)[numbers[sizes > 0]].tolist())
        self._memory = mmap.mmap(-1, len(code), mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
        self._memory.write(code)
        self._offsets = np.cumsum(sizes) - sizes
        self.addresses = np.frombuffer(self._memory, np.uint8).ctypes.data + self._offsets

    def fill(self, values: Mapping[str, np.ndarray], rows: np.ndarray) -> None:
        """Each name of a hole has a column of values, and each stencil a row of them. A jump takes an address."""
        words = np.ndarray(len(self._memory) - 3, np.uint32, self._memory, strides=(1,))
        ends = np.cumsum(np.bincount(self._numbers, minlength=len(self._stencils))).tolist()
        by_number = self._numbers.argsort(kind="stable")
        for stencil, start, end in zip(self._stencils, [0, *ends], ends, strict=False):
            if start == end or not stencil.holes:
                continue
            places = by_number[start:end]
            addresses, offsets, own_rows = self.addresses[places], self._offsets[places], rows[places]
            for name, offset, addend, is_jump in stencil.holes:
                value = addresses + len(stencil.code) if name == NEXT else values[name][own_rows]
                words[offsets + offset] = value + (addend - offset - addresses if is_jump else addend)


@intrinsic
def run(context: Any, stencil: Any, first: Any, second: Any, third: Any) -> Any:
    """From compiled code, run the stencil at an address and all that it goes on to."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.call(builder.inttoptr(values[0], _STENCIL.as_pointer()), values[1:], cconv=_KEEPS_NO_REGISTERS)

    return types.int64(*[types.int64] * 4), lower
