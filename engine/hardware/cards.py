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
    mesh: tuple[int, int] = (1, 1)  # The rows and columns of its chips.

    @property
    def chips(self) -> int:
        return self.mesh[0] * self.mesh[1]


_N300 = Card(WORMHOLE, {ROW: (8, 7), COLUMN: (7, 8), ETHERNET: (8, 8)}, 12, (1, 2))
_P150 = Card(BLACKHOLE, {COLUMN: (11, 10), ETHERNET: (12, 10)}, 8)
CARDS = {
    "n150": Card(WORMHOLE, {ROW: (8, 8), COLUMN: (7, 9), ETHERNET: (8, 8)}, 12),
    "n300": _N300,
    "t3000": replace(_N300, mesh=(2, 4)),
    "p100": replace(_P150, dram_banks=7),
    "p150": _P150,
    "p300": replace(_P150, mesh=(1, 2)),
}
_LINKS_BETWEEN_NEIGHBOURS = 2
LinkEnd = tuple[int, int]  # A chip, and one of its Ethernet channels.


def smallest_holding(family: str, chips: int) -> str | None:
    return next((name for name, card in CARDS.items() if card.family.name == family and card.chips >= chips), None)


def card_with(chip: Chip) -> Card:
    """The one that has so many chips of that family."""
    return CARDS[smallest_holding(chip.name, chip.count) or ""]


def links_of(card: Card) -> dict[LinkEnd, LinkEnd]:
    """Each link is there from both ends. Chips are numbered row by row."""
    links: dict[LinkEnd, LinkEnd] = {}
    used, columns = [0] * card.chips, card.mesh[1]
    for one in range(card.chips):
        neighbours = [one + 1] * (one % columns + 1 < columns) + [one + columns] * (one + columns < card.chips)
        for other in sorted(neighbours * _LINKS_BETWEEN_NEIGHBOURS):
            near, far = (one, used[one]), (other, used[other])
            links |= {near: far, far: near}
            used[one], used[other] = used[one] + 1, used[other] + 1
    return links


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
