"""Linear layers whose gradients suit XLA's CPU kernels. On an accelerator they are plain matrix products."""

import jax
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


def _dot_general(inputs: Array, kernel: Array, *_: object, **__: object) -> Array:
    return _product(inputs.reshape(-1, inputs.shape[-1]), kernel).reshape(*inputs.shape[:-1], -1)


def linear(
    inputs: int, outputs: int, initial: nnx.Initializer, *, dtype: DTypeLike, rngs: nnx.Rngs, bias: bool = False
) -> nnx.Linear:
    return nnx.Linear(
        inputs, outputs, use_bias=bias, kernel_init=initial, dtype=dtype, dot_general=_dot_general, rngs=rngs
    )
