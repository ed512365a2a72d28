"""Which settings and weights a run starts or continues with. Every command that trains asks `resolve_start`."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from oneply.core import defaults
from oneply.core.errors import OneplyError, log
from oneply.model.checkpoints import saved_steps
from oneply.model.config import PRESETS, ModelConfig
from oneply.model.growth import SIZES, grown
from oneply.model.loading import SHIPPED
from oneply.model.model import Model
from oneply.model.network import Weights, weight_shapes
from oneply.model.own_network import with_network
from oneply.model.spec import model_of
from oneply.storage.places import Location, locate
from oneply.train.config import (
    RECIPES,
    Logging,
    Saving,
    TrainConfig,
    merged,
    overridden,
    preset_named,
    resolve_config,
)
from oneply.train.run import RunFile, printable, stored_run

FINE_TUNING_RATE = 0.06  # Of a preset's peak rate, at which a trained model would lose much of its strength.
_RECIPE_DEPENDS_ON = ("layers", "move_layers", "width", "heads", "threats", "after_move")


@dataclasses.dataclass
class Start:
    preset: str | None
    config: TrainConfig
    parent: Model | None = None  # Already of the run's network. A run that has begun needs none.
    parent_sha256: str | None = None  # Of its weights as they were given.
    parent_name: str | None = None
    begun: RunFile | None = None  # If the run has a checkpoint.

    def take_weights(self) -> Weights | None:
        """Lets go of the parent, which would otherwise take up an accelerator's memory for the whole run."""
        parent, self.parent = self.parent, None
        return parent.weights if parent else None


def resolve_start(
    out: Location | None = None,
    *,
    parent: Location | Model | None = None,
    preset: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    usual: Mapping[str, Any] | None = None,
    network: type | None = None,
    may_grow: bool = False,
    fine_tunes: bool = True,
) -> Start:
    """Each setting comes from the first of these that has it.

    1. The user's `overrides`.
    2. The run in `out`, if it has a checkpoint. `Run` refuses overrides that would change its model or its recipe.
    3. What is `usual` for the command.
    4. The `parent`, for the network. If it `may_grow`, it takes any larger size that is asked for.
    5. The preset, which by default is the one nearest to the parent. A run that `fine_tunes` a parent on the same
       task takes a fraction of its learning rate.
    """
    overrides, preset = overrides or {}, preset and preset_named(preset)
    begun = stored_run(out) if out and saved_steps(locate(out)) else None
    if out and begun:
        start = _continued(begun, len(saved_steps(locate(out))), parent, preset, overrides)
    elif parent:
        return _from_parent(parent, preset, merged(usual or {}, overrides), network, may_grow, fine_tunes)
    else:
        preset = preset or defaults.PRESET
        start = Start(preset, resolve_config(preset, settings=merged(usual or {}, overrides)))
    return dataclasses.replace(start, config=_with_class(start.config, network))


def _continued(
    run: RunFile, checkpoints: int, parent: Location | Model | None, preset: str | None, overrides: Mapping[str, Any]
) -> Start:
    # A run that did not store `saving` must not lose the checkpoints that it chose to keep.
    saving = run.saving or Saving(keep=max(Saving().keep, checkpoints))
    model, recipe = msgspec.structs.replace(run.model, network=None), run.recipe  # A user's class is given anew.
    if preset and not _is_of_preset(run, preset, overrides):
        model, recipe = PRESETS[preset], RECIPES[preset]
    config = overridden(TrainConfig(model, recipe, run.hardware, saving, run.logging or Logging()), overrides)
    # A shipped model changes between releases, so its name is not checked.
    is_checked = parent not in SHIPPED or not run.initial_weights
    sha256 = _loaded(parent).sha256 if parent and is_checked else run.initial_weights
    return Start(run.origin.preset, config, parent_sha256=sha256, begun=run)


def _is_of_preset(run: RunFile, preset: str, overrides: Mapping[str, Any]) -> bool:
    """A run that does not name its preset is known by its network's size."""
    if run.origin.preset:
        return run.origin.preset == preset
    wanted = resolve_config(preset, settings=overrides).model
    return all(getattr(run.model, name) == getattr(wanted, name) for name in ("attention", "layers", "width"))


