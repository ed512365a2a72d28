"""The training loop."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import metadata
from typing import Any, Protocol

import jax
import msgspec

from oneply.core.allocator import keep_freed_memory
from oneply.core.errors import DivergedError
from oneply.core.progress import console
from oneply.data_gen.exclusions import read_exclusions
from oneply.datasets.exclusions import Exclusions
from oneply.model.checkpoints import FORMAT_VERSION, CheckpointRecord
from oneply.model.model import Model, probe
from oneply.model.network import Weights, count_parameters
from oneply.model.own_cost import count_cost
from oneply.storage.claims import claim_folder
from oneply.storage.places import Location, Locations, names_of
from oneply.train.config import TrainConfig, read_overrides, require_checkpoint_path
from oneply.train.devices import gather, join_hosts
from oneply.train.examples import Batch
from oneply.train.guarding import kept_out_of_run, to_pass_over
from oneply.train.hardware import compile_step, input_workers, is_brief, make_stepper
from oneply.train.losses import OwnLoss
from oneply.train.optimizer import OwnOptimizer, learning_rate, share_done
from oneply.train.own_code import probe_own_code
from oneply.train.pipeline import Pipeline
from oneply.train.run import Origin, Run, RunFile, printable
from oneply.train.signals import noting_signals
from oneply.train.sources import TrainingData
from oneply.train.start import Start, resolve_start
from oneply.train.step import Report, Signals, State, Stepper
from oneply.train.training_log import Callback
from oneply.train.validation import Validation, read_validation
from oneply.train.watcher import Watcher


class Feed(Protocol):
    """Fills each batch up with examples that depend on the weights. For one host."""

    @property
    def widths(self) -> tuple[int, ...]: ...

    def stored_examples(self, stepper: Stepper) -> int:
        """How many of a batch come from the data."""

    def batches(
        self,
        stored: Iterator[Batch],
        stepper: Stepper,
        step: int,
        weights: Callable[[], Weights],
        exclusions: Exclusions,
    ) -> Iterator[Batch]:
        """`weights` gives the latest, averaged if the recipe averages."""


@dataclasses.dataclass(frozen=True)
class Request:
    """What `train_model` was told besides the settings that result."""

    loss: OwnLoss | None = None
    optimizer: OwnOptimizer | None = None
    callback: Callback | None = None
    feed: Feed | None = None
    exclusions: Exclusions = dataclasses.field(default_factory=Exclusions)
    validation: Validation | None = None


@dataclasses.dataclass(frozen=True)
class TrainResult:
    step: int
    loss: float  # The mean over the last few steps.
    parameters: int
    action_values: int
    seconds: float
    finished: bool  # False if a signal stopped the run early.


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
    require_checkpoint_path(out)
    resolved = start.config
    sources = TrainingData(data, resolved, request.validation)
    kept_out = kept_out_of_run(out, start, sources, request.exclusions)
    exclusions = to_pass_over(kept_out, sources, request.exclusions)
    stepper = dataclasses.replace(
        make_stepper(resolved, request.loss), own_optimizer=request.optimizer, is_brief=is_brief(resolved)
    )
    reading = resolved.recipe
    if request.feed:
        stepper = dataclasses.replace(stepper, given_widths=request.feed.widths)
        reading = msgspec.structs.replace(reading, batch_size=request.feed.stored_examples(stepper))
    pipeline = Pipeline(
        sources.parts,
        resolved.model,
        reading,
        exclusions,
        datasets=sources.datasets,
        host=jax.process_index(),
        hosts=jax.process_count(),
    )
    stored = _run_file(data, start, sources, kept_out, request)
    with (
        claim_folder(out, is_writer=jax.process_index() == 0) as claim,
        contextlib.closing(Run(claim, stored, kept_out.sets)) as run,
    ):
        record = run.record()
        if not record or not record.finished:
            run.store_changed_settings()
            state = run.restore(stepper.abstract_state) if record else stepper.initial_state(start.take_weights())
            record = _Loop(resolved, run, stepper, state, record).train(
                pipeline, sources, dataclasses.replace(request, exclusions=exclusions)
            )
    assert run.saved_step is not None
    parameters = count_parameters(resolved.model)
    return TrainResult(run.saved_step, record.loss, parameters, record.action_values, record.seconds, record.finished)


def _run_file(
    data: Sequence[Location], start: Start, sources: TrainingData, kept_out: Exclusions, request: Request
) -> RunFile:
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


class _Loop:
    """The host stays one step ahead of the devices, so that they never wait.

    Every decision rests on reports, which all hosts receive alike. So they save and stop at the same step.
    """

    def __init__(
        self, config: TrainConfig, run: Run, stepper: Stepper, state: State, record: CheckpointRecord | None
    ) -> None:
        self._config, self._run, self._stepper, self._state = config, run, stepper, state
        self._step = run.saved_step or 0
        self._seconds = self._saved_seconds = record.seconds if record else 0.0
        self._action_values = record.action_values if record else 0
        self._stopping = False
        self._recorded_probe = record.probes["weights"] if record else []

    def train(self, pipeline: Pipeline, data: TrainingData, request: Request) -> CheckpointRecord:
        recipe = self._config.recipe
        if self._step and jax.process_index() == 0:
            console.print(f"Continuing from step {self._step:,}.")
        with (
            pipeline.batches(
                self._step,
                1 if request.feed else self._stepper.microbatches,
                remote=data.is_remote,
                workers=input_workers(self._config.hardware),
            ) as batches,
            Watcher.watching(
                self._run.folder, self._config, self._stepper, data, request.callback, self._step, self._seconds
            ) as watcher,
        ):
            if request.feed:
                batches = request.feed.batches(batches, self._stepper, self._step, self._weights, request.exclusions)
            take_step = compile_step(self._config, self._stepper)
            self._probe_first()
            with noting_signals() as interrupted:
                started, running = time.monotonic() - self._seconds, None
                while True:
                    rate = learning_rate(recipe, self._step, self._seconds)
                    signals = Signals(interrupted.is_set(), time.monotonic() - started)
                    self._state, report = take_step(self._state, next(batches), rate, signals)
                    if running:
                        self._receive(*running, watcher)
                    self._step += 1
                    running = (self._step, rate, report)
                    if self._is_checkpoint_due() or watcher.is_scoring_due(self._step):
                        self._receive(*running, watcher)
                        paused = time.monotonic()
                        record, running = self._pause(watcher), None
                        if record and (self._stopping or record.finished):
                            self._run.wait()  # While a second SIGTERM still cannot cut the writing short.
                            return record
                        started += time.monotonic() - paused  # Saving and scoring are not training time.

    def _probe_first(self) -> None:
        """Compiles the probe now, so that it delays no checkpoint. A user's class may have changed meanwhile."""
        model, weights = self._config.model, gather(self._state["weights"])
        probe(model, weights)
        if model.network:
            Model(model, weights).check_probe(self._recorded_probe, self._run.folder)

    def _weights(self) -> Weights:
        return self._state["averaged" if "averaged" in self._state else "weights"]

    def _is_finished(self) -> bool:
        return share_done(self._config.recipe, self._step, self._seconds) >= 1

    def _is_checkpoint_due(self) -> bool:
        saving = self._config.saving
        by_step = saving.every_steps is not None and self._step % saving.every_steps == 0
        by_time = self._seconds - self._saved_seconds >= 60 * saving.every_minutes
        return self._stopping or self._is_finished() or by_step or by_time

    def _receive(self, step: int, rate: float, report: Report, watcher: Watcher) -> None:
        report = jax.device_get(report)
        if not report.finite:
            kept = (
                "There is no checkpoint yet" if self._run.saved_step is None else f"Step {self._run.saved_step} is kept"
            )
            raise DivergedError(
                f"The loss or the weights stopped being finite at step {step}. {kept}. "
                "Try a lower recipe.learning_rate in a new --out."
            )
        self._stopping |= bool(report.signals.stop)
        self._seconds = float(report.signals.seconds)
        self._action_values += int(report.moves)
        watcher.note_step(step, self._seconds, rate, report)

    def _pause(self, watcher: Watcher) -> CheckpointRecord | None:
        """Saves or scores the weights, or both. Returns the record of any checkpoint."""
        # A pre-empted machine has seconds to live, so then nothing is gathered or measured.
        names = [name for name in self._state if name != "optimizer"]
        weights = {name: None if self._stopping else gather(self._state[name]) for name in names}
        record = self._save(weights, watcher.recent_loss()) if self._is_checkpoint_due() else None
        if self._is_finished():
            watcher.note_end(self._step)
        scored = weights.get("averaged", weights["weights"])
        if scored and (self._is_finished() or watcher.is_scoring_due(self._step)):
            watcher.note_weights(self._step, scored)
        if record:
            watcher.note_checkpoint()
        return record

    def _save(self, weights: dict[str, Weights | None], loss: float) -> CheckpointRecord:
        probes = {name: probe(self._config.model, each) if each else [] for name, each in weights.items()}
        record = CheckpointRecord(self._seconds, self._action_values, loss, self._is_finished(), probes)
        self._run.save(self._step, self._state, record)
        self._saved_seconds = self._seconds
        if self._stopping:
            self._run.wait()
        return record
