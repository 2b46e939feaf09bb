"""Finds where a model leaves the torch reference that its script runs beside it. docs/compare.md describes it.

watching (torch's tensors) and model (ttnn's) → search (pairs them by value) → agreement → blame → comparing.
"""

from engine.compare.named import expect

__all__ = ["expect"]
