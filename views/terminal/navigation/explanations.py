"""A why-chain, a cell's history and a deadlock's waits are all lists of moments, each of which can be visited."""

from bisect import bisect_right
from dataclasses import dataclass, field

from engine.effects import marks
from engine.explain.history import change_of, writes_to
from engine.explain.hops import Hop, fold_copies
from engine.explain.moments import page_steps, writer_of
from engine.explain.places import Element, Place, locate, number_text
from engine.explain.stalls import deadlock_waits
from engine.explain.why import take_operand, why, why_output
from engine.hardware.cores import CoreCoord
from engine.recording.findings import Finding
from engine.recording.launches import Launch, Wait
from views.chain import hop_place, is_cut_short
from views.data.surfaces import SlotSurface
from views.data.tensor_facts import Statistics
from views.terminal.navigation.cursor import OpTensor
from views.terminal.navigation.destinations import at_moment, at_value
from views.terminal.navigation.locations import cell_name
from views.terminal.navigation.scene import Scene
from views.text import count

_MOST_WRITES = 200


@dataclass(frozen=True)
class Entry:
    head: str
    text: str
    where: str
    op: int
    step: int
    core: CoreCoord | None
    mark: int = marks.DATA
    place: Place | None = None
    element: Element | None = None
    role: str | None = None
    hop: Hop | None = None
    target: OpTensor | None = None

    def visit(self, scene: Scene) -> Scene:
        before, scene = scene, at_moment(scene, self.op, self.step, self.core)
        if self.target is not None:
            is_alike = before.surface is not None and before.surface.spec.shape == self.target.snapshot.spec.shape
            return scene.but(target=self.target, cell=before.cell if is_alike else (0, 0))
        scene = scene.but(role=self.role) if self.role else scene
        return at_value(scene, self.place, self.element) if self.place else scene


@dataclass
class Explanation:
    title: str
    entries: list[Entry] = field(default_factory=list)
    remark: str = ""
    chosen: int = -1
    hops: list[Hop] = field(default_factory=list)  # The whole of a why-chain, whose entries may have copies folded.
    is_folded: bool = True
    statistics: Statistics | None = None


def why_chain(scene: Scene) -> Explanation:
    title, target, launch, element = cell_name(scene), scene.target, scene.launch, scene.element
    remark, hops = "", []
    if isinstance(scene.surface, SlotSurface) and scene.surface.cleared:
        remark = "This DST slot reads as zero: nothing has written it since it was last released."
    elif isinstance(target, OpTensor) and scene.surface is not None:
        writer = writer_of(scene.op, target.snapshot) if target.side in ("output", "intermediate") else None
        first, last = (0, 0)
        if writer is not None and not target.final:
            first, last = (steps[scene.page] for steps in page_steps(scene.replay, writer, target.snapshot))
        if writer is not None and element is not None and first <= scene.step < last:
            hops = why(scene.replay, writer, scene.step, element)
        else:
            hops = why_output(scene.replay, scene.op, target.snapshot, target.snapshot.spec.index_of(*scene.cell))
            remark = "Not written yet at this step: this is the value that it will get." if scene.step < first else ""
    elif launch is not None and element is not None:
        hops = why(scene.replay, launch, scene.step, element)
    return _chain(title, hops, remark, hops[0] if hops else None, True)


def _chain(title: str, hops: list[Hop], remark: str, chosen: Hop | None, is_folded: bool) -> Explanation:
    if is_cut_short(hops):
        remark = "The chain goes on: press w at its last hop."
    shown = fold_copies(hops) if is_folded else hops
    position = next((n for n, hop in enumerate(shown) if any(one is chosen for one in (hop, *hop.folded))), 0)
    return Explanation(title, [_hop_entry(hop) for hop in shown], remark, position, hops, is_folded)


def _hop_entry(hop: Hop) -> Entry:
    at = (hop.op, hop.step, hop.core)
    return Entry(number_text(hop.value), hop.text, hop_place(hop), *at, hop.mark, hop.place, hop.element, hop=hop)


