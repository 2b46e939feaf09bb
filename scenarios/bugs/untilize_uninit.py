"""pack_untilize_uninit had a default CB, 16, which the new permute kernel did not define."""

from typing import Any

from scenarios.anchors import after_call, at_finding
from scenarios.lazy import k, torch, ttnn
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import Observation, Run
from scenarios.swaps import swap, together

CB_ROWS, CB_TILE, CB_TURNED, DEFAULT_CB = 0, 1, 2, 16
BLOCKS_A_CORE = 3


def script(device: Any) -> Any:
    torch.manual_seed(0)
    grid = device.compute_with_storage_grid_size()
    values = torch.randint(1, 256, (grid.x, grid.y, BLOCKS_A_CORE, 32, 32)).bfloat16()
    tensor = ttnn.from_torch(values, device=device)
    result = ttnn.permute(tensor, (0, 1, 2, 4, 3))
    return ttnn.to_torch(result), values.permute(0, 1, 2, 4, 3)


def uninit_by_default(today: Any) -> None:
    k.pack_untilize_uninit(DEFAULT_CB)


def full_init_first(today: Any) -> None:
    k.compute_kernel_hw_startup(CB_ROWS, CB_TILE)
    today()


def only_first_blocks_are_whole(run: Run) -> Observation:
    """No input is 0, and the second block of a core passes through a CB slot that nothing has used."""
    first, second, third = run.got.unbind(dim=2)
    right = torch.equal(first, run.wanted[:, :, 0])
    written = second != 0
    counts = written.sum(dim=(-2, -1)).unique().tolist()
    stale = torch.equal(third[~written], first[~written])
    text = (
        f"on each core, block 1 is {'right' if right else 'wrong'}; block 2 holds {' or '.join(map(str, counts))} of "
        f"1,024 values; the rest of block 3 is {'' if stale else 'not '}left over from block 1"
    )
    return Observation(text, right and counts == [280] and stale)


OLD_UNINIT = swap("engine.ops.kernels.permuting.end_untilize", uninit_by_default, only_in="permute")
SCENARIO = Scenario(
    id="untilize-uninit",
    title="Uninit defaults to CB 16",
    symptom="In a row-major permute, each core's first block is right. Later ones hold 280 values and stale L1.",
    cause="pack_untilize_uninit set the packers' face stride from the format of the undefined CB 16: 16 B, not 512 B.",
    fix="Pass the output CB. The default argument is gone.",
    link=f"{TT_METAL}/issues/15930",
    position=7,
    only_on="wormhole",
    variants={
        "bug": Variant(script, OLD_UNINIT, only_first_blocks_are_whole, ("stale-config",)),
        "workaround": Variant(
            script,
            together(OLD_UNINIT, swap("engine.ops.kernels.permuting.tilize_block", full_init_first, only_in="permute")),
            note="A full init at the top of each loop sets the stride again.",
        ),
        "fix": Variant(script),
    },
    tour=(
        Stop(
            "The first block is tilized whole, down to its last cell: the startup init set the packers up.",
            "tiles",
            after_call("permute", "tilize_block", cb=CB_TILE, cell=(31, 31)),
        ),
        Stop(
            "The loop ends by leaving untilize mode for CB 16. There is no such CB, so the face stride becomes 16 B.",
            "kernels",
            after_call("permute", "pack_untilize_uninit", cb=CB_TURNED),
        ),
        Stop(
            "The second tilize writes its four faces on top of each other. It stops just short of this cell.",
            "tiles",
            at_finding("stale-config", slot=1, cell=(1, 24)),
        ),
        Stop(
            "The third block reuses the first one's slot, so its last cell is the first block's, left behind.",
            "why",
            after_call("permute", "tilize_block", nth=2, cb=CB_TILE, cell=(31, 31)),
        ),
        Stop(
            "With the output CB passed to the uninit, the second block is whole.",
            "tiles",
            after_call("permute", "tilize_block", nth=1, cb=CB_TILE, slot=1, cell=(1, 24)),
            "fix",
        ),
    ),
)
