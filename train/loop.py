"""The training loop."""

import contextlib
import dataclasses
import signal
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
import msgspec

from oneply.core import defaults
from oneply.core.errors import OneplyError, log
from oneply.core.progress import console
from oneply.model.checkpoints import CheckpointRecord
from oneply.model.model import Model, probe
from oneply.model.network import count_parameters
from oneply.storage.claims import claim_folder
from oneply.storage.places import Location, Locations, names_of
from oneply.train.config import TrainConfig, require_checkpoint_path, resolve_config
from oneply.train.devices import gather, join_hosts
from oneply.train.hardware import input_workers, make_stepper
from oneply.train.optimizer import learning_rate, share_done
from oneply.train.pipeline import Pipeline
from oneply.train.run import Run, was_begun_as
from oneply.train.sources import TrainingData
from oneply.train.start import starting_point
from oneply.train.step import Report, Signals, State, Stepper
from oneply.train.watcher import Watcher


@dataclasses.dataclass(frozen=True)
class TrainResult:
    step: int
    loss: float  # The mean over the last few seconds of training.
    parameters: int
    action_values: int
    seconds: float
    finished: bool  # False if a signal stopped the run early.


def train_model(
    data: Locations,
    out: Location,
    *,
    preset: str = defaults.PRESET,
    config: Location | None = None,
    settings: Mapping[str, Any] | None = None,
    init_from: Location | None = None,
    distributed: bool = False,
) -> TrainResult:
    """Trains a model, or continues its run.

    Args:
        data: Datasets, or ChessBench `.bag` files or shard sets.
        out: The run's folder.
        preset: The network and its recipe, such as `small` or `9M`.
        config: A TOML file that overrides the preset.
        settings: Overrides of both, by dotted name.
        init_from: A model whose weights to start from.
        distributed: Whether to join the other hosts of a cluster.

    Returns:
        The last step and loss. `finished` is false if a signal stopped the run early.

    Example:
        oneply.train_model("data/fast", "runs/tiny", preset="tiny", settings={"recipe.steps": 500})
    """
    resolved = resolve_config(preset, config, settings)
    if (former := resolve_config(preset, config, settings, former=True)) != resolved and was_begun_as(out, former):
        resolved = former
    if distributed:
        join_hosts()
    return run_training(names_of(data), out, resolved, init_from)


def run_training(
    data: Sequence[Location], out: Location, resolved: TrainConfig, init_from: Location | Model | None
) -> TrainResult:
    require_checkpoint_path(out)
    sources = TrainingData(data, resolved)
    start = starting_point(init_from, resolved.model, out)
    resolved = msgspec.structs.replace(resolved, model=start.network)
    stepper = make_stepper(resolved)
    pipeline = Pipeline(
        sources.parts, resolved.model, resolved.recipe, host=jax.process_index(), hosts=jax.process_count()
    )
    with (
        claim_folder(out, is_writer=jax.process_index() == 0) as claim,
        contextlib.closing(Run(claim, resolved, sources.used(), start.sha256)) as run,
    ):
        record = run.record()
        if not record or not record.finished:
            state = run.restore(stepper.abstract_state) if record else stepper.initial_state(start.weights)
            del start
            record = _Loop(resolved, run, stepper, state, record).train(pipeline, sources)
    assert run.saved_step is not None
    parameters = count_parameters(resolved.model)
    return TrainResult(run.saved_step, record.loss, parameters, record.action_values, record.seconds, record.finished)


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

    def train(self, pipeline: Pipeline, data: TrainingData) -> CheckpointRecord:
        recipe = self._config.recipe
        if self._step and jax.process_index() == 0:
            console.print(f"Continuing from step {self._step:,}.")
        with (
            pipeline.batches(
                self._step,
                self._stepper.microbatches,
                remote=data.is_remote,
                workers=input_workers(self._config.hardware),
            ) as batches,
            Watcher.watching(self._run.folder, self._stepper, data, self._step, self._seconds) as watcher,
        ):
            take_step = self._stepper.compile()
            probe(self._config.model, gather(self._state["weights"]))  # Compiled now, so that it delays no checkpoint.
            with _noting_signals() as interrupted:
                started, running = time.monotonic() - self._seconds, None
                while True:
                    rate = learning_rate(recipe, self._step, self._seconds)
                    signals = Signals(interrupted.is_set(), time.monotonic() - started)
                    self._state, report = take_step(self._state, next(batches), rate, signals)
                    if running:
                        self._receive(*running, watcher)
                    self._step += 1
                    running = (self._step, rate, report)
                    if self._stopping or self._is_finished() or self._is_checkpoint_due():
                        self._receive(*running, watcher)
                        record, running = self._save(watcher), None
                        if self._stopping or record.finished:
                            self._run.wait()  # While a second SIGTERM still cannot cut the writing short.
                            return record
                        started = time.monotonic() - self._seconds  # Saving and scoring are not training time.

    def _is_finished(self) -> bool:
        return share_done(self._config.recipe, self._step, self._seconds) >= 1

    def _is_checkpoint_due(self) -> bool:
        saving = self._config.saving
        by_step = saving.every_steps is not None and self._step % saving.every_steps == 0
        return by_step or self._seconds - self._saved_seconds >= 60 * saving.every_minutes

    def _receive(self, step: int, rate: float, report: Report, watcher: Watcher) -> None:
        report = jax.device_get(report)
        if not report.finite:
            kept = (
                "There is no checkpoint yet" if self._run.saved_step is None else f"Step {self._run.saved_step} is kept"
            )
            raise OneplyError(
                f"The loss or the weights stopped being finite at step {step}. {kept}. "
                "Try a lower recipe.learning_rate in a new --out."
            )
        self._stopping |= bool(report.signals.stop)
        self._seconds = float(report.signals.seconds)
        self._action_values += int(report.moves)
        watcher.note_step(step, self._seconds, rate, report)

    def _save(self, watcher: Watcher) -> CheckpointRecord:
        # A pre-empted machine has seconds to live, so then nothing is gathered or measured.
        names = [name for name in self._state if name != "optimizer"]
        weights = {} if self._stopping else {name: gather(self._state[name]) for name in names}
        probes = {name: probe(self._config.model, weights[name]) if weights else [] for name in names}
        record = CheckpointRecord(
            self._seconds, self._action_values, watcher.recent_loss(), self._is_finished(), probes
        )
        self._run.save(self._step, self._state, record)
        self._saved_seconds = self._seconds
        if self._stopping:
            self._run.wait()
        watcher.note_checkpoint(self._step, weights.get("averaged", weights.get("weights")), is_last=record.finished)
        return record


@contextlib.contextmanager
def _noting_signals() -> Iterator[threading.Event]:
    """Turns the first SIGTERM or Ctrl-C into an event. A second Ctrl-C has its usual effect."""
    event = threading.Event()

    def note(number: int, _: object) -> None:
        log.warning("Stopping at a checkpoint.")
        event.set()
        if number == signal.SIGINT:
            signal.signal(signal.SIGINT, previous[signal.SIGINT])

    numbers = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, note) for number in numbers}
    try:
        yield event
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
