"""The row-major pad reader assumed bfloat16 twice: in its value, and in the size of its buffer of that value."""

from functools import partial
from typing import Any

from scenarios.anchors import after_call, at_finding, end_of
from scenarios.lazy import builder, k, mover, np, tensors, torch, ttnn, walks
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import holds
from scenarios.swaps import swap, together

CB_ROWS = 0
BUFFER_VALUES, BUFFER_BYTES = 32, 64
ALIGNMENT = 32


def script(device: Any) -> Any:
    ones = torch.ones(1, 1, 12, 8)
    tensor = ttnn.from_torch(ones, dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT, device=device)
    tensor = ttnn.to_layout(tensor, ttnn.ROW_MAJOR_LAYOUT)
    result = ttnn.pad(tensor, [1, 1, 32, 32], [0, 0, 0, 0], 3)
    print(result)
    return ttnn.to_torch(result), torch.nn.functional.pad(ones, (0, 24, 0, 20), value=3)


def as_bfloat16(value: float) -> int:
    return int(np.array([value]).astype(ttnn.bfloat16.native).view(np.uint16)[0])


def read_and_pad(rows: Any, row_for: Any, front: int, data: int, size: int, buffer: Any, chunk: int, bits: int) -> None:
    """Of an output row's `size` bytes, `data` after `front` are the input's. `row_for` is -1 for a row of padding."""
    for row in walks.my_share().units():
        k.cb_reserve_back(CB_ROWS, 1)
        l1, source, filled = k.get_write_ptr(CB_ROWS), walks.look_up(row_for, row), 0
        if source >= 0:
            k.noc_async_read(rows.get_noc_addr(source), l1, data)
            if front:
                k.noc_async_read_barrier()
                k.l1_memmove(l1 + front, l1, data)
                k.l1_fill(l1, front, bits, width=2)
            # 16-bit stores up to the next boundary; from there on the NoC can help.
            end = front + data
            filled = min(end + ALIGNMENT - end % ALIGNMENT, size)
            k.l1_fill(l1 + end, filled - end, bits, width=2)
        for start in range(filled, size, chunk):
            k.noc_async_read(buffer.get_noc_addr(0), l1 + start, min(chunk, size - start))
        k.noc_async_read_barrier()
        k.cb_push_back(CB_ROWS, 1)


def write_rows(output: Any, size: int) -> None:
    for row in walks.my_share().units():
        k.cb_wait_front(CB_ROWS, 1)
        k.noc_async_write(k.get_read_ptr(CB_ROWS), output.get_noc_addr(row), size)
        k.noc_async_write_barrier()
        k.cb_pop_front(CB_ROWS, 1)


def value_buffer(value: float, device: Any, reach: int) -> Any:
    """It is kept `reach` bytes below the top of L1, since the machine has no memory past that to read."""
    in_l1 = {"device": device, "memory_config": ttnn.L1_MEMORY_CONFIG, "layout": ttnn.ROW_MAJOR_LAYOUT}
    gap = ttnn.empty([reach], dtype=ttnn.uint8, **in_l1)
    buffer = ttnn.from_torch(torch.full([BUFFER_VALUES], float(value)), dtype=ttnn.bfloat16, **in_l1)
    ttnn.deallocate(gap)
    return buffer


def with_the_old_reader(today: Any, rows: Any, starts: Any, spec: Any, value: float, chunk: int | None = None) -> Any:
    if rows.is_sharded() or spec.memory.is_sharded() or not rows.spec.volume:
        return today(rows, starts, spec, value)
    itemsize, size = spec.dtype.itemsize, spec.page_bytes
    chunk = chunk or BUFFER_VALUES * itemsize
    buffer, output = value_buffer(value, rows.home, chunk), tensors.allocate(spec, rows.home)
    *sizes, _ = rows.spec.shape_2d
    *corner, front = (0, 0, *starts)[-len(sizes) - 1 :]
    row_for = np.full(spec.shape_2d[:-1], -1)
    row_for[tuple(slice(at, at + n) for at, n in zip(corner, sizes, strict=True))] = np.arange(np.prod(sizes)).reshape(
        sizes
    )
    program = builder.Builder("pad", builder.split(rows.home, spec.page_count))
    program.cb(CB_ROWS, "rows", spec.dtype, 2, mover.slot_bytes(size, aligned=True))
    program.dataflow(
        "reader",
        read_and_pad,
        rows=rows.accessor,
        row_for=row_for.ravel(),
        front=front * itemsize,
        data=rows.spec.page_bytes,
        size=size,
        buffer=buffer.accessor,
        chunk=chunk,
        bits=as_bfloat16(value),
    )
    program.dataflow("writer", write_rows, output=output.accessor, size=size)
    return program.launch([rows, buffer], output)


def five_decimals(today: Any, values: Any, integers: bool) -> str:
    return today(values, integers) if integers else "%8.5f"


# So that a tensor reads as it does in the report. Today's ttnn would print 3.0039.
OLD_PRINTING = swap("engine.hosts.builtin.api.printing._number_format", five_decimals)
SCENARIO = Scenario(
    id="pad-fill",
    title="Row-major pad fills 3.00392 and zeros",
    symptom="Padding a row-major float32 [1,1,12,8] to [1,1,32,32] with 3 gives 3.00392, and zeros in one corner.",
    cause="The value was always stored as bfloat16, and its 64 B buffer was read in chunks of 32 elements: 128 B.",
    fix="Fill with the value's own bits, in the tensor's format.",
    link=f"{TT_METAL}/issues/15511",
    position=12,
    variants={
        "bug": Variant(
            script,
            together(swap("engine.ops.padding.pad_rows", with_the_old_reader), OLD_PRINTING),
            holds({0: 320, 1: 96, 3.00392: 608}),
            ("out-of-bounds",),
        ),
        "half-fix": Variant(
            script,
            together(
                swap("engine.ops.padding.pad_rows", partial(with_the_old_reader, chunk=BUFFER_BYTES)), OLD_PRINTING
            ),
            holds({1: 96, 3.00392: 928}),
            ("golden-mismatch",),
            "As in ttnn 0.60.1: chunks of 64 B end the zeros, and the value is still bfloat16.",
        ),
        "fix": Variant(script),
    },
    tour=(
        Stop(
            "After a row's 8 ones, the reader stores 3 as bfloat16, 0x4040. Two of those are the float32 3.00392.",
            "tiles",
            after_call("pad", "l1_fill", cb=CB_ROWS, cell=(0, 8)),
        ),
        Stop(
            "A row that is all padding is one read of 128 B from the buffer of values, which has only 64.",
            "findings",
            at_finding("out-of-bounds", cb=CB_ROWS, cell=(0, 16)),
        ),
        Stop(
            "So from column 16 on, such a row holds whatever follows that buffer in L1: here, zeros.",
            "why",
            end_of("pad", cell=(12, 16)),
        ),
        Stop(
            "Reading 64 B at a time cures the zeros, but not the value.",
            "tiles",
            end_of("pad", cell=(12, 16)),
            "half-fix",
        ),
        Stop("The fix stores the float32's own bits: exactly 3.", "tiles", end_of("pad", cell=(12, 16)), "fix"),
    ),
)
