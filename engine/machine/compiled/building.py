"""Compiles what ttnn asked for, once. The cache notices an edit to any file that a kernel includes."""

import json
import os
import shlex
import shutil
import tempfile
from pathlib import Path

from engine.cache import built_once, cache_folder, is_whole
from engine.files import atomic_write
from engine.machine.compiled import elf, library, repairs, toolchain
from engine.machine.compiled.card import options as card_options
from engine.machine.compiled.hooks import KEPT_AS_CALLS
from engine.program import Build, CppSource

_CHIP_DEFINES = ("-DARCH_WORMHOLE", "-DARCH_BLACKHOLE")
_INCLUDED = "included.json"
_WARNINGS = ".warnings"


class Job:
    """One processor's binary of one kernel."""

    def __init__(self, build: Build, root: Path, source: CppSource, variant: tuple[str, ...] = ()) -> None:
        """`variant` has the options of a build that is only looked at, and never run."""
        self._extra = variant or (card_options.for_users() if source.by_user else ())
        self._build, self._root, self._by_user = build, root, source.by_user
        arguments = build.arguments
        self._defines = [word for word in arguments if word.startswith("-D") and "FULL_KERNEL_NAME" not in word]
        self._search_path = [word for word in arguments if word.startswith("-I") and "runtime/sfpi" not in word]
        pairs = zip(arguments, arguments[1:], strict=False)
        self._forced = [name for option, name in pairs if option == "-include" and "/pch/" not in name]
        self.is_compute = any(define.startswith("-DCOMPILE_FOR_TRISC") for define in self._defines)
        generated = sorted(path for path in build.folder.parent.iterdir() if path.suffix in (".h", ".hpp", ".cpp"))
        contents = [(path.name, path.read_bytes()) for path in generated]
        # A binary names the file of a kernel that was given as text, and that lies among the generated ones.
        owner = source.by_user and source.file
        options = self._defines, self._search_path, self._forced, self._extra
        key = toolchain.digest(toolchain.folder(), repairs.ALL, options, contents, owner)
        self._folder = cache_folder("kernels") / key

    def cached(self) -> Path | None:
        try:
            binary = self._binary(self.included_files())
            return binary if is_whole(binary) and (not self._extra or is_whole(binary.with_suffix(_WARNINGS))) else None
        except (OSError, TypeError, ValueError):
            return None

    def included_files(self) -> list[str]:
        return json.loads((self._folder / _INCLUDED).read_bytes())

    def warnings_of(self, binary: Path) -> str:
        return binary.with_suffix(_WARNINGS).read_text()

    def compile(self) -> Path:
        """Raises CompileError."""
        self._folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder) as name:
            scratch = Path(name)
            self._run_compiler(scratch)
            included = self._included(scratch / "kernel.d")
            binary = built_once(self._binary(included), lambda output: shutil.move(scratch / "kernel.elf", output))
            if self._extra:
                built_once(binary.with_suffix(_WARNINGS), lambda output: shutil.move(scratch / "warnings", output))
        with atomic_write(self._folder / _INCLUDED) as stream:
            stream.write(json.dumps(included).encode())
        return binary

    def _binary(self, included: list[str]) -> Path:
        """Its name stands for the state of every file that went into it."""
        states = [(status.st_size, status.st_mtime_ns) for status in map(os.stat, included)]
        return self._folder / f"{toolchain.digest(included, states)}.elf"

    def _included(self, rule_file: Path) -> list[str]:
        """The generated headers and our own are already part of the cache key."""
        names = shlex.split(rule_file.read_text().replace("\\\n", " ").replace("'", "\\'"))[1:]
        paths = {os.path.abspath(self._build.folder / name) for name in names}
        known = (str(self._build.folder.parent), str(toolchain.folder()))
        return sorted(path for path in paths if not path.startswith(known))

    def _run_compiler(self, scratch: Path) -> None:
        own = toolchain.folder()
        chip = [define for define in self._defines if define in _CHIP_DEFINES]
        prelude = toolchain.prelude((*chip, "-DTILESCOPE_COMPUTE") if self.is_compute else ())
        api = library.compiler_options(self._root, tuple(Path(word[2:]) for word in self._search_path))
        start = own / ("compute_start.cpp" if self.is_compute else "dataflow_start.cpp")
        arguments = [
            *("clang", *(word for word in toolchain.options() if word != "-w" or not self._extra)),
            *("-include-pch", str(prelude), "-Xclang", "-fno-validate-pch"),
            *(word for symbol in KEPT_AS_CALLS for word in ("-mllvm", f"-force-attribute={symbol}:noinline")),
            *(f"-I{own}", *api, *self._search_path, *self._defines),
            *(["-DTILESCOPE_BY_USER"] if self._by_user else []),
            *(word for name in self._forced for word in ("-include", name)),
            *("-MMD", "-MT", "kernel", "-MF", str(scratch / "kernel.d")),
        ]
        said = toolchain.zig(*arguments, *self._extra, "-c", start, "-o", scratch / "kernel.o", cwd=self._build.folder)
        (scratch / "warnings").write_text(said)
        objects = (scratch / "kernel.o", toolchain.support_library())
        sections = _kernel_lambdas(elf.read(scratch / "kernel.o"))
        (scratch / "lambdas.ld").write_text("".join(f"*({section})\n" for section in sections))
        toolchain.zig("ld.lld", "--gc-sections", "-T", own / "link.ld", *objects, "-o", "kernel.elf", cwd=scratch)


def _kernel_lambdas(contents: elf.Contents) -> list[str]:
    """clang leaves them out of the kernel's section. The name of each holds that of the function that it lies in."""
    functions = (name for name, symbol in contents.symbols.items() if symbol.section in contents.kernel_sections)
    owners = tuple(name[2:] if name.startswith("_Z") else f"{len(name)}{name}" for name in functions)
    return [
        f".text.{name}" for name in contents.symbols if name.startswith("_ZZ") and name.lstrip("_Z").startswith(owners)
    ]
