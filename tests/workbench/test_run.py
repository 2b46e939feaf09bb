"""tilescope run gives a script what python gives it."""

import json
import subprocess
import sys

import pytest
from reports import clean_report

from engine import limits

CRUSHED = """
x = ttnn.from_torch(torch.ones(8, 20), ttnn.bfloat8_b, layout=ttnn.TILE_LAYOUT, device=device)
print(ttnn.to_torch(ttnn.reciprocal(x))[0, 19].item())
"""


def test_output_goes_to_stdout_and_findings_to_stderr(tilescope, script, tmp_path):
    path = script(CRUSHED)
    status, out, err = tilescope("run", path.name, "--json", "out.json")
    assert (status, out) == (1, "0.0\n") and err.startswith("repro.py:3: error: shared-exponent")
    report = json.loads((tmp_path / "out.json").read_text())
    assert [(op["index"], op["name"]) for op in report["ops"]] == [
        (0, "from_torch"),
        (1, "reciprocal"),
        (2, "to_torch"),
    ]
    (finding,) = report["findings"]
    assert [finding[key] for key in ("kind", "severity", "op", "core", "file", "line")] == [
        "shared-exponent",
        "error",
        1,
        [0, 0],
        str(path),
        3,
    ]
    assert 0 < finding["step"] < report["ops"][1]["steps"]


def test_arguments_main_and_neighbours(tilescope, script, tmp_path):
    # An earlier test may have imported the installed ttnn.
    ttnn_before = sys.modules.get("ttnn")
    (tmp_path / "a folder").mkdir()
    (tmp_path / "a folder" / "neighbour_of_repro.py").write_text("NAME = 'next door'")
    script(
        "import sys, __main__, neighbour_of_repro as n\nprint(__name__, __main__.n.NAME, sys.argv[1:])",
        "a folder/repro.py",
    )
    assert tilescope("run", "a folder/repro.py", "--", "--json", "run") == (
        0,
        "__main__ next door ['--json', 'run']\n",
        clean_report(0),
    )
    assert sys.modules.get("ttnn") is ttnn_before


@pytest.mark.parametrize("ending, status", [("exit()", 0), ("exit(3)", 3), ("exit('no')", 1)])
def test_the_exit_status_is_the_scripts(tilescope, script, ending, status):
    assert tilescope("run", script(f"from sys import exit\n{ending}")).status == status


def test_a_traceback_has_the_scripts_own_frames(tilescope, script):
    status, _, err = tilescope("run", script("def f(x):\n    return ttnn.reshape(x, (7,))\nf(ttnn.ones((2, 2)))"))
    files = [line.split('"')[1] for line in err.splitlines() if line.startswith("  File")]
    assert status == 1 and len(files) == 2 and all(file.endswith("repro.py") for file in files)
    assert "RuntimeError: Invalid arguments to reshape" in err and "repro.py:3: error: invalid-program" in err


def test_a_syntax_error(tilescope, script):
    status, _, err = tilescope("run", script("def f(:"))
    assert status == 1 and "SyntaxError" in err and "workbench" not in err


@pytest.mark.parametrize(
    "start, newline, encoding", [("\ufeff", "\r\n", "utf-8"), ("# coding: latin-1\n", "\n", "latin-1")]
)
def test_scripts_as_editors_save_them(tilescope, tmp_path, start, newline, encoding):
    text = start + "import ttnn\nttnn.reshape(ttnn.ones((2,)), (3,))  # é\n"
    (tmp_path / "a.py").write_bytes(text.replace("\n", newline).encode(encoding))
    assert "  > ttnn.reshape(ttnn.ones((2,)), (3,))  # é\n" in tilescope("run", "a.py").err


def test_the_scripts_own_engine_and_views_win(tilescope, script, tmp_path):
    (tmp_path / "engine.py").write_text("WHO = 'mine'")
    (tmp_path / "views").mkdir()
    (tmp_path / "views" / "text.py").write_text("WHO = 'mine too'")
    path = script(
        "import engine, views.text\nprint(engine.WHO, views.text.WHO, (ttnn.ones((1,), device=device) + 1).item())"
    )
    assert tilescope("run", path) == (0, "mine mine too 2.0\n", clean_report(1))
    assert "engine.py hides tilescope's own `engine`" in tilescope("run", script("from engine import kernel")).err


def test_the_helpers_that_bug_reports_import(tilescope, script):
    text = """
    from loguru import logger
    from models.common.utility_functions import comp_allclose, comp_pcc, torch_random
    from tests.ttnn.utils_for_testing import assert_allclose, assert_equal, assert_with_pcc, check_with_pcc
    x = torch_random((40, 40), -2, 3, torch.bfloat16)
    assert -2 <= x.min() < -1.9 and 2.9 < x.max() <= 3
    assert assert_with_pcc(x, ttnn.from_torch(x)) == (True, 1.0) and assert_equal(x, ttnn.from_torch(x))[0]
    assert comp_pcc(x, -x)[1] < -0.99 and comp_pcc(x, torch.ones(40, 40)) == (True, 1.0)
    assert not check_with_pcc(x, x[1:])[0] and not comp_allclose(x, x + 1)[0]
    assert_allclose(x, x + 1, atol=0.5)
    """
    assert "AssertionError: Max ATOL Delta: 1.0" in tilescope("run", script(text)).err


