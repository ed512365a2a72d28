"""Hearing a request to stop, without stopping in the middle of a step."""

import contextlib
import signal
import threading
from collections.abc import Iterator

from oneply.core.errors import log


@contextlib.contextmanager
def noting_signals() -> Iterator[threading.Event]:
    """Turns the first SIGTERM or Ctrl-C into an event. A second Ctrl-C has its usual effect."""
    event = threading.Event()

    def note(number: int, _: object) -> None:
        log.warning("Stopping at a checkpoint.")
        event.set()
        if number == signal.SIGINT:
            signal.signal(signal.SIGINT, previous[signal.SIGINT])

    numbers = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, note) for number in numbers}
    try:
        yield event
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
