"""A shard: one file of positions in blocks, which carries its own counts and content hash.

It is a zip archive. Members `0`, `1`, ... each hold 1,024 positions (the last may hold fewer) as zstd-compressed
safetensors, and `summary.json` describes them. So any block is one read, on a disk or in an object store.
"""

import contextlib
import errno
import hashlib
import lzma
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import IO

import msgspec
import numpy as np
import safetensors.numpy

from oneply.board.values import to_bins, win_probability
from oneply.core.errors import OneplyError
from oneply.datasets.positions import Positions, in_blocks
from oneply.storage.files import zstd

BLOCK_POSITIONS = 1024
_SUMMARY = "summary.json"
# A changed header can send zipfile anywhere: into decryption, into another decompressor, or before the file's start.
_DAMAGE = (
    *(zipfile.BadZipFile, zstd.ZstdError, zlib.error, lzma.LZMAError, struct.error, msgspec.DecodeError),
    *(KeyError, ValueError, EOFError, RuntimeError, OverflowError, OSError),
)


class DamagedShardError(OneplyError):
    def __init__(self, name: str, reason: object) -> None:
        super().__init__(name, str(reason))
        self.name = name

    def __str__(self) -> str:
        return "Shard {} is damaged ({}).".format(*self.args)


class Summary(msgspec.Struct, frozen=True):
    positions: int
    action_values: int
    sha256: str  # Of the uncompressed blocks, so that it does not depend on the compressor's version.
    notes: dict = {}


def write_shard(file: IO[bytes], parts: Iterable[Positions], notes: Mapping[str, object] | None = None) -> None:
    """Streams `parts` to `file`, which need not be seekable."""
    digest, positions, action_values = hashlib.sha256(), 0, 0
    with zipfile.ZipFile(file, "w") as archive:
        for index, block in enumerate(in_blocks(parts, BLOCK_POSITIONS)):
            bins = {"bins": to_bins(win_probability(block.scores)).astype(np.uint8)} if block.context is None else {}
            content = safetensors.numpy.save(block.columns() | bins)
            archive.writestr(zipfile.ZipInfo(str(index)), zstd.compress(content))
            digest.update(content)
            positions += len(block)
            action_values += len(block.actions)
        summary = Summary(positions, action_values, digest.hexdigest(), dict(notes or {}))
        archive.writestr(zipfile.ZipInfo(_SUMMARY), msgspec.json.encode(summary))


class Shard:
    """Reads a shard from an open, seekable file."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._name = name
        with self._naming_damage():
            self._archive = zipfile.ZipFile(file)
            self.summary = msgspec.json.decode(self._archive.read(_SUMMARY), type=Summary)

    def read(self, start: int, stop: int) -> Positions:
        """Positions `start` up to `stop`, touching only their blocks."""
        stop = min(stop, self.summary.positions)
        first = start // BLOCK_POSITIONS
        blocks = [_decode(self._content(index)) for index in range(first, -(-stop // BLOCK_POSITIONS))]
        return Positions.concatenate(blocks).between(start - first * BLOCK_POSITIONS, stop - first * BLOCK_POSITIONS)

    def __iter__(self) -> Iterator[Positions]:
        """Every block in turn. The content hash is checked after the last."""
        digest = hashlib.sha256()
        for index in range(-(-self.summary.positions // BLOCK_POSITIONS)):
            content = self._content(index)
            digest.update(content)
            yield _decode(content)
        if digest.hexdigest() != self.summary.sha256:
            raise DamagedShardError(self._name, "its content does not match its hash")

    def _content(self, index: int) -> bytes:
        with self._naming_damage():
            return zstd.decompress(self._archive.read(str(index)))

    @contextlib.contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGE as error:
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise  # The disk or the store failed, and the shard may be whole.
            raise DamagedShardError(self._name, error) from None


def _decode(content: bytes) -> Positions:
    return Positions.from_columns(safetensors.numpy.load(content))
