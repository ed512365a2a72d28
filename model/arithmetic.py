"""How much arithmetic the network's matrix products need, not counting padding. A multiply-add is two operations."""

from oneply.board.tokens import SEQUENCE_TOKENS
from oneply.model.config import ModelConfig
from oneply.model.features.after_move.summary import AFTER_MOVE
from oneply.model.features.threats.answers import ANSWERS
from oneply.model.features.threats.on_board import THREATS
from oneply.model.features.widths import input_widths


def forward_flops(config: ModelConfig, positions: float, moves: float) -> float:
    """For scoring `moves` moves that belong to `positions` positions."""
    width = config.width
    keys = config.squares if config.attention == "shared" else SEQUENCE_TOKENS
    as_key = 2 * width**2
    as_query = (2 + 3 * config.widening) * width**2 + 2 * keys * width
    last = config.move_layers if config.attention == "shared" else 1
    context = keys * ((config.layers - last) * as_query + config.layers * as_key)
    move = last * as_query + width * (config.bins + config.has_policy)
    if config.attention == "full":
        return 2 * moves * (context + move)
    context += keys * input_widths(config).square * width
    move += (2 * width + input_widths(config).move) * width
    if config.threats:
        context += keys * THREATS.width * width
        move += ANSWERS.width * width
    if config.after_move:
        move += AFTER_MOVE.width * width
    return 2 * (positions * context + moves * move)


def training_flops(config: ModelConfig, positions: float, moves: float) -> float:
    return 3 * forward_flops(config, positions, moves)
