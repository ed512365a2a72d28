"""Positions as FEN or EPD, the way that people type and save them."""

import itertools

import chess

from oneply.core.errors import OneplyError

PLAIN_DASHES = str.maketrans("\u2013\u2014\u2212", "---")  # Word processors change a FEN's hyphens.


def parse_fen(fen: str) -> chess.Board:
    """A legal position of standard chess, or an error that says what is wrong with it."""
    try:
        board = chess.Board(fen.strip().translate(PLAIN_DASHES))
    except ValueError as error:
        raise OneplyError(f"Not a FEN: {error}. The starting position is {chess.STARTING_FEN!r}.") from None
    board.castling_rights = board.clean_castling_rights()
    if not board.has_legal_en_passant():
        board.ep_square = None
    # A composed position may show a check that no move gives, and can still be played on.
    if problems := board.status() & ~chess.Status.IMPOSSIBLE_CHECK:
        names = ", ".join(str(flag.name).lower().replace("_", " ") for flag in problems)
        raise OneplyError(f"The position {fen!r} is not legal: {names}.")
    return board


def split_position(line: str) -> tuple[chess.Board, str]:
    """The position that a line of FEN or EPD starts with, and the rest of the line."""
    fields = line.replace(";", " ").strip().strip('"').split()
    length = 4 + len(list(itertools.takewhile(str.isdecimal, fields[4:6])))
    return parse_fen(" ".join(fields[:length])), " ".join(fields[length:])


def parse_position(line: str) -> chess.Board:
    """What follows the position, such as EPD operations, is ignored."""
    return split_position(line)[0]
