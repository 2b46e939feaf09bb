"""Puts every normal bfloat16 through each op of a table of cards' figures, and prints the ops that differ from it.

Run: tilescope run tests/installed/silicon.py -- TABLE.csv
"""

import csv
import sys
from pathlib import Path

import torch
import torch.nn.functional as F
import ttnn

SMALLEST_NORMAL = 2.0**-126


def is_normal(values):
    return values.isfinite() & (values.abs() >= SMALLEST_NORMAL)


device = ttnn.open_device(device_id=0)
x = torch.arange(-32768, 32768).to(torch.int16).view(torch.bfloat16).reshape(-1, 128)
on_chip = ttnn.from_torch(x.where(is_normal(x), 1), layout=ttnn.TILE_LAYOUT, device=device)
for row in csv.DictReader(line for line in Path(sys.argv[1]).read_text().splitlines() if not line.startswith("#")):
    got = ttnn.to_torch(getattr(ttnn, row["op"])(on_chip))
    # In float32, torch's own gelu and silu give zero for some inputs that the cards were scored on.
    exact = (getattr(F, row["op"], None) or getattr(torch, row["op"]))(x.double())
    rounded = exact.bfloat16()
    due = is_normal(x) & is_normal(rounded)
    scored = due & got.isfinite() & (got != 0)
    step = (rounded.abs().view(torch.int16) + 1).view(torch.bfloat16).double() - rounded.abs()
    worst = float(((got - exact).abs() / step)[scored].max())
    count = int({"faithful": scored & (got != rounded), "inf_or_zero": due & ~scored}[row["verdict_kind"]].sum())
    agrees = abs(worst / float(row["max_ulp"]) - 1) < 0.006 and count == int(row["n"])
    print(row["op"], "agrees" if agrees else f"differs: {worst:.3g} steps at worst, and a count of {count}")
