"""Compiles what ttnn asked for, once. The cache notices an edit to any file that a kernel includes."""

import json
import os
import re
import shutil
import tempfile
from contextlib import suppress
from functools import cache, cached_property
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from engine.cache import built_once, cache_folder, digest, is_whole
from engine.files import atomic_write
from engine.machine.compiled import (
    diagnostics,
    elf,
    library,
    mending,
    precompiled,
    products,
    release,
    repairs,
    toolchain,
)
from engine.machine.compiled.card import options as card_options
from engine.machine.compiled.hooks import KEPT_AS_CALLS
from engine.machine.compiled.inputs import Inputs, Watch
from engine.machine.compiled.macros import defined_by, defined_in
from engine.program import Build, CppSource
from engine.recording.source_text import read_source

_CHIP_DEFINES = ("-DARCH_WORMHOLE", "-DARCH_BLACKHOLE")
_INCLUDED = "included.json"
_MOST_ROUNDS = 8  # Of mending. One error can hide another.
_MOST_TRIES = 5
_NAME_IN_RULE, _ESCAPE = re.compile(r"(?:\\.|[^\s\\])+"), re.compile(r"[\\$]([ #$])")  # As make has them.
_WARNINGS = ".warnings"


class Built(NamedTuple):
    binary: Path
    texts: dict[str, str]  # Of a user's kernel, the user's own files that it was made from.


