"""How many processes are worth running."""

import os


def usable_cores() -> int:
    """Under a scheduler, only those that the job was given."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
