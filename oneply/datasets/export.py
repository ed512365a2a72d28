"""Writing labelled data as CSV, as Parquet or as ChessBench `.bag` files, in bounded memory."""

import itertools
from collections.abc import Generator, Iterator, Sized
from typing import TypeVar

import numpy as np

from oneply.board.tokens import ACTIONS, decode_fen
from oneply.board.values import win_probability
from oneply.core.errors import OneplyError, log
from oneply.core.progress import Bar, progress
from oneply.datasets.bag import BagFile, BagRecord, bag_paths, is_bag, write_bag
from oneply.datasets.dataset import SPLITS, Data, Split, open_data
from oneply.datasets.shards import BLOCK_POSITIONS
from oneply.datasets.tables import write_table
from oneply.storage.files import require_new
from oneply.storage.places import Location, locate, writing

_ROW_GROUP = 131_072  # Of a .bag's records. A dataset's block has about as many action values.

T = TypeVar("T", bound=Sized)


def export_data(location: Location, to: Location, *, split: Split | None = None) -> int:
    """Writes labelled data in another format, with a record for each action value.

    Args:
        location: As for `open_data`.
        to: A new `.parquet`, `.csv` or `.bag` file, or a shard set such as `name@8_data.bag`.
        split: Only "train" or "test". By default a table has both, in a column, and a `.bag` the training split.

    Returns:
        The number of records.

    Example:
        oneply.export_data("data/fast", "test.csv", split="test")
    """
    data, to = open_data(location), str(to)
    data.require_action_values("an export")
    if not is_bag(to) and not to.lower().endswith((".csv", ".parquet")):
        raise OneplyError(f"Cannot tell what to write to {to}. End its name in .parquet, .csv or .bag.")
    if data.manifest and is_bag(to) and not split:  # Its records could not say which split they are of.
        split = "train"
        if data.count("test"):
            log.warning("The %d test positions are left out. Export them with --split test.", data.count("test"))
    if data.manifest:
        total = sum(entry.action_values for entry in data.manifest.shards if split in (None, entry.split))
    elif split:
        raise OneplyError("A .bag file has no splits. Leave out --split.")
    else:
        total = data.count()
    paths = bag_paths(to)
    if not paths:
        raise OneplyError(f"{to} names no shards. Put at least 1 after the @.")
    # A shard appears only when it is whole, so an interrupted set continues after those that are there.
    require_new(paths[-1])
    if not is_bag(to):
        _export_table(data, split, total, to)
        return total
    records = _records(data, split, total)
    for index, path in enumerate(paths):
        share = itertools.islice(records, total * (index + 1) // len(paths) - total * index // len(paths))
        if locate(path).exists():
            _require_same(BagFile(path), share)
        else:
            with writing(path, replace=False) as file:
                write_bag(file, share)
    next(records, None)  # Ends the progress bar.
    return total


def _export_table(data: Data, split: Split | None, total: int, to: str) -> None:
    """CSV has the same columns as Parquet."""
    from oneply.datasets import parquet  # PyArrow takes a third of a second to import.

    if data.manifest:
        splits = [split] if split else SPLITS
        tables = (parquet.table_of_positions(block, each) for each in splits for block in data.blocks(each))
    else:
        bags = map(BagFile, bag_paths(data.location))
        tables = (parquet.table_of_records(block) for bag in bags for block in _bag_blocks(bag, _ROW_GROUP))
    with progress("Exporting", total) as bar:
        tables = _counted(tables, bar)
        if to.lower().endswith(".csv"):
            rows = (zip(*table.to_pydict().values(), strict=True) for table in tables)
            write_table(to, parquet.SCHEMA.names, itertools.chain.from_iterable(rows))
            return
        with writing(to, replace=False) as file, parquet.open_writer(file) as writer:
            for table in tables:
                writer.write_table(table)


def _counted(tables: Iterator[T], bar: Bar) -> Generator[T, None, None]:
    for table in tables:
        yield table
        bar.advance(len(table))


def _require_same(bag: BagFile, records: Iterator[BagRecord]) -> None:
    if any(
        pair[0] != pair[1] for pair in itertools.zip_longest(itertools.chain.from_iterable(_bag_blocks(bag)), records)
    ):
        raise OneplyError(f"{bag.path} exists and holds other records. Remove it, or choose another name.")


def _bag_blocks(bag: BagFile, size: int = BLOCK_POSITIONS) -> Iterator[list[BagRecord]]:
    return (bag.records(start, start + size) for start in range(0, len(bag), size))


def _records(data: Data, split: Split | None, total: int) -> Iterator[BagRecord]:
    with progress("Exporting", total) as bar:
        for block in _record_blocks(data, split):
            bar.advance(len(block))
            yield from block


def _record_blocks(data: Data, split: Split | None) -> Iterator[list[BagRecord]]:
    if data.manifest is None:
        for path in bag_paths(data.location):
            yield from _bag_blocks(BagFile(path))
        return
    for block in data.blocks(split):
        fens = np.repeat(np.array([decode_fen(board) for board in block.boards], object), block.counts)
        moves = [ACTIONS[action] for action in block.actions.tolist()]
        yield list(map(BagRecord, fens, moves, win_probability(block.scores).tolist()))
