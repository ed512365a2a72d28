"""A game as the moves that its players chose, each among the legal ones and with its context."""

import dataclasses

import chess
import numpy as np

from oneply.board.context import UNKNOWN, encode_context, recent_squares
from oneply.board.pgn import RawGame, UnusableGameError, is_test_game, replay
from oneply.board.situations import situations
from oneply.board.tokens import encode_moves, encode_snapshots, snapshot
from oneply.datasets.positions import Positions

# Maia's protocol leaves out the opening and moves made in a hurry.
OPENING_PLIES = 10
HURRIED_SECONDS = 30


@dataclasses.dataclass(frozen=True)
class HumanGame:
    """One position for each move. The move played scores 1, and the other legal moves 0."""

    positions: Positions
    final: chess.Board
    plies: np.ndarray  # Of each position, counted from the usual start, so White moves on the even ones.
    held_out: bool
    plies_left_out: int = 0  # A null move, and those after it.

    def moves_by(self, side: chess.Color) -> np.ndarray:
        return self.plies % 2 != side


def is_hurried(clocks: np.ndarray) -> np.ndarray:
    return (clocks != UNKNOWN) & (clocks < HURRIED_SECONDS)


def ratings_of(game: RawGame) -> tuple[int, int]:
    """White's, then Black's."""
    white, black = game.rating("white"), game.rating("black")
    if not white or not black:
        raise UnusableGameError("no rating")
    return white, black


def read_human_game(game: RawGame, ratings: tuple[int, int] | None = None) -> HumanGame:
    """Raises UnusableGameError. `ratings` stand in for those in the tags. A null move ends the game."""
    ratings = ratings or ratings_of(game)
    replayed = replay(
        game,
        lambda board: (snapshot(board), encode_moves(board.legal_moves), recent_squares(board)),
        until_null_move=True,
    )
    if not replayed.observed:
        raise UnusableGameError("no moves")
    final, (snapshots, legal, recent) = replayed.final, zip(*replayed.observed, strict=True)
    counts, actions = np.array(list(map(len, legal)), np.uint8), np.concatenate(legal)
    played = actions == np.repeat(encode_moves(final.move_stack), counts)
    context = np.array(list(map(encode_context, situations(game, final, ratings), recent)), np.int16)
    positions = Positions(encode_snapshots(snapshots), counts, actions, played.astype(np.int16), context)
    plies = np.arange(final.ply() - len(positions), final.ply())
    return HumanGame(positions, final, plies, is_test_game(final, game.tags.get("fen", "")), replayed.plies_left_out)
