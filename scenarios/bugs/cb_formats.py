"""All the output CBs of a program had to share one format."""

from functools import partial
from itertools import combinations
from typing import Any

from scenarios.anchors import after_call, at_finding, start_of
from scenarios.lazy import k, torch, ttnn
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import raises
from scenarios.programs import CB_IN, CB_OUT, accessor, all_pages, launch, pack_result, read_tile, write_tile
from scenarios.swaps import swap, tt_fatal

CB_STATE, SECOND_OUTPUT, INTERMEDIATE = 1, 17, 24
OUTPUT_CBS, INTERMEDIATE_CBS = range(16, 24), range(24, 32)
MESSAGE = "Not all buffer data-formats within this operand are the same"


def script(device: Any, cb_next_state: int = SECOND_OUTPUT) -> Any:
    torch.manual_seed(0)
    values, counters = torch.randint(1, 64, (32, 64)).bfloat16(), torch.randint(1 << 30, (32, 64), dtype=torch.int32)
    tensor = ttnn.from_torch(values, layout=ttnn.TILE_LAYOUT, device=device)
    state = ttnn.from_torch(counters, dtype=ttnn.uint32, layout=ttnn.TILE_LAYOUT, device=device)
    next_state = ttnn.empty_like(state)
    output = ttnn.empty_like(tensor)
    cbs = {CB_IN: ttnn.bfloat16, CB_STATE: ttnn.uint32, CB_OUT: ttnn.bfloat16, cb_next_state: ttnn.uint32}
    kernels = reader, partial(dropout, cb_next_state), partial(writer, cb_next_state)
    launch([tensor, state, next_state, output], cbs, *kernels, fp32_dest_acc_en=True)
    dropped = ttnn.to_torch(output)
    advanced = ttnn.to_torch(next_state).int()
    return [dropped, advanced], [torch.where(dropped != 0, 2 * values, 0), counters + 1]


def reader() -> None:
    for page in all_pages():
        read_tile(page, accessor(0), CB_IN)
        read_tile(page, accessor(1), CB_STATE)


def dropout(cb_next_state: int) -> None:
    """Drops half of the values, and advances the counters that stand for the generator's state."""
    k.compute_kernel_hw_startup(CB_IN, CB_OUT)
    for page in all_pages():
        load(CB_IN)
        k.dropout_kernel_init(page)
        k.dropout_tile(0, 0.5, 2.0)
        k.pack_reconfig_data_format(CB_OUT)
        pack_result(CB_OUT)
        load(CB_STATE)
        k.binop_with_scalar_tile_init()
        k.add_unary_tile(0, 1)
        k.pack_reconfig_data_format(cb_next_state)
        pack_result(cb_next_state)


def load(cb: int) -> None:
    k.cb_wait_front(cb, 1)
    k.tile_regs_acquire()
    k.reconfig_data_format_srca(cb)
    k.copy_init(cb)
    k.copy_tile(cb, 0, 0)
    k.cb_pop_front(cb, 1)


def writer(cb_next_state: int) -> None:
    for page in all_pages():
        write_tile(page, accessor(3), CB_OUT)
        write_tile(page, accessor(2), cb_next_state)


def one_pack_format(today: Any, program: Any, chip: Any) -> None:
    """The packer's format came from the output CBs, or from the intermediates if there was none."""
    today(program, chip)
    outputs, intermediates = (
        [(page, cb.cores) for cb in program.cbs for page in cb.formats if page.index in group]
        for group in (OUTPUT_CBS, INTERMEDIATE_CBS)
    )
    for (first, cores), (second, others) in combinations(outputs or intermediates, 2):
        tt_fatal(
            first.dtype is second.dtype or not cores.intersects(others),
            "@ tt_metal/jit_build/data_format.cpp:105: data_format[i] == last_valid_format",
            MESSAGE,
            f"CB {first.index} is {first.dtype.label} and CB {second.index} is {second.dtype.label}.",
        )


OLD_CHECK = swap("engine.hosts.builtin.launching.validate", one_pack_format)
SCENARIO = Scenario(
    id="cb-formats",
    title="Output CBs cannot mix formats",
    symptom=f"A dropout with bfloat16 output on CB 16 and uint32 state on CB 17 fails to build: '{MESSAGE}'.",
    cause="The build chose one pack format for CBs 16 to 23, and required all of them to have it.",
    fix="Each CB has its own format, and the kernel reconfigures the packer between them.",
    link=f"{TT_METAL}/issues/6945",
    position=16,
    variants={
        "bug": Variant(script, OLD_CHECK, raises(MESSAGE), ("invalid-program",)),
        "workaround": Variant(
            partial(script, cb_next_state=INTERMEDIATE),
            OLD_CHECK,
            note="Send the state through CB 24, an intermediate, and reconfigure the packer for it.",
        ),
        "fix": Variant(script),
    },
    tour=(
        Stop(
            "Beside its bfloat16 values, dropout has this uint32 state, and must write both back.",
            "tiles",
            start_of("generic_op", tensor=("input", 1)),
        ),
        Stop(
            "CB 16 is bfloat16 and CB 17 is uint32. Both count as outputs, so the build refuses.",
            "findings",
            at_finding("invalid-program", tensor=("input", 1)),
        ),
        Stop(
            "CB 24 counts as an intermediate, which that check passes over. The state goes out through it.",
            "cbs",
            after_call("generic_op", "cb_push_back", on=INTERMEDIATE, cb=INTERMEDIATE),
            "workaround",
        ),
        Stop(
            "Today CB 17 may differ from CB 16. The packer's format is sticky, so the reconfig is still needed.",
            "kernels",
            after_call("generic_op", "cb_push_back", on=SECOND_OUTPUT, cb=SECOND_OUTPUT),
            "fix",
        ),
    ),
)