def refolded(chain: Explanation) -> Explanation:
    """With its copies unfolded, or folded again."""
    hop = chain.entries[chain.chosen].hop
    return _chain(
        chain.title, chain.hops, chain.remark, hop.folded[0] if hop and hop.folded else hop, not chain.is_folded
    )


def forks_of(chain: Explanation) -> list[int]:
    """The entries at which the chain could go another way."""
    return [number for number, entry in enumerate(chain.entries) if entry.hop and len(entry.hop.operands) > 1]


def with_operand(scene: Scene, chain: Explanation, fork: int, operand: int) -> Explanation:
    position = next(n for n, hop in enumerate(chain.hops) if hop is chain.entries[fork].hop)
    hops = take_operand(scene.replay, chain.hops, position, operand)
    return _chain(chain.title, hops, "", hops[position], chain.is_folded)


def sides_of(scene: Scene, finding: Finding) -> list[Entry]:
    """The two accesses of a race; none for any other finding."""
    entries = []
    for step in () if finding.op is None or finding.other_step is None else (finding.step, finding.other_step):
        assert finding.op is not None
        launch = scene.ops[finding.op].launch_at(step)
        if launch is not None and 0 <= (call := launch.call_of(step)) < launch.events.steps:
            thread, line = launch.events.thread_of(call), launch.events.site_of(call).line
            head, source = f"{thread.label} {thread.core} {line}", scene.recording.source_line(*line, finding.op)
            entries.append(Entry(head, source, f"step {step}", finding.op, step, thread.core, role=thread.label))
    return entries


def cell_history(scene: Scene) -> Explanation:
    """A tensor's element over the life of its buffer; a slot's over this op, as the next one lays out L1 anew."""
    title, element = f"history of {cell_name(scene)}", scene.element
    if element is None:
        return Explanation(title, remark="It is on the host, so it has no address and no history.")
    ops = range(scene.op.index, scene.op.index + 1)
    if isinstance(scene.target, OpTensor) and (buffer := scene.target.snapshot.buffer):
        end = min(buffer.freed.op + min(buffer.freed.launch, 1), len(scene.ops)) if buffer.freed else len(scene.ops)
        ops = range(max(buffer.allocated.op, 0), max(end, ops.stop))
    writes = list(writes_to(scene.replay, element.address, element.dtype.itemsize, ops))
    past = bisect_right(writes, (scene.op.index, scene.step), key=lambda write: (write.launch.op, write.step))
    first, entries = max(min(past - _MOST_WRITES // 2, len(writes) - _MOST_WRITES), 0), []
    for write in writes[first : first + _MOST_WRITES]:
        change = change_of(scene.replay, write, element)
        author, place = change.author, locate(scene.chip, write.launch, element.address)
        head, where = f"{change.old_text} → {number_text(change.new)}", f"op {author.op} step {change.step}"
        entries.append(
            Entry(head, str(author), where, author.op, change.step, author.core, change.new_mark, place, element)
        )
    remark = f"The {len(entries)} nearest of {count(len(writes), 'write')}." if len(entries) < len(writes) else ""
    return Explanation(title, entries, remark if writes else "Nothing writes it.", past - first - 1)


def wait_edge(launch: Launch, wait: Wait) -> str:
    threads = launch.events.threads
    waiter, is_one_core = threads[wait.thread], len({threads[one.thread].core for one in deadlock_waits(launch)}) == 1
    others = []
    for other in (threads[number] for number in wait.on):
        name = other.label if other.core == waiter.core else f"{other.label} {other.core}"
        others.append(f"{name} (exited)" if other.finished else name)
    name = waiter.label if is_one_core else f"{waiter.label} {waiter.core}"
    return f"{name} ─{wait.resource}─▶ {', '.join(others) or 'nobody'}"


def wait_graph(launch: Launch) -> Explanation:
    entries = []
    for wait in deadlock_waits(launch):
        thread, edge = launch.events.threads[wait.thread], wait_edge(launch, wait)
        where = f"on core {thread.core}; the root cause" if wait.is_root else f"on core {thread.core}"
        entries.append(Entry(edge, wait.ledger, where, launch.op, launch.last_step, thread.core, role=thread.label))
    return Explanation("is it stuck", entries, chosen=0)
