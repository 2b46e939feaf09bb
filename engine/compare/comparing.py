"""Runs the comparison beside a script, and puts its outcome in the recording."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from engine.checks.evidence import sentence
from engine.compare import mesh_faults
from engine.compare.agreement import Standings
from engine.compare.blame import Blame
from engine.compare.model import Model
from engine.compare.named import conclude_from_named, note_failed_check, report_divergence
from engine.compare.reference import Reference
from engine.compare.search import Search
from engine.compare.sketches import Spool
from engine.compare.wording import describe
from engine.recording.agreement import Agreement, ModelComparison
from engine.runtime.session import Session

# The error at which a model's output disagrees though rounding explains it. A script that fails has asked for less.
_LIMIT, _LIMIT_AFTER_AN_ASSERT, _LEAST_LIMIT = 0.2, 0.04, 0.005


@contextmanager
def comparing(session: Session) -> Iterator[None]:
    """The script runs within it. Torch is watched if the session asks; references that are named always count."""
    with ExitStack() as stack:
        stack.callback(conclude_from_named, session)
        if session.compares:
            stack.enter_context(_watching(session))
        try:
            yield
        except AssertionError as failure:
            note_failed_check(session, failure)
            raise


@contextmanager
def _watching(session: Session) -> Iterator[None]:
    from engine.compare.watching import Watcher

    with closing(Spool()) as spool:
        model = Model(spool)
        watcher, session.on_op = Watcher(session, spool, model), model.add
        session.on_replayed = model.add_replayed
        has_ended = has_failed = False
        try:
            with watcher.watching():
                yield
            has_ended = True
        except AssertionError:
            has_failed = True
            raise
        finally:
            session.on_op, session.on_replayed = lambda op: None, lambda *replayed: None
            session.progress("comparing with torch")
            _conclude(session, model, watcher.references, spool, has_ended, has_failed)


def _limit(session: Session, has_failed: bool) -> float:
    asked = (max(named.error / 2, _LEAST_LIMIT) for named in session.named if not named.agrees)
    return min(asked, default=_LIMIT_AFTER_AN_ASSERT if has_failed else _LIMIT)


def _conclude(
    session: Session, model: Model, references: list[Reference], spool: Spool, has_ended: bool, has_failed: bool
) -> None:
    recording = session.recording
    standings = Standings(model.results, Search(references, spool))
    blame = Blame(standings, references, has_ended)
    comparison = recording.comparison = ModelComparison(len(references))
    comparison.unmatched = tuple(dict.fromkeys(one.original.op.index for one in blame.ends_that_do_not_agree()))
    affected = set()
    if departure := blame.departure(_limit(session, has_failed), session.accepted_error):
        agreed, op = blame.last_agreed(departure.result), departure.result.op
        blame.pair_by_place(departure)
        session.keep_source(departure.wanted.call.line.file)
        comparison.first, comparison.agreed = op.index, tuple(dict.fromkeys(one.op.index for one in agreed))
        comparison.what, advice = describe(recording, standings, departure, agreed)
        affected = set(departure.affected)
        if fault := mesh_faults.behind(departure, standings):
            op, advice = fault.result.op, fault.advice
            comparison.first, comparison.what = op.index, f"{sentence(fault.what)} {comparison.what}"
        elif lying := mesh_faults.how_they_lie(departure.result.parents, standings):
            advice = f"{lying} {advice}"
        if not any(finding.op == op.index for finding in recording.errors):
            report_divergence(session, op, comparison.what, advice)
    elif fault := mesh_faults.though_it_agrees(standings, references, has_failed):
        comparison.first, comparison.what, affected = fault.result.op.index, sentence(fault.what), {fault.result}
        report_divergence(session, fault.result.op, comparison.what, fault.advice)
    if model.refused and (op := recording.ops[-1]).parts:
        remark = mesh_faults.crossed_text(op.name, model.refused) or mesh_faults.how_they_lie(model.refused, standings)
        for finding in (one for one in recording.errors if one.op == op.index and remark):
            finding.what = f"{finding.what.rstrip('.')}. {remark}"
    for result, standing in standings.items():
        # A result that is right but has no tensor in torch is often near one, and that says nothing of its error.
        match = standing.match if standing.agrees or result in affected else None
        new = Agreement(own=standing.own, departed=result in affected)
        if match:
            new.error, new.reference = match.error, match.reference.call
        old = result.op.agreement
        if old is None or (new.departed, new.error or 0) > (old.departed, old.error or 0):
            result.op.agreement = new
    if spool.is_full:
        session.note("The comparison ran out of room for tensors, so the later errors are estimated from samples.")
