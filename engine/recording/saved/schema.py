"""What a file of format version 3 holds, field by field. `event_schema` goes on with each launch's events.

To add a field, give it a default in its class and a line here: older files then open with that default. To rename or
remove a field, or change its meaning or an empty default, raise the version and write a migration.
"""

from typing import NamedTuple

import numpy as np

from engine import limits
from engine.events import states
from engine.hardware.addresses import DST_BASE, MOST_CHIPS, NODE_COUNT, OFFSET_MASK
from engine.hardware.cards import CARDS
from engine.hardware.chips import CHIPS, Chip
from engine.hardware.cores import CoreCoord, CoreRange, CoreRangeSet
from engine.hardware.formats import DataType
from engine.placement import allocator, config
from engine.placement.pages import PageMap
from engine.placement.spec import TensorSpec
from engine.recording import agreement, findings, launches, model, script
from engine.recording.footprints import Footprint, Patch
from engine.recording.saved.arrays import Array
from engine.recording.saved.composites import Coordinates, Either, ListOf, MapOf, OnChip, Record, Row, Shared, TupleOf
from engine.recording.saved.kinds import BOOLEAN, COUNT, MESSAGE, NUMBER, PATH, TEXT, WHOLE, Integer, Maybe, OneOf
from engine.recording.snapshots import Snapshot
from engine.recording.source_text import Edit

MOST_CORES = 256 * MOST_CHIPS
SIZE, POSITIVE = Integer(0, limits.MAX_TENSOR_BYTES), Integer(1, limits.MAX_TENSOR_BYTES)
L1_OFFSET, OFFSET = Integer(0, DST_BASE), Integer(0, OFFSET_MASK)
OP_NUMBER = Integer(-1, 1 << 40)  # -1 is an op before the recording.
COORDINATE, CB_INDEX = Integer(0, 62), Integer(0, 127)
DTYPE = OneOf(DataType)
SHAPE = TupleOf(SIZE, most=limits.MAX_RANK)
NODES = Shared("nodes", TupleOf(Integer(0, MOST_CHIPS * NODE_COUNT - 1), 1, MOST_CORES))
CHIP_NUMBER = Integer(0, MOST_CHIPS - 1)
GRID_PLACE = Coordinates(CoreCoord, x=COORDINATE, y=COORDINATE)
CORE = OnChip(GRID_PLACE, CHIP_NUMBER)
LINE = Shared("lines", Row(allocator.Line, file=PATH, number=COUNT))

# Tensors.

CHIP = Record(
    Chip,
    name=OneOf(CHIPS),
    grid=GRID_PLACE,
    l1_size=Integer(1 << 16, DST_BASE),
    l1_base=L1_OFFSET,
    dram_banks=Integer(1, 64),
    dram_size=Integer(1 << 24, OFFSET_MASK),
    dram_base=OFFSET,
    dram_alignment=Integer(1, 1 << 12),
    cb_count=Integer(1, 128),
    noc_columns=TupleOf(COORDINATE, 1, 63),
    noc_first_row=COORDINATE,
    packer_per_face=BOOLEAN,
    count=Integer(1, MOST_CHIPS),
    card=OneOf(("", *CARDS)),
)
SHARD_SPEC = Record(
    config.ShardSpec,
    lambda grid, extent, orientation: config.ShardSpec(grid, extent, orientation),
    grid=Record(CoreRangeSet, rectangles=TupleOf(Record(CoreRange, start=GRID_PLACE, end=GRID_PLACE), 1, MOST_CORES)),
    extent=TupleOf(POSITIVE, 2, 2),
    orientation=OneOf(config.ShardOrientation),
)
MEMORY_CONFIG = Record(
    config.MemoryConfig,
    memory_layout=OneOf(config.TensorMemoryLayout),
    buffer_type=OneOf(config.BufferType),
    shard_spec=Maybe(SHARD_SPEC),
)
TENSOR_SPEC = Record(
    TensorSpec, shape=SHAPE, dtype=DTYPE, layout=OneOf(config.Layout), memory=MEMORY_CONFIG, padded_to=Maybe(SHAPE)
)
PAGE_MAP = Record(
    PageMap, in_dram=BOOLEAN, pitch=POSITIVE, nodes=NODES, shard=Maybe(TupleOf(POSITIVE, 2, 2)), columns=POSITIVE
)
ALLOCATION = Shared(
    "allocations", Record(allocator.Event, op=OP_NUMBER, launch=COUNT, line=LINE, callers=TupleOf(LINE))
)
_BUFFER = Record(
    allocator.Buffer,
    label=MESSAGE,
    pages=Shared("page maps", PAGE_MAP),
    page_count=SIZE,
    page_bytes=POSITIVE,
    address=OFFSET,
    size=OFFSET,
    allocated=ALLOCATION,
    freed=Maybe(ALLOCATION),
)
BUFFER = Shared("buffers", _BUFFER)
FLAGS = Array(2, "|b1")
_SNAPSHOT = Record(
    Snapshot,
    spec=Shared("specs", TENSOR_SPEC),
    buffer=Maybe(BUFFER),
    pages=Maybe(Shared("contents", Array(2, "|u1"), id)),
    data_op=OP_NUMBER,
    padding_op=OP_NUMBER,
    unset=Either(all=(bool, BOOLEAN), each=(np.ndarray, Shared("flags", FLAGS, id))),
    shard=Maybe(CHIP_NUMBER),
)
SNAPSHOTS = ListOf(Shared("snapshots", _SNAPSHOT))
_CB = Record(
    states.CircularBuffer,
    index=CB_INDEX,
    name=TEXT,
    dtype=DTYPE,
    page_size=POSITIVE,
    size=POSITIVE,
    address=OFFSET,
    aliased=BOOLEAN,
    row_width=L1_OFFSET,
    tile=TupleOf(Integer(1, 32), 2, 2),
    foreign_format=TEXT,
)
CB = Shared("cbs", _CB)

