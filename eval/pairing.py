"""Finding the twins in a match: the two games that were played from one opening, with the colours reversed."""

import contextlib
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from oneply.board.pgn import RawGame, UnusableGameError, main_line_words

_BOOK_MOVE = re.compile(r"\{\s*book\b", re.IGNORECASE)  # As cutechess and fastchess mark one.
_LONGEST_BOOK = 40  # Plies.
_FEWEST_KEPT = 0.75  # Of the twins, by a book whose length is guessed.


class Played(NamedTuple):
    white: str
    black: str
    score: float | None  # White's. None if the game is unfinished.
    round: str
    start: str
    moves: tuple[str, ...]  # The first few.
    book_plies: int  # How many of them are marked as the book's.

    @classmethod
    def of(cls, game: RawGame, score: float | None) -> "Played":
        moves: list[str] = []
        with contextlib.suppress(UnusableGameError):
            moves = main_line_words(game)[:_LONGEST_BOOK]
        white, black, number, start = (game.tags.get(name, "") for name in ("white", "black", "round", "fen"))
        return cls(white, black, score, number, start, tuple(moves), len(_BOOK_MOVE.findall(game.movetext)))


def count_pairs(games: Sequence[Played], player: str) -> list[int] | None:
    """How many pairs scored 0, 0.5, 1, 1.5 and 2 for `player`. None unless most finished games have a twin."""
    finished = sum(game.score is not None for game in games)
    # Twins share a round in our files and fastchess's. Elsewhere they follow each other from the same opening.
    for by_round in (True, False):
        scores = Counter(
            round(2 * (as_white.score + 1 - as_black.score))
            for as_white, as_black in _twins_by_longest_book(games, player, by_round)
            if as_white.score is not None and as_black.score is not None
        )
        if 2 * scores.total() > finished / 2:
            return [scores[half_points] for half_points in range(5)]
    return None


def _twins_by_longest_book(games: Sequence[Played], player: str, by_round: bool) -> list[tuple[Played, Played]]:
    """A book's moves need not be marked.

    As more first moves must agree, the number of twins falls at once by the false ones, holds until the book ends,
    and then falls fast. So the book is taken to end where the number has held longest.
    """
    by_plies = [_twins(games, player, by_round, 0)]
    sharing_a_start = Counter((game.round if by_round else None) for game in games if not game.start)
    for plies in range(1, _LONGEST_BOOK + 1) if max(sharing_a_start.values(), default=0) > 2 else ():
        stricter = _twins(games, player, by_round, plies)
        if len(stricter) < _FEWEST_KEPT * len(by_plies[0]):
            break
        by_plies.append(stricter)
    held = (list(same) for _, same in itertools.groupby(by_plies, len))
    return max(held, key=len)[-1]


def _twins(games: Sequence[Played], player: str, by_round: bool, plies: int) -> list[tuple[Played, Played]]:
    """The game in which `player` has White comes first. Games of one opening are paired in their order."""
    by_opening: dict[object, tuple[list[Played], list[Played]]] = defaultdict(lambda: ([], []))
    for game in games:
        opening = (
            game.round if by_round else None,
            game.start,
            game.moves[: game.book_plies or (0 if game.start else plies)],
        )
        by_opening[opening][game.white != player].append(game)
    return [
        pair
        for whites, blacks in by_opening.values()
        for pair in zip(_without_replayed(whites, len(blacks)), _without_replayed(blacks, len(whites)), strict=False)
    ]


def _without_replayed(games: list[Played], partners: int) -> list[Played]:
    """Where one colour has too many games, the unfinished ones among them were played again."""
    finished = [game for game in games if game.score is not None]
    return finished if len(finished) >= partners else games
