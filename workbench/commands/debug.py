"""tilescope debug"""

import argparse
import sys

from workbench import chips, options, sources
from workbench.errors import UsageError
from workbench.sources import Request


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source_options(parser)


def execute(args: argparse.Namespace) -> int:
    if "source" in args:
        request = options.request_from(args)
        sources.kind_of(request)
    else:
        chip = options.chip_name(args)
        request = Request("", None, chip, args.grid, args.schedule, None, args.script_arguments, args.ttnn)
    if request.grid:
        chips.chip_of(request.chip, request.grid)
    if not sys.stdin.isatty():
        raise UsageError("The TUI needs a terminal. `tilescope run SOURCE` works without one.")
    from workbench.tui.app import TilescopeApp
    from workbench.tui.right_of_way import SWITCH_SECONDS

    sys.setswitchinterval(SWITCH_SECONDS)
    app = TilescopeApp(request)
    if problem := app.run():
        raise UsageError(problem)
    return app.return_code or 0
