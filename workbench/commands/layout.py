"""tilescope layout"""

import argparse
import math
import re

from engine.hardware import cards
from engine.hardware.chips import Chip
from engine.hardware.formats import DataType
from engine.placement.config import BufferType, Layout, MemoryConfig, ShardOrientation
from engine.placement.spec import TensorSpec
from views import figures
from views.errors import NotApplicable
from views.layout_advice import STRATEGIES, Sharding, nearest_valid, whole_grid
from views.layout_report import Footprint, layout_text
from views.mesh_layout import Dealing, Dims
from views.text import count, plain
from workbench import chips, options
from workbench.commands.export import figure_path
from workbench.errors import UsageError

_SHORT_DTYPES = {
    "bfloat16": ("bf16",),
    "float32": ("f32", "fp32", "float"),
    "bfloat8_b": ("bf8", "bfp8", "bf8_b", "bfp8_b", "bfloat8"),
    "bfloat4_b": ("bf4", "bfp4", "bf4_b", "bfp4_b", "bfloat4"),
    "int32": ("i32",),
    "uint32": ("u32",),
    "uint16": ("u16",),
    "uint8": ("u8",),
}
_DTYPES = {name: dtype for dtype in DataType for name in (dtype.label, *_SHORT_DTYPES.get(dtype.label, ()))}
_LAYOUTS = {"tile": Layout.TILE, "tiled": Layout.TILE} | dict.fromkeys(("row_major", "row", "rm"), Layout.ROW_MAJOR)
_ORIENTATIONS = {"row": ShardOrientation.ROW_MAJOR, "col": ShardOrientation.COL_MAJOR}
_LARGEST_GRID_SIDE = 256  # It is far beyond any chip, and small enough to list.


def _word(text: str) -> str:
    """ttnn.ROW_MAJOR_LAYOUT, Row-Major and row_major are one word."""
    return re.sub(r"_(layout|sharded)$", "", text.strip().lower().replace("-", "_").rpartition(".")[2])


def _dtype(text: str) -> DataType:
    if _word(text) not in _DTYPES:
        raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(dtype.label for dtype in DataType)}")
    return _DTYPES[_word(text)]


def _layout(text: str) -> Layout:
    if _word(text) not in _LAYOUTS:
        raise argparse.ArgumentTypeError(f"{text!r} is neither tile nor row-major")
    return _LAYOUTS[_word(text)]


def _orientation(text: str) -> str:
    return _word(text).removesuffix("_major").replace("column", "col")


def _sizes(text: str) -> tuple[int, int]:
    if min(sizes := options.pair(text)) < 1:
        raise argparse.ArgumentTypeError(f"both sizes must be at least 1, not {text!r}")
    return sizes


def _grid(text: str) -> tuple[int, int]:
    if max(sizes := _sizes(text)) > _LARGEST_GRID_SIDE:
        raise argparse.ArgumentTypeError(f"{text!r} is far larger than any chip's grid of cores")
    return sizes


def _dims(text: str) -> Dims:
    words = [word.strip().lower() for word in text.strip("()[] ").split(",")]
    if len(words) > 2 or not all(re.fullmatch(r"-?\d{1,3}|none", word) for word in words):
        raise argparse.ArgumentTypeError(f"expected a dim or two, such as 3 or 2,3 or none,3, not {text!r}")
    return tuple(None if word == "none" else int(word) for word in words)


