"""Cutting a piece of the input into chunks, without parsing a move."""

import gzip
import itertools
import zlib
from collections import Counter
from collections.abc import Iterator

import msgspec

from oneply.data_gen.folder import WORK, Folder
from oneply.data_gen.job import Job, Source
from oneply.data_gen.pieces import Piece, read_piece
from oneply.data_gen.selection.mix import Origin
from oneply.data_gen.sources import open_bag
from oneply.datasets.entries import Entry
from oneply.datasets.label_rows import LabelRow
from oneply.datasets.shards import DamagedShardError

CHUNKS = f"{WORK}/chunks"
MAX_CHUNK_GAMES = 10_000
BAG_CHUNK_RECORDS = 2_000_000
_ROWS_A_GAME = 10
_FIRST_CHUNK_GAMES = 250
_CHUNKS_OF_EACH_SIZE = 8


class Chunk(msgspec.Struct):
    """Games and positions, or else a range of a `.bag` file's records, or else rows of a table of labels."""

    entries: list[Entry] = []
    bag: tuple[Source, int, int] | None = None
    rows: list[LabelRow] = []
    origin: Origin | None = None  # Of the entries, in a job that chooses its positions.


class Cut(msgspec.Struct):
    """How far a piece has been cut."""

    chunks: int = 0
    entries: int = 0
    skipped: dict[str, int] = {}
    exhausted: bool = False
    prefix: str = ""  # Of its chunks' names. Only the first piece has none.

    def names(self) -> list[str]:
        return [self.name(index) for index in range(self.chunks)]

    def name(self, index: int) -> str:
        return f"{CHUNKS}/{self.prefix}{index}"


def store_chunk(folder: Folder, name: str, chunk: Chunk) -> None:
    folder.write(name, gzip.compress(msgspec.msgpack.encode(chunk), compresslevel=1))


def load_chunk(folder: Folder, name: str) -> Chunk:
    try:
        return msgspec.msgpack.decode(gzip.decompress(folder.read(name)), type=Chunk)
    except (gzip.BadGzipFile, zlib.error, EOFError, msgspec.DecodeError) as error:
        raise DamagedShardError(name, error) from None


class Cutter:
    """Cuts on demand, so that a stream is read only as far as it is needed. It keeps `cut` up to date."""

    def __init__(self, job: Job, folder: Folder, piece: Piece, cut: Cut) -> None:
        self._job, self._folder, self.cut = job, folder, cut
        self._skipped: Counter[str] = Counter()
        self._entries = itertools.islice(read_piece(job, piece, self._skipped), cut.entries, None)

    def add_chunks(self, wanted: int | None) -> Iterator[int]:
        """Of `wanted` more entries in all, or of all that are left. Yields each one's size."""
        before = self.cut.entries
        for chunk in self._of_bags() if self._job.sources[0].kind == "bag" else self._of_entries(wanted):
            store_chunk(self._folder, self.cut.name(self.cut.chunks), chunk)
            self.cut.chunks += 1
            self.cut.entries += (size := len(chunk.entries or chunk.rows))
            yield size
        self.cut.exhausted = self.cut.entries - before != wanted
        self.cut.skipped = dict(+self._skipped)

    def _of_entries(self, wanted: int | None) -> Iterator[Chunk]:
        entries, are_rows = itertools.islice(self._entries, wanted), self._job.brings_labels
        while batch := list(itertools.islice(entries, self._next_size() * (_ROWS_A_GAME if are_rows else 1))):
            yield Chunk(rows=batch) if are_rows else Chunk(batch)

    def _next_size(self) -> int:
        # Small at first, so that a small input spreads over workers too; then large, for few files.
        growing = _FIRST_CHUNK_GAMES << self.cut.chunks // _CHUNKS_OF_EACH_SIZE
        return MAX_CHUNK_GAMES if self.cut.prefix else min(growing, MAX_CHUNK_GAMES)

    def _of_bags(self) -> Iterator[Chunk]:
        for source in self._job.sources:
            records = len(open_bag(source))
            for start in range(0, records, BAG_CHUNK_RECORDS):
                yield Chunk(bag=(source, start, min(start + BAG_CHUNK_RECORDS, records)))
