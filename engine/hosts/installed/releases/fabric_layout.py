"""Where a worker's L1 has the fabric's tables. A release that lays them out in another way is refused."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engine.cache import built_once
from engine.errors import not_modelled
from engine.hardware.chips import Chip
from engine.hosts.installed.boot.installation import Installation
from engine.hosts.installed.releases.mailbox import listing_of, size_in

# What a worker is told of one router.
CONNECTION = np.dtype(
    [
        *((name, "u4") for name in ("slots", "handshake", "worker", "cursor")),
        ("slot_bytes", "u2"),
        *((name, "u1") for name in ("direction", "x", "y", "slot_count")),
        ("stream", "u2"),
    ]
)


class FabricLayout(NamedTuple):
    connections: int
    coordinates: int  # Of the chip in its mesh: its row, its column and the count of rows.
    own_start: int  # Between these, kernels keep their connections and headers.
    own_end: int


def read(installation: Installation, chip: Chip, space: Path) -> FabricLayout:
    def probe(output: Path) -> None:
        try:
            listing = listing_of(installation.root, chip, Path(__file__).with_name("fabric_probe.cpp"))
        except LookupError as error:
            raise not_modelled(f"The fabric of ttnn {installation.version}, unlike that of 0.81.1,") from error
        output.write_text(json.dumps([size_in(listing, name) for name in FabricLayout._fields]))

    header = installation.root / "tt_metal/hostdevcommon/api/hostdevcommon/fabric_common.h"
    changed = int(header.stat().st_mtime) if header.exists() else 0
    return FabricLayout(*json.loads(built_once(space / f"fabric-{changed}.json", probe).read_text()))
