"""Timing work on this machine's devices."""

import functools
import time
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from oneply.model.config import Dtype
from oneply.model.execution import Execution
from oneply.model.runtime import on_cpu
from oneply.train.step import Stepper


def best_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The fastest of several calls, after one that compiles."""
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        jax.block_until_ready(work())
        times.append(time.perf_counter() - started)
    return min(times[1:])


def peak_flops(stepper: Stepper) -> float:
    """What all devices reach on a large matrix product: the yardstick for utilisation."""
    # A host's CPU devices share its cores, and any one of them uses them all.
    return _matmul_flops(stepper.execution.precision) * (jax.process_count() if on_cpu() else stepper.devices.count)


@functools.cache
def _matmul_flops(precision: Dtype) -> float:
    size = 1536 if on_cpu() else 8192
    drawn = np.random.default_rng(0).standard_normal((size, size), np.float32)
    matrix = jax.device_put(drawn if precision == "float32" else drawn.astype(jnp.bfloat16))
    product = jax.jit(functools.partial(jnp.matmul, preferred_element_type=Execution(precision).dtype))
    return 2 * size**3 / best_seconds(lambda: product(matrix, matrix))
