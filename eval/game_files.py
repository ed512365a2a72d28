"""The games in the files, folders and patterns that a user names."""

import glob
import os
from collections import Counter
from collections.abc import Iterator, Sequence

from oneply.core.errors import OneplyError, log
from oneply.core.files import Location, content_suffix, expand_month, read_lines
from oneply.core.pgn import RawGame, split_games


def read_games(inputs: Sequence[Location] | Location) -> Iterator[RawGame]:
    names = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    if not names:
        raise OneplyError("No games were given. Name a PGN file, or a folder of them.")
    for file in dict.fromkeys([file for name in names for file in _files(str(name))]):
        yield from split_games(read_lines(file))


def _files(name: str) -> list[str]:
    if "://" in (name := expand_month(name)):
        return [name]
    if os.path.isfile(name := os.path.expanduser(name)):
        return [os.path.abspath(name)]
    pattern = f"{glob.escape(name)}/**" if os.path.isdir(name) else name
    files = sorted(os.path.abspath(path) for path in glob.glob(pattern, recursive=True) if os.path.isfile(path))
    if not (found := [path for path in files if content_suffix(path) == ".pgn"]):
        raise OneplyError(f"Found no PGN file at {name}. Check the path.")
    if len(found) < len(files):
        log.warning("Passing over %d files of other kinds in %s.", len(files) - len(found), name)
    return found


def no_usable_games(skipped: Counter[str], remedy: str = "Is it PGN?") -> OneplyError:
    reasons = ", ".join(f"{reason}: {count:,}" for reason, count in skipped.items())
    return OneplyError(f"Found no usable game ({reasons or 'none at all'}). {remedy}")
