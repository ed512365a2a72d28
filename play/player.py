"""What every player offers, and the one place where a move is chosen."""

import dataclasses
from collections.abc import Sequence
from typing import Protocol, Self

import chess
import numpy as np
from jaxtyping import Bool, Float

from oneply.board.fen import parse_fen
from oneply.core.errors import OneplyError

AnyBoards = Sequence[chess.Board | str]  # Boards or FENs.

_ROUNDING = 1e-4


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """A player's view of one position. Every array follows `moves`, which holds all the legal ones."""

    moves: list[chess.Move]
    preferences: Float[np.ndarray, " moves"]  # Higher is better.
    win_probabilities: Float[np.ndarray, " moves"] | None = None  # For the side that plays the move.
    distributions: Float[np.ndarray, "moves bins"] | None = None
    mate_share: float = 0.0  # The scale of the bins: see `oneply.board.values.to_values`.
    move_probabilities: Float[np.ndarray, " moves"] | None = None  # From a player that imitates, and has no values.
    capped: Bool[np.ndarray, " moves"] | None = None  # Where a win probability was lowered to agree with the ranking.

    def __post_init__(self) -> None:
        """A player may be the user's own, and a figure from such numbers would pass for a result."""
        for name in ("preferences", "win_probabilities", "move_probabilities", "distributions"):
            numbers = getattr(self, name)
            if numbers is None:
                continue
            if len(numbers) != len(self.moves):
                raise OneplyError(f"A player gave {len(numbers)} {name} for {len(self.moves)} moves. Give one each.")
            lowest, highest = np.min(numbers), np.max(numbers)
            if np.isnan(lowest):
                raise OneplyError(f"A player's {name} include NaN. Check its weights and its `evaluate`.")
            if name != "preferences" and (lowest < -_ROUNDING or highest > 1 + _ROUNDING):
                raise OneplyError(f"A player's {name} run from {lowest:g} to {highest:g}. They must be from 0 to 1.")

    @property
    def is_only_a_choice(self) -> bool:
        """Whether it marks one move with 1, and says nothing of the others."""
        has_no_numbers = self.win_probabilities is None and self.move_probabilities is None
        return has_no_numbers and np.count_nonzero(self.preferences) == 1 == np.max(self.preferences)

    def ranking(self) -> list[int]:
        """Indices of the moves, best first."""
        return np.argsort(-self.preferences, kind="stable").tolist()


class GameBoard(chess.Board):
    """A board that knows which game of a tournament it holds."""

    game: int = 0


def chance_for(board: chess.Board, seed: int, own: np.random.Generator) -> np.random.Generator:
    """In a tournament a draw depends only on the seed, the game and the ply, so a resumed one plays the same games."""
    return np.random.default_rng([seed, board.game, board.ply()]) if isinstance(board, GameBoard) else own


def choose_move(evaluation: Evaluation, temperature: float = 0, rng: np.random.Generator | None = None) -> chess.Move:
    """The most preferred move, or with a temperature a draw from softmax(preference / temperature)."""
    preferences = evaluation.preferences
    if temperature and rng:
        preferences = preferences + temperature * rng.gumbel(size=len(preferences))
    return evaluation.moves[int(np.argmax(preferences))]


class Player(Protocol):
    """Boards must have a legal move, and are left as they came. Use a player in a `with` block, or close it."""

    name: str

    def evaluate(self, boards: Sequence[chess.Board]) -> list[Evaluation]: ...

    def play(self, boards: AnyBoards) -> list[chess.Move]:
        return [choose_move(evaluation) for evaluation in self.evaluate(as_boards(boards))]

    def describe(self) -> dict[str, object]:
        """Enough to repeat a result: the settings, and a hash of any weights."""

    @property
    def batch_size(self) -> int:
        """How many boards it pays to hand over at once."""
        return 1

    def close(self) -> None:
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def as_boards(boards: AnyBoards) -> list[chess.Board]:
    if isinstance(boards, str | chess.Board):
        raise OneplyError("A player takes a list of positions. Put this one in brackets.")
    return [parse_fen(board) if isinstance(board, str) else board for board in boards]


def legal_moves(board: chess.Board) -> list[chess.Move]:
    if board.chess960:
        raise OneplyError("oneply plays standard chess only, not Chess960.")
    if not (moves := list(board.legal_moves)):
        raise OneplyError(
            f"The game is over in {board.fen()}: it is {'checkmate' if board.is_check() else 'stalemate'}."
        )
    return moves
