"""Which positions and labels teach most: python scripts/compare_depths.py MODEL COUNT GAMES PUZZLES

Takes COUNT undecided positions of each kind, and the model's five favourite moves in each. A move's error is its win
probability less Stockfish's at depth 11, after the mean over the five is taken from both.
"""

import itertools
import sys
import time
from collections.abc import Iterator, Sequence

import numpy as np

import oneply
from oneply.board.values import win_probability
from oneply.data_gen.sources import find_sources
from oneply.distil.lessons import Lesson
from oneply.distil.syllabus import Syllabus
from oneply.engines.engine import Engine
from oneply.engines.stockfish import ALL_MOVES, find_stockfish, read_scores
from oneply.play.player import Player

MOVES, DEPTHS, REFERENCE_DEPTH, DECIDED = 5, (1, 4, 6, 7, 8), 11, 0.45
Question = tuple[str, list[str], np.ndarray]  # A FEN, the favourites, and the model's win probabilities for them.


def questions(player: Player, lessons: Sequence[Lesson]) -> Iterator[Question]:
    for lesson in lessons:
        (evaluation,) = player.evaluate([lesson.board])
        assert evaluation.win_probabilities is not None
        chances = evaluation.win_probabilities[top := evaluation.ranking()[:MOVES]]
        if len(top) == MOVES and abs(chances[0] - 0.5) < DECIDED:
            yield lesson.board.fen(), [evaluation.moves[index].uci() for index in top], chances


def searched(asked: Sequence[Question], depth: int) -> tuple[np.ndarray, float]:
    """The win probabilities, and the milliseconds for a position."""
    with Engine([find_stockfish()], ALL_MOVES) as engine:
        started, rows = time.perf_counter(), []
        for fen, moves, _ in asked:
            scores = read_scores(engine.search(f"fen {fen}", f"depth {depth} searchmoves {' '.join(moves)}", 60))
            rows.append([scores[move] for move in moves])
        return win_probability(np.array(rows)), 1000 * (time.perf_counter() - started) / len(asked)


def errors(chances: np.ndarray, reference: np.ndarray) -> np.ndarray:
    return (chances - reference - (chances - reference).mean(axis=1, keepdims=True)).ravel()


if __name__ == "__main__":
    _, name, count, *inputs = sys.argv
    player, syllabus = oneply.load_player(name), Syllabus(find_sources(inputs), {}, [])
    syllabus.begin_round(player, "")
    chosen = list(syllabus.choose(12 * int(count)))
    kinds = {
        "own games": [each for each in chosen if each.kind == "own games"][::2],
        "before a puzzle": [each for each in chosen if each.punishment],
    }
    for kind, lessons in kinds.items():
        asked = list(itertools.islice(questions(player, lessons), int(count)))
        reference, _ = searched(asked, REFERENCE_DEPTH)
        own = errors(np.array([chances for *_, chances in asked]), reference)
        print(f"{kind}, {len(asked)} positions: the model's RMS error is {own.std():.3f}")
        for depth in DEPTHS:
            chances, milliseconds = searched(asked, depth)
            noise = errors(chances, reference)
            explained = np.corrcoef(own, own - noise)[0, 1] ** 2
            print(
                f"  depth {depth}: {milliseconds:.1f} ms, RMS error {noise.std():.3f}, explains {explained:.0%} of it"
            )
