"""Gives an op its verdict, and reports what is wrong with its results."""

from engine.explain import causes
from engine.judge import unreferenced
from engine.judge.cases import Case
from engine.judge.reference import GIVES_NO_VALUES, NoAnswer, OutOfRange, Reference
from engine.recording.findings import Finding
from engine.recording.model import AGREES, DIFFERS, INEXACT, UNJUDGED, Golden, Op
from engine.recording.snapshots import Snapshot, same_bits
from engine.runtime.parts import WORST_FIRST
from engine.runtime.running_op import drop_if_not_whole
from engine.runtime.session import Session


def judge(session: Session, case: Case) -> None:
    """The running op may be judged several times, as a trace is. It then keeps its worst verdict."""
    op = session.op
    assert op is not None
    was_faulty = op.faulty
    try:
        verdict, reason, finding = _verdict(session, op, case)
        if verdict == UNJUDGED and reason != GIVES_NO_VALUES and (finding := unreferenced.finding_in(op, case)):
            verdict, reason = (DIFFERS, "no reference was needed") if finding.is_error else (verdict, reason)
    except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError) as error:
        # The script has done nothing wrong, so it goes on.
        verdict, reason, finding = UNJUDGED, f"tilescope's judge failed, with {type(error).__name__}: {error}", None
    if finding is not None and finding.kind == "out-of-bounds" and case.call.name == op.name:
        session.withdraw(op)
        was_faulty = False
    if finding is not None and not was_faulty:
        if finding.file == op.line.file and finding.line == op.line.number:
            finding.file, finding.line = case.line
        finding.chip = op.chip
        session.report(finding)
    if not case.launches and verdict in (AGREES, UNJUDGED):
        return
    reason = reason if case.call.name == op.name else f"{case.call.name} at {case.line}: {reason}"
    if WORST_FIRST.index(verdict) < WORST_FIRST.index(op.verdict):
        op.verdict, op.reason = verdict, reason


def _verdict(session: Session, op: Op, case: Case) -> tuple[str, str, Finding | None]:
    reference = case.reference
    if isinstance(reference, str):
        return UNJUDGED, reference, None
    reason = f"by {reference.source}"
    if _has_same_bytes(case, reference):
        _keep(op, case.run.returned[0], Golden(exact=True, source=reference.source))
        return AGREES, reason, None
    # These import torch, which takes seconds.
    from engine.judge import wording
    from engine.judge.assessment import assess
    from engine.judge.diagnosis import Diagnosis, diagnose

    try:
        assessment = assess(reference, case.run, session.compares)
    except NoAnswer as why:
        return UNJUDGED, str(why), None
    except OutOfRange as index:
        finding = wording.out_of_range(op, case, index)
        return (DIFFERS, reason, finding) if finding else (UNJUDGED, "the reference fails on this call", None)
    drop_if_not_whole(session, op)
    comparisons, failures = assessment.comparisons, assessment.failures
    gap = unreferenced.unwritten_result(op, case, {one.output: one.is_free for one in comparisons})
    diagnosis = Diagnosis(DIFFERS if gap else AGREES)
    if failures and not gap:
        diagnosis = Diagnosis(DIFFERS) if op.faulty else diagnose(case, reference, assessment)
    if diagnosis.verdict == UNJUDGED:
        return UNJUDGED, diagnosis.cause, None
    if diagnosis.verdict == AGREES and all(one.is_free is not None and one.is_free.all() for one in comparisons):
        return UNJUDGED, "its inputs leave the result undefined", None
    for one in comparisons:
        one.wrong = None if diagnosis.verdict == AGREES else one.wrong
        if op.outputs[:1] == [one.output] or not one.agrees:
            _keep(op, one.output, wording.golden_of(one, reference.source, session.compares))
    if gap or op.faulty:
        return diagnosis.verdict, reason, gap
    if diagnosis.verdict == AGREES:
        is_plain = not (assessment.survey.has_functions or assessment.survey.has_sums)
        lost = (wording.lost_digits(session.recording, op, one, is_plain) for one in comparisons)
        doubts = (wording.doubt_of_rank(op, case.call.name, one, reference.source) for one in comparisons)
        finding = next(filter(None, (*lost, *doubts)), None)
        return DIFFERS if finding and finding.is_error else AGREES, reason, finding
    word = wording.imprecision if diagnosis.verdict == INEXACT else wording.mismatch
    finding = word(session.recording, op, case.call.name, failures[0], reference.source, *diagnosis[1:])
    return diagnosis.verdict, reason, causes.naming_inner_op(op, finding)


def _keep(op: Op, output: Snapshot, golden: Golden) -> None:
    """An op keeps the golden of its first output. If it returns nothing, what it got wrong becomes its output."""
    if not op.outputs and golden.wrong is not None:
        op.outputs.append(output)
    if op.outputs[:1] == [output]:
        op.golden = golden


def _has_same_bytes(case: Case, reference: Reference) -> bool:
    if not (reference.keeps_values and reference.operand_numbers and len(case.run.returned) == 1):
        return False
    source, output = case.run.operands[reference.operand_numbers[0]], case.run.returned[0]
    cuts = {(one.spec.shape, one.spec.page_shape, one.spec.padded_shape, one.spec.dtype) for one in (source, output)}
    is_expected = not reference.dtypes or output.spec.dtype in reference.dtypes
    return len(cuts) == 1 and is_expected and output.unset is False and same_bits(source.raw, output.raw)
