"""tilescope list and tilescope replay."""

import json
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import pytest

from engine.hardware.chips import WORMHOLE
from scenarios.catalog import all_scenarios
from workbench.cli import main
from workbench.commands.replay import run_variant

MANUAL = Path(__file__).parents[2] / "docs" / "scenarios.md"


def test_list_gives_every_scenario_in_order(tmp_path, capsys):
    assert main(["list", "--json", str(tmp_path / "list.json")]) == 0
    entries = json.loads((tmp_path / "list.json").read_text())
    assert [entry["id"] for entry in entries] == list(all_scenarios())
    assert (entries[0]["id"], entries[0]["variants"]) == ("softmax-padding", ["bug", "workaround", "fix"])
    printed = capsys.readouterr().out
    assert all(entry["title"] in printed for entry in entries)


def test_list_imports_nothing_heavy():
    code = "import sys; from workbench.cli import main; main(['list']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1].split()
    assert "scenarios.bugs.pad_fill" in loaded and not {"numpy", "torch", "textual", "rich"} & set(loaded)


def test_the_manual_has_a_row_for_each_scenario():
    manual = MANUAL.read_text()
    assert [id for id in all_scenarios() if f"| `{id}` |" not in manual] == []


def test_replay_reports_symptom_and_cure(tmp_path, capsys):
    assert main(["replay", "softmax-padding", "pad_fill", "--json", str(tmp_path / "out.json")]) == 0
    printed = capsys.readouterr().out
    assert "rows do not sum to 1" in printed and "608 × 3.00392" in printed and "6 as told" in printed
    outcomes = json.loads((tmp_path / "out.json").read_text())
    assert [outcome["findings"] for outcome in outcomes[:3]] == [["padding-leak"], [], []]
    assert {outcome["status"] for outcome in outcomes} == {"ok"}


@pytest.mark.parametrize(
    "variant, change, words",
    [
        ("bug", {"swap": nullcontext}, "the checks found nothing, not padding-leak"),
        ("fix", {"swap": all_scenarios()["pad-ignored"].variants["bug"].swap}, "2,024 of 2,048 values differ"),
        ("fix", {"script": lambda device: 1 / 0}, "ZeroDivisionError"),
    ],
)
def test_replay_fails_when_a_variant_departs(monkeypatch, capsys, variant, change, words):
    variants = all_scenarios()["pad-ignored"].variants
    monkeypatch.setitem(variants, variant, replace(variants[variant], **change))
    assert main(["replay", "pad-ignored"]) == 1
    printed = " ".join(capsys.readouterr().out.split())
    assert f"{variant} departs" in printed and words in printed


def test_replay_on_another_device_skips_what_cannot_happen_there(capsys):
    ids = ["untilize-uninit", "pad-sharded", "permute-alignment"]
    assert main(["replay", *ids, "--chip", "blackhole", "--grid", "4x4"]) == 0
    printed = capsys.readouterr().out
    assert "only wormhole has this bug" in printed and "at least 8x8" in printed and "2 as told" in printed


def test_without_the_installed_ttnn_a_live_scenario_says_what_it_needs(monkeypatch, capsys):
    monkeypatch.setattr("engine.hosts.installed.boot.installation.find", lambda: None)
    assert main(["replay", "tril-nan"]) == 0 and main(["list"]) == 0
    replayed, listed = " ".join(capsys.readouterr().out.split()).split("2 skipped")
    assert "needs the installed ttnn" in replayed and "tril-nan" in listed.partition("tilescope[real]")[2]
    for verb in ("run", "debug", "why"):
        assert main([verb, "tril-nan"]) == 2
        assert "pip install 'tilescope[real]'" in capsys.readouterr().err


@pytest.mark.parametrize(
    "words, reason",
    [
        ("tril-nan --ttnn builtin", "the built-in ttnn does not have"),
        ("pad-fill --ttnn installed", "only the built-in ttnn has"),
        ("softmax-sharded --variant fix --ttnn installed", "swaps a piece of the built-in ttnn"),
    ],
)
def test_a_scenario_refuses_a_host_that_cannot_show_it(capsys, words, reason):
    assert main(["run", *words.split()]) == 2
    assert reason in capsys.readouterr().err


def test_replay_of_an_unknown_id_runs_nothing(capsys):
    assert main(["replay", "pad-fill", "pad-fil"]) == 2
    printed = capsys.readouterr()
    assert "Did you mean pad-fill?" in printed.err and printed.out == ""


def test_the_manuals_example_is_a_whole_scenario():
    module = {}
    exec(MANUAL.read_text().split("```python")[1].split("```")[0], module)
    scenario = module["SCENARIO"]
    runs = {name: run_variant(scenario, name, WORMHOLE) for name in scenario.variants}
    assert all(variant.judge(runs[name]).as_told for name, variant in scenario.variants.items())
    assert [stop.find(runs[stop.variant].recording).op for stop in scenario.tour] == [1, 1, 1]
