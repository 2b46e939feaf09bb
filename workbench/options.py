"""Options that several commands share, read as people type them."""

import argparse
import json
import os
import re
from pathlib import Path
from typing import Any

from engine.files import atomic_write
from workbench.chips import CARD_NAMES, FAMILIES, card_or_family
from workbench.errors import UsageError
from workbench.hosts import HOSTS
from workbench.sources import Request


def integers(text: str) -> tuple[int, ...]:
    """2,40,48 or 2x40x48 or [2, 40, 48] or (2,40,48)."""
    inner = re.sub(r"^(torch\.Size|(ttnn\.)?Shape)", "", text.strip()).strip("[]() ").removesuffix(",")
    parts = re.split(r"\s*[,xX×]\s*|\s+", inner) if inner else []
    if not all(re.fullmatch(r"[+-]?\d+", part) for part in parts):
        raise argparse.ArgumentTypeError(f"expected whole numbers such as 2,40,48, not {text!r}")
    return tuple(map(int, parts))


def pair(text: str) -> tuple[int, int]:
    numbers = integers(text)
    if len(numbers) != 2:
        raise argparse.ArgumentTypeError(f"expected two whole numbers such as 8x8 or 2,0, not {text!r}")
    return numbers


def op_range(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d+)(?:[-–](\d+))?", text.strip())) or int(found[1]) > int(found[2] or found[1]):
        raise argparse.ArgumentTypeError(
            f"expected an op's number, or a first and a last such as 120-180, not {text!r}"
        )
    return int(found[1]), int(found[2] or found[1])


def output_path(text: str) -> Path:
    """Checked before anything runs, so that a long run is not lost to a typing mistake."""
    path = Path(os.path.abspath(Path(text).expanduser()))
    if path.is_dir():
        raise argparse.ArgumentTypeError(f"{text} is a folder, not a file")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"the folder {path.parent} does not exist")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise argparse.ArgumentTypeError(f"{text} cannot be written: permission denied")
    return path


def refuse_overwriting(request: Request, *outputs: Path | None) -> None:
    named = [output.resolve() for output in outputs if output is not None]
    if request.path.resolve() in named:
        raise UsageError(f"The output would overwrite {request.source}. Choose another file.")
    if len(set(named)) < len(named):
        raise UsageError("Two outputs name the same file.")


def write_json(path: Path, content: Any) -> None:
    with atomic_write(path) as stream:
        stream.write(json.dumps(content, indent=1).encode() + b"\n")


def add_json_option(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument("--json", type=output_path, metavar="FILE", help=f"write {what} as JSON")


def add_save_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--save", type=output_path, metavar="FILE", help="write the recording, which is a SOURCE anywhere"
    )


def add_chip_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--card", type=str.lower, choices=CARD_NAMES, help="default: n150")
    parser.add_argument("--chip", type=str.lower, choices=FAMILIES, help="the family, if no card is named")


def chip_name(args: argparse.Namespace) -> str | None:
    return card_or_family(args.card, args.chip)


def add_device_options(parser: argparse.ArgumentParser) -> None:
    add_chip_option(parser)
    parser.add_argument(
        "--grid", type=pair, metavar="XxY", help="the worker grid, columns by rows (default: the card's)"
    )
    parser.add_argument(
        "--schedule", type=int, metavar="SEED", help="vary the interleaving of the kernels, reproducibly"
    )


def add_host_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ttnn", type=str.lower, choices=HOSTS, help="default: installed, if there is one")


def add_source_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", metavar="SOURCE", help="a scenario id, a script, -m MODULE, a notebook, an executable or a recording"
    )
    parser.add_argument("--variant", type=str.lower, help="of a scenario: bug (the default), workaround or fix")
    parser.add_argument("--with-bug", metavar="ID", help="run a script on a scenario's old behaviour")
    add_device_options(parser)
    parser.add_argument(
        "--keep", type=op_range, metavar="FIRST-LAST", help="in a run too large to record whole, the ops to keep"
    )
    add_host_option(parser)
    parser.epilog = "Arguments after -- go to the script."


def add_op_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--op", type=int, metavar="N", help="default: the first op with a finding, or else the last with kernels"
    )


def add_on_chip_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--on-chip", type=int, metavar="N", help="of a mesh (default: the one with the op's finding, or else its first)"
    )


def request_from(args: argparse.Namespace) -> Request:
    return Request(
        args.source,
        args.variant,
        chip_name(args),
        args.grid,
        args.schedule,
        args.with_bug,
        args.script_arguments,
        args.ttnn,
        args.keep,
    )
