"""Which weights a run starts from."""

from typing import NamedTuple

import msgspec
import numpy as np

from oneply.core.errors import OneplyError
from oneply.model.checkpoints import saved_steps
from oneply.model.config import ModelConfig
from oneply.model.loading import SHIPPED
from oneply.model.model import Model
from oneply.model.network import Weights, weight_shapes
from oneply.play.spec import model_of
from oneply.storage.places import Location, locate
from oneply.train.run import stored_run


class Start(NamedTuple):
    network: ModelConfig
    sha256: str | None = None
    weights: Weights | None = None


def starting_point(source: Location | Model | None, wanted: ModelConfig, out: Location) -> Start:
    """A model that has the threat features brings them along, so that `default` fits the presets that lack them."""
    if not source:
        return Start(wanted)
    # A shipped model changes between releases, and a run that has a checkpoint no longer needs it.
    if source in SHIPPED and (stored := stored_run(out)) and stored.initial_weights and saved_steps(locate(out)):
        return Start(msgspec.structs.replace(wanted, threats=stored.model.threats), stored.initial_weights)
    model = source if isinstance(source, Model) else model_of(source)
    wanted = msgspec.structs.replace(wanted, threats=wanted.threats or model.config.threats)
    if wanted.rated and not model.config.rated:
        shapes = weight_shapes(wanted)
        unheard = {name: shape for name, shape in shapes.items() if "context" in name}
        if weight_shapes(model.config) | unheard == shapes:
            zeros = {name: np.zeros(shape, np.float32) for name, shape in unheard.items()}
            rated = msgspec.structs.replace(model.config, target=wanted.target, rated=True)
            model = Model(rated, model.weights | zeros)
    if weight_shapes(model.config) != weight_shapes(wanted) or model.config.heads != wanted.heads:
        theirs = msgspec.to_builtins(model.config).items()
        flags = [f"--set model.{name}={str(value).lower()}" for name, value in theirs if value != getattr(wanted, name)]
        raise OneplyError(f"{source} is another network than this preset. Choose its preset, or add {' '.join(flags)}.")
    return Start(wanted, model.sha256, model.weights)
