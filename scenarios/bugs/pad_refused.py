"""pad checked the requested size against the padded shape."""

from functools import partial
from typing import Any

from scenarios.anchors import INPUT, at_finding, end_of, start_of
from scenarios.bugs.pad_fill import as_bfloat16
from scenarios.bugs.pad_ignored import NO_FILL
from scenarios.lazy import torch, ttnn
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import holds, raises
from scenarios.swaps import swap, together, tt_fatal

MESSAGE = "Output size cannot fit input with offset"


def script(device: Any, height: int = 12) -> Any:
    ones = torch.ones(1, 1, 12, 8)
    tensor = ttnn.from_torch(ones, dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT, device=device)
    result = ttnn.pad(tensor, [1, 1, height, 64], [0, 0, 0, 0], 3)
    print(result)
    return ttnn.to_torch(result), torch.nn.functional.pad(ones, (0, 56, 0, height - 12), value=3)


def against_the_padded_shape(today: Any, tensor: Any, shape: Any, starts: Any) -> None:
    today(tensor, shape, starts)
    padded = tensor.padded_shape[-len(shape) :]
    for dim, (own, start, size) in enumerate(zip(padded, starts, shape, strict=False)):
        tt_fatal(
            own + start <= size,
            f"@ ../ttnn/cpp/ttnn/operations/data_movement/pad/device/pad_op.cpp:26: input_tensor.get_legacy_shape()"
            f"[{dim}] + this->input_tensor_start[{dim}] <= this->output_tensor_shape[{dim}]",
            MESSAGE,
            f"Dimension {dim} is {tensor.shape[dim]}, padded to {own}, and the check compares {own} with {size}.",
        )


def two_bfloat16s(today: Any, value: float, dtype: Any) -> int:
    """The pattern that new tiles were filled with, whatever their format."""
    return as_bfloat16(value) * 0x10001


OLD_CHECK = swap("engine.ops.padding.check_fit", against_the_padded_shape)
SCENARIO = Scenario(
    id="pad-refused",
    title="Tiled pad refuses a valid size",
    symptom=f"Padding a tiled [1,1,12,8] to [1,1,12,64] raises '{MESSAGE}'.",
    cause="The check compared the padded height, 32, with the 12 that was asked for.",
    fix="Check against the logical shape, fill the tile's own padding, and add whole tiles after it.",
    link=f"{TT_METAL}/issues/15511",
    position=10,
    variants={
        "bug": Variant(script, OLD_CHECK, raises(MESSAGE), ("invalid-program",)),
        "workaround": Variant(
            partial(script, height=32),
            together(OLD_CHECK, NO_FILL, swap("engine.ops.mover.bit_pattern", two_bfloat16s, only_in="pad")),
            holds({0: 928, 1: 96, 3.00392: 1024}),
            ("padding-leak",),
            "Asking for a height of 32 passes the check, and then meets the faults of pad-ignored and pad-fill.",
        ),
        "fix": Variant(script),
    },
    tour=(
        Stop(
            "The input has 12 rows, but its tile has 32. From this row on it is padding.",
            "tiles",
            start_of("pad", cell=(12, 0)),
        ),
        Stop(
            "The check counts those rows too: 32 does not fit in the 12 that were asked for.",
            "findings",
            at_finding("invalid-program", tensor=INPUT, cell=(12, 0)),
        ),
        Stop(
            "Asking for 32 rows gets past it, but the old tile keeps its zeros, and the new one holds 3.00392.",
            "tiles",
            end_of("pad", cell=(0, 32)),
            "workaround",
        ),
        Stop(
            "The fix checks the logical shape. The result has 12 rows, with 3 from column 8 on.",
            "tiles",
            end_of("pad", cell=(0, 8)),
            "fix",
        ),
    ),
)
