import random

import chess
import jax
import numpy as np

from oneply.board.tokens import MAX_MOVES, encode_boards, encode_moves
from oneply.distil.lookahead.token_rules import legal_moves, listed, play

AWKWARD = [
    "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1",  # Castling across attacks.
    "8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - - 0 1",  # En passant would clear the king's rank.
    "r3k2r/Pppp1ppp/1b3nbN/nP6/BBP1P3/q4N2/Pp1P2PP/R2Q1RK1 w kq - 0 1",  # Promotions, and captures of rooks.
    "8/8/8/2k5/4p3/8/3P4/4K3 w - - 0 1",  # En passant takes the checking pawn.
    "8/8/1k6/8/2p5/8/3P4/4K1B1 b - - 0 1",  # En passant on a diagonal.
    "7k/5Q2/8/6K1/8/8/8/8 w - - 99 999",  # Mates, stalemates and the largest counters.
]


def positions():
    rng = random.Random(0)
    for fen in [chess.STARTING_FEN, *AWKWARD]:
        for board in (chess.Board(fen), chess.Board(fen).mirror()):
            for first in list(board.legal_moves):
                line = board.copy()
                line.push(first)
                for _ in range(6):
                    yield line.copy(stack=False)
                    if moves := list(line.legal_moves):
                        line.push(rng.choice(moves))


def test_the_legal_moves_are_those_of_python_chess():
    boards = list(positions())
    kept, legal, in_check = jax.device_get(jax.jit(legal_moves)(encode_boards(boards)))
    rows = np.asarray(jax.jit(listed, static_argnums=1)(legal, MAX_MOVES))
    for board, row, count in zip(boards, rows, legal.sum(axis=1), strict=True):
        assert row[:count].tolist() == sorted(encode_moves(board.legal_moves)), board.fen()
    assert in_check.tolist() == [board.is_check() for board in boards]
    assert np.array_equal(kept, encode_boards(boards))
    assert any(board.has_legal_en_passant() for board in boards)
    assert any(board.is_stalemate() for board in boards)


def test_a_move_leads_to_the_tokens_of_python_chess():
    before, moves, after = [], [], []
    for board in positions():
        for index, move in enumerate(list(board.legal_moves)):
            if index % 16 == 0 or board.piece_type_at(move.from_square) == chess.PAWN or board.is_castling(move):
                before.append(board)
                moves.append(move)
                after.append(board.copy())
                after[-1].push(move)
    assert any(board.has_pseudo_legal_en_passant() and not board.has_legal_en_passant() for board in after)
    played = jax.jit(lambda boards, actions: legal_moves(play(boards, actions))[0])
    assert np.array_equal(played(encode_boards(before), encode_moves(moves)), encode_boards(after))
