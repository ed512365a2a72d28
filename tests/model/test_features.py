"""The fixed features, held to python-chess."""

import chess
import jax
import numpy as np
from hypothesis import example, given

from oneply.board.tokens import encode_boards, encode_moves
from oneply.datasets.positions import pad_rows
from oneply.model.features.basic.moves import MOVE_FEATURES, view_moves
from oneply.model.features.basic.squares import view_boards
from tests.support import MATE_IN_ONE, boards

DIRECT, DISCOVERED, NO_ANSWER = (
    MOVE_FEATURES[name].start for name in ("direct_check", "discovered_check", "answers_to_check")
)


@jax.jit
def _view(tokens, actions):
    view = view_boards(tokens, 32)
    return view, view_moves(view, actions)


def seen(board):
    actions = encode_moves(board.legal_moves)
    viewed = _view(encode_boards([board]), pad_rows(actions, np.array([len(actions)]), 218))
    return (*jax.tree.map(lambda array: np.asarray(array)[0], viewed), 56 if board.turn == chess.WHITE else 0)


@given(boards)
def test_attacks_and_pins_and_a_token_for_every_piece(board):
    view, _, flip = seen(board)
    assert {square ^ flip for square in board.piece_map()} <= set(view.chosen.tolist())
    assert len(set(view.chosen.tolist())) == 32
    for square in chess.SQUARES:
        assert {target ^ flip for target in np.flatnonzero(view.lines.attacks[square ^ flip])} == set(
            board.attacks(square)
        )
        for side, colour in enumerate((board.turn, not board.turn)):
            assert view.attack_map.cover[square ^ flip, side] == len(board.attackers(colour, square))
            is_pinned = board.color_at(square) == colour and board.is_pinned(colour, square)
            assert view.attack_map.pinned[square ^ flip, side] == is_pinned


@given(boards)
@example(chess.Board("4k3/8/8/8/4N3/8/8/4R1K1 w - - 0 1"))
@example(chess.Board("8/4P3/8/8/4k3/8/8/6K1 w - - 0 1"))
def test_a_move_is_seen_to_check_when_it_does(board):
    _, moves, _ = seen(board)
    for move, features in zip(board.legal_moves, moves.features, strict=False):
        if not board.is_castling(move) and not board.is_en_passant(move):
            assert bool(features[DIRECT] + features[DISCOVERED]) == board.gives_check(move)


def test_only_the_mate_leaves_no_answer():
    for fen, mates in (
        (MATE_IN_ONE, ["a1a8"]),
        ("6k1/5pp1/7p/8/8/8/8/R3K3 w - - 0 1", []),
        ("6k1/3r1ppp/8/8/8/8/8/R3K3 w - - 0 1", []),
    ):
        board = chess.Board(fen)
        features = seen(board)[1].features
        assert [move.uci() for move, row in zip(board.legal_moves, features, strict=False) if row[NO_ANSWER]] == mates
