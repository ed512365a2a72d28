"""A user's network class. A stored model has only its name, and the caller supplies the class."""

import functools

import jax
import msgspec
import numpy as np
from flax import nnx

from oneply.board.context import CONTEXT_FIELDS
from oneply.board.tokens import BOARD_TOKENS
from oneply.core.errors import OneplyError
from oneply.model.config import ModelConfig
from oneply.model.execution import Execution
from oneply.model.network import Network, Scores

_BATCH, _MOVES = 3, 5


def with_network(config: ModelConfig, network: type) -> ModelConfig:
    """A configuration for which everything that builds a network builds `network`."""
    if not (isinstance(network, type) and issubclass(network, nnx.Module)):
        raise OneplyError("`network` must be a subclass of flax.nnx.Module. Pass the class itself, not an instance.")
    named = msgspec.structs.replace(config, network=config.network or network.__name__)
    own = _config_class(network)(**msgspec.structs.asdict(named))
    _require_fit(own, network)
    return own


def for_loading(stored: ModelConfig, network: type | None, where: object) -> ModelConfig:
    if stored.network and not network:
        raise OneplyError(
            f"{where} was trained with the network class {stored.network!r}, which is not part of oneply. "
            "Import that class in Python, and pass it as oneply.load_model(..., network=...)."
        )
    if network and not stored.network:
        raise OneplyError(f"{where} has oneply's own network. Leave out `network`.")
    return with_network(stored, network) if network else stored


@functools.cache
def _config_class(network: type) -> type[ModelConfig]:
    """Compiled programs are cached by configuration. A type for each class keeps two of one name apart."""

    class OwnConfig(ModelConfig, frozen=True, kw_only=True):
        network_class, extends_our_network = network, issubclass(network, Network)

    return OwnConfig


@functools.cache
def _require_fit(config: ModelConfig, network: type) -> None:
    name, moves = network.__name__, 1 if config.one_move_an_example else _MOVES

    def outputs(*inputs: jax.Array) -> Scores:
        built = network(config, Execution(), nnx.Rngs(0))
        if others := [path for path, each in nnx.to_flat_state(nnx.state(built)) if not isinstance(each, nnx.Param)]:
            raise OneplyError(
                f"{name} keeps {'.'.join(map(str, others[0]))}, which is not an nnx.Param. Only parameters are "
                "trained and stored, so leave out dropout and batch statistics, and keep constants outside the class."
            )
        return built(*inputs)

    boards, actions = np.zeros((_BATCH, BOARD_TOKENS), np.uint8), np.zeros((_BATCH, moves), np.int16)
    found = jax.eval_shape(
        outputs, boards, actions, np.zeros((_BATCH, CONTEXT_FIELDS), np.int16) if config.rated else None
    )
    shapes = jax.tree.map(lambda each: list(each.shape), found)
    wanted = ([_BATCH, moves, config.bins], [_BATCH, moves] if config.has_policy else None)
    if not isinstance(found, Scores) or shapes[:2] != wanted:
        raise OneplyError(
            f"For {_BATCH} positions of {moves} moves, {name} must return oneply.Scores of the shapes {wanted}, "
            f"and returned {shapes}. For a network without policy logits, set model.policy to false."
        )
