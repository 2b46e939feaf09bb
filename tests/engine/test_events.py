"""A launch's events say what each core did, whatever the machine did to run it quickly."""

from pathlib import Path

from engine.events.tables import Act
from engine.hardware.cores import CoreCoord
from engine.runtime.session import Session
from workbench.runner import run_script


def test_each_core_has_its_own_calls_and_actions():
    recording = run_script(Session(), Path(__file__).parents[2] / "examples" / "add_kernels.py")
    launch = next(op for op in recording.ops if op.name == "generic_op").launches[0]
    events = launch.events
    assert len(events.calls) == launch.steps
    reads = [events.call(n) for n in range(events.steps) if events.site_of(n).name == "noc_async_read_page"]
    pages = launch.outputs[0].spec.page_count
    assert sorted(call.arguments[0].first for call in reads) == sorted([*range(pages)] * 2)
    actions = events.actions[events.actions_on(CoreCoord(1, 0))]
    assert (actions["act"] == Act.PUSH).sum() == (actions["act"] == Act.POP).sum() > 0
