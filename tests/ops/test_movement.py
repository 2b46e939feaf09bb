"""Ops that only move values agree with torch exactly."""

import math

import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from tensors import ALL, FLOATS, INTEGERS, ROWS, TILE, assert_close, clean_run, memories, recipes, shapes, values_of

from engine import ttnn

ANY = recipes(dtypes=ALL)


@given(st.data(), recipes(dtypes=ALL, most=8))
def test_layout_and_memory(data, recipe):
    with clean_run(data) as device:
        x, values = recipe.make(device)
        other = ttnn.to_layout(x, ROWS if x.layout is TILE else TILE)
        assert other.layout is not x.layout
        assert_close(other, values)
        memory = data.draw(memories(recipe.shape, x.dtype, x.layout))
        moved = ttnn.to_memory_config(x, memory)
        assert moved.memory_config() == memory and torch.equal(values_of(moved), values)
        assert torch.equal(values_of(ttnn.reallocate(ttnn.clone(moved))), values)
        assert torch.equal(values_of(ttnn.to_device(ttnn.from_device(x), device, memory)), values)


@given(st.data(), ANY, st.sampled_from(FLOATS + INTEGERS))
def test_typecast(data, recipe, dtype):
    with clean_run(data) as device:
        x, values = recipe.make(device, 0, 50)
        cast = ttnn.typecast(
            x if not dtype.is_block else ttnn.fill_implicit_tile_padding(ttnn.to_layout(x, TILE), 0), dtype
        )
        assert cast.dtype is dtype
        assert_close(
            cast,
            values.long() if dtype.is_integer else values.bfloat16() if dtype is ttnn.bfloat16 else values,
            0.01 * recipe.dtype.is_block,
        )


@given(st.data(), recipes(dtypes=(ttnn.bfloat16, ttnn.float32, ttnn.uint16), layouts=[TILE], least=2))
def test_fill_padding_and_unpadding(data, recipe):
    with clean_run(data) as device:
        x, values = recipe.make(device)
        widths = (0, -values.shape[-1] % 32, 0, -values.shape[-2] % 32)
        filled = ttnn.fill_implicit_tile_padding(x, 7).to_torch_with_padded_shape()
        assert torch.equal(filled.to(values.dtype), F.pad(values, widths, value=7))
        ends = [data.draw(st.integers(0, size - 1)) for size in values.shape]
        rows, kept = ttnn.untilize_with_unpadding(x, ends), values[tuple(slice(end + 1) for end in ends)]
        assert_close(rows, kept)
        padded = [*kept.shape[:-2], 160, 192]
        tiles = ttnn.tilize_with_val_padding(rows, padded, 5, memory_config=ttnn.DRAM_MEMORY_CONFIG)
        wanted = F.pad(kept, (0, 192 - kept.shape[-1], 0, 160 - kept.shape[-2]), value=5)
        assert torch.equal(tiles.to_torch_with_padded_shape().to(values.dtype), wanted)
        assert_close(ttnn.transpose(tiles, -1, -2), kept.transpose(-1, -2))
        assert_close(ttnn.concat([tiles, tiles], 0), torch.cat([kept, kept]))
        assert_close(ttnn.fill_implicit_tile_padding(tiles, 1) + tiles, kept + kept)


@given(st.data(), recipes(dtypes=ALL, most=8))
def test_permute_and_transpose(data, recipe):
    with clean_run(data) as device:
        x, values = recipe.make(device)
        dims = data.draw(st.permutations(range(values.dim())))
        if math.prod(recipe.shape) < 3000 or sorted(dims[-2:]) == list(range(values.dim()))[-2:]:
            assert_close(ttnn.permute(x, dims, memory_config=ttnn.DRAM_MEMORY_CONFIG), values.permute(dims))
        if values.dim() > 1:
            assert_close(ttnn.transpose(x, -2, -1), values.transpose(-2, -1))


