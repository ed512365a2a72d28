"""What training costs, for `plan` and for `train --dry-run`. The model is never allocated."""

import dataclasses
from collections.abc import Sequence

import jax
import numpy as np

from oneply.core.cores import usable_cores
from oneply.model.arithmetic import training_flops
from oneply.model.network import count_parameters
from oneply.planning.accelerators import GPUS_A_HOST, Accelerator, recognise
from oneply.planning.cpu import cpu_step_seconds
from oneply.planning.formula import estimate_cost
from oneply.storage.places import Location
from oneply.train.config import TrainConfig
from oneply.train.hardware import this_machine
from oneply.train.sizing import Machine, Sizing, size_step
from oneply.train.training_data import TrainingData
from oneply.train.widths import narrowest, real_move_counts, step_widths

DAY = 24 * 60 * 60
_SAMPLED_POSITIONS = 2**19


@dataclasses.dataclass(frozen=True)
class TrainingCost:
    """Times are None for devices that are not known, and then so are the totals of a run that is timed in minutes."""

    parameters: int
    steps: int | None
    flops_a_step: float
    flops: float | None
    epochs: float | None
    devices: int
    microbatch: int
    bytes_a_device: int
    fits: bool | None
    step_seconds: float | None
    utilisation: float | None
    training_days: float | None


@dataclasses.dataclass(frozen=True)
class Workload:
    """A run's settings, on some devices and on data of some size."""

    config: TrainConfig
    machine: Machine
    kind: Accelerator | None
    positions: int
    moves_each: float
    cores: int  # They matter only where the CPU trains.

    @property
    def sizing(self) -> Sizing:
        return size_step(self.config, self.machine)

    @property
    def widths(self) -> tuple[int, ...]:
        return step_widths(self.config.model, self.config.recipe.batch_size, self.machine.platform)

    def width_shares(self) -> list[float]:
        """How often a device's microbatches take each width, for the device that the others wait for."""
        sizing = self.sizing
        on_a_host = min(self.machine.devices, GPUS_A_HOST)
        batch = on_a_host * sizing.microbatch * sizing.microbatches
        counts = real_move_counts(max(_SAMPLED_POSITIONS // batch, 1) * batch, np.random.default_rng(0))
        microbatches = np.sort(counts.reshape(-1, batch)).reshape(-1, on_a_host * sizing.microbatch)
        taken = np.bincount(narrowest(microbatches, self.widths), minlength=len(self.widths))
        return (taken / taken.sum()).tolist()

    @property
    def step_flops(self) -> float:
        model, batch_size = self.config.model, self.config.recipe.batch_size
        return training_flops(model, batch_size, batch_size * (1 if model.one_move_an_example else self.moves_each))

    def estimated(self) -> TrainingCost:
        sizing, seconds = self.sizing, None
        if self.kind:
            moves = float(np.dot(self.widths, self.width_shares()))
            seconds = estimate_cost(self.config, sizing, self.kind, self.machine.devices, moves).seconds
        elif self.machine.platform == "cpu":
            seconds = cpu_step_seconds(self.config.model, sizing, self.step_flops, self.cores)
        return self.given(sizing.bytes_a_device, seconds)

    def given(self, bytes_a_device: int, seconds: float | None) -> TrainingCost:
        """All that follows from one step's memory and time."""
        model, recipe, step_flops = self.config.model, self.config.recipe, self.step_flops
        draws_moves = model.one_move_an_example and model.target == "action_value"
        epoch = self.positions * (self.moves_each if draws_moves else 1)
        steps, utilisation, days = recipe.steps, None, None
        if seconds:
            if recipe.minutes:
                in_time = max(int(60 * recipe.minutes / seconds), 1)
                steps = min(steps or in_time, in_time)
            assert steps is not None
            days = steps * seconds / DAY
            if self.kind:
                utilisation = step_flops / seconds / self.machine.devices / self.kind.peak_flops
        return TrainingCost(
            parameters=count_parameters(model),
            steps=steps,
            flops_a_step=step_flops,
            flops=steps and steps * step_flops,
            epochs=steps and steps * recipe.batch_size / epoch,
            devices=self.machine.devices,
            microbatch=self.sizing.microbatch,
            bytes_a_device=bytes_a_device,
            fits=None if self.machine.platform == "cpu" else bytes_a_device <= self.machine.memory,
            step_seconds=seconds,
            utilisation=utilisation,
            training_days=days,
        )


def estimate_run(data: Sequence[Location], config: TrainConfig) -> TrainingCost:
    """For this data and this host's devices."""
    sources, kind = TrainingData(data, config), recognise(jax.devices()[0].device_kind)
    return Workload(config, this_machine(), kind, sources.examples, sources.moves_each, usable_cores()).estimated()
