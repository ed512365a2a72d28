"""What happens inside a model, for given positions."""

import dataclasses
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

import chess
import jax
import numpy as np

from oneply.board.tokens import encode_boards, encode_moves
from oneply.board.values import bin_centres, value_to_probability
from oneply.core.errors import OneplyError
from oneply.eval.position_text import read_move, read_position
from oneply.model.activations import LABELS, Replacement, Tapped, require_our_network, run_tapped
from oneply.model.changed import require_activations
from oneply.model.config import ModelConfig
from oneply.model.feature_programs import joined
from oneply.model.layers import Activation
from oneply.model.model import Model
from oneply.model.network import Weights, build
from oneply.model.runtime import jitted
from oneply.model.scoring import Rows, features_apart, launches, move_rows
from oneply.play.network_player import NetworkPlayer
from oneply.play.player import legal_moves
from oneply.play.spec import AnyPlayer, playing
from oneply.storage.places import Location

Position = Location | chess.Board


@dataclasses.dataclass(frozen=True, repr=False)
class Inspection:
    """Every list of arrays has an entry for each layer, or none if that activation was not kept.

    In the full form each move is a sequence of its own, so there each array has a first axis that follows `moves`.
    """

    board: chess.Board
    moves: list[chess.Move]  # Empty for a state-value model, which scores the position itself.
    win_probabilities: np.ndarray | None  # [moves], for the mover. The rules of chess override none of them.
    policy_logits: np.ndarray | None  # [moves]
    tokens: list[list[str]]  # For each layer, what the tokens that it updates stand for.
    keys: list[str]  # What the tokens that are attended to stand for, in every layer.
    inputs: list[np.ndarray] = dataclasses.field(default_factory=list)  # [tokens, width]
    attention_logits: list[np.ndarray] = dataclasses.field(default_factory=list)  # [heads, tokens, keys]
    attention: list[np.ndarray] = dataclasses.field(default_factory=list)  # [heads, tokens, keys]
    head_outputs: list[np.ndarray] = dataclasses.field(default_factory=list)  # [heads, tokens, width / heads]
    neurons: list[np.ndarray] = dataclasses.field(default_factory=list)  # [tokens, widening * width]
    hidden: list[np.ndarray] = dataclasses.field(default_factory=list)  # [tokens, width]

    def __repr__(self) -> str:
        return f"<Inspection of {self.board.fen()}: {len(self.tokens)} layers, {len(self.moves)} moves>"


def inspect(
    position: Position | Iterable[Position],
    model: Model | AnyPlayer = "default",
    *,
    moves: str | Sequence[str | chess.Move] | None = None,
    keep: Activation | Sequence[Activation] = ("hidden", "attention"),
) -> Any:
    """Records what each layer of a model computes, in float32.

    Args:
        position: A board, a FEN or moves such as "e4 e5"; or a list of those.
        model: A model, its spec, or a player that has one.
        moves: Only these, in SAN or UCI. By default every legal move.
        keep: Any of `inputs`, `attention_logits`, `attention`, `head_outputs`, `neurons` and `hidden`.

    Returns:
        An inspection, or a list of them for a list. `hidden[layer]` is [tokens, width] and `attention[layer]` is
        [heads, tokens, keys], where `tokens[layer]` and `keys` name the square or move of each.

    Example:
        seen = oneply.inspect("e4 e5 Nf3 Qh4")
        print(dict(zip(seen.keys, seen.attention[-1][0, seen.tokens[-1].index("f3h4")])))
    """
    if isinstance(position, str | os.PathLike | chess.Board):
        return inspect([position], model, moves=moves, keep=keep)[0]
    require_activations(kept := (keep,) if isinstance(keep, str) else tuple(keep))
    player, boards = _network_player(model), list(map(read_position, position))
    config, at_once = player.model.config, player.batch_size
    require_our_network(config)
    chosen = [_chosen_moves(config, board, moves) for board in boards]
    return [
        inspection
        for start in range(0, len(boards), at_once)
        for inspection in _inspections(player, boards[start : start + at_once], chosen[start : start + at_once], kept)
    ]


