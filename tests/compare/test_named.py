"""References that a script names."""

import subprocess
import sys
from pathlib import Path

import pytest

from workbench import sources
from workbench.sources import Request

ADD_KERNELS = (Path(__file__).parents[2] / "examples" / "add_kernels.py").read_text()
CHECKED = """
    from tests.ttnn.utils_for_testing import assert_allclose, assert_with_pcc
    expected = torch.tanh(a @ w[0]) @ w[1]
    x = ttnn.relu(put(a) @ put(w[0]))  # activation
    x = ttnn.matmul(x, put(w[1]))  # last
"""


@pytest.mark.parametrize(
    "check",
    [
        "assert_with_pcc(expected, ttnn.to_torch(x), 0.99)",
        "assert_with_pcc(expected, x)",
        "assert_allclose(expected.T, ttnn.to_torch(x).float().T)",
        "torch.testing.assert_close(ttnn.to_torch(x).float(), expected)",
    ],
)
def test_a_failed_check_names_the_op_behind_it_and_watching_finds_the_cause(compared, blamed, check):
    recording = compared(f"{CHECKED}    {check}", compare=False)
    assert blamed(recording) == "matmul last" and 0.5 < recording.ops[5].agreement.error < 1.5
    assert "at model.py:9" in recording.findings[0].what and "tilescope compare" in recording.findings[0].advice
    recording = compared(f"{CHECKED}    {check}")
    assert blamed(recording) == "relu activation" and len(recording.findings) == 1


def test_a_failed_assert_about_something_else_is_no_finding(compared):
    script = "print(a @ w[0], ttnn.to_torch(put(a) @ put(w[0])))\nassert 1 > 2"
    assert not compared(script).findings and not compared(script, compare=False).findings


def test_expect_finds_the_first_of_its_tensors_that_is_off(compared, blamed):
    script = """
        from engine.compare import expect
        first, x = a @ w[0], put(a) @ put(w[0])
        print(expect(x, first[None]))
        x = ttnn.relu(x)  # activation
        print(expect(x, first.tanh().numpy()), expect(x * 2.0, first.tanh() * 2), expect(x, first.tanh(), tolerance=9))
    """
    recording = compared(script, compare=False)
    assert recording.output.split() == ["True", "False", "False", "True"] and blamed(recording) == "relu activation"
    assert "Last to agree: op 2 matmul" in recording.findings[0].what


@pytest.mark.parametrize(
    ("call", "complaint"),
    [("expect(a, a)", "ttnn tensor first"), ("expect(put(a), 1)", "not int"), ("expect(put(a), a.T)", "[64, 32]")],
)
def test_expect_refuses_what_it_cannot_compare(tilescope, write, call, complaint):
    ran = tilescope("run", write(f"from engine.compare import expect\n{call}"))
    assert ran.status == 1 and complaint in ran.err


@pytest.mark.parametrize(("value", "kinds"), [("x + y", []), ("x + y + (x == 5) * 99", ["golden-mismatch"])])
def test_expect_gives_a_generic_op_a_reference(tmp_path, value, kinds):
    old = "assert torch.equal(ttnn.to_torch(add(a, b, device)), x + y)"
    new = f"from engine.compare import expect; expect(add(a, b, device), {value})"
    (tmp_path / "add.py").write_text(ADD_KERNELS.replace(old, new))
    recording = sources.load(Request(str(tmp_path / "add.py")))
    op = next(op for op in recording.ops if op.name == "generic_op")
    assert [finding.kind for finding in recording.findings] == kinds and op.golden.values is not None
    assert all("add_tiles" in recording.source_line(finding.file, finding.line) for finding in recording.findings)


def test_pytest_compares_when_asked(write, tmp_path):
    body = f"def test_model():{CHECKED}    assert_with_pcc(expected, x)\n"
    command = [sys.executable, "-m", "pytest", "--tilescope", "--tilescope-compare", write(body, "test_model.py")]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "test_model.py:8: error: divergence (op 3 relu" in ran.stdout
