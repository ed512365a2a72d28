import random

import chess
import numpy as np
import pytest
from hypothesis import given, strategies

from oneply.board.endgames import exact_scores, lone_piece_distances, random_endgame
from oneply.board.values import MATE, mate_score, to_values, values_to_scores


def best(board):
    return max(exact_scores(board, list(board.legal_moves)))


@pytest.mark.parametrize(("piece", "longest"), [(chess.QUEEN, 10), (chess.ROOK, 16)])
def test_the_longest_mates_are_the_known_ones(piece, longest):
    assert np.unique(lone_piece_distances(piece)[0])[-2] == longest


@given(strategies.integers(0, 10**6), strategies.sampled_from(["KQk", "KRk"]), strategies.booleans())
def test_each_score_follows_from_the_best_defence(seed, pieces, as_black):
    board = random_endgame(random.Random(seed), pieces)
    board = board.mirror() if as_black else board
    moves = list(board.legal_moves)
    for move, score in zip(moves, exact_scores(board, moves), strict=True):
        board.push(move)
        after_defence = []
        for reply in list(board.legal_moves):
            board.push(reply)
            after_defence.append(0 if board.is_insufficient_material() else best(board) - 1)
            board.pop()
        assert score == min(after_defence, default=mate_score(1) if board.is_check() else 0)
        board.pop()


@pytest.mark.parametrize(
    "fen", ["7k/8/8/8/8/8/8/R3K3 b - -", "7k/8/8/8/8/8/8/R3K3 w Q -", "7k/8/8/8/8/8/P7/R3K3 w - -"]
)
def test_other_positions_are_left_to_the_engine(fen):
    board = chess.Board(fen)
    assert exact_scores(board, list(board.legal_moves)) is None


def test_values_turn_back_into_their_scores():
    scores = np.array([5 - MATE, -800, 0, 35, 1200, MATE - 16, MATE - 1], np.int16)
    assert values_to_scores(to_values(scores, 1 / 8), 1 / 8).tolist() == scores.tolist()
