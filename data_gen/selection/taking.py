"""Cutting as many chunks as the quotas need, from every file alike, and from where an earlier job stopped."""

import contextlib
import hashlib
import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec

from oneply.board.pgn import UnusableGameError
from oneply.core.errors import log
from oneply.core.progress import progress
from oneply.data_gen.chunks import CHUNKS, MAX_CHUNK_GAMES, Chunk, store_chunk
from oneply.data_gen.folder import WORK, Folder
from oneply.data_gen.job import Job, Source
from oneply.data_gen.selection.mix import Origin, by_origin, quotas
from oneply.data_gen.sources import read_entries
from oneply.datasets.dataset import Bookmark, Bookmarks
from oneply.datasets.entries import Entry
from oneply.datasets.entry_positions import entry_positions
from oneply.storage.files import file_name, first_bytes

FILES_AT_ONCE = 16
_STATE = f"{WORK}/taken.json"
_HASHED_BYTES = 1 << 16
_REPLAYED_A_CHUNK = 32  # To estimate its positions. The workers replay it all.
_USUAL_POSITIONS = 70  # Of an entry, until some of its file have been replayed.


class _Length(msgspec.Struct):
    """Of a file's entries, by a sample."""

    positions: int = _USUAL_POSITIONS
    entries: int = 1


class Taken(msgspec.Struct):
    """It decides the next chunk, so an interruption changes nothing."""

    read: Bookmarks
    chunks: list[tuple[str, Origin]] = []
    expected: dict[Origin, float] = {}  # Positions.
    lengths: dict[str, _Length] = {}
    skipped: dict[str, int] = {}

    def names(self, origin: Origin | None = None) -> list[str]:
        return [name for name, each in self.chunks if origin in (None, each)]


def take_entries(job: Job, folder: Folder) -> Taken:
    taker, wanted = _Taker(job, folder), quotas(job)
    for origin, sources in by_origin(job.sources).items():
        taker.take(origin, _by_key(sources), wanted[origin])
    return taker.taken


def _by_key(sources: Sequence[Source]) -> dict[str, Source]:
    files: dict[str, Source] = {}
    for source in sources:
        key = hashlib.sha256(first_bytes(source.location, _HASHED_BYTES)).hexdigest()[:16]
        if key in files:
            shorter, source = sorted((files[key], source), key=lambda each: each.size or 0)
            log.warning("Passing over %s, which starts exactly as %s does.", shorter.location, source.location)
        files[key] = source
    return files


class _Taker:
    def __init__(self, job: Job, folder: Folder) -> None:
        self._job, self._folder = job, folder
        self._open: dict[str, Iterator[Entry]] = {}
        self._skipped = Counter[str]()  # Since the last chunk.
        self.taken = self._stored() or Taken(dict(job.start))

    def _stored(self) -> Taken | None:
        """None also if it is damaged, or if a damaged chunk was removed. The same chunks are then cut again."""
        if not self._folder.exists(_STATE):
            return None
        try:
            taken = msgspec.json.decode(self._folder.read(_STATE), type=Taken)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None
        return taken if self._folder.names(CHUNKS).issuperset(taken.names()) else None

    def take(self, origin: Origin, files: dict[str, Source], quota: int) -> None:
        """Until the quota is met, or the files have been read once round."""
        read, expected = self.taken.read, self.taken.expected
        for key, source in files.items():
            read.setdefault(key, Bookmark(file_name(source.location)))
        a_file = quota / min(len(files), FILES_AT_ONCE)
        with progress(f"Reading {origin}, position", quota, done=expected.setdefault(origin, 0)) as bar:
            while expected[origin] < quota and (due := self._next_file(files)):
                self._add_chunk(origin, due, files[due], min(quota - expected[origin], a_file))
                self._folder.write(_STATE, msgspec.json.encode(self.taken))
                bar.update(expected[origin])
        self._open.clear()

    def _next_file(self, files: dict[str, Source]) -> str | None:
        """Of the first few that have had the fewest passes, the one that has been read least."""
        read = self.taken.read
        left = [key for key in files if self._entries_left(key)]
        fewest = min((read[key].passes for key in left), default=None)
        due = [key for key in left if read[key].passes == fewest][:FILES_AT_ONCE]
        return min(due, key=lambda key: read[key].entries, default=None)

    def _entries_left(self, key: str) -> float:
        """A job that starts in the middle of a file goes on from its beginning, up to where it started."""
        mark = self.taken.read[key]
        start = self._job.start.get(key, Bookmark(mark.name))
        if mark.passes == start.passes:
            return math.inf
        return start.entries - mark.entries if mark.passes == start.passes + 1 else 0

    def _add_chunk(self, origin: Origin, key: str, source: Source, positions: float) -> None:
        taken = self.taken
        mark, length = taken.read[key], taken.lengths.setdefault(key, _Length())
        wanted = math.ceil(positions * length.entries / length.positions)
        size = int(min(wanted, MAX_CHUNK_GAMES, self._entries_left(key)))
        entries = list(itertools.islice(self._rest_of(key, source), size))

        taken.skipped = dict(Counter(taken.skipped) + self._skipped)
        self._skipped.clear()
        if len(entries) == size:
            taken.read[key] = Bookmark(mark.name, mark.entries + size, mark.passes)
        else:
            taken.read[key] = Bookmark(mark.name, 0, mark.passes + 1)
            del self._open[key]
        if not entries:
            return

        sample = entries[:: math.ceil(len(entries) / _REPLAYED_A_CHUNK)]
        found = self._count_positions(sample)
        taken.expected[origin] += found / len(sample) * len(entries)
        taken.lengths[key] = _Length(length.positions + found, length.entries + len(sample))
        name = f"{CHUNKS}/{len(taken.chunks)}"
        store_chunk(self._folder, name, Chunk(entries, origin=origin))
        taken.chunks.append((name, origin))

    def _rest_of(self, key: str, source: Source) -> Iterator[Entry]:
        if key not in self._open:
            self._open[key] = read_entries(source, self._job.filters, self._skipped)
            for _ in itertools.islice(self._open[key], self.taken.read[key].entries):
                self._skipped.clear()  # They were counted when they were first read.
        return self._open[key]

    def _count_positions(self, entries: Sequence[Entry]) -> int:
        count = 0
        for entry in entries:
            with contextlib.suppress(UnusableGameError):
                count += len(entry_positions(entry, sharp=self._job.sharp).snapshots)
        return count
