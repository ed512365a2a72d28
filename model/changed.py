"""A model with some of its activations replaced, for ablation and patching."""

import functools
import hashlib
from collections.abc import Callable, Sequence
from typing import get_args

import chess
import jax
import numpy as np
from jaxtyping import Array
from numpy.typing import ArrayLike

from oneply.board.tokens import ACTIONS
from oneply.core.errors import OneplyError, unknown
from oneply.model.activations import BY_HEAD, LABEL_IDS, LABELS, PLACES, Replacement, require_our_network, run_tapped
from oneply.model.config import ModelConfig
from oneply.model.layers import Activation
from oneply.model.loading import load_model
from oneply.model.model import Model, probe_inputs
from oneply.model.network import Weights, build, weight_shapes
from oneply.model.scoring import move_rows
from oneply.storage.places import Location


def replace_activation(
    model: Model | Location,
    activation: Activation,
    layer: int,
    by: ArrayLike | Callable[[Array], Array],
    *,
    heads: int | Sequence[int] | None = None,
    tokens: str | Sequence[str] | None = None,
) -> Model:
    """Makes a model in which one layer's activation is replaced, in every position.

    Args:
        model: Left as it is. It may have replacements already.
        activation: `inputs`, `attention_logits`, `attention`, `head_outputs`, `neurons` or `hidden`.
        layer: Counted from 0, or from the end if negative.
        by: A number; an array that broadcasts to the activation; or a JAX function of it, with a leading batch axis.
        heads: Only these heads, of an activation that has heads.
        tokens: Only the tokens with these labels, such as `e4` or `g1f3`. `move` stands for every move.

    Returns:
        A model that can be inspected and played with, but not saved. It has its own `sha256`.

    Example:
        without_a_head = oneply.replace_activation("default", "attention", layer=3, by=0, heads=1)
    """
    model = model if isinstance(model, Model) else load_model(model)
    require_our_network(config := model.config)
    require_activations([activation])
    layer = _index(layer, config.layers, "layer")
    if heads is not None and activation not in BY_HEAD:
        raise OneplyError(f"The activation {activation} has no heads. Replace {' or '.join(BY_HEAD)} instead.")
    chosen = [_index(head, config.heads, "head") for head in np.ravel(range(config.heads) if heads is None else heads)]
    replacement = Replacement(
        activation,
        layer,
        by if callable(by) else None,
        None if callable(by) else np.array(by, np.float32),
        np.isin(np.arange(config.heads), chosen),
        np.ones(len(LABELS), bool) if tokens is None else _label_mask(config, layer, tokens),
    )
    changed = model.with_weights(config, model.weights)
    changed.replacements = (*model.replacements, replacement)
    # Partial results are cached under this hash, so it must tell one change from another.
    changed.sha256 = _digest(model, replacement)
    return changed


def require_activations(names: Sequence[str]) -> None:
    for name in names:
        if name not in get_args(Activation):
            raise unknown("activation", str(name), get_args(Activation))


def _index(number: int, count: int, what: str) -> int:
    if not isinstance(number, int | np.integer) or not -count <= number < count:
        raise OneplyError(f"This model has no {what} {number}. Its {what}s are 0 to {count - 1}.")
    return int(number) % count


def _label_mask(config: ModelConfig, layer: int, tokens: str | Sequence[str]) -> np.ndarray:
    """Refuses a label that the layer never has, since replacing it would look like a change without effect."""
    moves = [] if config.target == "state_value" else ["move", *ACTIONS]
    if config.attention == "shared":
        known = list(chess.SQUARE_NAMES) if layer < config.board_layers else moves or ["position"]
    else:
        known = PLACES + moves if layer < config.layers - 1 else moves or PLACES[-1:]
    mask = np.zeros(len(LABELS), bool)
    for label in [tokens] if isinstance(tokens, str) else map(str, tokens):
        if label not in known:
            raise OneplyError(f"Layer {layer} has no token {label!r}. Its labels are such as {', '.join(known[:3])}.")
        mask[slice(len(ACTIONS)) if label == "move" else LABEL_IDS[label]] = True
    return mask


def _digest(model: Model, replacement: Replacement) -> str:
    """Also checks that the replacement fits."""
    found = _activation_shapes(model.config)[replacement.activation][replacement.layer]
    function = replacement.function
    shape = jax.eval_shape(function or (lambda _: replacement.value), found).shape
    fits = len(shape) <= found.ndim and all(a in (1, b) for a, b in zip(shape[::-1], found.shape[::-1], strict=False))
    if not fits:
        raise OneplyError(
            f"A replacement of shape {shape} does not fit {replacement.activation} of layer {replacement.layer}, "
            f"whose shape is {found.shape} with the batch first. For one token's vector, name the token in `tokens`."
        )
    program = jax.jit(function).lower(found).as_text() if function else ""
    digest = hashlib.sha256(f"{model.sha256} {replacement.activation} {replacement.layer} {shape} {program}".encode())
    for array in jax.tree.leaves(replacement):
        digest.update(array.tobytes())
    return digest.hexdigest()


@functools.cache
def _activation_shapes(config: ModelConfig) -> dict[Activation, list[jax.ShapeDtypeStruct]]:
    (boards, context), (_, actions, _) = probe_inputs(config, 1), move_rows(config, [np.zeros(1, np.int16)])

    def activations(weights: Weights, boards: Array, actions: Array, context: Array | None) -> dict:
        return run_tapped(build(config, weights), boards, actions, context, (), get_args(Activation)).kept

    weights = {name: jax.ShapeDtypeStruct(shape, np.float32) for name, shape in weight_shapes(config).items()}
    return jax.eval_shape(activations, weights, boards, actions, context)
