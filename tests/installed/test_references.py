"""tilescope's own references agree with ops that are right, and find the indices that lead out of a tensor."""

import importlib.util
import re
from functools import reduce
from pathlib import Path

import pytest
import torch

from engine.judge.cases import OpCall, Operand
from engine.judge.reference import NoAnswer
from engine.judge.references import attention
from engine.judge.references.table import own_reference

# In the form and the words of the library sweep's recipes.
RIGHT = """
x.rotary_embedding_llama :: t(1, 2, 64, 64), t(1, 1, 96, 64), t(1, 1, 96, 64), t()
x.rotary_embedding_llama :: two = sharded("height", 32, 64, 2); t(1, 2, 8, 64, memory=two), t(1, 2, 1, 64, memory=two),
  t(1, 2, 1, 64, memory=two), t(1, 1, 64, 32, memory=sharded("height", 32, 32, 2)), is_decode_mode=True
x.rotary_embedding_llama_fused_qk :: four = sharded("height", 32, 64, 4); t(1, 2, 8, 64, memory=sharded("height", 32,
  64, 2)), t(1, 2, 2, 64, memory=sharded("height", 32, 64, 2, first=2)), t(1, 4, 32, 64, memory=four), t(1, 4, 32, 64,
  memory=four), t(1, 1, 128, 32, memory=sharded("height", 32, 32, 4))
x.rotary_embedding :: t(1, 2, 40, 64), t(1, 1, 64, 64), t(1, 1, 64, 64)
update_cache :: t(4, 2, 64, 64), t(1, 2, 32, 64), 37, batch_offset=8
fill_cache :: t(3, 2, 96, 64), t(1, 2, 40, 64), 1
x.paged_fill_cache :: t(6, 2, 32, 64), t(1, 2, 64, 64), indices([[1, 0, 2], [5, 3, 4]]), batch_idx=1
x.paged_update_cache :: t(6, 2, 32, 64), t(1, 3, 2, 64, memory=sharded("height", 32, 64, 3)),
  update_idxs_tensor=indices([40, -1, 3]), page_table=indices([[1, 0], [2, 4], [5, 3]])
x.paged_fused_update_cache :: t(2, 2, 64, 64), t(1, 2, 2, 64, memory=sharded("height", 32, 64, 2)), t(2, 2, 64, 64),
  t(1, 2, 2, 64, memory=sharded("height", 32, 64, 2, first=2)), update_idxs=[3, 50]
x.nlp_create_qkv_heads :: t(2, 1, 40, 512), num_heads=4, num_kv_heads=2
x.nlp_create_qkv_heads :: t(1, 1, 32, 512, memory=sharded("width", 32, 256, 2)), num_heads=4, num_kv_heads=2,
  transpose_k_heads=False, memory_config=ttnn.L1_HEIGHT_SHARDED_MEMORY_CONFIG
x.nlp_create_qkv_heads_decode :: t(1, 1, 3, 512, memory=L1), num_heads=4, num_kv_heads=2,
  memory_config=ttnn.L1_HEIGHT_SHARDED_MEMORY_CONFIG
x.create_qkv_heads :: t(1, 1, 64, 256, memory=sharded("block", 64, 256)), num_heads=4, num_kv_heads=2,
  memory_config=ttnn.L1_HEIGHT_SHARDED_MEMORY_CONFIG
transformer.split_query_key_value_and_split_heads :: t(2, 64, 256), num_heads=4, num_kv_heads=2
x.nlp_concat_heads :: t(2, 3, 40, 64)
x.nlp_concat_heads_decode :: t(1, 3, 4, 64, memory=sharded("height", 32, 64, 3)), num_heads=4
transformer.scaled_dot_product_attention :: t(2, 4, 96, 64), t(2, 2, 96, 64), t(2, 2, 96, 64), sliding_window_size=40,
  attention_sink=t(1, 4, 1, 1, high=20), program_config=chunks()
transformer.scaled_dot_product_attention :: mask = torch.randn(2, 1, 64, 96).masked_fill(torch.rand(2, 1, 64, 96) < 0.3,
  -torch.inf); mask[:, :, 5] = -torch.inf; t(2, 4, 64, 32), t(2, 2, 96, 32), t(2, 2, 96, 32), attn_mask=tensor(mask),
  is_causal=False, scale=0.25, program_config=chunks()
transformer.chunked_scaled_dot_product_attention :: t(2, 4, 32, 64), t(16, 2, 32, 64), t(16, 2, 32, 64),
  indices(torch.randperm(16).view(2, 8)), 64, program_config=chunks()
transformer.joint_scaled_dot_product_attention :: *[t(1, 2, length, 32) for length in (64, 64, 64, 20, 20, 20)],
  joint_strategy="rear", program_config=chunks()
transformer.scaled_dot_product_attention_decode :: t(1, 2, 8, 64), t(2, 1, 128, 64), t(2, 1, 128, 64),
  cur_pos_tensor=indices([100, -1]), sliding_window_size=40, attention_sink=tensor(torch.nn.functional.pad(torch.rand(8,
  1) * 20, (0, 31))), program_config=chunks()
transformer.paged_scaled_dot_product_attention_decode :: t(1, 1, 8, 64), t(8, 2, 32, 64), t(8, 2, 32, 64), indices([[5,
  2, 7, -1]]), cur_pos_tensor=indices([70]), program_config=chunks()
conv1d :: input_tensor=rows(2, 20, 32), weight_tensor=host(64, 16, 3), bias_tensor=host(1, 1, 1, 64), device=device,
  in_channels=32, out_channels=64, batch_size=2, input_length=20, kernel_size=3, stride=2, padding=[2, 0], groups=2,
  return_output_dim=True
conv2d :: block = ttnn.create_sharded_memory_config((1, 1, 64, 64), ttnn.CoreGrid(y=2, x=2), ttnn.ShardStrategy.BLOCK);
  call = dict(input_tensor=t(1, 1, 64, 64, memory=block), device=device, in_channels=64, out_channels=64, batch_size=1,
  input_height=8, input_width=8, kernel_size=[3, 3], padding=[1, 1]); _, (weights, bias) = op(**call,
  weight_tensor=host(64, 64, 3, 3), bias_tensor=host(1, 1, 1, 64), return_weights_and_bias=True); **call,
  weight_tensor=weights, bias_tensor=bias
conv2d :: input_tensor=rows(1, 4, 4, 32), weight_tensor=host(32, 32, 3, 3), device=device, in_channels=32,
  out_channels=32, batch_size=1, input_height=4, input_width=4, kernel_size=[3, 3], groups=0
conv_transpose2d :: input_tensor=rows(1, 4, 3, 32), weight_tensor=host(32, 16, 3, 3), device=device, in_channels=32,
  out_channels=16, batch_size=1, input_height=4, input_width=3, kernel_size=[3, 3], groups=0
conv_transpose2d :: input_tensor=rows(2, 4, 3, 32), weight_tensor=host(32, 16, 3, 3), bias_tensor=host(1, 1, 1, 16),
  device=device, in_channels=32, out_channels=16, batch_size=2, input_height=4, input_width=3, kernel_size=[3, 3],
  stride=[2, 2], padding=[1, 1], output_padding=[1, 0]
x.conv3d :: config = ttnn.Conv3dConfig(C_in_block=32, C_out_block=32, compute_with_storage_grid_size=ttnn.CoreCoord(2,
  1)); weights = ttnn.experimental.prepare_conv3d_weights(weight_tensor=host(32, 64, 2, 1, 3), C_in_block=32,
  device=device); input_tensor=rows(1, 3, 2, 4, 64), weight_tensor=weights, bias_tensor=t(1, 32), config=config,
  dtype=bf16, output_channels=32, kernel_size=[2, 1, 3], padding=[0, 0, 1], device=device
max_pool2d :: rows(1, 1, 48, 32), 2, 6, 4, 32, [3, 3], [2, 2], [1, 1], [1, 1], return_indices=True
avg_pool2d :: rows(1, 1, 48, 32), 2, 6, 4, 32, [3, 3], [2, 2], [1, 1], True, False
upsample :: rows(2, 3, 4, 32), [2, 3]
rms_norm_post_all_gather :: x = t(1, 1, 64, 64); x, ttnn.rms_norm_pre_all_gather(x), weight=rows(1, 1, 2, 32)
typecast :: t(low=-300, high=300), i32
bitcast :: ints(low=0x3000, high=0x4000, dtype=u16), bf16
requantize :: ints(), 0.1, 2, 0.2, 1
embedding :: ints(2, 40, dtype=u32, layout=ROWS), rows(1, 1, 32, 64)
max :: t(2, 40, 64), dim=-1, scalar=-2.0
x.prefix_scan :: one = sharded("width", 64, 32); t(1, 1, 64, 32, low=0, high=1, memory=one), t(1, 1, 64, 32,
  memory=one), rows(1, 1, 1, 32, memory=sharded("width", 1, 32)), memory_config=one
moreh_adamw :: state = [t(), t(), t(), positive()]; *state, 0.1, step=3, param_out=state[0], exp_avg_out=state[2],
  exp_avg_sq_out=state[3]
plus_one :: indices([3, -1, 7]), skip_negative_entries=True
x.slice_write :: rows(1, 2, 4, 32), rows(2, 2, 16, 32), [1, 0, 8, 0], [2, 2, 16, 32], [1, 1, 2, 1]
moreh_clip_grad_norm :: [t(), t(1, 1, 40, 64)], 1.0
"""
UPDATE = 'x.paged_update_cache :: t(3, 2, 32, 64), t(1, 3, 2, 64, memory=sharded("height", 32, 64, 3)), '
DECODE = "transformer.paged_scaled_dot_product_attention_decode :: t(1, 1, 8, 64), *[t(8, 2, 32, 64) for _ in 'kv'], "
# Each is a call with a place for an index, and the last index that is in range.
INDEXED = [
    (UPDATE + "update_idxs_tensor=indices([{}, 5, -1])", 31),
    (UPDATE + "update_idxs_tensor=indices([40, 0, 0]), page_table=indices([[0, {}], [1, 0], [0, 1]])", 2),
    ("x.paged_fill_cache :: t(6, 2, 32, 64), t(1, 2, 64, 64), indices([[1, 0, 2], [4, {}, 3]]), batch_idx=1", 5),
    (DECODE + "indices([[5, 2, {}, -1]]), cur_pos_tensor=indices([70]), program_config=chunks()", 7),
    ("embedding :: indices([[1] * 39 + [{}]] * 2, u32), rows(1, 1, 32, 64)", 31),
]


