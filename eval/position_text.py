"""Positions, moves and games as a user types or names them."""

import contextlib
import itertools
import os
import re

import chess

from oneply.board.fen import split_position
from oneply.board.pgn import RawGame, UnusableGameError, played_board, split_games
from oneply.core.errors import OneplyError, require_positive
from oneply.storage.files import Location, content_suffix, read_lines

_EPD_OPERATION = re.compile(r"([a-z]{2,}|[cvD]\d)(\s|$)")


def read_position(position: Location | chess.Board, game: int = 1) -> chess.Board:
    if isinstance(position, chess.Board):
        return position.copy()
    if _names_a_file(text := str(position)) or not re.match(r'\s*"?\w+/\w', text):
        return read_game(text, game)[0]
    fen, _, listed = text.partition(" moves ")
    board, rest = split_position(fen)
    moves = listed if _EPD_OPERATION.match(rest) else f"{rest} {listed}"
    return _played(RawGame({"fen": board.fen()}, moves), text)


def read_move(board: chess.Board, text: str) -> chess.Move:
    with contextlib.suppress(ValueError):
        if move := board.parse_san(text.strip().rstrip("!?")):
            return move
    raise OneplyError(f"{text[:20]!r} is not one legal move in {board.fen()}. Write it as Nf3 or g1f3.")


def _names_a_file(text: str) -> bool:
    return os.path.isfile(os.path.expanduser(text)) or content_suffix(text) == ".pgn"


def read_game(text: str, number: int = 1) -> tuple[chess.Board, RawGame]:
    require_positive(game=number)
    if _names_a_file(text) or text.lstrip().startswith("["):
        lines = read_lines(text) if _names_a_file(text) else f"{text}\n".splitlines(keepends=True)
        if not (game := next(itertools.islice(split_games(lines), number - 1, None), None)):
            raise OneplyError(f"There is no game {number} in {text[:200]}. Is it PGN?")
    elif not text.strip():
        raise OneplyError("The position is empty. Give a FEN, moves such as 'e4 e5', a PGN file or startpos.")
    else:
        game = RawGame({}, re.sub(r"^\s*startpos(\s+moves)?|,", " ", text))
    return _played(game, text), game


def _played(game: RawGame, text: str) -> chess.Board:
    try:
        return played_board(game)
    except UnusableGameError as error:
        raise OneplyError(
            f"Cannot play through {text[:200]!r}: {error.detail}. Give a FEN, moves such as 'e4 e5', or a PGN file."
        ) from None
