"""Rotary position embeddings."""

from typing import Any

from engine.hardware.tiles import TILE
from engine.judge.formulas import half_turned
from engine.judge.reference import NoAnswer, Partly
from engine.judge.references.table import padded_to, reference, spec_of, within

reference("experimental.rotate_half")(half_turned)


def _by_tiles(values: Any, matrix: Any, is_decode: bool) -> Any:
    """One tile of the matrix turns each tile's width of a row. In decode, each user's core has a tile of its own."""
    tiles = matrix.flatten(0, -2)[:, :TILE].unflatten(0, (-1, TILE))[: values.shape[1] if is_decode else 1]
    return (values.reshape(*values.shape[:2], -1, TILE) @ tiles).reshape(values.shape)


def _turned(values: Any, across: Any, cosines: Any, sines: Any, is_decode: bool) -> Any:
    """In decode, the values are [1, users, heads, width], and a user's first row of angles serves all its heads."""
    used = (slice(None), slice(values.shape[1]), slice(1 if is_decode else values.shape[2]))
    if not is_decode and cosines.shape[2] < values.shape[2]:
        raise NoAnswer("there are fewer angles than tokens")
    return values * cosines[used] + across * sines[used]


@reference("experimental.rotary_embedding")
def _by_halves(input_tensor: Any, cos_cache: Any, sin_cache: Any, token_index: int | None = None) -> Partly:
    """Its result has the input's padded shape."""
    if token_index is not None:
        row = within(token_index, cos_cache.shape[2], "positions in the tables of angles")
        cos_cache, sin_cache = cos_cache[:, :, row:], sin_cache[:, :, row:]
    turned = _turned(input_tensor, half_turned(input_tensor), cos_cache, sin_cache, token_index is not None)
    return padded_to(turned, spec_of(input_tensor).padded_shape)


@reference("experimental.rotary_embedding_hf")
def _by_halves_for_each_user(input_tensor: Any, cos_cache: Any, sin_cache: Any, *, is_decode_mode: bool = False) -> Any:
    return _turned(input_tensor, half_turned(input_tensor), cos_cache, sin_cache, is_decode_mode)


@reference("experimental.rotary_embedding_llama")
def _by_matrix(
    input_tensor: Any, cos_cache: Any, sin_cache: Any, trans_mat: Any, *, is_decode_mode: bool = False
) -> Any:
    return _turned(
        input_tensor, _by_tiles(input_tensor, trans_mat, is_decode_mode), cos_cache, sin_cache, is_decode_mode
    )


@reference("experimental.rotary_embedding_llama_fused_qk")
def _queries_and_keys(q_input_tensor: Any, k_input_tensor: Any, cos_cache: Any, sin_cache: Any, trans_mat: Any) -> Any:
    """The tables have the queries' angles for each user, and then the keys'."""
    if not spec_of(q_input_tensor).tiled:
        raise NoAnswer("the reference takes only tiles")
    return [
        _by_matrix(
            values,
            cos_cache[:, first:],
            sin_cache[:, first:],
            trans_mat.flatten(0, -2)[first * TILE :],
            is_decode_mode=True,
        )
        for values, first in ((q_input_tensor, 0), (k_input_tensor, q_input_tensor.shape[1]))
    ]


@reference("experimental.deepseek_prefill.rotary_embedding_indexed")
def _from_a_position(input: Any, cos: Any, sin: Any, trans_mat: Any, kv_actual_global: Any, cluster_axis: int) -> Any:
    first = within(int(kv_actual_global), cos.shape[2] - input.shape[2] + 1, "positions that the tokens can start at")
    return _by_matrix(input, cos[:, :, first:], sin[:, :, first:], trans_mat)
