"""Positions, moves and games as a user types or names them."""

import contextlib
import itertools
import os
import re

import chess

from oneply.board.fen import split_position
from oneply.board.pgn import RawGame, UnusableGameError, plain_san, replay, split_games
from oneply.core.errors import OneplyError, log, require_positive
from oneply.storage.files import content_suffix, read_pgn_lines
from oneply.storage.places import Location

_EPD_OPERATION = re.compile(r"([a-z]{2,}|[cvD]\d)(\s|$)")
_LICHESS_LINK = re.compile(r"\s*https://lichess\.org/(?:analysis|editor)/(?:standard/|fromPosition/)?([^?#]+)")


def read_position(position: Location | chess.Board, game: int = 1) -> chess.Board:
    """From a FEN, which moves may follow, a link to Lichess's board, or whatever `read_game` takes."""
    if isinstance(position, chess.Board):
        return position.copy()
    text = link[1] if (link := _LICHESS_LINK.match(str(position))) else str(position)
    if _names_a_file(text) or not re.match(r'\s*"?\w+/\w', text):
        return read_game(text, game)[0]
    fen, _, listed = text.partition(" moves ")
    board, rest = split_position(fen)
    moves = listed if _EPD_OPERATION.match(rest) else f"{rest} {listed}"
    return _played(RawGame({"fen": board.fen()}, moves), text)


def read_move(board: chess.Board, text: str) -> chess.Move:
    """One legal move, in SAN or UCI."""
    with contextlib.suppress(ValueError):
        if move := board.parse_san(plain_san(text).strip().rstrip("!?")):
            return move
    raise OneplyError(f"{text[:20]!r} is not one legal move in {board.fen()}. Write it as Nf3 or g1f3.")


def _names_a_file(text: str) -> bool:
    return os.path.isfile(os.path.expanduser(text)) or content_suffix(text) == ".pgn"


def read_game(text: str, number: int = 1) -> tuple[chess.Board, RawGame]:
    """The final position and the game, from a PGN file, PGN text or a list of moves. A null move ends the game."""
    require_positive(game=number)
    if _names_a_file(text) or text.lstrip().startswith("["):
        lines = read_pgn_lines(text) if _names_a_file(text) else f"{text}\n".splitlines(keepends=True)
        if not (game := next(itertools.islice(split_games(lines), number - 1, None), None)):
            raise OneplyError(f"There is no game {number} in {text[:200]}. Is it PGN?")
    elif not text.strip():
        raise OneplyError("The position is empty. Give a FEN, moves such as 'e4 e5', a PGN file or startpos.")
    else:
        game = RawGame({}, re.sub(r"^\s*startpos(\s+moves)?|,", " ", text))
    return _played(game, text), game


def _played(game: RawGame, text: str) -> chess.Board:
    try:
        played = replay(game, lambda _: None, until_null_move=True)
    except UnusableGameError as error:
        raise OneplyError(
            f"Cannot play through {text[:200]!r}: {error.detail}. Give a FEN, moves such as 'e4 e5', or a PGN file."
        ) from None
    if played.plies_left_out:
        log.warning("The game has a null move at move %d, and is read up to there.", played.final.fullmove_number)
    return played.final
