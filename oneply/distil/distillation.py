"""`distil`: each round labels positions for the current model, trains it on them, and scores it.

The loop itself is `oneply.train.rounds.run_rounds`, and `_Distillation` supplies each round's data and scores. The
folder holds `model.oneply`, each round's `labels`, the `held-out` positions and unfinished `work`.
"""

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
from oneply.core.errors import OneplyError, require_positive
from oneply.core.progress import console
from oneply.core.wording import percent
from oneply.data_gen.definition import define_job
from oneply.data_gen.job import LabelPreset
from oneply.data_gen.runners.slurm import Slurm
from oneply.data_gen.selection.mix import Origin
from oneply.datasets.dataset import MANIFEST, Data, open_data
from oneply.datasets.excluded_files import read_exclusions
from oneply.datasets.filters import Filters
from oneply.distil.history import KEY, GivenData, History, RoundRecord, history_of
from oneply.distil.labelling import Labelling
from oneply.distil.lookahead.feed import PARTS, LookaheadFeed
from oneply.distil.schedule import Schedule, balanced_share, modelled_sample_seconds
from oneply.eval.metrics import measure
from oneply.model.kept_out import guarded_by
from oneply.model.model import Model
from oneply.model.runtime import on_cpu
from oneply.play.network_player import NetworkOptions, NetworkPlayer
from oneply.storage.files import appendable
from oneply.storage.places import Location, Locations, Place, locate, names_of
from oneply.train.config import TrainConfig, merged, overridden
from oneply.train.rounds import MODEL, ModelFolder, Round, run_rounds
from oneply.train.start import resolve_start
from oneply.train.training import TrainResult
from oneply.train.training_log import median_rates

_WORK, _LABELS, _HELD_OUT = "work", "labels", "held-out"
_ACCELERATOR_LABELLING_SHARE = 0.9  # Of a call's first round. Later ones follow the measured speeds.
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
    rounds: list[RoundRecord]  # Of this call and earlier ones, without those of the model that it started from.
    model: str  # There is no such file before the first round has been trained.
    labels: str  # The dataset of the latest round's labels.
    held_out: str | None  # The dataset of held-out games on which the rounds are scored, or else that of puzzles.