@pytest.fixture
def call(ttnn, device, session):
    """Runs a recipe, and gives the recorded op."""
    path = Path(__file__).parents[2] / "benchmarks/library_sweep/inputs.py"
    inputs = importlib.util.module_from_spec(spec := importlib.util.spec_from_file_location("inputs", path))
    spec.loader.exec_module(inputs)
    inputs.device = lambda: device
    inputs.torch.manual_seed(0)

    def run(recipe):
        name, text = re.sub(r"^x\.", "experimental.", recipe).split(" :: ")
        *statements, arguments = text.split("; ")
        words = inputs.words() | {"op": reduce(getattr, name.split("."), ttnn)}
        exec("\n".join([*statements, f"op({arguments})"]), words)
        words.clear()
        return [op for op in session.recording.ops if op.name == name][-1]

    return run


def kinds_in(session):
    """The pools' kernels pack past the end of their output, which has nothing to do with their results."""
    findings = session.recording.findings
    return [one.kind for one in findings if one.is_error or not one.message.startswith("pack_untilize_dest writes")]


@pytest.mark.parametrize("recipe", re.sub(r"\n +", " ", RIGHT).strip().splitlines(), ids=lambda one: one.split()[0])
def test_a_right_result_agrees(call, session, recipe):
    op = call(recipe)
    assert (op.verdict, op.reason, kinds_in(session)) == ("agrees", "by torch", [])


