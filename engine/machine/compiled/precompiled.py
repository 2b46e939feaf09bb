"""Precompiles the headers that kernels share, since parsing them is most of a compile.

What differs between kernels is kept out. Their arguments and their CBs' formats are only declared, and a header that
needs more of them is left for each kernel to parse. A precompiled header serves every kernel that gives the same values
to the macros which it mentions.

A user's kernel gets only what the firmware and its own first lines include, so it sees no name that it would not see on
a card. ttnn's own get the low-level code behind all the usual headers.
"""

import os
import pickle
import re
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from engine.cache import built_once, cache_folder, checksum, computed_once, digest, filled, is_whole
from engine.machine.compiled import diagnostics, toolchain
from engine.machine.compiled.include_tree import IncludeTree
from engine.machine.compiled.inputs import state_of
from engine.machine.compiled.macros import Macros, defined_in, leading_includes, words_in

_OF_COMPUTE = (
    *("common", "compute_kernel_api", "tile_move_copy", "eltwise_binary", "eltwise_binary_sfpu", "bcast", "matmul"),
    *("reduce", "transpose", "tilize", "pack_untilize", "binary_max_min", "add_int_sfpu", "mul_int_sfpu"),
    *(f"eltwise_unary/{name}" for name in ("eltwise_unary", "typecast", "exp", "recip", "rsqrt", "binop_with_scalar")),
)
_OF_BOTH = ("dataflow/dataflow_buffer", "tensor/tensor_binding_token")
_OF_DATAFLOW = (
    "dataflow/noc",
    "dataflow/endpoints",
    "dataflow/noc_semaphore",
    "dataflow/circular_buffer",
    "tensor/noc_traits",
)
_SLOWEST = ("api/compute/compute_kernel_api.h", "api/compute/common.h")
_DESCRIPTORS = "chlkc_descriptors.h"
_ARGUMENTS = b"""#pragma once
template <uint32_t Idx> constexpr uint32_t get_ct_arg();
#define get_compile_time_arg_val(arg_idx) get_ct_arg<arg_idx>()
"""
_ARGUMENT_NAMES = ("KERNEL_COMPILE_TIME_ARGS", "KERNEL_COMPILE_TIME_ARG_MAP", "kernel_compile_time_args")
_TABLE = re.compile(r"^constexpr ([\w: ]+\[\w+\]) = \{.*?\};", re.MULTILINE | re.DOTALL)
_SETTING = re.compile(r"^(?:constexpr [\w: ]+ (\w+) =|#define (\w+)).*", re.MULTILINE)
_SETTINGS, _THREAD = "own_settings.h", "compute_thread.h"
_version_of = cache(checksum)  # A precompiled header refers to offsets within the prelude.
_MOST_ROUNDS = 4  # Of leaving out headers with errors.


@dataclass(frozen=True)
class Family:
    """All that goes into a precompiled header, but for macros and mends."""

    prelude: Path
    options: tuple[str, ...]
    first_header: Path  # What the firmware includes.
    usual: tuple[str, ...]  # Headers that the kernel itself is likely to include.
    stand_ins: tuple[tuple[str, bytes], ...]
    settings: frozenset[str]  # The names that the stand-ins lack.

    @classmethod
    def of(
        cls, prelude: Path, options: Iterable[str], first: str, usual: Iterable[str], generated: Mapping[str, bytes]
    ) -> "Family":
        stand_ins = {"api/compile_time_args.h": _ARGUMENTS}
        settings = {*_ARGUMENT_NAMES, *(Path(name).stem for name in generated if name != _DESCRIPTORS)}
        if text := generated.get(_DESCRIPTORS, b"").decode("latin-1"):
            settings |= {constant or macro for constant, macro in _SETTING.findall(text)}
            declared = _SETTING.sub("", _TABLE.sub(r"namespace { extern const \1; }", text))
            stand_ins[_DESCRIPTORS] = f"{declared}\n#define TILESCOPE_HAS_DECLARED_TABLES\n".encode("latin-1")
        header = toolchain.folder() / first
        return cls(prelude, tuple(options), header, tuple(usual), tuple(stand_ins.items()), frozenset(settings))

    @property
    def folder(self) -> Path:
        return cache_folder("headers", digest(replace(self, settings=frozenset()), _version_of(self.prelude)))


def usual_for_ttnn(is_compute: bool) -> list[str]:
    names = (*_OF_BOTH, *((f"compute/{name}" for name in _OF_COMPUTE) if is_compute else _OF_DATAFLOW))
    return [*(f"api/{name}.h" for name in names), "profiler_macros.h"]


def usual_for_user(text: str) -> list[str]:
    """The largest of the slow headers that a kernel includes before anything of its own."""
    first = leading_includes(text.encode())
    return [name for name in _SLOWEST if name in first][:1]


