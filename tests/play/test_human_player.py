from collections import Counter

import chess
import numpy as np
import pytest

from oneply import load_player
from oneply.board.endgames import conversion_starts
from oneply.eval.referee import Referee
from oneply.eval.tournament import Game, play_games
from oneply.play.drawing import drawing_at

HANGING_QUEEN = "rnb1kbnr/pppp1ppp/8/4p3/4P2q/5N2/PPPP1PPP/RNBQKB1R b KQkq - 3 3"


def test_reported_probabilities_and_temperature_one_are_the_plain_prediction(rated_file):
    plain, usual = (load_player(f"{rated_file}:elo=1900{option}") for option in (",temperature=1", ""))
    (evaluation,), boards = usual.evaluate([HANGING_QUEEN]), [HANGING_QUEEN] * 600
    np.testing.assert_array_equal(evaluation.move_probabilities, plain.evaluate(boards[:1])[0].move_probabilities)
    drawn = Counter(plain.play(boards))
    assert [drawn[move] / 600 for move in evaluation.moves] == pytest.approx(evaluation.move_probabilities, abs=0.06)

    def keep_the_queen(player):
        return np.mean([move.from_square == chess.H4 for move in player.play(boards)])

    assert keep_the_queen(usual) > keep_the_queen(plain) + 0.1


def test_the_drawing_changes_smoothly_and_leans_more_at_higher_ratings():
    leans = np.array([drawing_at(rating).lean for rating in range(400, 3501, 10)])
    assert 0 <= np.diff(leans).min() < np.diff(leans).max() < 1


def test_a_beginner_mostly_mates_with_a_queen():
    games = [Game("", "human", "engine", board) for board, _ in zip(conversion_starts("KQk"), range(16), strict=False)]
    with load_player("stockfish:depth=4") as engine:
        played = play_games({"human": load_player("human:elo=1100"), "engine": engine}, iter(games), Referee("off"))
        assert Counter(ending.reason for _, ending in played)["checkmate"] > 8
