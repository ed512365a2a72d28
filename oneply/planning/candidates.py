"""The best use of a budget for each network that `plan` may recommend: its labels, data, batch and steps."""

import dataclasses
import functools
import math
from typing import Any

from oneply.board.pgn import TEST_SHARE
from oneply.data_gen.cost import games_for, typical_cost, typical_position_seconds
from oneply.data_gen.job import LABEL_PRESETS, LabelPreset
from oneply.model.config import PRESETS
from oneply.planning.budget import Budget
from oneply.planning.training import DAY, TrainingCost
from oneply.train.config import RECIPES, resolve_config
from oneply.train.scaling_law import MOST_EPOCHS

NETWORKS = ("tiny", "small", "base", "medium", "9M-shared", "136M-shared", "270M-shared")  # From the smallest.
BEST_FEATURES = {"after_move": True, "threats": False}
START_SECONDS = 100  # Of `generate` and `train` together, with compiling.

_DEEPER_LABELS: tuple[LabelPreset, ...] = ("deep", "standard", "tactical", "light")  # Than `fast`, from the best.
_MOST_FOR_LABELLING = 1 / 3  # Of the time, unless even the cheapest labels need more.
# After this many positions a model chooses as well as `fast` labels do, and needs better ones.
_MOST_FAST_SAMPLES = 3_000_000
_BATCH_SIZES = (4096, 2048, 1024, 512, 256, 128, 64)
_STEPS_FOR_EACH_IN_A_BATCH = 32  # So the batch grows with the square root of the data.
_FEWEST_STEPS, _MOST_STEPS = 100, 2**31 - 1
_WARMUP_SHARE = 0.05
_LARGEST_DECAY_PRODUCT = 2.5  # Of learning rate, weight decay and steps: see "Stability" in docs/training.md.
_BESIDE_THE_STEPS = 0.05  # Checkpoints and held-out scoring, as a share of the steps' time.


@dataclasses.dataclass(frozen=True)
class Candidate:
    preset: str
    parameters: int
    labels: LabelPreset
    games: int
    positions: int  # Labelled.
    dataset_bytes: int
    batch_size: int
    steps: int
    epochs: float
    step_seconds: float
    label_days: float
    training_days: float
    most_training_minutes: float  # That the budget leaves for the steps.
    total_days: float

    @property
    def samples(self) -> int:
        """The positions trained on, with repeats."""
        return self.steps * self.batch_size

    @property
    def settings(self) -> dict[str, Any]:
        """What differs from the preset, apart from the batch size and the steps."""
        recipe, settings = RECIPES[self.preset], feature_settings(self.preset)
        longest_warmup = int(_WARMUP_SHARE * self.steps)
        if longest_warmup < recipe.warmup_steps:
            settings["recipe.warmup_steps"] = longest_warmup
        largest_decay = _LARGEST_DECAY_PRODUCT / (recipe.learning_rate * self.steps)
        if largest_decay < recipe.weight_decay:
            settings["recipe.weight_decay"] = float(f"{largest_decay:.2g}")
        return settings


def feature_settings(preset: str) -> dict[str, Any]:
    return {f"model.{name}": value for name, value in BEST_FEATURES.items() if getattr(PRESETS[preset], name) != value}


@functools.cache
def step_cost(preset: str, batch_size: int, budget: Budget) -> TrainingCost:
    config = resolve_config(preset, settings=feature_settings(preset) | {"recipe.batch_size": batch_size})
    return budget.workload(config, labelled_positions=1).estimated()


def candidate(preset: str, budget: Budget, labels: LabelPreset | None, most_games: int) -> Candidate | None:
    """With the largest batch that leaves enough steps. None if the network is too large for the memory or the time."""
    found = None
    for size in _BATCH_SIZES:
        batch_size = math.ceil(size / budget.devices) * budget.devices
        if step_cost(preset, batch_size, budget).fits is False:
            return None
        found = _with_batch(preset, batch_size, budget, labels, most_games)
        if found.steps >= _STEPS_FOR_EACH_IN_A_BATCH * batch_size:
            break
    return found if found and found.steps >= _FEWEST_STEPS else None


def _with_batch(preset: str, batch_size: int, budget: Budget, labels: LabelPreset | None, most_games: int) -> Candidate:
    assert budget.days and budget.cores
    cost = step_cost(preset, batch_size, budget)
    assert cost.step_seconds
    step_seconds = cost.step_seconds * (1 + _BESIDE_THE_STEPS)
    seconds, sample_seconds = max(budget.days * DAY - START_SECONDS, 0), step_seconds / batch_size

    labels = labels or _best_affordable_labels(seconds, sample_seconds, budget.cores, most_games)
    label_seconds = _label_seconds(labels, budget.cores)
    # Repeats are worth less than new positions, so take only as many as keep labelling within its share.
    epochs = label_seconds / sample_seconds * (1 - _MOST_FOR_LABELLING) / _MOST_FOR_LABELLING
    epochs = min(max(epochs, 1), MOST_EPOCHS)
    wanted = seconds / (label_seconds + epochs * sample_seconds) / (1 - TEST_SHARE)

    labelling = typical_cost(min(games_for(wanted), most_games), LABEL_PRESETS[labels])
    labelling_seconds = labelling.cpu_hours * 3600 / budget.cores
    training_positions = labelling.positions * (1 - TEST_SHARE)
    steps_in_time = (seconds - labelling_seconds) / step_seconds
    steps = int(min(steps_in_time, MOST_EPOCHS * training_positions / batch_size, _MOST_STEPS))
    return Candidate(
        preset=preset,
        parameters=cost.parameters,
        labels=labels,
        games=labelling.games,
        positions=labelling.positions,
        dataset_bytes=labelling.bytes,
        batch_size=batch_size,
        steps=steps,
        epochs=steps * batch_size / training_positions,
        step_seconds=cost.step_seconds,
        label_days=labelling_seconds / DAY,
        training_days=steps * step_seconds / DAY,
        most_training_minutes=steps_in_time * cost.step_seconds / 60,
        total_days=(labelling_seconds + steps * step_seconds + START_SECONDS) / DAY,
    )


def _best_affordable_labels(seconds: float, sample_seconds: float, cores: int, most_games: int) -> LabelPreset:
    """The deepest that keep labelling within its share, or else the cheapest that will do."""
    for labels in _DEEPER_LABELS:
        label_seconds = _label_seconds(labels, cores)
        share_at_one_epoch = label_seconds / (label_seconds + sample_seconds)
        seconds_for_all_games = typical_cost(most_games, LABEL_PRESETS[labels]).cpu_hours * 3600 / cores
        if share_at_one_epoch <= _MOST_FOR_LABELLING or seconds_for_all_games <= _MOST_FOR_LABELLING * seconds:
            return labels
    return "fast" if seconds / sample_seconds <= _MOST_FAST_SAMPLES else "light"


def _label_seconds(labels: LabelPreset, cores: int) -> float:
    """On the clock, for each position of the training split."""
    return typical_position_seconds(LABEL_PRESETS[labels]) / cores / (1 - TEST_SHARE)
