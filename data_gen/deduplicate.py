"""Stage 3: a merge sort by hash. All copies of a position meet, and the positions come out mixed.

If every unit read a sliver of every chunk, the requests would grow as the square of the input. So a unit merges at most
`MOST_RUNS` runs, and a large job takes more than one pass.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import safetensors.numpy

from oneply.board.tokens import identity_hashes
from oneply.data_gen.folder import WORK, Folder
from oneply.data_gen.selection.mix import count_origins
from oneply.data_gen.sorted_files import in_hash_range, write_sorted
from oneply.data_gen.stage import Stage
from oneply.datasets.dataset import SPLITS
from oneply.datasets.exclusions import SETS_FILE, Exclusion, Exclusions, encode_sets
from oneply.datasets.positions import Positions

BUCKET_POSITIONS = 1_000_000  # What bounds a worker's memory.
MOST_RUNS = 96  # Two passes then serve all of ChessBench.
_EXCLUDED = f"{WORK}/excluded"
_EXCLUDED_RECORDS = f"{WORK}/exclusions.json"
_EXCLUDED_SETS = f"{WORK}/{SETS_FILE}"


class SortedRun(NamedTuple):
    """Positions in hash order, in files that divide the hashes into equal ranges."""

    files: Sequence[str]
    rows: int  # As they were extracted.

    def holding(self, low: int, high: int) -> Sequence[str]:
        """The files that may have hashes from `low` to `high`."""
        return self.files[self._file_of(low) : self._file_of(high) + 1]

    def _file_of(self, position_hash: int) -> int:
        """The inverse of `Merge._hash_range`."""
        return ((position_hash + 1) * len(self.files) - 1) // 2**64


def store_excluded(folder: Folder, exclusions: Exclusions) -> None:
    folder.write(_EXCLUDED, safetensors.numpy.save({"hashes": exclusions.hashes}))
    folder.write(_EXCLUDED_RECORDS, msgspec.json.encode(exclusions.records))
    if exclusions.sets:
        folder.write(_EXCLUDED_SETS, encode_sets(exclusions.sets))


def publish_excluded(folder: Folder) -> None:
    """The dataset keeps the hashes, so that a model that is trained on it can carry them."""
    if folder.exists(_EXCLUDED_SETS):
        folder.write(SETS_FILE, folder.read(_EXCLUDED_SETS))


def excluded_records(folder: Folder) -> list[Exclusion]:
    return msgspec.json.decode(folder.read(_EXCLUDED_RECORDS), type=list[Exclusion])


def merge_passes(folder: Folder, runs: Sequence[SortedRun]) -> list["Merge"]:
    """As few passes as can merge `runs` into one. The last of them writes the buckets."""
    passes: list[Merge] = []
    pass_count = next(count for count in itertools.count(1) if MOST_RUNS**count >= len(runs))
    for passes_left in range(pass_count, 1, -1):
        group_size = math.ceil(len(runs) ** (1 / passes_left))
        groups = [runs[start : start + group_size] for start in range(0, len(runs), group_size)]
        first_unit = passes[-1].units.stop if passes else 0  # The passes share a folder.
        passes.append(Merge(folder, groups, first_unit))
        runs = passes[-1].merged()
    return [*passes, Deduplicate(folder, [runs])]


@dataclasses.dataclass
class Merge(Stage):
    """Makes one run of each group. Groups keep the input's order, as the first copy of a position is the one kept."""

    title = "Merging positions"
    subfolder = "merged"

    groups: Sequence[Sequence[SortedRun]]
    first_unit: int = 0

    @functools.cached_property
    def _units_by_group(self) -> list[range]:
        """A group gets a unit for each `BUCKET_POSITIONS` of its rows, and they divide the hashes equally."""
        counts = (math.ceil(sum(run.rows for run in group) / BUCKET_POSITIONS) for group in self.groups)
        bounds = itertools.accumulate(counts, initial=self.first_unit)
        return [range(start, stop) for start, stop in itertools.pairwise(bounds)]

    @property
    def units(self) -> range:
        return range(self.first_unit, self._units_by_group[-1].stop)

    def merged(self) -> list[SortedRun]:
        return [
            SortedRun(list(map(self.unit_name, units)), sum(run.rows for run in group))
            for group, units in zip(self.groups, self._units_by_group, strict=True)
        ]

    def run(self, unit: int) -> None:
        write_sorted(self.folder, self.unit_name(unit), self._gather(unit), {})

    def _hash_range(self, unit: int) -> tuple[int, int]:
        """The lowest and the highest hash that a unit takes."""
        units = next(units for units in self._units_by_group if unit in units)
        place = unit - units.start
        return 2**64 * place // len(units), 2**64 * (place + 1) // len(units) - 1

    def _gather(self, unit: int) -> list[Positions]:
        """A unit's training and test positions, from all the runs of its group, each position once."""
        group = next(group for group, units in zip(self.groups, self._units_by_group, strict=True) if unit in units)
        low, high = self._hash_range(unit)
        parts: dict[str, list[Positions]] = {split: [] for split in SPLITS}
        for name in (name for run in group for name in run.holding(low, high)):
            self.stop_if_abandoned()
            with self.folder.shard(name) as shard:
                for split, positions in in_hash_range(shard, low, high):
                    parts[split].append(positions)
        return [Positions.concatenate(parts.pop(split)).regrouped() for split in SPLITS]


@dataclasses.dataclass
class Deduplicate(Merge):
    """A unit, or bucket, holds its train positions and then its test positions."""

    title = "Removing duplicates"
    subfolder = "buckets"

    def run(self, unit: int) -> None:
        train, test = self._gather(unit)
        # Only people's moves have a context. They are held out by the game, so their test games keep their openings.
        if test.context is None:
            test = _without(test, identity_hashes(train.boards))
        distinct = len(train) + len(test)

        low, high = self._hash_range(unit)
        excluded = safetensors.numpy.load(self.folder.read(_EXCLUDED))["hashes"]
        excluded = excluded[(excluded >= low) & (excluded <= high)]
        train, test = _without(train, excluded), _without(test, excluded)
        notes = {
            "train": len(train),
            "test": len(test),
            "excluded": distinct - len(train) - len(test),
            "origins": count_origins(train) + count_origins(test),
        }
        self.folder.write_shard(self.unit_name(unit), [train, test], notes)


def _without(positions: Positions, hashes: np.ndarray) -> Positions:
    return positions.take(np.flatnonzero(~np.isin(identity_hashes(positions.boards), hashes)))
