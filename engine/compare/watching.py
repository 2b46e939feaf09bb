"""Sees every tensor that the script computes with torch. Importing this imports torch."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.weak import WeakIdKeyDictionary

from engine import limits
from engine.compare.fused import STAGES
from engine.compare.measure import error_between
from engine.compare.model import Model
from engine.compare.reference import NOT_FROM_TTNN, Reference
from engine.compare.sketches import Spool, squeezed
from engine.placement.allocator import Line
from engine.recording.agreement import TorchCall
from engine.runtime.session import Session
from engine.sources import is_engine_file
from engine.torch_bridge import as_numpy

_NUDGE = 2.0**-8
_COPIES = frozenset({"clone", "_to_copy", "_unsafe_view", "copy_", "lift_fresh_copy"})
# These take only a shape from the tensor that they are given, or leave its values alone.
_MAKERS = ("empty", "zero", "ones", "full", "fill_", "new_", "resize_", "set_", "lift_fresh")
# These pass errors on as they are, and can be costly to run again.
_STEADY = frozenset({"mm", "bmm", "addmm", "convolution", "mul", "cat", "stack", "embedding", "native_batch_norm"})
_USUAL_NAMES = {
    "mm": "matmul",
    "bmm": "matmul",
    "addmm": "linear",
    "_scaled_dot_product_flash_attention_for_cpu": "scaled_dot_product_attention",
}
_DTYPES = {torch.float32, torch.bfloat16, torch.float16, torch.float64, torch.bool}
_DTYPES |= {torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8}


class _Known(NamedTuple):
    reference: Reference
    write: Reference | None  # The last write to the tensor's storage when it was seen.


class Watcher(TorchDispatchMode):
    def __init__(self, session: Session, spool: Spool, model: Model) -> None:
        super().__init__()
        self.references: list[Reference] = []
        self._session, self._spool, self._model = session, spool, model
        self._known, self._writes = WeakIdKeyDictionary(), WeakIdKeyDictionary()
        self._noise = torch.randn(1 << 16 | 1, generator=torch.Generator().manual_seed(0)) * _NUDGE + 1

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise torch imports its compiler, which takes seconds."""
        return False

    @contextmanager
    def watching(self) -> Iterator[None]:
        # The fast path runs a whole transformer layer as one call.
        was_fast = torch.backends.mha.get_fastpath_enabled()
        torch.backends.mha.set_fastpath_enabled(False)
        try:
            with self:
                yield
        finally:
            torch.backends.mha.set_fastpath_enabled(was_fast)

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        __tracebackhide__ = True
        kwargs = kwargs or {}
        if self._session.op is not None or not hasattr(function, "_schema"):
            return function(*args, **kwargs)
        if torch.is_inference_mode_enabled():
            # In this mode torch has not yet broken its composite calls into the basic ones.
            with self:
                if (result := function.decompose(*args, **kwargs)) is not NotImplemented:
                    return result
        name = function.overloadpacket.__name__
        given = args[1:] if name == "copy_" else (args, {key: one for key, one in kwargs.items() if key != "out"})
        is_random = torch.Tag.nondeterministic_seeded in function.tags and name not in STAGES
        inputs = [] if name.startswith(_MAKERS) or is_random else _plain_tensors(given)
        call = TorchCall(_USUAL_NAMES.get(name, name.strip("_").removeprefix("native_")), _users_line())
        parents = [self._reference_of(tensor, call.line) for tensor in inputs]
        first, result = len(self.references), function(*args, **kwargs)
        for position, tensor in enumerate(_plain_tensors(result)):
            if not parents:
                # It is looked at when it is first used, since most such tensors are overwritten before that.
                self._known.pop(tensor, None)
                continue
            if (function.is_view or name in _COPIES) and _has_same_values(tensor, inputs[0]):
                reference = parents[0]
                self._add_sketch(reference, tensor)
            elif function.is_view or function._schema.is_mutable:
                reference = self._add(call, tensor, parents)
            elif position:
                reference = self._add(call, tensor, parents)
                reference.is_aside = True
            else:
                reference = self._add_result(call, tensor, parents, function, args, kwargs)
            if function._schema.is_mutable:
                self._writes[tensor.untyped_storage()] = reference
            self._known[tensor] = _Known(reference, self._writes.get(tensor.untyped_storage()))
        if any(isinstance(one, torch.Tensor) and _is_wrapper(one) for one in tree_leaves(given)):
            # A wrapper hides its values, and a port keeps ttnn's results in such tensors.
            for reference in self.references[first:]:
                reference.after = max(reference.after, self._model.last_read)
        return result

    def _reference_of(self, tensor: Any, line: Line) -> Reference:
        known, write = self._known.get(tensor), self._writes.get(tensor.untyped_storage())
        if known is not None and known.write is write:
            return known.reference
        if write is None:
            reference = self._add(TorchCall("input", line), tensor, [])
            reference.after = self._model.source_of(_values(tensor))
        else:
            # It has been written through another view.
            reference = self._add(write.call, tensor, [write, *([known.reference] if known else [])])
        self._known[tensor] = _Known(reference, write)
        return reference

    def _add(self, call: TorchCall, tensor: Any, parents: list[Reference]) -> Reference:
        parents = list(dict.fromkeys(parents))
        after = max((parent.after for parent in parents), default=NOT_FROM_TTNN)
        reference = Reference(len(self.references), call, tuple(tensor.shape), parents, after)
        for parent in parents:
            parent.children.append(reference)
        self.references.append(reference)
        self._add_sketch(reference, tensor)
        return reference

    def _add_sketch(self, reference: Reference, tensor: Any) -> None:
        """A view that splits a dimension can be read in more orders."""
        values = squeezed(_values(tensor))
        if all(sketch.shape != values.shape for sketch in reference.sketches):
            reference.sketches.append(self._spool.keep(values, is_constant=not reference.parents))

    def _add_result(
        self, call: TorchCall, tensor: Any, parents: list[Reference], function: Any, args: Any, kwargs: Any
    ) -> Reference:
        name, stages = function.overloadpacket.__name__, list[Reference]()
        if not tensor.is_floating_point() or tensor.numel() > limits.COMPARED_ELEMENTS:
            return self._add(call, tensor, parents)
        gain = 1.0 if name in _STEADY else self._gain(tensor, function, args, kwargs)
        named = dict(zip((argument.name for argument in function._schema.arguments), args, strict=False)) | kwargs
        if name in STAGES and _stage_elements(named) <= limits.COMPARED_ELEMENTS:
            for label, values in STAGES[name](result=tensor, **tree_map_only(torch.Tensor, _widened, named)):
                part = TorchCall(f"{call.name} ({label})", call.line)
                stages.append(self._add(part, values, stages[-1:] or parents))
        reference = self._add(call, tensor, [*parents, *stages[-1:]])
        reference.gain = gain
        for stage in stages:
            stage.is_aside, stage.whole = True, reference
        if stages:
            stages[-1].gain = gain
        return reference

    def _gain(self, result: Any, function: Any, args: Any, kwargs: Any) -> float:
        """The call is run again on inputs that are off by a rounding error."""
        shifts = count()

        def nudged(tensor: Any) -> Any:
            if not tensor.is_floating_point():
                return tensor
            noise = self._noise.roll(next(shifts)).repeat(tensor.numel() // len(self._noise) + 1)
            return (tensor * noise[: tensor.numel()].reshape(tensor.shape)).to(tensor.dtype)

        try:
            args, kwargs = tree_map_only(torch.Tensor, nudged, (args, kwargs))
            again = _plain_tensors(function(*args, **kwargs))[0]
        except (RuntimeError, IndexError):
            # Some calls take only exact inputs, such as a symmetric matrix.
            return 1.0
        return error_between(_values(again), _values(result)) / _NUDGE or 1 if again.shape == result.shape else 1


def _is_wrapper(tensor: Any) -> bool:
    return type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def _plain_tensors(value: Any) -> list[Any]:
    return [
        one
        for one in tree_leaves(value)
        if isinstance(one, torch.Tensor)
        and not _is_wrapper(one)
        and (one.is_cpu and one.layout is torch.strided and not one.is_nested)
        and (one.dtype in _DTYPES and one.numel())
    ]


def _values(tensor: Any) -> np.ndarray:
    # A tensor whose memory numpy has seen can never be resized, so numpy is given another tensor over it.
    with torch._C.DisableTorchFunction():
        return as_numpy(torch.from_dlpack(tensor.detach().resolve_neg()))


def _widened(tensor: Any) -> Any:
    return tensor.float() if tensor.is_floating_point() else tensor


def _stage_elements(named: dict[str, Any]) -> int:
    """Attention's scores can be far larger than its result."""
    return named["query"].shape[:-1].numel() * named["key"].shape[-2] if "query" in named else 0


def _has_same_values(tensor: Any, source: Any) -> bool:
    return tensor.numel() == source.numel() and (tensor.is_floating_point() or not source.is_floating_point())


def _users_line() -> Line:
    frame = sys._getframe(1)
    while frame.f_back and (
        is_engine_file(frame.f_code.co_filename) or str(frame.f_globals.get("__name__")).partition(".")[0] == "torch"
    ):
        frame = frame.f_back
    return Line(frame.f_code.co_filename, frame.f_lineno or 0)
