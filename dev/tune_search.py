"""Compares search constants with the defaults: python -m dev.tune_search PUZZLES.csv COUNT EVALUATIONS SETTING...

A SETTING is as in a player's spec, such as cpuct=1,lcb_width=0.1. Give training puzzles, never those of a test.
"""

import itertools
import sys
import time
from collections.abc import Sequence

from scipy.stats import binomtest

from oneply.datasets.puzzle_file import Puzzle, read_puzzles
from oneply.eval.puzzles import solve
from oneply.model.spec import model_of
from oneply.play.network_player import Answer, Question
from oneply.play.search_player import SearchPlayer
from oneply.play.spec import parse_model_spec

LOWEST_RATING = 1800  # Every setting solves nearly all of the easier ones.
ANSWERS: dict[object, Answer] = {}


class CachingPlayer(SearchPlayer):
    """Settings search much the same positions, so each is evaluated once."""

    def answer(self, questions: Sequence[Question], *, distributions: bool = True) -> list[Answer]:
        new = {each.snapshots[0]: each for each in questions if each.snapshots[0] not in ANSWERS}
        for key, answer in zip(new, super().answer(list(new.values()), distributions=True), strict=True):
            assert answer.distributions is not None
            ANSWERS[key] = answer._replace(distributions=answer.distributions[:, :0].copy())  # Large, and unused here.
        return [ANSWERS[each.snapshots[0]] for each in questions]


def main(file: str, count: int, evaluations: int, settings: list[str]) -> None:
    rows = read_puzzles(file)
    hard = (row for row in rows if isinstance(row, Puzzle) and (row.rating or 0) >= LOWEST_RATING)
    puzzles, model, by_default = list(itertools.islice(hard, count)), model_of("default"), None
    for setting in ["", *settings]:
        spec = f"default:search={evaluations},{setting}".rstrip(",")
        player = CachingPlayer(spec, model, parse_model_spec(spec)[1])
        solved = {index for index, (is_solved, _) in enumerate(solve(player, puzzles)) if is_solved}
        by_default = solved if by_default is None else by_default
        gained, lost = len(solved - by_default), len(by_default - solved)
        chance = binomtest(gained, gained + lost).pvalue if gained + lost else 1
        result = f"{len(solved) / len(puzzles):.1%}, +{gained} -{lost}, sign test p={chance:.3f}"
        print(f"{spec}: {result} ({time.process_time():.0f} CPU-seconds so far)", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
