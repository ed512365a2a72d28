"""Games from the rows of a table, as Lichess, chess.com's scrapers and Kaggle have them."""

import contextlib
import dataclasses
import re
from collections.abc import Iterable, Iterator

from oneply.board.pgn import RawGame, games_of_text
from oneply.board.raw_game import BAD_RECORD
from oneply.datasets.cells import is_missing, read_rating
from oneply.datasets.columns import MOVE_COLUMNS, Row
from oneply.datasets.tables import SURPLUS, UNCLOSED

_OF_EACH_SIDE = ("", "Elo", "RatingDiff", "Title", "Type", "IsComp")
_TAG_NAMES = [
    *("Event", "Site", "Date", "Round", "Result", "UTCDate", "UTCTime"),
    *("ECO", "Opening", "TimeControl", "Termination", "Variant", "FEN"),
    *(side + ending for side in ("White", "Black") for ending in _OF_EACH_SIDE),
]
_SPELLINGS = {name.lower(): name for name in _TAG_NAMES}
# The tag that each column gives. Of two for one tag, the later counts.
_TAG_OF_COLUMN = {
    **{side + ending: side for side in ("white", "black") for ending in ("id", "name", "username")},
    "whiterating": "whiteelo",
    "blackrating": "blackelo",
    "openingeco": "eco",
    "openingname": "opening",
    "rules": "variant",
    "winner": "result",
    "incrementcode": "timecontrol",
    **{name: name for name in _SPELLINGS},
}
GAME_COLUMNS = frozenset([*MOVE_COLUMNS, *_TAG_OF_COLUMN])

_RESULT_OF_WINNER = {"white": "1-0", "black": "0-1", "draw": "1/2-1/2"}
_MINUTES_AND_INCREMENT = re.compile(r"(\d{1,4})(\+\d{1,4})")
_STARTS_WITH_TAG = re.compile(r'\[\s*\w+\s*"')
_LIST_MARKS = re.compile(r"""[\[\],'"]""")


def games_of_rows(rows: Iterable[Row], spellings: dict[str, str]) -> Iterator[RawGame]:
    """A cell may hold the moves alone, or a whole PGN, whose own tags then come before the row's."""
    spellings |= _SPELLINGS
    try:
        for row in rows:
            yield from _games_of_row(row, spellings)
    except EOFError:
        yield RawGame({}, "", cut_off=True)


def _games_of_row(row: Row, spellings: dict[str, str]) -> list[RawGame]:
    if SURPLUS in row:  # A cell was split, so its moves or its tags are not whole.
        return [RawGame(BAD_RECORD, "")]
    tags = _tags_of(row)
    text = next((row[column] for column in MOVE_COLUMNS if row.get(column)), "")
    if UNCLOSED in row:
        return [RawGame(tags, text, cut_off=True)]
    if not _STARTS_WITH_TAG.match(text):
        return [RawGame(tags, without_list_marks(text) if text.startswith("[") else text)]
    tags.pop("fen", None)  # Beside a whole PGN, it is the final position.
    return [dataclasses.replace(game, tags=tags | game.tags) for game in games_of_text(text, spellings)]


def without_list_marks(cell: str) -> str:
    """
    >>> without_list_marks("['e4', 'e5']")
    'e4 e5'
    """
    return " ".join(_LIST_MARKS.sub(" ", cell).split())


def _tags_of(row: Row) -> dict[str, str]:
    if "winner" in row:
        row["winner"] = _RESULT_OF_WINNER.get(row["winner"].lower(), "")
    if control := _MINUTES_AND_INCREMENT.fullmatch(row.get("incrementcode", "")):
        row["incrementcode"] = f"{60 * int(control[1])}{control[2]}"
    tags = {tag: row[column] for column, tag in _TAG_OF_COLUMN.items() if row.get(column)}
    for tag in ("fen", "variant"):
        if tag in tags and is_missing(tags[tag]):
            del tags[tag]
    for tag in ("whiteelo", "blackelo"):
        if not tags.get(tag, "0").isdecimal():
            with contextlib.suppress(ValueError):  # It then counts as missing, like PGN's "?".
                tags[tag] = str(read_rating(tags[tag]) or "?")
    return tags
