"""Linear layers whose gradients suit XLA's CPU kernels."""

import jax
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float


@jax.custom_vjp
def _product(inputs: Float[Array, "rows inputs"], kernel: Float[Array, "inputs outputs"]) -> Array:
    return inputs @ kernel


def _product_gradients(saved: tuple[Array, Array], of_outputs: Array) -> tuple[Array, Array]:
    """The kernel's gradient needs one operand transposed. Left alone, XLA picks the outputs, however wide they are."""
    inputs, kernel = saved
    if kernel.shape[0] <= kernel.shape[1]:
        of_kernel = jax.lax.optimization_barrier(inputs.T) @ of_outputs
    else:
        of_kernel = jax.lax.optimization_barrier(jax.lax.optimization_barrier(of_outputs.T) @ inputs).T
    return of_outputs @ kernel.T, of_kernel


_product.defvjp(lambda inputs, kernel: (inputs @ kernel, (inputs, kernel)), _product_gradients)


def _dot_general(inputs: Array, kernel: Array, *_: object, **__: object) -> Array:
    return _product(inputs.reshape(-1, inputs.shape[-1]), kernel).reshape(*inputs.shape[:-1], -1)


def linear(
    inputs: int, outputs: int, initial: nnx.Initializer, *, dtype: DTypeLike, rngs: nnx.Rngs, bias: bool = False
) -> nnx.Linear:
    return nnx.Linear(
        inputs, outputs, use_bias=bias, kernel_init=initial, dtype=dtype, dot_general=_dot_general, rngs=rngs
    )
