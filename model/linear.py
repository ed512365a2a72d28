"""Linear layers whose gradients suit XLA's CPU kernels. On an accelerator they are plain matrix products."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float


@jax.custom_vjp
def _product(inputs: Float[Array, "rows inputs"], kernel: Float[Array, "inputs outputs"]) -> Array:
    return inputs @ kernel


def _product_gradients(saved: tuple[Array, Array], of_outputs: Array) -> tuple[Array, Array]:
    inputs, kernel = saved
    of_kernel = jax.lax.platform_dependent(
        inputs, of_outputs, cpu=_transposing_the_narrower, default=lambda inputs, of_outputs: inputs.T @ of_outputs
    )
    return of_outputs @ kernel.T, of_kernel


def _transposing_the_narrower(inputs: Array, of_outputs: Array) -> Array:
    """A CPU has to copy one operand to transpose it. Left alone, XLA picks the outputs, however wide they are."""
    if inputs.shape[1] <= of_outputs.shape[1]:
        return jax.lax.optimization_barrier(inputs.T) @ of_outputs
    return jax.lax.optimization_barrier(jax.lax.optimization_barrier(of_outputs.T) @ inputs).T


_product.defvjp(lambda inputs, kernel: (inputs @ kernel, (inputs, kernel)), _product_gradients)


def _by_rows(matrix: Array) -> Array:
    """Flattening makes XLA lay it out by rows."""
    return jax.lax.optimization_barrier(matrix.ravel()).reshape(matrix.shape)


def _rounded(matrix: Array) -> Array:
    """With any other layout, a product falls back to float32, or fails."""
    return _by_rows(matrix.astype(jnp.bfloat16))


def _wide_product(left: Array, right: Array) -> Array:
    """Of rounded operands, it is the one form of product that XLA gives to a CPU's bfloat16 instructions."""
    return jnp.matmul(left, right, preferred_element_type=jnp.float32)


def _rounded_product_saving(inputs: Array, kernel: Array) -> tuple[Array, tuple[Array, Array]]:
    operands = _rounded(inputs), _rounded(kernel)
    return _wide_product(*operands), operands


def _rounded_product_gradients(saved: tuple[Array, Array], of_outputs: Array) -> tuple[Array, Array]:
    (inputs, kernel), of_outputs = saved, _rounded(of_outputs)
    if inputs.shape[1] <= of_outputs.shape[1]:
        of_kernel = _wide_product(_rounded(inputs.T), of_outputs)
    else:
        of_kernel = jax.lax.optimization_barrier(_wide_product(_rounded(of_outputs.T), inputs)).T
    return _wide_product(of_outputs, _rounded(kernel.T)), of_kernel


_rounded_product = jax.custom_vjp(lambda inputs, kernel: _rounded_product_saving(inputs, kernel)[0])
_rounded_product.defvjp(_rounded_product_saving, _rounded_product_gradients)


@jax.custom_vjp
def batched_product(left: Float[Array, "*batch rows inner"], right: Float[Array, "*batch inner columns"]) -> Array:
    """For a CPU, whose fast kernel takes no left operand that is transposed. The gradient makes a copy instead."""
    return left @ right


def _batched_gradients(saved: tuple[Array, Array], of_outputs: Array) -> tuple[Array, Array]:
    left, right = saved
    return of_outputs @ right.mT, _by_rows(left.mT) @ of_outputs


batched_product.defvjp(lambda left, right: (left @ right, (left, right)), _batched_gradients)


def as_rows(tokens: Float[Array, "*tokens width"]) -> Float[Array, "rows width"]:
    return tokens.reshape(-1, tokens.shape[-1])


def _dot_general(product: Callable[..., Array], inputs: Array, kernel: Array, *_: object, **__: object) -> Array:
    return product(as_rows(inputs), kernel).reshape(*inputs.shape[:-1], -1)


def linear(
    inputs: int,
    outputs: int,
    initial: nnx.Initializer,
    *,
    dtype: DTypeLike,
    rngs: nnx.Rngs,
    bias: bool = False,
    mixed: bool = False,
) -> nnx.Linear:
    dot_general = functools.partial(_dot_general, _rounded_product if mixed else _product)
    return nnx.Linear(
        inputs, outputs, use_bias=bias, kernel_init=initial, dtype=dtype, dot_general=dot_general, rngs=rngs
    )