class Job:
    """One processor's binary of one kernel."""

    def __init__(self, build: Build, root: Path, source: CppSource, variant: tuple[str, ...] = ()) -> None:
        """`variant` has the options of a build that is only looked at, and never run."""
        self._extra = variant or (card_options.for_users() if source.by_user else ())
        self._is_variant = bool(variant)
        self._build, self._root, self._by_user = build, root, source.by_user
        self._file, self._is_text = source.file, source.file.parent == build.folder.parent
        arguments = build.arguments
        self._defines = [word for word in arguments if word.startswith("-D") and "FULL_KERNEL_NAME" not in word]
        self._search_path = [word for word in arguments if word.startswith("-I") and "runtime/sfpi" not in word]
        pairs = zip(arguments, arguments[1:], strict=False)
        self._forced = [name for option, name in pairs if option == "-include" and "/pch/" not in name]
        self.is_compute = any(define.startswith("-DCOMPILE_FOR_TRISC") for define in self._defines)
        self._kind = "compute" if self.is_compute else "dataflow"
        generated = sorted(path for path in build.folder.parent.iterdir() if path.suffix in (".h", ".hpp", ".cpp"))
        self._generated = {path.name: path.read_bytes() for path in generated}
        # A binary names the file of a kernel that was given as text, and that lies among the generated ones.
        owner = source.by_user and source.file
        options = self._defines, self._search_path, self._forced, self._extra
        key = digest(toolchain.folder(), repairs.ALL, options, self._generated, owner)
        self._folder = cache_folder("kernels", key)

    def cached(self) -> Built | None:
        try:
            built = self._built(Inputs.read(self._included_before(), self._root))
        except (OSError, TypeError, ValueError):
            return None
        has_warnings = not self._extra or is_whole(built.binary.with_suffix(_WARNINGS))
        return built if has_warnings and is_whole(built.binary) else None

    def warnings_of(self, binary: Path) -> str:
        return binary.with_suffix(_WARNINGS).read_text()

    def compile(self) -> Built:
        """Raises CompileError."""
        with tempfile.TemporaryDirectory(dir=self._folder) as name:
            scratch = Path(name)
            inputs = self._build_from_settled_files(scratch)
            built = self._built(inputs)
            built_once(built.binary, lambda output: shutil.move(scratch / "kernel.elf", output))
            if self._extra:
                warnings = built.binary.with_suffix(_WARNINGS)
                built_once(warnings, lambda output: shutil.move(scratch / "warnings", output))
        with atomic_write(self._folder / _INCLUDED) as stream:
            stream.write(json.dumps(list(inputs.states)).encode())
        return built

    def _build_from_settled_files(self, scratch: Path) -> Inputs:
        """If a file is saved while it compiles, nobody can say which text the binary has, so it is built again."""
        included = [] if self._is_text else [str(self._file)]
        for _ in range(_MOST_TRIES):
            watch = Watch(included)
            included = self._build_mending(scratch)
            with suppress(FileNotFoundError):
                inputs = Inputs.read(included, self._root)
                if not watch.changed(included):
                    return inputs
        raise toolchain.CompileError(f"error: its files were saved during each of {_MOST_TRIES} tries to compile it")

    def _included_before(self) -> list[str]:
        return json.loads((self._folder / _INCLUDED).read_bytes())

    def _built(self, inputs: Inputs) -> Built:
        """A binary's name stands for every file that went into it."""
        texts = inputs.texts | ({str(self._file): read_source(str(self._file))} if self._is_text else {})
        return Built(self._folder / f"{digest(inputs.states)}.elf", texts if self._by_user else {})

    def _files_read(self, scratch: Path) -> set[str]:
        rule = os.fsdecode((scratch / "kernel.d").read_bytes())
        paths, folder = map(_path_in_rule, _NAME_IN_RULE.findall(rule)[1:]), self._build.folder
        return {path if path.startswith("/") else os.path.abspath(folder / path) for path in paths}

    def _included(self, scratch: Path) -> list[str]:
        """The generated headers and our own are already part of the cache key."""
        generated = f"{self._build.folder.parent}/"
        files = filterfalse(toolchain.is_own, self._files_read(scratch))
        return sorted(file for file in files if not file.startswith(generated))

    @property
    def _chip(self) -> list[str]:
        return [define for define in self._defines if define in _CHIP_DEFINES]

    @cached_property
    def _api(self) -> library.Library:
        return library.prepared(self._root, self._search_path)

    def _build_mending(self, scratch: Path) -> list[str]:
        """Gives the files that went into the binary."""
        name = digest(self._root, self._chip, self._build.folder.name, repairs.ALL)
        mends = mending.Mends(self._root, self._api.repaired, toolchain.folder() / f"mends-{name}.json")
        has_recalled = mends.recall()
        if not self._is_variant and (included := self._build_quickly(scratch, mends.copies())):
            return included
        try:
            self._build_in_rounds(scratch, mends)
        except toolchain.CompileError:
            if not has_recalled:
                raise
            # A function that another kernel could not build may be sound with this one's macros.
            mends.forget()
            self._build_in_rounds(scratch, mends)
        mends.keep()
        return self._included(scratch)

    def _build_quickly(self, scratch: Path, mended: dict[Path, Path]) -> list[str] | None:
        """With ttnn's headers precompiled. Whatever goes wrong is left for the plain build to mend or to report."""
        first = [
            name for name in (*self._forced, *["defines_generated.h"] * self.is_compute) if name in self._generated
        ]
        macros = defined_by(self._defines) | defined_in(b"\n".join(self._generated[name] for name in first))
        options = (*self._own_options, *library.up_to_the_api(self._root, self._search_path))
        if self._by_user:
            usual = precompiled.usual_for_user(read_source(str(self._file)))
        else:
            usual = precompiled.usual_for_ttnn(self.is_compute)
        family = precompiled.Family.of(self._prelude, options, f"{self._kind}_headers.h", usual, self._generated)
        header = precompiled.header_for(family, macros, self._api.repaired | mended)
        if header.file is None or not set(self._forced) <= set(first):
            return None
        if not self._file.is_file() or header.is_upset_by([str(self._file)]):
            return None
        try:
            self._run_compiler(scratch, mended, header.file)
        except toolchain.CompileError:
            return None
        if header.is_upset_by(filterfalse(toolchain.is_own, self._files_read(scratch))):
            return None
        return sorted({*self._included(scratch), *header.states})

    def _build_in_rounds(self, scratch: Path, mends: mending.Mends) -> None:
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            try:
                return self._run_compiler(scratch, mends.copies(), self._prelude)
            except toolchain.CompileError as error:
                if not rounds_left or not mends.mend(diagnostics.errors_in(str(error), self._build.folder)):
                    raise toolchain.CompileError(mends.cause_of(str(error)) or str(error)) from None

    @property
    def _prelude(self) -> Path:
        sfpi = ("-DTILESCOPE_COMPUTE", f"-DTILESCOPE_SFPI={release.sfpi_version(self._root)}")
        return toolchain.prelude((*self._chip, *sfpi) if self.is_compute else ())

    @property
    def _own_options(self) -> tuple[str, ...]:
        return (
            *(f"-I{toolchain.folder()}", *self._api.options),
            *(["-DTILESCOPE_BY_USER"] if self._by_user else []),
            *(["-DTILESCOPE_PRINTS_BY_STREAM"] if release.prints_by_stream(self._root) else []),
        )

    def _run_compiler(self, scratch: Path, mended: dict[Path, Path], header: Path) -> None:
        own = toolchain.folder()
        start = own / f"{self._kind}_start.cpp"
        arguments = [
            *("clang", *(word for word in toolchain.options() if word != "-w" or not self._extra)),
            *(*toolchain.using(header), *toolchain.remapping(self._api.repaired | mended), *diagnostics.OPTIONS),
            *(word for symbol in KEPT_AS_CALLS for word in ("-mllvm", f"-force-attribute={symbol}:noinline")),
            *(*self._own_options, *self._search_path, *self._defines),
            *(word for name in self._forced for word in ("-include", name)),
            *("-MMD", "-MT", "kernel", "-MF", str(scratch / "kernel.d")),
        ]
        said = toolchain.zig(*arguments, *self._extra, "-c", start, "-o", scratch / "kernel.o", cwd=self._build.folder)
        (scratch / "warnings").write_text(said)
        objects = (scratch / "kernel.o", toolchain.support_library())
        sections = _kernel_lambdas(elf.read(scratch / "kernel.o"))
        (scratch / "lambdas.ld").write_text("".join(f"*({section})\n" for section in sections))
        toolchain.zig("ld.lld", "--gc-sections", "-T", own / "link.ld", *objects, "-o", "kernel.elf", cwd=scratch)
        if self.is_compute:
            products.round_shared(scratch / "kernel.elf")


@cache
def _path_in_rule(name: str) -> str:
    return os.path.normpath(_ESCAPE.sub(r"\1", name))


def _kernel_lambdas(contents: elf.Contents) -> list[str]:
    """clang leaves them out of the kernel's section. The name of each holds that of the function that it lies in."""
    functions = (name for name, symbol in contents.symbols.items() if symbol.section in contents.kernel_sections)
    owners = tuple(name[2:] if name.startswith("_Z") else f"{len(name)}{name}" for name in functions)
    return [
        f".text.{name}" for name in contents.symbols if name.startswith("_ZZ") and name.lstrip("_Z").startswith(owners)
    ]
