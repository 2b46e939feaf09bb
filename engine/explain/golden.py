"""An op's output against torch on that op's own inputs, judged element by element and never by correlation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.hardware import codec
from engine.hardware.formats import FLOAT32, DataType
from engine.hardware.tiles import FACE
from engine.placement.spec import TensorSpec
from engine.recording.model import Golden
from engine.recording.snapshots import Snapshot
from engine.torch_bridge import as_numpy, as_torch, load_torch

_CHUNK_ELEMENTS = 1 << 16  # small enough to stay in the cache
_KEPT_ELEMENTS = 1 << 24
_BEST_PRECISION = 18  # two sound float32 routines agree to about this many bits
_FLOOR = 4e-6


@dataclass
class Expectation:
    """`reference` takes torch and one torch tensor for each input. So does `slack`, which gives the absolute error
    that the op's arithmetic may add to each element; it is called only if the output's own precision is not enough."""

    reference: Callable[..., Any] | None  # None: the output has the input's values
    inputs: list[Snapshot]
    dtype: DataType | None = None
    moves: bool = False  # values are only rearranged, so the reference may take them in their own format
    pointwise: bool = False
    slack: Callable[..., Any] | None = None


@dataclass
class Comparison:
    golden: Golden
    complaint: str = ""  # about the shape or the dtype
    crushed: np.ndarray | None = None  # elements lost to padding that shares their exponent
    outvoted: np.ndarray | None = None  # elements lost to a far larger value that shares it


def compare(expectation: Expectation, output: Snapshot) -> Comparison:
    spec = output.spec
    complaint = ""
    if expectation.dtype not in (None, spec.dtype):
        complaint = f"has dtype {spec.dtype.label}, where {expectation.dtype.label} is expected"  # type: ignore[union-attr]
    if _same_bytes(expectation, output):
        return Comparison(Golden(exact=True), complaint)
    if expectation.pointwise and all(_paged_alike(source.spec, spec) for source in expectation.inputs):
        chunks = _by_chunks(expectation, spec)
    else:
        wanted = _evaluate(expectation.reference, expectation)
        if wanted.shape != spec.shape:
            return Comparison(Golden(), f"has shape {list(spec.shape)}, where torch gives {list(wanted.shape)}")
        if not wanted.size or (expectation.moves and _same_values(wanted, output.values())):
            return Comparison(Golden(exact=True), complaint)
        paged = _paged(wanted, spec)
        chunks = ((pages, paged[pages]) for pages in _page_chunks(spec))
    with np.errstate(all="ignore"):
        result = _Judge(expectation, output).judge(chunks)
    result.complaint = complaint
    return result


def exponent_losses(
    values: np.ndarray, stored: np.ndarray, is_padding: np.ndarray, dtype: DataType
) -> tuple[np.ndarray, np.ndarray]:
    """Of values meant for block-float tiles: those lost to padding, and those lost to one far larger neighbour."""
    crushed = codec.lost_to_padding(np.where(is_padding, stored, values), is_padding, dtype)
    sizes = np.where(is_padding, np.float32(0), np.abs(values))
    vanished = (sizes > 0) & (stored == 0) & ~crushed
    if not vanished.any():
        return crushed, vanished
    top = codec.group_max(sizes).repeat(FACE, axis=-1)
    second = codec.group_max(np.where(sizes == top, np.float32(0), sizes)).repeat(FACE, axis=-1)
    many = vanished.reshape(len(values), -1, FACE).sum(axis=-1).repeat(FACE, axis=-1) >= 3
    return crushed, vanished & many & ~(second * 256 >= top)


def _paged_alike(first: TensorSpec, second: TensorSpec) -> bool:
    return (first.shape, first.page_shape, first.padded_shape) == (second.shape, second.page_shape, second.padded_shape)


def _same_bytes(expectation: Expectation, output: Snapshot) -> bool:
    if expectation.reference is not None:
        return False
    source = expectation.inputs[0]
    alike = _paged_alike(source.spec, output.spec) and source.spec.dtype is output.spec.dtype
    return alike and (source.pages is output.pages or _same_values(source.raw, output.raw))


def _same_values(first: np.ndarray, second: np.ndarray) -> bool:
    bits = f"u{first.itemsize}"
    return first.dtype == second.dtype and np.array_equal(first.view(bits), second.view(bits))


def _widened(values: np.ndarray) -> Any:
    return as_torch(values.astype(np.int64)) if values.dtype.kind in "iu" else as_torch(values).float()


def _evaluate(function: Callable[..., Any] | None, expectation: Expectation) -> np.ndarray:
    if function is None:
        return expectation.inputs[0].values()
    native = expectation.moves and not any(source.spec.dtype.is_integer for source in expectation.inputs)
    tensors = [(as_torch if native else _widened)(source.values()) for source in expectation.inputs]
    return as_numpy(function(load_torch(), *tensors))


def _comparable(values: np.ndarray, dtype: DataType) -> np.ndarray:
    return codec.host_values(values, dtype if dtype.is_integer else FLOAT32)


def _paged(values: np.ndarray, spec: TensorSpec) -> np.ndarray:
    dtype = spec.dtype if spec.dtype.is_integer else FLOAT32
    return spec.paged(_comparable(values, dtype))


def _page_chunks(spec: TensorSpec) -> Iterator[slice]:
    step = max(_CHUNK_ELEMENTS // spec.page_elements, 1)
    return (slice(start, min(start + step, spec.page_count)) for start in range(0, spec.page_count, step))


def _by_chunks(expectation: Expectation, spec: TensorSpec) -> Iterator[tuple[slice, np.ndarray]]:
    assert expectation.reference is not None
    for pages in _page_chunks(spec):
        tensors = [_widened(codec.unpack(source.raw[pages], source.spec.dtype)) for source in expectation.inputs]
        yield pages, _comparable(as_numpy(expectation.reference(load_torch(), *tensors)), spec.dtype)


class _Judge:
    def __init__(self, expectation: Expectation, output: Snapshot) -> None:
        self._expectation, self._output, self._spec = expectation, output, output.spec
        self._slack: np.ndarray | None = None
        self._flags: dict[str, np.ndarray] = {}

    def judge(self, chunks: Iterator[tuple[slice, np.ndarray]]) -> Comparison:
        spec, kept = self._spec, []
        small = spec.page_count * spec.page_elements <= _KEPT_ELEMENTS
        for pages, wanted in chunks:
            got = codec.unpack(self._output.raw[pages], spec.dtype)
            self._flag("wrong", pages, self._wrong(got, wanted, pages))
            if spec.dtype.is_block:
                is_padding = ~spec.logical_elements(np.arange(pages.start, pages.stop))
                crushed, outvoted = exponent_losses(wanted, got, is_padding, spec.dtype)
                self._flag("crushed", pages, crushed)
                self._flag("outvoted", pages, outvoted)
            kept.append(wanted if small or "wrong" in self._flags else None)
        values = None
        if small or "wrong" in self._flags:
            # Where nothing was wrong and nothing was kept, the output stands in for the reference.
            parts = zip(kept, _page_chunks(spec), strict=True)
            values = (
                np.concatenate(
                    [codec.unpack(self._output.raw[p], spec.dtype) if part is None else part for part, p in parts]
                )
                if kept
                else None
            )
        wrong = self._flags.get("wrong", self._flags.get("crushed"))
        return Comparison(Golden(False, values, wrong), "", self._flags.get("crushed"), self._flags.get("outvoted"))

    def _flag(self, name: str, pages: slice, flags: np.ndarray | None) -> None:
        if flags is not None and flags.any():
            shape = (self._spec.page_count, self._spec.page_elements)
            self._flags.setdefault(name, np.zeros(shape, bool))[pages] = flags

    def _wrong(self, got: np.ndarray, wanted: np.ndarray, pages: slice) -> np.ndarray | None:
        dtype, expectation = self._spec.dtype, self._expectation
        if dtype.is_integer:
            error, allowed = np.abs(got.astype(np.int64) - wanted), np.zeros(1)
        else:
            error, allowed = np.abs(got - wanted), np.abs(wanted)
            allowed *= np.float32(2.0 ** (2 - min(max(dtype.precision, 8), _BEST_PRECISION)))
            allowed += np.float32(1e-37 if expectation.moves else _FLOOR)
        fine = error <= allowed
        if fine.all() and (dtype.is_integer or np.isfinite(allowed.max())):
            return None
        if not dtype.is_integer:
            # The packer turns NaN into inf, and the largest floats round to it.
            huge_got, huge_wanted = (~(np.abs(side) < 3.3e38) for side in (got, wanted))
            fine = np.where(huge_got | huge_wanted, huge_got & huge_wanted, fine)
        if dtype.is_block:
            exponents = self._output.raw[pages, : dtype.header_bytes].astype(np.float64)
            allowed = allowed + (2.0 ** (exponents - 125 - dtype.precision)).repeat(FACE, axis=-1)
            fine |= error <= allowed
        if self._spec.has_padding:
            fine |= ~self._spec.logical_elements(np.arange(pages.start, pages.stop))
        if not fine.all() and expectation.slack is not None:
            if self._slack is None:
                slack = np.broadcast_to(_evaluate(expectation.slack, expectation), self._spec.shape)
                self._slack = self._spec.paged(slack.astype(np.float32))
            fine |= (error <= allowed + self._slack[pages]) | ~np.isfinite(self._slack[pages])
        return ~fine
