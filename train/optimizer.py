"""The update rule and its learning rate."""

import math

import numpy as np
import optax

from oneply.model.network import Weights
from oneply.train.config import Recipe

_ADAM_UPDATE_RMS = 0.2  # Muon's updates are scaled to this, so that one learning rate serves both.


def _is_hidden_matrix(name: str) -> bool:
    return name.endswith(".kernel") and "head" not in name


def make_optimizer(recipe: Recipe) -> optax.GradientTransformation:
    """Its updates are for a learning rate of 1: a run timed in minutes cannot know the rate from the step."""

    def decayed(weights: Weights) -> dict[str, bool]:
        return {name: _is_hidden_matrix(name) for name in weights}

    def matrices(weights: Weights) -> dict[str, object]:
        return {
            name: optax.contrib.MuonDimensionNumbers() if _is_hidden_matrix(name) and np.ndim(weight) == 2 else None
            for name, weight in weights.items()  # A user's network may have kernels of more dimensions.
        }

    if recipe.optimizer == "adam":
        rule = optax.adamw(1.0, weight_decay=recipe.weight_decay, mask=decayed)
    else:
        rule = optax.contrib.muon(
            1.0,
            weight_decay=recipe.weight_decay,
            adam_b2=0.99,
            muon_weight_dimension_numbers=matrices,
            consistent_rms=_ADAM_UPDATE_RMS,
        )
    return optax.chain(optax.clip_by_global_norm(recipe.clip_norm), rule)


def share_done(recipe: Recipe, step: int, seconds: float) -> float:
    return max(step / (recipe.steps or math.inf), seconds / (60 * (recipe.minutes or math.inf)))


def learning_rate(recipe: Recipe, step: int, seconds: float) -> float:
    """Rises linearly, holds, and then falls linearly to zero at the end of the run."""
    rising = (step + 1) / (recipe.warmup_steps + 1)
    falling = (1 - share_done(recipe, step, seconds)) / recipe.decay_share if recipe.decay_share else 1
    return recipe.learning_rate * max(min(rising, falling, 1), 0)
