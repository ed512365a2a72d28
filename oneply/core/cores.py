"""Which of the machine's processors a command uses."""

import os
import sys


def usable_cores() -> int:
    """Under a scheduler, only those that the job was given."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def leave_accelerators_alone() -> None:
    """For a command that needs none. JAX would take most of a GPU's memory, or wait for a TPU pod's other hosts."""
    if "jax" not in sys.modules:
        os.environ["JAX_PLATFORMS"] = "cpu"
