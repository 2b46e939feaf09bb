"""The cards that people own. Each has lost some rows or columns of its chip, and dispatch may take one more."""

from dataclasses import dataclass, replace

from engine.hardware.chips import BLACKHOLE, WORMHOLE, Chip
from engine.hardware.cores import CoreCoord

# What dispatch runs on: the last row of workers, their last column, or the Ethernet cores.
ROW, COLUMN, ETHERNET = DISPATCHES = ("row", "col", "eth")


@dataclass(frozen=True)
class Card:
    family: Chip
    grids: dict[str, tuple[int, int]]  # For each kind of dispatch that it has, with the default first.
    dram_banks: int


_N300 = Card(WORMHOLE, {ROW: (8, 7), COLUMN: (7, 8), ETHERNET: (8, 8)}, 12)
_P150 = Card(BLACKHOLE, {COLUMN: (11, 10), ETHERNET: (12, 10)}, 8)
CARDS = {
    "n150": Card(WORMHOLE, {ROW: (8, 8), COLUMN: (7, 9), ETHERNET: (8, 8)}, 12),
    "n300": _N300,
    "t3000": _N300,
    "p100": replace(_P150, dram_banks=7),
    "p150": _P150,
    "p300": _P150,
}


def chip_on(name: str) -> Chip:
    """One chip of that card, under default dispatch."""
    card = CARDS[name]
    return under(replace(card.family, dram_banks=card.dram_banks, card=name), None)


def under(chip: Chip, dispatch: str | None) -> Chip:
    """A grid that was chosen by hand stays as it is."""
    if not chip.card:
        return chip
    grids = CARDS[chip.card].grids
    return replace(chip, grid=CoreCoord(*grids[dispatch if dispatch in grids else next(iter(grids))]))
