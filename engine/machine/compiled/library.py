"""The vendor's API as clang must see it: told apart from kernel code, and free of the forms that only gcc accepts."""

import re
from functools import cache
from pathlib import Path

from engine.cache import filled
from engine.machine.compiled import toolchain

# The API lies under these folders of ttnn. Every other header is kernel code.
_FOLDERS = ("tt_metal/hw", "tt_metal/tt-llk", "tt_metal/third_party/tt_llk")
# No repair adds or removes a line, so that lines still match the header that the user sees.
_REPAIRS = (
    # A function template is passed by its bare name.
    (rb"::ckernel::sfpu::FN,", rb"[](auto... given) { ::ckernel::sfpu::FN(given...); },"),
    # An attribute stands before a lambda's parameters.
    (rb"\] __attribute__\(\(always_inline\)\) ?\(", rb"]("),
    # In ttnn 0.68, the API includes the firmware's header that includes the kernel, a typedef is made short, and
    # the macro for an instruction has another name.
    (rb'#include "chlkc_list.h"', rb""),
    (rb"std::uint32_t short", rb"unsigned short"),
    (rb"(#define INSTRUCTION_WORD\(x\)).*", rb"\1 void(*(volatile unsigned long*)0xFFE40000 = unsigned(x))"),
    # It also has forms that later versions of SFPI dropped.
    (rb"sfpi::vInt _sfpu_is_fp16_zero_", rb"sfpi::vBool _sfpu_is_fp16_zero_"),
    (rb"sfpi::s2vFloat16::Format format = sfpi::s2vFloat16::fp16a;", rb""),
    (rb"s2vFloat16\((\w+), format\)", rb"s2vFloat16a(\1)"),
    (rb"s2vFloat16\((\w+)\)", rb"s2vFloat16b(\1)"),
    (rb"(lut\(\w+, l0, l1), imm2\)", rb"\1, sfpi::vUInt(imm2))"),
)


@cache
def compiler_options(root: Path, search_path: tuple[Path, ...]) -> tuple[str, ...]:
    """They must come before the search path itself."""
    places = [place for place in search_path if any(place.is_relative_to(root / folder) for folder in _FOLDERS)]
    name = toolchain.digest(root, places, _REPAIRS)
    target = filled(toolchain.folder() / f"library-{name}", _files(root, places))
    repaired = target / "repaired"
    remaps = (f"{root / path.relative_to(repaired)};{path}" for path in repaired.rglob("*.h"))
    return (
        f"-I{target / 'wrappers'}",
        *(word for remap in remaps for word in ("-Xclang", "-remap-file", "-Xclang", remap)),
    )


def _files(root: Path, places: list[Path]) -> dict[Path, bytes]:
    # A kernel includes this header of gcc's own, and needs nothing from it.
    files = {Path("wrappers/debug/debug.h"): b""}
    for place in places:
        for header in place.rglob("*.h"):
            files["wrappers" / header.relative_to(place)] = _wrapper(header.relative_to(place)).encode()
            text = original = header.read_bytes()
            for pattern, replacement in _REPAIRS:
                text = re.sub(pattern, replacement, text)
            if text != original:
                files["repaired" / header.relative_to(root)] = text
    return files


def _wrapper(name: Path) -> str:
    """A header of the same name, which marks all that the real one holds as library code."""
    real = f"#include_next <{name.as_posix()}>"
    lines = ("#ifdef TILESCOPE_IN_LIBRARY", real, "#else", '#include "enter_library.h"', real)
    return "\n".join((*lines, '#include "enter_kernel.h"', "#endif", ""))
