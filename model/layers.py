"""The transformer layer that both attention forms are made of."""

import math
from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from oneply.model.config import ModelConfig
from oneply.model.execution import Execution
from oneply.model.linear import as_rows, batched_product, linear
from oneply.model.norm import LayerNorm, unit_rms

Activation = Literal["inputs", "attention_logits", "attention", "head_outputs", "neurons", "hidden"]
LayerTap = Callable[[Activation, Array], Array]  # Is shown each activation, and returns what takes its place.
_CUDNN_DEPTH = 128


def untouched(_: Activation, activation: Array) -> Array:
    return activation


def cudnn_takes(queries: int, keys: int, depth: int) -> bool:
    """The shapes that JAX lets cuDNN's attention train on, on any GPU that has it."""
    return queries % 2 == keys % 2 == depth % 8 == 0 and depth <= _CUDNN_DEPTH


def attend(
    query: Float[Array, "batch queries heads depth"],
    key: Float[Array, "batch keys heads depth"],
    value: Float[Array, "batch keys heads depth"],
    bias: Float[Array, "batch heads queries keys"] | None,
    *,
    fused: bool,
    for_cpu: bool = False,
    real_keys: int | None = None,
    tap: LayerTap = untouched,
) -> Float[Array, "batch queries heads depth"]:
    """Any keys after the first `real_keys` are padding. `fused` asks for cuDNN's kernel, if it takes the shapes."""
    if fused and cudnn_takes(query.shape[1], key.shape[1], query.shape[3]):
        bias = None if bias is None else bias.astype(query.dtype)
        lengths = None if real_keys is None else jnp.full(len(key), real_keys, jnp.int32)
        return jax.nn.dot_product_attention(
            query, key, value, bias, key_value_seq_lengths=lengths, implementation="cudnn"
        )
    query /= math.sqrt(query.shape[-1])
    if for_cpu:
        logits = batched_product(query.transpose(0, 2, 1, 3), key.transpose(0, 2, 3, 1)).astype(jnp.float32)
    else:
        logits = jnp.einsum("bqhd,bkhd->bhqk", query, key).astype(jnp.float32)
    if real_keys is not None:
        logits = jnp.where(np.arange(key.shape[1]) < real_keys, logits, -jnp.inf)
    logits = tap("attention_logits", logits if bias is None else logits + bias)
    weights = tap("attention", jax.nn.softmax(logits).astype(value.dtype))
    if for_cpu:
        return batched_product(weights, value.transpose(0, 2, 1, 3)).transpose(0, 2, 1, 3)
    return jnp.einsum("bhqk,bkhd->bqhd", weights, value)


class Layer(nnx.Module):
    """Attention and then SwiGLU, each behind a LayerNorm and without biases. There is no causal mask."""

    def __init__(self, config: ModelConfig, execution: Execution, rngs: nnx.Rngs) -> None:
        def matrix(inputs: int, outputs: int, gain: float = 1) -> nnx.Linear:
            initial = nnx.initializers.variance_scaling(gain**2, "fan_in", "truncated_normal")
            return linear(inputs, outputs, initial, dtype=dtype, rngs=rngs, mixed=execution.mixed)

        width, hidden, dtype = config.width, config.widening * config.width, execution.dtype
        # Our layers start close to the identity, which learns faster.
        residual_gain = 1 if config.attention == "full" else 0.25 / math.sqrt(config.layers)
        self.heads, self.qk_norm, self.execution = config.heads, config.qk_norm, execution
        self.attention_norm = LayerNorm(width, dtype, rngs)
        self.query, self.key, self.value = (matrix(width, width) for _ in range(3))
        self.out = matrix(width, width, residual_gain)
        self.feed_forward_norm = LayerNorm(width, dtype, rngs)
        self.gate, self.up = matrix(width, hidden), matrix(width, hidden)
        self.down = matrix(hidden, width, residual_gain)

    def __call__(
        self,
        tokens: Float[Array, "batch queries width"],
        bias: Float[Array, "batch heads queries keys"] | None = None,
        context: Float[Array, "batch keys width"] | None = None,
        real_keys: int | None = None,
        tap: LayerTap = untouched,
    ) -> Float[Array, "batch queries width"]:
        """`tokens` attend to `context` if there is one, and to each other if not."""

        def by_token(rows: Array) -> Array:
            return rows.reshape(tokens.shape[0], -1, rows.shape[-1])

        # One row a token. With three axes, XLA may give the residual stream a layout that every layer must transpose.
        rows = as_rows(tap("inputs", tokens))
        with jax.named_scope("attention"):
            queries = self.attention_norm(rows)
            keys = queries if context is None else self.attention_norm(as_rows(context))
            projected = map(by_token, (self.query(queries), self.key(keys), self.value(keys)))
            query, key, value = (each.reshape(*each.shape[:2], self.heads, -1) for each in projected)
            if self.qk_norm:
                query, key = unit_rms(query), unit_rms(key)
            fused, for_cpu = self.execution.fused_attention, self.execution.for_cpu
            attended = attend(query, key, value, bias, fused=fused, for_cpu=for_cpu, real_keys=real_keys, tap=tap)
            rows += self.out(tap("head_outputs", attended).reshape(rows.shape))
        with jax.named_scope("feed_forward"):
            neurons = tap("neurons", by_token(self.neurons(self.feed_forward_norm(rows))))
            return tap("hidden", by_token(rows + self.down(as_rows(neurons))))

    def neurons(self, normed: Float[Array, "rows width"]) -> Float[Array, "rows hidden"]:
        return jax.nn.silu(self.gate(normed)) * self.up(normed)
