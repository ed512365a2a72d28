"""Stage 2: replay a chunk's games, and store their positions in hash order."""

import dataclasses
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oneply.board.pgn import AFTER_NULL_MOVE, TEST_SHARE, UnusableGameError
from oneply.board.tokens import encode_moves, encode_snapshots, identity_hashes, scramble
from oneply.data_gen.chunks import Chunk, load_chunk
from oneply.data_gen.folder import WORK, Folder
from oneply.data_gen.job import Job, Source
from oneply.data_gen.labeller import engine_name
from oneply.data_gen.selection.mix import marked
from oneply.data_gen.sorted_files import write_sorted
from oneply.data_gen.sources import open_bag
from oneply.data_gen.stage import Stage
from oneply.datasets.dataset import SPLITS
from oneply.datasets.entries import Entry
from oneply.datasets.entry_positions import entry_positions
from oneply.datasets.label_rows import LabelRow
from oneply.datasets.labels import BadRows, parse_labels
from oneply.datasets.positions import Positions

_ENGINES = f"{WORK}/engine"
_BAG_READ = 65_536


def unlabelled(boards: np.ndarray) -> Positions:
    nothing = np.empty(0, np.int16)
    return Positions(boards, np.zeros(len(boards), np.uint8), nothing, nothing, depths=nothing)


class Extracted(NamedTuple):
    positions: Positions
    held_out: bool
    not_sharp: int = 0
    after_null_move: int = 0


Extractor = Callable[[Entry, Job], Extracted]  # What a job keeps of one entry. Raises UnusableGameError.


def positions_to_label(entry: Entry, job: Job) -> Extracted:
    """The extractor of `generate`: an entry's positions, with any scores that the input has for them."""
    found = entry_positions(entry, sharp=job.sharp)
    boards = encode_snapshots(found.snapshots)
    if found.known:
        scores, depths = np.array([*found.known.values()], np.int16).T
        counts = np.array([len(found.known)], np.uint8)
        positions = Positions(boards, counts, encode_moves(found.known), scores, depths=depths)
    else:
        positions = unlabelled(boards)
    return Extracted(positions, found.held_out, found.not_sharp, found.after_null_move)


def record_engine(folder: Folder, engine: str, unit: int = 0) -> None:
    """Many workers may do so at once, and Google Cloud Storage takes only one write a second to a name."""
    folder.write(f"{_ENGINES}/{unit}", engine.encode())


def recorded_engine(folder: Folder) -> str | None:
    names = folder.names(_ENGINES)
    return folder.read(min(names)).decode() if names else None


@dataclasses.dataclass
class Extract(Stage):
    title = "Extracting positions"
    subfolder = "positions"

    chunks: list[str]
    job: Job
    extractor: Extractor
    stockfish: str | None = None

    @property
    def units(self) -> range:
        return range(len(self.chunks))

    @property
    def needs_engine(self) -> bool:
        """A cluster's driver need have no Stockfish, so the first workers say which one they have."""
        return bool(self.job.search) and not self.folder.names(_ENGINES)

    def run(self, unit: int) -> None:
        if self.needs_engine:
            record_engine(self.folder, engine_name(self.stockfish), unit)
        chunk = load_chunk(self.folder, self.chunks[unit])
        skipped, left_out = Counter[str](), Counter[str]()  # Entries and positions, by the reason.
        if chunk.entries:
            by_split = self._from_entries(chunk, skipped, left_out)
            games, seen = len(chunk.entries) - skipped.total(), sum(map(len, by_split))
        else:  # Labels come a move at a time, so moves are counted in place of positions.
            by_split = self._from_bag(*chunk.bag) if chunk.bag else _from_rows(chunk.rows, skipped)
            games, seen = 0, sum(len(records.actions) for records in by_split)
        notes = {
            "games": games,
            "skipped": dict(skipped),
            "seen": seen,
            "not sharp": left_out["not sharp"],
            AFTER_NULL_MOVE: left_out[AFTER_NULL_MOVE],
        }
        write_sorted(self.folder, self.unit_name(unit), [positions.regrouped() for positions in by_split], notes)

    def _from_entries(self, chunk: Chunk, skipped: Counter[str], left_out: Counter[str]) -> list[Positions]:
        """The training positions, and the test positions."""
        splits: list[list[Positions]] = [[] for _ in SPLITS]
        for entry in chunk.entries:
            self.stop_if_abandoned()
            try:
                positions, held_out, not_sharp, after_null_move = self.extractor(entry, self.job)
                left_out.update({"not sharp": not_sharp, AFTER_NULL_MOVE: after_null_move})
                splits[held_out].append(marked(positions, chunk.origin) if chunk.origin else positions)
            except UnusableGameError as reason:
                skipped[str(reason)] += 1
        return list(map(Positions.concatenate, splits))

    def _from_bag(self, source: Source, start: int, stop: int) -> list[Positions]:
        bag, parts = open_bag(source), []
        for first in range(start, stop, _BAG_READ):
            self.stop_if_abandoned()
            parts.append(bag.read(first, min(first + _BAG_READ, stop)))
        return _split_by_position(Positions.concatenate(parts))


def _from_rows(rows: list[LabelRow], skipped: Counter[str]) -> list[Positions]:
    """A row keeps the split that it names. The others are split by their positions."""
    named = {split: positions for positions, split in parse_labels(rows, BadRows(skipped))}
    nothing = Positions.concatenate([])
    unnamed = _split_by_position(named.get(None, nothing))
    return [
        Positions.concatenate([named.get(split, nothing), rest]) for split, rest in zip(SPLITS, unnamed, strict=True)
    ]


def _split_by_position(records: Positions) -> list[Positions]:
    """For records that name no game. The hash is scrambled again, or all test positions would fall in one bucket."""
    held_out = scramble(identity_hashes(records.boards)) < TEST_SHARE * 2**64
    return [records.take(np.flatnonzero(held_out == wanted)) for wanted in (False, True)]
