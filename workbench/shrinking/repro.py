"""One op with its inputs, and the script that it makes."""

import ast
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from engine.placement.config import DRAM_MEMORY_CONFIG, MemoryConfig
from engine.recording.model import Op
from engine.recording.snapshots import Snapshot
from engine.runtime.call_source import Arguments, source_of
from workbench.errors import UsageError

MOST_LITERALS = 16
_OP_NAME = re.compile(r"((experimental|transformer|kv_cache)\.)?[a-z]\w*")
_NAME = re.compile(r"input_\d+|device|float|ttnn(\.[A-Z]\w*(\.[A-Za-z]\w*)?)?")
_SYNTAX = (ast.Expression, ast.Constant, ast.List, ast.UnaryOp, ast.USub, ast.Call, ast.keyword, ast.Load)


@dataclass(frozen=True, eq=False)
class Input:
    values: np.ndarray
    dtype: str
    is_tiled: bool
    memory: MemoryConfig | None  # None on the host.
    pad_value: float
    focus: tuple[int, ...]  # The element that is likeliest to matter.
    filling: str = ""  # Source, with {} for the shape, that stands for the values.

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def is_integer(self) -> bool:
        return self.values.dtype.kind in "iu"

    @property
    def needs_a_file(self) -> bool:
        return not self.filling and self.values.size > MOST_LITERALS

    def resized(self, shape: tuple[int, ...]) -> "Input":
        """A smaller one keeps its focus, and a larger one repeats its values."""
        starts = [
            max(min(at // new * new, old - new), 0) for at, old, new in zip(self.focus, self.shape, shape, strict=True)
        ]
        picks = [(start + np.arange(new)) % old for start, old, new in zip(starts, self.shape, shape, strict=True)]
        focus = tuple(at - start for at, start in zip(self.focus, starts, strict=True))
        return replace(self, values=self.values[np.ix_(*picks)], focus=focus)

    def lines(self, number: int) -> list[str]:
        values = self.filling.format(list(self.shape)) or (
            f"saved[{number}]" if self.needs_a_file else f"torch.tensor({source_of(self.values.tolist())})"
        )
        options = [f"dtype=ttnn.{self.dtype}", *["layout=ttnn.TILE_LAYOUT"] * self.is_tiled]
        options += [f"pad_value={source_of(self.pad_value)}"] * bool(self.pad_value)
        options += ["device=device"] * (self.memory is not None)
        lines = [f"values = {values}{'.int()' * self.is_integer}"]
        lines.append(f"input_{number} = ttnn.from_torch(values, {', '.join(options)})")
        if self.memory not in (None, DRAM_MEMORY_CONFIG):
            lines.append(f"memory = {source_of(self.memory)}")
            lines.append(f"input_{number} = ttnn.to_memory_config(input_{number}, memory)")
        return lines


@dataclass(frozen=True, eq=False)
class Repro:
    name: str
    arguments: Arguments
    inputs: tuple[Input, ...]
    device_options: str = ""

    @property
    def needs_a_file(self) -> bool:
        return any(one.needs_a_file for one in self.inputs)

    def with_input(self, number: int, **changes: Any) -> "Repro":
        changed = replace(self.inputs[number], **changes)
        return replace(self, inputs=(*self.inputs[:number], changed, *self.inputs[number + 1 :]))

    def is_used(self, number: int) -> bool:
        return any(re.search(rf"\binput_{number}\b", source) for _, source in self.arguments)

    def uploads(self) -> list[str]:
        lines = ["torch.manual_seed(0)"] * any("rand" in one.filling for one in self.inputs)
        lines += ['saved = torch.load(__file__.removesuffix(".py") + ".inputs.pt")'] * self.needs_a_file
        return lines + [line for n, one in enumerate(self.inputs) if self.is_used(n) for line in one.lines(n)]

    def call(self) -> str:
        arguments = ", ".join(f"{keyword}={source}".removeprefix("=") for keyword, source in self.arguments)
        return f"result = ttnn.{self.name}({arguments})"


def repro_of(op: Op) -> Repro:
    """Raises UsageError, with the reason, for an op that cannot be written as a script."""
    # One that was too large to keep its steps still has its inputs.
    if op.dropped and any(one.pages is None and one.unset is not True for one in op.inputs):
        raise UsageError(f"Op {op.index}'s inputs were dropped. Run it again with --keep {op.index}.")
    if not op.call or not _OP_NAME.fullmatch(op.name) or not all(map(_is_plain_data, op.call)):
        raise UsageError(
            f"Op {op.index}, {op.describe()}, cannot be written as a script: it is not a call of a library op with "
            "tensors, numbers and configs, or it was recorded by an earlier release."
        )
    wrong = op.outputs[0].spec.first_index(op.golden.wrong) if op.golden and op.golden.wrong is not None else ()
    return Repro(op.name, op.call, tuple(_input_of(one, wrong) for one in op.inputs))


def _input_of(snapshot: Snapshot, wrong: tuple[int, ...]) -> Input:
    spec = snapshot.spec
    wide = np.int64 if spec.dtype.is_integer else np.float32
    corner = snapshot.padded_values().ravel()[-1:].astype(wide).item() if spec.has_padding and spec.tiled else 0
    aligned = (*[0] * len(spec.shape), *wrong)[len(wrong) :]
    focus = tuple(min(at, size - 1) for at, size in zip(aligned, spec.shape, strict=True))
    memory = spec.memory if snapshot.buffer else None
    return Input(snapshot.values().astype(wide), spec.dtype.label, spec.tiled, memory, corner, focus)


def _is_plain_data(argument: tuple[str, str]) -> bool:
    """A recording may come from anyone, and this source will be run."""
    keyword, source = argument
    try:
        nodes = list(ast.walk(ast.parse(source, mode="eval")))
    except (SyntaxError, ValueError, RecursionError):
        return False
    words = [keyword, *(node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))]
    return (
        "\n" not in source
        and all(re.fullmatch(r"[\w-]*", word) for word in words)
        and all(
            _NAME.fullmatch(ast.unparse(node))
            if isinstance(node, ast.Name | ast.Attribute)
            else isinstance(node, _SYNTAX)
            for node in nodes
        )
    )
