"""The recording: the ops that a script called, each with its tensors and launches."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from engine.events.states import CircularBuffer
from engine.hardware.chips import Chip
from engine.placement.allocator import Buffer, Line
from engine.recording.agreement import Agreement, ModelComparison
from engine.recording.findings import Finding
from engine.recording.launches import Launch
from engine.recording.script import ScriptFrame
from engine.recording.snapshots import Snapshot
from engine.recording.source_text import Edit
from engine.recording.writes import WriteIndex

AGREES, INEXACT, DIFFERS, UNJUDGED = VERDICTS = ("agrees", "inexact", "differs", "unjudged")


@dataclass(eq=False)
class Golden:
    """How an op's first output compares with its reference on the op's own inputs."""

    exact: bool = False
    # Both have one row a page of the output, and one column an element.
    values: np.ndarray | None = None  # None if the output equals it, or agrees and is too large to keep
    wrong: np.ndarray | None = None  # None if no element is out of tolerance
    source: str = "torch"  # Who gave the values.


@dataclass(eq=False)
class Part:
    """One chip's share of an op on a mesh. The fields are as the op's."""

    chip: int
    place: tuple[int, int]  # Its row and column in the mesh.
    inputs: list[Snapshot] = field(default_factory=list)
    outputs: list[Snapshot] = field(default_factory=list)
    golden: Golden | None = None
    verdict: str | None = None
    reason: str = ""


@dataclass(eq=False)
class Op:
    """On a mesh, its tensors, golden and verdict are those of the chip that did worst, and `parts` has every chip's."""

    index: int
    name: str
    line: Line
    arguments: str = ""
    inputs: list[Snapshot] = field(default_factory=list)
    outputs: list[Snapshot] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)
    last_step: int = 0
    golden: Golden | None = None
    verdict: str | None = None  # None for an op that computes nothing.
    reason: str = ""  # Why it is unjudged, or whose reference judged it.
    error: str | None = None  # what it raised
    refused_cbs: list[CircularBuffer] = field(default_factory=list)  # those that did not fit in L1
    faulty: bool = False  # an error finding came of it
    dropped: bool = False  # its launches and bytes were given up to save memory
    stack: tuple[ScriptFrame, ...] = ()  # Innermost first; empty in a recording of version 1.
    variable: str = ""  # What the script assigns the result to.
    # If it has a finding or has raised, each argument's keyword and source, with `input_0` for the first tensor.
    call: tuple[tuple[str, str], ...] = ()
    agreement: Agreement | None = None  # With the script's own reference, if the run was compared with one.
    parts: tuple[Part, ...] = ()  # Row by row.
    chip: int = 0

    def show(self, part: Part) -> None:
        self.chip, self.inputs, self.outputs = part.chip, part.inputs, part.outputs
        self.golden, self.verdict, self.reason = part.golden, part.verdict, part.reason

    def on_chip(self, chip: int | None) -> "Op":
        """A copy with that chip's part in view. It is the op itself if the chip has no other."""
        if chip == self.chip or (part := next((one for one in self.parts if one.chip == chip), None)) is None:
            return self
        copy = replace(self)
        copy.show(part)
        return copy

    @property
    def steps(self) -> int:
        return self.last_step + 1

    def launch_at(self, step: int) -> Launch | None:
        """The launch that a step belongs to; the first for step 0."""
        if not self.launches:
            return None
        position = bisect_left(self.launches, step, key=lambda launch: launch.last_step)
        return self.launches[min(position, len(self.launches) - 1)]

    @property
    def callers(self) -> tuple[ScriptFrame, ...]:
        """The frames that say more than the op's line does."""
        return self.stack if len(self.stack) > 1 or any(frame.loops for frame in self.stack) else ()

    def describe(self) -> str:
        return f"{self.name} at {self.line}"


@dataclass(eq=False)
class Recording:
    chip: Chip
    title: str = ""
    folder: str = ""  # The script's, if it is known. A saved recording names files from there.
    ttnn: str = "builtin"  # or the version of the installed ttnn that was the host
    # The launches of an op may pass temporaries to one another that the host does not list, and that are only bytes.
    has_unlisted_tensors: bool = False
    scenario: tuple[str, str] | None = None  # its id and variant, if that is what was run
    schedule: int | None = None  # The seed that varied the interleaving.
    with_bug: str | None = None  # The scenario on whose old behaviour a script ran.
    ops: list[Op] = field(default_factory=list)
    buffers: list[Buffer] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)  # the text of each file that a line refers to
    edits: list[Edit] = field(default_factory=list)  # The later texts of those that changed between launches.
    output: str = ""  # what the script printed
    failure: str | None = None  # the traceback that ended the script
    status: int = 0  # the script's own exit status
    notes: list[str] = field(default_factory=list)  # what the user should know about the recording itself
    comparison: ModelComparison | None = None
    # Keeps the files that some ops' C++ kernels include, and names their CBs. It is slow, so it is done on demand.
    gather_sources: Callable[[Iterable[Op]], None] = lambda ops: None
    # Those that are slow to make, and that the replays of all threads share.
    write_indexes: dict[Launch, WriteIndex] = field(default_factory=dict)

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_error]

    def source(self, file: str, op: int | None = None) -> str:
        """As it was at an op; by default, at first."""
        edits = (edit.text for edit in reversed(self.edits) if edit.file == file and op is not None and edit.op <= op)
        return next(edits, self.sources.get(file, ""))

    def source_line(self, file: str, number: int, op: int | None = None) -> str:
        lines = self.source(file, op).split("\n")
        return lines[number - 1].strip() if 0 < number <= len(lines) else ""
