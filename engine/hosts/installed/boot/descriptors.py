"""ttnn's descriptors of a chip, rewritten for a card. To ttnn the stand-in is a chip that has lost no core or bank."""

from pathlib import Path
from typing import Any

from engine.hardware.cards import COLUMN, DISPATCHES, ETHERNET, ROW, under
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


def write_soc(original: Path, chip: Chip, output: Path) -> None:
    soc = load(original)
    soc["dram_views"] = soc["dram_views"][: chip.dram_banks]
    # The banks are smaller than the card's if the address space is limited.
    full, soc["dram_view_size"] = soc["dram_view_size"], chip.dram_size
    soc["dram_bank_size"] = soc["dram_bank_size"] // full * chip.dram_size
    for view in soc["dram_views"]:
        view["address_offset"] = view["address_offset"] // full * chip.dram_size
    _save(soc, output)
