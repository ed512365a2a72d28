"""Which settings and weights a run starts from."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np

from oneply.core import defaults
from oneply.core.errors import OneplyError, log
from oneply.model.checkpoints import saved_steps
from oneply.model.config import ModelConfig
from oneply.model.loading import SHIPPED
from oneply.model.model import Model
from oneply.model.network import Weights, weight_shapes
from oneply.play.spec import model_of
from oneply.storage.places import Location, locate
from oneply.train.config import TrainConfig, overridden, preset_named, preset_of, resolve_config
from oneply.train.run import RunFile, stored_run

FINE_TUNING_RATE = 0.06  # Of a preset's peak rate, at which a trained model would lose much of its strength.
_SIZES = ("layers", "move_layers", "width", "heads", "threats", "after_move")


class Start(NamedTuple):
    network: ModelConfig
    sha256: str | None = None
    weights: Weights | None = None
    provenance: Mapping[str, object] = {}
    knows_the_task: bool = False  # Whether the weights were trained for this network's target.


def run_settings(
    preset: str | None, chosen: Mapping[str, Any], init_from: Location | Model | None, out: Location | None
) -> tuple[str | None, TrainConfig]:
    """The preset's name, and its settings with those `chosen`. A run that has begun has its own in their place."""
    preset = preset and preset_named(preset)
    begun = begun_run(out)
    if begun and (not preset or _is_of_preset(begun, preset, chosen)):
        network = msgspec.structs.replace(begun.model, network=None)  # A user's class must be given again.
        return begun.origin.preset, overridden(TrainConfig(network, begun.recipe), chosen)
    if not preset and init_from:
        preset = preset_of((init_from if isinstance(init_from, Model) else model_of(init_from)).config)
    preset = preset or defaults.PRESET
    return preset, resolve_config(preset, settings=chosen)


def _is_of_preset(run: RunFile, preset: str, chosen: Mapping[str, Any]) -> bool:
    """A run that does not name its preset is known by its network's size."""
    if run.origin.preset:
        return run.origin.preset == preset
    wanted = resolve_config(preset, settings=chosen).model
    return all(getattr(run.model, name) == getattr(wanted, name) for name in ("attention", "layers", "width"))


def starting_point(
    source: Location | Model | None, wanted: ModelConfig, out: Location | None, chosen: Collection[str] = ()
) -> Start:
    """`chosen` names the settings that the user gave, as opposed to the preset."""
    if not source:
        return Start(wanted)
    # A shipped model changes between releases, and a run that has a checkpoint no longer needs it.
    if source in SHIPPED and (stored := begun_run(out)) and stored.initial_weights:
        return Start(fitted_to(stored.model, wanted, chosen), stored.initial_weights)
    model, name = (source, "The model to start from") if isinstance(source, Model) else (model_of(source), source)
    model.require_unchanged("trained")
    network = fitted_to(model.config, wanted, chosen)
    knows_the_task = (model.config.target, model.config.rated) == (network.target, network.rated)
    provenance, model = model.provenance, _told_ratings(model, network)
    if weight_shapes(model.config) != weight_shapes(network) or model.config.heads != network.heads:
        if model.config.network or network.network:
            raise OneplyError(f"{name} has other weights than this network. Give the same class and model settings.")
        raise OneplyError(
            f"{name} is another network than this preset. Choose its preset, or add {_flags(model.config, wanted)}."
        )
    if network != wanted:
        log.warning("%s is larger than this preset, so the run takes its size: %s.", name, _flags(network, wanted))
    return Start(network, model.sha256, model.weights, provenance, knows_the_task)


def starting_with(start: Start, config: TrainConfig, out: Location | None, chosen: Collection[str]) -> TrainConfig:
    """`config` with the start's network, and a rate at which it keeps what it has learned, unless one was chosen."""
    rate = config.recipe.learning_rate
    if start.sha256 and "recipe.learning_rate" not in chosen:
        if begun := begun_run(out):
            rate = begun.recipe.learning_rate
        elif start.knows_the_task:
            rate *= FINE_TUNING_RATE
    recipe = msgspec.structs.replace(config.recipe, learning_rate=rate)
    return msgspec.structs.replace(config, model=start.network, recipe=recipe)


def begun_run(out: Location | None) -> RunFile | None:
    return stored_run(out) if out and saved_steps(locate(out)) else None


def fitted_to(theirs: ModelConfig, wanted: ModelConfig, chosen: Collection[str]) -> ModelConfig:
    """A preset's recipe also suits a somewhat larger model, unless the user asked for another size."""
    sizes = {name: getattr(theirs, name) for name in _SIZES if getattr(theirs, name) != getattr(wanted, name)}
    if any(f"model.{name}" in chosen or size < getattr(wanted, name) for name, size in sizes.items()):
        return wanted
    if theirs.width > 2 * wanted.width:  # The preset's learning rate would not suit it.
        return wanted
    return msgspec.structs.replace(wanted, **sizes)


def _told_ratings(model: Model, wanted: ModelConfig) -> Model:
    """A model that was never told who is playing starts by ignoring it."""
    shapes = weight_shapes(wanted)
    unheard = {name: shape for name, shape in shapes.items() if "context" in name}
    if not wanted.rated or model.config.rated or weight_shapes(model.config) | unheard != shapes:
        return model
    zeros = {name: np.zeros(shape, np.float32) for name, shape in unheard.items()}
    return Model(wanted, model.weights | zeros) if model.config.heads == wanted.heads else model


def _flags(theirs: ModelConfig, wanted: ModelConfig) -> str:
    differing = {name: value for name, value in msgspec.to_builtins(theirs).items() if value != getattr(wanted, name)}
    return " ".join(f"--set model.{name}={str(value).lower()}" for name, value in differing.items())
