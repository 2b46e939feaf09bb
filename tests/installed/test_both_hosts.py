"""The built-in ttnn answers random calls as the installed one does. TILESCOPE_TEST_SEED draws other calls."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import nan_cases
import pytest
import torch
from snippets import FAMILIES, snippets

from engine import ttnn as builtin
from engine.hosts.builtin.api.modules import as_ttnn, installed_names
from engine.runtime.session import Session

CHECK = str(Path(__file__).parents[1] / "conformance" / "check.py")
SEED = int(os.environ.get("TILESCOPE_TEST_SEED", 0))


def answers(codes, device):
    """For each snippet, its result's facts and values, or its refusal, on whichever ttnn is importable."""
    check, found = runpy.run_path(CHECK), []
    for code in codes:
        names = check["namespace"](device)
        try:
            exec(code, names)
        except NotImplementedError:
            raise
        except (RuntimeError, TypeError, ValueError) as refusal:
            found.append(("refused", " ".join(str(refusal).split())[:400]))
        else:
            facts, values = check["describe"](names["out"])
            x, out = names["x"], names["out"]
            same_memory = x.memory_config().buffer_type == out.memory_config().buffer_type
            found.append((facts | {"aliases": same_memory and x.buffer_address() == out.buffer_address()}, values))
        names.clear()
    return found


def summary(facts, detail):
    return f"  refused: {detail}" if facts == "refused" else f"  {list(facts.values())}"


def builtin_answers(codes):
    with as_ttnn(), Session().active() as session:
        found = answers(codes, builtin.open_device())
    assert [finding.message for finding in session.recording.errors] == []
    return found


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_specs_aliases_and_refusals(family, device, monkeypatch):
    from engine.hosts.installed.runner import Runner  # It needs packages that come with ttnn.

    # No launch is run, so that no kernel is compiled.
    serve = Runner.serve
    monkeypatch.setattr(Runner, "serve", lambda runner, writes, nodes: serve(runner, writes, []))
    codes = snippets(family, 100, SEED)
    both = zip(codes, answers(codes, device), builtin_answers(codes), strict=True)
    differing = [f"{code}\n{summary(*real)}\n{summary(*ours)}" for code, real, ours in both if real[0] != ours[0]]
    if differing:
        pytest.fail("\n".join(differing), pytrace=False)


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_values(family, device):
    codes = snippets(family, 20, SEED + 1)
    accepted = [
        (code, answer) for code, answer in zip(codes, builtin_answers(codes), strict=True) if answer[0] != "refused"
    ]
    distance = runpy.run_path(CHECK)["distance"]
    for code, (facts, values) in accepted[:2]:
        ((real_facts, real_values),) = answers([code], device)
        assert facts == real_facts, f"{code}\n{summary(real_facts, real_values)}"
        is_exact = family.__name__ not in ("reduction", "normalisation")
        assert distance(values, real_values) <= (0 if is_exact else 0.04), code


@pytest.mark.parametrize("call", nan_cases.ANSWERS)
def test_a_nan_lies_beyond_the_inf_of_its_sign(ttnn, device, call):
    nan_cases.assert_answer(ttnn, device, call, torch.float32)


def test_the_list_of_names_is_current(tmp_path):
    variables = {name: value for name, value in os.environ.items() if not name.startswith("TT_METAL_")}
    script = Path(__file__).with_name("list_names.py")
    subprocess.run([sys.executable, script, "names.json"], cwd=tmp_path, env=variables, check=True, capture_output=True)
    assert json.loads((tmp_path / "names.json").read_text()) == installed_names()
