"""tilescope replay"""

from __future__ import annotations

import argparse
from collections import Counter
from typing import TYPE_CHECKING, Any

from scenarios.catalog import all_scenarios
from scenarios.model import Scenario
from scenarios.observations import Run
from views.scenario_table import table
from views.text import count
from workbench import options, sources

if TYPE_CHECKING:
    from engine.hardware.chips import Chip

AS_TOLD, DEPARTS, SKIPPED = "ok", "departs", "skipped"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="*", metavar="ID", help="default: every scenario")
    parser.add_argument("--json", type=options.output_path, metavar="FILE", help="write the outcomes as JSON")
    options.add_device_options(parser)


def run_variant(scenario: Scenario, variant: str, chip: Chip, schedule: int | None = None) -> Run:
    from engine.runtime.session import Session
    from workbench import runner

    results: list[Any] = []
    recording = runner.run_scenario(Session(chip, schedule), scenario, variant, lambda: False, results.append)
    if recording.status == runner.INTERRUPTED:
        raise KeyboardInterrupt
    return Run(recording, *results)


def _outcome(scenario: Scenario, name: str, chip: Chip, schedule: int | None) -> dict[str, Any]:
    variant, findings = scenario.variants[name], []
    if obstacle := scenario.obstacle(chip):
        status, text = SKIPPED, obstacle
    else:
        run = run_variant(scenario, name, chip, schedule)
        text, as_told = variant.judge(run)
        status, findings = AS_TOLD if as_told else DEPARTS, list(run.findings)
    return {
        "id": scenario.id,
        "variant": name,
        "status": status,
        "observed": text,
        "findings": findings,
        "reconstruction": scenario.reconstruction or variant.reconstruction,
    }


def _row(outcome: dict[str, Any]) -> tuple[str, ...]:
    scenario = all_scenarios()[outcome["id"]]
    text = outcome["observed"] + f" [{', '.join(outcome['findings'])}]" * bool(outcome["findings"])
    if scenario.variants[outcome["variant"]].reconstruction:
        text = f"(a reconstruction) {text}"
    return outcome["id"], outcome["variant"], outcome["status"], text


def execute(args: argparse.Namespace) -> int:
    named = {scenario.id: scenario for scenario in map(sources.find_scenario, args.ids)}
    chip = sources.chip_of(args.chip, args.grid)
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
