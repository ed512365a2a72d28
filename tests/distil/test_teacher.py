import contextlib
import random
from collections import Counter

import chess
import pytest

from oneply import load_player
from oneply.board.tokens import ACTIONS, decode_fen, encode_boards, identity_hashes
from oneply.board.values import mate_score
from oneply.data_gen.job import LABEL_PRESETS
from oneply.data_gen.labeller import engine_name
from oneply.datasets.entries import PuzzleRow
from oneply.datasets.exclusions import Exclusions
from oneply.datasets.positions import Positions
from oneply.distil.samples import Sample, samples_in
from oneply.distil.teacher import Teacher, TeacherSettings, _follow_ups

SCHOLARS_MATE = "r1bqkbnr/pppp1ppp/2n5/4p2Q/2B1P3/8/PPPP1PPP/RNB1K1NR b KQkq - 3 3"


@pytest.fixture
def teacher():
    with contextlib.closing(Teacher(TeacherSettings(LABEL_PRESETS["tactical"], engine_name(None)))) as made:
        yield made


@pytest.fixture
def student():
    with load_player("random") as player:
        yield player


def teach(teacher, student, samples, excluded=()):
    exclusions = Exclusions().including([identity_hashes(encode_boards(excluded))])
    parts, counts = zip(*teacher.teach(student, iter(samples), exclusions), strict=True)
    return Positions.concatenate(parts), sum(counts, Counter())


def scores_of(positions, row=0):
    moves = positions.moves_of(row)
    return dict(zip((ACTIONS[each] for each in positions.actions[moves]), positions.scores[moves], strict=True))


def test_a_puzzle_gives_its_mistake_its_solution_and_a_near_miss(teacher, student):
    samples, _ = samples_in(PuzzleRow(SCHOLARS_MATE, "g8f6 c4f7"), 0, Counter())
    positions, counts = teach(teacher, student, samples)
    assert counts == {"puzzles": 2, "near misses": 1}
    assert scores_of(positions)["g8f6"] < -30_000
    assert teach(teacher, student, samples, [samples[0].board])[1] == {"puzzles": 1}


def test_a_puzzles_mistake_is_put_behind_where_the_search_sees_nothing_wrong(teacher):
    as_puzzle, as_game = (
        scores_of(teacher.label([Sample(kind, chess.Board(), chess.Move.from_uci("e2e4"))])[0])
        for kind in ("puzzles", "games")
    )
    assert max(as_game.values()) - as_game["e2e4"] < 100
    assert max(as_puzzle.values()) - as_puzzle["e2e4"] == 200


def test_a_threat_that_the_students_favourites_ignore_counts_against_the_other_moves(teacher):
    liked = tuple(map(chess.Move.from_uci, ["a7a6", "b7b6", "a8b8", "a7a5", "g8f6"]))
    sample = Sample("games", chess.Board(SCHOLARS_MATE), chess.Move.from_uci("g7g6"), liked=liked)
    scores = scores_of(teacher.label([sample])[0])
    assert scores["a7a6"] == scores["h7h6"] == mate_score(-1)
    assert scores["g7g6"] > -200


def test_each_position_is_taught_once_with_every_move(teacher, student):
    rng, board, samples = random.Random(0), chess.Board(), {}
    while len(samples) < 100:
        board = chess.Board() if board.is_game_over() else board
        played, *liked = rng.sample(moves := list(board.legal_moves), min(len(moves), 9))
        samples[board.epd()] = Sample("refutations", board.copy(stack=False), played, liked=(*liked, played))
        board.push(played)
    positions, counts = teach(teacher, student, 2 * list(samples.values()))
    assert counts == {"refutations": 100}
    for row, tokens in enumerate(positions.boards):
        sample, taught = samples.pop(chess.Board(decode_fen(tokens)).epd()), scores_of(positions, row)
        legal = {move.uci() for move in sample.board.legal_moves}
        assert taught.keys() == legal


def test_an_endgame_is_followed_to_the_mate(teacher, student):
    sample = Sample("endgames", chess.Board("8/8/8/3k4/8/8/8/KQ6 w - - 0 1"))
    positions, _ = teach(teacher, student, [sample])
    assert len(positions) > 5
    assert max(scores_of(positions, len(positions) - 1).values()) == mate_score(1)


def test_in_an_ending_the_student_makes_every_other_move_unless_it_loses_ground(teacher):
    for number in (40, 41):
        board = chess.Board(f"8/8/8/8/3k4/8/8/KR6 w - - 0 {number}")
        labels = teacher.label([Sample("endgames", board)]).positions
        scores = scores_of(labels)
        best = max(scores, key=scores.get)
        assert {0, 1, 2} <= {scores[best] - each for each in scores.values()}
        for liked, score in scores.items():
            (following,) = _follow_ups(Sample("endgames", board, liked=(chess.Move.from_uci(liked),)), labels, 0)
            assert following.board.peek().uci() == (liked if number == 40 and score >= scores[best] - 1 else best)
