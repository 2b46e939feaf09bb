"""The calls of Python kernels have the names and arguments of the installed wheel's headers."""

import re

import pytest
from headers import declared_functions

import engine.kernel  # noqa: F401  (Importing it fills the table.)
from engine.machine.python.table import CALLS

# The headers' names for what the table calls one thing.
SAME = {
    "cb": r"cb|a|b|out|old|new|old_b|new_b|scaler|cbid|operand|[io]cb\d?|icb_scaler|\w*_(cb_?id|operand)",
    "count": r"pages|tiles|ntiles|num_pages|block",
    "tile": r"tile|i|j|index|itile\w*|in\d?_tile_index|output_tile_index",
    "slot": r"dst|mask|predicate|if_true|if_false|[io]dst\w*|dst_tile_index|ifrom_dst",
    "l1": r"l1|address|\w+_local_l1_addr|sem_addr",
    "remote": r"source|target|addr|\w+_noc_addr\w*",
    "page": r"page|id",
    "accessor": r"accessor|addrgen",
    "noc": r"noc|noc_idx?",
    "value": r"val(ue)?|amount|incr|scalar|param\d|enabled|l1_acc_en|exponent|(negative_)?slope|lambd|(min|max)(_val)?",
    "scale": r"scale|scale_factor",
    "low": r"low|from",
    "rows": r"rows|rt|rt_dim|block_rt_dim",
    "columns": r"ct|ct_dim",
    "depth": r"kt|kt_dim",
    "block": r"block_index|block_c_index",
    "pool": r"pool|reduce_type",
    "dim": r"dim|reduce_dim",
    "bcast": r"bcast|bcast_type|tBcastDim",
    "dtype": r"dtype|out_dtype|OUT_DTYPE|DATA_FORMAT",
}
# Where the header's name says too little, or another thing.
MEANINGS = {
    "elu_tile": ["slot", "value"],
    "threshold_tile": ["slot", "value", "value"],
    "untilize_block": ["cb", "full_ct_dim", "cb"],
}
# Earlier releases of ttnn had these, and kernels that were ported from them go on working.
OLDER_NAMES = r"binary_op_init_common|transpose_wh_\w+|mm_\w+|\w+_tiles_init|\w+_init_short"
OLDER_ARGUMENTS = {
    "fast_and_approx": r"\w+_init",
    "acc_to_dest": r"\w+_init",
    "transpose": "matmul_tiles",
    "out": "unary_bcast_init",
}
# Plain C++, and what ttnn composes from several calls.
OUR_OWN = (
    r"l1_\w+|mask_value_tile|sfpu_reduce_tile(_init)?|(floor|ceil|trunc|frac|round|bitwise_\w+)_tile_init"
    r"|(log2|log10|deg2rad|rad2deg|relu6|log_sigmoid|hardswish|nan_to_num)_tile(_init)?"
    r"|(max|min|hypot|squared_difference|logical_\w+)_binary_tile(_init)?|(?!add|sub|rsub|mul|div)\w+_unary_tile"
)


def meaning(name):
    return next((same for same, pattern in SAME.items() if re.fullmatch(pattern, name)), name)


def differences(name, parameters, overload):
    """Ours are the header's in order, short of some that have defaults, and then its template arguments."""
    theirs = [meaning(parameter.name) for parameter in overload.parameters]
    ours = MEANINGS.get(name) or [meaning(parameter.name) for parameter in parameters]
    if name.endswith("_binary_tile") or name.startswith("binary_m"):
        ours = ["slot" if kind == "cb" else kind for kind in ours]
    shared = next(
        (n for n, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), min(len(ours), len(theirs))
    )
    yield from (f"lacks {parameter.name}" for parameter in overload.parameters[shared:] if not parameter.default)
    templates = {meaning(parameter.name): parameter for parameter in overload.template}
    for parameter in parameters[shared:]:
        template = templates.get(meaning(parameter.name))
        is_older = re.fullmatch(OLDER_ARGUMENTS.get(parameter.name, ""), name)
        if not (template or is_older):
            yield f"has {parameter.name} too"
        elif not is_older and template.default == {True: "false", False: "true"}.get(parameter.default):
            yield f"has another default for {parameter.name}"


@pytest.fixture(scope="module")
def declared():
    return declared_functions()


def test_every_name_is_in_the_headers_or_is_known_not_to_be(declared):
    names = [name for name, entry in CALLS.items() if entry.roles]
    assert [name for name in names if name not in declared and not re.fullmatch(f"{OLDER_NAMES}|{OUR_OWN}", name)] == []
    assert sum(name in declared for name in names) > 250


def test_every_call_takes_the_arguments_of_one_of_its_overloads(declared):
    found = {}
    for name, entry in CALLS.items():
        if entry.roles and name in declared:
            closest = min((list(differences(name, entry.parameters, overload)) for overload in declared[name]), key=len)
            found |= {name: closest} if closest else {}
    assert found == {}