def distil_model(
    inputs: Locations,
    out: Location,
    *,
    minutes: float | None = None,
    total_minutes: float | None = None,
    preset: str | None = None,
    init_from: Location | None = None,
    round_minutes: float = defaults.DISTIL_ROUND_MINUTES,
    labels: LabelPreset | None = None,
    teacher: Location | None = None,
    epochs: int = defaults.DISTIL_EPOCHS,
    own_games: bool = True,
    exclude: Locations = (),
    syzygy: Location | None = None,
    settings: Mapping[str, Any] | None = None,
    stockfish: str | None = None,
    workers: int | None = None,
    beam_options: Sequence[str] = (),
    slurm: Slurm | None = None,
    labelled: Locations = (),
    label_only: bool = False,
    lookahead: bool = False,
) -> DistilResult:
    """Improves a model for `minutes`, in rounds of labelling and training. Calling it again adds more rounds.

    Args:
        inputs: Games, positions or puzzles: files, folders or patterns.
        out: A local folder. `model.oneply` in it is replaced after each round, and is all that continuing needs.
        minutes: How long this call works.
        total_minutes: In place of `minutes`, work until the folder's rounds have taken this long in all.
        preset: The network. By default that of the model it starts from, or else `small`. Later calls keep it.
        init_from: The model to start from, in place of random weights.
        round_minutes: About how long a round takes.
        labels: The search that Stockfish makes. By default `tactical`.
        teacher: A player whose values are the labels, such as "big.oneply", in place of `labels`.
        epochs: How often a round trains on each of its labels, at most.
        own_games: Whether some of the positions are from the model's games against itself.
        exclude: Files of test positions, which are never trained on.
        syzygy: A folder of Syzygy tables, for exact endgame labels.
        settings: Overrides of the preset, such as `{"recipe.batch_size": 256}`.
        stockfish: The program to label with.
        workers: The processes that label, as for `generate`.
        beam_options: Beam's flags, to label on a cluster. Its workers must see `out`.
        slurm: Label in Slurm jobs, whose nodes must see `out`.
        labelled: Datasets that one round trains on as well.
        label_only: Whether to spend all the time on the next round's labels, and leave training to a later call.
        lookahead: Whether the model also labels positions itself, by looking two plies ahead. It is for a GPU.

    Returns:
        Every round so far with its held-out scores, and the model file's path.

    Example:
        result = oneply.distil_model(["games.pgn", "puzzles.csv"], "better", minutes=60, init_from="default")
        print(result.rounds[-1].regret)
    """
    require_positive(minutes=minutes, total_minutes=total_minutes, round_minutes=round_minutes, epochs=epochs)
    given_minutes = minutes or total_minutes
    if not given_minutes or (minutes and total_minutes):
        raise OneplyError("Say how long to work, with either --minutes or --total-minutes.")
    folder = locate(appendable(out, "--out"))
    schedule = Schedule(60 * given_minutes, 60 * min(given_minutes, round_minutes), label_only)
    labels = labels or (None if teacher else defaults.DISTIL_LABELS)
    job = define_job(inputs, labels, None, None, Filters(), syzygy=syzygy, teacher=teacher)
    if job.brings_labels:
        raise OneplyError(
            f"{job.sources[0].location} is labelled already. Give it to `oneply generate`, and train on that."
        )
    exclusions = read_exclusions(exclude)
    labelling = Labelling(job, folder / _WORK, stockfish, beam_options, workers, slurm, exclusions)
    is_local = labelling.runner().is_local
    datasets = [open_data(name) for name in names_of(labelled)]
    for data in datasets:
        data.require_action_values("`distil`")

    own_paths = (f"{_WORK}/", f"{_LABELS}/round-", f"{_HELD_OUT}/")
    model_folder = ModelFolder(folder, KEY, own_paths, init_from, preset, settings or {})
    has_idle_cores = is_local and not on_cpu()
    method = _Distillation(
        folder, labelling, datasets, schedule, model_folder, total_minutes, epochs, own_games, lookahead, has_idle_cores
    )
    run_rounds(model_folder, method, exclusions)
    held_out = next((data.location for _, data in sorted(method.held_out.items())), None)
    return DistilResult(method.history.own_rounds, str(folder / MODEL), str(method.labels_folder), held_out)


