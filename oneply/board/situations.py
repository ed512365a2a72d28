"""The ratings and the time under which each move of a game was played."""

import chess

from oneply.board.context import UNKNOWN, Situation
from oneply.board.pgn import RawGame, move_clocks


def situations(game: RawGame, final: chess.Board, ratings: tuple[int, int]) -> list[Situation]:
    """One for each move. A clock comment follows its move, so it tells the time that the same side has next turn."""
    plies, pace = len(final.move_stack), game.pace or UNKNOWN
    after = [UNKNOWN if clock is None else clock for clock in move_clocks(game, plies)]
    clocks = [*after[:2], *after[:-2]]
    movers = [ply % 2 for ply in range(final.ply() - plies, final.ply())]
    return [
        Situation(ratings[mover], ratings[1 - mover], clock, pace) for mover, clock in zip(movers, clocks, strict=True)
    ]