def test_the_chip_and_grid(tilescope, script):
    path = script("print(ttnn.get_arch_name(), *device.compute_with_storage_grid_size())")
    assert tilescope("run", path).out == "wormhole_b0 8 9\n"
    assert tilescope("--chip", "Blackhole", "run", path, "--grid", "11X10").out == "blackhole 11 10\n"


@pytest.mark.parametrize(
    "words, cause",
    [
        (["run", "missing.py"], "neither a file nor a scenario"),
        (["run", "softmax-pading"], "Did you mean softmax-padding?"),
        (["run", "."], "is a folder"),
        (["run", "repro.py", "--grid", "9x9"], "between 1x1 and 8x9"),
        (["run", "repro.py", "--variant", "fix"], "which is a script"),
        (["run", "repro.py", "--with-bug", "nothing"], "no scenario named nothing"),
        (["run", "repro.py", "--save", "repro.py"], "would overwrite"),
        (["run", "repro.py", "--json", "nowhere/out.json"], "does not exist"),
        (["why", "repro.py", "--op", "9"], "has ops 0 to 2"),
        (["why", "repro.py", "--at", "99,0"], "not an element"),
        (["history", "repro.py", "--cb", "7"], "has no CB 7; it has 0, 16."),
        (["history", "repro.py", "--slot", "1"], "go with --cb"),
    ],
)
def test_bad_usage_is_named(tilescope, script, words, cause):
    script(CRUSHED)
    status, out, err = tilescope(*words)
    assert (status, out) == (2, "") and cause in err


def test_why_history_and_diff(tilescope, script):
    script(CRUSHED)
    script(CRUSHED.replace("device=device", "device=device, pad_value=1"), "fixed.py")
    why = tilescope("why", "repro.py").out
    assert why.startswith("[0,16] of op 1, reciprocal at repro.py:3, is 0, not 1") and len(why.splitlines()) <= 24
    why = " ".join(why.split())
    assert "shares with padding" in why and "host value [0,16] of from_torch at repro.py:2" in why
    assert "[7,19] of op 1" in tilescope("why", "repro.py", "--at", "-1, -1").out
    assert "never written → inf" in tilescope("history", "repro.py", "--cb", "16", "--at", "0,20").out
    status, out, _ = tilescope("diff", "repro.py", "fixed.py")
    assert status == 1 and "Op 1, reciprocal" in out and "columns 16–19" in out
    assert tilescope("diff", "repro.py", "--schedule", "4").status == 0


def test_diff_sees_a_script_that_fails_after_the_same_ops(tilescope, script):
    script(CRUSHED)
    script(CRUSHED + "\nraise ValueError", "failing.py")
    status, out, _ = tilescope("diff", "repro.py", "failing.py")
    assert status == 1 and "ends with status 0, and the second with 1" in out


def test_diff_does_not_vouch_for_ops_that_were_dropped(tilescope, script, monkeypatch):
    monkeypatch.setattr(limits, "RECORDING_BYTES", 1)
    ops = "for value in {}: ttnn.full([32, 32], value, device=device)"
    for name, values in {"repro": [1.0, 0.0, 0.0, 0.0], "early": [2.0, 0.0, 0.0, 0.0], "late": [2.0] * 4}.items():
        script(ops.format(values), f"{name}.py")
    status, out, err = tilescope("diff", "repro.py", "early.py")
    assert status == 2 and "do not differ" not in out and "may differ: 3 ops between 0 and 2 were dropped" in err
    status, out, _ = tilescope("diff", "repro.py", "late.py")
    assert status == 1 and "They may differ earlier" in " ".join(out.split())


def test_a_long_chain_fits_a_screen(tilescope, script):
    path = script("x = ttnn.ones((2, 2), layout=ttnn.TILE_LAYOUT, device=device)\nfor _ in range(30): x = ttnn.neg(x)")
    short, whole = (tilescope("why", path, *more).out for more in ((), ["--all"]))
    assert len(short.splitlines()) <= 24 < len(whole.splitlines()) and "host value" in short


def test_escape_codes_in_source_stay_text(tilescope, script):
    err = tilescope("run", script("ttnn.reshape(ttnn.ones((2,)), (3,))  # \x1b[31m [b]$x$", "\x1b[2J[b].py")).err
    assert "\x1b" not in err and "␛[31m [b]$x$" in err


def test_help_and_list_import_nothing_heavy():
    code = "import sys; from workbench.cli import main; main(['list']); "
    code += "sys.exit(bool({'numpy', 'torch', 'textual'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0
