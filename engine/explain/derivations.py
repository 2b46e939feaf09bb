"""What is known of how a write made one element."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.hardware.formats import DataType


class Origins(NamedTuple):
    """Elements that were read in one format, just before the launch's write number `before`."""

    addresses: np.ndarray
    numbers: np.ndarray  # Each one's place in its tile, by which a block float finds its exponent.
    dtype: DataType
    before: int


@dataclass(frozen=True)
class Derivation:
    """How a write made one element. With no origins at all, the element is a constant."""

    verb: str
    output: DataType
    operands: Sequence[Origins] = ()  # Each is one element: those of a function, or a reduction's scalers.
    terms: Sequence[Origins] = ()  # What a reduction or a dot product takes in.
    paired: bool = False  # `terms` lists left and right factors in turn, each pair of the same length.
    earlier: Origins | None = None  # The one element that the terms were added to.
    moves: bool = False  # It is its first operand, but for rounding.
    untouched: bool = False  # The write covers its bytes, and left them as they were.
