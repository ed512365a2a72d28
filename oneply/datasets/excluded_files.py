"""Reading the positions that `--exclude` names, and counting those that a dataset would train on."""

import contextlib
import dataclasses
import itertools
import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from oneply.board.fen import Chess960Error, parse_position
from oneply.board.pgn import Replay, UnusableGameError
from oneply.board.tokens import Boards, Snapshot, encode_snapshots, identity_hashes, snapshot
from oneply.core.errors import OneplyError, log
from oneply.core.progress import progress
from oneply.core.wording import list_reasons
from oneply.datasets.bag import bag_paths, is_bag
from oneply.datasets.columns import WrongKindError
from oneply.datasets.dataset import JOB_FILE, MANIFEST, open_data
from oneply.datasets.entries import InputFile, PuzzleRow, input_files, opened_member
from oneply.datasets.entry_positions import entry_positions
from oneply.datasets.exclusions import Exclusions
from oneply.datasets.filters import Filters, accepted_entries
from oneply.datasets.forms import PUZZLE_TABLE, SUFFIXES
from oneply.datasets.shorthand import expand_shorthand
from oneply.storage.archives import is_zip, open_archive
from oneply.storage.files import absolute, file_name, keep_kinds
from oneply.storage.places import Location, Locations, files_matching, names_of
from oneply.storage.web import is_url

_BATCH = 10_000
_HOLD_NO_POSITION = ("variant", "no moves", "finished position")  # None that is ever trained on.


@dataclasses.dataclass(frozen=True)
class Overlap:
    positions: int  # Distinct ones, in all the test files.
    overlap: int  # Those of them that are in the training split.


def read_exclusions(names: Locations) -> Exclusions:
    """Every position of some datasets, or of any input that `generate` takes."""
    sets = []
    for name in names_of(names):
        sets.append(Exclusions.named(file_name(name), _hashes(name)))
        if not len(sets[-1].hashes):
            raise OneplyError(f"Found no position to exclude in {name}. Is it the right file?")
    return Exclusions.union(sets)


def count_overlap(data: Location, tests: Locations) -> Overlap:
    """Counts the test positions that training on some data would see.

    Args:
        data: A dataset, whose training split is read, or `.bag` files.
        tests: Whatever `exclude` takes.

    Returns:
        The number of distinct test `positions`, and the `overlap`: how many of them are in the data.

    Example:
        print(oneply.count_overlap("data/fast", ["puzzles.csv"]).overlap)
    """
    opened = open_data(data)
    if not names_of(tests):
        raise OneplyError("Name the test files after the dataset.")
    wanted = read_exclusions(tests)
    seen = np.zeros(len(wanted.hashes), bool)
    with progress("Reading the training split", opened.count("train")) as bar:
        for block in opened.blocks("train"):
            shared = block.boards[wanted.holds(block.boards)]
            seen[np.searchsorted(wanted.hashes, identity_hashes(shared))] = True
            bar.advance(len(block))
    return Overlap(len(seen), int(seen.sum()))


def _hashes(name: str) -> Iterator[np.ndarray]:
    unreadable, location = Counter[str](), absolute(expand_shorthand(name))
    with progress(f"Reading {name}", None) as bar:
        for boards in _boards(location, unreadable):
            yield identity_hashes(boards)
            bar.advance(len(boards))
    lost = {reason: count for reason, count in unreadable.items() if count and reason not in _HOLD_NO_POSITION}
    if lost:
        raise OneplyError(
            f"Part of {name} cannot be read ({list_reasons(lost)}), so its positions could not be kept out. "
            "Correct or remove those entries."
        )
    if unreadable.total():
        log.warning("Some entries of %s hold no position to exclude (%s).", name, list_reasons(unreadable))


def _boards(location: str, unreadable: Counter[str]) -> Iterator[Boards]:
    if is_url(location) or bag_paths(location) != [location] or (files := [*files_matching(location)]) == [location]:
        yield from _file_boards(location, unreadable)
        return
    if not files:
        raise OneplyError(f"Found no file to exclude at {location}. Check the path.")
    datasets = {posixpath.dirname(path) for path in files if posixpath.basename(path) in (MANIFEST, JOB_FILE)}
    for dataset in sorted(datasets):
        yield from (block.boards for block in open_data(dataset).blocks())
    # Unlike `generate`, this reads the tables that lie beside games: they may be the test puzzles.
    for path in keep_kinds((path for path in files if posixpath.dirname(path) not in datasets), SUFFIXES, location):
        with _passing_over_other_tables(path):
            yield from _file_boards(path, unreadable)


@contextlib.contextmanager
def _passing_over_other_tables(path: str) -> Iterator[None]:
    try:
        yield
    except WrongKindError:
        log.warning("Passing over %s, which has no column of FENs and no games.", path)


def _file_boards(path: str, unreadable: Counter[str]) -> Iterator[Boards]:
    if is_bag(path):
        yield from (block.boards for block in open_data(path).blocks())
    elif is_zip(path):
        with open_archive(path) as members:  # Like a folder, with every kind of file.
            usable = set(keep_kinds((each.location for each in members), SUFFIXES, path))
            for member in members:
                if member.location in usable or len(members) == 1:
                    with _passing_over_other_tables(member.location), opened_member(member, PUZZLE_TABLE) as file:
                        yield from _input_boards(file, unreadable)
    else:
        for file in input_files(path, PUZZLE_TABLE):
            yield from _input_boards(file, unreadable)


def _input_boards(file: InputFile, unreadable: Counter[str]) -> Iterator[Boards]:
    if file.form.holds in ("puzzles", "labels"):
        snapshots = _lines((PuzzleRow.of(row) for _, row in file.rows(("fen", "moves"))), unreadable)
    else:
        snapshots = _entries(file, unreadable)
    try:
        while batch := list(itertools.islice(snapshots, _BATCH)):
            yield encode_snapshots(batch)
    except EOFError:
        unreadable["cut off"] += 1


def _entries(file: InputFile, unreadable: Counter[str]) -> Iterator[Snapshot]:
    for entry in accepted_entries(file, Filters(), unreadable):
        try:
            found = entry_positions(entry)
            yield from found.snapshots
            unreadable.update(["null move"] if found.after_null_move else [])
        except UnusableGameError as reason:
            unreadable[str(reason)] += 1


def _lines(rows: Iterable[PuzzleRow], unreadable: Counter[str]) -> Iterator[Snapshot]:
    """Each position, and for a puzzle all those along its solution. A table of labels repeats a FEN for every move."""
    for row, _ in itertools.groupby(rows):
        try:
            board = parse_position(row.fen)
            line = row.replay(snapshot) if row.moves else Replay(board, [])
            yield from (*line.observed, snapshot(line.final))
        except Chess960Error:
            unreadable["variant"] += 1
        except UnusableGameError as reason:
            unreadable[str(reason)] += 1
        except OneplyError:
            unreadable["illegal position"] += 1
