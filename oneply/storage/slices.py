"""Reading a large text file in slices that start anywhere, and that together hold each of its records once.

A plain file can be entered at any byte, and a file from `pzstd`, as Lichess's dumps are, at any frame.
"""

import contextlib
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, NamedTuple

from oneply.core.errors import OneplyError
from oneply.storage.files import compression_of, decode_lines, zstd
from oneply.storage.places import open_stored
from oneply.storage.web import WebFile, is_url

# Given text from anywhere in a file, the place in it where a record surely starts.
FindStart = Callable[[bytes], int | None]

PROBE_BYTES = 1 << 19
_BLOCK = 1 << 20
_FRAME = re.compile(rb"\x50\x2a\x4d\x18\x04\0\0\0....\x28\xb5\x2f\xfd", re.DOTALL)  # pzstd's header, then zstd's.
_FRAME_HEADER = 16


class _Cut(NamedTuple):
    offset: int | None  # None is the file's end.
    overhang: bytes = b""  # The text from there on that still belongs to the record before.


def can_be_sliced(location: str) -> bool:
    if is_url(location):
        with WebFile(location, 1) as file:
            if not file.was_sent_a_range:
                return False
    if compression_of(location) == ".zst":
        return bool(_FRAME.match(b"".join(_blocks(location, 0, _FRAME_HEADER))))
    return not compression_of(location)


def read_slice(location: str, start: int, step: int, size: int, find_start: FindStart) -> Iterator[str]:
    """The lines of the slice at byte `start`, where a file of `size` bytes has a slice at each multiple of `step`.

    A slice in whose first text no record starts is empty, and the slice before it reads on instead.
    """
    if is_url(location):
        with WebFile(location, start, patient=True) as file:
            if file.read(1) and file.size != size:
                raise OneplyError(f"{location} has changed since the job began. Write to a new folder.")
    if first := _cut(location, start, step, find_start) if start else _Cut(0):
        later = (_cut(location, offset, step, find_start) for offset in range(start + step, size, step))
        last = next(filter(None, later), _Cut(None))
        assert first.offset is not None
        text = _Stream(
            itertools.chain(_text(location, first.offset, last.offset), [last.overhang]), len(first.overhang)
        )
        yield from decode_lines(io.BufferedReader(text), location)


def _cut(location: str, offset: int, step: int, find_start: FindStart) -> _Cut | None:
    if (entry := _next_frame(location, offset, step) if compression_of(location) else offset) is None:
        return None
    try:
        with io.BufferedReader(_Stream(_text(location, entry, None))) as file:
            probe = file.read(PROBE_BYTES)
    except (EOFError, zstd.ZstdError):  # The slice before meets the damage in its turn, and reports it.
        return None
    return None if (found := find_start(probe)) is None else _Cut(entry, probe[:found])


def _next_frame(location: str, offset: int, step: int) -> int | None:
    tail = b""
    for block in _blocks(location, offset, offset + step + _FRAME_HEADER - 1):
        if match := _FRAME.search(content := tail + block):
            return offset - len(tail) + match.start()
        offset, tail = offset + len(block), content[1 - _FRAME_HEADER :]
    return None


def _text(location: str, start: int, stop: int | None) -> Iterator[bytes]:
    if not compression_of(location):
        yield from _blocks(location, start, stop)
        return
    with zstd.open(io.BufferedReader(_Stream(_blocks(location, start, stop)))) as file:
        yield from iter(lambda: file.read1(_BLOCK), b"")


def _blocks(location: str, start: int, stop: int | None) -> Iterator[bytes]:
    with _open_at(location, start) as file:
        while start != stop and (block := file.read(_BLOCK if stop is None else min(_BLOCK, stop - start))):
            start += len(block)
            yield block


@contextlib.contextmanager
def _open_at(location: str, offset: int) -> Iterator[IO[bytes]]:
    with (
        io.BufferedReader(WebFile(location, offset, patient=True))
        if is_url(location)
        else open_stored(location) as file
    ):
        if not is_url(location):
            file.seek(offset)
        yield file


class _Stream(io.RawIOBase):
    """A file made of blocks, less its first `skip` bytes."""

    def __init__(self, blocks: Iterable[bytes], skip: int = 0) -> None:
        self._blocks, self._skip, self._rest = iter(blocks), skip, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._rest:
            if (block := next(self._blocks, None)) is None:
                return 0
            self._rest, self._skip = memoryview(block)[self._skip :], max(self._skip - len(block), 0)
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        return count
