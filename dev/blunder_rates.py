"""How often a player errs, from the eleventh ply. People resign where a model plays on, so decided positions go."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import chess
import numpy as np

from oneply.board.context import UNKNOWN
from oneply.board.pgn import UnusableGameError, replay
from oneply.board.situations import situations
from oneply.board.values import win_probability
from oneply.datasets.game_files import read_games
from oneply.engines.engine import Engine, best_move
from oneply.engines.stockfish import find_stockfish, read_scores
from oneply.eval.mistakes import MARKS
from oneply.human.played_moves import OPENING_PLIES, is_hurried
from oneply.human.protocol import is_bullet

DEPTH, DECIDED = 10, 0.45
SAMPLED_MOVES = 1500


class PlayedMove(NamedTuple):
    player: str
    rating: int
    fen: str
    move: chess.Move


class ErrorRates(NamedTuple):
    blunders: float
    mean_loss: float


def moves_in(file: Path) -> list[PlayedMove]:
    moves = []
    for game in read_games(file):
        try:
            played = replay(game, lambda board: (board.fen(), board.ply()))
        except UnusableGameError:
            continue
        if is_bullet(game) or game.has_bot:
            continue
        each = situations(game, played.final, (game.rating("white") or UNKNOWN, game.rating("black") or UNKNOWN))
        for (fen, ply), move, situation in zip(played.observed, played.final.move_stack, each, strict=True):
            if ply >= OPENING_PLIES and not is_hurried(np.array(situation.clock)):
                moves.append(PlayedMove(game.tags.get(("white", "black")[ply % 2], ""), situation.rating, fen, move))
    return moves


def losses(engine: Engine, moves: Sequence[PlayedMove]) -> Iterator[float]:
    def chance(fen: str, limits: str = "") -> tuple[str, float]:
        move = best_move(output := engine.search(f"fen {fen}", f"depth {DEPTH} {limits}", timeout=60))
        return move, win_probability(np.array([read_scores(output)[move]]))[0]

    for _, _, fen, move in moves:
        best, most = chance(fen)
        if abs(most - 0.5) < DECIDED:
            yield 0 if best == move.uci() else max(most - chance(fen, f"searchmoves {move}")[1], 0)


def error_rates(moves: Sequence[PlayedMove]) -> ErrorRates:
    with Engine([find_stockfish()]) as engine:
        lost = np.array(list(losses(engine, random.Random(0).sample(moves, min(SAMPLED_MOVES, len(moves))))))
    return ErrorRates(float((lost >= MARKS[0].loss).mean()), float(lost.mean()))
