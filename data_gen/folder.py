"""A job's output folder, on a disk or in an object store. Every file in it appears whole or not at all."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import IO

from oneply.core.errors import OneplyError
from oneply.datasets.positions import Positions
from oneply.datasets.shards import DamagedShardError, Shard, write_shard
from oneply.storage.places import exists, files_under, open_stored, remove, writing

WORK = "work"


@dataclasses.dataclass(frozen=True)
class Folder:
    root: str

    def path(self, name: str) -> str:
        return f"{self.root}/{name}"

    def exists(self, name: str) -> bool:
        return exists(self.path(name))

    def names(self, subfolder: str = "") -> set[str]:
        return {path[len(self.root) + 1 :] for path in files_under(self.path(subfolder))}

    def read(self, name: str) -> bytes:
        with open_stored(self.path(name)) as file:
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
        with open_stored(self.path(name)) as file:
            yield Shard(file, name)

    def discard(self, damaged: DamagedShardError) -> OneplyError:
        """Removes a damaged unit, so that the next attempt makes it again, and returns the error that says so."""
        self.delete(damaged.name)
        return OneplyError(f"{damaged} It was removed. Repeat the command to make it again.")
