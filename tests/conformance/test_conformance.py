import json
import runpy
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from engine import ttnn
from engine.hardware.chips import CHIPS
from engine.hosts.builtin.api.modules import as_ttnn
from engine.runtime.session import Session

HERE = Path(__file__).parent
BIT_EXACT = set((HERE / "bit-exact.txt").read_text().split())
with as_ttnn():
    judge = runpy.run_path(str(HERE / "check.py"))["judge"]


@cache
def cases_of(corpus):
    return [json.loads(line) for line in (HERE / f"{corpus}.jsonl").read_text().splitlines()]


def verdicts_of(corpus, cases, checked=False):
    """Each case runs on the chip that it names. A pinned case that is no longer bit-exact is called inexact."""
    answers, verdicts = np.load(HERE / f"{corpus}.npz"), {}
    for chip in sorted({case.get("chip", "wormhole") for case in cases}):
        with Session(CHIPS[chip], checked=checked).active() as session:
            device = ttnn.open_device(l1_small_size=cases[0].get("l1_small_size", 0))
            for case in (case for case in cases if case.get("chip", "wormhole") == chip):
                verdict, detail, same_bits = judge(case, answers, device)
                slipped = verdict == "pass" and case["id"] in BIT_EXACT and not same_bits
                verdicts[case["id"]] = ("inexact" if slipped else verdict, detail)
        assert [finding.message for finding in session.recording.errors] == []
    return verdicts


def failures(verdicts):
    return {name: verdict for name, verdict in verdicts.items() if verdict[0] != "pass"}


@pytest.mark.parametrize("checked", [False, True], ids=["default", "checked"])
@pytest.mark.parametrize("family", sorted({case["id"].split("/")[0] for case in cases_of("cases")}))
def test_the_answers_of_the_real_ttnn(family, checked):
    cases = [case for case in cases_of("cases") if case["id"].startswith(f"{family}/")]
    assert failures(verdicts_of("cases", cases, checked)) == {}


def test_the_rules_of_the_real_ttnn():
    assert failures(verdicts_of("rules", cases_of("rules"))) == {}


def test_an_op_of_the_library_is_right_or_refused_by_name():
    cases = [case for case in cases_of("library") if not case["id"].startswith("bits/")]
    failed = failures(verdicts_of("library", cases))
    assert {name: why for name, why in failed.items() if "is not modelled" not in why[1]} == {}
    assert len(cases) - len(failed) >= 77


def test_long_sums_and_special_values_are_exact():
    names = {"bits/matmul-long", "bits/add-special", "bits/add-mixed"}
    cases = [case for case in cases_of("library") if case["id"].startswith(tuple(names))]
    assert len(cases) == len(names) and failures(verdicts_of("library", cases)) == {}


def test_every_pinned_case_exists():
    assert {case["id"] for corpus in ("cases", "rules", "library") for case in cases_of(corpus)} >= BIT_EXACT


def test_refusals_start_with_the_words_of_the_real_ttnn(device):
    for case in (case for case in cases_of("cases") if "error" in case):
        with pytest.raises(RuntimeError) as refusal:
            judge.__globals__["execute"](case["code"], device)
        # Built-in programs here keep to circular buffers, which ttnn's newer ones call dataflow buffers.
        words = case["error"].replace("dataflow buffers", "circular buffers")
        assert str(refusal.value)[:25] == words[:25], case["id"]
