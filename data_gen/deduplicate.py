"""Stage 3: gather one range of hashes from every chunk. All copies of a position meet there, and come out mixed."""

import dataclasses

import numpy as np
import safetensors.numpy

from oneply.board.tokens import identity_hashes
from oneply.data_gen.extract import Extract, in_hash_range
from oneply.data_gen.folder import WORK, Folder
from oneply.data_gen.stage import Stage
from oneply.datasets.dataset import SPLITS
from oneply.datasets.positions import Positions

BUCKET_POSITIONS = 1_000_000  # What bounds a worker's memory.
_EXCLUDED = f"{WORK}/excluded"


def store_excluded(folder: Folder, hashes: np.ndarray) -> None:
    folder.write(_EXCLUDED, safetensors.numpy.save({"hashes": hashes}))


@dataclasses.dataclass
class Deduplicate(Stage):
    """A unit, or bucket, holds its train positions and then its test positions."""

    title = "Removing duplicates"
    subfolder = "buckets"

    chunks: int
    extracted_rows: int

    @property
    def units(self) -> int:
        return -(-self.extracted_rows // BUCKET_POSITIONS)

    def run(self, unit: int) -> None:
        low, high = 2**64 * unit // self.units, 2**64 * (unit + 1) // self.units - 1
        parts: dict[str, list[Positions]] = {split: [] for split in SPLITS}
        for chunk in range(self.chunks):
            self.stop_if_abandoned()
            with self.folder.shard(Extract.unit_name(chunk)) as shard:
                for split, positions in in_hash_range(shard, low, high):
                    parts[split].append(positions)
        train, test = (Positions.concatenate(parts.pop(split)).regrouped() for split in SPLITS)
        if test.context is None:  # People's held-out games stay whole, openings included.
            test = _without(test, identity_hashes(train.boards))
        distinct = len(train) + len(test)
        excluded = safetensors.numpy.load(self.folder.read(_EXCLUDED))["hashes"]
        train, test = (_without(each, excluded[(excluded >= low) & (excluded <= high)]) for each in (train, test))
        notes = {"train": len(train), "test": len(test), "excluded": distinct - len(train) - len(test)}
        self.folder.write_shard(self.unit_name(unit), [train, test], notes)


def _without(positions: Positions, hashes: np.ndarray) -> Positions:
    return positions.take(np.flatnonzero(~np.isin(identity_hashes(positions.boards), hashes)))
