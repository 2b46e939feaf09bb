"""What a byte or an element derives from, as bits that travel beside its value. No bit means a kernel's constant."""

import numpy as np

from engine.hardware.formats import EXPONENT_BYTES, DataType
from engine.hardware.tiles import FACE

DATA = 1
PAD = 2
LEAK = 4  # data that was summed or compared with padding
UNWRITTEN = 8
STALE = 16  # left by an earlier program, or by an earlier lap of a CB
CRUSHED = 32  # lost its digits to padding that shares its exponent

UNSET = UNWRITTEN | STALE
SPOILED = PAD | LEAK | UNSET | CRUSHED


def of_elements(byte_marks: np.ndarray, dtype: DataType) -> np.ndarray:
    """The marks of bytes → the marks of the elements that they hold. The last axis is a page."""
    if dtype.is_block:
        codes = byte_marks[..., EXPONENT_BYTES:].repeat(8 // dtype.bits, axis=-1)
        return codes | (byte_marks[..., :EXPONENT_BYTES] & UNSET).repeat(FACE, axis=-1)
    words = np.ascontiguousarray(byte_marks).view(f"u{dtype.itemsize}")
    for shift in (16, 8):
        if dtype.bits > shift:
            words = words | words >> shift
    return words.astype(np.uint8)


def of_bytes(element_marks: np.ndarray, dtype: DataType) -> np.ndarray:
    if dtype.is_block:
        codes = element_marks
        if dtype.bits == 4:
            # Two elements share a byte, which is padding only if both are.
            even, odd = element_marks[..., ::2], element_marks[..., 1::2]
            codes = (even | odd) & ~np.uint8(PAD) | even & odd
        return np.concatenate([element_marks[..., ::FACE], codes], axis=-1)
    word = np.dtype(f"u{dtype.itemsize}")
    return np.multiply(element_marks, word.type(0x01010101 >> 32 - dtype.bits), dtype=word, order="C").view(np.uint8)


def common(*marks: np.ndarray) -> int | None:
    """The mark of everything, if nothing is spoiled and each array is all one mark: the usual case, and a quick one."""
    found = 0
    for array in marks:
        highest = int(array.max())
        if highest & SPOILED or (highest and not array.min()):
            return None
        found |= highest
    return found


def mixed(all_marks: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """The marks of a sum or maximum, from the union over all its terms and the union over those that count."""
    leaked = counted & ~np.uint8(PAD) | (counted & PAD) * np.uint8(LEAK // PAD) | DATA
    return np.where(all_marks & DATA, leaked, all_marks)


def pure(marks: np.ndarray) -> np.ndarray:
    """Padding stays padding when data is broadcast over it."""
    return np.where(marks & PAD, marks & ~np.uint8(DATA), marks)


def describe(mark: int) -> str:
    names = {UNWRITTEN: "never written", STALE: "stale", PAD: "padding", LEAK: "spoiled by padding"}
    names |= {CRUSHED: "crushed by a shared exponent", DATA: "data"}
    return next((name for bit, name in names.items() if mark & bit), "constant")
