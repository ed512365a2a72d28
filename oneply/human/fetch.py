"""Downloading one account's games, within Lichess's limits: one request at a time, and a minute's rest when told."""

import contextlib
import datetime
import itertools
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import requests

from oneply.board.pgn import RawGame, Speed, parse_game, whole_games
from oneply.core.errors import OneplyError, log, require_positive
from oneply.core.progress import Bar, progress
from oneply.storage import web
from oneply.storage.cache import cache_folder
from oneply.storage.claims import claim_file
from oneply.storage.files import appendable, require_new
from oneply.storage.places import Location

REST_SECONDS = 60.0
_API = "https://lichess.org"


def fetch_games(name: str, to: Location, *, max_games: int | None = None, speeds: Sequence[Speed] = ()) -> int:
    """Downloads a Lichess account's rated games, newest first. Calling it again continues.

    Args:
        name: The account.
        to: The PGN file. Until it is complete, its name ends in `.part`.
        max_games: Only the latest so many.
        speeds: Only these time controls, such as "blitz".

    Returns:
        The number of games.

    Example:
        oneply.fetch_games("ACCOUNT", "mine.pgn", max_games=2000)
    """
    require_positive(max_games=max_games)
    if not re.fullmatch(r"[A-Za-z0-9_-]{2,30}", name):
        raise OneplyError(f"{name!r} is not a Lichess name, which has 2 to 30 letters, digits, hyphens or underscores.")
    path = appendable(to, "--to")
    require_new(path)
    partial = Path(f"{path}.part")
    busy = "Another fetch is running, and Lichess allows one at a time. Wait for it."
    try:
        with claim_file(cache_folder() / "lichess.lock", busy), claim_file(partial) as file:
            count = _Download(name, file, max_games, speeds).run()
    finally:
        if partial.exists() and not partial.stat().st_size:
            partial.unlink()
    if not count:
        raise OneplyError(f"{name} has no rated games{' at those speeds' if speeds else ''}. Check the name.")
    require_new(path)  # One may have appeared meanwhile.
    partial.replace(path)
    return count


class _Download:
    def __init__(self, name: str, file: IO[bytes], max_games: int | None, speeds: Sequence[Speed]) -> None:
        self._name, self._file, self._max_games, self._speeds = name, file, max_games, speeds
        file.seek(0)
        games, cut_off = whole_games(file.read())
        if (
            cut_off.lstrip()[:1] not in b"["
            or len(games) > (max_games or len(games))
            or not all(self._is_wanted(parse_game(game)) for game in games)
        ):
            raise OneplyError(f"{file.name} was begun for other games. Repeat that command, or remove the file.")
        file.truncate(file.tell() - len(cut_off))
        self._seen, self._oldest = {game.strip() for game in games}, games[-1] if games else b""

    def _is_wanted(self, game: RawGame) -> bool:
        names = [game.tags.get(side, "").lower() for side in ("white", "black")]
        return self._name.lower() in names and (not self._speeds or game.speed in (*self._speeds, None))

    def run(self) -> int:
        with progress(f"Fetching {self._name}'s games", self._max_games, done=len(self._seen)) as bar:
            pauses = iter(web.RETRY_SECONDS)
            while not self._has_enough():
                before = len(self._seen)
                try:
                    self._request(bar)
                    break
                except requests.RequestException as error:
                    pauses = iter(web.RETRY_SECONDS) if len(self._seen) > before else pauses
                    self._wait(error, next(pauses, None))
        return len(self._seen)

    def _has_enough(self) -> bool:
        return self._max_games is not None and len(self._seen) >= self._max_games

    def _wait(self, error: requests.RequestException, pause: float | None) -> None:
        if pause is None:
            raise OneplyError(f"Cannot reach Lichess ({type(error).__name__}). Try again to continue.")
        if error.response is not None and error.response.status_code == requests.codes.too_many_requests:
            log.warning("Lichess asks for a rest. Waiting %g seconds.", pause := REST_SECONDS)
        time.sleep(pause)

    def _parameters(self) -> dict[str, str | int | None]:
        kinds = ",".join(self._speeds).replace("ultrabullet", "ultraBullet")
        parameters: dict[str, str | int | None] = {"rated": "true", "clocks": "true", "perfType": kinds or None}
        tags = parse_game(self._oldest).tags
        with contextlib.suppress(KeyError, ValueError):
            began = datetime.datetime.strptime(f"{tags['utcdate']} {tags['utctime']} Z", "%Y.%m.%d %H:%M:%S %z")
            parameters["until"] = 1000 * round(began.timestamp()) + 999  # Tags are cut to the second.
        return parameters | {"max": self._max_games}

    def _request(self, bar: Bar) -> None:
        url = f"{os.environ.get('ONEPLY_LICHESS_API_URL', _API)}/api/games/user/{self._name}"
        headers = {"Accept": "application/x-chess-pgn"}
        with web.get(url, self._parameters(), headers) as reply:
            if reply.status_code == requests.codes.not_found:
                raise OneplyError(f"Lichess has no account named {self._name}. Check the spelling.")
            reply.raise_for_status()
            rest = b""
            for chunk in itertools.chain(reply.iter_content(4096), [b"\n\n"]):
                games, rest = whole_games(rest + chunk)
                for game in games:
                    if game.strip() not in self._seen:
                        self._keep(game)
                        bar.advance()
                    if self._has_enough():
                        return
            if rest.strip():
                raise requests.ConnectionError

    def _keep(self, game: bytes) -> None:
        self._file.write(game)
        self._file.flush()
        self._seen.add(game.strip())
        self._oldest = game
