"""Child processes that behave well in a user's program, for labelling and for Grain's readers."""

import contextlib
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import types
from collections.abc import Callable, Iterator, Mapping
from multiprocessing.process import BaseProcess

_starting = threading.Lock()


@contextlib.contextmanager
def starting_processes() -> Iterator[None]:
    """Hides the main module, which `multiprocessing` would run again in each: a user's script may have no guard."""
    with _starting:
        main, sys.modules["__main__"] = sys.modules["__main__"], types.ModuleType("__main__")
        try:
            yield
        finally:
            sys.modules["__main__"] = main


def when_parent_ends(action: Callable[[], object]) -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            action()

    threading.Thread(target=watch, daemon=True).start()


@contextlib.contextmanager
def child_process(work: Callable[[], None], variables: Mapping[str, str]) -> Iterator[BaseProcess]:
    """It gets SIGTERM when the block or this process ends. Ctrl-C does not reach it."""
    process = multiprocessing.get_context("spawn").Process(target=_run, args=(pickle.dumps(work), variables))
    with starting_processes():
        process.start()
    try:
        yield process
    finally:
        process.terminate()
        process.join()


def _run(pickled_work: bytes, variables: Mapping[str, str]) -> None:
    os.setsid()
    when_parent_ends(lambda: os.kill(os.getpid(), signal.SIGTERM))
    os.environ.update(variables)  # Before unpickling imports the libraries that read them.
    pickle.loads(pickled_work)()
