"""Normalisations, with gradients that keep no float32 copy of their inputs."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from oneply.model.linear import as_rows

_EPSILON = 1e-5

Rows = Float[Array, "rows width"]
_Saved = tuple[Rows, Float[Array, "rows 1"], Float[Array, "rows 1"], Float[Array, " width"]]


class LayerNorm(nnx.Module):
    def __init__(self, width: int, dtype: DTypeLike, rngs: nnx.Rngs) -> None:
        # Flax's initialisers, which each take a key, and so decide what weights a seed gives the later layers.
        usual = nnx.LayerNorm(width, rngs=rngs)
        assert usual.scale is not None and usual.bias is not None
        self.dtype, self.scale, self.bias = dtype, usual.scale, usual.bias

    def __call__(self, tokens: Float[Array, "*tokens width"]) -> Array:
        rows = as_rows(tokens.astype(self.dtype))
        return _normalise(rows, self.scale[...], self.bias[...]).reshape(tokens.shape)


def _normalise_saving(rows: Rows, scale: Array, bias: Array) -> tuple[Rows, _Saved]:
    exact = rows.astype(jnp.float32)
    mean = exact.mean(axis=-1, keepdims=True)
    variance = jnp.maximum(jnp.square(exact).mean(axis=-1, keepdims=True) - jnp.square(mean), 0)
    inverse_deviation = jax.lax.rsqrt(variance + _EPSILON)
    normalised = (exact - mean) * (inverse_deviation * scale) + bias
    return normalised.astype(rows.dtype), (rows, mean, inverse_deviation, scale)


def _gradients(saved: _Saved, of_outputs: Rows) -> tuple[Rows, Array, Array]:
    rows, mean, inverse_deviation, scale = saved
    standard = (rows.astype(jnp.float32) - mean) * inverse_deviation
    of_outputs = of_outputs.astype(jnp.float32)
    of_standard = of_outputs * scale
    through_mean = of_standard.mean(axis=-1, keepdims=True)
    through_deviation = standard * (of_standard * standard).mean(axis=-1, keepdims=True)
    of_rows = inverse_deviation * (of_standard - through_mean - through_deviation)
    return of_rows.astype(rows.dtype), (of_outputs * standard).sum(axis=0), of_outputs.sum(axis=0)


@jax.custom_vjp
def _normalise(rows: Rows, scale: Array, bias: Array) -> Rows:
    return _normalise_saving(rows, scale, bias)[0]


_normalise.defvjp(_normalise_saving, _gradients)


def _scale_saving(vectors: Array) -> tuple[Array, tuple[Array, Array]]:
    exact = vectors.astype(jnp.float32)
    inverse_rms = jax.lax.rsqrt(jnp.square(exact).mean(axis=-1, keepdims=True) + _EPSILON)
    scaled = (exact * inverse_rms).astype(vectors.dtype)
    return scaled, (scaled, inverse_rms)  # Attention keeps `scaled` for its own gradient anyway.


def _scale_gradient(saved: tuple[Array, Array], of_outputs: Array) -> tuple[Array]:
    scaled, inverse_rms = saved
    direction, of_outputs = scaled.astype(jnp.float32), of_outputs.astype(jnp.float32)
    through_length = direction * (of_outputs * direction).mean(axis=-1, keepdims=True)
    return ((inverse_rms * (of_outputs - through_length)).astype(scaled.dtype),)


@jax.custom_vjp
def unit_rms(vectors: Float[Array, "*vectors depth"]) -> Float[Array, "*vectors depth"]:
    """There is no learned gain, since that could grow as the weights would have."""
    return _scale_saving(vectors)[0]


unit_rms.defvjp(_scale_saving, _scale_gradient)
