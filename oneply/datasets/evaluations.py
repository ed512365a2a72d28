"""Lines of Lichess's evaluation database: a position, and some deep searches of its best few moves."""

from typing import Annotated

import chess
import msgspec
from msgspec import Meta

from oneply.board.fen import Chess960Error, parse_fen
from oneply.board.pgn import UnusableGameError
from oneply.board.values import UNKNOWN_MATE_DISTANCE, centipawn_score, mate_score
from oneply.core.errors import OneplyError


class _Variation(msgspec.Struct):
    line: str
    cp: int | None = None
    mate: Annotated[int, Meta(gt=-UNKNOWN_MATE_DISTANCE, lt=UNKNOWN_MATE_DISTANCE)] | None = None


class _Search(msgspec.Struct):
    depth: int
    pvs: Annotated[list[_Variation], Meta(min_length=1)]


class _Line(msgspec.Struct):
    fen: str
    evals: Annotated[list[_Search], Meta(min_length=1)]


def read_evaluation(text: str) -> tuple[chess.Board, dict[chess.Move, int]]:
    """The position, and the listed moves' scores for the side to move. Raises UnusableGameError.

    A move that only a shallower search lists cannot score above those of a deeper one.
    """
    try:
        line = msgspec.json.decode(text, type=_Line, strict=False)  # pandas writes 1250.0, and a table has text.
        board = parse_fen(line.fen)
    except (msgspec.DecodeError, RecursionError):
        raise UnusableGameError("bad line") from None
    except Chess960Error:
        raise UnusableGameError("variant") from None
    except OneplyError:
        raise UnusableGameError("illegal position") from None
    scores: dict[chess.Move, int] = {}
    for search in sorted(line.evals, key=lambda each: -each.depth):
        found, deeper = [_first_move(board, each) for each in search.pvs], list(scores.values())
        scores = {move: min([score, *deeper]) for move, score in found} | scores
    return board, scores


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
