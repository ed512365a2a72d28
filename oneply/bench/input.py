"""The input pipeline alone, from shards on disk to padded batches."""

import collections
import itertools
import tempfile
import time
from pathlib import Path

import numpy as np

from oneply.bench.workload import sample_positions
from oneply.core.cores import usable_cores
from oneply.datasets.dataset import finish_dataset, open_data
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
        finish_dataset(folder, [path.name], "action_values", 0)
        pipeline, workers = Pipeline(open_data(folder).parts(), config.model, config.recipe), usable_cores()
        started, cpu_started = time.perf_counter(), time.process_time()
        with pipeline.batches(0) as batches:
            positions = sum(batch.counts.size for batch in itertools.islice(batches, _BATCHES))
            seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
        with pipeline.batches(0, workers=workers) as batches:
            started, cpu_started = time.perf_counter(), time.process_time()  # The workers have started by now.
            collections.deque(itertools.islice(batches, _BATCHES), maxlen=0)
            with_workers = {
                "workers": workers,
                "positions_per_second": positions / (time.perf_counter() - started),
                "positions_per_trainer_cpu_second": positions / (time.process_time() - cpu_started),
            }
    return {
        "positions_per_second": positions / seconds,
        "positions_per_cpu_second": positions / cpu_seconds,
        "with_workers": with_workers,
    }
