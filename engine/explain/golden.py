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
_ROUNDS_TO_INF = 3.3e38
_OUTLIER = 32  # times the ordinary values beside it, which then keep at most two of the seven bits of bfloat8_b


@dataclass
class Loss:
    """Errors beyond the tolerance that the chip's arithmetic explains. They are lost precision, not a fault."""

    bound: Callable[..., Any]  # The largest such error of each element. Where it is inf, even an overflow is explained.
    cause: str
    advice: str


@dataclass
class Expectation:
    """`reference` takes torch and one torch tensor for each input. So do `slack` and the bound of `loss`.

    `slack` is the error that the op's arithmetic usually adds to each element, and it must stay small beside the
    result. It is called only if the output's own precision is not enough.
    """

    reference: Callable[..., Any] | None  # None: the output has the input's values
    inputs: list[Snapshot]
    dtype: DataType | None = None
    moves: bool = False  # values are only rearranged, so the reference may take them in their own format
    pointwise: bool = False
    slack: Callable[..., Any] | None = None
    loss: Loss | None = None
    peaked: bool = False  # one value is meant to dwarf its neighbours


@dataclass
class Comparison:
    golden: Golden
    complaint: str = ""  # about the shape or the dtype
    surplus: tuple[int, ...] | None = None  # an element that torch's result does not have
    crushed: np.ndarray | None = None  # elements lost to padding that shares their exponent
    outvoted: np.ndarray | None = None  # elements lost to a far larger value that shares it
    lost: np.ndarray | None = None  # elements whose error is explained by `loss`
    loss: Loss | None = None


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


@np.errstate(all="ignore")
def exponent_losses(
    values: np.ndarray, stored: np.ndarray, is_padding: np.ndarray | None, dtype: DataType
) -> tuple[np.ndarray, np.ndarray]:
    """Of values meant for block-float tiles: those lost to padding, and those lost to one far larger neighbour."""
    crushed, outvoted = np.zeros(values.shape, bool), np.zeros(values.shape, bool)
    damaged = np.abs(stored - values) * 8 > np.abs(values)
    if is_padding is not None:
        crushed = codec.lost_to_padding(np.where(is_padding, stored, values), is_padding, dtype)
        damaged &= ~crushed & ~is_padding
    counts = np.count_nonzero(damaged.reshape(-1, FACE), axis=-1)
    groups = np.flatnonzero(counts >= 3)
    # Only one or two outliers count: the small values of an ordinary spread are what a block float gives up.
    sizes = np.sort(np.abs(values.reshape(-1, FACE)[groups]), axis=-1)
    lone, paired = (~(sizes[:, -1 - outliers] * _OUTLIER >= sizes[:, -outliers]) for outliers in (1, 2))
    groups = groups[lone | (paired & (sizes[:, -3] > 0))]
    outvoted.reshape(-1, FACE)[groups] = damaged.reshape(-1, FACE)[groups]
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
        self._bounds: dict[Callable[..., Any], np.ndarray] = {}
        self._flags: dict[str, np.ndarray] = {}

    def judge(self, wanted_in: Callable[[slice], np.ndarray], keep: bool) -> Comparison:
        spec, kept = self._spec, []
        for pages in _page_chunks(spec):
            got, wanted = codec.unpack(self._output.raw[pages], spec.dtype), wanted_in(pages)
            self._flag("wrong", pages, self._wrong(got, wanted, pages))
            if spec.dtype.is_block:
                is_padding = ~spec.logical_elements(np.arange(pages.start, pages.stop)) if spec.has_padding else None
                by_padding, by_data = exponent_losses(wanted, got, is_padding, spec.dtype)
                self._flag("crushed", pages, by_padding)
                self._flag("outvoted", pages, None if self._expectation.peaked else by_data)
            kept += [wanted] if keep else []
        if self._flags and not keep:
            kept = list(map(wanted_in, _page_chunks(spec)))
        golden = Golden(
            False, np.concatenate(kept) if kept else None, self._flags.get("wrong", self._flags.get("crushed"))
        )
        crushed, outvoted, lost = map(self._flags.get, ("crushed", "outvoted", "lost"))
        return Comparison(golden, "", None, crushed, outvoted, lost, self._expectation.loss)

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
            fine = np.where(np.abs(wanted) < _ROUNDS_TO_INF, fine, _same_overflow(got, wanted))
        if dtype.is_block:
            exponents = self._output.raw[pages, : dtype.header_bytes].astype(np.float64)
            allowed = allowed + (2.0 ** (exponents - 125 - dtype.precision)).repeat(FACE, axis=-1)
            fine |= error <= allowed
        if self._spec.has_padding:
            fine |= ~self._spec.logical_elements(np.arange(pages.start, pages.stop))
        if not fine.all() and expectation.slack is not None:
            slack = self._bound(expectation.slack, pages)
            fine |= np.isfinite(slack) & np.isfinite(error) & (error <= allowed + slack)
        if not fine.all() and expectation.loss is not None:
            bound = self._bound(expectation.loss.bound, pages)
            lost = ~fine & ((error <= allowed + bound) & np.isfinite(error) | np.isinf(bound))
            self._flag("lost", pages, lost)
            fine |= lost
        return ~fine

    def _bound(self, function: Callable[..., Any], pages: slice) -> np.ndarray:
        if function not in self._bounds:
            bound = np.broadcast_to(_evaluate(function, self._expectation), self._spec.shape)
            self._bounds[function] = self._spec.paged(bound.astype(np.float32))
        return self._bounds[function][pages]


def _same_overflow(got: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where torch gives NaN any value passes: the chip makes it inf, and gives 0 for 0 × inf and for inf − inf."""
    return np.isnan(wanted) | (~(np.abs(got) < _ROUNDS_TO_INF) & (np.isnan(got) | (np.sign(got) == np.sign(wanted))))
