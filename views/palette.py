"""The one palette, from Okabe and Ito's colours for colour-blind readers. Every state has a glyph as well."""

from typing import NamedTuple

BLUE, SKY, GREEN, YELLOW = "#0072B2", "#56B4E9", "#009E73", "#F0E442"
ORANGE, VERMILION, PURPLE, GREY = "#E69F00", "#D55E00", "#CC79A7", "#8C8C8C"


class Look(NamedTuple):
    label: str
    colour: str
    glyph: str  # A terminal shows the glyph, and a figure the hatch.
    hatch: str = ""


# A cell's state is its position here.
CELL_STATES = (
    Look("data", BLUE, " "),
    Look("constant", GREEN, "="),
    Look("padding", GREY, "░", "////"),
    Look("never written", "#5A5A5A", "·", "...."),
    Look("stale", PURPLE, "~", "\\\\\\\\"),
    Look("spoiled by padding", ORANGE, "!", "++"),
    Look("wrong", VERMILION, "✗", "xxxx"),
)
DATA, CONSTANT, PADDING, NEVER_WRITTEN, STALE, SPOILED, WRONG = range(len(CELL_STATES))

SLOT_STATES = {
    "free": Look("free", GREY, "□"),
    "reserved": Look("reserved", ORANGE, "▨", "////"),
    "filled": Look("filled", BLUE, "■"),
    "being read": Look("being read", GREEN, "▣", "...."),
}
ROLES = {
    "reader": Look("reader", SKY, "R"),
    "compute": Look("compute", ORANGE, "C"),
    "unpack": Look("unpack", YELLOW, "U"),
    "math": Look("math", ORANGE, "M"),
    "pack": Look("pack", PURPLE, "P"),
    "writer": Look("writer", GREEN, "W"),
}
SEVERITIES = {"error": Look("error", VERMILION, "✗"), "warning": Look("warning", ORANGE, "⚠")}
UNJUDGED = Look("not judged", GREY, "?")
L1_USES = {
    "reserved": Look("reserved", GREY, "▒", "////"),
    "cb": Look("CB", ORANGE, "█"),
    "tensor": Look("tensor", BLUE, "▓"),
    "free": Look("free", "#D9D9D9", "·"),
    "clash": Look("clash", VERMILION, "✗", "xxxx"),
}
# A heat map runs from blue through near-white to orange.
HEAT = (BLUE, SKY, "#F2F2F2", ORANGE, VERMILION)
_OWNERS = (SKY, ORANGE, GREEN, PURPLE, YELLOW, BLUE, VERMILION)


def owner_colour(owner: int) -> str:
    """Of a shard or a bank. Seven colours, so that neighbours differ on grids of every usual width."""
    return _OWNERS[owner % len(_OWNERS)]
