"""Positions, moves and games as a user types or names them."""

import contextlib
import io
import itertools
import os
import re
from collections.abc import Iterator

import chess

from oneply.board.fen import split_position
from oneply.board.pgn import RawGame, UnusableGameError, plain_san, replay, split_games
from oneply.board.pgn_tokens import COMMENT
from oneply.core.errors import OneplyError, log, require_positive
from oneply.datasets.forms import SUFFIXES
from oneply.datasets.game_files import games_in
from oneply.storage.files import content_suffix
from oneply.storage.places import Location

_EPD_OPERATION = re.compile(r"([a-z]{2,}|[cvD]\d)(\s|$)")
_LICHESS_LINK = re.compile(r"\s*https://lichess\.org/(?:analysis|editor)/(?:standard/|fromPosition/)?([^?#]+)")
_TAG_LINE = re.compile(r"\A[\s\ufeff]*\[|^\[\w", re.MULTILINE)
_NOT_IN_A_LIST = re.compile(rf"(?P<comment>{COMMENT.pattern})|^\s*startpos(\s+moves)?|,")


def read_position(position: Location | chess.Board, game: int = 1) -> chess.Board:
    """From a board, or from whatever `read_game` takes."""
    return position.copy() if isinstance(position, chess.Board) else read_game(str(position), game)[0]


def read_move(board: chess.Board, text: str) -> chess.Move:
    """One legal move, in SAN or UCI."""
    with contextlib.suppress(ValueError):
        if move := board.parse_san(plain_san(text).strip().rstrip("!?")):
            return move
    raise OneplyError(f"{text[:20]!r} is not one legal move in {board.fen()}. Write it as Nf3 or g1f3.")


def _names_a_file(text: str) -> bool:
    return os.path.isfile(os.path.expanduser(text)) or content_suffix(text) in SUFFIXES


def read_game(text: str, number: int = 1, spellings: dict[str, str] | None = None) -> tuple[chess.Board, RawGame]:
    """The final position and the game, from a PGN file or whatever `typed_games` takes. A null move ends the game."""
    require_positive(game=number)
    games = games_in(text, spellings) if _names_a_file(text) else typed_games(text, spellings)
    if not (game := next(itertools.islice(games, number - 1, None), None)):
        raise OneplyError(f"There is no game {number} in {text[:200]}. Is it PGN?")
    return _played(game, text), game


def typed_games(text: str, spellings: dict[str, str] | None = None) -> Iterator[RawGame]:
    """From PGN, a list of moves, a FEN that moves may follow, or a link to Lichess's board. It opens no file."""
    text = link[1] if (link := _LICHESS_LINK.match(text)) else text
    if not text.strip():
        raise OneplyError("The position is empty. Give a FEN, moves such as 'e4 e5', a PGN file or startpos.")
    if re.match(r'\s*"?\w+/\w', text):
        fen, _, listed = text.partition(" moves ")
        board, rest = split_position(fen)
        yield RawGame({"fen": board.fen()}, listed if _EPD_OPERATION.match(rest) else f"{rest} {listed}")
    elif _TAG_LINE.search(text):
        yield from split_games(io.StringIO(f"{text}\n", newline=None), spellings)
    else:
        yield RawGame({}, _NOT_IN_A_LIST.sub(lambda match: match["comment"] or " ", text))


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
