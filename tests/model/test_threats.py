"""The threats and a move's answers to them, held to a plain version in python-chess."""

import chess
import jax
import numpy as np
import pytest
from hypothesis import given, settings

from oneply.board.tokens import encode_boards, encode_moves
from oneply.datasets.positions import pad_rows
from oneply.model.features.basic.moves import view_moves
from oneply.model.features.basic.squares import view_boards
from oneply.model.features.threats.answers import ANSWERS, view_answers
from oneply.model.features.threats.on_board import STAKES, view_threats
from oneply.model.runtime import QUICK_COMPILE
from tests.model import plain_threats
from tests.support import boards

# Random games have few mates, batteries and promotions.
SHARP = [
    "3r2k1/5ppp/8/8/8/8/R4PPP/6K1 w - - 0 1",
    "3r2k1/5ppp/8/8/8/8/5PPP/R5K1 w - - 0 1",
    "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1",
    "r2q1rk1/pP1p2pp/Q4n2/bbp1p3/Np6/1B3NBn/pPPP1PPP/R3K2R w KQ - 0 1",
    "r1bqkb1r/pppp1ppp/2n2n2/4p2Q/2B1P3/8/PPPP1PPP/RNB1K1NR w KQkq - 4 4",
    "4r1k1/1P3ppp/8/3q4/8/2b5/4R1PP/4R2K w - - 0 1",
]


def _threats_and_answers(tokens, actions):
    view = view_boards(tokens, 32)
    threats = view_threats(view)
    return threats.squares[0], view_answers(view, threats, view_moves(view, actions))[0]


_compiled = jax.jit(_threats_and_answers, compiler_options=QUICK_COMPILE)


def computed(board):
    actions = encode_moves(board.legal_moves)
    return map(np.asarray, _compiled(encode_boards([board]), pad_rows(actions, np.array([len(actions)]), 218)))


def assert_agrees_with_python_chess(board):
    squares, answers = computed(board)
    ours, theirs = (plain_threats.Threats(board, colour) for colour in (board.turn, not board.turn))
    flip = 56 if board.turn == chess.WHITE else 0
    for square in chess.SQUARES:
        expected = plain_threats.square_features(ours, theirs, square)
        np.testing.assert_allclose(squares[square ^ flip], expected, atol=1e-5, err_msg=chess.square_name(square))
    for move, row in zip(board.legal_moves, answers, strict=False):
        blocks = plain_threats.answer_blocks(board, move, ours, theirs)
        assert sum(map(len, blocks.values())) == ANSWERS.width
        for name, block in blocks.items():
            np.testing.assert_allclose(row[ANSWERS[name]], np.array(block, float), atol=1e-5, err_msg=f"{move} {name}")


@settings(max_examples=20)
@given(boards)
def test_every_input_agrees_in_random_games(board):
    assert_agrees_with_python_chess(board)


@pytest.mark.parametrize("fen", SHARP)
@pytest.mark.parametrize("turn", chess.COLORS)
def test_every_input_agrees_in_sharp_positions(fen, turn):
    board = chess.Board(fen)
    board.turn = turn
    assert_agrees_with_python_chess(board)


@pytest.mark.parametrize(
    ("fen", "bad", "good", "block", "stake"),
    [
        (SHARP[0], "a2a7", "a2a1", "ignored", "mate"),
        (SHARP[1], "a1a7", "a1b1", "let_loose", "mate"),
        ("6k1/8/8/3p4/4R3/8/8/6K1 w - - 0 1", "g1g2", "e4e1", "ignored", "capture"),
    ],
)
def test_a_threat_is_seen_to_be_met_or_not(fen, bad, good, block, stake):
    board = chess.Board(fen)
    _, answers = computed(board)
    stakes = dict(zip(map(str, board.legal_moves), answers[:, ANSWERS[block]][:, STAKES[stake]].ravel(), strict=False))
    assert stakes[bad] > stakes[good] == 0
