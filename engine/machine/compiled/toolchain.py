"""The parts of compiling that all kernels share: zig's clang, the precompiled prelude, and the wrappers of the API."""

import importlib.metadata
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from engine.cache import built_once, cache_folder, check_cache, digest, filled
from engine.zig import run_zig, zig_folder

OWN_SOURCES = Path(__file__).with_name("cpp")

_LIBCXX_SETTINGS = (
    *("ABI_VERSION=1", "ABI_NAMESPACE=__1", "HAS_THREADS=0", "HAS_MONOTONIC_CLOCK=0", "HAS_MUSL_LIBC=1"),
    *("HAS_LOCALIZATION=0", "HAS_WIDE_CHARACTERS=0", "HAS_FILESYSTEM=0", "PSTL_BACKEND_SERIAL"),
    *("HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE", "ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE"),
)
_SYSTEM_HEADERS = ("libcxx/include", "include", "libc/include/riscv32-linux-musl", "libc/include/generic-musl")
_OPTIONS = (
    *("--target=riscv32-unknown-linux-musl", "-march=rv32im", "-mabi=ilp32", "-mno-relax", "-fno-pic", "-std=c++20"),
    *("-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-fno-use-cxa-atexit"),
    *("-O1", "-fno-strict-aliasing", "-fno-delete-null-pointer-checks", "-fno-finite-loops", "-fdata-sections"),
    # Frames and calls stay as they are written, so that a stack can be read and a wait can be recognised.
    *("-gdwarf-4", "-momit-leaf-frame-pointer", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls"),
    *(
        "-Xclang",
        "-mthread-model",
        "-Xclang",
        "single",
        "-ffunction-sections",
        "-nostdinc",
        "-D_GNU_SOURCE",
        "-fno-color-diagnostics",
    ),
    # Nothing reads these parts of the DWARF.
    *("-gomit-unreferenced-methods", "-Xclang", "-fexperimental-assignment-tracking=disabled"),
    # gcc accepts all of these.
    *("-w", "-Wno-c++11-narrowing", "-Wno-missing-template-arg-list-after-template-kw", "-Wno-invalid-constexpr"),
    *("-Wno-register", "-Wno-reserved-user-defined-literal", "-Wno-non-pod-varargs", "-Wno-elaborated-enum-base"),
    *("-Wno-invalid-specialization", "-fconstexpr-steps=33554432", "-fbracket-depth=2048"),
)
PRECOMPILE = ("-x", "c++-header", "-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp")


class CompileError(Exception):
    """Its text is the compiler's output."""


def remapping(copies: Mapping[Path, Path]) -> list[str]:
    """The options that make clang read each copy in the place of its file. A later one overrides an earlier one."""
    return [word for file, copy in copies.items() for word in ("-Xclang", "-remap-file", "-Xclang", f"{file};{copy}")]


def zig(*arguments: str | Path, cwd: Path | None = None) -> str:
    """Returns its warnings."""
    finished = run_zig(*arguments, cwd=cwd)
    if finished.returncode:
        check_cache()
        raise CompileError(finished.stderr or f"the compiler ended with status {finished.returncode}")
    return finished.stderr


@cache
def _zig_version() -> str:
    return importlib.metadata.version("ziglang")


@cache
def options() -> tuple[str, ...]:
    settings = (f"-D_LIBCPP_{setting}" for setting in _LIBCXX_SETTINGS)
    return (*_OPTIONS, *settings, *(f"-isystem{zig_folder() / 'lib' / folder}" for folder in _SYSTEM_HEADERS))


@cache
def folder() -> Path:
    """Holds a copy of our headers, so that what was built from them stays valid when tilescope is installed again."""
    files = {path.relative_to(OWN_SOURCES): path.read_bytes() for path in OWN_SOURCES.rglob("*") if path.is_file()}
    name = digest(sorted(files.items()), options(), _zig_version())
    return filled(cache_folder("toolchain", name), files)


def is_own(file: str) -> bool:
    return file.startswith(_own_folders())


@cache
def _own_folders() -> tuple[str, ...]:
    places = (folder(), cache_folder("headers"))
    return tuple(f"{name}/" for place in places for name in (place, place.resolve()))


def is_standard(file: str) -> bool:
    return file.startswith(f"{zig_folder().resolve()}/")


def using(header: Path) -> tuple[str, ...]:
    return "-include-pch", str(header), "-Xclang", "-fno-validate-pch"


@cache
def prelude(defines: tuple[str, ...]) -> Path:
    def build(output: Path) -> None:
        zig("clang", *options(), *defines, f"-I{folder()}", *PRECOMPILE, folder() / "prelude.h", "-o", output)

    # It holds the paths of its headers, so it is of no use once the cache has been moved.
    return built_once(folder() / f"prelude-{digest(folder(), defines)}.pch", build)


def _support_file() -> Path:
    return cache_folder("toolchain") / f"support-{_zig_version()}.a"


def has_support_library() -> bool:
    return _support_file().exists()


@cache
def support_library() -> Path:
    """Floating point, 64-bit division and memcpy, which the processors have no instructions for."""

    def build(output: Path) -> None:
        target = ("-target", "riscv32-freestanding", "-mcpu", "generic_rv32+m", "-OReleaseSmall", "-fno-builtin")
        source = zig_folder() / "lib" / "compiler_rt.zig"
        zig("build-lib", source, *target, "-fstrip", "-ffunction-sections", f"-femit-bin={output}", cwd=output.parent)

    return built_once(_support_file(), build)
