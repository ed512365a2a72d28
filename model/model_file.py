"""A model file: safetensors weights, with the configuration as JSON in the header."""

import json

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from oneply.core.errors import OneplyError
from oneply.core.settings import decode_stored
from oneply.model.config import ModelConfig
from oneply.model.model import Model, probe
from oneply.storage.files import require_new
from oneply.storage.places import Location, Place, writing

FORMAT_VERSION = 1
_KEY = "oneply"
_LARGEST_HEADER = 10_000_000


class _Header(msgspec.Struct):
    format_version: int
    config: ModelConfig
    probe: list[float]
    sha256: str
    provenance: dict


def save_model(model: Model, to: Location) -> None:
    """Writes one portable file that is enough to rebuild a model.

    Args:
        model: From `load_model`.
        to: A new file, by convention `NAME.oneply`.

    Example:
        oneply.save_model(oneply.load_model("runs/tiny"), "tiny.oneply")
    """
    require_new(to)
    write_model_file(model, to)


def write_model_file(model: Model, to: Location) -> None:
    """Replaces any file at `to`, in one step."""
    header = _Header(FORMAT_VERSION, model.config, probe(model.config, model.weights), model.sha256, model.provenance)
    weights = {name: np.ascontiguousarray(weight) for name, weight in model.weights.items()}
    with writing(to) as file:
        file.write(safetensors.numpy.save(weights, {_KEY: msgspec.json.encode(header).decode()}))


def read_model_file(path: Place) -> Model:
    try:
        with path.open("rb") as file:
            # safetensors gives metadata only for local paths, so the length-prefixed JSON is read here.
            metadata = json.loads(file.read(min(int.from_bytes(file.read(8), "little"), _LARGEST_HEADER)))
        header = decode_stored(metadata["__metadata__"][_KEY], _Header, version=FORMAT_VERSION, where=path)
        weights = safetensors.numpy.load(path.read_bytes())
    except (ValueError, KeyError, TypeError, safetensors.SafetensorError):
        raise OneplyError(
            f"{path} is cut off or is not a model file. `oneply export RUN --to FILE` writes one."
        ) from None
    model = Model(header.config, weights, header.provenance)
    if model.sha256 != header.sha256:
        raise OneplyError(f"{path} is damaged: its weights do not match their hash. Copy or export it again.")
    model.check_probe(header.probe, path)
    return model
