"""A tournament's PGN file, which is also all the state that resuming needs."""

import contextlib
import datetime
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Self

import chess
import msgspec

from oneply.board.pgn import RawGame, format_game, parse_game, whole_games
from oneply.core.errors import OneplyError
from oneply.eval.elo import game_identity
from oneply.storage.claims import claim_file
from oneply.storage.files import appendable, require_new
from oneply.storage.places import Location

_FORMAT_VERSION = 1
_EVENT = "oneply tournament"
_START = f'[Event "{_EVENT}"]'.encode()

GameKey = tuple[str, str, str]  # Round, White, Black


class TournamentFile:
    """Appends games, after dropping one that a kill cut short. `settings` identifies the tournament."""

    @classmethod
    @contextlib.contextmanager
    def claimed(cls, location: Location, settings: object) -> Iterator[Self]:
        if not (path := appendable(location, "--pgn")).exists():
            require_new(path)
        with claim_file(path) as file:
            yield cls(file, path, settings)

    def __init__(self, file: IO[bytes], path: Path, settings: object) -> None:
        self._file = file
        self._settings = f"{_FORMAT_VERSION}:{hashlib.sha256(msgspec.json.encode(settings)).hexdigest()[:16]}"
        self.finished: dict[GameKey, str] = {}  # Each game's result.
        self.repeats: set[GameKey] = set()  # Those of them that only repeated an earlier one.
        self._identities: set[bytes | None] = set()
        for game in self._recover(path):
            self._note(game)

    def _recover(self, path: Path) -> list[RawGame]:
        self._file.seek(0)
        if not _START.startswith(start := self._file.read(len(_START))):
            raise OneplyError(f"{path} already holds something else. Choose another file for --pgn.")
        texts, rest = whole_games(start + self._file.read())
        games = list(map(parse_game, texts))
        if any(game.tags.get("oneplysettings") != self._settings for game in games):
            raise OneplyError(
                f"{path} holds games with other players, weights, openings, seed, adjudication or format.\n"
                "Repeat the first command to continue it, or choose another file for --pgn."
            )
        if not _START.startswith(rest[: len(_START)]) or rest.count(_START) > 1:
            raise OneplyError(f"{path} was edited after it was written. Choose another file for --pgn.")
        self._file.truncate(sum(map(len, texts)))
        return games

    def _note(self, game: RawGame) -> bool:
        """Whether it is new."""
        key, identity = (game.tags["round"], game.tags["white"], game.tags["black"]), game_identity(game)
        self.finished[key] = game.result
        if identity in self._identities:
            self.repeats.add(key)
        self._identities.add(identity)
        return key not in self.repeats

    def append(self, final: chess.Board, tags: dict[str, str], *, even_if_repeated: bool) -> None:
        own = {"Event": _EVENT, "Date": f"{datetime.date.today():%Y.%m.%d}", "OneplySettings": self._settings}
        text = format_game(final, own | tags).encode()
        if self._note(parse_game(text)) or even_if_repeated:
            self._file.write(text)
            self._file.flush()
