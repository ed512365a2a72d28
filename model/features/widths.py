"""How many inputs the shared form's embeddings and attention biases have."""

from typing import NamedTuple

from oneply.model.config import ModelConfig
from oneply.model.features.after_move.summary import AFTER_RELATIONS
from oneply.model.features.bare import BARE_BOARD, BARE_MOVE, BARE_SQUARE
from oneply.model.features.basic.moves import MOVE_FEATURES, MOVE_RELATIONS
from oneply.model.features.basic.squares import BOARD_FEATURES, SQUARE_FEATURES, SQUARE_RELATIONS


class InputWidths(NamedTuple):
    square: int
    board: int
    move: int
    square_relations: int = 0
    move_relations: int = 0


def input_widths(config: ModelConfig) -> InputWidths:
    if config.features == "none":
        return InputWidths(BARE_SQUARE.width, BARE_BOARD.width, BARE_MOVE.width)
    relations = SQUARE_RELATIONS, MOVE_RELATIONS + AFTER_RELATIONS * config.after_move
    return InputWidths(SQUARE_FEATURES.width, BOARD_FEATURES.width, MOVE_FEATURES.width, *relations)
