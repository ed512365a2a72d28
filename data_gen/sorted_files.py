"""Work files in hash order: train positions and then test positions, with a sparse index that finds any range."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from oneply.data_gen.folder import Folder
from oneply.datasets.dataset import SPLITS, Split
from oneply.datasets.positions import Positions
from oneply.datasets.shards import BLOCK_POSITIONS, Shard


def write_sorted(folder: Folder, name: str, splits: Sequence[Positions], notes: Mapping[str, object]) -> None:
    index = {split: each.hashes()[::BLOCK_POSITIONS].tolist() for split, each in zip(SPLITS, splits, strict=True)}
    folder.write_shard(name, splits, {**notes, "train": len(splits[0]), "index": index})


def in_hash_range(shard: Shard, low: int, high: int) -> Iterator[tuple[Split, Positions]]:
    """Each split's positions whose hashes lie from `low` through `high`."""
    notes = shard.summary.notes
    bounds = (0, notes["train"], shard.summary.positions)
    for split, offset, end in zip(SPLITS, bounds, bounds[1:], strict=False):
        index = np.array(notes["index"][split], np.uint64)
        first = max(int(np.searchsorted(index, np.uint64(low))) - 1, 0)
        last = int(np.searchsorted(index, np.uint64(high), "right"))
        near = shard.read(offset + first * BLOCK_POSITIONS, min(offset + last * BLOCK_POSITIONS, end))
        hashes = near.hashes()
        yield split, near.take(np.flatnonzero((hashes >= low) & (hashes <= high)))
