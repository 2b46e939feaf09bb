"""Holds the time model to times measured on cards: `python benchmarks/device_time FOLDER [--fit] [--rows]`.

It needs the installed ttnn. The first run makes the 515 calls and keeps their launches in FOLDER; later runs only
replay them. With --fit, it prints new values for the fitted costs, which it finds without the held-out rows.
"""

import argparse
import json
import pickle
import statistics
import subprocess
import sys
import zlib
from functools import cache
from pathlib import Path

import fit
from record import HERE, ROWS, card_of, file_of

from engine.timing.costs import COSTS
from engine.timing.model import Model


def is_held_out(row):
    """A third of the elementwise functions, each with its backward op; every exp and norm; one model's ops."""
    kind, name, *_ = row["id"].split("/")
    if kind == "elementwise":
        return zlib.crc32(name.removesuffix("_bw").encode()) % 3 == 0
    return kind in ("exp", "norm") or "dlv3" in name


@cache
def model_of(file):
    return Model(*pickle.loads(file.read_bytes()))


@cache
def ns_of(file, costs):
    return model_of(file).schedule(costs=costs).ns


def estimates(folder, rows, costs):
    launches = ([folder / name for name in json.loads(file_of(folder, row).read_text())] for row in rows)
    return [sum(ns_of(file, costs[model_of(file).chip.name]) for file in files) for files in launches]


def groups_of(row):
    kind = row["id"].split("/")[0]
    yield "all"
    if kind != "exp":
        yield "all but exp"
        yield "held out" if is_held_out(row) else "fitted to"
    yield kind
    if kind == "elementwise":
        side = row["inputs"][0][0][-1]
        yield f"elementwise, {side}×{side}, {row['card']}"
    if kind in ("elementwise", "matmul") and is_held_out(row):
        yield f"{kind}, held out"


def report(rows, times):
    groups = {}
    for row, ns in zip(rows, times, strict=True):
        for group in groups_of(row):
            groups.setdefault(group, []).append(abs(ns / row["ns"] - 1))
    print("| Rows | Count | Median error | 90th percentile |\n|---|--:|--:|--:|")
    for group, errors in sorted(groups.items()):
        median, high = statistics.median(errors), sorted(errors)[len(errors) * 9 // 10]
        print(f"| {group} | {len(errors)} | {median:.1%} | {high:.1%} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--rows", action="store_true", help="print each row's two times")
    args = parser.parse_args()
    args.folder.mkdir(exist_ok=True)
    for card in sorted({card_of(row) for row in ROWS if not file_of(args.folder, row).exists()}):
        subprocess.run([sys.executable, HERE / "record.py", args.folder, card], check=True)
    costs = COSTS
    if args.fit:
        rows = [row for row in ROWS if not is_held_out(row)]
        costs = fit.fitted(rows, lambda tried: estimates(args.folder, rows, tried))
    times = estimates(args.folder, ROWS, costs)
    for row, ns in zip(ROWS, times, strict=True) if args.rows else ():
        print(f"{row['id']} on {row['card']}: {ns:.0f} ns, card {row['ns']}, {ns / row['ns'] - 1:+.0%}")
    report(ROWS, times)


main()
