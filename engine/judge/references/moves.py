"""Ops that only move values."""

from typing import Any

import torch

from engine.judge.references.table import reference, same_values

reference(
    *("from_torch", "to_layout", "to_memory_config", "clone", "reshard", "reallocate", "move"),
    *("interleaved_to_sharded", "sharded_to_interleaved", "fill_implicit_tile_padding"),
)(same_values)


@reference("experimental.nlp_concat_heads")
def _concat_heads(input_tensor: Any) -> Any:
    return input_tensor.transpose(1, 2).flatten(2).unsqueeze(1)


@reference("experimental.rotate_half")
def _rotate_half(input: Any) -> Any:
    first, second = input.chunk(2, dim=-1)
    return torch.cat([-second, first], dim=-1)
