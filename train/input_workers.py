"""Spreading a Grain dataset over worker processes that behave well under a scheduler."""

import os
import signal

import grain
import numpy as np

from oneply.core.processes import when_parent_ends

_SHARED_A_WORKER = 2  # Elements wait in shared memory, of which a container may have only 64 MB.


def in_processes(dataset: grain.IterDataset, workers: int, ahead: int) -> grain.IterDataset:
    """The same elements in the same order. Take the first ones inside `starting_processes`.

    Each must be a dictionary of arrays, which Grain sends through shared memory. Anything else would fill a worker's
    pipe, and the worker could then not exit until Grain killed it, 25 seconds later.
    """
    shared = dataset.mp_prefetch(grain.MultiprocessingOptions(workers, _SHARED_A_WORKER), _follow_the_trainer)
    return grain.experimental.ThreadPrefetchIterDataset(shared.map(_copied), prefetch_buffer_size=ahead)


def _copied(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Out of shared memory, which is then freed."""
    return {name: np.array(array) for name, array in arrays.items()}


def _follow_the_trainer(*_: int) -> None:
    """Ctrl-C and Slurm signal every process, and the trainer needs its workers until it has saved. They end with it."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    when_parent_ends(lambda: os._exit(0))
