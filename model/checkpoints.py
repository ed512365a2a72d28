"""Reading models out of runs. A run is `run.json`, `metrics.jsonl` and, for each saved step, an Orbax checkpoint."""

from typing import Any

import jax
import msgspec
import numpy as np
import orbax.checkpoint as ocp
from etils import epath
from etils.epath import backend

from oneply.core.allocator import share_one_arena
from oneply.core.errors import OneplyError, unknown
from oneply.core.settings import decode_stored
from oneply.datasets.exclusions import read_sets
from oneply.model.checkpoint_hashes import last_whole_step
from oneply.model.config import ModelConfig
from oneply.model.kept_out import PROVENANCE_KEY
from oneply.model.model import Model
from oneply.model.own_network import for_loading
from oneply.storage.places import Place, exists, is_local

FORMAT_VERSION = 1
RUN_FILE = "run.json"
CHECKPOINTS = "checkpoints"


class _RunModel(msgspec.Struct):
    """The part of `run.json` that rebuilding a model needs."""

    model: ModelConfig
    recipe: dict
    data: list[dict]
    own_loss: str | None = None
    excluded: list[dict] | None = None
    initial_weights: str | None = None
    origin: dict = {}


class CheckpointRecord(msgspec.Struct):
    """What a checkpoint says besides its arrays."""

    seconds: float
    action_values: int
    loss: float
    finished: bool
    probes: dict[str, list[float]]  # For "weights" and, if the run keeps them, "averaged". Empty after a signal.


def restore_arrays(folder: Place) -> Any:
    """On this machine's first device, whatever devices they were saved from. Memory never holds them all twice."""
    share_one_arena()  # Before JAX starts its threads, in case this process goes on to train.
    checkpointer = ocp.Checkpointer(ocp.PyTreeCheckpointHandler(restore_concurrent_gb=1))
    try:
        tree = checkpointer.handler.metadata(
            epath.Path(str(folder))
        ).tree  # The checkpointer's own would warn of a missing file.
        as_numpy = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), tree)
        arrays, structure = jax.tree.flatten(checkpointer.restore(str(folder), restore_args=as_numpy))
    except Exception as error:  # Orbax and TensorStore raise plain Exception among others.
        raise damaged_checkpoint(folder, error) from None
    for index in range(len(arrays)):
        arrays[index] = jax.device_put(arrays[index]).block_until_ready()
    return jax.tree.unflatten(structure, arrays)


def damaged_checkpoint(folder: Place, error: Exception) -> OneplyError:
    cause = (str(error).splitlines() or [""])[0][:150]
    return OneplyError(
        f"The checkpoint {folder} cannot be read ({cause}). "
        "Copy it again, or take what can be read into a new run with --init-from RUN:step=N."
    )


def saved_steps(run: Place) -> list[int]:
    if not exists(run / CHECKPOINTS):
        return []
    forget_listings(run)
    return sorted(ocp.utils.checkpoint_steps(str(run / CHECKPOINTS)))


def forget_listings(run: Place) -> None:
    """Orbax reaches a store through a client of its own, which would still list what ours has removed."""
    if not is_local(run):
        backend.fsspec_backend.fs(str(run)).invalidate_cache()


def read_record(run: Place, step: int) -> CheckpointRecord:
    path = run / CHECKPOINTS / str(step) / "record" / "metadata"
    try:
        return msgspec.json.decode(path.read_bytes(), type=CheckpointRecord)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, FileNotFoundError) as error:
        raise damaged_checkpoint(path.parent.parent, error) from None


def read_run(run: Place, *, step: int | None, averaged: bool | None, network: type | None) -> Model:
    """Takes the last step, and the averaged weights if the run keeps them."""
    stored = decode_stored((run / RUN_FILE).read_bytes(), _RunModel, version=FORMAT_VERSION, where=run / RUN_FILE)
    config = for_loading(stored.model, network, run)
    if not (steps := saved_steps(run)):
        raise OneplyError(f"The run {run} has no checkpoint yet. Let `oneply train` go on for longer.")
    if step is not None and step not in steps:
        raise unknown(f"step of {run}", str(step), map(str, steps))
    step = last_whole_step(run / CHECKPOINTS, steps if step is None else [step])
    record = read_record(run, step)
    if averaged and "averaged" not in record.probes:
        raise OneplyError(f"The run {run} keeps no averaged weights. Ask for weights=raw.")
    item = "averaged" if averaged is not False and "averaged" in record.probes else "weights"
    provenance: dict[str, object] = {
        "step": step,
        "averaged": item == "averaged",
        "recipe": stored.recipe,
        "data": stored.data,
    }
    optional = {
        "own_loss": stored.own_loss,
        "started_from": stored.initial_weights,
        "credit": stored.origin.get("credit"),
        "labels": stored.origin.get("labels"),
    }
    provenance |= {name: value for name, value in optional.items() if value}
    provenance |= {PROVENANCE_KEY: stored.excluded} if stored.excluded else {}
    model = Model(config, restore_arrays(run / CHECKPOINTS / str(step) / item), provenance, read_sets(run))
    model.check_probe(record.probes[item], run)
    return model
