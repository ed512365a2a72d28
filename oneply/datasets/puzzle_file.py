"""Puzzles in Lichess's columns, or DeepMind's."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import chess

from oneply.board.fen import parse_fen
from oneply.board.pgn import RawGame, UnusableGameError, played_board
from oneply.core.errors import OneplyError, log
from oneply.datasets.entries import InputFile, PuzzleRow
from oneply.datasets.forms import PUZZLE_TABLE, form_holding
from oneply.datasets.tables import Row, read_rating
from oneply.storage.files import chessbench_url, lichess_url

_THEME = re.compile(r"""[^\s,\[\]'"]+""")  # They may be written as a Python list.
_BAD_ROWS_SHOWN = 5

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Puzzle:
    """`moves[0]` is the opponent's, played from `start`. The solver has to find `moves[1]`, `moves[3]` and so on."""

    id: str
    start: chess.Board
    moves: list[chess.Move]
    rating: int | None
    themes: list[str]


@dataclasses.dataclass(frozen=True)
class BadRow:
    line: int
    id: str
    reason: str


def good_rows(rows: Iterable[T | BadRow], bad_rows: list[BadRow]) -> Iterator[T]:
    """Adds the others to `bad_rows`."""
    for row in rows:
        if isinstance(row, BadRow):
            bad_rows.append(row)
        else:
            yield row


def report_bad_rows(file: object, bad_rows: Sequence[BadRow], usable: int, what: str, remedy: str) -> None:
    shown = "; ".join(f"line {row.line} ({row.reason})" for row in bad_rows[:_BAD_ROWS_SHOWN])
    if not usable:
        raise OneplyError(f"{file} holds no usable {what}{': ' if shown else ''}{shown}. {remedy}")
    if bad_rows:
        log.warning("Bad rows skipped in %s: %d (%s).", file, len(bad_rows), shown)


def puzzle_location(name: str) -> str:
    named = {
        "lichess:puzzles": lichess_url("lichess_db_puzzle.csv.zst"),
        "chessbench:puzzles": chessbench_url("data/puzzles.csv"),
    }
    return named.get(name, name)


def read_puzzles(file: str) -> Iterator[Puzzle | BadRow]:
    location = puzzle_location(file)
    for number, row in InputFile(location, form_holding(location, PUZZLE_TABLE)).puzzle_rows():
        name = row.get("puzzleid") or f"line {number}"
        try:
            yield _puzzle(name, row)
        except (OneplyError, ValueError) as error:
            yield BadRow(number, name, str(error))


def _puzzle(name: str, row: Row) -> Puzzle:
    try:
        final = PuzzleRow.of(row).replay(lambda _: None).final
    except UnusableGameError as error:
        parse_fen(row.get("fen", ""))  # If that is at fault, it says how.
        raise ValueError(error.detail) from None
    start, moves = final.root(), final.move_stack
    if not moves or len(moves) % 2:
        raise ValueError("the moves must be pairs: the opponent's, then the solver's")
    if row.get("pgn"):
        start = _with_history(start, row["pgn"])
    return Puzzle(name, start, moves, read_rating(row.get("rating", "")), _THEME.findall(row.get("themes", "")))


def _with_history(start: chess.Board, movetext: str) -> chess.Board:
    """DeepMind's file has the game so far, and their repetition rule sees it."""
    try:
        board = played_board(RawGame({}, movetext))
    except UnusableGameError:
        return start
    return board if board.epd() == start.epd() else start
