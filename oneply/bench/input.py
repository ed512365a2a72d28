"""The input pipeline alone, from shards on disk to padded batches."""

import itertools
import tempfile
import time
from pathlib import Path

import numpy as np

from oneply.bench.workload import sample_positions
from oneply.datasets.dataset import ShardEntry, ShardFile
from oneply.datasets.shards import write_shard
from oneply.train.config import resolve_config
from oneply.train.pipeline import Pipeline

_SHARD_POSITIONS = 1_000_000
_DISTINCT = 4000
_BATCHES = 768


def run() -> dict[str, object]:
    config, sample, rng = resolve_config("9M-shared"), sample_positions(_DISTINCT), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "train.shard"
        with path.open("wb") as file:
            write_shard(file, (sample.take(rng.permutation(_DISTINCT)) for _ in range(_SHARD_POSITIONS // _DISTINCT)))
        shard = ShardFile(path, ShardEntry(path.name, "train", _SHARD_POSITIONS, 0, ""))
        started, cpu_started = time.perf_counter(), time.process_time()
        with Pipeline([shard], config.model, config.recipe).batches(0) as batches:
            positions = sum(batch.counts.size for batch in itertools.islice(batches, _BATCHES))
            seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
    return {"positions_per_second": positions / seconds, "positions_per_cpu_second": positions / cpu_seconds}
