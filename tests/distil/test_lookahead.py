import chess
import numpy as np
import pytest

from oneply.board.tokens import ACTION_IDS, ACTION_MOVES, encode_boards, encode_fens, encode_moves
from oneply.board.values import MATE, to_values
from oneply.distil.lookahead.targets import CANDIDATES, Lookahead, _are_dead_draws
from oneply.model.execution import Execution
from oneply.train.devices import Devices
from tests.support import random_game, random_model

MODEL = random_model()
SIZE = 8


@pytest.fixture(scope="module")
def lookahead():
    return Lookahead(MODEL.config, Execution(), Devices("data"), SIZE)


def labels_for(lookahead, boards):
    return lookahead.launch(MODEL.weights, np.resize(encode_boards(boards), (SIZE, 77)), seed=0)()


def values_of(board):
    moves = list(board.legal_moves)
    [prediction] = MODEL.predict(encode_boards([board]), [encode_moves(moves)])
    return dict(zip(moves, prediction.values, strict=True))


def test_a_label_averages_the_networks_values_along_its_own_line(lookahead):
    boards = [random_game(seed, 5 * seed) for seed in range(SIZE)]
    labels = labels_for(lookahead, boards)
    for row, board in enumerate(boards):
        own, moves = values_of(board), [ACTION_MOVES[each] for each in labels.actions[row, : labels.counts[row]]]
        assert len(set(moves)) == min(len(own), CANDIDATES)
        assert moves[0] == max(own, key=own.get)
        for column, move in enumerate(moves):
            line = board.copy()
            line.push(move)
            assert np.array_equal(labels.following[row, column, :64], encode_boards([line])[0, :64])
            replies = values_of(line)
            line.push(max(replies, key=replies.get))
            along = [own[move], 1 - max(replies.values()), max(values_of(line).values())]
            assert labels.values[row, column] == pytest.approx(np.dot(along, [0.25, 0.35, 0.4]), abs=1e-4)


def test_the_end_of_a_game_has_its_exact_value(lookahead):
    fens = [
        "8/1R6/k7/1qK5/8/1Q6/8/8 w - - 0 1",
        "8/6R1/8/8/1Q6/5Kq1/8/5k2 w - - 0 1",
        "8/1R6/k7/1QK5/8/8/8/8 b - - 0 1",
    ]
    labels = labels_for(lookahead, list(map(chess.Board, fens)))
    assert labels.counts[:3].tolist() == [4, 3, 0]
    for row, (move, value) in enumerate([("b3b5", 1), ("g7g3", 0.5)]):
        is_move = labels.actions[row, : labels.counts[row]] == ACTION_IDS[move]
        assert labels.values[row, : labels.counts[row]][is_move].tolist() == [value]


def test_a_mate_is_a_move_farther_for_the_winner_and_as_near_for_the_loser(lookahead):
    def values(*scores):
        return to_values(np.array(scores), MODEL.config.mate_share)

    before = lookahead._before(np.array([0, *values(3 - MATE, MATE - 3, 150)]))
    assert before == pytest.approx(values(MATE - 1, MATE - 4, 3 - MATE, -150))


def test_a_move_to_a_dead_draw_is_known_as_one():
    fens = ["8/8/8/3k4/8/8/8/K1B5 b - - 0 1", "8/8/8/3k4/8/8/8/KBB5 b - - 0 1", "8/8/8/3k4/8/8/8/K1R5 b - - 100 90"]
    boards = encode_fens([*fens, fens[0]])
    assert _are_dead_draws(boards, np.array([True, True, True, False])).tolist() == [True, False, True, False]
