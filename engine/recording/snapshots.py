"""A tensor's bytes at one moment. Snapshots are the keyframes of a recording."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.effects import marks as marking
from engine.effects.marks import DATA, PAD, UNWRITTEN
from engine.placement.allocator import Buffer
from engine.placement.spec import TensorSpec


class Bytes(NamedTuple):
    raw: np.ndarray
    marks: np.ndarray


def same_bits(first: np.ndarray, second: np.ndarray) -> bool:
    if first is second or (first.shape, first.dtype) != (second.shape, second.dtype):
        return first is second
    whole_words = first.ndim and first.flags.c_contiguous and second.flags.c_contiguous and first.nbytes % 8 == 0
    a, b = (side.reshape(-1).view("u8" if whole_words else f"u{side.itemsize}") for side in (first, second))
    return np.array_equal(a[:64], b[:64]) and np.array_equal(a, b)


@dataclass(eq=False)
class Snapshot:
    spec: TensorSpec
    buffer: Buffer | None  # None on the host
    pages: np.ndarray | None  # bytes, one row a page; None if never written, or dropped to save memory
    data_op: int  # the op that made the values
    padding_op: int  # the op that wrote the padding
    unset: np.ndarray | bool = False  # whether nothing gave a byte its value: for each byte, or for all
    shard: int | None = None  # On the host, the chip whose part of a mesh's tensor it is.

    @property
    def chip(self) -> int | None:
        """None for a tensor on the host that is not distributed."""
        return self.buffer.chip if self.buffer else self.shard

    @property
    def raw(self) -> np.ndarray:
        if self.pages is None:
            return np.zeros((self.spec.page_count, self.spec.page_bytes), np.uint8)
        return self.pages

    @property
    def is_all_data(self) -> bool:
        return self.unset is False and not self.spec.has_padding

    def padded_values(self) -> np.ndarray:
        return self.spec.padded_values(self.raw)

    def values(self) -> np.ndarray:
        return self.spec.unpad(self.padded_values())

    def marks(self, pages: np.ndarray) -> np.ndarray:
        """The mark of each byte of these pages, as a program that starts now sees them."""
        marks = np.full((len(pages), self.spec.page_bytes), DATA, np.uint8)
        if self.spec.has_padding:
            elements = np.where(self.spec.logical_elements(pages), np.uint8(DATA), np.uint8(PAD))
            marks = marking.of_bytes(elements, self.spec.dtype)
        if self.unset is not False:
            marks = np.where(True if self.unset is True else self.unset[pages], marks & PAD | UNWRITTEN, marks)
        return marks

    def describe(self) -> str:
        return f"{self.spec.describe()}, {self.spec.memory.describe() if self.buffer else 'on the host'}"
