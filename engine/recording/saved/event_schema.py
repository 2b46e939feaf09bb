"""What a file of format version 3 holds of each launch, beside `schema`. A rule only explains its stored results."""

from engine.effects import contractions, elementwise, moves, operands, packing
from engine.events import code, links, log, states, tables
from engine.hardware.addresses import DST_SLOTS
from engine.hardware.fpu import MathFidelity
from engine.program import ROLES
from engine.recording.saved.arrays import Array, Run, Table
from engine.recording.saved.composites import Columns, Either, ListOf, MapOf, Record, Shared, TupleOf
from engine.recording.saved.kinds import BOOLEAN, COUNT, NUMBER, TEXT, WHOLE, Integer, Maybe, OneOf
from engine.recording.saved.schema import CB, CB_INDEX, CORE, DTYPE, L1_OFFSET, LINE, MOST_CORES, POSITIVE

TILES = Integer(1, 1 << 12)
OPERAND = Record(operands.Operand, dtype=DTYPE, fraction_bits=COUNT, view=Maybe(OneOf(operands.VIEWS)))
_MATH = {"operands": TupleOf(OPERAND, 1, 8), "rounding": Maybe(TEXT)}
_ELEMENTWISE = _MATH | {"function": TEXT, "result": DTYPE}
_MATRIX_UNIT = {"fidelity": OneOf(MathFidelity), "wormhole": BOOLEAN}
_REDUCE = (
    _MATH | _MATRIX_UNIT | {"pool": OneOf(contractions.PoolType), "dim": OneOf(contractions.ReduceDim), "count": TILES}
)
RULE = Either(
    copy=Record(moves.Copy),
    store=Record(moves.Store),
    scalar_store=Record(moves.ScalarStore),
    increment=Record(moves.Increment),
    expire=Record(moves.Expire),
    fpu=Record(elementwise.Fpu, **_ELEMENTWISE, **_MATRIX_UNIT),
    linked=Record(links.Linked, result=DTYPE),
    sfpu=Record(elementwise.Sfpu, **_ELEMENTWISE, parameters=TupleOf(NUMBER)),
    reduce=Record(contractions.Reduce, **_REDUCE),
    dst_reduce=Record(contractions.DstReduce, **_REDUCE),
    matmul=Record(contractions.Matmul, **_MATH, rows=TILES, depth=TILES, columns=TILES, **_MATRIX_UNIT),
    pack=Record(
        packing.Pack,
        source=OPERAND,
        result=DTYPE,
        count=TILES,
        item_bytes=POSITIVE,
        arrangement=Maybe(OneOf(("tilize", "untilize"))),
        mask=Maybe(OneOf(contractions.ReduceDim)),
        precise=BOOLEAN,
        accumulates=BOOLEAN,
    ),
)
THREAD = Record(
    log.Thread,
    core=CORE,
    role=OneOf(ROLES),
    name=TEXT,
    home=LINE,
    runtime_args=ListOf(WHOLE),
    constants=Shared("constants", MapOf(TEXT, TEXT), id),
    part=OneOf(("", *log.COMPUTE_PARTS)),
    by_user=BOOLEAN,
    finished=BOOLEAN,
    unfinished_call=Integer(tables.NONE, 1 << 31),
    program=COUNT,
    held_to_harm=BOOLEAN,
    uses_firmware_memory=BOOLEAN,
    is_mux=BOOLEAN,
)
CORE_SETUP = Record(
    log.Core,
    cbs=MapOf(CB_INDEX, CB),
    dst_capacity=Integer(0, DST_SLOTS),
    semaphores=MapOf(COUNT, L1_OFFSET),
    dst_bits=Integer(0, 32),
)
DST_STATE = Record(
    states.DstState,
    sections=TupleOf(Integer(0, DST_SLOTS - 1), most=DST_SLOTS),
    computing=BOOLEAN,
    packing=BOOLEAN,
    formats=TupleOf(Maybe(DTYPE), DST_SLOTS, DST_SLOTS),
)
FORM = OneOf(code.Form)
PARAMETER = Record(code.Parameter, name=TEXT, form=FORM, text=TEXT)
SITE = Record(code.Site, name=TEXT, line=LINE, parameters=TupleOf(Shared("parameters", PARAMETER)), rounds=POSITIVE)
VARIABLE = Record(code.Variable, name=TEXT, form=FORM, offset=Integer(-(1 << 32), 1 << 32), size=L1_OFFSET, text=TEXT)
SCOPE = Record(code.Scope, function=TEXT, line=LINE, variables=TupleOf(Shared("variables", VARIABLE)))
EVENTS = Record(
    log.Events,
    steps=COUNT,
    cores=MapOf(CORE, Shared("cores", CORE_SETUP, id), MOST_CORES),
    threads=Columns(THREAD, most=5 * MOST_CORES),
    sites=ListOf(SITE),
    calls=Table("calls", tables.CALL),
    words=Array(1, "<i8"),
    word_bits=Integer(1, 64),
    actions=Table("actions", tables.ACTION),
    keys=ListOf(TEXT),
    values=ListOf(Either(setting=(str, TEXT), dst=DST_STATE)),
    changes=Table("changes", tables.CHANGE),
    rules=ListOf(RULE),
    writes=Table("writes", tables.WRITE),
    sources=Table("sources", tables.SOURCE),
    results=Run(),
    links=Table("links", tables.LINK),
    scopes=ListOf(SCOPE),
    frames=Table("frames", tables.FRAME),
    locals=Table("locals", tables.LOCAL),
    indices=Table("indices", tables.INDEX),
    work=Table("work", tables.WORK),
)
COLUMNS = {table.name: table.columns for table in EVENTS.fields.values() if isinstance(table, Table)}