class Header(NamedTuple):
    file: Path | None  # There is none if these headers cannot be precompiled.
    words: frozenset[str]  # Of all its files.
    early_words: frozenset[str]  # Of those that it has before the kernel asks for them.
    macros: Macros
    states: dict[str, tuple[int, int]]  # Of its files.
    surveyed: frozenset[str]  # These include the files that were left for each kernel.

    def suits(self, family: Family, macros: Macros, copies: Mapping[Path, Path]) -> bool:
        if self.file and (family.settings & self.words or any(str(file) in self.states for file in copies)):
            return False
        return self.macros == _mentioned(macros, self.words)

    def is_upset_by(self, files: Iterable[str]) -> bool:
        """Whether one of a kernel's files sets a macro that a header would have seen, had it not come early."""
        others = (file for file in files if self.early_words and file not in self.surveyed)
        changes = (change for file in others for change in defined_in(Path(file).read_bytes()).items())
        return any(name in self.early_words and self.macros.get(name) != line for name, line in changes)


_known: dict[Path, list[Header]] = {}
_locks: dict[Path, threading.Lock] = defaultdict(threading.Lock)


def header_for(family: Family, macros: Macros, copies: Mapping[Path, Path]) -> Header:
    folder = family.folder
    with _locks[folder]:
        if folder not in _known:
            _known[folder] = list(_kept_in(folder))
        for header in _known[folder]:
            if header.suits(family, macros, copies) and _is_current(header):
                return header
        _known[folder].append(header := _Builder(family, copies).build(macros))
        return header


def _kept_in(folder: Path) -> Iterator[Header]:
    for record in filter(is_whole, sorted(folder.glob("*.header"))):
        header = pickle.loads(record.read_bytes())
        if header.file is None or is_whole(header.file):
            yield header


def _is_current(header: Header) -> bool:
    """A checkout of tt-metal may be edited."""
    try:
        return all(state_of(file) == state for file, state in header.states.items())
    except OSError:
        return False


def _mentioned(macros: Macros, words: frozenset[str]) -> Macros:
    """With those that their own values mention."""
    found = {name: line for name, line in macros.items() if name in words}
    more = words_in("\n".join(found.values()).encode("latin-1")) & macros.keys() - found.keys()
    return _mentioned(macros, words | more) if more else found


class _Builder:
    def __init__(self, family: Family, copies: Mapping[Path, Path]) -> None:
        self._family, self._copies = family, copies
        self._folder = filled(family.folder, {Path("stand-ins", name): text for name, text in family.stand_ins})
        self._options = (
            *("clang", *toolchain.options(), *toolchain.using(family.prelude), f"-I{self._folder / 'stand-ins'}"),
            *(*family.options, *toolchain.remapping(copies), *diagnostics.OPTIONS),
        )

    def build(self, macros: Macros) -> Header:
        usual = [f'#if __has_include("{name}")\n#include "{name}"\n#endif' for name in self._family.usual]
        source = self._source(macros, usual)
        tree = IncludeTree(self._options, source, self._copies, last_of_firmware=toolchain.folder() / _SETTINGS)
        # clang cannot precompile a file that it reads from a copy.
        left_out = tree.with_dependents(tree.mentioning(self._family.settings) | set(map(str, self._copies)))
        for _ in range(_MOST_ROUNDS):
            header = self._described(tree, macros, left_out)
            if not tree.of_firmware or left_out & tree.of_firmware:
                break
            try:
                header = self._compiled(header, tree.roots_without(left_out))
                break
            except toolchain.CompileError as error:
                errors = diagnostics.errors_in(str(error), self._folder)
                faulty = {str((one.wanted_at or [one.place])[-1].file) for one in errors} & tree.words.keys()
                left_out = tree.with_dependents(left_out | (faulty or tree.of_firmware))
        computed_once(self._folder / f"{_name_of(header)}.header", lambda: header)
        return header

    def _source(self, macros: Macros, includes: list[str]) -> Path:
        first = (self._family.first_header, _SETTINGS, *[_THREAD] * bool(includes))
        lines = ("", *(f'#include "{file}"' for file in first), *includes, "")
        text = "\n".join(macros.values()).encode("latin-1") + os.fsencode("\n".join(lines))
        name = Path(f"{digest(text)}.h")
        return filled(self._folder, {name: text}) / name

    def _described(self, tree: IncludeTree, macros: Macros, left_out: set[str]) -> Header:
        files = [file for file in tree.words if file not in left_out or file in tree.of_firmware]
        early = frozenset[str]().union(*(tree.words[file] for file in files if file not in tree.of_firmware))
        words = early.union(*(tree.words[file] for file in files))
        # What our own files define is defined again in the same way.
        early -= {name for file in filter(toolchain.is_own, files) for name in defined_in(tree.texts[file])}
        states = {file: state_of(file) for file in filterfalse(toolchain.is_own, files)}
        return Header(None, words, early, _mentioned(macros, words), states, frozenset(tree.words))

    def _compiled(self, header: Header, early: list[str]) -> Header:
        source = self._source(header.macros, [f'#include "{file}"' for file in early])
        file = self._folder / f"{_name_of(header)}.pch"
        built_once(file, lambda output: toolchain.zig(*self._options, *toolchain.PRECOMPILE, source, "-o", output))
        return header._replace(file=file)


def _name_of(header: Header) -> str:
    return digest(sorted(header.macros.items()), header.states, bool(header.file))
