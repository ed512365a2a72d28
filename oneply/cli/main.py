"""The entry point, and the one place where errors become exit codes."""

import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from typing import cast

from oneply.core.errors import OneplyError, is_disk_full, log
from oneply.core.wording import harmless

Program = Callable[[Sequence[str]], object]

_USER_ERROR = 2
_INTERRUPTED = 128 + signal.SIGINT


def run(arguments: Sequence[str], script: Program | None = None) -> int:
    try:
        from oneply.cli.app import execute  # Here, so that Ctrl-C during the imports is handled too.

        (script or execute)(arguments)
    except OneplyError as error:
        print(harmless(f"oneply: {error}"), file=sys.stderr)
        return _USER_ERROR
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        remedy = (
            "Free some space, and repeat the command" if is_disk_full(error) else "Check the path and its permissions"
        )
        print(harmless(f"oneply: {cause}. {remedy}."), file=sys.stderr)
        return _USER_ERROR
    except KeyboardInterrupt:
        print("oneply: Interrupted. Repeat the command to go on from whatever it had saved.", file=sys.stderr)
        return _INTERRUPTED
    return 0


def _repeat_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a finalizer, or in JAX's callback for garbage collection."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    else:
        sys.__unraisablehook__(lost)


def main(script: Program | None = None) -> None:
    """Runs `oneply`, or a `script` that should treat errors and Ctrl-C as it does."""
    logging.basicConfig(format="%(message)s", level=logging.ERROR)
    for talkative in (log, logging.getLogger("apache_beam.options"), logging.getLogger("apache_beam.runners.dataflow")):
        talkative.setLevel(logging.WARNING)
    cast(io.TextIOWrapper, sys.stdout).reconfigure(errors="surrogateescape")  # Names go out as they came in.
    sys.unraisablehook = _repeat_lost_interrupt
    if (status := run(sys.argv[1:], script)) == _INTERRUPTED:
        # Work is saved by now, but XLA may still be compiling, and would crash if Python were torn down around it.
        sys.stdout.flush()
        os._exit(status)
    sys.exit(status)
