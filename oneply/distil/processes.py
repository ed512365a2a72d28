"""Worker processes that call the methods of one object in the driver.

`multiprocessing` would start them by running the user's script again.
"""

import contextlib
import multiprocessing.connection
import os
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Any, cast

from oneply.core.cores import ONE_CORE
from oneply.core.errors import OneplyError

Call = Callable[..., Any]  # Takes the name of the driver's method, and then its arguments.

_POLL_SECONDS = 0.5


def serve_workers(jobs: Sequence[Callable[[Call], None]], driver: object, stop: threading.Event) -> None:
    """Runs each job in a process, until all have returned or `stop` is set. What one raises is raised here."""
    with contextlib.ExitStack() as stack:
        connections = [_start_worker(stack) for _ in jobs]
        with _noticing_a_kill():
            for connection, job in zip(connections, jobs, strict=True):
                connection.send(job)
        while connections and not stop.is_set():
            for connection in cast(list[Connection], multiprocessing.connection.wait(connections, _POLL_SECONDS)):
                with _noticing_a_kill():
                    name, arguments = connection.recv()
                if name:
                    answer = getattr(driver, name)(*arguments)
                    with _noticing_a_kill():
                        connection.send(answer)
                elif arguments:
                    raise arguments[0]
                else:
                    connections.remove(connection)


@contextlib.contextmanager
def _noticing_a_kill() -> Iterator[None]:
    try:
        yield
    except (EOFError, ConnectionError):
        raise OneplyError(
            "A worker was killed, perhaps for lack of memory. Repeat the command with fewer --workers."
        ) from None


def _start_worker(stack: contextlib.ExitStack) -> Connection:
    ours, theirs = multiprocessing.connection.Pipe()
    with theirs:
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
            pass_fds=[theirs.fileno()],
            env=os.environ | ONE_CORE | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # So that Ctrl-C reaches only the driver.
        )
    stack.enter_context(ours)
    stack.enter_context(worker)
    stack.callback(worker.terminate)
    return ours


def _work(connection: Connection) -> None:
    def call(name: str, *arguments: object) -> Any:
        connection.send((name, arguments))
        return connection.recv()

    try:
        connection.recv()(call)
    except (OneplyError, OSError) as error:
        connection.send((None, [error]))
    except Exception:  # As text, since not every exception can be sent.
        connection.send((None, [RuntimeError(f"A worker failed.\n{traceback.format_exc()}")]))
    else:
        connection.send((None, []))


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError):  # The driver has gone.
        _work(Connection(int(sys.argv[1])))
