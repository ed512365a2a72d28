"""The games, positions, puzzles or evaluations of a file in any form, with no move parsed yet."""

import contextlib
import itertools
import json
import re
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple, TypeVar

import chess

from oneply.board.pgn import RawGame, Replay, replay, split_games
from oneply.board.tokens import ACTION_IDS
from oneply.core.errors import OneplyError
from oneply.datasets.forms import Form
from oneply.datasets.parquet_rows import parquet_columns, read_parquet
from oneply.datasets.polyglot import lines_of_book
from oneply.datasets.site_games import game_of_text, games_of_document, games_of_lines
from oneply.datasets.tables import SURPLUS, Row, read_rating, read_table
from oneply.storage.files import naming_damage, open_binary, open_contents, read_lines

LICHESS_COLUMNS = ("puzzleid", "fen", "moves", "rating", "ratingdeviation", "popularity", "nbplays", "themes")
_EVALUATION_COLUMNS = ("fen", "line", "depth", "knodes", "cp", "mate")
_USUAL_TAGS = "Event Site Date Round White Black Result WhiteElo BlackElo TimeControl ECO FEN UTCDate UTCTime"
_LIST_MARKS = re.compile(r"""[\[\],'"]""")

T = TypeVar("T")


class PuzzleRow(NamedTuple):
    fen: str
    moves: str  # The opponent's first, as Lichess has them. In UCI or SAN, with spaces between.

    @classmethod
    def of(cls, row: Row) -> "PuzzleRow":
        """The moves may be written as a list, and UCI in capitals."""
        words = _LIST_MARKS.sub(" ", row.get("moves", "")).split()
        return cls(row.get("fen", ""), " ".join(word.lower() if _is_uci(word) else word for word in words))

    def replay(self, observe: Callable[[chess.Board], T]) -> Replay[T]:
        return replay(RawGame({"fen": self.fen}, self.moves), observe)


def _is_uci(word: str) -> bool:
    return word.lower() in ACTION_IDS


Entry = RawGame | PuzzleRow | str  # Text is a line that should hold a position, or in braces an evaluation.


class InputFile(NamedTuple):
    """A file, or the part of one that a worker reads."""

    location: str
    form: Form
    errors: str = "replace"  # What becomes of bytes that are not UTF-8.
    open_file: Callable[[str], IO[bytes]] = open_binary
    given_lines: Iterator[str] | None = None  # In place of all of a text file's.
    span: range | None = None  # The bytes of a Parquet file in which the row groups to read start.

    def entries(self) -> Iterator[Entry]:
        """A cut-off file of positions or evaluations raises EOFError at its end."""
        if self.form.holds == "games":
            return self.games()
        if self.form.holds == "puzzles":
            return (PuzzleRow.of(row) for _, row in self.puzzle_rows())
        if self.form.layout in ("csv", "parquet"):
            return self._evaluations()
        return (line for line in map(str.strip, self.lines()) if line and not line.startswith("#"))

    def lines(self) -> Iterator[str]:
        return self.given_lines or read_lines(self.location, self.open_file, errors=self.errors)

    def games(self, spellings: dict[str, str] | None = None) -> Iterator[RawGame]:
        """`spellings` is filled with the way that each tag's name is written."""
        if self.form.layout == "pgn":
            return split_games(self.lines(), spellings)
        spellings = {} if spellings is None else spellings
        if self.form.layout == "json lines":
            return games_of_lines(self.lines(), spellings)
        if self.form.layout in ("csv", "parquet"):
            return self._games_of_rows(spellings)
        return self._games_of_whole_files(spellings)

    def puzzle_rows(self) -> Iterator[tuple[int, Row]]:
        if self.form.layout == "parquet":
            return read_parquet(self.location, (*LICHESS_COLUMNS, "pgn"), self.span)
        return read_table(self.lines(), self.location, ("fen", "moves"), implied_header=LICHESS_COLUMNS)

    def _games_of_whole_files(self, spellings: dict[str, str]) -> Iterator[RawGame]:
        for file in open_contents(self.location, self.open_file):
            try:
                with naming_damage(self.location):
                    if self.form.layout == "polyglot":
                        yield from lines_of_book(file, self.location)
                    else:
                        yield from games_of_document(file, self.location, spellings)
            except EOFError:
                raise OneplyError(f"{self.location} is cut off. Fetch it again.") from None

    def _games_of_rows(self, spellings: dict[str, str]) -> Iterator[RawGame]:
        spellings |= {name.lower(): name for name in _USUAL_TAGS.split()}
        if self.form.layout == "parquet":
            spellings |= {key: name for key, name in parquet_columns(self.location).items() if name.isalnum()}
            rows = read_parquet(self.location, span=self.span)
        else:
            rows = read_table(self.lines(), self.location, ("movetext",), otherwise=("pgn",))
        for _, row in rows:
            movetext = row.pop("movetext", "") or row.pop("pgn", "")
            if movetext.startswith("["):
                yield game_of_text(movetext, spellings)
            else:
                yield RawGame(_tags_of(row), movetext)

    def _evaluations(self) -> Iterator[str]:
        """A table has a row for each variation. Those of a position become one line, as Lichess's own dump has it."""
        if self.form.layout == "parquet":
            rows = read_parquet(self.location, _EVALUATION_COLUMNS, self.span, together="fen")
        else:
            rows = read_table(self.lines(), self.location, _EVALUATION_COLUMNS[:3], optional=_EVALUATION_COLUMNS[3:])
        for fen, of_position in itertools.groupby((row for _, row in rows), lambda row: row.get("fen")):
            searches = [
                {"depth": depth, "pvs": [{key: row.get(key) or None for key in ("line", "cp", "mate")} for row in same]}
                for (depth, _), same in itertools.groupby(
                    of_position, lambda row: (row.get("depth"), row.get("knodes"))
                )
            ]
            yield json.dumps({"fen": fen, "evals": searches})


def _tags_of(row: Row) -> dict[str, str]:
    tags = {key: cell for key, cell in row.items() if cell and key not in ("", SURPLUS)}
    for key in tags.keys() & {"whiteelo", "blackelo"}:
        with contextlib.suppress(ValueError):  # It then counts as missing, like PGN's "?".
            tags[key] = str(read_rating(tags[key]))
    return tags
