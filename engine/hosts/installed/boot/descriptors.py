"""ttnn's descriptors of a chip, rewritten for a card. To ttnn the stand-in is a chip that has lost no core or bank."""

from pathlib import Path
from typing import Any

from engine.hardware.cards import COLUMN, DISPATCHES, ETHERNET, ROW, Card, links_of, under
from engine.hardware.chips import Chip


def load(path: Path) -> Any:
    """yaml comes with ttnn, so a plain install lacks it."""
    import yaml

    return yaml.load(path.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def _save(content: Any, path: Path) -> None:
    import yaml

    path.write_text(yaml.safe_dump(content))


def identity(chip: Chip) -> object:
    """Chips that agree in it have the same descriptors."""
    return chip.dram_banks, chip.dram_size, [tuple(under(chip, dispatch).grid) for dispatch in DISPATCHES]


def write_cores(original: Path, chip: Chip, output: Path) -> None:
    """It gives the grid of each product, for each axis of dispatch and each number of queues."""
    products = load(original)
    for axes in products.values():
        if not chip.card and {ROW, COLUMN} <= axes.keys():
            # A grid that was chosen by hand may need the last column.
            axes[COLUMN] = axes[ROW]
        for axis, by_queues in axes.items():
            grid = under(chip, ETHERNET if "eth_dispatch" in original.name else axis).grid
            for entry in by_queues.values():
                entry["compute_with_storage_grid_range"]["end"] = [grid.x - 1, grid.y - 1]
    _save(products, output)


def write_cluster(card: Card, output: Path) -> None:
    """Every chip is on PCI, and two share a board."""
    chips, columns, is_blackhole = range(card.chips), card.mesh[1], card.family.name == "blackhole"
    board, code = ("p300", 0x45) if is_blackhole else ("n300", 0x14)
    whole = dict.fromkeys(("harvest_mask", "dram_harvesting_mask", "eth_harvesting_mask", "pcie_harvesting_mask"), 0)

    def lost_by(chip: int) -> dict[str, int]:
        return whole | ({"eth_harvesting_mask": 0x120, "pcie_harvesting_mask": 2 - chip % 2} if is_blackhole else {})

    links = [pair for pair in links_of(card).items() if pair[0] < pair[1]]
    cluster = {
        "arch": dict.fromkeys(chips, "blackhole" if is_blackhole else "wormhole_b0"),
        "chips": {} if is_blackhole else {n: [n % columns, n // columns, 0, 0] for n in chips},
        "chip_unique_ids": {n: 100 + n for n in chips},
        "ethernet_connections": [[{"chip": chip, "chan": channel} for chip, channel in pair] for pair in links],
        "chips_with_mmio": [{n: n} for n in chips],
        "harvesting": {n: {"noc_translation": True, **lost_by(n)} for n in chips},
        "boards": [
            [{"board_id": code << 36 | n + 1}, {"board_type": board}, {"chips": [n, n + 1]}] for n in chips[::2]
        ],
        "chip_to_bus_id": {n: hex(2 + n) for n in chips},
        "asic_locations": {n: n % 2 for n in chips},
    }
    _save(cluster, output)


def write_soc(original: Path, chip: Chip, output: Path) -> None:
    soc = load(original)
    soc["dram_views"] = soc["dram_views"][: chip.dram_banks]
    # The banks are smaller than the card's if the address space is limited.
    full, soc["dram_view_size"] = soc["dram_view_size"], chip.dram_size
    soc["dram_bank_size"] = soc["dram_bank_size"] // full * chip.dram_size
    for view in soc["dram_views"]:
        view["address_offset"] = view["address_offset"] // full * chip.dram_size
    _save(soc, output)
