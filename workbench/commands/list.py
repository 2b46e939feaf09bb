"""tilescope list"""

import argparse

from scenarios.catalog import all_scenarios
from views.report import wrapped
from views.scenario_table import table
from workbench import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_json_option(parser, "the list")


def execute(args: argparse.Namespace) -> int:
    scenarios = all_scenarios().values()
    if args.json:
        told = ("symptom", "cause", "fix", "link", "origin", "hosts")
        entries = [
            {"id": one.id, "title": one.title, "variants": list(one.variants)}
            | {key: getattr(one, key) for key in told}
            for one in scenarios
        ]
        options.write_json(args.json, entries)
    rows = [(one.id, one.title, ", ".join(one.variants)) for one in scenarios]
    print(table(("SCENARIO", "TITLE", "VARIANTS"), rows))
    live = ", ".join(one.id for one in scenarios if one.is_live)
    print("", wrapped(f"These run ttnn's own kernels, and need `pip install 'tilescope[real]'`: {live}.", ""), sep="\n")
    return 0
