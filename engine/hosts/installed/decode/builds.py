"""What ttnn's build folders say of a kernel: its source, its arguments' names, its CBs' formats and its settings."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from engine.hardware.formats import DataType
from engine.hardware.fpu import MathFidelity
from engine.program import Build, ComputeConfig, CppSource

_FLOAT32 = 0
_DTYPES = {_FLOAT32: DataType.FLOAT32, 5: DataType.BFLOAT16, 6: DataType.BFLOAT8_B, 7: DataType.BFLOAT4_B}
_DTYPES |= {8: DataType.INT32, 9: DataType.UINT16, 24: DataType.UINT32, 30: DataType.UINT8}
# The formats that no DataType has, with one of the same width.
_FOREIGN = {1: ("Float16", DataType.UINT16), 2: ("Bfp8", DataType.UINT8), 3: ("Bfp4", DataType.UINT8)}
_FOREIGN |= {4: ("Tf32", DataType.FLOAT32), 10: ("Lf8", DataType.UINT8), 11: ("Bfp2", DataType.UINT8)}
_FOREIGN |= {13: ("Int16", DataType.UINT16), 14: ("Int8", DataType.UINT8), 15: ("Bfp2_b", DataType.UINT8)}
_FOREIGN |= {26: ("Fp8_e4m3", DataType.UINT8), 0xF0: ("RawUInt8", DataType.UINT8)}
_FOREIGN |= {0xF1: ("RawUInt16", DataType.UINT16), 0xF2: ("RawUInt32", DataType.UINT32)}
_FIDELITIES = {0: MathFidelity.LoFi, 2: MathFidelity.HiFi2, 3: MathFidelity.HiFi3, 4: MathFidelity.HiFi4}


class PageFormat(NamedTuple):
    dtype: DataType
    foreign: str
    tile: tuple[int, int]


UNKNOWN_FORMAT = PageFormat(DataType.UINT8, "unknown", (32, 32))


@dataclass(frozen=True, eq=False)
class BuiltKernel:
    source: CppSource
    compile_time_args: tuple[int, ...]
    named_args: dict[str, int]
    argument_names: dict[str, int]  # The position of each runtime argument that has a name.
    common_argument_names: dict[str, int]
    cb_names: dict[int, str]
    cb_formats: dict[int, PageFormat]
    config: ComputeConfig
    scratchpads: dict[str, tuple[int, int]]  # The common argument that holds the address of each, and its size.


def read(folders: tuple[str, ...], linked_root: Path, root: Path, own_options: tuple[str, ...] = ()) -> BuiltKernel:
    """`folders` has one for each of the kernel's processors. ttnn knows `root` as `linked_root`."""
    builds = tuple(_build(Path(folder), linked_root, root, own_options) for folder in folders)
    parent = builds[0].folder.parent
    generated = {
        path.name: path.read_text(errors="replace")
        for path in parent.iterdir()
        if path.suffix in (".h", ".hpp", ".cpp")
    }
    is_compute = builds[0].folder.name.startswith("trisc")
    entry = "chlkc_math.cpp" if is_compute else "kernel_includes.hpp"
    # A kernel that was given as text stands in the entry file itself.
    is_text = parent.parent.name == "Kernel_Source_Code"
    included = [] if is_text else re.findall(r'^#include "([^"]+)"', generated[entry], re.MULTILINE)
    file = next(((parent / name).resolve() for name in reversed(included) if name not in generated), parent / entry)
    is_library = any(file.is_relative_to(root / part) for part in ("ttnn/cpp", "tt_metal/kernels", "tt_metal/hw"))
    is_mux = file.is_relative_to(root / "tt_metal/fabric")
    defines = dict(argument[2:].partition("=")[::2] for argument in builds[0].arguments if argument.startswith("-D"))
    named = defines.get("KERNEL_COMPILE_TIME_ARG_MAP", "") + generated.get("named_ct_arg_map_generated.h", "")
    arguments, bindings = (generated.get(f"kernel_{part}_generated.h", "") for part in ("args", "bindings"))
    descriptors = "\n".join(text for name, text in generated.items() if re.fullmatch(r"chlkc_.*\.h", name))
    tables = {
        name: [int(number) for number in re.findall(r"-?\d+", numbers)]
        for name, numbers in re.findall(r"(\w+)\[\w+\] = \{(.*?)\}", descriptors, re.DOTALL)
    }
    scratchpads = re.findall(r"^constexpr ScratchpadBindingToken (\w+)\{(\d+)u?, (\d+)", bindings, re.MULTILINE)
    cb_names = re.findall(r"^constexpr DFB\w+(?:<.*?>)? (\w+)\{(\d+)", bindings, re.MULTILINE)
    return BuiltKernel(
        CppSource("kernel" if is_text else file.stem, file, builds, not (is_library or is_mux), is_mux),
        tuple(int(word, 0) for word in re.findall(r"0x[0-9a-fA-F]+|\d+", defines.get("KERNEL_COMPILE_TIME_ARGS", ""))),
        {name: int(value) for name, value in re.findall(r'\{\\?"([^"\\]+)\\?", ?(\d+)', named)},
        _positions("RtaArg", arguments),
        _positions("CrtaArg", arguments),
        {int(index): name for name, index in cb_names},
        _formats(tables),
        _config(descriptors, tables) if is_compute else ComputeConfig(),
        {name: (int(position), int(size)) for name, position, size in scratchpads},
    )


def _build(folder: Path, linked_root: Path, root: Path, own_options: tuple[str, ...]) -> Build:
    arguments = os.fsdecode((folder / "job.argv").read_bytes()).split("\0")[:-1]
    return Build(folder, tuple(argument.replace(str(linked_root), str(root)) for argument in arguments) + own_options)


def _positions(kind: str, header: str) -> dict[str, int]:
    return {name: int(offset) // 4 for name, offset in re.findall(rf"::{kind}<\w+> (\w+)\{{(\d+)", header)}


def _formats(tables: dict[str, list[int]]) -> dict[int, PageFormat]:
    codes = tables.get("unpack_src_format", [])
    heights, widths = (tables.get(f"unpack_tile_{axis}_dim", [32] * len(codes)) for axis in "rc")
    formats = {}
    for index, (code, height, width) in enumerate(zip(codes, heights, widths, strict=True)):
        if code in _DTYPES:
            formats[index] = PageFormat(_DTYPES[code], "", (height, width))
        elif code in _FOREIGN:
            name, dtype = _FOREIGN[code]
            formats[index] = PageFormat(dtype, name, (height, width))
    return formats


def _config(descriptors: str, tables: dict[str, list[int]]) -> ComputeConfig:
    fidelity = re.search(r"MATH_FIDELITY = \D*(\d+)", descriptors)
    in_l1, unpacked, packed = (tables.get(f"{name}_format", []) for name in ("unpack_src", "unpack_dst", "pack_src"))
    blocks = [
        for_packer
        for code, for_packer in zip(in_l1, packed, strict=False)
        if code in _DTYPES and _DTYPES[code].is_block
    ]
    return ComputeConfig(
        fidelity=_FIDELITIES.get(int(fidelity[1]) if fidelity else 4, MathFidelity.HiFi4),
        fp32_dst="DST_ACCUM_MODE = true" in descriptors,
        approximate="APPROX = true" in descriptors,
        full_sync="SyncFull" in descriptors,
        precise_pack=any(code in _DTYPES and not _DTYPES[code].is_block for code in blocks),
        exact_cbs=frozenset(
            index for index, pair in enumerate(zip(in_l1, unpacked, strict=False)) if pair == (_FLOAT32, _FLOAT32)
        ),
    )
