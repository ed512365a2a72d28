"""The positions on which every round's model is scored."""

import concurrent.futures
import contextlib
from collections.abc import Sequence

import numpy as np

from oneply.data_gen.job import Source
from oneply.data_gen.labeller import BATCH
from oneply.datasets.dataset import add_shard, finish_dataset
from oneply.datasets.positions import Positions
from oneply.distil.sampler import held_out_samples
from oneply.distil.samples import Kind, Sample
from oneply.distil.teacher import Teacher, TeacherSettings
from oneply.engines.stockfish import Search
from oneply.storage.places import Place


def label_held_out(
    inputs: dict[Kind, list[Source]], count: int, settings: TeacherSettings, workers: int, folder: Place
) -> dict[Kind, Positions]:
    """Up to `count` of each kind that has any. They are also written to `folder`, as a dataset's test split."""

    def label(samples: Sequence[Sample]) -> Positions:
        with contextlib.closing(Teacher(settings)) as teacher:
            return teacher.label(samples).positions

    held_out = {}
    workers = workers if isinstance(settings.source, Search) else 1  # Each thread would load the teacher.
    with concurrent.futures.ThreadPoolExecutor(workers) as pool:
        for kind, files in inputs.items():
            samples = held_out_samples(files, count)
            # In whole batches, so that the labels do not depend on the number of workers.
            size = BATCH * (len(samples) // (BATCH * workers) + 1)
            parts = pool.map(label, [samples[start : start + size] for start in range(0, len(samples), size)])
            if len(positions := Positions.concatenate(list(parts))):
                held_out[kind] = positions
    for kind, positions in held_out.items():
        add_shard(folder, f"test-{kind}.shard", positions, np.random.default_rng(0))
    finish_dataset(folder, [f"test-{kind}.shard" for kind in held_out], "action_values", 0, settings.engine)
    return held_out
