"""What decides the games that a player loses: python scripts/classify_losses.py TOURNAMENT.pgn PLAYER

A game's losing move is the player's costliest by Stockfish at depth 10, among those made before it stood badly.
"""

import itertools
import sys
from collections import Counter, defaultdict
from typing import NamedTuple

import chess
import numpy as np

from oneply.board.pgn import replay
from oneply.board.values import win_probability
from oneply.datasets.game_files import read_games
from oneply.engines.engine import Engine, best_move
from oneply.engines.stockfish import find_stockfish, read_scores
from oneply.eval.mistakes import MARKS

DEPTH, LOST, NEARLY_MATED, ENDGAME_PIECES = 10, 0.15, 0.999, 12


class Slip(NamedTuple):
    loss: float
    chance: float  # Before the move.
    after: chess.Board


def search(engine: Engine, board: chess.Board, depth: int) -> tuple[float, chess.Move]:
    """The mover's win probability, and its best move."""
    if not any(board.legal_moves):
        return 0 if board.is_check() else 0.5, chess.Move.null()
    move = best_move(output := engine.search(f"fen {board.fen()}", f"depth {depth}", timeout=60))
    return win_probability(np.array([read_scores(output)[move]]))[0], chess.Move.from_uci(move)


def losing_move(engine: Engine, boards: list[chess.Board], side: chess.Color) -> Slip | None:
    slips = []
    for board, after in itertools.pairwise(boards):
        if board.turn == side:
            if (chance := search(engine, board, DEPTH)[0]) < LOST:
                break
            slips.append(Slip(chance - (1 - search(engine, after, DEPTH)[0]), chance, after))
    return max(slips, key=lambda slip: slip.loss, default=None)


def kinds_of(engine: Engine, slip: Slip) -> dict[str, str]:
    if slip.loss < MARKS[0].loss:
        return {"Lost by": "smaller errors"}
    board, (chance, reply) = slip.after, search(engine, slip.after, DEPTH)
    with Engine([find_stockfish()]) as fresh:  # The other's hash table knows the answer.
        depth = next((d for d in (1, 4, 7) if slip.chance - 1 + search(fresh, board, d)[0] > slip.loss / 2), DEPTH)
    forcing = "a check" if board.gives_check(reply) else "a capture" if board.is_capture(reply) else "a quiet move"
    return {
        "Lost by": "a blunder",
        "Its refutation": "a forced mate" if chance > NEARLY_MATED else forcing,
        "Seen by depth": str(depth),
        "Phase": "endgame" if board.occupied.bit_count() <= ENDGAME_PIECES else "earlier",
    }


if __name__ == "__main__":
    counts = defaultdict[str, Counter[str]](Counter)
    with Engine([find_stockfish()]) as stockfish:
        for game in read_games(sys.argv[1]):
            loser = {"1-0": "black", "0-1": "white"}.get(game.tags["result"])
            if loser and game.tags[loser] == sys.argv[2]:
                played = replay(game, lambda board: board.copy(stack=False))
                if found := losing_move(stockfish, [*played.observed, played.final], loser == "white"):
                    for question, kind in kinds_of(stockfish, found).items():
                        counts[question][kind] += 1
    for question, kinds in counts.items():
        print(f"{question}: {', '.join(f'{kind}: {count}' for kind, count in kinds.most_common())}")
