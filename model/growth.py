"""A larger network that starts out playing as a smaller one does."""

import re

import msgspec
import numpy as np

from oneply.core.errors import OneplyError
from oneply.model.config import ModelConfig
from oneply.model.model import Model
from oneply.model.network import initial_weights

SIZES = ("layers", "move_layers", "width", "heads", "widening", "squares", "threats", "after_move")
_WRITES_TO_TOKENS = re.compile(r"(_embedding|^origin|^target|\.out|\.down)\.kernel$")


def grown(model: Model, larger: ModelConfig) -> Model:
    """`model` inside a network with more layers, heads or hidden units.

    New parts have random inputs and write zeros, so the outputs are the same. A wider network's are only close.
    """
    small = model.config
    if small == larger:
        return model
    _require_room(small, larger)
    fresh = {name: np.array(weight) for name, weight in initial_weights(larger, 0).items()}
    for name, weight in fresh.items():
        if _WRITES_TO_TOKENS.search(name):
            weight[:] = 0
    for name, weight in model.weights.items():
        weight = np.array(weight)
        if larger.width > small.width:
            # Tokens with a mean of zero keep it when zeros are added to them, and only their variance falls.
            if _WRITES_TO_TOKENS.search(name):
                weight -= weight.mean(axis=-1, keepdims=True)
            elif name.endswith("norm.scale"):
                weight *= (small.width / larger.width) ** 0.5
        place = fresh[_renumbered(name, small, larger)]
        if name.endswith(".relations"):
            place[:, : small.heads] = 0
        place[tuple(map(slice, weight.shape))] = weight
    return model.with_weights(larger, fresh)


def _renumbered(name: str, small: ModelConfig, larger: ModelConfig) -> str:
    """New layers come after the board's old ones, and after the moves' old ones."""
    kind, _, rest = name.partition(".")
    if kind not in ("layers", "biases"):
        return name
    index, _, rest = rest.partition(".")
    shift = larger.board_layers - small.board_layers if int(index) >= small.board_layers else 0
    return f"{kind}.{int(index) + shift}.{rest}"


def _require_room(small: ModelConfig, larger: ModelConfig) -> None:
    resized = msgspec.structs.replace(small, **{name: getattr(larger, name) for name in SIZES})
    if (
        (resized, small.attention) != (larger, "shared")
        or any(getattr(larger, name) < getattr(small, name) for name in SIZES)
        or larger.board_layers < small.board_layers
        or larger.width // larger.heads != small.width // small.heads
    ):
        raise OneplyError(
            "This model cannot grow into that network. Both must be of the shared form, with heads of one size "
            f"({small.width // small.heads}), and no size may shrink. Leave out --preset to keep its network."
        )
