"""tilescope replay"""

from __future__ import annotations

import argparse
import multiprocessing
from collections import Counter
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import TYPE_CHECKING, Any

from scenarios.catalog import all_scenarios
from scenarios.model import Scenario
from scenarios.observations import Observation, Run
from views.scenario_table import table
from views.text import count
from workbench import chips, options, sources
from workbench.tuning import tune_process

if TYPE_CHECKING:
    from engine.hardware.chips import Chip

AS_TOLD, DEPARTS, SKIPPED = "ok", "departs", "skipped"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="*", metavar="ID", help="default: every scenario")
    options.add_json_option(parser, "the outcomes")
    options.add_device_options(parser)


def run_variant(scenario: Scenario, variant: str, chip: Chip, schedule: int | None = None) -> Run:
    from engine.runtime.session import Session
    from workbench import runner

    results: list[Any] = []
    recording = runner.run_scenario(
        Session(chip, schedule, checked=True), scenario, variant, lambda: False, results.append
    )
    if recording.status == runner.INTERRUPTED:
        raise KeyboardInterrupt
    return Run(recording, *results)


def _measure(id: str, name: str, chip: Chip, schedule: int | None) -> tuple[Observation, tuple[str, ...]]:
    scenario = all_scenarios()[id]
    run = run_variant(scenario, name, chip, schedule)
    return scenario.variants[name].judge(run), run.findings


def _measure_apart(id: str, name: str, chip: Chip, schedule: int | None) -> tuple[Observation, tuple[str, ...]]:
    """The installed ttnn boots one chip in a process's life."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), tune_process) as fresh:
        try:
            return fresh.submit(_measure, id, name, chip, schedule).result()
        except BrokenProcessPool:
            return Observation("its process died", False), ()


def _obstacle(scenario: Scenario, chip: Chip) -> str | None:
    return "needs the installed ttnn" if sources.what_it_lacks(scenario) else scenario.obstacle(chip)


def _outcome(scenario: Scenario, name: str, chip: Chip, schedule: int | None) -> dict[str, Any]:
    variant, findings = scenario.variants[name], tuple[str, ...]()
    if obstacle := _obstacle(scenario, chip):
        status, text = SKIPPED, obstacle
    else:
        measure = _measure_apart if scenario.is_live else _measure
        (text, as_told), findings = measure(scenario.id, name, chip, schedule)
        status = AS_TOLD if as_told else DEPARTS
    return {
        "id": scenario.id,
        "variant": name,
        "status": status,
        "observed": text,
        "findings": list(findings),
        "reconstruction": scenario.reconstruction or variant.reconstruction,
    }


def _row(outcome: dict[str, Any]) -> tuple[str, ...]:
    scenario = all_scenarios()[outcome["id"]]
    text = outcome["observed"] + (f" [{', '.join(outcome['findings'])}]" if outcome["findings"] else "")
    if scenario.variants[outcome["variant"]].reconstruction:
        text = f"(a reconstruction) {text}"
    return outcome["id"], outcome["variant"], outcome["status"], text


def execute(args: argparse.Namespace) -> int:
    named = {scenario.id: scenario for scenario in map(sources.find_scenario, args.ids)}
    chip = chips.chip_of(options.chip_name(args), args.grid)
    outcomes = [
        _outcome(scenario, name, chip, args.schedule)
        for scenario in (named or all_scenarios()).values()
        for name in scenario.variants
    ]
    if args.json:
        options.write_json(args.json, outcomes)
    print(table(("SCENARIO", "VARIANT", "STORY", "MEASURED [FINDINGS]"), [_row(outcome) for outcome in outcomes]))
    statuses = Counter(outcome["status"] for outcome in outcomes)
    summary = f"{statuses[AS_TOLD]} as told, {statuses[DEPARTS]} departing, {statuses[SKIPPED]} skipped"
    print(f"\n{count(len(outcomes), 'variant')}: {summary}")
    return int(statuses[DEPARTS] > 0)
