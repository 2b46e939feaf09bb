"""Formulas that the references of both hosts share. Importing this does not import torch."""

from typing import Any

from engine.torch_bridge import load_torch


def half_turned(input: Any) -> Any:
    """What rotate_half gives."""
    first, second = input.chunk(2, dim=-1)
    return load_torch().cat([-second, first], dim=-1)
