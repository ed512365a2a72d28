"""Scoring a run on held-out positions: at which steps, on how many, and by what."""

import math

import chess
import numpy as np

from oneply.board.tokens import decode_fen
from oneply.datasets.positions import Positions
from oneply.eval.guesses import guess_moves
from oneply.eval.inspection import inspect
from oneply.eval.metrics import measure
from oneply.model.arithmetic import forward_flops, training_flops
from oneply.model.model import Model
from oneply.model.runtime import on_cpu
from oneply.play.network_player import NetworkOptions, NetworkPlayer
from oneply.train.config import TrainConfig

FEWEST_POSITIONS = 16
MOST_POSITIONS = 2048
_SHARE, _VALIDATION_SHARE = 0.03, 0.15  # Of the arithmetic spent on training.
_FREE_POSITIONS, _FREE_FLOPS = 256, 1e11  # What even the shortest run can afford.
_POINTS, _SHORTEST_GAP, _LONGEST_GAP = 10, 50, 5000
USUAL_MOVES = 32
_INSPECTED_POSITIONS = 16
_FLOAT32_SLOWDOWN = 8  # Scoring is in float32, for which an accelerator's matrix units are of no use.


def steps_between(config: TrainConfig, step: int, gaps: int = 1) -> int:
    """A tenth of the run. One in minutes has no known length, so there the gap is a power of ten that grows with it."""
    if config.logging.held_out_every_steps:
        return config.logging.held_out_every_steps
    recipe = config.recipe
    is_known = recipe.steps and not recipe.minutes
    gap = recipe.steps // _POINTS if recipe.steps and is_known else 10 ** (len(str(step // gaps)) - 1)
    return gaps * min(max(gap, _SHORTEST_GAP), _LONGEST_GAP)


def positions_wanted(config: TrainConfig, devices: int) -> int:
    """The same at every step, so that the points of a curve can be compared. One device does the scoring."""
    if config.logging.held_out_positions is not None:
        return config.logging.held_out_positions
    free = min(_FREE_FLOPS / _scoring_flops(config), _FREE_POSITIONS)
    affordable = int(min(max(_SHARE * _positions_a_gap(config, devices), free), MOST_POSITIONS))
    return affordable if affordable >= FEWEST_POSITIONS else 0


def gaps_between_validations(config: TrainConfig, devices: int, positions: int) -> int:
    """Its positions are fixed, so a run that cannot afford them at every gap scores them less often."""
    if config.logging.held_out_every_steps:
        return 1
    return math.ceil(positions / (_VALIDATION_SHARE * _positions_a_gap(config, devices)))


def _scoring_flops(config: TrainConfig) -> float:
    return forward_flops(config.model, USUAL_MOVES if config.model.one_move_an_example else 1, USUAL_MOVES)


def _positions_a_gap(config: TrainConfig, devices: int) -> float:
    """How many could be scored in the time that one gap's steps take."""
    model, batch = config.model, config.recipe.batch_size
    a_step = training_flops(model, batch, batch * (1 if model.one_move_an_example else USUAL_MOVES)) / devices
    return a_step * steps_between(config, 100) / _scoring_flops(config) / (1 if on_cpu() else _FLOAT32_SLOWDOWN)


def score(model: Model, positions: Positions) -> dict[str, float]:
    figures = _quality(model, positions)
    if not model.config.network:
        figures["largest_attention_logit"] = _largest_attention_logit(model, positions)
    return figures


def _largest_attention_logit(model: Model, positions: Positions) -> float:
    """In size. Logits that keep growing leave a head looking at one key, and bfloat16 cannot tell them apart."""
    count = _INSPECTED_POSITIONS if model.config.attention == "shared" else 1  # There each move is a sequence.
    boards = [chess.Board(decode_fen(tokens)) for tokens in positions.boards[:count]]
    inspections = inspect(boards, model, keep="attention_logits")
    return max(float(np.abs(layer).max()) for each in inspections for layer in each.attention_logits)


def _quality(model: Model, positions: Positions) -> dict[str, float]:
    if model.config.rated:
        guesses = guess_moves(model, positions)
        return {
            "positions": len(positions),
            "move_matching": float(guesses.matched.mean()),
            "log_loss": float(-guesses.log_probabilities.mean() / np.log(2)),
        }
    metrics = measure(NetworkPlayer("held out", model, NetworkOptions(rules="paper")), [positions])
    return {name: value for name, value in vars(metrics).items() if isinstance(value, int | float)}
