"""Seeded positions for benchmarks, with about the spread of move counts that real games have."""

import random

import chess
import numpy as np

from oneply.board.tokens import encode_boards, encode_moves
from oneply.datasets.positions import Positions

_LONGEST_GAME = 130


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
