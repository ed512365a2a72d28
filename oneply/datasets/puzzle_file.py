"""Puzzles in Lichess's columns or DeepMind's, or as PGN."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import chess

from oneply.board.fen import parse_fen
from oneply.board.pgn import RawGame, UnusableGameError, played_board
from oneply.core.errors import OneplyError, log
from oneply.datasets.cells import read_rating
from oneply.datasets.columns import Row
from oneply.datasets.entries import PuzzleRow, input_files
from oneply.datasets.forms import PUZZLE_TABLE, require_content
from oneply.datasets.tables import SURPLUS, whole_rows
from oneply.storage.files import chessbench_url, content_suffix, lichess_url

_COLUMNS = ("puzzleid", "fen", "moves", "rating", "themes", "pgn")
_THEME = re.compile(r"""[^\s,\[\]'"]+""")  # They may be written as a Python list.
_BAD_ROWS_SHOWN = 5

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Puzzle:
    """The solver is to move in `start`, and has to find `moves[0]`, `moves[2]` and so on."""

    id: str
    start: chess.Board
    moves: list[chess.Move]
    rating: int | None
    themes: list[str]


@dataclasses.dataclass(frozen=True)
class BadRow:
    line: int  # Or in PGN, the game's number.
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
    unit = "game" if content_suffix(str(file)) == ".pgn" else "line"
    shown = "; ".join(f"{unit} {row.line} ({row.reason})" for row in bad_rows[:_BAD_ROWS_SHOWN])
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


def read_puzzles(location: str) -> Iterator[Puzzle | BadRow]:
    for file in input_files(puzzle_location(location), PUZZLE_TABLE):
        if file.form.layout == "pgn":
            for number, game in enumerate(file.games(), 1):
                if number == 1 and "fen" not in game.tags:
                    require_content(file.location, file.form, ["puzzles"])
                yield _puzzle(number, f"game {number}", game.tags, game)
        else:
            require_content(file.location, file.form, ["puzzles"])
            for number, row in whole_rows(file.rows(_COLUMNS), file.location):
                yield _puzzle(number, f"line {number}", row)


def _puzzle(number: int, place: str, fields: Row, game: RawGame | None = None) -> Puzzle | BadRow:
    """`fields` are a table's row, or the tags of `game`."""
    name = fields.get("puzzleid") or place
    try:
        start, moves = _line_of_game(game) if game else _line_of_row(fields)
        return Puzzle(
            name, start, moves, read_rating(fields.get("rating", "")), _THEME.findall(fields.get("themes", ""))
        )
    except UnusableGameError as error:
        return BadRow(number, name, error.detail)
    except (OneplyError, ValueError) as error:
        return BadRow(number, name, str(error))


def _line_of_game(game: RawGame) -> tuple[chess.Board, list[chess.Move]]:
    if "fen" not in game.tags:
        raise ValueError("it has no FEN tag")
    final = played_board(game)
    if len(final.move_stack) % 2 == 0:  # It may be Lichess's order, which would be scored for the wrong side.
        raise ValueError("the solver must make the first move and the last")
    return final.root(), final.move_stack


def _line_of_row(row: Row) -> tuple[chess.Board, list[chess.Move]]:
    if SURPLUS in row:
        raise ValueError("it has more cells than the header")
    try:
        final = PuzzleRow.of(row).replay(lambda _: None).final
    except UnusableGameError:
        parse_fen(row.get("fen", ""))  # If that is at fault, it says how.
        raise
    start, moves = final.root(), final.move_stack
    if not moves or len(moves) % 2:
        raise ValueError("the moves must be pairs: the opponent's, then the solver's")
    if row.get("pgn"):
        start = _with_history(start, row["pgn"])
    start.push(moves[0])
    return start, moves[1:]


def _with_history(start: chess.Board, movetext: str) -> chess.Board:
    """DeepMind's file has the game so far, and their repetition rule sees it."""
    try:
        board = played_board(RawGame({}, movetext))
    except UnusableGameError:
        return start
    return board if board.epd() == start.epd() else start
