"""Has a call judged on each of its chips. A collective's reference is given the operands of all."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from engine.hosts.installed.calls import Called
from engine.hosts.installed.tensors.objects import Seen
from engine.judge.arithmetic import Arithmetic
from engine.judge.cases import Case
from engine.judge.judging import judge
from engine.judge.reference import GIVES_NO_VALUES, Collective, NoAnswer, Reference
from engine.judge.unreferenced import has_packets
from engine.recording.launches import Launch
from engine.recording.model import AGREES, DIFFERS, Op
from engine.recording.snapshots import Snapshot
from engine.runtime.parts import viewing
from engine.runtime.session import Session

Item = TypeVar("Item")
Shards = dict[int | None, Item]  # What there is of one tensor on each chip. None stands for the host.


def by_chip(tensors: Iterable[Seen], make: Callable[[Seen], Item]) -> list[Shards[Item]]:
    return [{next(iter(part.chips), None): make(part) for part in seen.parts} for seen in tensors]


def on_chip(tensors: Iterable[Shards[Item]], chip: int) -> list[Item]:
    """A tensor that the chip lacks is given as another has it."""
    return [shards[chip] if chip in shards else next(iter(shards.values())) for shards in tensors]


def of_all(tensors: Iterable[Shards[Item]]) -> list[Item]:
    return [one for shards in tensors for one in shards.values()]


def judge_on_each_chip(
    session: Session,
    called: Called,
    operands: Sequence[Shards[Snapshot]],
    returned: Sequence[Shards[Snapshot]],
    launches: Sequence[Launch],
    readable: Callable[[Seen, Snapshot], Snapshot],
) -> list[Case]:
    op, arithmetic, cases = session.op, Arithmetic.of(session.launched), list[Case]()
    assert op is not None
    session.launched, known = [], len(session.recording.findings)
    if isinstance(called.reference, Reference) and len(called.places) > 1 and any(map(has_packets, launches)):
        called = replace(called, reference="it has no reference across chips")
    right: dict[object, Op] = {}
    for chip in called.chips:
        own = on_chip(operands, chip), on_chip(returned, chip)
        cases.append(case := called.on(chip).case(chip, arithmetic, *own, launches, readable))
        if isinstance(called.reference, Collective):
            _widen(case, called, called.reference, operands, chip)
        key = _identity(case) if op.parts and op.name == case.call.name else None
        with viewing(op, chip):
            if twin := right.get(key):
                op.golden, op.verdict, op.reason = twin.golden, twin.verdict, twin.reason
                continue
            judge(session, case)
            if op.reason == GIVES_NO_VALUES and isinstance(called.reference, Collective):
                op.verdict, op.reason = None, ""
            if key and op.verdict == AGREES:
                right[key] = replace(op)
    wrong = [str(part.chip) for part in op.parts if part.verdict == DIFFERS]
    for finding in session.recording.findings[known:] if wrong and len(op.parts) > 1 else ():
        which = "every chip" if len(wrong) == len(op.parts) else f"chip{'s' * (len(wrong) > 1)} {', '.join(wrong)}"
        finding.what += f" The result is wrong on {which}."
    return cases


def _widen(case: Case, called: Called, collective: Collective, operands: Sequence[Shards[Snapshot]], chip: int) -> None:
    """The chip's own operands keep their numbers. No other chip can take part in an experiment."""
    others = [one for one in called.places if one != chip]
    case.run.operands = [one for owner in (chip, *others) for one in on_chip(operands, owner)]
    firsts = {called.places[owner]: n * len(operands) for n, owner in enumerate((chip, *others))}
    assert called.bench is not None
    case.bench = replace(called.bench, device=None)
    try:
        case.reference = collective.on(called.places[chip], firsts)
    except NoAnswer as why:
        case.reference = str(why)


def _identity(case: Case) -> object:
    """Replicas share their arrays, so a chip that has just what another had needs no judging of its own."""
    reference, run = case.reference, case.run
    if not isinstance(reference, Reference) or run.written or case.unused_outputs:
        return None
    tensors = [*(run.operands[number] for number in reference.operand_numbers), *run.returned]
    if any(one.pages is None or one.unset is not False for one in tensors):
        return None
    return reference.variant, *((id(one.pages), one.spec) for one in tensors)