@given(st.data(), ANY)
def test_reshape(data, recipe):
    with clean_run(data) as device:
        x, values = recipe.make(device)
        width = data.draw(st.sampled_from([n for n in range(1, values.numel() + 1) if values.numel() % n == 0]))
        shape = data.draw(st.sampled_from([(-1, width), (1, -1, width), (-1,)]))
        assert_close(ttnn.reshape(x, shape, memory_config=ttnn.DRAM_MEMORY_CONFIG), values.reshape(shape))
        dim = data.draw(st.integers(0, values.dim()))
        if values.numel() < 2000:
            assert_close(ttnn.squeeze(ttnn.unsqueeze(x, dim)), values.squeeze())


def _keys(size):
    bounds = st.none() | st.integers(-size, size) | st.sampled_from([0, min(32, size)])
    return (
        st.integers(-size, size - 1)
        | st.builds(slice, bounds, bounds, st.sampled_from([None, None, 1, 2, 5]))
        | st.just(slice(None))
    )


@given(st.data(), recipes(dtypes=ALL, least=1))
def test_indexing_and_split(data, recipe):
    with clean_run(data) as device:
        x, values = recipe.make(device)
        key = tuple(data.draw(_keys(size)) for size in recipe.shape)
        assert_close(x[key], values[key], scale=2)
        dim = data.draw(st.integers(0, values.dim() - 1))
        size = data.draw(st.integers(-(-recipe.shape[dim] // 3), recipe.shape[dim]))
        for part, wanted in zip(ttnn.split(x, size, dim), values.split(size, dim), strict=True):
            assert_close(part, wanted, scale=2)


@given(st.data(), recipes(dtypes=ALL, least=1))
def test_pad(data, recipe):
    with clean_run(data) as device:
        x, values = recipe.make(device)
        amounts = [st.sampled_from([0, 1] if dim < values.dim() - 2 else [0, 0, 3, 32]) for dim in range(values.dim())]
        pairs = [(0 if x.layout is TILE else data.draw(amount), data.draw(amount)) for amount in amounts]
        try:
            result = ttnn.pad(x, pairs, 3)
        except RuntimeError as error:
            if not (x.is_sharded() and "Number of shards" in str(error)):
                raise
            result = ttnn.pad(x, pairs, 3, memory_config=ttnn.DRAM_MEMORY_CONFIG)
        assert_close(result, F.pad(values, [n for pair in pairs[::-1] for n in pair], value=3), scale=3)


@given(st.data(), recipes(dtypes=ALL, least=1, most=4))
def test_concat_and_repeat(data, recipe):
    with clean_run(data) as device:
        x, values = recipe.make(device)
        dim = data.draw(st.integers(0, values.dim() - 1))
        shape = [data.draw(st.sampled_from([1, 2, 5])) if d == dim else size for d, size in enumerate(recipe.shape)]
        y, more = data.draw(recipes(shape, [recipe.dtype], [recipe.layout])).make(device)
        if x.is_sharded() != y.is_sharded():
            x, y = (ttnn.to_memory_config(part, ttnn.L1_MEMORY_CONFIG) for part in (x, y))
        assert_close(ttnn.concat([x, y, x], dim), torch.cat([values, more, values], dim))
        counts = [data.draw(st.integers(1, 2)) for _ in range(values.dim() + data.draw(st.integers(0, 1)))]
        assert_close(ttnn.repeat(x, counts, memory_config=ttnn.DRAM_MEMORY_CONFIG), values.repeat(counts))


@given(st.data(), shapes(1, 2), st.sampled_from([TILE, ROWS]))
def test_embedding(data, shape, layout):
    with clean_run(data) as device:
        ids, chosen = data.draw(recipes(shape, [ttnn.uint32])).make(device)
        table, rows = data.draw(recipes((100, data.draw(st.sampled_from([3, 32, 50]))), FLOATS[:1])).make(device)
        assert_close(ttnn.embedding(ids, table, layout=layout, memory_config=ttnn.DRAM_MEMORY_CONFIG), rows[chosen])
