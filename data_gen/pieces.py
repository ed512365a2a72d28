"""Dividing the input into pieces that can be read apart: parts of a large file, or several small files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from oneply.board.pgn_splitter import find_game_start
from oneply.data_gen.job import LABELLED, Job, Source
from oneply.data_gen.sources import files_of
from oneply.datasets.entries import InputFile, form_of
from oneply.datasets.filters import accepted_entries
from oneply.datasets.forms import PGN, TABLE_SUFFIXES, Layout
from oneply.datasets.label_rows import read_label_rows
from oneply.storage.archives import is_zip
from oneply.storage.files import content_suffix
from oneply.storage.slices import FindStart, can_be_sliced, read_slice
from oneply.storage.web import WebFile, is_url

PIECE_BYTES = 64 << 20
_FIND_START: dict[Layout, FindStart] = {
    "pgn": find_game_start,
    "epd": lambda text: text.find(b"\n") + 1 or None,
    "json lines": lambda text: text.find(b"\n") + 1 or None,
}


class Part(msgspec.Struct, frozen=True):
    """A file, or one slice of it."""

    source: int  # Its index in the job.
    size: int | None = None  # Of the whole file.
    start: int = 0
    step: int | None = None


Piece = list[Part]


def whole(sources: Sequence[Source]) -> Piece:
    return [Part(index, source.size) for index, source in enumerate(sources)]


def divide(sources: Sequence[Source]) -> list[Piece]:
    pieces: list[Piece] = []
    room = 0
    for index, source in enumerate(sources):
        size = _size_of(source)
        if size and size > PIECE_BYTES and _can_be_divided(source):
            pieces += [[Part(index, size, start, PIECE_BYTES)] for start in range(0, size, PIECE_BYTES)]
            room = 0
            continue
        if (needed := PIECE_BYTES if size is None else size) >= room:
            pieces.append([])
            room = PIECE_BYTES
        pieces[-1].append(Part(index, size))
        room -= needed
    return pieces


def _can_be_divided(source: Source) -> bool:
    if source.kind in LABELLED:
        return False
    suffix = content_suffix(source.location)
    if suffix in TABLE_SUFFIXES or is_zip(source.location):
        return suffix == ".parquet"
    return form_of(source.location, PGN).layout in _FIND_START and can_be_sliced(source.location)


def _size_of(source: Source) -> int | None:
    if not is_url(source.location):
        return source.size
    with WebFile(source.location) as file:
        return file.size


def bytes_of(piece: Piece) -> int:
    return sum(part.step or part.size or 0 for part in piece)


def is_short(piece: Piece) -> bool:
    return all(part.step or (part.size is not None and part.size <= PIECE_BYTES) for part in piece)


def read_piece(job: Job, piece: Piece, skipped: Counter[str]) -> Iterator[Any]:
    """Its entries that pass the filters, or its rows of labels."""
    for part in piece:
        source = job.sources[part.source]
        if source.kind == "labels":
            yield from read_label_rows(source.location)
            continue
        for file in files_of(source):
            yield from accepted_entries(_part_of(file, part), job.filters, skipped)


def _part_of(file: InputFile, part: Part) -> InputFile:
    if not (part.step and part.size):
        return file
    if file.parquet:
        return file._replace(span=range(part.start, part.start + part.step))
    lines = read_slice(file.location, part.start, part.step, part.size, _FIND_START[file.form.layout])
    return file._replace(given_lines=lines)
