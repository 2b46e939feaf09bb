"""From a finished launch to its findings."""

from collections.abc import Collection, Sequence

from engine.checks import barriers, between_ops, bounds, deadlock, formats, inputs, muxes, protocol, races, sections
from engine.checks.evidence import Evidence, cb_subject
from engine.checks.loops.compiling import runner_for
from engine.checks.loops.rows import Breach
from engine.checks.scanning import scan
from engine.checks.skew import Skew
from engine.errors import refusal
from engine.placement.allocator import Buffer
from engine.recording.findings import Finding
from engine.recording.launches import Launch
from engine.recording.model import Recording

_LEAD_TO_DEADLOCK = ("cb-protocol", "dst-misuse", "race", "stale-config")


def check_launch(
    recording: Recording,
    launch: Launch,
    buffers: Sequence[Buffer],
    writable: Collection[Buffer],
    known: Sequence[Finding] = (),
    halted: bool = False,
    skew: Skew | None = None,
) -> list[Finding]:
    """Returns the findings in the order of their steps, one for each root cause, with those that were `known`.

    `buffers` are all that are allocated, and `writable` those whose logical data the op may change. Damage to another
    is found by comparing its snapshots in the launch's inputs and outputs. Unless a fault `halted` the launch, calls
    that never ended are a deadlock, whose wait-for graph is put in `launch.waits`.
    """
    evidence = Evidence(recording, launch, buffers, list(known))
    for finding in known:
        evidence.set_explained(finding.kernel_place, cb_subject(finding.cb))
    if len(launch.events.actions):
        _check_actions(evidence, writable, skew)
    evidence.findings.sort(key=lambda finding: finding.step)
    if not halted and not all(thread.finished for thread in launch.events.threads):
        _check_hang(evidence)
    return evidence.findings


def _check_actions(evidence: Evidence, writable: Collection[Buffer], skew: Skew | None) -> None:
    """Causes come before what follows from them, which is then left out."""
    events = evidence.events
    found = scan(events, evidence.chip, evidence.buffers, runner_for(len(events.actions)))
    muxes.check_muxes(evidence, found)
    sections.check_sections(evidence)
    formats.check_tensor_formats(evidence)
    if found.strays or found.breaches:
        formats.check_page_sizes(evidence, found)
        formats.check_settings(evidence, found)
    if found.breaches:
        protocol.check_protocol(evidence, found, *protocol.LOST_PLACE, Breach.SPILL)
    if found.strays:
        bounds.check_bounds(evidence, found)
    inputs.check_inputs(evidence, found, writable)
    if found.breaches:
        protocol.check_protocol(evidence, found, Breach.IN_FLIGHT)
    if found.rivals:
        races.check_races(evidence, found)
    if found.breaches:
        protocol.check_protocol(evidence, found, Breach.UNWAITED)
        if all(thread.finished for thread in events.threads):
            protocol.check_protocol(evidence, found, Breach.UNSEEN)
    if found.endless_transfers:
        barriers.check_endings(evidence, found)
    if skew is not None and evidence.chip.count > 1:
        between_ops.check_between_ops(evidence, found, skew)


def _check_hang(evidence: Evidence) -> None:
    races.check_missed_values(evidence)
    causes = [finding for finding in evidence.findings if finding.kind in _LEAD_TO_DEADLOCK and finding.is_error]
    if (hang := deadlock.diagnose(evidence)) and causes:
        evidence.findings.remove(hang)
        causes[0].what += f" The program then hangs: {hang.what[0].lower()}{hang.what[1:]}"


def hang_error(launch: Launch, findings: Sequence[Finding]) -> RuntimeError:
    """What to raise in the script, which on a chip would wait for ever."""
    root = next(wait.ledger for wait in launch.waits if wait.is_root)
    return refusal(f"deadlock: {next((f.message for f in findings if f.kind == 'deadlock'), root)}", "deadlock")
