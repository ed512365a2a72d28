import contextlib
from collections import Counter

from oneply.board.tokens import ACTION_IDS
from oneply.board.values import mate_score
from oneply.data_gen.job import LABEL_PRESETS
from oneply.data_gen.sources import find_sources
from oneply.distil.inputs import Reader
from oneply.distil.lessons import lessons_in
from oneply.distil.teacher import Teacher
from oneply.speedrun.solutions import label_solutions

SMOTHERED_MATE = "r6k/p5pp/8/6N1/8/1Q6/8/6K1 b - - 0 1,a7a6 g5f7 h8g8 f7h6 g8h8 b3g8 a8g8 h6f7"
WINS_A_ROOK = "r3k3/p7/8/3N4/8/8/7P/4K3 b - - 0 1,a7a6 d5c7 e8d7 c7a8"


def test_a_mate_at_the_end_of_a_solution_reaches_its_first_move_and_no_other_puzzle(tmp_path):
    (tmp_path / "puzzles.csv").write_text(f"FEN,Moves\n{WINS_A_ROOK}\n{SMOTHERED_MATE}\n")
    rows = Reader(find_sources(tmp_path / "puzzles.csv"), {}, Counter()).passes(1)
    puzzles = [lessons_in(row, 0, Counter())[0][1:] for row, _ in rows]
    with contextlib.closing(Teacher(LABEL_PRESETS["fast"], None, None, 1)) as teacher:
        labelled = label_solutions(teacher, puzzles)
    best = []
    for row, lesson in enumerate(puzzles[0] + puzzles[1]):
        position = labelled.between(row, row + 1)
        assert position.actions[position.scores.argmax()] == ACTION_IDS[lesson.played.uci()]
        best.append(position.scores.max())
    assert best[1] <= best[0] < mate_score(20)
    assert best[2:] == [mate_score(moves) for moves in (4, 3, 2, 1)]
