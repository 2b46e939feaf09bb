"""Functions of ttnn's C++ library that its Python package does not offer."""

import ctypes
import os
from typing import Any

from engine.errors import not_modelled


def metal_functions(*symbols: str, needed_for: str) -> list[Any]:
    """A release that lacks one is refused what it is `needed_for`."""
    try:
        library = ctypes.CDLL("libtt_metal.so", os.RTLD_NOLOAD)
        return [library[symbol] for symbol in symbols]
    except (OSError, AttributeError):
        raise not_modelled(f"With this release of ttnn, {needed_for}") from None
