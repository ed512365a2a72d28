"""Keeping XLA from fusing too much."""

from collections.abc import Sequence
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax.experimental.xla_metadata import set_xla_metadata
from jaxtyping import Array

Arrays = TypeVar("Arrays")


def materialised(arrays: Arrays) -> Arrays:
    """The same arrays, computed once and written to memory.

    On a CPU, XLA fuses cheap integer arithmetic into every reader, however long the chain, and then cannot vectorise
    it. That makes bitboards twenty times slower. It ignores `optimization_barrier`, but not a call that it may not
    inline. On an accelerator, fusion does help.
    """
    return jax.lax.platform_dependent(arrays, cpu=_through_a_call, default=_identity)


def _through_a_call(arrays: Arrays) -> Arrays:
    with set_xla_metadata(inlineable="false"):
        return jax.jit(_identity)(arrays)


def stacked(arrays: Sequence[Array], axis: int = 0) -> Array:
    return materialised(jnp.stack(materialised(list(arrays)), axis))


def _identity(arrays: Arrays) -> Arrays:
    return arrays
