"""A job's files, through Beam's file systems, so that they may be local or in an object store."""

import contextlib
import dataclasses
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from typing import IO

from apache_beam.io.filesystem import BeamIOError, CompressionTypes
from apache_beam.io.filesystems import FileSystems

from oneply.core.errors import OneplyError
from oneply.datasets.positions import Positions
from oneply.datasets.shards import DamagedShardError, Shard, write_shard
from oneply.storage.files import open_binary, temporary_name
from oneply.storage.web import is_url

WORK = "work"
INCOMPLETE = f"{WORK}/incomplete/"


def is_local(location: str) -> bool:
    return "://" not in location


def is_file(location: str) -> bool:
    return os.path.isfile(location) if is_local(location) else FileSystems.exists(location)


def absolute(location: str) -> str:
    """A name that workers with another working directory understand."""
    if is_local(location):
        return os.path.abspath(os.path.expanduser(location))
    if not is_url(location):
        try:
            FileSystems.get_filesystem(location)
        except ValueError:
            raise OneplyError(f"Beam cannot open {location}. gs:// needs oneply[gcp], and s3:// oneply[aws].") from None
    return location.rstrip("/")


def open_file(location: str) -> IO[bytes]:
    if is_url(location):
        return open_binary(location)
    return FileSystems.open(location, compression_type=CompressionTypes.UNCOMPRESSED)


def files_under(folder: str) -> dict[str, int]:
    """The size of every file below `folder`, at any depth. A missing folder has none."""
    if is_local(folder):
        # Beam's local listing fails when a file is renamed under it, and takes brackets in a name for a pattern.
        sizes = {}
        for parent, _, names in os.walk(folder):
            for path in (os.path.join(parent, name) for name in names):
                with contextlib.suppress(FileNotFoundError):
                    sizes[path] = os.path.getsize(path)
        return sizes
    return matching(f"{folder}/**")


def matching(pattern: str) -> dict[str, int]:
    try:
        return {each.path: each.size_in_bytes for each in FileSystems.match([pattern])[0].metadata_list}
    except BeamIOError as error:
        raise OneplyError(f"Cannot list {pattern}: {error}") from None


@dataclasses.dataclass(frozen=True)
class Folder:
    """A job's output folder. Every file in it appears whole or not at all."""

    root: str

    def path(self, name: str) -> str:
        return f"{self.root}/{name}"

    def exists(self, name: str) -> bool:
        return FileSystems.exists(self.path(name))

    def names(self, subfolder: str = "") -> set[str]:
        prefix = self.path(subfolder).rstrip("/")
        return {path[len(self.root) + 1 :] for path in files_under(prefix)}

    def read(self, name: str) -> bytes:
        with open_file(self.path(name)) as file:
            return file.read()

    @contextlib.contextmanager
    def create(self, name: str) -> Iterator[IO[bytes]]:
        temporary = self.path(temporary_name(f"{INCOMPLETE}file"))
        with FileSystems.create(temporary, compression_type=CompressionTypes.UNCOMPRESSED) as file:
            yield file
        if is_local(self.root):
            os.makedirs(os.path.dirname(self.path(name)), exist_ok=True)
        FileSystems.rename([temporary], [self.path(name)])

    def write(self, name: str, content: bytes) -> None:
        with self.create(name) as file:
            file.write(content)

    def delete(self, name: str) -> None:
        """Removes a file or a folder, if it is there."""
        path = self.path(name)
        if not is_local(path):
            if paths := [path] if self.exists(name) else list(files_under(path)):
                FileSystems.delete(paths)
        elif os.path.isdir(path):  # Beam's local deletion would take a name for a pattern, and match other folders.
            shutil.rmtree(path)
        elif os.path.exists(path):
            os.remove(path)

    def write_shard(self, name: str, parts: Iterable[Positions], notes: Mapping[str, object] | None = None) -> None:
        with self.create(name) as file:
            write_shard(file, parts, notes)

    @contextlib.contextmanager
    def shard(self, name: str) -> Iterator[Shard]:
        with open_file(self.path(name)) as file:
            yield Shard(file, name)

    def discard(self, damaged: DamagedShardError) -> OneplyError:
        """Removes a damaged unit, so that the next attempt makes it again, and returns the error that says so."""
        self.delete(damaged.name)
        return OneplyError(f"{damaged} It was removed. Repeat the command to make it again.")
