import json
import runpy
from pathlib import Path

import numpy as np
import pytest

from engine import ttnn
from engine.runtime.session import Session
from engine.ttnn.modules import as_ttnn

HERE = Path(__file__).parent
CASES = [json.loads(line) for line in (HERE / "cases.jsonl").read_text().splitlines()]
ANSWERS = np.load(HERE / "cases.npz")
with as_ttnn():
    judge = runpy.run_path(str(HERE / "check.py"))["judge"]


@pytest.mark.parametrize("thorough", [False, True], ids=["default", "thorough"])
@pytest.mark.parametrize("family", sorted({case["id"].split("/")[0] for case in CASES}))
def test_the_answers_of_the_real_ttnn(family, thorough):
    with Session(thorough=thorough).active() as session:
        device = ttnn.open_device()
        verdicts = {
            case["id"]: judge(case, ANSWERS, device)[:2] for case in CASES if case["id"].startswith(f"{family}/")
        }
    assert {name: verdict for name, verdict in verdicts.items() if verdict[0] != "pass"} == {}
    assert [finding.message for finding in session.recording.errors] == []


def test_refusals_start_with_the_words_of_the_real_ttnn(device):
    for case in (case for case in CASES if "error" in case):
        with pytest.raises(RuntimeError) as refusal:
            judge.__globals__["execute"](case["code"], device)
        # Built-in programs here keep to circular buffers, which ttnn's newer ones call dataflow buffers.
        words = case["error"].replace("dataflow buffers", "circular buffers")
        assert str(refusal.value)[:25] == words[:25], case["id"]
