"""Spreading a Grain dataset over worker processes that behave well under a scheduler."""

import os
import signal

import grain

from oneply.core.processes import when_parent_ends

_ELEMENTS_AHEAD = 8


def in_processes(dataset: grain.IterDataset, workers: int) -> grain.IterDataset:
    """The same elements in the same order. Take the first ones inside `starting_processes`."""
    return dataset.mp_prefetch(grain.MultiprocessingOptions(workers, _ELEMENTS_AHEAD), _follow_the_trainer)


def _follow_the_trainer(*_: int) -> None:
    """Ctrl-C and Slurm signal every process, and the trainer needs its workers until it has saved. They end with it."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    when_parent_ends(lambda: os._exit(0))
