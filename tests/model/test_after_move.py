"""The features of the position after a move, held to python-chess."""

import chess
import jax
import numpy as np
import pytest
from hypothesis import example, given, settings

from oneply.board.tokens import encode_boards, encode_moves
from oneply.datasets.positions import pad_rows
from oneply.model.features.after_move.bitboards import _slide_by_doubling, _slide_by_steps
from oneply.model.features.after_move.control import control_of
from oneply.model.features.after_move.dangers import DANGERS
from oneply.model.features.after_move.make_move import make_moves
from oneply.model.features.after_move.summary import AFTER_MOVE, view_after_moves
from oneply.model.features.basic.moves import view_moves
from oneply.model.features.basic.squares import view_boards
from tests.support import MOST_MOVES, boards


@jax.jit
def _after(tokens, actions):
    view = view_boards(tokens, 32)
    moves = view_moves(view, actions)
    return control_of(make_moves(view, moves).pieces), view_after_moves(view, moves).features[0]


def seen(board):
    actions = encode_moves(board.legal_moves)
    return jax.device_get(_after(encode_boards([board]), pad_rows(actions, np.array([len(actions)]), 218)))


def features_after(fen, move):
    board = chess.Board(fen)
    row = seen(board)[1][list(board.legal_moves).index(board.parse_san(move))]
    return lambda block: row[AFTER_MOVE[block]]


@settings(max_examples=80)
@given(boards)
@example(chess.Board("r3k2r/1P3ppp/2n5/3pP3/1b4q1/2N2N2/P4PPP/R2QK2R w KQkq d6 0 14"))
@example(chess.Board("r3k2r/8/8/8/3pP3/8/8/3K4 b kq e3 0 1"))
@example(chess.Board("4k3/8/8/8/4N3/8/8/4R1K1 w - - 0 1"))
@example(chess.Board("7k/8/5K2/8/8/8/8/6Q1 w - - 0 1"))
@example(chess.Board(MOST_MOVES))
def test_the_pieces_pins_checks_and_legal_replies_are_exact(board):
    control, features = seen(board)
    flip, colours = 56 * board.turn, (board.turn, not board.turn)
    for index, move in enumerate(board.legal_moves):

        def squares(bits, index=index):
            return {each ^ flip for each in chess.SquareSet(int(bits[:, index].copy().view("<u8")[0]))}

        after = board.copy(stack=False)
        after.push(move)
        replies = [each for each in after.legal_moves if not after.is_castling(each) and not after.is_en_passant(each)]
        for side, colour in enumerate(colours):
            for kind in chess.PIECE_TYPES:
                assert squares(control.pieces[side, kind - 1]) == set(after.pieces(kind, colour))
            own = chess.SquareSet(after.occupied_co[colour])
            assert squares(control.pinned[side]) == {each for each in own if after.is_pinned(colour, each)}
        assert squares(control.checkers[1]) == set(after.checkers())
        found = [*(control.moves[1] & control.evasions[1]), control.flights[1]]
        for kind, bits in zip(chess.PIECE_TYPES, found, strict=True):
            assert squares(bits) == {
                each.to_square for each in replies if after.piece_type_at(each.from_square) == kind
            }
        number = len({(each.from_square, each.to_square) for each in replies})
        assert (features[index, AFTER_MOVE["replies"]] > 0).tolist() == [number == each for each in range(4)]


def test_a_third_like_piece_that_reaches_a_square_is_not_counted_as_stored_models_expect():
    board = chess.Board("7k/1n3npp/2n5/8/8/8/8/1K1R4 w - - 0 1")
    index = list(board.legal_moves).index(check := chess.Move.from_uci("d1d8"))
    counted = seen(board)[1][index, AFTER_MOVE["replies"]].argmax()
    board.push(check)
    assert (board.legal_moves.count(), counted) == (3, 2)