def _network_player(model: Model | AnyPlayer) -> NetworkPlayer:
    with playing(model) as player:
        if not isinstance(player, NetworkPlayer) or not isinstance(player.model, Model):
            raise OneplyError(f"{player.name} has no network to look into. Name a model, such as default.")
        return player


def _chosen_moves(
    config: ModelConfig, board: chess.Board, moves: str | Sequence[str | chess.Move] | None
) -> list[chess.Move]:
    if config.target == "state_value":
        if moves is not None:
            raise OneplyError("A state-value model sees no move. Inspect the position after the move instead.")
        return []
    if moves is None:
        return legal_moves(board)
    if not (listed := moves.split() if isinstance(moves, str) else moves):
        raise OneplyError("`moves` is empty. Name at least one, or leave it out for all.")
    return [read_move(board, str(move)) for move in listed]


def _record(
    config: ModelConfig,
    keep: Sequence[Activation],
    weights: Weights,
    replacements: Sequence[Replacement],
    rows: Rows,
    computed: list | None,
) -> Tapped:
    with jax.default_matmul_precision("highest"):
        features = joined([[computed]], *rows.actions.shape) if computed else None
        return run_tapped(build(config, weights), *rows, replacements, keep, features)


def _inspections(
    player: NetworkPlayer, boards: list[chess.Board], moves: list[list[chess.Move]], keep: Sequence[Activation]
) -> Iterator[Inspection]:
    """The network is run on the same rows of moves as in play, and each position's rows are then joined."""
    model, tokens = cast(Model, player.model), encode_boards(boards)
    owners, actions, _ = move_rows(model.config, [encode_moves(m) if m else np.zeros(1, np.int16) for m in moves])
    context = None
    if model.config.rated:
        context = np.array([player.question(board, []).context for board in boards], np.int16)
    inputs, config = Rows(tokens[owners], actions, None if context is None else context[owners]), model.config
    record = jitted(_record, static_argnums=(0, 1))
    recorded = [
        jax.device_get(record(config, keep, model.weights, model.replacements, rows, features_apart(config, rows)))
        for rows in map(inputs.take, launches(config, len(owners)))
    ]
    whole = jax.tree.map(lambda *parts: np.concatenate(parts), *recorded)
    for index, board in enumerate(boards):
        yield _inspection(model.config, board, moves[index], _taken(whole, np.flatnonzero(owners == index)))


def _taken(arrays: Any, rows: np.ndarray) -> Any:
    return jax.tree.map(lambda array: array[rows], arrays)


def _inspection(config: ModelConfig, board: chess.Board, moves: list[chess.Move], rows: Tapped) -> Inspection:
    count, keys = len(moves) or 1, [LABELS[label] for label in rows.board_labels[0]]
    kept: dict[Any, list[np.ndarray]] = jax.tree.map(np.asarray, rows.kept)
    if config.attention == "full":
        keys += ["move"] if moves else []
        tokens = [keys] * (config.layers - 1) + [keys[-1:]]
    else:
        names = [move.uci() for move in moves] or ["position"]
        tokens = [keys] * config.board_layers + [names] * config.move_layers
        kept = {
            name: [each[0] for each in layers[: config.board_layers]]
            + [np.concatenate(each, axis=-2)[..., :count, :] for each in layers[config.board_layers :]]
            for name, layers in kept.items()
        }
    logits = np.concatenate(rows.scores.bin_logits)[:count]
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    chances = value_to_probability(weights @ bin_centres(config.bins) / weights.sum(axis=-1), config.mate_share)
    policy = None if rows.scores.policy_logits is None else np.ravel(rows.scores.policy_logits)[:count]
    return Inspection(
        board, moves, None if config.target == "behavioral_cloning" else chances, policy, tokens, keys, **kept
    )
