"""`distil`. Its folder holds `model.oneply`, and under `work` the labels and the run of the latest round."""

import contextlib
import dataclasses
import functools
import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from oneply.board.endgames import conversion_hashes
from oneply.board.tokens import identity_hashes
from oneply.core import defaults
from oneply.core.cores import usable_cores
from oneply.core.errors import OneplyError, require_positive
from oneply.core.progress import console
from oneply.core.wording import percent
from oneply.data_gen.exclusions import read_exclusions
from oneply.data_gen.job import LabelPreset
from oneply.data_gen.sources import find_sources
from oneply.datasets.dataset import MANIFEST, Data, open_data
from oneply.datasets.exclusions import Exclusions
from oneply.distil.held_out import label_held_out
from oneply.distil.history import KEY, GivenData, History, RoundRecord, history_of
from oneply.distil.labelling import Labelling
from oneply.distil.lookahead.feed import PARTS, LookaheadFeed
from oneply.distil.sampler import usable_inputs
from oneply.distil.teacher import choose_teacher
from oneply.eval.metrics import measure
from oneply.model.kept_out import guarded_by
from oneply.model.model import Model
from oneply.model.runtime import on_cpu
from oneply.play.network_player import NetworkOptions, NetworkPlayer
from oneply.storage.files import appendable
from oneply.storage.places import Location, Locations, Place, locate, names_of, writing
from oneply.train.config import TrainConfig, merged, overridden
from oneply.train.loop import TrainResult
from oneply.train.rounds import MODEL, ModelFolder, Round, run_rounds
from oneply.train.start import resolve_start
from oneply.train.training_log import median_rates

_WORK = "work/round-"  # What the path of all work in progress starts with.
_MOST_WORKERS = 4096
_MOST_EPOCHS = 2  # Four overfit.
# Of a call's first round. Later ones follow the measured speeds.
_CPU_LABELLING_SHARE, _ACCELERATOR_LABELLING_SHARE = 0.68, 0.9
_LEAST_LABELLING_SHARE = 0.3  # In a round of a few steps, training seems far slower than it is.
_LOOKAHEAD_LABELLING_SHARE = 0.15  # A lookahead makes training far slower.
# With a lookahead, Stockfish's labels are a small part of each batch, and are scarce. So they are read more often.
_LOOKAHEAD_EPOCHS, _REPLAYED_ROUNDS = 6, 4
# A constant rate with averaged weights, so that any round may be followed by another.
_RECIPE = {
    "recipe.average_decay": 0.997,
    "recipe.decay_share": 0,
    "saving.every_minutes": 2,
    "saving.keep": 2,
}
_HELD_OUT_A_MINUTE, _MOST_HELD_OUT = 60, 1500


@dataclasses.dataclass(frozen=True)
class DistilResult:
    rounds: list[RoundRecord]  # All that the model has had, in this call or before.
    model: str  # There is no such file before the first round has been trained.
    labels: str  # The dataset of the latest round's labels.
    held_out: str  # The dataset on which the rounds are scored.


def distil_model(
    inputs: Locations,
    out: Location,
    *,
    minutes: float,
    preset: str | None = None,
    init_from: Location | None = None,
    round_minutes: float = defaults.DISTIL_ROUND_MINUTES,
    labels: LabelPreset | None = None,
    teacher: Location | None = None,
    exclude: Locations = (),
    syzygy: Location | None = None,
    settings: Mapping[str, Any] | None = None,
    stockfish: str | None = None,
    workers: int | None = None,
    labelled: Locations = (),
    label_only: bool = False,
    lookahead: bool = False,
) -> DistilResult:
    """Improves a model for `minutes`, in rounds of labelling and training. Calling it again adds more rounds.

    Args:
        inputs: Games, positions or puzzles: files, folders or patterns.
        out: A local folder. `model.oneply` in it is replaced after each round, and is all that continuing needs.
        minutes: How long this call works.
        preset: The network. By default that of the model it starts from, or else `small`. Later calls keep it.
        init_from: The model to start from, in place of random weights.
        round_minutes: About how long a round takes.
        labels: The search that Stockfish makes. By default `tactical`.
        teacher: A player whose values are the labels, such as "big.oneply", in place of `labels`.
        exclude: Files of test positions, which are never trained on.
        syzygy: A folder of Syzygy tables, for exact endgame labels.
        settings: Overrides of the preset, such as `{"recipe.batch_size": 256}`.
        stockfish: The program to label with.
        workers: The processes that label. By default one for each core.
        labelled: Datasets that one round trains on as well.
        label_only: Whether to spend all the time on the next round's labels, and leave training to a later call.
        lookahead: Whether the model also labels positions itself, by looking two plies ahead. It is for a GPU.

    Returns:
        Every round so far with its held-out scores, and the model file's path.

    Example:
        result = oneply.distil_model(["games.pgn", "puzzles.csv"], "better", minutes=60, init_from="default")
        print(result.rounds[-1].regret)
    """
    require_positive(minutes=minutes, round_minutes=round_minutes)
    require_positive(_MOST_WORKERS, workers=workers)
    folder = locate(appendable(out, "--out"))
    schedule = _Schedule(time.monotonic() + 60 * minutes, 60 * min(minutes, round_minutes), label_only)
    chosen = choose_teacher(labels, teacher, stockfish, syzygy, 60 * minutes * (workers or usable_cores()))
    exclusions = read_exclusions(exclude)
    labelling = Labelling(usable_inputs(find_sources(inputs)), chosen, exclusions, workers or usable_cores())
    datasets = [open_data(name) for name in names_of(labelled)]
    for data in datasets:
        data.require_action_values("`distil`")

    asked = ModelFolder(folder, KEY, _WORK, init_from, preset, settings or {})
    method = _Distillation(folder, labelling, datasets, schedule, asked, lookahead)
    run_rounds(asked, method, exclusions)
    held_out = _work(folder, "held-out")
    return DistilResult(method.history.rounds, str(folder / MODEL), str(method.home / "labels"), str(held_out))


