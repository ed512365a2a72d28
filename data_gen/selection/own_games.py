"""Positions from a student's games against itself, which are those that it will meet in play."""

import math
from collections.abc import Sequence

import chess
import numpy as np

from oneply.board.tokens import Boards, Snapshot, encode_snapshots, identity_hashes, snapshot
from oneply.board.values import bin_centres
from oneply.play.player import Evaluation, Player, choose_move

PLIES_A_POSITION = 2.5  # That are played for each one that is kept.
_GAMES_AT_ONCE = 64
_USUAL_PLIES, _MOST_PLIES = 120, 240
_OPENING_PLIES, _OPENING_TEMPERATURE, _TEMPERATURE = 10, 0.015, 0.003
_FAVOURITES = 8
_WIDE_SPREAD, _LEAST_WEIGHT = 0.11, 0.2


def own_positions(student: Player, starts: Sequence[chess.Board], count: int, rng: np.random.Generator) -> Boards:
    """Up to `count` distinct ones. Games are played to their end, or else the positions would lean to the opening."""
    snapshots: list[Snapshot] = []
    weights: list[float] = []
    boards: list[chess.Board] = []
    wanted = PLIES_A_POSITION * count
    while boards or len(snapshots) < wanted:
        still_to_come = len(boards) * _USUAL_PLIES / 2
        new_games = min(
            math.ceil((wanted - len(snapshots) - still_to_come) / _USUAL_PLIES), _GAMES_AT_ONCE - len(boards)
        )
        boards += [starts[index].copy() for index in rng.integers(len(starts), size=max(new_games, 0))]
        for board, evaluation in zip(boards, student.evaluate(boards), strict=True):
            snapshots.append(snapshot(board))
            weights.append(_weight(evaluation))
            temperature = _OPENING_TEMPERATURE if board.ply() < _OPENING_PLIES else _TEMPERATURE
            board.push(choose_move(evaluation, temperature if evaluation.move_probabilities is None else 1, rng))
        boards = [board for board in boards if not _is_over(board)]

    played = encode_snapshots(snapshots)
    _, distinct = np.unique(identity_hashes(played), return_index=True)
    chances = np.array(weights)[distinct]
    return played[rng.choice(distinct, min(count, len(distinct)), replace=False, p=chances / chances.sum())]


def _is_over(board: chess.Board) -> bool:
    is_drawn = board.halfmove_clock >= 100 or (board.halfmove_clock >= 8 and board.is_repetition(3))
    return is_drawn or len(board.move_stack) >= _MOST_PLIES or board.is_game_over()


def _weight(evaluation: Evaluation) -> float:
    """By the variance that the student predicts for its favourites' values, since its errors grow with that."""
    if evaluation.distributions is None:
        return 1
    shares = evaluation.distributions[evaluation.ranking()[:_FAVOURITES]]
    centres = bin_centres(shares.shape[1])
    variance = (shares @ centres**2 - (shares @ centres) ** 2).mean()
    return float(np.clip(variance / _WIDE_SPREAD**2, _LEAST_WEIGHT, 1))
