"""Spreading a Grain dataset over worker processes that behave well in a user's program and under a scheduler."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
import types
from collections.abc import Iterator

import grain

_ELEMENTS_AHEAD = 8


def in_processes(dataset: grain.IterDataset, workers: int) -> grain.IterDataset:
    """The same elements in the same order. Take the first ones inside `starting_workers`."""
    return dataset.mp_prefetch(grain.MultiprocessingOptions(workers, _ELEMENTS_AHEAD), _follow_the_trainer)


def _follow_the_trainer(*_: int) -> None:
    """Ctrl-C and Slurm signal every process, and the trainer needs its workers until it has saved. They end with it."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()


@contextlib.contextmanager
def starting_workers() -> Iterator[None]:
    """Hides the main module, which each new process would otherwise run again: a user's script may have no guard."""
    main, sys.modules["__main__"] = sys.modules["__main__"], types.ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main
