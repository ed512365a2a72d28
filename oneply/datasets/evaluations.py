"""Lines of Lichess's evaluation database: a position, and some deep searches of its best few moves."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, NamedTuple, TypeVar

import chess
import msgspec
from msgspec import Meta

from oneply.board.fen import Chess960Error, parse_fen
from oneply.board.pgn import UnusableGameError
from oneply.board.values import UNKNOWN_MATE_DISTANCE, centipawn_score, mate_score
from oneply.core.errors import OneplyError
from oneply.datasets.cells import read_whole_number
from oneply.datasets.columns import Row
from oneply.datasets.tables import SURPLUS

EVALUATION_COLUMNS = ("fen", "line", "depth", "cp", "mate")

T = TypeVar("T")


class Listed(NamedTuple):
    """A move's score for the side that plays it, and the depth of the search that gave it."""

    score: int
    depth: int


class _Variation(msgspec.Struct):
    line: str
    cp: int | None = None
    mate: Annotated[int, Meta(gt=-UNKNOWN_MATE_DISTANCE, lt=UNKNOWN_MATE_DISTANCE)] | None = None


class _Search(msgspec.Struct):
    depth: Annotated[int, Meta(ge=0, le=1000)]
    pvs: Annotated[list[_Variation], Meta(min_length=1)]


class _Line(msgspec.Struct):
    fen: str
    evals: Annotated[list[_Search], Meta(min_length=1)]


def evaluations_of_rows(rows: Iterable[Row]) -> Iterator[str]:
    """A table has a row for each variation. Adjacent ones of a position become a line, as Lichess's own dump has it."""
    for fen, of_position in itertools.groupby(rows, lambda row: row.get("fen")):
        try:
            searches = list(map(_search_of, of_position))
        except ValueError:
            searches = []  # It is then counted as a bad line.
        yield msgspec.json.encode({"fen": fen, "evals": searches}).decode()


def _search_of(row: Row) -> dict[str, object]:
    if SURPLUS in row:  # As when a decimal comma has split a number in two.
        raise ValueError("too many cells")
    centipawns, mate = read_whole_number(row.get("cp", "")), read_whole_number(row.get("mate", ""))
    variation = {"line": row.get("line"), "cp": centipawns, "mate": mate or None}
    return {"depth": read_whole_number(row.get("depth", "")), "pvs": [variation]}


def read_evaluation(text: str) -> tuple[chess.Board, dict[chess.Move, Listed]]:
    """The position, and each move as its deepest search lists it. Raises UnusableGameError."""
    try:
        line = msgspec.json.decode(text, type=_Line, strict=False)  # pandas writes 1250.0.
        board = parse_fen(line.fen)
    except (msgspec.DecodeError, RecursionError):
        raise UnusableGameError("bad line") from None
    except Chess960Error:
        raise UnusableGameError("variant") from None
    except OneplyError:
        raise UnusableGameError("illegal position") from None
    listed: dict[chess.Move, Listed] = {}
    for search in sorted(line.evals, key=lambda each: -each.depth):
        for variation in search.pvs:
            move, score = _first_move(board, variation)
            listed.setdefault(move, Listed(score, search.depth))
    return board, listed


def capped_scores(listed: Mapping[T, Listed]) -> dict[T, int]:
    """A move that only a shallower search lists cannot score above those of a deeper one."""
    return {
        move: min(each.score for each in listed.values() if each.depth > own.depth or each is own)
        for move, own in listed.items()
    }


def _first_move(board: chess.Board, variation: _Variation) -> tuple[chess.Move, int]:
    try:
        move = board.parse_uci(variation.line.split()[0])  # It also reads castling written as king takes rook.
    except (ValueError, IndexError):
        move = chess.Move.null()
    if not move:
        raise UnusableGameError("illegal move")
    side = 1 if board.turn == chess.WHITE else -1  # Lichess's scores are White's.
    if variation.mate and variation.cp is None:
        return move, mate_score(side * variation.mate)
    if variation.mate is None and variation.cp is not None:
        return move, centipawn_score(side * variation.cp)
    raise UnusableGameError("bad line")
