"""Kernels take floats as 32-bit words. This tells such a word from a count or an address."""

from functools import lru_cache

import numpy as np

# As a float, a count or an address is tiny, and a small negative number is a NaN.
_USUAL, _FEW_DIGITS = (1e-12, 1e12), 3
_EXTREMES = (np.float32("inf"), np.finfo(np.float32).max, np.float32(3.3895314e38))  # The last is bfloat16's largest.


def with_float(word: int, text: str = "") -> str:
    """A word, or the `text` that stands for it, and then the float that it seems to hold: `925353388 <1e-05f>`."""
    text = text or str(word)
    if not -(1 << 31) <= word < 1 << 32:
        return text
    upper, lower = divmod(word & 0xFFFFFFFF, 1 << 16)
    if upper == lower and (twice := _likely_float(upper << 16)):
        return f"{text} <2×bf16 {twice}>"
    value = _likely_float(upper << 16 | lower)
    return f"{text} <{value}{'f' * (not value.endswith('inf'))}>" if value else text


@lru_cache(maxsize=4096)
@np.errstate(invalid="ignore")
def _likely_float(word: int) -> str:
    value = np.uint32(word).view(np.float32)
    size, digits = abs(value), np.format_float_scientific(abs(value)).partition("e")[0].replace(".", "")
    is_round = len(digits) <= _FEW_DIGITS and size >= 1e-30
    if not (_USUAL[0] <= size <= _USUAL[1] or is_round or size in _EXTREMES):
        return ""
    text = f"{value:.6g}"
    return f"{text}.0" if text.lstrip("-").isdecimal() else text
