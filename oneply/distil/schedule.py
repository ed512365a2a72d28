"""How a call's time is divided among its rounds, and a round's between labelling and training."""

import dataclasses
import time

from oneply.core.cores import usable_cores
from oneply.data_gen.job import MEAN_MOVES
from oneply.planning.training import Workload
from oneply.train.config import TrainConfig
from oneply.train.hardware import this_machine

_LEAST_LABELLING_SHARE = 0.1  # In a round of a few steps, training seems far slower than it is.


@dataclasses.dataclass
class Schedule:
    """One call's time. What is left of it is shared equally among the rounds that still fit."""

    seconds: float
    round_seconds: float
    label_only: bool

    def __post_init__(self) -> None:
        self._started = self._round_started = time.monotonic()

    def seconds_left(self) -> float:
        return max(self._started + self.seconds - time.monotonic(), 0)

    def rounds_left(self) -> int:
        return max(round(self.seconds_left() / self.round_seconds), 1)

    def end_round(self) -> float:
        """Returns the seconds since the last round ended, or since the call began."""
        started, self._round_started = self._round_started, time.monotonic()
        return self._round_started - started


def balanced_share(labelling_seconds: float, training_seconds: float) -> float:
    """The share of a round to label for, so that training just gets through its epochs. The times are a position's.

    >>> balanced_share(0.002, 0.006)
    0.25
    """
    return max(labelling_seconds / (labelling_seconds + training_seconds), _LEAST_LABELLING_SHARE)


def modelled_sample_seconds(config: TrainConfig) -> float:
    """How long this machine's CPU would take to train on one example."""
    workload = Workload(config, this_machine(), kind=None, positions=1, moves_each=MEAN_MOVES, cores=usable_cores())
    step_seconds = workload.estimated().step_seconds
    assert step_seconds
    return step_seconds / config.recipe.batch_size
