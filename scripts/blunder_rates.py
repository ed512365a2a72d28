"""How often each player of a tournament errs, beside people of its rating.

python scripts/blunder_rates.py TOURNAMENT.pgn PEOPLE.pgn MOVES

The players are named as in `human:elo=1100`, and the people are within 100 points of that. Both are judged from the
eleventh ply, on a sample of MOVES moves. People resign where a model plays on, so decided positions are left out.
"""

import random
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence

import chess
import numpy as np

from oneply.board.context import UNKNOWN
from oneply.board.pgn import UnusableGameError, replay
from oneply.board.values import win_probability
from oneply.datasets.game_files import read_games
from oneply.engines.engine import Engine, best_move
from oneply.engines.stockfish import find_stockfish, read_scores
from oneply.eval.mistakes import MARKS
from oneply.human.moves import OPENING_PLIES, is_hurried, situations
from oneply.human.protocol import is_bullet
from oneply.play.spec import split_spec

DEPTH, DECIDED = 10, 0.45
Move = tuple[str, chess.Move]  # With the FEN before it.


def moves_in(file: str) -> Iterator[tuple[str, int, Move]]:
    """With the mover's name and rating."""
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
                yield game.tags.get(("white", "black")[ply % 2], ""), situation.rating, (fen, move)


def losses(engine: Engine, moves: Sequence[Move]) -> Iterator[float]:
    def chance(fen: str, limits: str = "") -> tuple[str, float]:
        move = best_move(output := engine.search(f"fen {fen}", f"depth {DEPTH} {limits}", timeout=60))
        return move, win_probability(np.array([read_scores(output)[move]]))[0]

    for fen, move in moves:
        best, most = chance(fen)
        if abs(most - 0.5) < DECIDED:
            yield 0 if best == move.uci() else max(most - chance(fen, f"searchmoves {move}")[1], 0)


def show(name: str, moves: list[Move], count: int) -> None:
    with Engine([find_stockfish()]) as engine:
        lost = np.array(list(losses(engine, random.Random(0).sample(moves, min(count, len(moves))))))
    shares = np.diff([(lost >= mark.loss).mean() for mark in MARKS], prepend=0)
    rates = ", ".join(f"{mark.name} {share:.1%}" for mark, share in zip(MARKS, shares, strict=True))
    print(f"{name}: {len(lost)} moves, {rates}, mean loss {lost.mean():.4f}", flush=True)


if __name__ == "__main__":
    by_player, people = defaultdict[str, list[Move]](list), list(moves_in(sys.argv[2]))
    for player, _, each in moves_in(sys.argv[1]):
        by_player[player].append(each)
    for player, own in sorted(by_player.items()):
        elo = int(split_spec(player)[1]["elo"])
        show(player, own, int(sys.argv[3]))
        show(f"People near {elo}", [move for _, rating, move in people if abs(rating - elo) <= 100], int(sys.argv[3]))
