"""`uci`. It imports little, as a host is waiting for the handshake."""

import os
import sys
from collections.abc import Iterator

from oneply.core.cores import share_accelerators


def uci(*, player: str = "default") -> None:
    """Be a UCI engine on stdin and stdout.

    Args:
        player: The model to start with, as NAME[:key=value,...].
    """
    from oneply.play.uci.protocol import serve

    share_accelerators()
    # The host gets a stdout of its own, and whatever a library prints goes to stderr.
    with os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1, errors="replace") as host:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        serve(_commands(), lambda line: print(line, file=host), player)
    os._exit(0)  # Python would wait for a model that is still loading, and the host for Python.


def _commands() -> Iterator[str]:
    # Not `sys.stdin`, which Python cannot close at exit while a thread waits on it.
    with open(os.dup(sys.stdin.fileno()), "rb") as stdin:
        yield from (line.decode(errors="replace") for line in stdin)
