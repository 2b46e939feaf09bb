"""How marks pass through the coprocessor's arithmetic, lane by lane. `effects.marks` says what they mean."""

from typing import Any

from engine.effects.marks import DATA, LEAK, PAD, SPOILED, UNSET
from engine.native.compiling import inlined
from engine.native.pointers import read64
from engine.native.vectors import where

Lanes = Any


@inlined
def union(marks: int, count: int) -> int:
    """Of the marks of `count` elements at an address, which is a multiple of eight."""
    found = 0
    for offset in range(0, count, 8):
        found |= read64(marks + offset)
    found |= found >> 32
    found |= found >> 16
    return (found | found >> 8) & 0xFF


@inlined
def is_zero(bits: Lanes) -> Lanes:
    return bits & 0x7F800000 == 0


@inlined
def counts(bits: Lanes, marks: Lanes) -> Lanes:
    """What was never written could be anything on a chip, even where it is zero here."""
    return (bits & 0x7F800000 != 0) | (marks & UNSET != 0)


@inlined
def pure(marks: Lanes) -> Lanes:
    """Padding stays padding when data is broadcast over it."""
    return marks & ~(marks >> 1 & DATA)


@inlined
def mixed(every: Lanes, counted: Lanes) -> Lanes:
    """Of a sum or maximum, from the union over all its terms and the union over those that count."""
    return where(every & DATA != 0, counted & ~PAD | (counted & PAD) * (LEAK // PAD) | DATA, every)


@inlined
def of_sum(a: Lanes, a_marks: Lanes, b: Lanes, b_marks: Lanes) -> Lanes:
    """Padding that holds zero adds nothing to data."""
    drops_a, drops_b = is_zero(a) & (a_marks == PAD) & (b_marks & DATA != 0), is_zero(b) & (b_marks == PAD)
    return pure(where(drops_a, 0, a_marks) | where(drops_b & (a_marks & DATA != 0), 0, b_marks))


@inlined
def of_product(a: Lanes, a_marks: Lanes, b: Lanes, b_marks: Lanes) -> Lanes:
    """A sound zero wipes out the other factor."""
    wipes_a, wipes_b = is_zero(b) & (b_marks & SPOILED == 0), is_zero(a) & (a_marks & SPOILED == 0)
    return pure(where(wipes_a, a_marks & DATA, a_marks) | where(wipes_b, b_marks & DATA, b_marks))


@inlined
def order(bits: Lanes) -> Lanes:
    """Integers that compare as the sign and magnitude of the bits do."""
    return where(bits < 0, bits ^ 0x7FFFFFFF, bits)
