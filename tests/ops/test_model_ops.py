"""The ops that models are made of agree with torch."""

import math

import pytest
import torch
import torch.nn.functional as F
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from programs import put
from tensors import ROWS, TILE, assert_close, clean_run, recipes, values_of

from engine import ttnn

BF16 = (ttnn.bfloat16,)
few = settings(max_examples=8)
pairs = st.tuples(st.integers(1, 3), st.integers(1, 3))


def random(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).bfloat16().float()


def tiled(data, device, shape):
    """In DRAM, with dirty padding."""
    values = random(*shape, seed=data.draw(st.integers(0, 99)))
    return put(values, device, pad_value=data.draw(st.sampled_from([0, 42]))), values


@few
@given(st.data(), recipes(dtypes=BF16, layouts=(TILE,), least=2, most=4), st.integers(-40, 40))
def test_triangles_and_stack(data, recipe, diagonal):
    with clean_run(data) as device:
        x, values = tiled(data, device, recipe.shape)
        assert_close(ttnn.tril(x, diagonal=diagonal), values.tril(diagonal))
        assert_close(ttnn.triu(x, diagonal=diagonal), values.triu(diagonal))
        dim = data.draw(st.integers(0, values.dim()))
        assert_close(ttnn.stack([x, ttnn.neg(x)], dim), torch.stack([values, -values], dim))


@few
@given(st.data(), recipes(least=1, most=4))
def test_three_operands_and_cumsum(data, recipe):
    with clean_run(data) as device:
        (x, a), (y, b), (z, c) = (tiled(data, device, recipe.shape) for _ in range(3))
        assert_close(ttnn.addcmul(x, y, z, value=0.5), a + 0.5 * b * c, 0.01)
        assert_close(ttnn.addcdiv(x, y, z, value=2.0), a + 2 * b / c, 0.01)
        assert_close(ttnn.lerp(x, y, z), a.lerp(b, c), 0.01)
        dim = data.draw(st.integers(0, a.dim() - 1))
        assert_close(ttnn.cumsum(x, dim), a.cumsum(dim), 0.01)


@few
@given(st.data(), st.sampled_from([(1, 1, 32, 64), (2, 1, 5, 200), (40, 70)]), st.integers(1, 40), st.booleans())
def test_topk(data, shape, count, largest):
    with clean_run(data) as device:
        x, values = tiled(data, device, shape)
        found, places = ttnn.topk(x, count, largest=largest)
        assert_close(found, values.topk(count, largest=largest).values)
        assert_close(found, values.gather(-1, values_of(places)))
        assert (values_of(places).sort().values.diff() > 0).all()


def test_nan_is_the_largest_and_a_denormal_is_positive(device):
    odd = put(torch.tensor([[1, math.inf, math.nan, 2]]), device, layout=ROWS)
    assert values_of(ttnn.argmax(odd, -1)).tolist() == [2]
    assert values_of(ttnn.gtz(put(torch.full((1, 32), 1e-40), device, ttnn.float32, ROWS))).all()


def test_random_tensors(device):
    uniform = values_of(ttnn.rand((100, 200), device, dtype=ttnn.float32, low=-1.0, high=3.0, seed=1))
    assert uniform.min() >= -1 and uniform.max() < 3 and uniform.histc(4, -1, 3).min() > 4700
    assert uniform.unique().numel() > 19_000
    normal = values_of(ttnn.randn((100, 200), device, seed=1))
    assert (
        abs(normal.mean()) < 0.03 and abs(normal.std() - 1) < 0.03 and 0.03 < (normal.abs() > 2).float().mean() < 0.06
    )
    assert values_of(ttnn.randn((100, 200), device, seed=1)).equal(normal)
    assert not values_of(ttnn.rand((32, 32), device)).equal(values_of(ttnn.rand((32, 32), device)))


def image(data, device, channels):
    values = random(
        data.draw(st.integers(1, 2)), channels, data.draw(st.integers(7, 12)), data.draw(st.integers(7, 12))
    )
    return put(flat(values), device, layout=ROWS), values


def flat(images):
    return images.permute(0, 2, 3, 1).reshape(1, 1, -1, images.shape[1])


