"""A network and a loss that share nothing with ours."""

import jax
import jax.numpy as jnp
from flax import nnx

import oneply


class Mlp(nnx.Module):
    """Residual layers over the whole board, and then one more for each move."""

    def __init__(self, config, execution, rngs: nnx.Rngs) -> None:
        width = config.width
        self.tokens, self.moves = nnx.Embed(31, 8, rngs=rngs), nnx.Embed(1968, width, rngs=rngs)
        self.board = nnx.LinearGeneral((77, 8), width, axis=(1, 2), rngs=rngs)
        self.layers = nnx.List([nnx.Linear(width, width, rngs=rngs) for _ in range(config.layers)])
        self.mix = nnx.Linear(width, width, rngs=rngs)
        self.head, self.policy_head = nnx.Linear(width, config.bins, rngs=rngs), nnx.Linear(width, 1, rngs=rngs)

    def __call__(self, boards: jax.Array, actions: jax.Array, context: jax.Array | None) -> oneply.Scores:
        board = self.board(self.tokens(boards))
        for layer in self.layers:
            board += layer(jax.nn.relu(board))
        moves = jax.nn.relu(self.mix(jax.nn.relu(board[:, None] + self.moves(actions))))
        return oneply.Scores(self.head(moves), self.policy_head(moves)[..., 0])


def with_z_loss(scores: oneply.Scores, batch, terms: dict[str, jax.Array]) -> dict[str, jax.Array]:
    """The usual terms, and one that keeps the logits from drifting."""
    drift = jnp.square(jax.nn.logsumexp(scores.bin_logits, axis=-1))
    return terms | {"z": 1e-3 * drift.mean(axis=-1, where=batch.real)}
