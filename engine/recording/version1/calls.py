"""The parameters of version 1's kernel calls, whose files hold only the arguments."""

import ast
import inspect
from enum import Enum
from functools import cache

from engine.events.code import Form, Parameter
from engine.hardware.formats import INT32
from engine.recording.lockstep import Declared
from engine.recording.version1.contractions import PoolType, ReduceDim

SrcOrder = Enum("SrcOrder", "Regular Reverse")
BroadcastType = Enum("BroadcastType", "NONE ROW COL SCALAR")

_ADDRESSES = ("l1", "address", "source", "target")
_MEMBERS = {m.name: m for m in (SrcOrder.Regular, BroadcastType.NONE, PoolType.SUM, ReduceDim.REDUCE_ROW, INT32)}
# Parameters, and the calls that have them.
_NAMED = {
    "cb:cb pages": "cb_reserve_back cb_push_back cb_wait_front cb_pop_front",
    "a:cb b:cb out:cb=None src_order=Regular": "compute_kernel_hw_startup binary_op_init_common",
    "a:cb out:cb=16": "unary_op_init_common init_sfpu transpose_wh_init",
    "a:cb b:cb old_b:cb=None new_b:cb=None": "reconfig_data_format",
    "cb:cb new:cb=None": "reconfig_data_format_srca reconfig_data_format_srcb pack_reconfig_data_format",
    "": (
        "tile_regs_acquire tile_regs_commit tile_regs_wait tile_regs_release acquire_dst release_dst "
        "reduce_uninit noc_async_full_barrier "
    ),
    "a:cb=None": "copy_init copy_tile_init copy_tile_to_dst_init_short",
    "old:cb new:cb": "copy_tile_to_dst_init_short_with_dt",
    "a:cb tile dst": "copy_tile transpose_tile transpose_wh_tile",
    "a:cb": "transpose_init transpose_wh_init_short untilize_init untilize_uninit",
    "a:cb out:cb=None bcast=NONE": "unary_bcast_init",
    "a:cb tile dst bcast=NONE": "unary_bcast",
    "a:cb b:cb i j dst": (
        "add_tiles add_tiles_bcast_rows add_tiles_bcast_cols add_tiles_bcast_scalar sub_tiles "
        "sub_tiles_bcast_rows sub_tiles_bcast_cols sub_tiles_bcast_scalar mul_tiles mul_tiles_bcast_rows "
        "mul_tiles_bcast_cols mul_tiles_bcast_scalar "
    ),
    "a:cb b:cb i j dst bcast=NONE": "add_tiles_bcast sub_tiles_bcast mul_tiles_bcast",
    "a:cb scaler:cb out:cb pool=SUM dim=REDUCE_ROW": "reduce_init",
    "a:cb scaler:cb i j dst pool=None dim=None": "reduce_tile",
    "a:cb b:cb transpose=False": "matmul_init mm_init_short",
    "a:cb b:cb out:cb=16 transpose=False": "mm_init",
    "a:cb b:cb transpose=False ct=1 rt=1 kt=1": "matmul_block_init mm_block_init_short",
    "a:cb b:cb i j dst transpose ct rt kt": "matmul_block",
    "a:cb b:cb i j dst transpose=False": "matmul_tiles",
    "source l1 size noc=0": "noc_async_read noc_async_read_one_packet",
    "l1 target size noc=0": "noc_async_write noc_async_write_one_packet",
    "page accessor l1 offset=0 noc=0": "noc_async_read_page noc_async_read_tile",
    "page accessor l1 size=0 offset=0 noc=0": "noc_async_write_page noc_async_write_tile",
    "noc=0": "noc_async_read_barrier noc_async_write_barrier noc_async_writes_flushed noc_async_atomic_barrier",
    "l1 target size num_dests linked=False noc=0": "noc_async_write_multicast noc_async_write_multicast_loopback_src",
    "address width=4": "l1_load",
    "address value width=4": "l1_store",
    "address size value width=4": "l1_fill",
    "target source size": "l1_memmove",
    "text": "print",
    "message": "raise",
    "dst out:cb index=0 out_of_order_output=False": "pack_tile",
    "enabled": "pack_reconfig_l1_acc",
    "a:cb tiles out:cb": "tilize_init tilize_block untilize_block",
    "a:cb out:cb=None": "tilize_uninit",
    "out:cb block_ct_dim=8 full_ct_dim=0": "pack_untilize_dest_init",
    "out:cb block_index=0": "pack_untilize_dest",
    "a:cb out:cb block_ct_dim=8 full_ct_dim=0": "pack_untilize_init",
    "a:cb rows out:cb block_index=0 block_ct_dim=0 full_ct_dim=0": "pack_untilize_block",
    "out": "pack_untilize_uninit",
    "address value": "noc_semaphore_set noc_semaphore_wait noc_semaphore_wait_min",
    "target amount noc=0": "noc_semaphore_inc",
    "address target num_dests linked=False noc=0": (
        "noc_semaphore_set_multicast noc_semaphore_set_multicast_loopback_src"
    ),
    "dst decimals=0": "round_tile",
    "dst negative_slope=0.01": "leaky_relu_tile",
    "dst alpha=1.0": "elu_tile celu_tile",
    "dst beta=1.0 threshold=20.0": "softplus_tile",
    "dst min_val=-1.0 max_val=1.0": "hardtanh_tile",
    "dst lambd=0.5": "hardshrink_tile softshrink_tile",
    "dst threshold value": "threshold_tile",
    "dst value": "heaviside_tile fill_tile",
    "dst min max": "clamp_tile",
    "dst exponent": "power_tile",
    "dst nan=0.0 posinf=3.3895313892515355e+38 neginf=-3.3895313892515355e+38": "nan_to_num_tile",
    "predicate if_true if_false dst": "where_tile",
    "dst mask value=0.0": "mask_tile",
    "dst pool dim": "sfpu_reduce_tile",
    "dst value dtype=INT32": "fill_tile_int",
    "dst out_dtype": "typecast_tile",
    "seed=0": "dropout_kernel_init",
    "dst probability scale": "dropout_tile",
}
# The families of calls that are not named above, by how their names end.
_FAMILIES = {
    "_tile_init": "fast_and_approx=False",
    "_init": "a:cb b:cb acc_to_dest=False",
    "_init_short": "a:cb b:cb acc_to_dest=False",
    "_binary_tile": "a b dst",
    "_unary_tile": "dst scalar",
    "_tile": "dst",
}


@cache
def declared(call: str) -> list[Declared]:
    signatures = [signature for signature, calls in _NAMED.items() if call in calls.split()]
    signatures += [signature for ending, signature in _FAMILIES.items() if call.endswith(ending)]
    return [_declared(parameter) for parameter in signatures[0].split()]


def _declared(parameter: str) -> Declared:
    head, _, default = parameter.partition("=")
    name, _, kind = head.partition(":")
    form = Form.CB if kind else Form.ADDRESS if name in _ADDRESSES else Form.SIGNED
    value = (_MEMBERS.get(default) or ast.literal_eval(default)) if default else inspect.Parameter.empty
    return Parameter(name, form), value
