"""Stage 1, in the driver: cut the input into chunks, without parsing a move, so that workers can share one file."""

import gzip
import itertools
import zlib
from collections import Counter

import msgspec

from oneply.core.errors import log
from oneply.core.progress import progress
from oneply.data_gen.folder import WORK, Folder
from oneply.data_gen.job import Job, Source
from oneply.data_gen.sources import Entry, open_bag, read_entries
from oneply.datasets.shards import DamagedShardError

MAX_CHUNK_GAMES = 10_000
BAG_CHUNK_RECORDS = 2_000_000
_FIRST_CHUNK_GAMES = 250
_CHUNKS_OF_EACH_SIZE = 8
_STATE = f"{WORK}/reading.json"


class Chunk(msgspec.Struct):
    """Games and positions, or else a range of a `.bag` file's records."""

    entries: list[Entry] = []
    bag: tuple[Source, int, int] | None = None


class Reading(msgspec.Struct):
    """How far the input has been cut."""

    chunks: int = 0
    entries: int = 0
    skipped: dict[str, int] = {}
    exhausted: bool = False


def chunk_name(index: int) -> str:
    return f"{WORK}/chunks/{index}"


def has_begun(folder: Folder) -> bool:
    return folder.exists(_STATE) or bool(folder.names(f"{WORK}/chunks"))


def load_chunk(folder: Folder, index: int) -> Chunk:
    try:
        return msgspec.msgpack.decode(gzip.decompress(folder.read(chunk_name(index))), type=Chunk)
    except (gzip.BadGzipFile, zlib.error, EOFError, msgspec.DecodeError) as error:
        raise DamagedShardError(chunk_name(index), error) from None


class Cutter:
    """Cuts on demand, so that a stream is read only as far as it is needed."""

    def __init__(self, job: Job, folder: Folder) -> None:
        self._job, self._folder = job, folder
        try:
            self.reading = (
                msgspec.json.decode(folder.read(_STATE), type=Reading) if folder.exists(_STATE) else Reading()
            )
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            log.warning("%s is damaged (%s). Reading the input again.", folder.path(_STATE), error)
            self.reading = Reading()
        self._written = folder.names(f"{WORK}/chunks")
        if not self._written.issuperset(map(chunk_name, range(self.reading.chunks))):
            self.reading = Reading()  # A damaged chunk was removed. Cutting again gives the same boundaries.
        self._skipped: Counter[str] = Counter()
        entries = (entry for source in job.sources for entry in read_entries(source, job.filters, self._skipped))
        self._entries = itertools.islice(entries, self.reading.entries, None)

    def cut(self, wanted: int | None) -> None:
        """Adds chunks of `wanted` more entries in all, or of all that are left."""
        if self._job.regroups_bags:
            self._cut_bags()
        else:
            self._cut_entries(wanted)
        self._folder.write(_STATE, msgspec.json.encode(self.reading))

    def _cut_entries(self, wanted: int | None) -> None:
        entries, before = itertools.islice(self._entries, wanted), self.reading.entries
        with progress("Reading games", wanted) as bar:
            while batch := list(itertools.islice(entries, self._next_size())):
                self._add(Chunk(batch))
                self.reading.entries += len(batch)
                bar.advance(len(batch))
        self.reading.exhausted = self.reading.entries - before != wanted
        self.reading.skipped = dict(+self._skipped)

    def _next_size(self) -> int:
        # Small at first, so that a small input spreads over workers too; then large, for few files.
        return min(_FIRST_CHUNK_GAMES << self.reading.chunks // _CHUNKS_OF_EACH_SIZE, MAX_CHUNK_GAMES)

    def _cut_bags(self) -> None:
        for source in self._job.sources:
            records = len(open_bag(source))
            for start in range(0, records, BAG_CHUNK_RECORDS):
                self._add(Chunk(bag=(source, start, min(start + BAG_CHUNK_RECORDS, records))))
        self.reading.exhausted = True

    def _add(self, chunk: Chunk) -> None:
        if (name := chunk_name(self.reading.chunks)) not in self._written:
            self._folder.write(name, gzip.compress(msgspec.msgpack.encode(chunk), compresslevel=1))
        self.reading.chunks += 1
