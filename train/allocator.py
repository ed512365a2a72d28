"""Having glibc reuse a step's working memory."""

import ctypes
import platform

# From malloc.h.
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_MAX, _ARENA_MAX = -1, -2, -4, -8


def keep_freed_memory() -> None:
    """XLA allocates tens of megabytes for each microbatch. Left alone, glibc hands them back to the system every time,
    and a third of a CPU's time goes to page faults.

    Only glibc's main arena can keep a block of over 64 MB, so call this before JAX starts its threads.
    """
    if platform.libc_ver()[0] == "glibc":
        for setting, value in {_TRIM_THRESHOLD: 2**31 - 1, _TOP_PAD: 64 << 20, _MMAP_MAX: 0, _ARENA_MAX: 1}.items():
            ctypes.CDLL(None).mallopt(setting, value)
