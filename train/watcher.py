"""Telling the user how a run is going. Only the first host shows or writes anything."""

import contextlib
import time
from collections.abc import Iterator
from typing import Self

import jax
import numpy as np

from oneply.core.progress import Bar, console, progress
from oneply.datasets.positions import Positions
from oneply.eval.guesses import guess_moves
from oneply.eval.metrics import measure
from oneply.model.arithmetic import forward_flops, training_flops
from oneply.model.model import Model
from oneply.model.network import Weights, count_parameters
from oneply.play.network_player import NetworkOptions, NetworkPlayer
from oneply.storage.places import Place
from oneply.train.hardware import peak_flops
from oneply.train.sources import TrainingData
from oneply.train.step import Report, Stepper
from oneply.train.training_log import TrainingLog

_SECONDS_BETWEEN_ROWS = 5
_HELD_OUT_SHARE = 0.03  # Of the arithmetic spent on training.
_FREE_FLOPS = 1e11
_FEWEST_HELD_OUT = 16
_SHOWN = {
    "action_accuracy": "action accuracy {:.1%}",
    "regret": "regret {:.4f}",
    "mean_absolute_error": "mean absolute error {:.4f}",
    "move_matching": "move matching {:.1%}",
}


def _measure(model: Model, positions: Positions) -> dict[str, float]:
    if model.config.rated:
        guesses = guess_moves(model, positions)
        return {
            "move_matching": float(guesses.matched.mean()),
            "log_loss": float(-guesses.log_probabilities.mean() / np.log(2)),
        }
    metrics = measure(NetworkPlayer("held out", model, NetworkOptions(rules="paper")), [positions])
    return {name: value for name, value in vars(metrics).items() if isinstance(value, int | float)}


class Watcher:
    @classmethod
    @contextlib.contextmanager
    def watching(cls, run: Place, stepper: Stepper, data: TrainingData, step: int, seconds: float) -> Iterator[Self]:
        if jax.process_index() > 0:
            yield cls(stepper, data, None, None)
            return
        recipe = stepper.recipe
        console.print(
            f"Training {count_parameters(stepper.model):,} parameters on {data.examples:,} positions, "
            f"with {stepper.devices.count} x {jax.devices()[0].device_kind} in {stepper.execution.dtype}."
        )
        total, done = (60 * recipe.minutes, seconds) if recipe.minutes else (recipe.steps, step)
        with (
            contextlib.closing(TrainingLog(run, step)) as training_log,
            progress("Second" if recipe.minutes else "Step", total, done=done) as bar,
        ):
            yield cls(stepper, data, training_log, bar)

    def __init__(self, stepper: Stepper, data: TrainingData, training_log: TrainingLog | None, bar: Bar | None) -> None:
        self._stepper, self._log, self._bar = stepper, training_log, bar
        self._held_out, self._expects_held_out = data.held_out(), data.is_from_user
        self._peak = peak_flops(stepper)
        self._losses: list[float] = []
        self._last_loss, self._moves, self._flops_since_checkpoint = 0.0, 0, 0.0
        self._since: float | None = None

    def recent_loss(self) -> float:
        return float(np.mean(self._losses)) if self._losses else self._last_loss

    def note_step(self, step: int, seconds: float, rate: float, report: Report) -> None:
        stepper, now = self._stepper, time.monotonic()
        self._flops_since_checkpoint += training_flops(stepper.model, stepper.recipe.batch_size, int(report.moves))
        if self._since is None:  # A rate needs a start.
            self._since, self._last_loss = now, float(report.loss)
            self._write(step, {"seconds": seconds, "loss": self._last_loss, "learning_rate": rate})
            return
        self._losses.append(float(report.loss))
        self._moves += int(report.moves)
        if (elapsed := now - self._since) < _SECONDS_BETWEEN_ROWS and step != stepper.recipe.steps:
            return
        flops = training_flops(stepper.model, len(self._losses) * stepper.recipe.batch_size, self._moves)
        loss, speed, utilisation = self.recent_loss(), self._moves / elapsed, flops / elapsed / self._peak
        figures = {
            "seconds": seconds,
            "loss": loss,
            "learning_rate": rate,
            "gradient_norm": float(report.gradient_norm),
        }
        self._write(step, figures | {"action_values_per_second": speed, "utilisation": utilisation})
        if self._bar:
            note = f"loss {loss:.3f}  {speed:,.0f} action values/s  {utilisation:.0%} utilisation"
            self._bar.update(seconds if stepper.recipe.minutes else step, note)
        self._losses, self._last_loss, self._moves, self._since = [], loss, 0, now

    def note_checkpoint(self, step: int, weights: Weights | None, *, is_last: bool) -> None:
        """Measures `weights`, if given, on as many held-out positions as take little from training."""
        if not self._log:
            return
        model, started = self._stepper.model, time.monotonic()
        budget = max(_HELD_OUT_SHARE * self._flops_since_checkpoint / self._stepper.devices.count, _FREE_FLOPS)
        positions = self._held_out.between(
            0, int(budget / forward_flops(model, 32 if model.one_move_an_example else 1, 32))
        )
        if weights and len(positions) >= _FEWEST_HELD_OUT:
            figures = _measure(Model(model, weights), positions)
            self._write(step, {f"held_out/{name}": value for name, value in figures.items()})
            shown = [form.format(figures[name]) for name, form in _SHOWN.items() if name in figures]
            console.print(f"Step {step:,}, held out: {', '.join(shown)}")
        elif weights and is_last and self._expects_held_out:
            reason = (
                "scoring would take too much of so short a run. `oneply metrics DATA --player RUN` gives them"
                if len(self._held_out) >= _FEWEST_HELD_OUT
                else f"the data has fewer than {_FEWEST_HELD_OUT} test positions"
            )
            console.print(f"There are no held-out figures: {reason}.")
        self._flops_since_checkpoint = 0
        self._log.flush()
        if self._since is not None:
            self._since += time.monotonic() - started

    def _write(self, step: int, figures: dict[str, float]) -> None:
        if self._log:
            self._log.add(step, figures)
