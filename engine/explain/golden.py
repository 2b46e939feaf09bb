"""An op's output against torch on that op's own inputs, judged element by element and never by correlation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from engine.hardware import codec
from engine.hardware.formats import FLOAT32, DataType
from engine.hardware.tiles import FACE
from engine.placement.spec import TensorSpec
from engine.recording.model import Golden
from engine.recording.snapshots import Snapshot, same_bits
from engine.torch_bridge import as_numpy, as_torch, load_torch

_CHUNK_ELEMENTS = 1 << 16  # small enough to stay in the cache
_KEPT_ELEMENTS = 1 << 19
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
    peaked: bool = False  # one value is meant to dwarf its neighbours


@dataclass
class Comparison:
    golden: Golden
    complaint: str = ""  # about the shape or the dtype
    surplus: tuple[int, ...] | None = None  # an element that torch's result does not have
    crushed: np.ndarray | None = None  # elements lost to padding that shares their exponent
    outvoted: np.ndarray | None = None  # elements lost to a far larger value that shares it


def compare(expectation: Expectation, output: Snapshot) -> Comparison:
    spec = output.spec
    complaint = ""
    if expectation.dtype is not None and expectation.dtype is not spec.dtype:
        complaint = f"has dtype {spec.dtype.label}, where {expectation.dtype.label} is expected"
    if _same_bytes(expectation, output):
        return Comparison(Golden(exact=True), complaint)
    wanted_in: Callable[[slice], np.ndarray]
    keep = spec.page_count * spec.page_elements <= _KEPT_ELEMENTS
    if expectation.pointwise and all(_paged_alike(source.spec, spec) for source in expectation.inputs):
        wanted_in = partial(_pointwise, expectation, spec)
    else:
        wanted = _evaluate(expectation.reference, expectation)
        if wanted.shape != spec.shape:
            complaint = f"has shape {list(spec.shape)}, where torch gives {list(wanted.shape)}"
            return Comparison(Golden(), complaint, _surplus(spec.shape, wanted.shape))
        if not wanted.size or (expectation.moves and same_bits(wanted, output.values())):
            return Comparison(Golden(exact=True), complaint)
        if not keep and not spec.dtype.is_block and _all_close(output.values(), wanted, expectation, spec.dtype):
            return Comparison(Golden(), complaint)
        wanted_in = spec.paged(_comparable(wanted, spec.dtype)).__getitem__
    with np.errstate(all="ignore"):
        result = _Judge(expectation, output).judge(wanted_in, keep)
    result.complaint = complaint
    return result


def exponent_losses(
    values: np.ndarray, stored: np.ndarray, is_padding: np.ndarray | None, dtype: DataType
) -> tuple[np.ndarray, np.ndarray]:
    """Of values meant for block-float tiles: those lost to padding, and those lost to one far larger neighbour."""
    crushed, outvoted = np.zeros(values.shape, bool), np.zeros(values.shape, bool)
    vanished = (stored == 0) & (values != 0)
    if is_padding is not None:
        crushed = codec.lost_to_padding(np.where(is_padding, stored, values), is_padding, dtype)
        vanished &= ~crushed & ~is_padding
    groups, counts = np.unique(np.flatnonzero(vanished) // FACE, return_counts=True)
    groups = groups[counts >= 3]
    # Only a lone outlier counts: the small values of an ordinary spread are what a block float gives up.
    sizes = np.sort(np.abs(values.reshape(-1, FACE)[groups]), axis=-1)
    groups = groups[~(sizes[:, -2] * 256 >= sizes[:, -1])]
    outvoted.reshape(-1, FACE)[groups] = vanished.reshape(-1, FACE)[groups]
    return crushed, outvoted


def _surplus(shape: tuple[int, ...], wanted: tuple[int, ...]) -> tuple[int, ...] | None:
    longer = [dim for dim, size in enumerate(shape) if len(shape) == len(wanted) and size > wanted[dim]]
    return tuple(wanted[dim] * (dim == longer[-1]) for dim in range(len(shape))) if longer and all(shape) else None


def _paged_alike(first: TensorSpec, second: TensorSpec) -> bool:
    return (first.shape, first.page_shape, first.padded_shape) == (second.shape, second.page_shape, second.padded_shape)


def _same_bytes(expectation: Expectation, output: Snapshot) -> bool:
    if expectation.reference is not None:
        return False
    source = expectation.inputs[0]
    alike = _paged_alike(source.spec, output.spec) and source.spec.dtype is output.spec.dtype
    return alike and same_bits(source.raw, output.raw)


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


def _page_chunks(spec: TensorSpec) -> Iterator[slice]:
    step = max(_CHUNK_ELEMENTS // spec.page_elements, 1)
    return (slice(start, min(start + step, spec.page_count)) for start in range(0, spec.page_count, step))


def _pointwise(expectation: Expectation, spec: TensorSpec, pages: slice) -> np.ndarray:
    assert expectation.reference is not None
    tensors = [_widened(codec.unpack(source.raw[pages], source.spec.dtype)) for source in expectation.inputs]
    return _comparable(as_numpy(expectation.reference(load_torch(), *tensors)), spec.dtype)


def _errors(got: np.ndarray, wanted: np.ndarray, moves: bool, dtype: DataType) -> tuple[np.ndarray, np.ndarray]:
    """Each element's error, and the error that the output's precision allows."""
    if dtype.is_integer:
        return np.abs(got.astype(np.int64) - wanted), np.zeros(1)
    error, allowed = got - wanted, np.abs(wanted)
    allowed *= np.float32(2.0 ** (2 - min(max(dtype.precision, 8), _BEST_PRECISION)))
    allowed += np.float32(1e-37 if moves else _FLOOR)
    return np.abs(error, out=error), allowed


def _is_fine(error: np.ndarray, allowed: np.ndarray) -> bool:
    return bool((error <= allowed).all() and np.isfinite(allowed.max()))


@np.errstate(all="ignore")
def _all_close(got: np.ndarray, wanted: np.ndarray, expectation: Expectation, dtype: DataType) -> bool:
    """The quick answer for a large output, which spares cutting the reference into pages."""
    got, wanted = (side.reshape(-1) for side in (got, wanted))
    for part in (slice(start, start + _CHUNK_ELEMENTS) for start in range(0, len(got), _CHUNK_ELEMENTS)):
        mine = codec.unpack(np.ascontiguousarray(got[part]).view(np.uint8), dtype)
        if not _is_fine(*_errors(mine, _comparable(wanted[part], dtype), expectation.moves, dtype)):
            return False
    return True


class _Judge:
    def __init__(self, expectation: Expectation, output: Snapshot) -> None:
        self._expectation, self._output, self._spec = expectation, output, output.spec
        self._slack: np.ndarray | None = None
        self._flags: dict[str, np.ndarray] = {}

    def judge(self, wanted_in: Callable[[slice], np.ndarray], keep: bool) -> Comparison:
        spec, kept = self._spec, []
        for pages in _page_chunks(spec):
            got, wanted = codec.unpack(self._output.raw[pages], spec.dtype), wanted_in(pages)
            self._flag("wrong", pages, self._wrong(got, wanted, pages))
            if spec.dtype.is_block:
                is_padding = ~spec.logical_elements(np.arange(pages.start, pages.stop)) if spec.has_padding else None
                crushed, outvoted = exponent_losses(wanted, got, is_padding, spec.dtype)
                self._flag("crushed", pages, crushed)
                self._flag("outvoted", pages, None if self._expectation.peaked else outvoted)
            kept += [wanted] * keep
        if self._flags and not keep:
            kept = list(map(wanted_in, _page_chunks(spec)))
        golden = Golden(
            False, np.concatenate(kept) if kept else None, self._flags.get("wrong", self._flags.get("crushed"))
        )
        return Comparison(golden, "", None, self._flags.get("crushed"), self._flags.get("outvoted"))

    def _flag(self, name: str, pages: slice, flags: np.ndarray | None) -> None:
        if flags is not None and flags.any():
            shape = (self._spec.page_count, self._spec.page_elements)
            self._flags.setdefault(name, np.zeros(shape, bool))[pages] = flags

    def _wrong(self, got: np.ndarray, wanted: np.ndarray, pages: slice) -> np.ndarray | None:
        dtype, expectation = self._spec.dtype, self._expectation
        error, allowed = _errors(got, wanted, expectation.moves, dtype)
        if _is_fine(error, allowed):
            return None
        fine = error <= allowed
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
