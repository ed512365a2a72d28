"""The games, positions, puzzles or evaluations of a file in any form, with no move parsed yet."""

import contextlib
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Generator, Iterator
from typing import NamedTuple, TypeVar

import chess

from oneply.board.pgn import RawGame, Replay, replay, split_games
from oneply.board.tokens import ACTION_IDS
from oneply.core.errors import OneplyError
from oneply.datasets.columns import Content, Row
from oneply.datasets.evaluations import EVALUATION_COLUMNS, evaluations_of_rows
from oneply.datasets.forms import Form, form_of_table, form_of_text, require_content, usable_files
from oneply.datasets.game_rows import GAME_COLUMNS, games_of_rows, without_list_marks
from oneply.datasets.parquet_rows import ParquetTable
from oneply.datasets.polyglot import lines_of_book
from oneply.datasets.site_games import games_of_document, games_of_lines
from oneply.datasets.tables import SURPLUS, read_table
from oneply.storage.archives import Member, is_zip, open_archive
from oneply.storage.files import (
    Opener,
    content_suffix,
    keep_kinds,
    naming_damage,
    open_binary,
    open_contents,
    read_lines,
)

T = TypeVar("T")

_PLAIN_UCI = re.compile(r"[a-z0-9]+(?: [a-z0-9]+)*")


class PuzzleRow(NamedTuple):
    fen: str
    moves: str  # The opponent's first, as Lichess has them. In UCI or SAN, with spaces between.

    @classmethod
    def of(cls, row: Row) -> "PuzzleRow":
        """The moves may be written as a list, and UCI in capitals. A row whose cells were split has no position."""
        if SURPLUS in row and "moves" in row:
            return cls("", "")
        if _PLAIN_UCI.fullmatch(moves := row.get("moves", "")):
            return cls(row.get("fen", ""), moves)
        words = without_list_marks(moves).split()
        return cls(row.get("fen", ""), " ".join(word.lower() if _is_uci(word) else word for word in words))

    def replay(self, observe: Callable[[chess.Board], T]) -> Replay[T]:
        return replay(RawGame({"fen": self.fen}, self.moves), observe)


def _is_uci(word: str) -> bool:
    return word.lower() in ACTION_IDS


Entry = RawGame | PuzzleRow | str  # Text is a line that should hold a position, or in braces an evaluation.


class InputFile(NamedTuple):
    """A file, a member of an archive, or the part of a file that a worker reads."""

    location: str
    form: Form
    open_file: Opener = open_binary
    parquet: ParquetTable | None = None
    given_lines: Iterator[str] | None = None  # In place of all of a text file's.
    span: range | None = None  # The bytes of a Parquet file in which the row groups to read start.

    @property
    def is_table(self) -> bool:
        return self.form.layout in ("csv", "parquet")

    def entries(self) -> Iterator[Entry]:
        """A cut-off file that holds no games raises EOFError at its end."""
        if self.form.holds == "games":
            return self.games()
        if self.form.holds == "puzzles":
            return (PuzzleRow.of(row) for _, row in self.rows(("fen", "moves")))
        if self.form.holds == "evaluations" and self.is_table:
            return evaluations_of_rows(row for _, row in self.rows(EVALUATION_COLUMNS))
        return (text for _, text in self.numbered_positions())

    def lines(self) -> Iterator[str]:
        return self.given_lines or read_lines(self.location, self.open_file)

    def rows(self, wanted: Collection[str]) -> Iterator[tuple[int, Row]]:
        """A table's, each with its line in a CSV file or its row in a Parquet file."""
        return self.parquet.rows(wanted, self.span) if self.parquet else read_table(self.lines(), self.location, wanted)

    def numbered_positions(self) -> Iterator[tuple[int, str]]:
        if self.is_table:
            return ((number, row.get("fen", "")) for number, row in self.rows(["fen"]))
        lines = enumerate(map(str.strip, self.lines()), 1)
        return ((number, line) for number, line in lines if line and not line.startswith("#"))

    def games(self, spellings: dict[str, str] | None = None) -> Iterator[RawGame]:
        """`spellings` is filled with the way that each tag's name is written."""
        if self.form.layout == "pgn":
            return split_games(self.lines(), spellings)
        spellings = {} if spellings is None else spellings
        if self.form.layout == "json lines":
            return games_of_lines(self.lines(), spellings)
        if self.is_table:
            return games_of_rows((row for _, row in self.rows(GAME_COLUMNS)), spellings)
        return self._games_of_whole_file(spellings)

    def _games_of_whole_file(self, spellings: dict[str, str]) -> Iterator[RawGame]:
        try:
            with open_contents(self.location, self.open_file) as file, naming_damage(self.location):
                if self.form.layout == "polyglot":
                    yield from lines_of_book(file, self.location)
                else:
                    yield from games_of_document(file, self.location, spellings)
        except EOFError:
            raise OneplyError(f"{self.location} is cut off. Fetch it again.") from None


def input_files(location: str, usual: Form, unwanted: Collection[str] = ()) -> Generator[InputFile, None, None]:
    """The file, or in turn the usable members of a zip archive. Each can be read until the next is asked for."""
    if not is_zip(location):
        yield _input_file(location, usual)
        return
    with open_archive(location) as members:
        for member in _usable_members(members, location, unwanted):
            with opened_member(member, usual) as file:
                yield file


def files_holding(location: str, usual: Form, *also: Content) -> Iterator[InputFile]:
    """Refuses a file that holds something other than `usual` does."""
    wanted = (usual.holds, *also)
    for file in input_files(location, usual, () if "positions" in wanted else (".fen", ".epd")):
        require_content(file.location, file.form, wanted)
        yield file


def form_of(location: str, usual: Form) -> Form:
    """An archive's is that of its first member."""
    with contextlib.closing(input_files(location, usual)) as files:
        return next(files).form


def _input_file(location: str, usual: Form, open_file: Opener = open_binary, copy: str | None = None) -> InputFile:
    if content_suffix(location) != ".parquet":
        return InputFile(location, form_of_text(location, usual, open_file), open_file)
    table = ParquetTable(location, copy)
    return InputFile(location, form_of_table(location, "parquet", table.names), parquet=table)


def _usable_members(members: list[Member], location: str, unwanted: Collection[str]) -> list[Member]:
    """As in a folder. If no suffix says what they hold, they are taken for plain text of the usual kind."""
    names = [member.location for member in members]
    usable = set(usable_files(names, location, unwanted=(".zip", ".bag", *unwanted)))
    if not usable and len(members) > 1:
        usable = set(keep_kinds(names, [".txt"], location))
    if chosen := [member for member in members if member.location in usable or len(members) == 1]:
        return chosen
    raise OneplyError(f"{location} holds no games, positions or tables. Is it the right archive?")


@contextlib.contextmanager
def opened_member(member: Member, usual: Form) -> Iterator[InputFile]:
    if content_suffix(member.location) != ".parquet":
        yield _input_file(member.location, usual, lambda _: member.open())
        return
    with tempfile.NamedTemporaryFile() as copy:  # Parquet is read out of order, and a member cannot be.
        with member.open() as file, naming_damage(member.location):
            shutil.copyfileobj(file, copy)
        copy.flush()
        yield _input_file(member.location, usual, copy=copy.name)
