"""Listening on this machine alone."""

import contextlib
import os
import socket
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self

import uvicorn

from oneply.board_app.roster import Roster
from oneply.board_app.routes import board_app
from oneply.core.errors import OneplyError

_LOOPBACK = "127.0.0.1"
_ANSWERS_AT_ONCE = 32


class BoardServer:
    """Once made, it has its players and accepts connections at `url`. `run` answers them."""

    def __init__(self, specs: Sequence[str], port: int) -> None:
        with contextlib.ExitStack() as stack:
            self._socket = stack.enter_context(_listen(port))
            roster = stack.enter_context(contextlib.closing(Roster(specs)))
            workers = ThreadPoolExecutor(_ANSWERS_AT_ONCE)
            stack.callback(workers.shutdown, wait=False, cancel_futures=True)
            app = board_app(roster, workers)
            config = uvicorn.Config(app, ws="none", lifespan="off", log_config=None, timeout_graceful_shutdown=1)
            self._server, self._opened = uvicorn.Server(config), stack.pop_all()
        self.url = f"http://{_LOOPBACK}:{self._socket.getsockname()[1]}"

    def run(self) -> None:
        """Until Ctrl-C."""
        self._server.run([self._socket])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()


def _listen(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise OneplyError(f"--port must be from 0 to 65535, not {port}.")
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise OneplyError(f"Cannot listen on port {port}: {cause}. Choose another, or any with --port 0.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or a short answer waits 40 ms for an ACK.
    return listener