def test_an_accelerators_fill_equals_a_cpus():
    sets = np.random.default_rng(0).integers(-(2**31), 2**31, (6, 8, 2, 50), np.int32)
    origins, empty = sets[0] & sets[1] & sets[2], sets[3] | sets[4] | sets[5]
    assert np.array_equal(*(jax.jit(fill)(origins, empty) for fill in (_slide_by_steps, _slide_by_doubling)))


@pytest.mark.parametrize(
    ("fen", "move", "danger", "ours", "theirs"),
    [
        ("6k1/8/8/3p4/8/8/8/4R1K1 w - - 0 1", "Re4", "capture", 5, 0),
        ("6k1/8/8/3p4/8/5P2/8/4R1K1 w - - 0 1", "Re4", "capture", 4, 0),
        ("3r2k1/8/8/3n4/8/8/3R4/R5K1 w - - 0 1", "Kh1", "capture", 0, 0),
        ("3r2k1/8/8/3n4/8/8/3R4/R5K1 w - - 0 1", "Kh1", "capture_unguarded", 0, 3),
        ("3r2k1/8/8/3n4/8/8/3R4/R5K1 w - - 0 1", "Rad1", "capture", 0, 3),  # A battery.
        ("4k3/4n3/8/8/8/8/6Q1/4R1K1 w - - 0 1", "Qg6+", "capture", 0, 0),  # The knight is pinned.
        ("4k3/4n3/8/8/8/8/6Q1/5RK1 w - - 0 1", "Qg6+", "capture", 9, 0),
        ("6k1/8/8/4n3/8/8/8/3R2K1 w - - 0 1", "Re1", "forked", 5, 0),
        ("n5k1/8/8/8/8/8/8/3R2K1 w - - 0 1", "Rd2", "forked", 0, 3),
        ("1k6/B1p5/1p6/8/8/8/8/6K1 b - - 0 1", "Kb7", "trapped", 0, 3),
    ],
)
def test_the_greatest_danger_of_each_side_by_hand(fen, move, danger, ours, theirs):
    found = 4 * features_after(fen, move)("greatest_dangers").reshape(2, -1)[:, DANGERS.index(danger)]
    assert found.tolist() == [ours, theirs]


@pytest.mark.parametrize(
    ("fen", "move", "threatens", "allows"),
    [
        ("3r2k1/5ppp/8/8/8/8/5PPP/R5K1 w - - 0 1", "Ra7", False, True),
        ("3r2k1/5ppp/8/8/8/8/5PPP/R5K1 w - - 0 1", "Rb1", False, False),
        ("3r2k1/5ppp/8/8/8/8/4BPPP/R5K1 w - - 0 1", "Ra7", False, False),
        ("r1bqkbnr/pppp1ppp/2n5/4p3/2B1P3/8/PPPP1PPP/RNBQK1NR w KQkq - 2 3", "Qf3", True, False),
    ],
)
def test_a_mate_in_one_is_seen_for_either_side(fen, move, threatens, allows):
    assert (features_after(fen, move)("mates").reshape(2, 2)[:, 1] > 0).tolist() == [threatens, allows]


@pytest.mark.parametrize(
    ("fen", "move", "found"),
    [
        ("r4rk1/5ppp/8/8/8/3Q4/8/4K3 w - - 0 1", "Qe4", [True, True, True, True]),  # A rook would pin the queen.
        ("r5k1/5ppp/8/8/8/3Q4/8/4K3 w - - 0 1", "Qe4", [False] * 4),  # Alone, it would only be taken.
        ("r5k1/5ppp/8/8/8/2N5/8/4K3 w - - 0 1", "Ne4", [True, True, False, False]),
        ("r5k1/5ppp/8/8/8/2N2P2/8/4K3 w - - 0 1", "Ne4", [False] * 4),  # The pawn defends the knight.
        ("2b3k1/8/8/7p/8/8/3Q4/3R3K w - - 0 1", "Qe2", [True, False, True, False]),  # The rook is behind her.
    ],
)
def test_pins_and_skewers_that_a_move_allows(fen, move, found):
    assert (features_after(fen, move)("skewers") > 0).tolist() == found
