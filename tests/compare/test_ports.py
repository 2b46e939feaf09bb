"""Models as people port them: fused, reordered, padded, cached and traced."""

import json
from pathlib import Path

import pytest

from views.comparison_report import is_undecided
from workbench import sources
from workbench.sources import Request

PORT = str(Path(__file__).parents[1] / "support" / "planted_port.py")
HABITS = [(), ("reordered",), ("reordered", "padded")]


def run(*arguments):
    recording = sources.load(Request(PORT, arguments=arguments, compare=True), echo=lambda: False)
    assert recording.failure is None
    return recording


@pytest.mark.parametrize("habits", HABITS)
def test_a_right_port_agrees(habits):
    recording = run("none", *habits)
    assert recording.comparison.first is None and not is_undecided(recording) and recording.findings == []


@pytest.mark.parametrize("habits", HABITS)
@pytest.mark.parametrize("bug", ["mask", "theta", "turn", "stale", "position"])
def test_the_line_with_the_bug_is_blamed(bug, habits):
    recording = run(bug, *habits)
    op = recording.ops[recording.comparison.first]
    assert bug in recording.source_line(*op.line).partition("#")[2].split()


def test_a_result_that_matches_nothing_is_never_said_to_agree(tilescope, write, tmp_path):
    script = write("""
        expected = a @ w[0]
        ttnn.to_torch(ttnn.sin(put(a) @ put(w[0])))
    """)
    ran = tilescope("compare", script, "--json", "report.json")
    report = json.loads((tmp_path / "report.json").read_text())
    assert ran.status == 2 and "It cannot be told" in ran.out and "agrees with its" not in ran.out
    assert [report["ops"][number]["name"] for number in report["unmatched"]] == ["sin"]


@pytest.mark.parametrize("weight, wanted", [(2, "from_torch"), (0, "matmul last")])
def test_a_detour_through_numpy_carries_its_error_on(compared, blamed, weight, wanted):
    recording = compared(f"""
        expected = (a @ w[0]).relu() @ w[2]
        hidden = ttnn.to_torch(put(a) @ put(w[0], ttnn.bfloat4_b)).float().numpy().clip(0)
        ttnn.to_torch(put(torch.from_numpy(hidden)) @ put(w[{weight}]))  # last
    """)
    assert blamed(recording) == wanted


def test_what_is_computed_from_a_wrapped_result_is_no_reference(compared, blamed):
    recording = compared("""
        class Wrapped(torch.Tensor):
            def __new__(cls, values):
                wrapper = torch.Tensor._make_wrapper_subclass(cls, values.shape)
                wrapper.values_inside = values
                return wrapper
            @classmethod
            def __torch_dispatch__(cls, function, types, args, kwargs=None):
                return function(*(getattr(one, "values_inside", one) for one in args))
        expected = ((a @ w[0]).relu() + a) @ w[1]
        hidden = ttnn.gelu(put(a) @ put(w[0]))  # gelu
        ttnn.to_torch(put(Wrapped(ttnn.to_torch(hidden).float()) + a) @ put(w[1]))
    """)
    matches = [op.agreement.error for op in recording.ops if op.name == "from_torch"]
    assert blamed(recording) == "gelu gelu" and matches[2] > 0.01


def test_a_loss_that_was_chosen_can_be_accepted(tilescope, write):
    script = write("""
        expected = a @ w[0] @ w[1] @ w[2]
        x = put(a)
        for weight in w:
            x = ttnn.matmul(x, put(weight, ttnn.bfloat4_b))
        ttnn.to_torch(x)
    """)
    assert [tilescope("compare", script, *options).status for options in ([], ["--accept", "5%"])] == [1, 1]
    assert tilescope("compare", script, "--accept", "40%").status == 0
    script.write_text(script.read_text().replace("put(weight, ", "put(w[0], "))
    assert tilescope("compare", script, "--accept", "40%").status == 1


@pytest.mark.parametrize("habits", HABITS)
def test_a_fused_op_is_held_to_the_last_of_torchs_calls(habits):
    recording = run("theta", *habits)
    what, agreement = recording.comparison.what, recording.ops[recording.comparison.first].agreement
    assert " add at planted_port.py" in what and " mul at " not in what
    assert agreement.error is None if "reordered" in habits else agreement.error < 1
