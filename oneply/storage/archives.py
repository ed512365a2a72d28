"""Zip archives of games or positions, as opening books and weekly collections come."""

import contextlib
import os
import zipfile
from collections import Counter
from collections.abc import Iterator
from typing import IO

from oneply.core.errors import OneplyError, log
from oneply.storage.places import open_stored
from oneply.storage.web import is_url


def is_zip(location: str) -> bool:
    return location.lower().endswith(".zip")


def members_suffix(location: str) -> str:
    with _opened(location) as archive:
        return _main_suffix(archive, location)


def open_members(location: str) -> Iterator[IO[bytes]]:
    """In turn, each file of the kind that makes up most of the archive."""
    with _opened(location) as archive:
        suffix = _main_suffix(archive, location)
        names = sorted(each.filename for each in _files(archive))
        if others := [name for name in names if _suffix(name) != suffix]:
            log.warning("Passing over %d files of other kinds in %s, such as %s.", len(others), location, others[0])
        for name in (name for name in names if _suffix(name) == suffix):
            with archive.open(name) as member:
                yield member


@contextlib.contextmanager
def _opened(location: str) -> Iterator[zipfile.ZipFile]:
    if is_url(location):
        raise OneplyError(f"A zip archive cannot be streamed, as its index comes last. Download {location} first.")
    try:
        with open_stored(location, stream=True) as file, zipfile.ZipFile(file) as archive:
            yield archive
    except (zipfile.BadZipFile, RuntimeError) as error:  # The second is for a password, or an unknown compression.
        raise OneplyError(f"Cannot unpack {location}: {error}. Fetch it again, or unpack it yourself.") from None


def _files(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    return [each for each in archive.infolist() if not each.is_dir() and not each.filename.startswith("__MACOSX/")]


def _suffix(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def _main_suffix(archive: zipfile.ZipFile, location: str) -> str:
    """A licence may well be larger than a small book."""
    sizes = Counter[str]()
    for each in _files(archive):
        sizes[_suffix(each.filename)] += each.file_size
    if not sizes:
        raise OneplyError(f"{location} is an empty archive. Fetch it again.")
    return max(sizes, key=lambda suffix: (suffix not in ("", ".txt", ".md", ".html", ".pdf"), sizes[suffix]))
