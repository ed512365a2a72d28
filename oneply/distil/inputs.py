"""Reading on through the inputs, from where earlier rounds stopped."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec

from oneply.core.errors import log
from oneply.data_gen.job import Filters, Source
from oneply.data_gen.sources import read_entries
from oneply.datasets.entries import Entry
from oneply.storage.files import file_name, open_binary

_FILES_AT_ONCE = 16
_HASHED_BYTES = 1 << 16


class Bookmark(msgspec.Struct):
    name: str
    entries: int = 0  # Games, puzzles or lines, in this pass.
    passes: int = 0


Bookmarks = dict[str, Bookmark]  # By a hash of the file's start, which is the same wherever the file is kept.


def _key(source: Source) -> str:
    with open_binary(source.location) as file:
        return hashlib.sha256(file.read(_HASHED_BYTES)).hexdigest()[:16]


class Reader:
    """Takes from its files in turn, and moves their `bookmarks`. When all are finished it starts another pass."""

    def __init__(self, sources: Sequence[Source], bookmarks: Bookmarks, skipped: Counter[str]) -> None:
        self._sources: dict[str, Source] = {}
        for source in sources:
            if twin := self._sources.get(key := _key(source)):
                twin, source = sorted((twin, source), key=lambda each: each.size or 0)
                log.warning("Passing over %s, which starts exactly as %s does.", twin.location, source.location)
            self._sources[key] = source
        self._marks = {
            key: bookmarks.setdefault(key, Bookmark(file_name(source.location)))
            for key, source in self._sources.items()
        }
        self._skipped = skipped

    def __iter__(self) -> Iterator[tuple[Entry, int]]:
        """Each entry, with the number of passes that its file has had. Ends only if the files hold nothing."""
        marks, empty = self._marks, set[str]()
        while left := [key for key in marks if key not in empty]:
            fewest = min(marks[key].passes for key in left)
            due = [key for key in left if marks[key].passes == fewest][:_FILES_AT_ONCE]
            for turn in itertools.zip_longest(*(self._rest_of(key, empty) for key in due)):
                yield from ((entry, fewest) for entry in turn if entry is not None)

    def passes(self, count: int) -> Iterator[tuple[Entry, int]]:
        return itertools.takewhile(lambda each: each[1] < count, self)

    def _rest_of(self, key: str, empty: set[str]) -> Iterator[Entry]:
        mark, skipped = self._marks[key], Counter[str]()
        entries = read_entries(self._sources[key], Filters(), skipped)
        for _ in itertools.islice(entries, mark.entries):
            skipped.clear()  # An earlier round counted them.
        for entry in entries:
            mark.entries += 1
            self._count(skipped)
            yield entry
        self._count(skipped)
        if not mark.entries:
            empty.add(key)
        mark.entries, mark.passes = 0, mark.passes + 1

    def _count(self, skipped: Counter[str]) -> None:
        self._skipped.update(skipped)
        skipped.clear()
