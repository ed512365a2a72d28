"""A job's output folder, on a disk or in an object store. Every file in it appears whole or not at all.

An empty file counts as missing, because SeaweedFS keeps one if the writer is killed as its upload begins.
"""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import IO

from oneply.core.errors import OneplyError
from oneply.datasets.positions import Positions
from oneply.datasets.shards import BLOCK_POSITIONS, DamagedShardError, Shard, Summary, write_shard
from oneply.storage.places import at_once, files_directly_in, files_under, has_content, open_stored, remove, writing

WORK = "work"


class _EagerShard(Shard):
    """Asks a store for a run of blocks in one request. Its file keeps the answer, and serves each block from that."""

    def read(self, start: int, stop: int) -> Positions:
        with self._naming_damage():
            members, file = self._archive.infolist(), self._archive.fp  # The blocks in order, and then the summary.
            first, end = (
                min(index, len(members) - 1) for index in (start // BLOCK_POSITIONS, -(-stop // BLOCK_POSITIONS))
            )
            assert file
            file.seek(members[first].header_offset)
            file.read(max(members[end].header_offset - members[first].header_offset, 0))
        return super().read(start, stop)


@dataclasses.dataclass(frozen=True)
class Folder:
    root: str

    def path(self, name: str) -> str:
        return f"{self.root}/{name}"

    def exists(self, name: str) -> bool:
        return has_content(self.path(name))

    def names(self, subfolder: str = "") -> set[str]:
        return self._names_with_content(files_under(self.path(subfolder)))

    def top_level_names(self) -> set[str]:
        return self._names_with_content(files_directly_in(self.root))

    def _names_with_content(self, sizes: Mapping[str, int]) -> set[str]:
        return {path[len(self.root) + 1 :] for path, size in sizes.items() if size}

    def open(self, name: str) -> IO[bytes]:
        return open_stored(self.path(name))

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()

    def create(self, name: str) -> contextlib.AbstractContextManager[IO[bytes]]:
        return writing(self.path(name), draft=self.path(f"{WORK}/incomplete/file"))

    def write(self, name: str, content: bytes) -> None:
        with self.create(name) as file:
            file.write(content)

    def delete(self, name: str) -> None:
        remove(self.path(name))

    def write_shard(self, name: str, parts: Iterable[Positions], notes: Mapping[str, object] | None = None) -> None:
        with self.create(name) as file:
            write_shard(file, parts, notes)

    @contextlib.contextmanager
    def shard(self, name: str) -> Iterator[Shard]:
        with self.open(name) as file:
            yield _EagerShard(file, name)

    def summaries(self, names: Iterable[str]) -> list[Summary]:
        def summary(name: str) -> Summary:
            with self.shard(name) as shard:
                return shard.summary

        try:
            return at_once(summary, names)
        except DamagedShardError as error:
            raise self.discard(error) from None

    def discard(self, damaged: DamagedShardError) -> OneplyError:
        """Removes a damaged unit, so that the next attempt makes it again, and returns the error that says so."""
        self.delete(damaged.name)
        return OneplyError(f"{damaged} It was removed. Repeat the command to make it again.")
