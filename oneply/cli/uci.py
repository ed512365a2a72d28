"""`uci`, and the `oneply-uci` program. It imports little, as a host is waiting for the handshake."""

import contextlib
import os
import sys


def uci(*, player: str = "default") -> None:
    """Be a UCI engine on stdin and stdout.

    Args:
        player: The model to start with, as NAME[:key=value,...].
    """
    from oneply.play.uci.protocol import serve

    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # So that several engines can share a GPU.
    # The host gets a stdout of its own, and whatever a library prints goes to stderr.
    with os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1, errors="replace") as host:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        lines = (line.decode(errors="replace") for line in sys.stdin.buffer)
        serve(lines, lambda line: print(line, file=host), player)


def main() -> None:
    if len(sys.argv) > 1:
        from oneply.cli import main as command_line

        sys.argv.insert(1, "uci")
        command_line.main()
    with contextlib.suppress(KeyboardInterrupt, BrokenPipeError):
        uci()
