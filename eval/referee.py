"""When a game is over."""

from typing import Literal, NamedTuple

import chess

from oneply.engines.engine import Engine, best_move
from oneply.engines.stockfish import find_stockfish, read_scores

Adjudication = Literal["off", "paper"]

_DECISIVE_CENTIPAWNS = 1300


class Ending(NamedTuple):
    result: str
    termination: str  # As PGN's standard names it.
    reason: str


def loss_for(side: chess.Color) -> str:
    return "0-1" if side == chess.WHITE else "1-0"


class Referee:
    """Draws by repetition and by the fifty-move rule need no claim."""

    def __init__(self, adjudication: Adjudication) -> None:
        self._judge = Engine([find_stockfish()]) if adjudication == "paper" else None

    def ending(self, board: chess.Board) -> Ending | None:
        if outcome := board.outcome():
            return Ending(outcome.result(), "normal", outcome.termination.name.lower().replace("_", " "))
        if board.halfmove_clock >= 100:
            return Ending("1/2-1/2", "normal", "fifty moves")
        if board.halfmove_clock >= 8 and board.is_repetition(3):
            return Ending("1/2-1/2", "normal", "threefold repetition")
        if self._judge:
            output = self._judge.search(f"fen {board.fen()}", "movetime 10", timeout=60)
            score = read_scores(output).get(best_move(output), 0)
            if abs(score) > _DECISIVE_CENTIPAWNS:
                return Ending(loss_for(board.turn == (score < 0)), "adjudication", "Stockfish's verdict")
        return None

    def close(self) -> None:
        if self._judge:
            self._judge.close()
