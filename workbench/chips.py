"""Which chip --card, --chip and --grid choose."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from workbench.errors import UsageError

if TYPE_CHECKING:
    from engine.hardware.chips import Chip

FAMILIES = ("wormhole", "blackhole")
CARD_NAMES = ("n150", "n300", "t3000", "p100", "p150", "p300")
_DEFAULT_CARD = "n150"


def card_or_family(card: str | None, family: str | None) -> str | None:
    """What --card and --chip name between them."""
    if card not in (*CARD_NAMES, None):
        raise UsageError(f"the card is one of {', '.join(CARD_NAMES)}, not {card}")
    if family not in (*FAMILIES, None):
        raise UsageError(f"the chip is {' or '.join(FAMILIES)}, not {family}")
    if card and family and chip_of(card, None).name != family:
        raise UsageError(f"The {card} has no {family}. Leave --chip out.")
    return card or family


def chip_of(name: str | None, grid: tuple[int, int] | None) -> Chip:
    """`name` is that of a card or of a family. Blackhole by itself is one that has all its columns."""
    from engine.hardware.cards import chip_on
    from engine.hardware.chips import CHIPS

    # A grid hides the card's name, and with that its count of chips.
    may_grow = name in (None, *FAMILIES) or grid is not None
    name = _DEFAULT_CARD if name in (None, "wormhole") else name
    chip = replace(CHIPS[name] if name in CHIPS else chip_on(name), may_grow=may_grow)
    try:
        return chip.with_grid(*grid) if grid else chip
    except ValueError as error:
        raise UsageError(f"--grid: {error}") from None


def name_of(chip: Chip) -> str:
    """With its grid, `chip_of` makes the same chip of it."""
    if chip.may_grow and chip.card:
        return chip.name
    return chip.card or next(
        name
        for name in (*FAMILIES, *CARD_NAMES)
        if (one := chip_of(name, None)).name == chip.name and one.dram_banks == chip.dram_banks
    )
