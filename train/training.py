"""`train_model`: from what a user asks for to a run's folder, its data and its step. `loop` then takes the steps."""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from importlib import metadata
from typing import Any

import jax
import msgspec

from oneply.core.allocator import keep_freed_memory
from oneply.datasets.excluded_files import read_exclusions
from oneply.datasets.exclusions import Exclusions
from oneply.model.checkpoints import FORMAT_VERSION
from oneply.model.model import Model
from oneply.model.network import count_parameters
from oneply.model.own_cost import count_cost
from oneply.storage.claims import claim_folder
from oneply.storage.places import Location, Locations, names_of
from oneply.train.config import TrainConfig, read_overrides, require_checkpoint_path
from oneply.train.devices import join_hosts
from oneply.train.guarding import kept_out_of_run, to_pass_over
from oneply.train.hardware import compiles_unoptimised, make_stepper
from oneply.train.loop import Feed, Loop, Request
from oneply.train.losses import OwnLoss
from oneply.train.optimizer import OwnOptimizer
from oneply.train.own_code import probe_own_code
from oneply.train.pipeline import Pipeline
from oneply.train.run import Origin, Run, RunFile, printable
from oneply.train.start import Start, resolve_start
from oneply.train.step import Stepper
from oneply.train.training_data import TrainingData
from oneply.train.training_log import Callback
from oneply.train.validation import read_validation


@dataclasses.dataclass(frozen=True)
class TrainResult:
    step: int
    loss: float  # The mean over the last few steps.
    parameters: int
    action_values: int
    seconds: float
    finished: bool  # False if a signal stopped the run early.
    interrupted: bool = False  # Whether a signal came, even too late to stop the run. Start no further one then.


def train_model(
    data: Locations,
    out: Location,
    *,
    preset: str | None = None,
    config: Location | None = None,
    settings: Mapping[str, Any] | None = None,
    init_from: Location | Model | None = None,
    exclude: Locations = (),
    validation: Location | None = None,
    distributed: bool = False,
    network: type | None = None,
    loss: OwnLoss | None = None,
    optimizer: OwnOptimizer | None = None,
    callback: Callback | None = None,
) -> TrainResult:
    """Trains a model, or continues its run.

    Args:
        data: Datasets, or ChessBench `.bag` files or shard sets.
        out: The run's folder.
        preset: The network and its recipe, such as `9M`. By default the nearest to `init_from`, or `small`.
        config: A TOML file that overrides the preset.
        settings: Overrides of both, by dotted name.
        init_from: A model whose network and weights to start from. The test sets that it guards stay out.
        exclude: Datasets, or any input of `generate`, whose positions are never trained on.
        validation: What `measure_player` takes. The run is scored on its first positions, and trains on none.
        distributed: Whether to join the other hosts of a cluster.
        network: Your own `flax.nnx.Module` class, in place of the transformer.
        loss: Your own `loss(scores, batch, terms)`, which returns the terms to minimise in place of `terms`.
        optimizer: Any Optax optimiser, or a function from `recipe.learning_rate` to one, such as `optax.lion`.
        callback: Called as `callback(step, figures)` with each row of the log, on the first host.

    Returns:
        The last step and loss. `finished` is false if a signal stopped the run early.

    Example:
        oneply.train_model("data/fast", "runs/tiny", preset="tiny", settings={"recipe.steps": 500})
    """
    keep_freed_memory()
    chosen = read_overrides(config, settings)
    if distributed:
        join_hosts()
    start = resolve_start(out, parent=init_from, preset=preset, overrides=chosen, network=network)
    begun_with = start.begun.validation if start.begun else None
    scored = read_validation(validation, start.config, begun_with) if validation else None
    request = Request(loss, optimizer, callback, exclusions=read_exclusions(exclude), validation=scored)
    return run_training(names_of(data), out, start, request)


def run_training(data: Sequence[Location], out: Location, start: Start, request: Request) -> TrainResult:
    """Trains the run in `out` to its end, from its last checkpoint if it has one."""
    require_checkpoint_path(out)
    config = start.config
    training_data = TrainingData(data, config, request.validation)
    # The run records the test sets that it guards. It also passes over others, such as its datasets' test splits.
    guarded = kept_out_of_run(out, start, training_data, request.exclusions)
    passed_over = to_pass_over(guarded, training_data, request.exclusions)
    stepper = _stepper(config, request)
    pipeline = _pipeline(config, training_data, passed_over, stepper, request.feed)
    run_file = _run_file(data, start, training_data, guarded, request)
    with (
        claim_folder(out, is_writer=jax.process_index() == 0) as claim,
        contextlib.closing(Run(claim, run_file, guarded.sets)) as run,
    ):
        record, interrupted = run.record(), False
        if not record or not record.finished:
            run.store_changed_settings()
            state = run.restore(stepper.abstract_state) if record else stepper.initial_state(start.take_weights())
            loop = Loop(config, run, stepper, state, record)
            record = loop.train(pipeline, training_data, dataclasses.replace(request, exclusions=passed_over))
            interrupted = loop.was_interrupted
    assert run.saved_step is not None
    return TrainResult(
        step=run.saved_step,
        loss=record.loss,
        parameters=count_parameters(config.model),
        action_values=record.action_values,
        seconds=record.seconds,
        finished=record.finished,
        interrupted=interrupted,
    )


def _stepper(config: TrainConfig, request: Request) -> Stepper:
    return dataclasses.replace(
        make_stepper(config, request.loss),
        own_optimizer=request.optimizer,
        compiles_unoptimised=compiles_unoptimised(config),
        given_widths=request.feed.widths if request.feed else (),
    )


def _pipeline(
    config: TrainConfig, data: TrainingData, passed_over: Exclusions, stepper: Stepper, feed: Feed | None
) -> Pipeline:
    recipe = config.recipe
    if feed:  # It supplies the rest of each batch.
        recipe = msgspec.structs.replace(recipe, batch_size=feed.stored_examples(stepper))
    host, hosts = jax.process_index(), jax.process_count()
    return Pipeline(data.parts, config.model, recipe, passed_over, datasets=data.datasets, host=host, hosts=hosts)


def _run_file(
    data: Sequence[Location], start: Start, sources: TrainingData, kept_out: Exclusions, request: Request
) -> RunFile:
    """What identifies the run. A later call may continue it only with the same."""
    config, loss = start.config, request.loss
    credit = start.parent and start.parent.provenance.get("credit")
    origin = Origin(
        preset=start.preset,
        data=list(map(printable, data)),
        init_from=start.parent_name,
        version=metadata.version("oneply"),
        credit=str(credit) if credit else None,
        labels=sources.label_presets(),
    )
    return RunFile(
        format_version=FORMAT_VERSION,
        model=config.model,
        recipe=config.recipe,
        data=sources.used(),
        initial_weights=start.parent_sha256,
        hardware=config.hardware,
        own_loss=getattr(loss, "__name__", type(loss).__name__) if loss else None,
        origin=origin,
        excluded=list(kept_out.records),
        validation=request.validation.record if request.validation else None,
        saving=config.saving,
        logging=config.logging,
        own_code=probe_own_code(config, loss, request.optimizer),
        own_cost=count_cost(config.model) if config.model.network else None,
    )
