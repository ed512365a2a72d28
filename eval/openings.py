"""The positions that tournament games start from."""

import itertools
from collections.abc import Iterator
from importlib import resources

import chess

from oneply.board.fen import parse_position
from oneply.board.pgn import RawGame, UnusableGameError, played_board, replay
from oneply.core.errors import OneplyError, log
from oneply.datasets.entries import files_holding
from oneply.datasets.forms import Form
from oneply.storage.places import Location

MAX_OPENINGS = 100_000


def load_openings(file: Location | None = None) -> list[chess.Board]:
    """Distinct, playable positions from a file of games or positions, in any form; by default our own 500."""
    if file is None:
        lines = (resources.files("oneply.eval") / "openings.txt").read_text().splitlines()
        return [played_board(RawGame({}, line)) for line in lines]
    openings: dict[str, chess.Board] = {}
    entries, unusable, shortened = _entries(str(file)), [], []
    try:
        for place, entry in itertools.islice(entries, MAX_OPENINGS):
            try:
                board, stopped_at_null_move = _position(entry)
                if board.is_game_over() or openings.setdefault(board.epd(), board) is not board:
                    raise UnusableGameError("finished or repeated")
                if stopped_at_null_move:
                    shortened.append(place)
            except (UnusableGameError, OneplyError) as reason:
                unusable.append(f"{place} ({reason})")
        if next(entries, None):
            log.warning("Using the first %d openings of %s.", MAX_OPENINGS, file)
    except EOFError:
        log.warning("%s is cut off. Its whole lines were read.", file)
    if not openings:
        cause = f": {unusable[0]}" if unusable else ""
        raise OneplyError(
            f"{file} holds no playable opening{cause}. Give PGN, EPD, a Polyglot book or Lichess's openings TSV."
        )
    if unusable:
        log.warning("Openings skipped in %s: %d, the first at %s.", file, len(unusable), unusable[0])
    if shortened:
        log.warning("Openings in %s that end at a null move: %d, the first at %s.", file, len(shortened), shortened[0])
    return list(openings.values())


def _position(entry: RawGame | str) -> tuple[chess.Board, bool]:
    """The entry's position, and whether a null move came before its end."""
    if isinstance(entry, str):
        return parse_position(entry), False
    played = replay(entry, lambda _: None, until_null_move=True)
    if not played.observed and "fen" not in entry.tags and not played.plies_left_out:
        raise UnusableGameError("no moves")
    return played.final, played.plies_left_out > 0


def _entries(location: str) -> Iterator[tuple[str, RawGame | str]]:
    for file in files_holding(location, Form("games", "csv"), "positions"):
        if file.form.holds == "games":
            yield from ((f"game {number}", game) for number, game in enumerate(file.games(), 1))
        else:
            yield from ((f"line {number}", text) for number, text in file.numbered_positions())
