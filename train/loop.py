"""The training loop: takes steps until the recipe ends or a signal comes, and saves and scores on the way."""

import dataclasses
import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import jax

from oneply.core.errors import DivergedError
from oneply.core.progress import console
from oneply.datasets.exclusions import Exclusions
from oneply.model.checkpoints import CheckpointRecord
from oneply.model.model import Model, probe
from oneply.model.network import Weights
from oneply.train.config import TrainConfig
from oneply.train.devices import gather
from oneply.train.examples import Batch
from oneply.train.hardware import compile_step, input_workers
from oneply.train.losses import OwnLoss
from oneply.train.optimizer import OwnOptimizer, learning_rate, share_done
from oneply.train.pipeline import Pipeline
from oneply.train.run import Run
from oneply.train.signals import noting_signals
from oneply.train.step import Report, Signals, State, Stepper, TakeStep
from oneply.train.training_data import TrainingData
from oneply.train.training_log import Callback
from oneply.train.validation import Validation
from oneply.train.watcher import Watcher


class Feed(Protocol):
    """Adds examples that the model makes itself to each batch, as `distil --lookahead` does. For one host."""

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
        """Completes each `stored` batch. `weights` gives the latest, averaged if the recipe averages."""


@dataclasses.dataclass(frozen=True)
class Request:
    """What a run is given besides its settings and its data."""

    loss: OwnLoss | None = None
    optimizer: OwnOptimizer | None = None
    callback: Callback | None = None
    feed: Feed | None = None
    exclusions: Exclusions = dataclasses.field(default_factory=Exclusions)
    validation: Validation | None = None


class _StepInFlight(NamedTuple):
    """A step that was launched. Reading its report waits for the devices."""

    step: int
    rate: float
    report: Report


class Loop:
    """The host launches each step before it reads the last one's report, so that the devices never wait for it.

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
        self.was_interrupted = False  # Also by a signal in the last step, which lets the run finish.
        self._recorded_probe = record.probes["weights"] if record else []

    def train(self, pipeline: Pipeline, data: TrainingData, request: Request) -> CheckpointRecord:
        """Returns the record of the last checkpoint, whose `finished` is false if a signal came first."""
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
                record = self._take_steps(take_step, batches, watcher, interrupted)
            self.was_interrupted = self._stopping or interrupted.is_set()
        return record

    def _take_steps(
        self, take_step: TakeStep, batches: Iterator[Batch], watcher: Watcher, interrupted: threading.Event
    ) -> CheckpointRecord:
        clock_zero = time.monotonic() - self._seconds
        in_flight: _StepInFlight | None = None
        while True:
            rate = learning_rate(self._config.recipe, self._step, self._seconds)
            signals = Signals(stop=interrupted.is_set(), seconds=time.monotonic() - clock_zero)
            self._state, report = take_step(self._state, next(batches), rate, signals)
            if in_flight:
                self._receive(in_flight, watcher)
            self._step += 1
            in_flight = _StepInFlight(self._step, rate, report)
            if not self._is_checkpoint_due() and not watcher.is_scoring_due(self._step):
                continue

            self._receive(in_flight, watcher)
            in_flight = None
            paused_at = time.monotonic()
            record = self._save_and_score(watcher)
            if record and (self._stopping or record.finished):
                self._run.wait()  # Here, where a second SIGTERM still cannot cut the writing short.
                return record
            clock_zero += time.monotonic() - paused_at  # Saving and scoring are not training time.

    def _probe_first(self) -> None:
        """The probe is a network's output on fixed positions, which every checkpoint records.

        Computing it now compiles it, so that it delays no checkpoint. It also shows whether a user's network class
        still computes what it did when the run was saved.
        """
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

    def _receive(self, launched: _StepInFlight, watcher: Watcher) -> None:
        """Waits for the step's report, and takes over the time and the stop signal that the hosts agreed on."""
        step, rate, report = launched.step, launched.rate, jax.device_get(launched.report)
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

    def _save_and_score(self, watcher: Watcher) -> CheckpointRecord | None:
        """Does whichever is due. Returns the record of any checkpoint."""
        weights: dict[str, Weights | None] = {name: None for name in self._state if name != "optimizer"}
        if not self._stopping:  # A pre-empted machine has seconds to live: too few to gather, probe and score weights.
            weights = {name: gather(self._state[name]) for name in weights}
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
