"""The positions that `--exclude` keeps out of a dataset."""

import contextlib
import hashlib
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

import chess
import numpy as np

from oneply.board.fen import parse_position
from oneply.board.pgn import UnusableGameError
from oneply.board.tokens import Snapshot, encode_snapshots, identity_hashes, snapshot
from oneply.core.errors import OneplyError, log
from oneply.core.progress import progress
from oneply.data_gen.extract import entry_positions
from oneply.data_gen.job import Filters
from oneply.data_gen.sources import find_sources, read_entries
from oneply.datasets.bag import is_bag
from oneply.datasets.dataset import MANIFEST, open_data
from oneply.datasets.puzzle_file import LICHESS_COLUMNS
from oneply.datasets.tables import Row, read_table
from oneply.storage.files import content_suffix, read_lines
from oneply.storage.places import exists, locate
from oneply.storage.web import is_url

_BATCH = 10_000


def excluded_hashes(files: Sequence[str]) -> np.ndarray:
    """The sorted identity hashes of every position in `files`: puzzles, positions, games or labelled data."""
    found = [np.empty(0, np.uint64)]
    for name in files:
        with progress(f"Reading {name}", None) as bar:
            count = len(found)
            for boards in _boards(name):
                found.append(identity_hashes(boards))
                bar.advance(len(boards))
        if len(found) == count:
            raise OneplyError(f"Found no position to exclude in {name}. Is it the right file?")
    return np.unique(np.concatenate(found))


def fingerprint(excluded: np.ndarray) -> str:
    return hashlib.sha256(excluded.astype("<u8").tobytes()).hexdigest()[:16]


def _boards(name: str) -> Iterator[np.ndarray]:
    if is_bag(name) or (not is_url(name) and exists(locate(name) / MANIFEST)):
        yield from (block.boards for block in open_data(name).blocks())
        return
    unreadable: Counter[str] = Counter()
    snapshots = (
        _entries(name, unreadable) if content_suffix(name) in (".pgn", ".fen", ".epd") else _rows(name, unreadable)
    )
    while batch := list(itertools.islice(snapshots, _BATCH)):
        yield encode_snapshots(batch)
    if unreadable.total():
        log.warning("%d entries of %s cannot be read, and exclude nothing.", unreadable.total(), name)


def _entries(name: str, unreadable: Counter[str]) -> Iterator[Snapshot]:
    for source in find_sources([name]):
        for entry in read_entries(source, Filters(), unreadable):
            try:
                yield from entry_positions(entry).snapshots
            except UnusableGameError as reason:
                unreadable[str(reason)] += 1


def _rows(name: str, unreadable: Counter[str]) -> Iterator[Snapshot]:
    for _, row in read_table(read_lines(name), name, ["fen"], implied_header=LICHESS_COLUMNS):
        try:
            yield from map(snapshot, _line_of(row))
        except OneplyError:
            unreadable["illegal position"] += 1


def _line_of(row: Row) -> Iterator[chess.Board]:
    """The row's position and, for a puzzle, each one along its solution."""
    board = parse_position(row.get("fen", ""))
    yield board
    with contextlib.suppress(ValueError):
        for uci in row.get("moves", "").lower().split():
            board.push_uci(uci)
            yield board