@dataclasses.dataclass(frozen=True)
class _Schedule:
    deadline: float
    round_seconds: float
    label_only: bool

    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)

    def rounds_left(self) -> int:
        return max(round(self.seconds_left() / self.round_seconds), 1)


@dataclasses.dataclass
class _Distillation:
    folder: Place
    labelling: Labelling
    datasets: Sequence[Data]
    schedule: _Schedule
    asked: ModelFolder
    lookahead: bool
    is_finished: bool = False
    _measured_share: float | None = None

    def start(self, model: Model | None) -> Model:
        self.history = history_of(model, self.folder / MODEL) if model else History()
        if model and not (self.folder / MODEL).exists():
            self.history.was_trained = True
        asked = self.asked
        start = resolve_start(
            parent=model,
            preset=asked.preset,
            overrides=asked.overrides,
            usual=merged(_RECIPE, asked.last_recipe),
            may_grow=True,
            fine_tunes=self.history.was_trained,
        )
        self._config, network = start.config, start.config.model
        if network.target != "action_value":
            raise OneplyError("`distil` teaches action values, which this model does not predict. Choose another.")
        if self.lookahead and (network.attention != "shared" or not network.policy):
            raise OneplyError("--lookahead needs the shared form with a policy. Try --preset medium.")
        model = start.parent or Model.untrained(network, self._config.recipe.seed)
        self._inherited = model.provenance

        labelling, named = self.labelling, self.labelling.exclusions
        guarded = Exclusions.union([named, guarded_by(model)])
        _keep_to_exclusions(self.folder, guarded.fingerprint)
        count = min(round(_HELD_OUT_A_MINUTE * self.schedule.round_seconds / 60), _MOST_HELD_OUT)
        self._held_out = label_held_out(
            labelling.inputs, count, labelling.teacher, labelling.workers, _work(self.folder, "held-out")
        )
        unseen = [conversion_hashes(), *(identity_hashes(each.boards) for each in self._held_out.values())]
        self.labelling = dataclasses.replace(
            labelling,
            exclusions=named.including([guarded.hashes, *unseen]),
            dtype=self._config.hardware.dtype or "float32",
        )
        return model

    def next_round(self, model: Model) -> Round | None:
        if self.is_finished:
            return None
        history, schedule = self.history, self.schedule
        number, rounds_left = len(history.rounds) + 1, schedule.rounds_left()
        seconds = schedule.seconds_left() / rounds_left
        ends = time.monotonic() + seconds
        self.home = _work(self.folder, number)
        labels = self.home / "labels"
        was_labelled = (labels / MANIFEST).exists()

        student = model if history.rounds or history.was_trained else None  # Random weights have no useful favourites.
        looks_ahead = self.lookahead and student is not None
        share = self._labelling_share(looks_ahead)
        labelling_seconds = schedule.seconds_left() if schedule.label_only else share * seconds
        self._labelled = self.labelling.run(labels, student, history.read, labelling_seconds)
        if schedule.label_only:
            return None

        unread = [data for data in self.datasets if data.fingerprint() not in history.datasets]
        history.datasets += [data.fingerprint() for data in unread]
        self._given = list(map(GivenData.of, unread))
        earlier = [_work(self.folder, each) for each in range(max(number - _REPLAYED_ROUNDS + 1, 1), number)]
        replayed = [each for each in earlier if looks_ahead and (each / "labels" / MANIFEST).exists()]
        datasets = [open_data(labels), *(open_data(each / "labels") for each in replayed), *unread]
        training_seconds = max(seconds - labelling_seconds, ends - time.monotonic())
        if (was_labelled or unread) and not looks_ahead:  # There may be far more than one round would have labelled.
            training_seconds = max(training_seconds, schedule.seconds_left())

        self.is_finished = rounds_left == 1
        kept = [self.home, *replayed[2 - _REPLAYED_ROUNDS :]]
        spent = [each for each in (_work(self.folder, number - _REPLAYED_ROUNDS), *earlier) if each not in kept]
        following = _work(self.folder, number + 1) / "labels"
        return Round(
            [data.location for data in datasets],
            self._round_config(number, sum(data.count("train") for data in datasets), training_seconds, looks_ahead),
            self.home / "run",
            self.folder / MODEL,
            self.labelling.exclusions,
            spent=[self.home / "run", *spent],
            feed=LookaheadFeed() if looks_ahead else None,
            meanwhile=(
                functools.partial(self.labelling.meanwhile, following, model, self._labelled.read)
                if looks_ahead and not on_cpu()
                else contextlib.nullcontext
            ),
        )

    def _round_config(self, number: int, positions: int, seconds: float, looks_ahead: bool) -> TrainConfig:
        recipe = self._config.recipe
        examples = positions * (_LOOKAHEAD_EPOCHS * PARTS if looks_ahead else _MOST_EPOCHS)
        planned = {
            "recipe.steps": min(math.ceil(examples / recipe.batch_size), 2**31 - 1),
            "recipe.minutes": max(seconds, 1) / 60,
            "recipe.seed": (recipe.seed + number) % 2**31,
            "recipe.decay_share": 1.0 if self.is_finished else recipe.decay_share,
        }
        if looks_ahead and self._config.hardware.input_workers is None:
            planned["hardware.input_workers"] = 0  # There is little to read, and the cores are labelling.
        return overridden(self._config, planned)

    def score(self, trained: Model, result: TrainResult) -> dict[str, Any]:
        player = NetworkPlayer("student", trained, NetworkOptions(rules="paper"))
        scores = {kind: measure(player, [positions]) for kind, positions in self._held_out.items()}
        record = RoundRecord(
            round=len(self.history.rounds) + 1,
            engine=self.labelling.teacher.engine,
            positions=self._labelled.positions,
            skipped=self._labelled.skipped,
            samples=result.step * self._config.recipe.batch_size,
            minutes=(self._labelled.seconds + result.seconds) / 60,
            parameters=result.parameters,
            loss=result.loss,
            regret=scores["games"].regret if "games" in scores else None,
            puzzle_moves=scores["puzzles"].action_accuracy if "puzzles" in scores else None,
            training=dataclasses.asdict(result) | median_rates(self.home / "run"),
            labels=self.labelling.teacher.preset,
            given=self._given,
        )
        self._measured_share = balanced_share(
            self._labelled.seconds / sum(record.positions.values()), result.seconds / record.samples
        )
        self.history.rounds.append(record)
        self.history.read = self._labelled.read
        self.is_finished |= not self.schedule.seconds_left()
        regret = "-" if record.regret is None else f"{record.regret:.4f}"
        console.print(f"Round {record.round}, held out: regret {regret}, puzzle moves {percent(record.puzzle_moves)}")
        return self._inherited | trained.provenance | {KEY: msgspec.to_builtins(self.history)}

    def _labelling_share(self, looks_ahead: bool) -> float:
        if looks_ahead:
            return _LOOKAHEAD_LABELLING_SHARE
        return self._measured_share or (_CPU_LABELLING_SHARE if on_cpu() else _ACCELERATOR_LABELLING_SHARE)


def balanced_share(labelling_seconds: float, training_seconds: float) -> float:
    """The share of a round to label for, so that training just gets through its epochs. The times are a position's."""
    return max(labelling_seconds / (labelling_seconds + _MOST_EPOCHS * training_seconds), _LEAST_LABELLING_SHARE)


def _keep_to_exclusions(folder: Place, wanted: str) -> None:
    path = _work(folder, "exclusions")
    if path.exists() and path.read_text() != wanted and any(path.parent.glob("*/labels")):
        raise OneplyError(
            f"The labels in {path.parent} were made with other --exclude files. Name those, or remove that folder."
        )
    with writing(path) as file:
        file.write(wanted.encode())


def _work(folder: Place, name: int | str) -> Place:
    return folder / f"{_WORK}{name}"
