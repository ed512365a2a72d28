"""Positions as FEN or EPD, the way that people type and save them."""

import itertools
import re

import chess

from oneply.core.errors import OneplyError

PLAIN_DASHES = str.maketrans("\u2013\u2014\u2212", "---")  # Word processors change a FEN's hyphens.

_PLAIN_FEN = PLAIN_DASHES | str.maketrans("_", " ")  # Lichess's URLs have underscores for spaces.
_EPD_STRING = re.compile(r'"[^"]*"')
_EPD_COUNTER = re.compile(r"\b(hmvc|fmvn)\s+([^\s;]+)")
# A line of a table, such as `FEN,score,result`. EPD's own semicolons are followed by words.
_FIRST_CELL = re.compile(r'(\S+(?:\s+[^\s,;|"]+){3}(?:\s+\d+){0,2})"?\s*(?:[,|]|;(?=[-+#\d]))(.*)')
_PROBLEMS = {
    chess.Status.OPPOSITE_CHECK: "the side that is not to move is in check",
    chess.Status.PAWNS_ON_BACKRANK: "a pawn is on the first or last rank",
    chess.Status.TOO_MUCH_MATERIAL: "a side has more pieces than promotions could give",
    chess.Status.MISSING_KING: "a king is missing",
}


class Chess960Error(OneplyError):
    """The position would lose its castling rights if it were played as standard chess."""


def parse_fen(fen: str, *, extra_material: bool = False) -> chess.Board:
    """A legal position of standard chess, or an error that says what is wrong with it.

    `extra_material` allows more pieces than promotions could give, which a model can play and Stockfish may not.
    """
    try:
        board = chess.Board(fen.translate(_PLAIN_FEN).strip().rstrip("; "))  # Books made from EPD keep its semicolon.
    except ValueError as error:
        raise OneplyError(f"Not a FEN: {error}. The starting position is {chess.STARTING_FEN!r}.") from None
    if _castles_as_in_chess960(board):
        raise Chess960Error(
            f"The position {fen!r} has Chess960 castling rights, and oneply plays standard chess only. "
            "If it is standard chess, correct the castling field."
        )
    board.castling_rights = board.clean_castling_rights()
    if not board.has_legal_en_passant():
        board.ep_square = None
    # A composed position may show a check that no move gives, and can still be played on.
    allowed = chess.Status.IMPOSSIBLE_CHECK | (chess.Status.TOO_MUCH_MATERIAL if extra_material else chess.Status.VALID)
    if problems := board.status() & ~allowed:
        plain = (_PROBLEMS.get(flag) or str(flag.name).lower().replace("_", " ") for flag in problems)
        raise OneplyError(f"The position {fen!r} is not legal: {', '.join(plain)}.")
    return board


def _castles_as_in_chess960(board: chess.Board) -> bool:
    """Rights that do not all hold in Chess960 either are merely stale, as when `KQkq` is left after castling."""
    if board.castling_rights == board.clean_castling_rights():
        return False
    variant = board.copy()
    variant.chess960 = True
    return board.castling_rights == variant.clean_castling_rights()


def split_position(line: str) -> tuple[chess.Board, str]:
    """The position that a line of FEN or EPD starts with, and the rest of the line.

    >>> split_position("4k3/8/8/8/8/8/8/R3K3 w - - hmvc 90; fmvn 77;")[0].fen()
    '4k3/8/8/8/8/8/8/R3K3 w - - 90 77'
    """
    text = line.strip().lstrip('"')
    if cells := _FIRST_CELL.fullmatch(text):
        return parse_fen(cells[1]), cells[2] if re.search("[a-h][1-8]", cells[2]) else ""
    fields = re.sub("[;_]", " ", text).strip().strip('"').split()
    counters = list(itertools.takewhile(str.isdecimal, fields[4:6]))
    rest = " ".join(fields[4 + len(counters) :])
    if stated := dict(_EPD_COUNTER.findall(_EPD_STRING.sub(" ", text).replace('"', " "))):
        halfmoves, number = [*counters, *("0", "1")[len(counters) :]]
        counters = [stated.get("hmvc", halfmoves), stated.get("fmvn", number)]
    return parse_fen(" ".join([*fields[:4], *counters])), rest


def parse_position(line: str) -> chess.Board:
    """Of what follows the position, only EPD's counters `hmvc` and `fmvn` are read."""
    return split_position(line)[0]