# The run.

WAIT = Record(launches.Wait, thread=COUNT, resource=TEXT, ledger=TEXT, on=TupleOf(COUNT), is_root=BOOLEAN)
LAUNCH = Record(
    launches.Launch,
    name=TEXT,
    op=COUNT,
    first_step=COUNT,
    inputs=SNAPSHOTS,
    outputs=SNAPSHOTS,
    waits=ListOf(WAIT),
    steps=COUNT,
    by_user=BOOLEAN,
    checked=BOOLEAN,
)
LOOP_ROUND = Record(script.LoopRound, line=COUNT, number=COUNT, values=TEXT)
SCRIPT_FRAME = Record(script.ScriptFrame, function=TEXT, line=LINE, first_op=COUNT, loops=TupleOf(LOOP_ROUND))
GOLDEN = Record(
    model.Golden,
    exact=BOOLEAN,
    values=Maybe(Array(2)),
    wrong=Maybe(FLAGS),
    source=TEXT,
)
ERROR_SHARE = Maybe(NUMBER)
AGREEMENT = Record(
    agreement.Agreement,
    error=ERROR_SHARE,
    own=ERROR_SHARE,
    reference=Maybe(Row(agreement.TorchCall, name=TEXT, line=LINE)),
    departed=BOOLEAN,
)
COMPARISON = Record(
    agreement.ModelComparison,
    watched=COUNT,
    first=Maybe(COUNT),
    agreed=TupleOf(COUNT),
    what=MESSAGE,
    unmatched=TupleOf(COUNT),
)
PART = Record(
    model.Part,
    chip=CHIP_NUMBER,
    place=TupleOf(CHIP_NUMBER, 2, 2),
    inputs=SNAPSHOTS,
    outputs=SNAPSHOTS,
    golden=Maybe(GOLDEN),
    verdict=Maybe(OneOf(model.VERDICTS)),
    reason=MESSAGE,
)
OP = Record(
    model.Op,
    index=COUNT,
    name=TEXT,
    line=LINE,
    arguments=MESSAGE,
    inputs=SNAPSHOTS,
    outputs=SNAPSHOTS,
    launches=ListOf(LAUNCH),
    last_step=COUNT,
    golden=Maybe(GOLDEN),
    verdict=Maybe(OneOf(model.VERDICTS)),
    reason=MESSAGE,
    error=Maybe(MESSAGE),
    refused_cbs=ListOf(CB),
    faulty=BOOLEAN,
    dropped=BOOLEAN,
    stack=TupleOf(Shared("script frames", SCRIPT_FRAME)),
    call=TupleOf(TupleOf(MESSAGE, 2, 2)),
    variable=TEXT,
    agreement=Maybe(AGREEMENT),
    parts=TupleOf(PART, most=MOST_CHIPS),
    chip=CHIP_NUMBER,
)
FINDING = Record(
    findings.Finding,
    kind=TEXT,
    severity=OneOf((findings.ERROR, findings.WARNING)),
    what=MESSAGE,
    advice=MESSAGE,
    op=Maybe(COUNT),
    step=COUNT,
    file=PATH,
    line=COUNT,
    core=Maybe(CORE),
    cb=Maybe(CB_INDEX),
    index=Maybe(SHAPE),
    repeats=COUNT,
    kernel_file=Maybe(PATH),
    kernel_line=Maybe(COUNT),
    other_step=Maybe(COUNT),
    chip=CHIP_NUMBER,
)
RECORDING = Record(
    model.Recording,
    chip=CHIP,
    title=MESSAGE,
    ttnn=TEXT,
    has_unlisted_tensors=BOOLEAN,
    scenario=Maybe(Row(None, id=TEXT, variant=TEXT)),
    schedule=Maybe(WHOLE),
    with_bug=Maybe(TEXT),
    ops=ListOf(OP),
    buffers=ListOf(BUFFER),
    findings=ListOf(FINDING),
    sources=MapOf(PATH, TEXT),
    edits=ListOf(Row(Edit, op=COUNT, file=PATH, text=TEXT)),
    output=TEXT,
    failure=Maybe(MESSAGE),
    status=WHOLE,
    notes=ListOf(MESSAGE),
    comparison=Maybe(COMPARISON),
)


class StoredLaunch(NamedTuple):
    """Its events take the bytes from `start` to `end`, and the last of those, from `document` on, are their JSON."""

    start: int
    document: int
    end: int
    footprint: Footprint


class Contents(NamedTuple):
    recording: model.Recording
    launches: list[StoredLaunch]  # In the order of the ops' launches.


_SPANS = TupleOf(Row(None, start=OFFSET, end=COUNT), most=64)
_FOOTPRINT = TupleOf(Row(Patch, nodes=NODES, spans=_SPANS), most=2)
STORED_LAUNCH = Row(StoredLaunch, start=COUNT, document=COUNT, end=COUNT, footprint=_FOOTPRINT)
CONTENTS = Record(Contents, recording=RECORDING, launches=ListOf(STORED_LAUNCH))
