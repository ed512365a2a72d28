"""Which of the machine's processors a command uses."""

import os
import resource
import sys

# For a worker process. It has a core of its own, and any accelerator is its driver's.
ONE_CORE = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "1", "PJRT_NPROC": "1", "OMP_NUM_THREADS": "1"}


def usable_cores() -> int:
    """Under a scheduler, only those that the job was given."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cpu_seconds() -> float:
    """Of this process and its finished children. Unlike the clock, it ignores what else the machine is doing."""
    return sum(sum(resource.getrusage(whose)[:2]) for whose in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def leave_accelerators_alone() -> None:
    """For a command that needs none. JAX would take most of a GPU's memory, or wait for a TPU pod's other hosts."""
    if "jax" not in sys.modules:
        os.environ["JAX_PLATFORMS"] = "cpu"
