"""What the opponent's checks would do, held to python-chess, which plays them."""

import random

import chess
import numpy as np
import pytest

from oneply.model.features.after_move.summary import AFTER_MOVE
from tests.model.test_after_move import features_after, seen


@pytest.mark.parametrize(
    ("fen", "move", "mate", "delayed"),
    [
        ("3r2k1/5ppp/8/8/8/8/5PPP/R5K1 w - - 0 1", "Ra7", True, False),
        ("3r2k1/5ppp/8/8/8/8/5PPP/R5K1 w - - 0 1", "Rb1", False, False),
        ("3r2k1/5ppp/8/8/8/8/5PPP/R5K1 w - - 0 1", "h3", False, False),
        ("3r2k1/5ppp/8/8/8/8/4RPPP/6K1 w - - 0 1", "Re7", False, True),  # The rook comes back, only to be taken.
        ("3r2k1/5ppp/8/8/8/8/4RPPP/6K1 w - - 0 1", "Re1", False, False),
        ("4k3/4q3/8/4n3/8/8/P2PPP2/2BQKB2 w - - 0 1", "a3", True, False),  # Smothered, since the pawn will be pinned.
        ("6k1/8/8/8/8/8/P2p1PPP/6K1 w - - 0 1", "a3", True, False),  # By promotion.
        ("3r2k1/8/8/8/8/8/5PPP/R5K1 w - - 0 1", "Ra8", False, False),  # The rook that would mate is pinned.
        ("3r2k1/8/8/8/8/8/R4PPP/6K1 w - - 0 1", "Rb2", True, False),
    ],
)
def test_a_mate_is_told_from_other_checks(fen, move, mate, delayed):
    assert (features_after(fen, move)("mate") > 0).tolist() == [mate, delayed]


@pytest.mark.parametrize(
    ("fen", "move", "least"),
    [
        ("6k1/8/8/4n3/8/8/8/3R2K1 w - - 0 1", "Rd2", 5),  # A fork.
        ("6k1/8/8/4n3/8/8/8/3R2K1 w - - 0 1", "Re1", 2),  # The king steps beside the rook.
        ("6k1/8/8/4n3/8/8/8/3R2K1 w - - 0 1", "Ra1", 0),
        ("1r4k1/8/8/8/8/8/P7/3K3R w - - 0 1", "a3", 5),  # A skewer.
        ("3r2k1/8/3b4/8/3Q4/8/P4PPP/6K1 w - - 0 1", "a3", 5),  # Of 7: the bishop is given up, to uncover the rook.
        ("3r2k1/8/3b4/8/3Q4/8/P4PPP/6K1 w - - 0 1", "Qc4+", 0),  # In check, it has no time to.
        ("4r1k1/8/8/4n3/8/Q7/P7/4K3 w - - 0 1", "Qb3+", 0),
        ("4r2k/8/8/4n3/8/Q7/P7/4K3 w - - 0 1", "Qb2", 0),  # The knight that would uncover a check is pinned.
        ("4r2k/8/8/4n3/8/Q7/P7/4K3 w - - 0 1", "Qa5", 9),  # It is free to attack the queen.
        ("r5k1/8/8/8/8/2B5/1PK4R/8 w - - 0 1", "b3", 5),  # Along the rank, through the king.
    ],
)
def test_what_a_check_wins(fen, move, least):
    steps = int((features_after(fen, move)("check_gain")[:5] > 0).sum())
    assert [0, 1, 2, 3, 5, 9][steps] == least


def test_nine_mates_in_ten_are_seen_and_nine_in_ten_of_those_seen_are_real():
    rng, found, real = random.Random(0), [], []
    for _ in range(12):
        board = chess.Board()
        while board.ply() < 120 and not board.is_game_over():
            if board.ply() % 4 == 0:
                found += (seen(board)[1][: board.legal_moves.count(), AFTER_MOVE["mate"].start] > 0).tolist()
                real += [_allows_mate(board, move) for move in board.legal_moves]
            board.push(rng.choice(list(board.legal_moves)))
    both = np.logical_and(found, real).sum()
    assert both > 50
    assert both >= 0.9 * max(sum(found), sum(real))


def _allows_mate(board, move):
    after = board.copy(stack=False)
    after.push(move)
    for reply in list(after.legal_moves):
        after.push(reply)
        if after.is_checkmate():
            return True
        after.pop()
    return False
