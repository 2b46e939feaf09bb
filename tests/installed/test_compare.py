"""`tilescope compare` on the installed ttnn."""

from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "mlp.py"
TRACED = """import sys, torch, ttnn
device = ttnn.open_device(device_id=0, trace_region_size=1 << 20)
put = lambda values, **options: ttnn.from_torch(values, ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, **options)
x = put(torch.zeros(32, 32), device=device)
model = lambda: getattr(ttnn, sys.argv[1])(x + x) + x
model()
trace = ttnn.begin_trace_capture(device)
result = model()
ttnn.end_trace_capture(device, trace)
values = torch.randn(32, 32)
expected = (values + values).tanh() + values
ttnn.copy_host_to_device_tensor(put(values), x)
ttnn.execute_trace(device, trace)
ttnn.to_torch(result)
"""


def test_it_names_the_op_with_the_slip_and_nothing_once_that_is_mended(command, tmp_path):
    ran = command("compare", EXAMPLE, "--json", "report.json")
    first = ran.report["first"]
    assert (ran.status, first["name"], first["line"], first["torch"]["name"]) == (1, "relu", 22, "gelu")
    assert ran.report["ttnn"] != "builtin"
    (tmp_path / "mended.py").write_text(EXAMPLE.read_text().replace("layer == 2", "False"))
    ran = command("compare", "mended.py", "--json", "report.json")
    assert (ran.status, ran.report["first"]) == (0, None) and 0 < ran.report["ops"][-2]["error"] < 0.03


def test_named_references(run):
    ran = run("""
        from engine.compare import expect
        from tests.ttnn.utils_for_testing import assert_with_pcc
        values = torch.randn(32, 32)
        x = ttnn.relu(ttnn.from_torch(values, dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device))
        print(expect(x, values.relu()))
        assert_with_pcc(values, ttnn.to_torch(x + x))
    """)
    (finding,) = ran.report["findings"]
    assert "True" in ran.out and (finding["kind"], finding["line"]) == ("divergence", 7)
    assert "Last to agree: op 1 relu" in finding["message"]


@pytest.mark.parametrize("function, blamed", [("tanh", None), ("relu", "relu")])
def test_an_op_inside_a_trace_is_compared(command, tmp_path, function, blamed):
    (tmp_path / "traced.py").write_text(TRACED)
    ran = command("compare", "traced.py", "--json", "report.json", "--", function)
    first = ran.report["first"]
    assert (ran.status, first and first["name"]) == (int(bool(blamed)), blamed)
