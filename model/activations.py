"""Running the network with its activations recorded or replaced, and what each token stands for."""

import dataclasses
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import chess
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from oneply.board.tokens import ACTIONS
from oneply.core.errors import OneplyError
from oneply.model.config import ModelConfig
from oneply.model.features.records import Features
from oneply.model.layers import Activation
from oneply.model.network import Network, Scores

_SQUARES = [chess.SQUARE_NAMES[square ^ 56] for square in range(64)]  # a8 to h1, as the tokens have them.
# The full form's sequence, without its move.
PLACES = ["start", "side", *_SQUARES, *["castling"] * 4, *["en_passant"] * 2, *["halfmove"] * 3, *["move_number"] * 3]
# Everything that a token can stand for. An action's label has the action's own number.
LABELS = tuple(dict.fromkeys([*ACTIONS, *_SQUARES, *PLACES, "position"]))
LABEL_IDS = {label: number for number, label in enumerate(LABELS)}
BY_HEAD: tuple[Activation, ...] = ("attention_logits", "attention", "head_outputs")


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Replacement:
    """The arrays are arguments of the compiled program, so a sweep over heads or tokens compiles once a layer."""

    activation: Activation = dataclasses.field(metadata={"static": True})
    layer: int = dataclasses.field(metadata={"static": True})
    function: Callable[[Array], Array] | None = dataclasses.field(metadata={"static": True})
    value: np.ndarray | None  # If there is no function.
    heads: Bool[np.ndarray, " heads"]
    labels: Bool[np.ndarray, " labels"]

    def applied(self, found: Array, labels: Int[Array, "batch tokens"]) -> Array:
        chosen = jnp.asarray(self.labels)[labels][..., None]
        if self.activation in BY_HEAD:
            chosen = chosen[:, None] & self.heads[:, None, None]
        new = self.function(found) if self.function else self.value
        return jnp.where(chosen, jnp.asarray(new, found.dtype), found)


class Tapped(NamedTuple):
    scores: Scores
    kept: dict[Activation, list[Array]]  # For each layer: [batch, tokens, features], or [batch, heads, tokens, ...].
    board_labels: Int[Array, "batch tokens"]


def require_our_network(config: ModelConfig) -> None:
    if config.network:
        raise OneplyError(f"oneply cannot look into the network {config.network!r}. Record its activations with Flax.")


def run_tapped(
    network: Network,
    boards: Array,
    actions: Array,
    context: Array | None,
    replacements: Sequence[Replacement],
    keep: Collection[Activation] = (),
    features: Features | None = None,
) -> Tapped:
    features = features or network.features_of(boards, actions, context)
    board_labels = _board_labels(features, len(boards))
    labels = _query_labels(network.config, board_labels, actions.astype(jnp.int32))
    kept: dict[Activation, list[Array]] = {name: [] for name in keep}

    def tap(layer: int, name: Activation, found: Array) -> Array:
        def reordered(array: Array) -> Array:  # So that heads come before tokens, as they do in the attention.
            return array.swapaxes(1, 2) if name == "head_outputs" else array

        found = reordered(found)
        for each in replacements:
            if (each.layer, each.activation) == (layer, name):
                found = each.applied(found, labels[layer])
        if name in kept:
            kept[name].append(found)
        return reordered(found)

    return Tapped(network(boards, actions, context, features, tap), kept, board_labels)


def _board_labels(features: Features | None, rows: int) -> Int[Array, "batch tokens"]:
    if features is None:
        return jnp.tile(np.array([LABEL_IDS[place] for place in PLACES]), (rows, 1))
    board = features.board
    # Black sees the board with its ranks reversed.
    return LABEL_IDS["a8"] + jnp.where(board.white_to_move[:, None], board.chosen, board.chosen ^ 56)


def _query_labels(config: ModelConfig, board: Array, actions: Array) -> list[Int[Array, "batch tokens"]]:
    """For each layer, of the tokens that it updates."""
    if config.attention == "shared":
        moves = jnp.full_like(actions, LABEL_IDS["position"]) if config.target == "state_value" else actions
        return [board] * config.board_layers + [moves] * config.move_layers
    sequences = jnp.repeat(board, actions.shape[1], axis=0)
    if config.target != "state_value":
        sequences = jnp.hstack([sequences, actions.reshape(-1, 1)])
    return [sequences] * (config.layers - 1) + [sequences[:, -1:]]
