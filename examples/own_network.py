"""Trains a network and a loss that are not part of oneply: python examples/own_network.py DATA RUN"""

import sys

import jax
import jax.numpy as jnp
from flax import nnx

import oneply


class ConvNet(nnx.Module):
    """Convolutions over the 64 squares, and then a small MLP for each move."""

    def __init__(self, config, execution, rngs: nnx.Rngs) -> None:
        width = config.width
        self.pieces, self.moves = nnx.Embed(31, width, rngs=rngs), nnx.Embed(1968, width, rngs=rngs)
        self.layers = nnx.List([nnx.Conv(width, width, (3, 3), rngs=rngs) for _ in range(config.layers)])
        self.board, self.mix = nnx.Linear(64 * width, width, rngs=rngs), nnx.Linear(width, width, rngs=rngs)
        self.head, self.policy_head = nnx.Linear(width, config.bins, rngs=rngs), nnx.Linear(width, 1, rngs=rngs)

    def __call__(self, boards: jax.Array, actions: jax.Array, context: jax.Array | None) -> oneply.Scores:
        side, squares = self.pieces(boards[:, :1]), self.pieces(boards[:, 1:65])
        grid = (side + squares).reshape(len(boards), 8, 8, -1)
        for layer in self.layers:
            grid += jax.nn.relu(layer(grid))
        board = self.board(grid.reshape(len(boards), 1, -1))
        moves = jax.nn.relu(self.mix(jax.nn.relu(board + self.moves(actions))))
        return oneply.Scores(self.head(moves), self.policy_head(moves)[..., 0])


def with_z_loss(scores: oneply.Scores, batch, terms: dict[str, jax.Array]) -> dict[str, jax.Array]:
    """The usual terms, and one that keeps the logits from drifting."""
    drift = jnp.square(jax.nn.logsumexp(scores.bin_logits, axis=-1))
    return terms | {"z": 1e-3 * drift.mean(axis=-1, where=batch.real)}


def main(data: str, run: str) -> None:
    oneply.train_model(data, run, preset="tiny", settings={"recipe.steps": 300}, network=ConvNet, loss=with_z_loss)
    model = oneply.load_model(run, network=ConvNet)
    print(f"Regret: {oneply.measure_player(model, data).regret:.4f}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
