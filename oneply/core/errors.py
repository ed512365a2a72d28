"""The errors that users are meant to see, and warnings on stderr."""

import difflib
import errno
import logging
import os
from collections.abc import Iterable

from oneply.core.wording import harmless, without_secrets


def _made_harmless(record: logging.LogRecord) -> bool:
    record.msg, record.args = harmless(without_secrets(record.getMessage())), ()
    return True


log = logging.getLogger("oneply")
log.addFilter(_made_harmless)


class OneplyError(Exception):
    """Something the user can put right. The message names the cause and the remedy."""

    def __init__(self, *parts: object) -> None:
        super().__init__(*(without_secrets(str(part)) for part in parts))


class DivergedError(OneplyError):
    """A run's loss or weights stopped being finite."""


class UnfinishedError(KeyboardInterrupt):
    """A signal stopped the work at a checkpoint. The same call continues it.

    It is a `KeyboardInterrupt`, so that `except Exception` does not swallow a request to stop.
    """


def is_disk_full(error: BaseException) -> bool:
    """By the system's own words for it, because TensorStore passes on nothing else."""
    return any(os.strerror(number) in str(error) for number in (errno.ENOSPC, errno.EDQUOT))


def unknown(kind: str, name: str, known: Iterable[str]) -> OneplyError:
    """The error for a mistyped name, with the nearest valid one."""
    known = list(known)
    nearest = difflib.get_close_matches(name, known, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return OneplyError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(known) or '(none)'}.")


def require_positive(most: float = 10**12, /, **numbers: float | None) -> None:
    for name, number in numbers.items():
        if number is not None and not 0 < number <= most:
            raise OneplyError(f"--{name.replace('_', '-')} must be above 0 and at most {most:,}, not {number}.")