@dataclasses.dataclass
class _Distillation:
    """`run_rounds` calls `start` once, and then `next_round` before and `score` after each round's training."""

    folder: Place
    labelling: Labelling
    datasets: Sequence[Data]  # Of `--labelled`.
    schedule: Schedule
    model_folder: ModelFolder
    total_minutes: float | None
    epochs: int
    own_games: bool
    lookahead: bool
    has_idle_cores: bool  # For labelling, while an accelerator trains.
    is_finished: bool = False
    held_out: dict[Origin, Data] = dataclasses.field(default_factory=dict)
    _sample_seconds: float | None = None  # Of training, in the last round.

    def start(self, model: Model | None) -> Model:
        """`model` is the folder's own, or the one to start from, or None. Returns the first round's student."""
        self.history = history_of(model, self.folder / MODEL) if model else History()
        is_from_elsewhere = model is not None and not (self.folder / MODEL).exists()
        if is_from_elsewhere:
            self.history.was_trained = True
            self.history.inherited = len(self.history.rounds)
            self.history.held_out_positions = None
            self.history.total_minutes_reached = 0
            self.history.datasets = []  # One that is named again here is meant to be trained on again.
        if self.total_minutes:
            self.schedule.seconds = 60 * self.history.minutes_left_of(self.total_minutes)
            if model and not self.schedule.seconds:
                console.print(f"The rounds have reached {self.total_minutes:g} minutes already.")
                self.is_finished, self.labels_folder = True, self._labels_of(len(self.history.own_rounds))
                return model
        model_folder = self.model_folder
        start = resolve_start(
            parent=model,
            preset=model_folder.preset,
            overrides=model_folder.overrides,
            usual=merged(_RECIPE, model_folder.last_recipe),
            may_grow=True,
            fine_tunes=self.history.was_trained,
        )
        self._config, network = start.config, start.config.model
        if network.target != "action_value":
            raise OneplyError("`distil` teaches action values, which this model does not predict. Choose another.")
        if self.lookahead and (network.attention != "shared" or not network.policy):
            raise OneplyError("--lookahead needs the shared form with a policy. Try --preset medium.")
        model = start.parent or Model.untrained(network, self._config.recipe.seed)
        self._inherited_provenance = model.provenance
        self._prepare_held_out(model)
        return model

    def _prepare_held_out(self, model: Model) -> None:
        """Labels the positions that score the rounds, and keeps them and all other test positions out of training."""
        history, labelling = self.history, self.labelling
        affordable = min(math.ceil(_HELD_OUT_A_MINUTE * self.schedule.round_seconds / 60), _MOST_HELD_OUT)
        history.held_out_positions = history.held_out_positions or affordable
        self.held_out = labelling.held_out(self.folder / _HELD_OUT, history.held_out_positions)
        scored = [identity_hashes(block.boards) for data in self.held_out.values() for block in data.blocks()]
        labelling.exclusions = labelling.exclusions.including([guarded_by(model).hashes, conversion_hashes(), *scored])

    def next_round(self, model: Model) -> Round | None:
        """Labels the round's positions, and says how to train on them. None ends the call."""
        if self.is_finished:
            return None
        history, schedule = self.history, self.schedule
        number, rounds_left = len(history.own_rounds) + 1, schedule.rounds_left()
        round_seconds = schedule.seconds_left() / rounds_left
        started = time.monotonic()
        self.labels_folder, self._run = self._labels_of(number), self.folder / _WORK / f"run-{number}"
        was_labelled_earlier = (self.labels_folder / MANIFEST).exists()

        can_play = bool(history.rounds) or history.was_trained  # Random weights play no useful games.
        student = model if can_play and self.own_games else None
        looks_ahead = self.lookahead and can_play
        if schedule.label_only:
            for_labelling = schedule.seconds_left()
        else:
            for_labelling = self._labelling_share(student, round_seconds, looks_ahead) * round_seconds
        self._manifest = self.labelling.label(self.labels_folder, student, history.read, for_labelling)
        labelling_seconds = time.monotonic() - started
        if self.own_games and not can_play:
            self.labelling.seconds_each = None  # The next round's games will cost far more.
        if schedule.label_only:
            return None

        given = self._take_unused_datasets()
        replayed = self._replayed(number) if looks_ahead else []
        datasets = [open_data(self.labels_folder), *replayed, *given]
        # Labelling that overran does not shorten the training.
        for_training = round_seconds - min(for_labelling, labelling_seconds)
        # Earlier or supplied labels may far exceed one round's worth, so training on them may use all the time left.
        if (was_labelled_earlier or given) and not looks_ahead:
            for_training = max(for_training, schedule.seconds_left())

        self.is_finished = rounds_left == 1
        positions = sum(data.count("train") for data in datasets)
        planned = Round(
            [data.location for data in datasets],
            self._round_config(number, positions, for_training, looks_ahead),
            self._run,
            self.folder / MODEL,
            self.labelling.exclusions,
            spent=[self._run],
            feed=LookaheadFeed() if looks_ahead else None,
        )
        if looks_ahead and self.has_idle_cores:
            label_next_round = functools.partial(
                self.labelling.meanwhile, self._labels_of(number + 1), student, self._manifest.read, for_training
            )
            return dataclasses.replace(planned, meanwhile=label_next_round)
        return planned

    def _take_unused_datasets(self) -> list[Data]:
        """Those of `--labelled` that no round has trained on. They then count as used."""
        unused = [data for data in self.datasets if data.fingerprint() not in self.history.datasets]
        self.history.datasets += [data.fingerprint() for data in unused]
        self._given = list(map(GivenData.of, unused))
        return unused

    def _labels_of(self, number: int) -> Place:
        return self.folder / _LABELS / f"round-{number}"

    def _replayed(self, number: int) -> list[Data]:
        """The labels of the few rounds before this one, where the folder still has them."""
        oldest = max(number - _REPLAYED_ROUNDS + 1, 1)
        recent = map(self._labels_of, range(oldest, number))
        return [open_data(labels) for labels in recent if (labels / MANIFEST).exists()]

    def _round_config(self, number: int, positions: int, seconds: float, looks_ahead: bool) -> TrainConfig:
        """Training ends after its epochs or its time. The rate decays only in a call's last round."""
        recipe = self._config.recipe
        examples = positions * (_LOOKAHEAD_EPOCHS * PARTS if looks_ahead else self.epochs)
        planned = {
            "recipe.steps": min(math.ceil(examples / recipe.batch_size), 2**31 - 1),
            "recipe.minutes": max(seconds, 1) / 60,
            "recipe.seed": (recipe.seed + number) % 2**31,
            "recipe.decay_share": 1.0 if self.is_finished else recipe.decay_share,
        }
        planned["logging.held_out_positions"] = self._config.logging.held_out_positions or 0  # `score` does that.
        if looks_ahead and self._config.hardware.input_workers is None:
            planned["hardware.input_workers"] = 0  # There is little to read, and the cores are labelling.
        return overridden(self._config, planned)

    def score(self, trained: Model, result: TrainResult) -> dict[str, Any]:
        """Adds the round to the history, and returns the provenance for the model's file."""
        player = NetworkPlayer("student", trained, NetworkOptions(rules="paper"))
        scores = {origin: measure(player, list(data.blocks())) for origin, data in self.held_out.items()}
        record = RoundRecord(
            round=len(self.history.own_rounds) + 1,
            engine=self._manifest.engine,
            positions=self._manifest.origins,
            skipped=self._manifest.skipped,
            samples=result.step * self._config.recipe.batch_size,
            minutes=self.schedule.end_round() / 60,
            parameters=result.parameters,
            loss=result.loss,
            regret=scores["games"].regret if "games" in scores else None,
            puzzle_moves=scores["puzzles"].action_accuracy if "puzzles" in scores else None,
            training=dataclasses.asdict(result) | median_rates(self._run),
            labels=self._manifest.settings["labels"],
            given=self._given,
            held_out=" ".join(data.fingerprint() for _, data in sorted(self.held_out.items())),
        )
        self._sample_seconds = result.seconds / record.samples
        self.history.rounds.append(record)
        self.history.read = self._manifest.read
        self.is_finished |= not self.schedule.seconds_left()
        if self.is_finished and self.total_minutes:
            self.history.total_minutes_reached = self.total_minutes
        regret = "-" if record.regret is None else f"{record.regret:.4f}"
        console.print(f"Round {record.round}, held out: regret {regret}, puzzle moves {percent(record.puzzle_moves)}")
        return self._inherited_provenance | trained.provenance | {KEY: msgspec.to_builtins(self.history)}

    def _labelling_share(self, student: Model | None, round_seconds: float, looks_ahead: bool) -> float:
        if looks_ahead:
            return _LOOKAHEAD_LABELLING_SHARE
        if not self._sample_seconds and not on_cpu():
            return _ACCELERATOR_LABELLING_SHARE
        sample_seconds = self._sample_seconds or modelled_sample_seconds(self._config)
        labelling_seconds = self.labelling.position_seconds(student, round_seconds)
        return balanced_share(labelling_seconds, self.epochs * sample_seconds)
