"""The device's own arithmetic, which the conformance cases do not reach byte for byte."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine import ttnn
from engine.hardware import codec, fpu, tiles
from engine.hardware.chips import BLACKHOLE, WORMHOLE
from engine.hardware.formats import DataType
from engine.placement.config import Layout
from engine.placement.spec import TensorSpec


def f32(*values):
    return np.array(values, np.float32)


def on_fpu(function, a, b, fidelity=fpu.MathFidelity.HiFi4):
    return fpu.elementwise(function, f32(*[a] * 16), f32(b), None, fpu.Mode(fidelity, wide=True, wormhole=True))[0]


def packed(values, dtype, **options):
    tile = np.zeros((1, 1024), np.float32)
    tile[0, : len(values)] = values
    return codec.unpack(codec.pack(tile, dtype, **options), dtype)[0, : len(values)].tolist()


def test_the_host_rounds_ties_to_even_and_the_packer_away():
    tie = f32(1 + 2**-8)
    assert codec.host_values(tie, DataType.BFLOAT16).astype(np.float32).tolist() == [1]
    assert packed(tie, DataType.BFLOAT16) == [1 + 2**-7]


def test_the_packer_turns_nan_to_inf_and_flushes_to_plus_zero():
    result = packed(f32(np.nan, -0.0, -1e-39), DataType.BFLOAT16)
    assert result == [np.inf, 0, 0] and not np.signbit(result).any()


def test_repacking_bfloat16_is_packing_it():
    halves = np.arange(1 << 16, dtype=np.uint16).reshape(64, 1024)
    with np.errstate(all="ignore"):
        slow = codec.pack(codec.unpack(halves.view(np.uint8), DataType.BFLOAT16), DataType.BFLOAT16)
    assert np.array_equal(codec.repack_bfloat16(halves), slow)


def test_the_host_never_raises_a_shared_exponent_but_the_packer_does():
    tile = np.full((1, 1024), 1.999, np.float32)
    on_host = [codec.decode(codec.encode(tile, d), d)[0, 0] for d in (DataType.BFLOAT8_B, DataType.BFLOAT4_B)]
    assert on_host == [1.984375, 1.75] and packed(f32(1.999), DataType.BFLOAT8_B) == [2]
    assert packed(f32(1.7), DataType.BFLOAT4_B) == [1.5]


_OPERANDS = st.builds(lambda m, e: float(np.ldexp(m, e)), st.integers(-2047, 2047), st.integers(-24, 4))


@given(_OPERANDS, _OPERANDS)
def test_fpu_add_rounds_both_operands_to_eleven_bits(a, b):
    step = 2.0 ** (np.frexp(max(abs(a), abs(b)))[1] - 11)
    wanted = sum(np.sign(x) * np.floor(abs(x) / step + 0.5) * step for x in (a, b))
    assert on_fpu("add", a, b) == wanted


def test_each_fidelity_adds_a_partial_product():
    (a_high, a_low), (b_high, b_low) = (1.5, 2**-6), (1.25, 2**-8)
    parts = np.cumsum([a_high * b_high, a_low * b_high, a_high * b_low, a_low * b_low])
    assert [on_fpu("multiply", a_high + a_low, b_high + b_low, level) for level in fpu.MathFidelity] == list(parts)


def test_a_tile_is_four_faces():
    stored = tiles.tilize(np.arange(1024).reshape(32, 32))[0]
    assert stored[[0, 15, 16, 256, 512, 768]].tolist() == [0, 15, 32, 16, 512, 528]


@pytest.mark.parametrize("chip, owners", [(WORMHOLE, [33, 36, 67, 18, 6, 31]), (BLACKHOLE, [33, 85, 125, 110, 90, 31])])
def test_the_l1_bank_shuffle(chip, owners):
    assert [chip.cores.index(chip.core_at[node]) for node in chip.l1_nodes[:6]] == owners


def test_split_work_to_cores():
    count, _, busy, rest, more, fewer = ttnn.split_work_to_cores(ttnn.CoreCoord(8, 8), 100)
    assert (count, more, fewer) == (64, 2, 1)
    assert (str(busy), str(rest)) == ("{[0-0 - 3-7], [4-0 - 4-3]}", "{[4-4 - 4-7], [5-0 - 7-7]}")


@pytest.mark.parametrize("dtype", [DataType.BFLOAT8_B, DataType.BFLOAT4_B])
def test_a_large_block_float_tensor_is_coded_as_its_tiles_are(dtype):
    values = np.random.default_rng(0).standard_normal((32 * 9, 32 * 31), np.float32)
    spec = TensorSpec(values.shape, dtype, Layout.TILE)
    pages = spec.to_pages(values)
    assert np.array_equal(pages, [codec.encode(tile, dtype) for tile in spec.paged(values)])
    assert np.array_equal(spec.paged(spec.padded_values(pages)), [codec.decode(page, dtype) for page in pages])
