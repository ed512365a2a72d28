"""Fits the table in play/drawing.py: python -m dev.calibrate_drawing MODEL POSITIONS GAMES...

For each rating, Stockfish scores every legal move of POSITIONS positions from training games. The temperature and the
lean are those under which inaccuracies, mistakes, blunders and the mean loss come closest to the people's.
"""

import itertools
import random
import sys
from collections.abc import Sequence

import numpy as np

import oneply
from oneply.board.pgn import RawGame
from oneply.core.progress import progress
from oneply.datasets.game_files import read_games
from oneply.eval.mistakes import MARKS, chances_of
from oneply.human.protocol import PlayedMove, Protocol
from oneply.human.sampling import sampling_weights
from oneply.play.drawing import Drawing, drawn_logits
from oneply.play.human_player import valuer
from oneply.play.network_player import softmax

RATINGS = (900, 1100, 1500, 1900, 2300)
DRAWINGS = [Drawing(t / 20, lean) for t in range(10, 25) for lean in (0, 1, 2, 3, 4, 6, 8, 11, 15, 20, 30, 45, 70)]


def moves_near(rating: int, games: Sequence[RawGame], count: int) -> list[PlayedMove]:
    """A quarter of each game's, so that they come from many games."""
    protocol, rng = Protocol.between(rating - 100, rating + 99, split="train", all_moves=False), random.Random(0)
    with progress(f"Games near {rating}", None) as bar:
        moves = protocol.moves(iter(rng.sample(games, len(games))), None, bar)
        return list(itertools.islice((each for each in moves if rng.random() < 0.25), count))


def errors(losses: np.ndarray) -> np.ndarray:
    """[move, kind]: whether it is a blunder, a mistake or an inaccuracy, and then its loss."""
    at_least = np.stack([losses >= mark.loss for mark in MARKS], axis=-1).astype(float)
    return np.column_stack([np.diff(at_least, prepend=0), losses])


def fit(model: str, rating: int, moves: Sequence[PlayedMove]) -> None:
    boards = [each.board for each in moves]
    with oneply.load_player("stockfish:depth=6") as judge:
        chances = [chances_of(each, judge) for each in judge.evaluate(boards)]
    by_move = [errors(each.max() - each) for each in chances]
    predicted, valued = oneply.load_player(f"{model}:elo={rating}").evaluate(boards), valuer().evaluate(boards)
    played = [each.moves.index(move.played) for each, move in zip(predicted, moves, strict=True)]
    people = np.mean([each[index] for each, index in zip(by_move, played, strict=True)], axis=0)

    def expected(drawing: Drawing) -> np.ndarray:
        odds = (
            softmax(drawn_logits(p.preferences, v.preferences, drawing)) for p, v in zip(predicted, valued, strict=True)
        )
        return np.mean([each @ table for each, table in zip(odds, by_move, strict=True)], axis=0)

    best = min(DRAWINGS, key=lambda drawing: (np.log(expected(drawing) / people) ** 2).sum())
    print(f"{rating}, {len(moves)} moves: temperature {best.temperature}, lean {best.lean}")
    for name, row in {"people": people, "plain": expected(Drawing(1, 0)), "drawn": expected(best)}.items():
        print(f"  {name:7} blunders {row[0]:.1%}, mistakes {row[1]:.1%}, inaccuracies {row[2]:.1%}, loss {row[3]:.4f}")


if __name__ == "__main__":
    _, spec, positions, *files = sys.argv
    trained_on = list(itertools.compress(read_games(files), sampling_weights(files).weights.min(axis=1) > 0))
    for each in RATINGS:
        fit(spec, each, moves_near(each, trained_on, int(positions)))
