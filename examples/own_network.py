"""Adds an auxiliary head to oneply's network, and sweeps its weight: python examples/own_network.py DATA OUT"""

import sys

import jax
import optax
from flax import nnx

import oneply

NEARLY_BEST = 0.02


class WithAuxiliaryHead(oneply.nn.Network):
    """It also says of each move whether that is nearly as good as the best."""

    def __init__(self, config, execution, rngs: nnx.Rngs) -> None:
        super().__init__(config, execution, rngs)
        self.auxiliary_head = nnx.Linear(config.width, 1, rngs=rngs)

    def heads(self, moves: jax.Array) -> oneply.nn.Scores:
        logits = self.auxiliary_head(self.final_norm(moves))[..., 0]
        return super().heads(moves)._replace(extra={"nearly_best": logits})


def with_auxiliary_loss(scores, batch, terms: dict[str, jax.Array], config) -> dict[str, jax.Array]:
    best = batch.values.max(axis=-1, where=batch.real, initial=0, keepdims=True)
    by_move = optax.sigmoid_binary_cross_entropy(scores.extra["nearly_best"], batch.values > best - NEARLY_BEST)
    return terms | {"auxiliary": config.extra["weight"] * by_move.mean(axis=-1, where=batch.real)}


def main(data: str, out: str, settings: dict[str, object] | None = None) -> None:
    own = {"network": WithAuxiliaryHead, "loss": with_auxiliary_loss}
    result = oneply.sweep_runs(data, out, vary={"model.extra.weight": [0, 3]}, preset="tiny", settings=settings, **own)
    for run in result.runs:
        print(f"Weight {run.settings['model.extra.weight']}: regret {run.held_out['regret']:.4f}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
