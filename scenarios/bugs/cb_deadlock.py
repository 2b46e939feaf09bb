"""A compute kernel waits for more pages than its reader ever pushes."""

from functools import partial
from typing import Any

from scenarios.anchors import after_call, at_finding
from scenarios.lazy import k, torch, ttnn
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import raises
from scenarios.programs import CB_IN, CB_OUT, accessor, all_pages, launch, pack_result, read_tile, write_output

CB_SCALER = 2
ONE = 0x3F80  # in bfloat16


def script(device: Any, scalers: int) -> Any:
    torch.manual_seed(0)
    values = torch.randint(1, 8, (128, 32)).bfloat16()
    tensor = ttnn.from_torch(values, layout=ttnn.TILE_LAYOUT, device=device)
    sums = ttnn.empty([128, 1], ttnn.bfloat16, ttnn.TILE_LAYOUT, device)
    cbs = dict.fromkeys((CB_IN, CB_SCALER, CB_OUT), ttnn.bfloat16)
    launch([tensor, sums], cbs, reader, partial(sum_rows, scalers), write_output)
    return ttnn.to_torch(sums), values.sum(dim=1, keepdim=True)


def reader() -> None:
    k.cb_reserve_back(CB_SCALER, 1)
    k.l1_fill(k.get_write_ptr(CB_SCALER), k.get_tile_size(CB_SCALER), ONE, width=2)
    k.cb_push_back(CB_SCALER, 1)
    for page in all_pages():
        read_tile(page, accessor(0), CB_IN)


def sum_rows(scalers: int) -> None:
    k.compute_kernel_hw_startup(CB_IN, CB_SCALER, CB_OUT)
    k.reduce_init(CB_IN, CB_SCALER, CB_OUT, pool=k.PoolType.SUM, dim=k.ReduceDim.REDUCE_ROW)
    k.cb_wait_front(CB_SCALER, scalers)
    for _ in all_pages():
        k.cb_wait_front(CB_IN, 1)
        k.tile_regs_acquire()
        k.reduce_tile(CB_IN, CB_SCALER, 0, 0, 0)
        k.cb_pop_front(CB_IN, 1)
        pack_result(CB_OUT)
    k.reduce_uninit()


SCENARIO = Scenario(
    id="cb-deadlock",
    title="A wait that no push will meet",
    symptom="A row sum hangs, with all three kernels waiting.",
    cause="Compute waits for 2 pages of the scaler, the size of its CB, and the reader pushes only 1.",
    fix="Wait for what is pushed: one page.",
    link=TT_METAL,
    reconstruction=True,
    position=17,
    variants={
        "bug": Variant(
            partial(script, scalers=2),
            observe=raises("deadlock: .* for 2 pages on CB 2; the reader pushed 1"),
            findings=("deadlock",),
        ),
        "fix": Variant(partial(script, scalers=1)),
    },
    tour=(
        Stop(
            "The reader pushes one tile of ones for the reduction, once.",
            "cbs",
            after_call("generic_op", "cb_push_back", on=CB_SCALER, cb=CB_SCALER),
        ),
        Stop(
            "It goes on to the input, and fills both slots. Compute pops neither, so the reader stops here.",
            "cbs",
            after_call("generic_op", "cb_push_back", on=CB_IN, nth=-1, cb=CB_IN, slot=1),
        ),
        Stop(
            "Compute is waiting for this second scaler page, which nothing will write. The other two wait on compute.",
            "findings",
            at_finding("deadlock", cb=CB_SCALER, slot=1),
        ),
        Stop(
            "Waiting for one page, compute gets going, and the first row's sum reaches the output CB.",
            "cbs",
            after_call("generic_op", "cb_push_back", on=CB_OUT, cb=CB_OUT),
            "fix",
        ),
    ),
)
