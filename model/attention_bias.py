"""What the shared form adds to its attention logits, so that a head can follow the board's geometry."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from oneply.model.execution import Execution
from oneply.model.features.basic.squares import offsets_between
from oneply.model.features.geometry import OFFSETS

_OFFSET_GAIN = 4  # So that the table learns at the pace of attention logits, and not of single weights.


class AttentionPairs(NamedTuple):
    """How each query token stands to each key token."""

    queries: Int[Array, "batch queries"] | None  # Their squares. None stands for all 64, in order.
    keys: Int[Array, "batch keys"] | None
    relations: Sequence[Float[Array, "batch queries keys"]]  # Each is 1 where it holds, such as "attacks".


class RelationBias(nnx.Module):
    """One layer's bias: for each head, a learned number for each offset between two squares, and for each relation."""

    def __init__(self, heads: int, relations: int) -> None:
        self.offsets = nnx.Param(jnp.zeros((OFFSETS, heads)))
        if relations:  # Even heads start out favouring the even relations, and odd heads the odd ones.
            self.relations = nnx.Param(2.0 * (jnp.arange(relations)[:, None] % 2 == jnp.arange(heads) % 2))

    def __call__(self, pairs: AttentionPairs, execution: Execution) -> Float[Array, "batch heads queries keys"]:
        bias = _by_offset(_OFFSET_GAIN * self.offsets[...], pairs)
        if not pairs.relations:
            return bias
        if execution.for_cpu:  # The same sum as below, as one matrix product.
            stacked = jnp.stack(pairs.relations, axis=1, dtype=jnp.float32)
            batch, relations, queries, keys = stacked.shape
            by_head = jnp.broadcast_to(self.relations[...].T, (batch, bias.shape[1], relations))
            return bias + (by_head @ stacked.reshape(batch, relations, -1)).reshape(batch, -1, queries, keys)
        for weights, relation in zip(self.relations[...], pairs.relations, strict=True):
            bias += weights[:, None, None] * relation[:, None]
        return bias


def _by_offset(
    table: Float[Array, "offsets heads"], pairs: AttentionPairs
) -> Float[Array, "#batch heads queries keys"]:
    if pairs.keys is not None:
        assert pairs.queries is not None
        by_pair = table.at[offsets_between(pairs.queries, pairs.keys)].get(mode="promise_in_bounds")
        return jnp.moveaxis(by_pair, -1, 1)
    # With a token for every square, all boards share one table. Its gradient then needs no scatter for each pair.
    squares = jnp.arange(64)
    by_pair = table.at[offsets_between(squares, squares)].get(mode="promise_in_bounds").mT  # [query, head, key]
    rows = by_pair[None] if pairs.queries is None else by_pair.at[pairs.queries].get(mode="promise_in_bounds")
    return rows.swapaxes(1, 2)
