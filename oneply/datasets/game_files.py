"""The games in the files, folders and patterns that a user names."""

from collections import Counter
from collections.abc import Iterator

from oneply.board.pgn import RawGame
from oneply.core.errors import OneplyError
from oneply.core.wording import list_reasons
from oneply.datasets.entries import files_holding
from oneply.datasets.forms import PGN, usable_files
from oneply.storage.files import absolute, expand_month
from oneply.storage.places import Location, Locations, files_matching, names_of
from oneply.storage.web import is_url


def read_games(inputs: Locations, spellings: dict[str, str] | None = None) -> Iterator[RawGame]:
    if not (names := names_of(inputs)):
        raise OneplyError("No games were given. Name a PGN file, or a folder of them.")
    for file in dict.fromkeys([file for name in names for file in _files(name)]):
        yield from games_in(file, spellings)


def games_in(file: Location, spellings: dict[str, str] | None = None) -> Iterator[RawGame]:
    for each in files_holding(str(file), PGN):
        yield from each.games(spellings)


def _files(name: str) -> list[str]:
    if is_url(name := expand_month(name)):
        return [name]
    files = list(files_matching(name))
    if files != [absolute(name)]:  # A file that is named itself may have any suffix.
        files = usable_files(files, name, unwanted=(".fen", ".epd", ".bag", ".bin"))
    if not files:
        raise OneplyError(f"Found no PGN file at {name}. Check the path.")
    return files


def no_usable_games(skipped: Counter[str], remedy: str = "Is it PGN?") -> OneplyError:
    return OneplyError(f"Found no usable game ({list_reasons(skipped)}). {remedy}")
