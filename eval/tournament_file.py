"""A tournament's PGN file, which is also all the state that resuming needs."""

import datetime
import fcntl
import re
from pathlib import Path

import chess

from oneply.core.errors import OneplyError
from oneply.core.files import Location, content_suffix
from oneply.core.pgn import format_game, split_games

_EVENT = "oneply tournament"
_START = f'[Event "{_EVENT}"]'.encode()
_GAME_END = re.compile(rb"(1-0|0-1|1/2-1/2)\n\n")

GameKey = tuple[str, str, str]  # Round, White, Black


class TournamentFile:
    """Opens for appending, after dropping a game that a kill cut short. `settings` identifies the tournament."""

    def __init__(self, location: Location, settings: str) -> None:
        path, self._settings = Path(location), settings
        if "://" in str(location) or content_suffix(path.name) != path.suffix.lower():
            raise OneplyError(f"Games are appended as they end, so --pgn must be a plain local file, not {location}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("a+b")
        try:
            self.finished = self._recover(path)
        except BaseException:
            self._file.close()
            raise

    def _recover(self, path: Path) -> set[GameKey]:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OneplyError(f"Another tournament is writing {path}. Wait for it, or choose another file.") from None
        self._file.seek(0)
        if not _START.startswith(start := self._file.read(len(_START))):
            raise OneplyError(f"{path} already holds something else. Choose another file for --pgn.")
        content = start + self._file.read()
        whole = max((match.end() for match in _GAME_END.finditer(content)), default=0)
        games = list(split_games(content[:whole].decode(errors="replace").splitlines(keepends=True)))
        rest = content[whole:]
        if any(game.tags.get("oneplysettings") != self._settings for game in games):
            raise OneplyError(
                f"{path} holds games with other players, weights, openings, seed or adjudication.\n"
                "Repeat the first command to continue it, or choose another file for --pgn."
            )
        if not _START.startswith(rest[: len(_START)]) or rest.count(_START) > 1:
            raise OneplyError(f"{path} was edited after it was written. Choose another file for --pgn.")
        self._file.truncate(whole)
        return {(game.tags["round"], game.tags["white"], game.tags["black"]) for game in games}

    def append(self, final: chess.Board, tags: dict[str, str]) -> None:
        own = {"Event": _EVENT, "Date": f"{datetime.date.today():%Y.%m.%d}", "OneplySettings": self._settings}
        self._file.write(format_game(final, own | tags).encode())
        self._file.flush()

    def close(self) -> None:
        self._file.close()
