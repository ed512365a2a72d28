"""The parts of oneply's network, for building your own. They are Flax modules."""

from jaxtyping import Array, Int

from oneply.model.config import ModelConfig
from oneply.model.features.inputs import compute_features
from oneply.model.features.records import Features, FeatureSet
from oneply.model.layers import Layer
from oneply.model.network import Network, Scores

__all__ = ["Layer", "Network", "Scores", "fixed_features"]


def fixed_features(
    config: ModelConfig,
    boards: Int[Array, "batch 77"],
    actions: Int[Array, "batch moves"],
    context: Int[Array, "batch fields"] | None = None,
) -> Features:
    """The shared form's inputs, as `config` chooses them. They involve no weights, and JAX can trace this."""
    return compute_features(FeatureSet.chosen_by(config), boards, actions, context)
