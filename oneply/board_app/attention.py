"""Where one move's attention goes on the board."""

import chess
import numpy as np

from oneply.board_app.positions import Line, Visit
from oneply.core.errors import OneplyError
from oneply.eval.inspection import inspect
from oneply.eval.position_text import read_move
from oneply.model.model import Model
from oneply.play.network_player import NetworkPlayer
from oneply.play.player import Player

_SQUARES = [file + rank for rank in "87654321" for file in "abcdefgh"]  # In the order that the page has them.


class ChosenMove(Line, kw_only=True):
    player: str
    move: str


def has_attention(player: Player) -> bool:
    """A state-value model sees no move, and an ONNX file gives only its outputs."""
    model = player.model if isinstance(player, NetworkPlayer) else None
    return isinstance(model, Model) and model.config.target != "state_value"


def attention(chosen: ChosenMove, visit: Visit) -> dict[str, object]:
    """For each layer, each head's weights on the squares. In a layer without moves, the move's origin stands for it."""
    board = chosen.board()
    move = read_move(board, chosen.move)
    with visit.player(chosen.player) as player:
        if not has_attention(player):
            raise OneplyError(f"{player.name} has no attention to show. Choose a model that scores moves.")
        seen = inspect(board, player, moves=[move], keep="attention")
    origin, layers = chess.square_name(move.from_square), []
    on_square = np.equal.outer(seen.keys, _SQUARES)  # A model may give some empty squares no token.
    for tokens, weights in zip(seen.tokens, seen.attention, strict=True):
        token = next(name for name in (move.uci(), "move", origin) if name in tokens)
        by_head = weights.reshape(weights.shape[-3:])[:, tokens.index(token)].astype(float) @ on_square
        layers.append({"origin": origin if token == origin else None, "heads": by_head.round(4).tolist()})
    return {"layers": layers, "unseen": [square for square in _SQUARES if square not in seen.keys]}
