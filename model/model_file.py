"""A model file: safetensors weights, with the configuration as JSON in the header."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator

import jax
import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from oneply.core.allocator import share_one_arena
from oneply.core.errors import OneplyError, log
from oneply.core.settings import decode_stored
from oneply.datasets.exclusions import checked_sets
from oneply.model.config import ModelConfig
from oneply.model.kept_out import sets_to_carry
from oneply.model.model import Model, probe
from oneply.model.onnx.runtime import is_onnx_file, names_onnx, require_extra
from oneply.storage.files import require_new
from oneply.storage.places import Location, Place, is_local, open_stored, writing

FORMAT_VERSION = 3  # 2 added float16 weights, and 3 excluded positions. A file gets the lowest version that it needs.
_KEY = "oneply"
_EXCLUDED = "excluded/"  # What the names of the arrays of excluded positions start with.
_OTHER_FORMATS = {
    "a PyTorch file": ".pt .pth .pt2 .ckpt .bin",
    "a TensorFlow or Keras file": ".pb .h5 .hdf5 .keras .tflite",
    "a NumPy file": ".npy .npz",
    "a pickle": ".pkl .pickle .joblib",
    "an archive": ".zip .tar .tgz .gz .zst .bz2 .xz",
    "text": ".json .yaml .yml .txt .csv",
    "what that ending stands for": ".gguf .msgpack .flax .mlmodel .mlpackage .nnue .ort .engine .trt .parquet",
}


class _Header(msgspec.Struct):
    format_version: int
    config: ModelConfig
    probe: list[float]
    sha256: str
    provenance: dict


def save_model(model: Model, to: Location, *, half: bool = False) -> None:
    """Writes one portable file that is enough to rebuild a model.

    Args:
        model: From `load_model`.
        to: A new file: `NAME.oneply`, or `NAME.onnx` for a graph that ONNX Runtime runs.
        half: Whether to round the weights to float16, which halves the file.

    Example:
        oneply.save_model(oneply.load_model("runs/tiny"), "tiny.oneply")
    """
    require_new(to)
    if names_onnx(to):
        _write_onnx_file(model, to, half)
        return
    write_model_file(model, to, half=half, replace=False)
    ending = os.path.splitext(to)[1].lower()
    if promised := [name for name, endings in _OTHER_FORMATS.items() if ending in endings.split()]:
        log.warning(
            "%s holds safetensors weights for oneply, and is not %s. For other programs, export to NAME.onnx.",
            *(to, promised[0]),
        )


def _write_onnx_file(model: Model, to: Location, half: bool) -> None:
    model.require_unchanged("saved")
    require_extra("onnx", "onnxruntime")
    from oneply.model.onnx.export import to_onnx

    content = to_onnx(rounded_to_half(model) if half else model)
    with writing(to, replace=False) as file:
        file.write(content)


def rounded_to_half(model: Model) -> Model:
    """As it will be read from a file of float16 weights."""
    if max(np.abs(weight).max() for weight in model.weights.values()) > np.finfo(np.float16).max:
        raise OneplyError("Some of these weights are too large for float16. Leave out --half.")
    rounded = {name: np.asarray(weight, np.float16).astype(np.float32) for name, weight in model.weights.items()}
    return model.with_weights(model.config, rounded)


def write_model_file(model: Model, to: Location, *, half: bool = False, replace: bool = True) -> None:
    """With `replace`, it takes the place of any file at `to`, in one step."""
    model.require_unchanged("saved")
    stored, dtype = (rounded_to_half(model), np.float16) if half else (model, np.float32)
    stored = stored.with_weights(model.config, stored.weights)  # Its hash may predate a change to them.
    weights = {name: np.ascontiguousarray(weight, dtype) for name, weight in stored.weights.items()}
    excluded = {_EXCLUDED + fingerprint: hashes for fingerprint, hashes in sets_to_carry(model).items()}
    version = 3 if excluded else 2 if half else 1
    header = _Header(version, model.config, probe(model.config, stored.weights), stored.sha256, model.provenance)
    with writing(to, replace=replace) as file:
        file.write(safetensors.numpy.save(weights | excluded, {_KEY: msgspec.json.encode(header).decode()}))


def read_model_file(path: Place, network: type | None = None) -> Model:
    if is_onnx_file(path):
        raise OneplyError(
            f"{path} is an ONNX file, which can only play. Name the run or .oneply file that it came from."
        )
    share_one_arena()  # Before JAX starts its threads, in case this process goes on to train.
    try:
        with _local_copy(path) as local:
            header, weights, sets = _read_arrays(local, path)
    except (ValueError, KeyError, TypeError, RecursionError, safetensors.SafetensorError):
        raise OneplyError(
            f"{path} is cut off or is not a model file. `oneply export RUN --to FILE` writes one."
        ) from None
    for bookmark in header.provenance.get("distil", {}).get("read", {}).values():
        bookmark["name"] = bookmark["name"].partition("?")[0]  # Release 0.3.0 stored a URL's query there.
    config = header.config
    if config.network or network:
        from oneply.model.own_network import for_loading  # It imports Flax.

        config = for_loading(config, network, path)
    model = Model(config, weights, header.provenance, checked_sets(sets, path))
    if model.sha256 != header.sha256:
        raise OneplyError(f"{path} is damaged: its weights do not match their hash. Copy or export it again.")
    model.check_probe(header.probe, path)
    return model


@contextlib.contextmanager
def _local_copy(path: Place) -> Iterator[str]:
    if is_local(path):
        yield str(path)
        return
    with open_stored(path, stream=True) as stored, tempfile.NamedTemporaryFile() as copy:
        shutil.copyfileobj(stored, copy)
        copy.flush()
        yield copy.name


def _read_arrays(local: str, where: Place) -> tuple[_Header, dict[str, jax.Array], dict[str, np.ndarray]]:
    """One at a time, and with no mapping of the file, so that memory never holds the weights twice."""
    weights, sets = {}, {}
    with safetensors.safe_open(local, "numpy", backend="pread") as file:
        header = decode_stored(file.metadata()[_KEY], _Header, version=FORMAT_VERSION, where=where)
        for name in file.offset_keys():
            if name.startswith(_EXCLUDED):
                sets[name.removeprefix(_EXCLUDED)] = file.get_tensor(name)
            else:
                weights[name] = jax.device_put(file.get_tensor(name).astype(np.float32, copy=False)).block_until_ready()
    return header, weights, sets
