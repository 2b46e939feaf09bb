"""Which of a compute kernel's three threads make each call. All three run the same source, and each skips the rest."""

from engine.events.log import COMPUTE_PARTS, MATH, PACK, UNPACK

_BY_NAME = {
    (UNPACK,): ("cb_wait_front", "cb_pop_front"),
    (MATH,): ("tile_regs_acquire", "tile_regs_commit"),
    (PACK,): (
        *("cb_reserve_back", "cb_push_back", "tile_regs_wait", "tile_regs_release"),
        *("pack_tile", "pack_reconfig_data_format", "pack_reconfig_l1_acc"),
        *("pack_untilize_dest_init", "pack_untilize_dest", "pack_untilize_uninit"),
    ),
    (UNPACK, MATH): ("reconfig_data_format", "reconfig_data_format_srca", "reconfig_data_format_srcb"),
    (MATH, PACK): ("acquire_dst", "release_dst"),
    COMPUTE_PARTS: ("reduce_init", "reduce_uninit", "mm_init", "transpose_wh_init"),
    (): ("print", "integer_wraps"),
}
_BY_MODULE = {"sfpu": (MATH,), "sfpu_forms": (MATH,), "fpu": (UNPACK, MATH)}


def parts_of(name: str, module: str) -> frozenset[str]:
    """`module` is the one that defines the call."""
    named = (parts for parts, names in _BY_NAME.items() if name in names)
    return frozenset(next(named, _BY_MODULE.get(module.rpartition(".")[2], COMPUTE_PARTS)))
