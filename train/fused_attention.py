"""The check that cuDNN's attention must pass, on this GPU and for this step's shapes, before a run uses it."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from oneply.board.tokens import SEQUENCE_TOKENS
from oneply.model.config import ModelConfig
from oneply.model.layers import attend, cudnn_takes
from oneply.model.runtime import GPU_COMPILE
from oneply.train.timing import best_seconds

_TOLERANCE = 0.05  # Of an array's largest entry. Rounding to bfloat16 makes about a fifth of that.
_EXAMPLES = 128


class Shape(NamedTuple):
    queries: int
    keys: int
    real_keys: int | None
    biased: bool


def fused_shapes(model: ModelConfig, widths: Sequence[int]) -> list[Shape]:
    """Those that the step would hand to cuDNN, with the one that most layers have first."""
    if model.attention == "shared":
        shapes = [Shape(queries, model.squares, None, True) for queries in (model.squares, *widths)]
    elif model.target == "state_value":
        shapes = [Shape(SEQUENCE_TOKENS - 1, SEQUENCE_TOKENS - 1, None, False)]
    else:
        shapes = [Shape(SEQUENCE_TOKENS + 1, SEQUENCE_TOKENS + 1, SEQUENCE_TOKENS, False)]
    return [each for each in dict.fromkeys(shapes) if cudnn_takes(each.queries, each.keys, model.width // model.heads)]


def find_fault(model: ModelConfig, shapes: Sequence[Shape]) -> str | None:
    """Why the kernel cannot be trusted, if its outputs or gradients are not those of plain attention."""
    for shape in shapes:
        try:
            fused, plain = (jax.device_get(_trial(model, shape, fused=each)()) for each in (True, False))
        except (NotImplementedError, ValueError, RuntimeError) as error:
            return str(error).partition("\n")[0]
        for found, expected in zip(fused, plain, strict=True):
            if not np.abs(found - expected).max() <= _TOLERANCE * np.abs(expected).max():  # NaN fails too.
                return f"its results differ from plain attention's, for {shape.queries} queries and {shape.keys} keys"
    return None


def is_faster(model: ModelConfig, shape: Shape) -> bool:
    return best_seconds(_trial(model, shape, fused=True)) < best_seconds(_trial(model, shape, fused=False))


def _trial(model: ModelConfig, shape: Shape, *, fused: bool) -> Callable[[], list[Array]]:
    """A forward and a backward pass, on random inputs that depend only on the shape."""
    rng, heads = np.random.default_rng(0), (model.heads, model.width // model.heads)

    def random(*sizes: int) -> Array:
        return jnp.asarray(rng.standard_normal((_EXAMPLES, *sizes), np.float32), jnp.bfloat16)

    of_outputs, *inputs = (random(count, *heads) for count in (shape.queries, shape.queries, shape.keys, shape.keys))
    bias = random(model.heads, shape.queries, shape.keys) if shape.biased else None

    @functools.partial(jax.jit, compiler_options=GPU_COMPILE)
    def passes(of_outputs: Array, *inputs: Array | None) -> list[Array]:
        outputs, backward = jax.vjp(functools.partial(attend, fused=fused, real_keys=shape.real_keys), *inputs)
        return [each.astype(jnp.float32) for each in jax.tree.leaves([outputs, backward(of_outputs)])]

    return functools.partial(passes, of_outputs, *inputs, bias)
