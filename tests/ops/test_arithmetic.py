"""Arithmetic agrees with torch, whatever the padding holds."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from tensors import FLOATS, ROWS, TILE, assert_close, clean_run, recipes, shapes, values_of

from engine import ttnn
from engine.hardware import sfpu

PLAIN = FLOATS[:2]
DRAM = {"memory_config": ttnn.DRAM_MEMORY_CONFIG}
UNARY = {"exp": torch.exp, "gelu": F.gelu, "neg": torch.neg, "tanh": torch.tanh, "relu": torch.relu, "silu": F.silu}
BINARY = {"add": torch.add, "sub": torch.sub, "mul": torch.mul, "div": torch.div, "gt": torch.gt, "eq": torch.eq}


@given(st.data(), recipes(most=8), st.sampled_from(sorted(UNARY)))
def test_unary(data, recipe, name):
    with clean_run(data) as device:
        x, values = recipe.make(device)
        result = getattr(ttnn, name)(x)
        assert (result.dtype, result.layout, result.memory_config()) == (x.dtype, x.layout, x.memory_config())
        assert_close(result, UNARY[name](values), 0.005, scale=8 if name == "exp" else 2)
        assert_close(ttnn.clamp(x, -0.5, 0.25), values.clamp(-0.5, 0.25), scale=1)


@pytest.mark.parametrize("dtype", PLAIN)
def test_every_function_of_the_tables_agrees_with_torch(session, device, dtype):
    special = torch.tensor([0, 1, -1, 0.5, 2.5, 1e-3, -20, 30, 100, -100, 1e10, torch.inf, -torch.inf])
    values = torch.cat([special, torch.linspace(-4, 4, 1011)]).reshape(32, 32)
    x, y = (ttnn.from_torch(v, dtype, layout=TILE, device=device) for v in (values, values.T.flip(0) / 3))
    for name, function in sfpu.UNARY.items():
        required = [0.5 + n for n, default in enumerate(function.parameters.values()) if default is None]
        getattr(ttnn, "pow" if name == "power" else name)(x, *required)
    for name in sfpu.BINARY.keys() - {"bitwise_and", "bitwise_or", "bitwise_xor"}:
        getattr(ttnn, name)(x, y)
        getattr(ttnn, name)(x, 1.7)
    assert all(op.golden is not None for op in session.recording.ops[2:])
    assert [(session.recording.ops[f.op].name, f.message) for f in session.recording.findings] == []


def _broadcastable(data, shape):
    kept = shape[data.draw(st.integers(0, len(shape))) :]
    return tuple(data.draw(st.sampled_from([size, size, 1])) for size in kept)


@given(st.data(), shapes(), st.sampled_from(sorted(BINARY)))
def test_binary(data, shape, name):
    with clean_run(data) as device:
        a, left = data.draw(recipes(_broadcastable(data, shape), PLAIN)).make(device)
        b, right = data.draw(recipes(_broadcastable(data, shape))).make(device, 0.5, 2)
        result = getattr(ttnn, name)(a, b)
        assert result.dtype is a.dtype
        assert_close(result, BINARY[name](left, right).float(), 0.01, scale=4)
        assert_close(1.5 - a * 2, 1.5 - left * 2, 0.01, scale=6)


@given(st.data(), shapes(), st.sampled_from(["add", "multiply", "maximum", "bitwise_xor", "lt", "subtract"]))
def test_integers_are_exact(data, shape, name):
    with clean_run(data) as device:
        (a, left), (b, right) = (
            data.draw(recipes(_broadcastable(data, shape), [ttnn.int32])).make(device) for _ in "ab"
        )
        assert_close(getattr(ttnn, name)(a * 70001 - 3, b), getattr(torch, name)(left * 70001 - 3, right).long())
        for reduction, reference in ((ttnn.sum, torch.sum), (ttnn.min, torch.min)):
            assert_close(reduction(a, **DRAM), reference(left))


@given(st.data(), shapes())
def test_where(data, shape):
    with clean_run(data) as device:
        dtype = data.draw(st.sampled_from(PLAIN))
        (p, condition), (a, left), (b, right) = (
            data.draw(recipes(_broadcastable(data, shape), [dtype], [TILE])).make(device) for _ in "pab"
        )
        assert_close(ttnn.where(ttnn.gtz(p), a, b), torch.where(condition > 0, left, right))
        assert_close(ttnn.where(ttnn.gtz(p), 2.0, b), torch.where(condition > 0, 2.0, right))


@given(st.data(), recipes(least=1), st.sampled_from(["sum", "mean", "max", "min", "var", "std"]), st.booleans())
def test_reductions(data, recipe, name, keepdim):
    with clean_run(data) as device:
        x, values = recipe.make(device, -3, -1)
        dims = data.draw(st.lists(st.integers(0, values.dim() - 1), min_size=1, unique=True))
        options = {"correction": False} if name in ("var", "std") else {}
        wanted = getattr(torch, {"max": "amax", "min": "amin"}.get(name, name))(
            values, dims, keepdim=keepdim, **dict.fromkeys(options, 0)
        )
        tolerance = 0 if name in ("max", "min") else 0.01
        assert_close(getattr(ttnn, name)(x, dims, keepdim, **options), wanted, tolerance, scale=1 if options else None)


@given(st.data(), recipes(least=1, dtypes=(*PLAIN, ttnn.int32)))
def test_argmax(data, recipe):
    with clean_run(data) as device:
        x, values = recipe.make(device)
        dim = data.draw(st.none() | st.integers(-values.dim(), -1))
        x = ttnn.to_memory_config(x, ttnn.DRAM_MEMORY_CONFIG)
        x = ttnn.to_layout(x, ROWS) if dim is None or x.dtype.is_integer else x
        assert_close(ttnn.argmax(x, dim, **DRAM), values.argmax(dim))


@given(st.data(), recipes(least=1, layouts=[TILE]), st.booleans())
def test_softmax(data, recipe, stable):
    with clean_run(data) as device:
        x, values = recipe.make(device, -4, 4)
        x = ttnn.to_memory_config(x, ttnn.L1_MEMORY_CONFIG) if recipe.memory.splits_rows else x
        dim = data.draw(st.integers(-values.dim(), -1))
        assert_close(ttnn.softmax(x, dim, numeric_stable=stable), values.softmax(dim), 0.02)
        if len(x.shape) == 4:
            ttnn.softmax_in_place(x)
            assert_close(x, values.softmax(-1), 0.02)


@given(st.data(), recipes(least=1, layouts=[TILE]), st.booleans(), st.booleans())
def test_norms(data, recipe, centre, affine):
    with clean_run(data) as device:
        x, values = recipe.make(device, 0, 3)
        x = x if recipe.memory.splits_rows else ttnn.to_memory_config(x, ttnn.L1_MEMORY_CONFIG)
        (weight, gamma), (bias, beta) = (
            data.draw(recipes(recipe.shape[-1:], PLAIN, [TILE])).make(device) for _ in "wb"
        )
        wanted = (
            F.layer_norm(values, recipe.shape[-1:], eps=1e-2)
            if centre
            else values * (values.square().mean(-1, True) + 1e-2).rsqrt()
        )
        options = {"weight": weight, "bias": bias} if affine else {}
        result = (ttnn.layer_norm if centre else ttnn.rms_norm)(x, epsilon=1e-2, **options)
        assert_close(result, wanted * gamma + beta if affine else wanted, 0.02, scale=4)


def test_lines_too_long_for_l1(session, device):
    values = torch.randn(3, 9001, generator=torch.Generator().manual_seed(0)).bfloat16().float()
    x = ttnn.from_torch(values, ttnn.bfloat16, layout=TILE, device=device, pad_value=9)
    assert_close(ttnn.softmax(x), values.softmax(-1), 0.01)
    assert_close(ttnn.layer_norm(x, residual_input_tensor=x), F.layer_norm(values, (9001,)), 0.01)
    assert_close(ttnn.max(x, -1), values.amax(-1))
    assert session.recording.findings == []


@given(st.data(), shapes(1, 4), shapes(1, 1), st.sampled_from([None, None, (2, 1), (3, 2), (8, 8)]))
def test_matmul(data, shape, columns, grid):
    with clean_run(data) as device:
        batch = data.draw(st.sampled_from([(), shape[:-2]]))
        a, left = data.draw(recipes(shape, PLAIN, [TILE])).make(device)
        b, right = data.draw(recipes((*batch, shape[-1], *columns), layouts=[TILE])).make(device)
        bias, shift = data.draw(recipes(columns, PLAIN, [TILE])).make(device)
        a, b = (ttnn.to_memory_config(side, ttnn.DRAM_MEMORY_CONFIG) for side in (a, b))
        scale, cores = (left.abs() @ right.abs()).max().item() + 2, grid and ttnn.CoreGrid(x=grid[0], y=grid[1])
        assert_close(ttnn.matmul(a, b, core_grid=cores), left @ right, 0.08 if grid else 0.02, scale)
        assert_close(
            ttnn.linear(a, ttnn.transpose(b, -1, -2), transpose_b=True, bias=bias, activation="relu"),
            (left @ right + shift).relu(),
            0.02,
            scale,
        )


def test_the_multicast_matmul_uses_semaphores(session, device):
    a, b = (ttnn.ones(shape, layout=TILE, device=device) for shape in ((256, 64), (64, 96)))
    config = ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
        compute_with_storage_grid_size=(4, 2),
        in0_block_w=1,
        out_subblock_h=1,
        out_subblock_w=1,
        per_core_M=4,
        per_core_N=1,
        transpose_mcast=False,
    )
    assert (values_of(ttnn.matmul(a, b, program_config=config)) == 64).all()
    calls = {site.name for site in session.recording.ops[2].launches[0].events.sites}
    assert {"noc_async_write_multicast", "noc_semaphore_inc", "noc_semaphore_wait"} <= calls


def test_extreme_values_raise_no_false_alarm(session, device):
    values = torch.randn(5, 40, generator=torch.Generator().manual_seed(0))
    for dtype in PLAIN:
        x, logs = (ttnn.from_torch(v, dtype, layout=TILE, device=device) for v in (values, values.log()))
        assert torch.equal(values_of(ttnn.argmax(logs, -1)), values.log().argmax(-1))
        (
            ttnn.max(logs, -1),
            ttnn.min(logs, 0),
            ttnn.softmax(x * 1e5),
            ttnn.layer_norm(x + 1000),
            ttnn.layer_norm(x * 0 + 3.3),
        )
        (
            ttnn.std(x + 1e4, -1),
            ttnn.sum(x * 1e38),
            ttnn.matmul(x * 1e30, x * 1e30, transpose_b=True),
            ttnn.mean(x * 1e-37),
        )
    ttnn.softmax(ttnn.typecast(x * 8, ttnn.bfloat8_b))
    assert {finding.kind for finding in session.recording.findings} <= {"precision-loss"}


def test_images_with_their_channels_last(session, device):
    values = torch.randn(2, 20, 33, 3, generator=torch.Generator().manual_seed(0))
    x = ttnn.from_torch(values, device=device)
    assert_close(ttnn.where(x > 0, x * x, 0.5), torch.where(values > 0, values * values, 0.5))
    assert_close(ttnn.typecast(x * 100, ttnn.int32), (values * 100).long())
    assert session.recording.findings == []


def test_dropout(device):
    x = ttnn.ones((256, 256), layout=TILE, device=device)
    first, again, other = (
        values_of(ttnn.experimental.dropout(x, probability=0.25, scale=2.0, seed=seed)) for seed in (1, 1, 2)
    )
    assert set(first.unique().tolist()) == {0, 2} and abs((first == 0).float().mean() - 0.25) < 0.01
    assert torch.equal(first, again) and not torch.equal(first, other) and not torch.equal(first[:32], first[32:64])


@pytest.mark.parametrize(
    "shape, dims, name",
    [
        ((4099, 3), [1], "max"),
        ((70, 61, 2, 3), [2], "sum"),
        ((4100, 2, 2), [1, 2], "var"),
        ((4100, 3), [0, 1], "mean"),
        ((40, 110, 3), [1, 2], "min"),
    ],
)
def test_many_short_rows(session, device, shape, dims, name):
    x = ttnn.from_torch(torch.rand(shape, generator=torch.Generator().manual_seed(0)), ttnn.bfloat16, device=device)
    wanted = getattr(torch, {"max": "amax", "min": "amin"}.get(name, name))(values_of(x), dims)
    assert_close(getattr(ttnn, name)(x, dims), wanted, 0.01)
    assert session.recording.findings == []


@pytest.mark.parametrize("free_tiles, fits", [(20, False), (80, True)])
def test_a_norm_needs_the_room_that_ttnn_streams_its_rows_in(device, free_tiles, fits):
    rows = (device.chip.l1_size - device.chip.l1_base) // 2048 * 32 - 32 * free_tiles
    memory = ttnn.create_sharded_memory_config((rows, 32), ttnn.CoreGrid(y=1, x=1), ttnn.ShardStrategy.HEIGHT)
    filler = ttnn.zeros((rows, 32), ttnn.bfloat16, ttnn.TILE_LAYOUT, device, memory)
    x, weight = (ttnn.ones((height, 1024), ttnn.bfloat16, ttnn.TILE_LAYOUT, device) for height in (32, 1))
    if fits:
        assert torch.allclose(ttnn.to_torch(ttnn.rms_norm(x, weight=weight)).float(), torch.ones(32, 1024), atol=0.02)
    else:
        with pytest.raises(RuntimeError, match=f"clash with L1 buffers.*allocated at {filler.buffer_address()}"):
            ttnn.rms_norm(x, weight=weight)
