"""Where the page's games come from: pasted text, a file's bytes, or an account on Lichess."""

import itertools
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from oneply.board.pgn import RawGame
from oneply.board_app.games import opened
from oneply.board_app.positions import Visit
from oneply.core.errors import OneplyError
from oneply.datasets.entries import InputFile, files_holding
from oneply.datasets.forms import PGN
from oneply.datasets.game_files import games_in
from oneply.eval.position_text import typed_games
from oneply.human.fetch import fetch_games

MOST_GAMES, MOST_CHARACTERS, LICHESS_GAMES = 500, 2_000_000, 50
_SUFFIXES = re.compile(r"(\.\w{1,8}){0,2}$", re.ASCII)


class Pasted(msgspec.Struct):
    text: str


class Upload(msgspec.Struct):
    name: Annotated[str, Meta(max_length=1000)]
    content: bytes


class Account(msgspec.Struct):
    name: str


def read(pasted: Pasted, _: Visit) -> dict[str, object]:
    spellings: dict[str, str] = {}
    return _collection(typed_games(pasted.text, spellings), spellings, pasted.text)


def read_file(upload: Upload, _: Visit) -> dict[str, object]:
    """In any form that the commands read. Only the suffix of its name is used."""
    spellings: dict[str, str] = {}
    suffixes = _SUFFIXES.search(upload.name)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"file{suffixes[0] if suffixes else ''}")
        path.write_bytes(upload.content)
        try:
            files = files_holding(str(path), PGN, "positions")
            return _collection((game for file in files for game in _games_of(file, spellings)), spellings)
        except OneplyError as error:
            raise OneplyError(str(error).replace(str(path), upload.name)) from None
        except EOFError:
            raise OneplyError(f"{upload.name} is cut off. Fetch it again.") from None


def lichess(account: Account, _: Visit) -> dict[str, object]:
    spellings: dict[str, str] = {}
    with tempfile.TemporaryDirectory() as folder:
        fetch_games(account.name.strip(), path := Path(folder, "games.pgn"), max_games=LICHESS_GAMES)
        return _collection(games_in(path, spellings), spellings)


def _games_of(file: InputFile, spellings: dict[str, str]) -> Iterable[RawGame]:
    if file.form.holds == "positions":
        return (next(typed_games(text)) for _, text in file.numbered_positions())
    if file.form != PGN:
        return file.games(spellings)
    kept, size = [], 0
    for line in file.lines():
        kept.append(line)
        size += len(line)
        _require_room(0, size)
    return typed_games("".join(kept), spellings)  # A text file may hold whatever can be pasted.


def _collection(raws: Iterable[RawGame], spellings: dict[str, str], typed: str = "") -> dict[str, object]:
    """Every game as PGN, to be read when it is opened; and the first one, read."""
    games, size, first = [], 0, None
    for raw in itertools.islice(raws, MOST_GAMES + 1):
        first = first or raw
        tags = {name.title(): raw.tags.get(name, "?") for name in ("white", "black", "date")} | {"Result": raw.result}
        games.append({"tags": tags, "pgn": (pgn := _as_pgn(raw, spellings))})
        _require_room(len(games), size := size + len(pgn))
    if not first or (len(games) == 1 and _is_nothing(first) and "startpos" not in typed):
        raise OneplyError("There is no game or position in that. Give a FEN, moves such as e4 e5, or PGN.")
    return {"games": games} | opened(first, spellings)


def _is_nothing(raw: RawGame) -> bool:
    return not raw.tags and not re.search("[A-Za-z]", raw.movetext)


def _require_room(games: int, characters: int) -> None:
    if games > MOST_GAMES or characters > MOST_CHARACTERS:
        limit = f"{MOST_GAMES} games or {MOST_CHARACTERS // 10**6} MB"
        raise OneplyError(f"The page takes up to {limit} at once. For more, use oneply review.")


def _as_pgn(raw: RawGame, spellings: dict[str, str]) -> str:
    def quoted(value: str) -> str:
        return " ".join(value.splitlines()).replace("\\", "\\\\").replace('"', '\\"')

    tags = raw.tags | {"result": raw.result}
    lines = [f'[{spellings.get(name, name.title())} "{quoted(value)}"]\n' for name, value in tags.items()]
    ending = "" if raw.movetext.rstrip().endswith(raw.result) else f"\n{raw.result}"
    return f"{''.join(lines)}\n{raw.movetext}{ending}\n\n"