def _from_parent(
    source: Location | Model,
    preset: str | None,
    chosen: Mapping[str, Any],
    network: type | None,
    may_grow: bool,
    fine_tunes: bool,
) -> Start:
    parent, name = _loaded(source), None if isinstance(source, Model) else printable(source)
    parent.require_unchanged("trained")
    inherited = msgspec.structs.replace(parent.config, network=None)
    if preset:
        inherited = _network_under_preset(inherited, resolve_config(preset, settings=chosen).model, may_grow)
    else:
        preset = _nearest_preset(overridden(TrainConfig(inherited, RECIPES[defaults.PRESET]), chosen).model)
    config = overridden(TrainConfig(inherited, RECIPES[preset]), chosen)
    config = _with_class(config, network or parent.config.network_class)

    knows_the_task = (parent.config.target, parent.config.rated) == (config.model.target, config.model.rated)
    if fine_tunes and knows_the_task and "recipe.learning_rate" not in chosen:
        recipe = msgspec.structs.replace(config.recipe, learning_rate=FINE_TUNING_RATE * config.recipe.learning_rate)
        config = msgspec.structs.replace(config, recipe=recipe)
    fitted = _fitted(parent, config.model, may_grow, name or "The model to start from")
    return Start(preset, config, fitted, parent.sha256, name)


def _loaded(source: Location | Model) -> Model:
    return source if isinstance(source, Model) else model_of(source)


def _with_class(config: TrainConfig, network: type | None) -> TrainConfig:
    return msgspec.structs.replace(config, model=with_network(config.model, network)) if network else config


def _nearest_preset(network: ModelConfig) -> str:
    """The learning rate depends most on the width."""

    def distance(name: str) -> tuple[float, ...]:
        other = PRESETS[name]
        widths_apart = abs(math.log(other.width / network.width))
        layers_apart = abs(other.layers - network.layers)
        return other.rated != network.rated, widths_apart, other.attention != network.attention, layers_apart

    return min(PRESETS, key=distance)


def _network_under_preset(parent: ModelConfig, asked: ModelConfig, may_grow: bool) -> ModelConfig:
    """The parent's, if the preset's recipe suits it. It suits one up to twice as wide, and none that is smaller."""
    network = (
        msgspec.structs.replace(parent, target=asked.target, rated=True) if _adds_ratings(parent, asked) else parent
    )
    is_smaller = any(getattr(parent, name) < getattr(asked, name) for name in _RECIPE_DEPENDS_ON)
    if parent.attention != asked.attention or parent.width > 2 * asked.width or (is_smaller and not may_grow):
        return asked  # The weights will not fit, and the refusal names what differs.
    if is_smaller:
        larger = {name: max(getattr(parent, name), getattr(asked, name)) for name in SIZES}
        return msgspec.structs.replace(network, **larger)
    if network != asked:
        log.warning("The run takes the network of the model that it starts from: %s.", _flags(network, asked))
    return network


def _adds_ratings(parent: ModelConfig, wanted: ModelConfig) -> bool:
    return wanted.rated and not parent.rated and parent.attention == "shared" and parent.features != "none"


def _fitted(parent: Model, wanted: ModelConfig, may_grow: bool, name: str) -> Model:
    shapes, weights = weight_shapes(wanted), dict(parent.weights)
    if _adds_ratings(parent.config, wanted):  # It starts by ignoring who is playing.
        weights |= {key: np.zeros(shape, np.float32) for key, shape in shapes.items() if "context" in key}
    if {key: weight.shape for key, weight in weights.items()} == shapes and parent.config.heads == wanted.heads:
        return parent.with_weights(wanted, weights)
    if may_grow:
        return grown(parent, wanted)
    if parent.config.network or wanted.network:
        raise OneplyError(f"{name} has other weights than this network. Give the same class and model settings.")
    raise OneplyError(
        f"{name} is another network than this preset. Leave out --preset, or add {_flags(parent.config, wanted)}."
    )


def _flags(theirs: ModelConfig, wanted: ModelConfig) -> str:
    differing = {name: value for name, value in msgspec.to_builtins(theirs).items() if value != getattr(wanted, name)}
    return " ".join(f"--set model.{name}={str(value).lower()}" for name, value in differing.items())
