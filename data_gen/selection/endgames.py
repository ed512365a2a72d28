"""Positions of endings that are played to the mate, since random ones are seldom near it."""

import random
from collections.abc import Sequence

import chess
import numpy as np

from oneply.board.endgames import TESTED_ENDINGS, conversion_hashes, exact_scores, random_endgame
from oneply.board.syzygy import Tablebase
from oneply.board.tokens import Boards, Snapshot, encode_snapshots, identity_hashes, snapshot
from oneply.play.player import Player

_LINES_AT_ONCE = 32
_USUAL_PLIES = 16
_BASIC_SHARE = 0.8
_STRAYS_APART = 2  # The student makes one move in so many, to reach the positions that it will meet.


def endgame_positions(student: Player | None, tablebase: Tablebase | None, count: int, rng: random.Random) -> Boards:
    """About `count`. The starts on which players are tested are left out."""
    snapshots: list[Snapshot] = []
    while len(snapshots) < count:
        lines = min((count - len(snapshots)) // (2 * _USUAL_PLIES) + 1, _LINES_AT_ONCE)
        boards = [_random_start(tablebase.endings if tablebase else [], rng) for _ in range(lines)]
        while boards:
            snapshots += map(snapshot, boards)
            liked = student.play(boards) if student else [None] * len(boards)
            boards = [board for board, move in zip(boards, liked, strict=True) if _plays_on(board, move, tablebase)]
    found = encode_snapshots(snapshots)
    return found[~np.isin(identity_hashes(found), conversion_hashes())]


def _random_start(tables: Sequence[str], rng: random.Random) -> chess.Board:
    in_tables = [f"{ours}{theirs.lower()}" for ours, theirs in (name.split("v") for name in tables)]
    basic = [pieces for pieces in TESTED_ENDINGS.values() if pieces in ("KQk", "KRk", *in_tables)]
    board = random_endgame(rng, rng.choice(basic if rng.random() < _BASIC_SHARE else in_tables or basic))
    board.halfmove_clock = rng.randrange(30)
    return board


def _plays_on(board: chess.Board, liked: chess.Move | None, tablebase: Tablebase | None) -> bool:
    """Makes the line's next move. A drawn ending has no progress to show, and so ends at once."""
    moves = list(board.legal_moves)
    scores = dict(zip(moves, _scores(board, moves, tablebase), strict=True))
    best = max(moves, key=scores.__getitem__)
    if not scores[best] or board.is_fifty_moves():
        return False
    # A move that loses more ground could go round in circles.
    may_stray = board.fullmove_number % _STRAYS_APART == 0
    board.push(liked if liked and may_stray and scores[liked] >= scores[best] - 1 else best)
    return not board.is_game_over()


def _scores(board: chess.Board, moves: list[chess.Move], tablebase: Tablebase | None) -> list[int]:
    known = exact_scores(board, moves) or (tablebase.scores(board, moves) if tablebase else None)
    return known or [-_best_answer(board, move) for move in moves]


def _best_answer(board: chess.Board, move: chess.Move) -> int:
    """Without tables, only the side with the queen or the rook has exact scores."""
    board.push(move)
    scores = exact_scores(board, list(board.legal_moves))
    board.pop()
    return max(scores or [0])