def _on_mesh(args: argparse.Namespace, chip: Chip) -> tuple[Dealing, Chip]:
    count_of_chips = math.prod(args.mesh)
    name = cards.smallest_holding(chip.name, count_of_chips) if chip.may_grow else chip.card
    if not name or cards.CARDS[name].chips < count_of_chips:
        which = f"The {name} has" if name else f"No {chip.name} card that tilescope models has"
        raise UsageError(f"{which}{' fewer than' * bool(name)} {count_of_chips:,} chips.")
    try:
        return Dealing(args.shape, args.mesh, args.mesh_dim or (-1,)), cards.chip_on(
            name
        ) if count_of_chips > 1 else chip
    except NotApplicable as reason:
        raise UsageError(str(reason)) from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--shape", required=True, type=options.integers, help="such as 2,40,48 or 2x40x48 or '[2, 40, 48]'")
    add("--dtype", type=_dtype, default=DataType.BFLOAT16, help="such as bf16 (the default), float32 or ttnn.bfloat8_b")
    add("--layout", type=_layout, default=Layout.TILE, help="tile (the default) or row-major")
    add("--memory", type=_word, choices=("dram", "l1"), help="default: dram, or l1 with --shard")
    add("--shard", type=_word, choices=STRATEGIES, help="default: interleaved")
    add("--grid", type=_grid, metavar="XxY", help="the shard grid, columns x rows (default: the whole chip)")
    add("--shard-shape", type=_sizes, metavar="H,W", help="in elements (default: the smallest that the grid allows)")
    add("--orientation", type=_orientation, choices=tuple(_ORIENTATIONS), help="of the shards (default: row)")
    add("--mesh", type=_sizes, metavar="RxC", help="deal it out to so many rows and columns of chips first")
    add(
        "--mesh-dim",
        type=_dims,
        metavar="D[,D]",
        help="the dim to cut, or one for each axis; none makes copies (default: -1)",
    )
    options.add_chip_option(parser)
    add("-o", "--output", type=figure_path, metavar="FILE", help="also draw it, as .png, .svg or .pdf")
    parser.epilog = "Exit status: 0 it fits; 1 it does not fit; 2 ttnn would refuse it, or bad usage."


def execute(args: argparse.Namespace) -> int:
    chip = chips.chip_of(options.chip_name(args), None)
    if args.mesh_dim and not args.mesh:
        raise UsageError("--mesh-dim goes with --mesh.")
    dealing, chip = _on_mesh(args, chip) if args.mesh else (None, chip)
    memory = BufferType[(args.memory or ("l1" if args.shard else "dram")).upper()]
    for option in ("grid", "shard_shape", "orientation"):
        if getattr(args, option) and not args.shard:
            raise UsageError(f"--{option.replace('_', '-')} describes shards: add --shard height, width or block.")
    try:
        tensor = TensorSpec(
            dealing.shard_shape if dealing else args.shape, args.dtype, args.layout, MemoryConfig(buffer_type=memory)
        )
    except RuntimeError as refusal:
        raise UsageError(str(refusal)) from None
    footprint = Footprint(tensor, chip)
    orientation = _ORIENTATIONS[args.orientation or "row"]
    sharding = Sharding(
        args.shard or "height", args.grid or whole_grid(chip, memory), args.shard_shape, orientation, memory
    )
    if args.shard:
        try:
            footprint = sharding.footprint(tensor, chip)
        except RuntimeError as refusal:
            offers = _offers(nearest_valid(tensor, chip, sharding))
            raise UsageError(
                f"ttnn would refuse this: {refusal}\n{_matrix_text(tensor)} The nearest valid specs:\n{offers}"
            ) from None
    if args.output:
        figures.save(figures.draw_layout(footprint, dealing.summary() if dealing else ""), args.output)
    if dealing:
        print(dealing.text())
    print(layout_text(footprint))
    if not footprint.fits:
        print(f"\n{_ways_to_fit(tensor, chip, sharding if args.shard else None)}")
    if args.output:
        print(plain(f"\nWrote {args.output}"))
    return int(not footprint.fits)


def _matrix_text(tensor: TensorSpec) -> str:
    return "Shards cut the padded tensor as a matrix of {}×{}.".format(*tensor.matrix_shape)


def _ways_to_fit(tensor: TensorSpec, chip: Chip, sharding: Sharding | None) -> str:
    fitting = [one for one in nearest_valid(tensor, chip, sharding) if one.fits] if sharding else []
    if fitting:
        return f"These fit:\n{_offers(fitting)}"
    return "Keep it interleaved in DRAM, or use a smaller dtype."


def _offers(footprints: list[Footprint]) -> str:
    """Each as the options that ask for it."""
    rows = []
    for footprint in footprints:
        memory = footprint.spec.memory
        assert memory.shard_spec is not None
        (x, y), (height, width) = memory.shard_spec.grid.bounding_box().grid_size(), memory.shard_spec.extent
        words = f"--shard {_word(memory.memory_layout.name)} --grid {x}x{y} --shard-shape {height},{width}"
        cost = f"{count(len(footprint.owners), 'shard')}, {footprint.bytes_each:,} B a {footprint.holder}"
        rows.append((words, cost if footprint.fits else f"{cost}, which does not fit"))
    widest = max((len(words) for words, _ in rows), default=0)
    return "\n".join(f"  {words:<{widest}}   # {cost}" for words, cost in rows) or "  none"
