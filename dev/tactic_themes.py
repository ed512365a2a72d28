"""How often a rule fits a solver's move, in the puzzles that Lichess tags with its theme and in the others.

python -m dev.tactic_themes PUZZLES.csv
"""

import sys
from collections import defaultdict

from oneply.datasets.puzzle_file import Puzzle, read_puzzles
from oneply.logic.rules import load_rules
from oneply.tactics.measurement import fit_all

THEMES = {"can_fork": "fork", "pin": "pin", "skewer": "skewer"}


def main(file: str) -> None:
    puzzles = [row for row in read_puzzles(file) if isinstance(row, Puzzle)]
    turns = []
    for number, puzzle in enumerate(puzzles):
        board = puzzle.start.copy()
        for ply, move in enumerate(puzzle.moves):
            if ply % 2 == 0:
                turns.append((number, board.copy(stack=False), move))
            board.push(move)
    fitted = defaultdict[int, set[str]](set)
    fits = fit_all(load_rules(), [board for _, board, _ in turns], [move for _, _, move in turns])
    for (number, _, _), names in zip(turns, fits, strict=True):
        fitted[number].update(names)
    for rule, theme in THEMES.items():
        for tagged in (True, False):
            hits = [rule in fitted[n] for n, puzzle in enumerate(puzzles) if (theme in puzzle.themes) == tagged]
            print(
                f"{rule}: {sum(hits) / len(hits):.1%} of {len(hits)} puzzles {'with' if tagged else 'without'} {theme}"
            )


if __name__ == "__main__":
    main(sys.argv[1])
