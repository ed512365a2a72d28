"""A tournament's PGN file, which is also all the state that resuming needs."""

import datetime
import hashlib
from pathlib import Path

import chess
import msgspec

from oneply.board.pgn import format_game, parse_game, whole_games
from oneply.core.errors import OneplyError
from oneply.storage.claims import lock
from oneply.storage.files import Location, appendable, require_new

_FORMAT_VERSION = 1
_EVENT = "oneply tournament"
_START = f'[Event "{_EVENT}"]'.encode()

GameKey = tuple[str, str, str]  # Round, White, Black


class TournamentFile:
    """Opens for appending, after dropping a game that a kill cut short. `settings` identifies the tournament."""

    def __init__(self, location: Location, settings: object) -> None:
        path = appendable(location, "--pgn")
        self._settings = f"{_FORMAT_VERSION}:{hashlib.sha256(msgspec.json.encode(settings)).hexdigest()[:16]}"
        if not path.exists():
            require_new(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("a+b")
        try:
            self.finished = self._recover(path)
        except BaseException:
            self._file.close()
            raise

    def _recover(self, path: Path) -> set[GameKey]:
        lock(self._file.fileno(), f"Another tournament is writing {path}. Wait for it, or choose another file.")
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
        return {(game.tags["round"], game.tags["white"], game.tags["black"]) for game in games}

    def append(self, final: chess.Board, tags: dict[str, str]) -> None:
        own = {"Event": _EVENT, "Date": f"{datetime.date.today():%Y.%m.%d}", "OneplySettings": self._settings}
        self._file.write(format_game(final, own | tags).encode())
        self._file.flush()

    def close(self) -> None:
        self._file.close()
