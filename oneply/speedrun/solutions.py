"""Labels for puzzles at the price of depth 1. Their solutions say what a deep search would have found."""

from collections.abc import Sequence

import numpy as np

from oneply.board.tokens import ACTION_IDS
from oneply.board.values import MAX_CENTIPAWNS
from oneply.datasets.positions import Positions
from oneply.distil.lessons import Lesson
from oneply.distil.teacher import Teacher


def label_solutions(quick: Teacher, puzzles: Sequence[Sequence[Lesson]]) -> Positions:
    """Each puzzle is its solver's moves, in order. A move is worth at least what the next one is."""
    lessons = [lesson for puzzle in puzzles for lesson in puzzle]
    owners = np.repeat(np.arange(len(puzzles)), list(map(len, puzzles)))
    labelled, kept = quick.label(lessons)
    reached: dict[int, int] = {}
    for row, index in reversed(list(enumerate(kept))):
        played, moves = lessons[index].played, labelled.moves_of(row)
        assert played
        solution = moves.start + int(np.flatnonzero(labelled.actions[moves] == ACTION_IDS[played.uci()])[0])
        if (later := reached.get(owners[index])) is not None:
            labelled.scores[solution] = max(labelled.scores[solution], later - (later > MAX_CENTIPAWNS))
        reached[owners[index]] = int(labelled.scores[solution])
    return labelled
