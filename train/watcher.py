"""Telling the user how a run is going. Only the first host shows or writes anything."""

import contextlib
import dataclasses
import time
from collections import Counter
from collections.abc import Iterator
from typing import Self

import jax

from oneply.core.progress import Bar, console, progress
from oneply.model.arithmetic import training_flops
from oneply.model.model import Model
from oneply.model.network import Weights, count_parameters
from oneply.storage.places import Place
from oneply.train import held_out
from oneply.train.config import TrainConfig
from oneply.train.step import Report, Stepper
from oneply.train.timing import peak_flops
from oneply.train.training_data import TrainingData
from oneply.train.training_log import Callback, TrainingLog

_SECONDS_BETWEEN_UPDATES = 5  # Of the progress bar.
_SHOWN = {
    "action_accuracy": "action accuracy {:.1%}",
    "regret": "regret {:.4f}",
    "mean_absolute_error": "mean absolute error {:.4f}",
    "move_matching": "move matching {:.1%}",
    "largest_attention_logit": "largest attention logit {:.0f}",
}


def steps_between_rows(config: TrainConfig, step: int) -> int:
    """The default is the same for every run, so that their rows line up, and keeps a long run's log small."""
    return config.logging.every_steps or (10 if step <= 1000 else 100 if step <= 100_000 else 1000)


@dataclasses.dataclass
class _Stretch:
    """Sums over some steps in a row."""

    steps: int = 0
    losses: Counter = dataclasses.field(default_factory=Counter)
    timed_steps: int = 0
    moves: int = 0
    seconds: float = 0.0

    def add(self, report: Report, seconds: float | None) -> None:
        self.steps += 1
        self.losses.update({"loss": float(report.loss)} | {f"loss/{k}": float(v) for k, v in report.terms.items()})
        if seconds is not None:
            self.timed_steps += 1
            self.moves += int(report.moves)
            self.seconds += seconds


class Watcher:
    @classmethod
    @contextlib.contextmanager
    def watching(
        cls,
        run: Place,
        config: TrainConfig,
        stepper: Stepper,
        data: TrainingData,
        callback: Callback | None,
        step: int,
        seconds: float,
    ) -> Iterator[Self]:
        if jax.process_index() > 0:
            yield cls(config, stepper, data, None, None)
            return
        recipe = stepper.recipe
        console.print(
            f"Training {count_parameters(stepper.model):,} parameters on {data.examples:,} positions, "
            f"with {stepper.devices.count} x {jax.devices()[0].device_kind} in {stepper.execution.precision}."
        )
        total, done = (60 * recipe.minutes, seconds) if recipe.minutes else (recipe.steps, step)
        with (
            contextlib.closing(TrainingLog(run, step, callback)) as training_log,
            progress("Second" if recipe.minutes else "Step", total, done=done) as bar,
        ):
            yield cls(config, stepper, data, training_log, bar)

    def __init__(
        self, config: TrainConfig, stepper: Stepper, data: TrainingData, log: TrainingLog | None, bar: Bar | None
    ) -> None:
        self._config, self._log, self._bar = config, log, bar
        self._wanted = held_out.positions_wanted(config, stepper.devices.count)
        self._held_out, self._expects_held_out = data.held_out(self._wanted), data.is_from_user
        self._can_score = 0 < len(self._held_out) >= min(self._wanted, held_out.FEWEST_POSITIONS)
        self._gaps = 1
        if data.validation:
            self._can_score = True
            self._gaps = held_out.gaps_between_validations(config, stepper.devices.count, len(self._held_out))
        self._peak = None if config.model.network else peak_flops(stepper)  # A user's network has no count of FLOPs.
        self._row, self._shown = _Stretch(), _Stretch()
        self._latest: dict[str, float] = {}
        self._last_loss = 0.0
        self._since: float | None = None  # A speed needs a start, and so the first step has none.

    def recent_loss(self) -> float:
        return self._means(self._row)["loss"] if self._row.steps else self._last_loss

    def note_step(self, step: int, seconds: float, rate: float, report: Report) -> None:
        now = time.monotonic()
        for stretch in (self._row, self._shown):
            stretch.add(report, None if self._since is None else now - self._since)
        self._since = now
        self._latest = {"seconds": seconds, "learning_rate": rate, "gradient_norm": float(report.gradient_norm)}
        if step == 1 or step % steps_between_rows(self._config, step) == 0:
            self._write_row(step)
        if self._bar and self._shown.seconds >= _SECONDS_BETWEEN_UPDATES:
            means, self._shown = self._means(self._shown), _Stretch()
            note = f"loss {means['loss']:.3f}  {means['action_values_per_second']:,.0f} action values/s"
            note += f"  {means['utilisation']:.0%} utilisation" if self._peak else ""
            self._bar.update(seconds if self._config.recipe.minutes else step, note)

    def _means(self, stretch: _Stretch) -> dict[str, float]:
        means = {name: total / stretch.steps for name, total in stretch.losses.items()}
        if stretch.seconds:
            means["action_values_per_second"] = stretch.moves / stretch.seconds
        if stretch.seconds and self._peak:
            positions = stretch.timed_steps * self._config.recipe.batch_size
            flops = training_flops(self._config.model, positions, stretch.moves)
            means["utilisation"] = flops / stretch.seconds / self._peak
        return means

    def _write_row(self, step: int) -> None:
        if self._log:
            self._log.add(step, self._latest | self._means(self._row))
        self._last_loss, self._row = self.recent_loss(), _Stretch()

    def is_scoring_due(self, step: int) -> bool:
        """The same on every host, since all must take part in gathering the weights."""
        return self._can_score and step % held_out.steps_between(self._config, step, self._gaps) == 0

    def note_weights(self, step: int, weights: Weights) -> None:
        if self._log and self._can_score:
            with self._paused():
                figures = held_out.score(Model(self._config.model, weights), self._held_out)
                self._log.add(step, {f"held_out/{name}": value for name, value in figures.items()})
            shown = [form.format(figures[name]) for name, form in _SHOWN.items() if name in figures]
            console.print(f"Step {step:,}, held out: {', '.join(shown)}")

    def note_end(self, step: int) -> None:
        if self._row.steps:
            self._write_row(step)
        if (
            self._log
            and self._expects_held_out
            and not self._can_score
            and self._config.logging.held_out_positions != 0
        ):
            reason = (
                f"the data has fewer than {held_out.FEWEST_POSITIONS} test positions. --validation names others"
                if self._wanted
                else "scoring would take too much of so short a run. `oneply metrics DATA --player RUN` gives them"
            )
            console.print(f"There are no held-out figures: {reason}.")

    def note_checkpoint(self) -> None:
        if self._log:
            with self._paused():
                self._log.flush()

    @contextlib.contextmanager
    def _paused(self) -> Iterator[None]:
        started = time.monotonic()
        yield
        if self._since is not None:
            self._since += time.monotonic() - started
