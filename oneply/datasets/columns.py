"""What a table holds, judged by the names of its columns."""

import re
from collections.abc import Collection, Sequence
from typing import Literal

from oneply.core.errors import OneplyError

Content = Literal["games", "positions", "puzzles", "evaluations", "labels"]
Row = dict[str, str]  # By `column_key`.

MOVE_COLUMNS = ("movetext", "pgn", "an", "moves")  # Any of them may hold a game.
LICHESS_PUZZLE_COLUMNS = ("puzzleid", "fen", "moves", "rating", "ratingdeviation", "popularity", "nbplays", "themes")

# The first that fits counts. Tables of puzzles may also have the game that each puzzle came from.
_LAYOUTS: tuple[tuple[Content, set[str]], ...] = (
    *(("labels", {"fen", "move", value}) for value in ("winprobability", "centipawns", "mate")),
    ("positions", {"fen", "evaluation", "move"}),  # Kaggle's, in which the move is the engine's choice.
    ("labels", {"fen", "move"}),
    ("puzzles", {"puzzleid", "fen", "moves"}),
    ("games", {"white", "black", "moves"}),
    ("games", {"movetext"}),
    ("puzzles", {"fen", "moves"}),
    ("evaluations", {"fen", "line", "depth"}),
    *(("games", {column}) for column in MOVE_COLUMNS),
    ("positions", {"fen"}),
)
TELLING_COLUMNS = frozenset(column for _, columns in _LAYOUTS for column in columns)
_LOOKED_FOR = {
    "games": "movetext, pgn, AN or moves",
    "positions": "fen",
    "puzzles": "fen and moves",
    "evaluations": "fen, line and depth",
    "labels": "fen and move",
}
_NAMES_SHOWN, _LONGEST_NAME = 20, 30


class WrongKindError(OneplyError):
    pass


def column_key(name: str) -> str:
    """
    >>> column_key("Win Probability")
    'winprobability'
    """
    return re.sub(r"[\W_]", "", name.lower())


def content_of(names: Collection[str]) -> Content | None:
    keys = set(map(column_key, names))
    return next((content for content, columns in _LAYOUTS if columns <= keys), None)


def places_of(wanted: Collection[str], names: Sequence[str], where: str) -> dict[str, int]:
    """The index of each wanted column that the table has."""
    places: dict[str, int] = {}
    for place, key in enumerate(map(column_key, names)):
        if key in wanted and places.setdefault(key, place) != place:
            raise OneplyError(f"{where} has two columns called {key!r}. Remove one.")
    return places


def lacking_columns(where: str, names: Sequence[str], wanted: Collection[str] = _LOOKED_FOR) -> WrongKindError:
    """`wanted` are the contents that would have done."""
    needed = ", ".join(f"{content} ({_LOOKED_FOR[content]})" for content in wanted)
    shown = [name.strip()[:_LONGEST_NAME] for name in names[:_NAMES_SHOWN]] + ["..."] * (len(names) > _NAMES_SHOWN)
    found = f"It holds {content}, in" if (content := content_of(names)) else "It has"
    return WrongKindError(
        f"{where} has no header with the columns of {needed}.\n"
        + (f"{found} the columns {', '.join(shown)}. Rename them, or check the file." if names else "It is empty.")
    )
