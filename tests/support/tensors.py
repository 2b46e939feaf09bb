"""Random tensors for the property tests: any shape, format, layout and memory, with dirty padding."""

import math
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from hypothesis import assume
from hypothesis import strategies as st

from engine import ttnn
from engine.hardware.chips import CHIPS
from engine.hardware.cores import as_range_set
from engine.placement.fitting import fit_shards
from engine.placement.spec import TensorSpec
from engine.runtime.session import Session

FLOATS = (ttnn.bfloat16, ttnn.float32, ttnn.bfloat8_b)
INTEGERS = (ttnn.int32, ttnn.uint32, ttnn.uint16, ttnn.uint8)
ALL = (*FLOATS, ttnn.bfloat4_b, *INTEGERS)
TILE, ROWS = ttnn.TILE_LAYOUT, ttnn.ROW_MAJOR_LAYOUT
# The real ttnn has no program for these, so an example that meets one is drawn again.
_REFUSED_BY_TTNN = ("N_slices > 1", "must be tile {32, 32} sized", "Strided slice is not supported")
_SIZES = st.sampled_from([1, 2, 3, 7, 16, 17, 31, 32, 33, 40, 64, 70, 130])


@st.composite
def shapes(draw, least=0, most=5):
    rank = draw(st.integers(least, most))
    batch = [draw(st.integers(1, 3 if rank <= 5 else 2)) for _ in range(rank - 2)]
    return (*batch, *(draw(_SIZES) for _ in range(min(rank, 2))))


@st.composite
def memories(draw, shape, dtype, layout):
    kind = draw(st.sampled_from(["DRAM", "DRAM", "L1", "HEIGHT", "WIDTH", "BLOCK"]))
    spec = TensorSpec(shape, dtype, layout)
    if kind in ("DRAM", "L1") or spec.page_count * max(spec.page_bytes, 64) > 100_000:
        return ttnn.L1_MEMORY_CONFIG if kind == "L1" else ttnn.DRAM_MEMORY_CONFIG
    grid = as_range_set((draw(st.integers(1, 4)), draw(st.integers(1, 3))))
    return fit_shards(
        spec, ttnn.TensorMemoryLayout[f"{kind}_SHARDED"], grid, draw(st.sampled_from(ttnn.ShardOrientation))
    )


@dataclass(repr=False)
class Recipe:
    shape: tuple
    dtype: object
    layout: object
    memory: object
    dirt: float
    seed: int

    def __repr__(self):
        return f"{self.shape} {self.dtype.label} {self.layout.name} {self.memory.describe()} {self.dirt} {self.seed}"

    def make(self, device, low=-2.0, high=2.0):
        """The tensor, and the values that it really holds."""
        values = torch.rand(self.shape, generator=torch.Generator().manual_seed(self.seed))
        values = (values * 100).int() if self.dtype.is_integer else values * (high - low) + low
        options = {"layout": self.layout, "device": device, "memory_config": self.memory, "pad_value": self.dirt}
        tensor = ttnn.from_torch(values, self.dtype, **options)
        return tensor, values_of(tensor)


@st.composite
def recipes(draw, shape=None, dtypes=FLOATS, layouts=(TILE, ROWS), least=0, most=5):
    shape = draw(shapes(least, most)) if shape is None else tuple(shape)
    dtype = draw(st.sampled_from(dtypes))
    layout = TILE if dtype.is_block else draw(st.sampled_from(layouts))
    dirt = [0, 1] if dtype.is_block else [0, 120] if dtype.is_integer else [0, 42, -1e4, math.inf]
    return Recipe(
        shape,
        dtype,
        layout,
        draw(memories(shape, dtype, layout)),
        draw(st.sampled_from(dirt)),
        draw(st.integers(0, 999)),
    )


def values_of(tensor):
    values = ttnn.to_torch(tensor)
    return values.float() if values.is_floating_point() else values.to(torch.int64)


@contextmanager
def clean_run(data, **device_options):
    """Every built-in kernel is checked as a user's would be, on either chip and under any schedule."""
    chip, schedule = CHIPS[data.draw(st.sampled_from(list(CHIPS)))], data.draw(st.none() | st.integers(0, 9))
    with Session(chip, schedule, checked=True).active() as session:
        try:
            yield ttnn.open_device(**device_options)
        except RuntimeError as error:
            assume(not any(words in str(error) for words in _REFUSED_BY_TTNN))
            raise
    errors = [finding.message for finding in session.recording.errors if finding.kind != "shared-exponent"]
    assert errors == []


def assert_close(tensor, wanted, tolerance=0.0, scale=None):
    """The tolerance is a share of the largest value; block floats add their own step."""
    got = values_of(tensor)
    assert got.shape == wanted.shape
    tolerance += {ttnn.bfloat8_b: 0.02, ttnn.bfloat4_b: 0.3}.get(tensor.dtype, 0)
    scale = scale or (wanted.abs().max().item() if wanted.numel() else 0)
    torch.testing.assert_close(got.double(), wanted.double(), rtol=0, atol=tolerance * max(scale, 1e-3))
