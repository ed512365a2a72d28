"""The transformer layer that both attention forms are made of."""

import math
from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from oneply.model.config import ModelConfig
from oneply.model.execution import Execution
from oneply.model.linear import linear

Activation = Literal["inputs", "attention", "head_outputs", "neurons", "hidden"]
LayerTap = Callable[[Activation, Array], Array]  # Is shown each activation, and returns what takes its place.


def untouched(_: Activation, activation: Array) -> Array:
    return activation


def layer_norm(width: int, dtype: DTypeLike, rngs: nnx.Rngs) -> nnx.LayerNorm:
    return nnx.LayerNorm(width, epsilon=1e-5, dtype=dtype, rngs=rngs)


def attend(
    query: Float[Array, "batch queries heads depth"],
    key: Float[Array, "batch keys heads depth"],
    value: Float[Array, "batch keys heads depth"],
    bias: Float[Array, "batch heads queries keys"] | None,
    *,
    fused: bool,
    tap: LayerTap = untouched,
) -> Float[Array, "batch queries heads depth"]:
    if fused:
        bias = None if bias is None else bias.astype(query.dtype)
        kernel: Literal["cudnn", "xla"] = "cudnn" if jax.default_backend() == "gpu" else "xla"
        return jax.nn.dot_product_attention(query, key, value, bias, implementation=kernel)
    logits = jnp.einsum("bqhd,bkhd->bhqk", query / math.sqrt(query.shape[-1]), key).astype(jnp.float32)
    weights = jax.nn.softmax(logits if bias is None else logits + bias).astype(value.dtype)
    return jnp.einsum("bhqk,bkhd->bqhd", tap("attention", weights), value)


class Layer(nnx.Module):
    """Attention and then SwiGLU, each behind a LayerNorm and without biases. There is no causal mask."""

    def __init__(self, config: ModelConfig, execution: Execution, rngs: nnx.Rngs) -> None:
        def matrix(inputs: int, outputs: int, gain: float = 1) -> nnx.Linear:
            initial = nnx.initializers.variance_scaling(gain**2, "fan_in", "truncated_normal")
            return linear(inputs, outputs, initial, dtype=dtype, rngs=rngs, mixed=execution.mixed)

        width, hidden, dtype = config.width, config.widening * config.width, execution.dtype
        # Our layers start close to the identity, which learns faster.
        residual_gain = 1 if config.attention == "full" else 0.25 / math.sqrt(config.layers)
        self.heads, self.fused_attention = config.heads, execution.fused_attention
        self.attention_norm = layer_norm(width, dtype, rngs)
        self.query, self.key, self.value = (matrix(width, width) for _ in range(3))
        self.out = matrix(width, width, residual_gain)
        self.feed_forward_norm = layer_norm(width, dtype, rngs)
        self.gate, self.up = matrix(width, hidden), matrix(width, hidden)
        self.down = matrix(hidden, width, residual_gain)

    def __call__(
        self,
        tokens: Float[Array, "batch queries width"],
        bias: Float[Array, "batch heads queries keys"] | None = None,
        context: Float[Array, "batch keys width"] | None = None,
        tap: LayerTap = untouched,
    ) -> Float[Array, "batch queries width"]:
        """`tokens` attend to `context` if there is one, and to each other if not."""
        tokens = tap("inputs", tokens)
        with jax.named_scope("attention"):
            queries = self.attention_norm(tokens)
            keys = queries if context is None else self.attention_norm(context)
            projected = (self.query(queries), self.key(keys), self.value(keys))
            query, key, value = (each.reshape(*each.shape[:2], self.heads, -1) for each in projected)
            attended = attend(query, key, value, bias, fused=self.fused_attention, tap=tap)
            tokens += self.out(tap("head_outputs", attended).reshape(tokens.shape))
        with jax.named_scope("feed_forward"):
            normed = self.feed_forward_norm(tokens)
            neurons = tap("neurons", jax.nn.silu(self.gate(normed)) * self.up(normed))
            return tap("hidden", tokens + self.down(neurons))
