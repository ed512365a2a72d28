"""Judging an answer to a mate problem that names no move."""

import contextlib
from collections.abc import Iterator

import chess

from oneply.board.values import mate_score
from oneply.engines.engine import Engine
from oneply.engines.stockfish import find_stockfish, read_scores

_LONGEST_EXACT = 2
_NODES, _SPARE_PLIES, _SECONDS = 1_000_000, 16, 120


class MateJudge:
    """The rules decide short mates. Stockfish decides longer ones, and is started only if there are any."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack = stack
        self._engine: Engine | None = None

    def forces_mate(self, board: chess.Board, move: chess.Move, moves: int) -> bool:
        if _forces_mate(board.copy(stack=False), move, min(moves, _LONGEST_EXACT)):
            return True
        if moves <= _LONGEST_EXACT:
            return False
        self._engine = self._engine or self._stack.enter_context(Engine([find_stockfish()]))
        self._engine.new_game()
        limits = f"mate {moves} depth {2 * moves + _SPARE_PLIES} nodes {_NODES} searchmoves {move.uci()}"
        scores = read_scores(self._engine.search(f"fen {board.fen()}", limits, _SECONDS))
        return scores.get(move.uci(), 0) >= mate_score(moves)


def _forces_mate(board: chess.Board, move: chess.Move, moves: int) -> bool:
    with _played(board, move):
        if not (replies := list(board.legal_moves)):
            return board.is_check()
        return moves > 1 and all(_can_mate_after(board, reply, moves - 1) for reply in replies)


def _can_mate_after(board: chess.Board, reply: chess.Move, moves: int) -> bool:
    with _played(board, reply):
        return any(_forces_mate(board, move, moves) for move in list(board.legal_moves))


@contextlib.contextmanager
def _played(board: chess.Board, move: chess.Move) -> Iterator[None]:
    board.push(move)
    yield
    board.pop()
