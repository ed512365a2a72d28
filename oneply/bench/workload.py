"""Seeded positions for benchmarks, with about the spread of move counts that real games have."""

import random

import chess
import numpy as np

from oneply.board.tokens import encode_boards, encode_moves
from oneply.datasets.positions import Positions
from oneply.train.widths import real_move_counts

_LONGEST_GAME = 130
_MOST_REAL_MOVES = 64  # Every sample gets one such position. Only 3% of real batches of 4,096 have a wider one.


def sample_boards(count: int, seed: int = 0) -> list[chess.Board]:
    """From random games, which give a mean near 30 moves, with checks, endgames and a tail beyond 50."""
    rng, boards = random.Random(seed), list[chess.Board]()
    while len(boards) < count:
        board = chess.Board()
        while board.ply() < _LONGEST_GAME and (moves := list(board.legal_moves)):
            if rng.random() < 0.25:
                boards.append(board.copy(stack=False))
            board.push(rng.choice(moves))
    return rng.sample(boards, count)


def sample_positions(count: int, seed: int = 0) -> Positions:
    """With random scores, which cost the same to learn as real ones."""
    boards = sample_boards(count, seed)
    moves = [encode_moves(board.legal_moves) for board in boards]
    actions = np.concatenate(moves)
    scores = np.random.default_rng(seed).normal(0, 400, len(actions)).astype(np.int16)
    return Positions(encode_boards(boards), np.array(list(map(len, moves)), np.uint8), actions, scores)


def with_real_move_counts(count: int, seed: int = 0) -> Positions:
    """Random games have too few crowded positions. Here moves are dropped or repeated, which changes no cost."""
    positions, rng = sample_positions(count, seed), np.random.default_rng(seed)
    counts = real_move_counts(count, rng)
    counts[0] = _MOST_REAL_MOVES
    moves = np.concatenate(
        [
            first + np.arange(wanted) % had
            for first, had, wanted in zip(positions.offsets, positions.counts, counts, strict=False)
        ]
    )
    return Positions(positions.boards, counts.astype(np.uint8), positions.actions[moves], positions.scores[moves])
