"""Games as chess.com's monthly archives and Lichess's exports have them in JSON."""

import datetime
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import IO, Annotated

import msgspec
from msgspec import Meta

from oneply.board.pgn import RawGame, games_of_text
from oneply.board.pgn_tokens import MAX_GAME_CHARACTERS, too_long
from oneply.board.raw_game import BAD_RECORD
from oneply.core.errors import OneplyError

_LARGEST_DOCUMENT = 256 << 20
_MOST_VALUES = 5_000_000  # Each takes up to a hundred bytes of memory, from as few as two of the file.
_SPACE = re.compile(r"\s*")
_DRAWS = ("draw", "stalemate", "outoftime", "timeout", "insufficientMaterialClaim")  # If there is no winner.
_VARIANTS = {"standard": None, "fromposition": "From Position"}
_FORFEITS = {"outoftime": "Time forfeit", "timeout": "Time forfeit", "cheat": "Rules infraction"}


class _User(msgspec.Struct):
    name: str | None = None
    title: str | None = None


class _Side(msgspec.Struct, rename="camel"):
    user: _User = msgspec.field(default_factory=_User)
    rating: int | None = None
    ai_level: int | None = None


class _Clock(msgspec.Struct):
    initial: int
    increment: int


class _Game(msgspec.Struct, rename="camel"):
    """chess.com gives `pgn` and `rules`. The rest are Lichess's, which gives `pgn` only if asked."""

    pgn: str | None = None
    rules: str = "chess"
    id: str = ""
    moves: str | None = None
    variant: str = "standard"
    initial_fen: str | None = None
    players: dict[str, _Side] = {}
    winner: str | None = None
    status: str = ""
    speed: str = ""
    created_at: Annotated[int, Meta(ge=0, le=10**14)] | None = None  # In milliseconds.
    clock: _Clock | None = None
    clocks: list[int] = []  # In hundredths of a second.


def games_of_document(file: IO[bytes], where: str, spellings: dict[str, str]) -> Iterator[RawGame]:
    """From an archive, a list of games, or several of those in a row."""
    content = file.read(_LARGEST_DOCUMENT + 1)
    if len(content) > _LARGEST_DOCUMENT or sum(map(content.count, b",[{")) > _MOST_VALUES:
        raise OneplyError(
            f"{where} has over {_LARGEST_DOCUMENT >> 20} MB or {_MOST_VALUES:,} values. "
            "Give one game a line, in an .ndjson file."
        )
    text, end = content.decode("utf-8-sig", "replace"), 0
    while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        try:
            document, end = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise OneplyError(f"{where} is cut off or is not JSON ({error}). Fetch it again.") from None
        yield from _games(document, spellings)


def games_of_lines(lines: Iterable[str], spellings: dict[str, str]) -> Iterator[RawGame]:
    try:
        for line in filter(str.strip, lines):
            try:
                yield from _games(json.loads(line), spellings)
            except (ValueError, RecursionError):
                yield RawGame(BAD_RECORD, "") if line.endswith("\n") else RawGame({}, "", cut_off=True)
    except EOFError:
        yield RawGame({}, "", cut_off=True)


def _games(document: object, spellings: dict[str, str]) -> Iterator[RawGame]:
    listed = document.get("games", [document]) if isinstance(document, dict) else document
    for record in listed if isinstance(listed, list) else [listed]:
        try:
            yield from _games_of_record(msgspec.convert(record, _Game, strict=False), spellings)
        except (msgspec.ValidationError, UnicodeError):
            yield RawGame(BAD_RECORD, "")


def _games_of_record(game: _Game, spellings: dict[str, str]) -> list[RawGame]:
    if len(game.pgn or game.moves or "") > MAX_GAME_CHARACTERS:
        raise too_long()
    if game.rules.strip().lower() != "chess":
        return [RawGame({"variant": game.rules}, "")]
    if game.pgn:
        return games_of_text(game.pgn, spellings)
    tags = {name: str(value) for name, value in _tags(game).items() if value}
    spellings |= {name.lower(): name for name in tags}
    return [RawGame({name.lower(): value for name, value in tags.items()}, f"{_movetext(game)} {tags['Result']}")]


def _tags(game: _Game) -> dict[str, object]:
    """Those of Lichess's own PGN that oneply reads."""
    tags: dict[str, object] = {"Site": game.id and f"https://lichess.org/{game.id}"}
    if game.created_at:
        started = datetime.datetime.fromtimestamp(game.created_at / 1000, datetime.UTC)
        tags |= {"Date": f"{started:%Y.%m.%d}", "UTCDate": f"{started:%Y.%m.%d}", "UTCTime": f"{started:%H:%M:%S}"}
    for colour in ("White", "Black"):
        side = game.players.get(colour.lower(), _Side())
        name = f"lichess AI level {side.ai_level}" if side.ai_level else side.user.name
        tags |= {colour: name, f"{colour}Elo": side.rating, f"{colour}Title": side.user.title}
    without_clock = "-" if game.speed == "correspondence" else None
    return tags | {
        "Result": {"white": "1-0", "black": "0-1"}.get(game.winner or "", "1/2-1/2" if game.status in _DRAWS else "*"),
        "Variant": _VARIANTS.get(game.variant.strip().lower(), game.variant),
        "FEN": game.initial_fen,
        "TimeControl": f"{game.clock.initial}+{game.clock.increment}" if game.clock else without_clock,
        "Termination": _FORFEITS.get(game.status),
    }


def _movetext(game: _Game) -> str:
    moves = (game.moves or "").split()
    seconds = ((hundredths + 50) // 100 for hundredths in game.clocks[: len(moves)])
    clocks = (f" {{[%clk {each // 3600}:{each // 60 % 60:02}:{each % 60:02}]}}" for each in seconds)
    return " ".join(move + clock for move, clock in itertools.zip_longest(moves, clocks, fillvalue=""))
