"""A kernel call, and a word of a kernel's, as a person reads them."""

from collections.abc import Callable

import numpy as np

from engine.events.code import Call, Form
from engine.explain.float_bits import with_float
from engine.hardware.addresses import split_address
from engine.hardware.chips import Chip


def call_text(chip: Chip, call: Call, name_of: Callable[[int], str] = lambda address: "") -> str:
    """With the values that one core gave it. A step that only runs a line of source has no text.

    `name_of` says what lies at an address.
    """
    if not call.name:
        return ""
    shown = []
    for name, form, *ends in call.arguments:
        first, last = (_word_text(chip, form, end) for end in ends)
        value = first if first == last else f"{first}…{last}"
        if form is Form.ADDRESS and isinstance(ends[0], int) and (holder := name_of(ends[0])):
            value += f" <{holder}>"
        shown.append(f"{name}={value}" if name else value)
    return f"{call.name}({', '.join(shown)})" + (f" ×{call.rounds}" if call.rounds > 1 else "")


def _word_text(chip: Chip, form: Form, word: int | str) -> str:
    if isinstance(word, str):
        return word
    if form is Form.ADDRESS:
        node, offset = split_address(word)
        return f"{chip.node_name(node)}@{offset:#x}" if node else f"{offset:#x}"
    if form is Form.FLOAT:
        return f"{np.uint32(word & 0xFFFFFFFF).view(np.float32):g}"
    if form is Form.BOOLEAN:
        return "true" if word else "false"
    return with_float(word)
