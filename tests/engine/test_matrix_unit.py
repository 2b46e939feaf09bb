"""The matrix unit's products, whose fast form rounds by adding float64, against the same in plain integers."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from engine.hardware import fpu


def exponent(bits):
    return bits >> 23 & 255


def shifted(number, distance):
    """Ties go up."""
    return (2 * number >> distance) + 1 >> 1


def sum_of_eight(weights, factors, phase):
    """Its binary point lies after bit 23. It comes with its exponent."""
    terms = []
    for a, b in zip(weights, factors, strict=True):
        if exponent(a) and exponent(b):
            size = (a >> 14 & 31 if phase & 1 else a >> 19 & 15 | 16) * (
                b >> 10 & 0x78 if phase & 2 else b >> 17 & 63 | 64
            )
            terms.append((exponent(a) + exponent(b) - 127 - 5 * (phase & 1) - 7 * (phase >> 1), size, (a ^ b) >> 31))
    largest = max([own for own, _, _ in terms], default=0)
    total = sum(shifted(size, largest - own) * (-1 if negative else 1) for own, size, negative in terms)
    return (total << 13, largest) if largest > 0 else (0, 0)


def accumulated(held, sums, wide, wormhole):
    largest, dropped = max(exponent(held), *(own for _, own in sums)), 0 if wide else 13
    digits = held & 0x7FFFFF | 0x800000 if exponent(held) else 0
    terms = [
        shifted(shifted(term, largest - own), dropped) << dropped for term, own in [(digits, exponent(held)), *sums]
    ]
    total = (-terms[0] if held >> 31 else terms[0]) + terms[1] + terms[2]
    size, kept = 1 << 27 if total == -1 and wormhole else abs(total), 24 if wide else 8
    if not size or largest <= 0:
        return 0
    excess = size.bit_length() - kept
    digits = (shifted(size, excess) if excess > 0 else size << -excess) << 24 - kept
    result = largest + size.bit_length() - 24 + (digits >> 24)
    return 0 if result <= 0 else (total < 0) << 31 | (255 << 23 if result >= 255 else result << 23 | digits & 0x7FFFFF)


def random_bits(random, shape, middle, spread, kept):
    exponents = np.clip(random.integers(middle - spread, middle + spread + 1, shape), 0, 255).astype(np.uint32)
    bits = random.integers(0, 1 << 32, shape, np.uint32) & np.uint32(kept & 0x807FFFFF) | exponents << 23
    return np.where(random.random(shape) < 0.1, 0, bits).astype(np.uint32)


@given(
    seed=st.integers(0, 1 << 30),
    middles=st.sampled_from([(127, 127, 127), (127, 127, 115), (3, 252, 127), (64, 66, 3), (190, 190, 252)]),
    spread=st.sampled_from([0, 2, 8, 100]),
    fractions=st.sampled_from([-0x2000, -0x10000, -0x200000]),
    mode=st.builds(fpu.Mode, st.sampled_from(fpu.MathFidelity), st.booleans(), st.booleans()),
)
def test_a_weighted_sum_of_rows_is_exact_at_every_size(seed, middles, spread, fractions, mode):
    random = np.random.default_rng(seed)
    face = random_bits(random, (16, 16), middles[0], spread, fractions)
    factors = random_bits(random, 16, middles[1], spread, fractions)
    held = random_bits(random, 16, middles[2], spread, -1 if mode.wide else -0x10000)
    got = fpu.pool(face.view("f4")[None, None], factors.view("f4"), held.view("f4"), mode)
    wanted = held.tolist()
    for phase in range(mode.fidelity.value):
        for column, weights in enumerate(face.T.tolist()):
            sums = [sum_of_eight(weights[at : at + 8], factors[at : at + 8].tolist(), phase) for at in (0, 8)]
            wanted[column] = accumulated(wanted[column], sums, mode.wide, mode.wormhole)
    assert got[0].view("u4").tolist() == wanted
