"""Which of the machine's processors a command uses."""

import functools
import os
import platform
import re
import resource
import sys
from pathlib import Path

# For a worker process. It has a core of its own, and any accelerator is its driver's.
ONE_CORE = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "1", "PJRT_NPROC": "1", "OMP_NUM_THREADS": "1"}
_DESCRIBES_PROCESSOR = re.compile(r"^(?:model name|flags|Features|CPU part)\s*:.*", re.MULTILINE)


def usable_cores() -> int:
    """Under a scheduler, only those that the job was given."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def processor() -> str:
    """Its model and instruction sets. Where those are unknown, the machine's name stands for them."""
    try:
        return " ".join(sorted(set(_DESCRIBES_PROCESSOR.findall(Path("/proc/cpuinfo").read_text()))))
    except OSError:
        return f"{platform.node()} {platform.machine()}"


def multiplies_bfloat16() -> bool:
    return not {"avx512_bf16", "amx_bf16"}.isdisjoint(processor().split())


def cpu_seconds() -> float:
    """Of this process and its finished children. Unlike the clock, it ignores what else the machine is doing."""
    return sum(sum(resource.getrusage(whose)[:2]) for whose in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def leave_accelerators_alone() -> None:
    """For a command that needs none. JAX would take most of a GPU's memory, or wait for a TPU pod's other hosts."""
    if "jax" not in sys.modules:
        os.environ["JAX_PLATFORMS"] = "cpu"


def share_accelerators() -> None:
    """For one of several processes on a machine. JAX would give the first of them 75% of a GPU's memory."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
