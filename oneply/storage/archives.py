"""Zip archives, as opening books, weekly collections and Kaggle's tables come."""

import contextlib
import zipfile
from collections.abc import Iterator
from typing import IO, NamedTuple

from oneply.core.errors import OneplyError
from oneply.storage.places import open_stored
from oneply.storage.web import is_url


class Member(NamedTuple):
    archive: zipfile.ZipFile
    entry: zipfile.ZipInfo  # Two members may have one name.
    location: str  # As if the archive were a folder. It is for messages, and cannot be opened.

    def open(self) -> IO[bytes]:
        with _naming_faults(self.location):
            return self.archive.open(self.entry)


def is_zip(location: str) -> bool:
    return location.lower().endswith(".zip")


@contextlib.contextmanager
def open_archive(location: str) -> Iterator[list[Member]]:
    """Its files, sorted by name."""
    if is_url(location):
        raise OneplyError(f"A zip archive cannot be streamed, as its index comes last. Download {location} first.")
    with open_stored(location, stream=True) as file:
        with _naming_faults(location):
            archive = zipfile.ZipFile(file)
        entries = sorted(archive.infolist(), key=lambda entry: entry.filename)
        files = [entry for entry in entries if not entry.is_dir() and not entry.filename.startswith("__MACOSX/")]
        yield [Member(archive, entry, f"{location}/{entry.filename}") for entry in files]


@contextlib.contextmanager
def _naming_faults(location: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, RuntimeError) as error:  # The second is for a password, or an unknown compression.
        raise OneplyError(f"Cannot unpack {location}: {error}. Fetch it again, or unpack it yourself.") from None
