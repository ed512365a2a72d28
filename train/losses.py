"""What training minimises."""

import inspect
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float

from oneply.board.values import bin_centres
from oneply.core.errors import OneplyError
from oneply.model.config import ModelConfig
from oneply.model.network import Scores
from oneply.train.config import Recipe
from oneply.train.examples import Batch

_SIGMA_IN_BINS = 0.75
_COLDEST = 0.2

Terms = dict[str, Float[Array, " batch"]]  # Already weighted: their sum is each example's loss.
OwnLoss = Callable[..., Terms]  # Of the scores, the batch, the usual terms and, if it names that, `config`.


def hl_gauss_targets(values: Float[Array, "*moves"], bins: int) -> Float[Array, "*moves bins"]:
    """Each bin's share of a Gaussian around the value, 0.75 of a bin wide and cut off at 0 and 1.

    >>> [round(share, 2) for share in hl_gauss_targets(jnp.array(0.5), 4).tolist()]
    [0.09, 0.41, 0.41, 0.09]
    """

    def mass_below(edges: np.ndarray) -> Array:
        return jax.lax.erf((edges.astype(np.float32) - bins * values[..., None]) / (2**0.5 * _SIGMA_IN_BINS))

    total = mass_below(np.array([bins])) - mass_below(np.array([0]))
    return (mass_below(np.arange(bins) + 1) - mass_below(np.arange(bins))) / total


def one_hot_targets(values: Float[Array, "*moves"], bins: int) -> Float[Array, "*moves bins"]:
    return jax.nn.one_hot(jnp.clip(jnp.ceil(values * bins) - 1, 0, bins - 1).astype(jnp.int32), bins)


def choice_loss(
    logits: Float[Array, "batch moves"], wanted: Float[Array, "batch moves"], real: Bool[Array, "batch moves"]
) -> Float[Array, " batch"]:
    """Cross-entropy from the `wanted` distribution over a position's real moves to the softmax of `logits`."""
    return optax.softmax_cross_entropy(jnp.where(real, logits, -1e9), wanted * real)


def _temperature_factor(best: Float[Array, "batch 1"], model: ModelConfig) -> Float[Array, "batch 1"]:
    """In a nearly decided game all values lie close together, so there the temperature is lower."""
    chance = (best - model.mate_share) / (1 - 2 * model.mate_share)
    return jnp.maximum(4 * chance * (1 - chance), _COLDEST)


def regret_loss(
    predicted: Float[Array, "batch moves"],
    labels: Float[Array, "batch moves"],
    real: Bool[Array, "batch moves"],
    model: ModelConfig,
    recipe: Recipe,
) -> Float[Array, " batch"]:
    """The variance of the errors among the moves that the model would choose from, over twice the temperature.

    Its gradient is that of the regret of a move drawn from softmax(predicted / temperature), less the regret that the
    model itself expects. The regret alone would push the favourite's value up without end. The moves' weights depend on
    no label, so this loss is least where each prediction is its label's mean, and the values stay calibrated.
    """
    own = jax.lax.stop_gradient(predicted)
    best = own.max(axis=-1, where=real, initial=0, keepdims=True)
    temperature = recipe.ranking_temperature * _temperature_factor(best, model)
    shares, errors = jax.nn.softmax(jnp.where(real, own / temperature, -1e9)), predicted - labels
    centred = errors - (shares * errors).sum(axis=-1, keepdims=True)
    return (shares * centred**2 / (2 * temperature)).sum(axis=-1)


def own_terms(loss: OwnLoss, scores: Scores, batch: Batch, usual: Terms, *, model: ModelConfig) -> Terms:
    asked_for = {"config": model} if "config" in inspect.signature(loss).parameters else {}
    terms = loss(scores, batch, usual, **asked_for)
    shapes = {name: jnp.shape(term) for name, term in terms.items()} if isinstance(terms, dict) else {}
    if set(shapes.values()) != {batch.counts.shape}:
        raise OneplyError(
            f"`loss` must return a dict of terms, each with one number for each position, and not {shapes or terms}. "
            "Reduce over the moves only, as in `.mean(axis=-1, where=batch.real)`."
        )
    return terms


def loss_terms(scores: Scores, batch: Batch, model: ModelConfig, recipe: Recipe) -> Terms:
    real = batch.real
    if model.target == "behavioral_cloning":
        assert scores.policy_logits is not None
        return {
            "policy": choice_loss(scores.policy_logits, batch.values / batch.values.sum(axis=-1, keepdims=True), real)
        }

    expected = (jnp.exp(jax.nn.log_softmax(scores.bin_logits)) * bin_centres(model.bins)).sum(axis=-1)
    if recipe.loss == "squared_error":
        by_move = (expected - batch.values) ** 2
    else:
        targets = (hl_gauss_targets if recipe.loss == "hl_gauss" else one_hot_targets)(batch.values, model.bins)
        by_move = optax.softmax_cross_entropy(scores.bin_logits, targets)
    if batch.visits is not None:
        assert scores.policy_logits is not None
        shares = batch.visits / batch.visits.sum(axis=-1, keepdims=True)
        policy = recipe.policy_weight * choice_loss(scores.policy_logits, shares, real)
        return {"value": (shares * by_move).sum(axis=-1), "policy": policy}
    terms = {"value": by_move.mean(axis=-1, where=real)}

    # The player picks the highest value, and an error too small to matter to the value loss can change which that is.
    undecided = _temperature_factor(batch.values.max(axis=-1, where=real, initial=0, keepdims=True), model)
    temperature = recipe.ranking_temperature * undecided
    wanted = jax.nn.softmax(batch.values / temperature, where=real)
    if recipe.ranking_weight:
        terms["ranking"] = recipe.ranking_weight * undecided[:, 0] * choice_loss(expected / temperature, wanted, real)
    if recipe.regret_weight:
        terms["regret"] = recipe.regret_weight * regret_loss(expected, batch.values, real, model, recipe)
    if recipe.policy_weight and scores.policy_logits is not None:
        terms["policy"] = recipe.policy_weight * choice_loss(scores.policy_logits, wanted, real)
    return terms