@few
@given(st.data(), pairs, pairs, pairs, st.sampled_from([(3, 8, 1), (16, 40, 2), (32, 32, 32)]))
def test_conv2d(data, kernel, stride, dilation, channels):
    inner, outer, groups = channels
    window = {"stride": stride, "dilation": dilation, "padding": (kernel[0] // 2, 1), "groups": groups}
    weights, bias = random(outer, inner // groups, *kernel, seed=1), random(outer, seed=2)
    with clean_run(data, l1_small_size=16384) as device:
        x, values = image(data, device, inner)
        result, size = ttnn.conv2d(
            **dict(zip(("batch_size", "in_channels", "input_height", "input_width"), values.shape, strict=True)),
            **window,
            input_tensor=x,
            weight_tensor=ttnn.from_torch(weights, ttnn.bfloat16),
            bias_tensor=ttnn.from_torch(bias.reshape(1, 1, 1, -1), ttnn.bfloat16),
            out_channels=outer,
            kernel_size=kernel,
            device=device,
            return_output_dim=True,
        )
        wanted = F.conv2d(values, weights, bias, **window)
        assert tuple(size) == wanted.shape[2:]
        assert_close(result, flat(wanted), 0.03)


@few
@given(st.data(), pairs, pairs, st.booleans(), st.booleans())
def test_pools(data, kernel, stride, ceil_mode, counts_padding):
    padding = (kernel[0] // 2, kernel[1] // 2)
    with clean_run(data, l1_small_size=16384) as device:
        x, values = image(data, device, data.draw(st.sampled_from([16, 32, 48])))
        window = (len(values), *values.shape[2:], values.shape[1], kernel, stride, padding)
        largest = F.max_pool2d(values, kernel, stride, padding, ceil_mode=ceil_mode)
        assert_close(ttnn.max_pool2d(x, *window, (1, 1), ceil_mode), flat(largest))
        mean = F.avg_pool2d(values, kernel, stride, padding, ceil_mode, counts_padding)
        assert_close(ttnn.avg_pool2d(x, *window, ceil_mode, counts_padding), flat(mean), 0.02)


@few
@given(st.data(), st.sampled_from([(2, 2), (4, 2), (3, 1)]), st.sampled_from([32, 40, 96]), st.booleans())
def test_attention_from_the_projection_to_the_joined_heads(data, heads, length, causal):
    assume(causal or length % 32 == 0)
    count, shared = heads
    with clean_run(data) as device:
        values = random(2, 1, length, (count + 2 * shared) * 64)
        q, k, v = ttnn.experimental.nlp_create_qkv_heads(
            put(values, device), num_heads=count, num_kv_heads=shared, transpose_k_heads=False
        )
        parts = values.reshape(2, length, -1, 64).transpose(1, 2).split([count, shared, shared], 1)
        for got, wanted in zip((q, k, v), parts, strict=True):
            assert_close(got, wanted)
        attended = ttnn.transformer.scaled_dot_product_attention(q, k, v, is_causal=causal)
        repeated = (part.repeat_interleave(count // part.shape[1], 1) for part in parts)
        assert_close(attended, F.scaled_dot_product_attention(*repeated, is_causal=causal), 0.06)
        joined = values_of(attended).transpose(1, 2).reshape(2, 1, length, -1)
        assert_close(ttnn.experimental.nlp_concat_heads(attended), joined)


@few
@given(st.data(), st.integers(0, 127))
def test_a_step_of_decoding(data, position):
    with clean_run(data) as device:
        past, new, query = random(1, 2, 128, 64), random(1, 2, 1, 64, seed=1), random(1, 1, 4, 64, seed=2)
        cache = put(torch.zeros_like(past), device)
        ttnn.fill_cache(cache, put(past, device), 0)
        ttnn.update_cache(cache, put(new, device), position)
        past[:, :, position] = new[:, :, 0]
        assert_close(cache, past)
        step = ttnn.transformer.scaled_dot_product_attention_decode(
            put(query, device), cache, cache, cur_pos=[position]
        )
        seen = past[:, :, : position + 1].repeat_interleave(2, 1)
        assert_close(step, F.scaled_dot_product_attention(query.transpose(1, 2), seen, seen).transpose(1, 2), 0.06)


def test_rotary_embedding_and_the_masked_softmax(session, device):
    x, angles = random(1, 2, 64, 64), random(1, 1, 64, 64, seed=1)
    rotated = ttnn.experimental.rotary_embedding(*(put(t, device) for t in (x, angles.cos(), angles.sin())))
    assert_close(rotated, x * angles.cos() + torch.cat([-x[..., 32:], x[..., :32]], -1) * angles.sin(), 0.02)
    mask = -100.0 * (random(1, 1, 1, 64, seed=2) > 0)
    scores = put(x, device)
    ttnn.transformer.attention_softmax_(scores, head_size=16, attention_mask=put(mask, device))
    assert_close(scores, (x / 4 + mask).softmax(-1), 0.05)
    assert session.recording.findings == []


def test_a_trace_runs_when_it_is_executed_and_reads_new_inputs(session):
    device = ttnn.open_device(trace_region_size=1 << 20)
    x, total = put(torch.ones(32, 32), device), put(torch.zeros(32, 32), device)
    ttnn.add_(ttnn.neg(ttnn.multiply(x, 3)), x)
    trace = ttnn.begin_trace_capture(device)
    result = ttnn.neg(ttnn.multiply(x, 3))
    ttnn.add_(total, x)
    ttnn.end_trace_capture(device, trace)
    assert not values_of(total).any()
    for value in (1.0, 5.0):
        ttnn.copy_host_to_device_tensor(put(torch.full((32, 32), value), None), x)
        ttnn.execute_trace(device, trace)
        assert (values_of(result) == -3 * value).all()
    assert (values_of(total) == 6).all() and session.recording.findings == []
    ttnn.release_trace(device, trace)
    with pytest.raises(RuntimeError, match="released"):
        ttnn.execute_trace(device, trace)


def test_a_torch_models_parameters(device):
    torch.manual_seed(0)
    model = torch.nn.ModuleDict({"layers": torch.nn.ModuleList([torch.nn.Linear(40, 64), torch.nn.LayerNorm(64)])})
    parameters = ttnn.model_preprocessing.preprocess_model_parameters(initialize_model=lambda: model, device=device)
    (dense, norm), x = parameters.layers, random(32, 40)
    hidden = ttnn.linear(put(x, device), dense.weight, bias=dense.bias)
    wanted = model.layers[1](model.layers[0](x)).detach()
    assert_close(ttnn.layer_norm(hidden, weight=norm.weight, bias=norm.bias), wanted, 0.03)
