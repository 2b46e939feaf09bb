"""The `tilescope` command. Each subcommand is a module of workbench.commands, with add_arguments and execute."""

import argparse
import importlib
import os
import re
import sys
import threading
from collections.abc import Sequence

from views.errors import NotApplicable
from views.text import plain
from workbench.errors import UsageError
from workbench.narrow_streams import spell_out_signs
from workbench.process.exits import cut_short, exit_now
from workbench.tuning import tune_process

COMMANDS = {
    "debug": "open the TUI on a scenario, a script or a recording",
    "run": "run a script or a scenario headless, and report the findings",
    "compare": "find the op after which a model leaves its script's torch reference",
    "why": "print the chain behind one output element",
    "history": "print every write to one output element",
    "show": "print the threads, locals, CBs and DST of a core at one step",
    "diff": "find the first place where two runs differ",
    "profile": "estimate each op's time on a card, and say what bounds it",
    "shrink": "write the smallest script that still shows a finding",
    "list": "list the scenarios",
    "replay": "run every variant of the scenarios, and report symptom and cure",
    "export": "draw a figure as PNG, SVG or PDF",
    "layout": "show where a tensor would live, with no script",
}


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    """Only the chosen command's module is imported, so that --help is instant."""
    parser = argparse.ArgumentParser(
        prog="tilescope",
        description="A time-travel debugger for Tenstorrent programs that needs no hardware. With no command, it "
        "opens the TUI.",
        epilog="Exit status: 0 clean; 1 the script failed or there is an error finding; 2 bad usage or an "
        "unreadable file.",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        if name == chosen:
            importlib.import_module(f"workbench.commands.{name}").add_arguments(command)
    if chosen is None:
        options = importlib.import_module("workbench.options")
        options.add_device_options(parser)
        options.add_host_option(parser)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Without `argv`, the process is this command's own."""
    if os.name != "posix":
        print("tilescope runs on Linux and macOS. On Windows, run it in WSL.", file=sys.stderr)
        return 2
    tune_process()
    spell_out_signs(sys.stdout, sys.stderr)
    status = _execute(list(sys.argv[1:] if argv is None else argv), owns_process=argv is None)
    if argv is None and (cut_short.is_set() or sum(not thread.daemon for thread in threading.enumerate()) > 1):
        # Python would wait for the script's threads.
        exit_now(status)
    return status


def _execute(words: list[str], owns_process: bool) -> int:
    cut = words.index("--") if "--" in words else len(words)
    words, script_arguments = words[:cut], tuple(words[cut + 1 :])
    while "-m" in words[:-1]:
        at = words.index("-m")
        words[at : at + 2] = [f"-m {words[at + 1]}"]
    chosen = next((word for word in words if word in COMMANDS), None)
    if chosen:
        # Device options may come before the command.
        words.insert(0, words.pop(words.index(chosen)))
    for at in reversed(range(len(words) - 1)):
        # argparse would take a value such as -1,-1 for an option.
        if re.fullmatch(r"--[\w-]+", words[at]) and re.match(r"-\d", words[at + 1]):
            words[at : at + 2] = [f"{words[at]}={words[at + 1]}"]
    parser = _parser(chosen)
    args = parser.parse_args(words)
    if script_arguments and chosen and "source" not in args:
        parser.error(f"{chosen} runs no script of yours, so it takes nothing after --")
    args.script_arguments, args.owns_process = script_arguments, owns_process
    if args.version:
        print("tilescope", importlib.import_module("importlib.metadata").version("tilescope"))
        return 0
    try:
        status = importlib.import_module(f"workbench.commands.{chosen or 'debug'}").execute(args)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (UsageError, NotApplicable, OSError) as error:
        print(f"tilescope: {plain(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