@pytest.mark.parametrize(("recipe", "last"), INDEXED, ids=["position", "updated", "filled", "attended", "token"])
def test_an_index_is_a_finding_just_when_it_is_out_of_range(call, session, recipe, last):
    assert (call(recipe.format(last)).verdict, kinds_in(session)) == ("agrees", [])
    assert call(recipe.format(last + 1)).verdict == "differs"
    # A write that lands in the next tensor is found as it happens.
    assert {"out-of-bounds", "input-overwritten"} & {*kinds_in(session)}


def test_integers_that_saturate_in_a_cast_differ(call):
    assert call("typecast :: ints(high=65536, dtype=u32), u16").verdict == "agrees"
    assert call("typecast :: ints(low=65536, high=200000, dtype=u32), u16").verdict == "differs"


@pytest.mark.parametrize(
    ("golden", "is_used"),
    [
        (None, True),
        (lambda tensor, **_: ..., True),
        (lambda tensor, *, device, diagonal: ..., True),
        (lambda tensor, diagonal, **_: ..., False),
    ],
    ids=["missing", "ignores a keyword", "needs more", "serves"],
)
def test_a_fallback_gives_way_to_a_golden_function_that_serves(golden, is_used):
    made = OpCall("tril", print, (Operand(0),), {"diagonal": 1, "memory_config": "L1"})
    assert (own_reference(made, golden) is not None) == is_used


def test_a_keyword_that_no_reference_names_is_not_ignored():
    with pytest.raises(NoAnswer, match="`block_size`"):
        own_reference(OpCall("experimental.paged_update_cache", print, (Operand(0), Operand(1)), {"block_size": 64}))


@pytest.mark.parametrize("most_scores", [100, 3500, 1 << 21], ids=["some queries", "some heads", "all at once"])
def test_attention_is_the_same_however_it_is_cut_up(monkeypatch, most_scores):
    monkeypatch.setattr(attention, "_MOST_SCORES", most_scores)
    q, k, v, mask = (
        torch.randn(2, 6, 24, 8),
        torch.randn(2, 3, 32, 8),
        torch.randn(2, 3, 32, 4),
        torch.randn(2, 6, 24, 32),
    )
    got = attention._prefill(q, k, v, attn_mask=mask, is_causal=False).values
    torch.testing.assert_close(got, torch.nn.functional.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True))
