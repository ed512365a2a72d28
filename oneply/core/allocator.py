"""Having glibc reuse a training step's working memory."""

import ctypes
import platform

# From malloc.h.
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_MAX, _ARENA_MAX = -1, -2, -4, -8


def share_one_arena() -> None:
    """Only glibc's main arena can keep a block of over 64 MB. This has no effect on threads that have started."""
    _configure({_ARENA_MAX: 1})


def keep_freed_memory() -> None:
    """XLA allocates tens of megabytes for each microbatch.

    Left alone, glibc hands them back to the system every time, and a third of a CPU's time goes to page faults.
    """
    share_one_arena()
    _configure({_TRIM_THRESHOLD: 2**31 - 1, _TOP_PAD: 64 << 20, _MMAP_MAX: 0})


def _configure(settings: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        for setting, value in settings.items():
            ctypes.CDLL(None).mallopt(setting, value)
