"""The update rule and its learning rate."""

import collections
import math
from collections.abc import Callable
from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from oneply.core.errors import OneplyError
from oneply.model.network import Weights
from oneply.train.config import Recipe
from oneply.train.devices import Devices

_ADAM_UPDATE_RMS = 0.2  # Muon's updates are scaled to this, so that one learning rate serves both.
NEWTON_SCHULZ_STEPS, _NEWTON_SCHULZ = 5, (3.4445, -4.7750, 2.0315)


OwnOptimizer: TypeAlias = optax.GradientTransformation | Callable[[float], optax.GradientTransformation]


def own_rule(own: OwnOptimizer, learning_rate: float) -> optax.GradientTransformation:
    rule = own(learning_rate) if callable(own) else own
    if not isinstance(rule, optax.GradientTransformation):
        raise OneplyError("`optimizer` must be an Optax optimiser, or a function from the learning rate to one.")
    return rule


def is_hidden_matrix(name: str) -> bool:
    return name.endswith(".kernel") and "head" not in name


def make_optimizer(recipe: Recipe, devices: Devices, own: OwnOptimizer | None = None) -> optax.GradientTransformation:
    """Its updates are for a learning rate of 1: a run timed in minutes cannot know the rate from the step."""
    if own:  # It has its peak rate inside it, so only the schedule's shape is left to apply.
        return optax.chain(own_rule(own, recipe.learning_rate), optax.scale(1 / recipe.learning_rate))

    def decayed(weights: Weights) -> dict[str, bool]:
        return {name: is_hidden_matrix(name) for name in weights}

    if recipe.optimizer == "adam":
        rule = optax.adamw(1.0, weight_decay=recipe.weight_decay, mask=decayed)
    else:
        rule = _muon(recipe.weight_decay, devices)
    return optax.chain(optax.clip_by_global_norm(recipe.clip_norm), rule)


def _muon(weight_decay: float, devices: Devices) -> optax.GradientTransformation:
    """`optax.contrib.muon`, with the same state, except that matrices of one shape are orthogonalised together."""

    def rules(weights: Weights) -> dict[str, str]:
        return {
            name: "muon" if is_hidden_matrix(name) and np.ndim(weight) == 2 else "adam"
            for name, weight in weights.items()  # A user's network may have kernels of more dimensions.
        }

    def axes(matrices: Weights) -> Weights:
        return jax.tree.map(lambda _: optax.contrib.MuonDimensionNumbers(), matrices)

    for_matrices = optax.chain(
        # Without iterations, this leaves each matrix's momentum, scaled to a norm of 1.
        optax.contrib.scale_by_muon(ns_steps=0, weight_dimension_numbers=axes),
        optax.stateless(lambda momenta, _: _orthogonalise_all(momenta, devices)),
        optax.add_decayed_weights(weight_decay),
        optax.scale_by_learning_rate(1.0),
    )
    for_others = optax.adamw(1.0, b2=0.99, weight_decay=0.0, nesterov=True)
    return optax.partition({"muon": for_matrices, "adam": for_others}, rules)


def _orthogonalise_all(momenta: dict[str, Array], devices: Devices) -> dict[str, Array]:
    """One at a time, small matrices leave a GPU idle, and every device would repeat all the work."""
    by_shape = collections.defaultdict(list)
    for name, momentum in momenta.items():
        if not isinstance(momentum, optax.MaskedNode):
            by_shape[momentum.shape].append(name)
    updates = dict(momenta)
    for shape, names in by_shape.items():
        stack = devices.shared_out(_orthogonalise, jnp.stack([momenta[name] for name in names]))
        updates.update(zip(names, jnp.unstack(_ADAM_UPDATE_RMS * math.sqrt(max(shape)) * stack), strict=True))
    return updates


def _orthogonalise(stack: Float[Array, "matrices rows columns"]) -> Array:
    """Newton-Schulz iterations, which bring singular values from below 1 to near 1."""
    if stack.shape[1] > stack.shape[2]:
        return _orthogonalise(stack.mT).mT
    linear, cubic, quintic = _NEWTON_SCHULZ

    def iterate(_: int, matrices: Array) -> Array:
        gram = matrices @ matrices.mT
        return linear * matrices + (cubic * gram + quintic * gram @ gram) @ matrices

    return jax.lax.fori_loop(0, NEWTON_SCHULZ_STEPS, iterate, stack)


def share_done(recipe: Recipe, step: int, seconds: float) -> float:
    return max(step / (recipe.steps or math.inf), seconds / (60 * (recipe.minutes or math.inf)))


def learning_rate(recipe: Recipe, step: int, seconds: float) -> float:
    """Rises linearly, holds, and then falls linearly to zero at the end of the run."""
    rising = (step + 1) / (recipe.warmup_steps + 1)
    falling = (1 - share_done(recipe, step, seconds)) / recipe.decay_share if recipe.decay_share else 1
    return recipe.learning_rate * max(min(rising, falling, 1), 0)
