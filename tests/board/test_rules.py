import random

import chess
import pytest

from oneply.board.endgames import random_endgame
from oneply.board.rules import DRAW, WIN, ending_moves
from tests.support import random_game

RARE = [
    "5k2/4p1p1/4P1P1/8/8/8/PPP5/4K2R w K - 0 1",  # Castling checks.
    "4rkr1/4p1p1/8/8/8/8/ppp4P/4K2R w K - 0 1",  # Castling mates.
    "r1bq1r2/pp2n3/4N2k/3pPppP/1b1n2Q1/2N5/PP3PP1/R1B1K2R w KQ g6 0 15",  # En passant mates.
    "6nr/5Ppk/6pp/8/8/8/ppp5/7K w - - 0 1",  # A new knight mates.
    "k6r/6P1/8/8/8/8/8/4K3 w - - 0 1",  # A capture that promotes to a knight leaves too little.
    "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 99 80",
]


def by_making_every_move(board):
    results = {}
    for index, move in enumerate(list(board.legal_moves)):
        board.push(move)
        if board.is_game_over() or board.is_fifty_moves() or board.is_repetition(3):
            results[index] = WIN if board.is_checkmate() else DRAW
        board.pop()
    return results


def test_the_quick_tests_miss_no_move_that_ends_the_game():
    rng, boards = random.Random(0), list(map(chess.Board, RARE))
    for seed in range(8):
        game = random_game(seed, 300)
        while game.move_stack:
            boards.append(game.copy(stack=8))
            game.pop()
    for pieces in ("KQk", "KQRk", "KQQRBNkpp", "KQQRRBBNNkbnr", "KPkr", "KBNkb"):
        boards += [random_endgame(rng, pieces) for _ in range(200)]
    expected = list(map(by_making_every_move, boards))
    assert [ending_moves(board, list(board.legal_moves)) for board in boards] == expected
    assert min(sum(result in each.values() for each in expected) for result in (WIN, DRAW)) > 50


@pytest.mark.parametrize(("repeats", "ending"), [(1, []), (2, ["Ng8"])])
def test_only_the_third_repetition_ends_the_game(repeats, ending):
    board = chess.Board()
    for san in (["Nf3", "Nf6", "Ng1", "Ng8"] * repeats)[:-1]:
        board.push_san(san)
    moves = list(board.legal_moves)
    assert [board.san(moves[index]) for index in ending_moves(board, moves)] == ending
