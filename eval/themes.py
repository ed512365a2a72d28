"""The tactic of a move, in a player's words."""

import chess

from oneply.eval.groups import tactic_of

WITH_ARTICLE = {
    "mate": "a mate",
    "winning capture": "a winning capture",
    "fork": "a fork",
    "skewer": "a skewer",
    "discovered check": "a discovered check",
    "pin": "a pin",
}
# The other groups, such as any check or threat, fit too many moves to teach anything.
_THEME_OF_GROUP = {"can_fork": "fork", "skewer": "skewer", "discovered_check": "discovered check", "pin": "pin"}
_WORTH = {None: 0, chess.PAWN: 1, chess.KNIGHT: 3, chess.BISHOP: 3, chess.ROOK: 5, chess.QUEEN: 9, chess.KING: 0}


def themes_of(board: chess.Board, move: chess.Move, *, mates: bool = False) -> list[str]:
    """The weightiest first. `mates` says that a search found a forced mate with it.

    >>> themes_of(chess.Board("r3k3/2p5/8/3N4/8/8/8/4K3 w - - 0 1"), chess.Move.from_uci("d5c7"))
    ['fork', 'winning capture']
    """
    themes = [_THEME_OF_GROUP[group]] if (group := tactic_of(board, move)) in _THEME_OF_GROUP else []
    gain = _material_won(board, move)
    if gain > 0:
        themes.insert(0 if gain > _WORTH[chess.PAWN] else len(themes), "winning capture")
    return ["mate", *themes] if mates else themes


def _material_won(board: chess.Board, move: chess.Move) -> int:
    """In pawns, if the opponent takes back where they can. A recapture must first make up for what was just lost."""
    gain = _captured(board, move)
    if board.move_stack and board.peek().to_square == move.to_square:
        earlier = board.copy(stack=1)
        last = earlier.pop()
        gain -= _captured(earlier, last)
    after = board.copy(stack=False)
    after.push(move)
    can_take_back = any(after.generate_legal_moves(to_mask=chess.BB_SQUARES[move.to_square]))
    return gain - can_take_back * _WORTH[board.piece_type_at(move.from_square)]


def _captured(board: chess.Board, move: chess.Move) -> int:
    return _WORTH[chess.PAWN if board.is_en_passant(move) else board.piece_type_at(move.to_square)]
