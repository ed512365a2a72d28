"""The loop of rounds. Its folder holds `model.oneply`, and under `work` the labels and the run of the latest round."""

import contextlib
import dataclasses
import time
from collections.abc import Mapping
from typing import Any

import msgspec

from oneply.board.endgames import conversion_hashes
from oneply.board.syzygy import Tablebase
from oneply.board.tokens import identity_hashes
from oneply.core import defaults
from oneply.core.cores import usable_cores
from oneply.core.errors import OneplyError, UnfinishedError, require_positive, unknown
from oneply.core.progress import console
from oneply.core.settings import convert_stored, encode_stored
from oneply.core.wording import percent
from oneply.data_gen.exclusions import read_exclusions
from oneply.data_gen.job import LABEL_PRESETS, LabelPreset
from oneply.data_gen.sources import find_sources
from oneply.datasets.exclusions import Exclusions, require_still_excluded
from oneply.datasets.positions import Positions
from oneply.distil.history import KEY, History, Round, history_of
from oneply.distil.labelling import label_round, labelled_so_far
from oneply.distil.lessons import Kind
from oneply.distil.syllabus import Syllabus, held_out_lessons
from oneply.distil.teacher import Teacher
from oneply.eval.metrics import measure
from oneply.model.config import Dtype
from oneply.model.growth import grown
from oneply.model.loading import load_model
from oneply.model.model import Model
from oneply.model.model_file import write_model_file
from oneply.model.network import initial_weights
from oneply.model.runtime import on_cpu
from oneply.play.network_player import NetworkOptions, NetworkPlayer
from oneply.play.spec import model_of
from oneply.storage.claims import Claim, claim_folder, occupied
from oneply.storage.files import appendable
from oneply.storage.places import Location, Locations, Place, locate, remove, writing
from oneply.train.config import Recipe, Saving, TrainConfig, require_checkpoint_path, resolve_config
from oneply.train.loop import Request, run_training
from oneply.train.start import FINE_TUNING_RATE, grown_to

MODEL = "model.oneply"
_WORK = "work"
_MOST_EPOCHS = 2  # Four overfit.
_CPU_LABELLING_SHARE = 0.68  # Of a round. Training then reads each position about twice.
_MIXED_LABELLING_SHARE = 0.78  # The same, where mixed precision makes training faster.
_ACCELERATOR_LABELLING_SHARE = 0.9  # It trains far faster than its host labels.
# A constant rate with averaged weights, so that any round may be followed by another.
_RECIPE = {
    "recipe.average_decay": 0.997,
    "recipe.decay_share": 0,
    "recipe.ranking_weight": 0.3,
    "recipe.regret_weight": 50,
}
_HELD_OUT_A_MINUTE, _MOST_HELD_OUT = 60, 1500


@dataclasses.dataclass(frozen=True)
class DistilResult:
    rounds: list[Round]  # All that the model has had, in this call or before.
    model: str


def distil_model(
    inputs: Locations,
    out: Location,
    *,
    minutes: float,
    preset: str | None = None,
    init_from: Location | None = None,
    round_minutes: float = defaults.DISTIL_ROUND_MINUTES,
    labels: LabelPreset = defaults.DISTIL_LABELS,
    exclude: Locations = (),
    syzygy: Location | None = None,
    settings: Mapping[str, Any] | None = None,
    stockfish: str | None = None,
) -> DistilResult:
    """Improves a model for `minutes`, in rounds of labelling and training. Calling it again adds more rounds.

    Args:
        inputs: PGN, FEN, EPD or puzzle CSV files, folders or patterns.
        out: A local folder. `model.oneply` in it is replaced after each round, and is all that continuing needs.
        minutes: How long this call works.
        preset: The network. By default that of the model it starts from, or else `small`.
        init_from: The model to start from, in place of random weights.
        round_minutes: About how long a round takes.
        labels: The search that Stockfish makes.
        exclude: Files of test positions, which are never trained on.
        syzygy: A folder of Syzygy tables, for exact endgame labels.
        settings: Overrides of the preset, such as `{"recipe.batch_size": 256}`.
        stockfish: The program to label with.

    Returns:
        Every round so far with its held-out scores, and the model file's path.

    Example:
        result = oneply.distil_model(["games.pgn", "puzzles.csv"], "better", minutes=60, init_from="default")
        print(result.rounds[-1].regret)
    """
    require_positive(minutes=minutes, round_minutes=round_minutes)
    if labels not in LABEL_PRESETS:
        raise unknown("label preset", labels, LABEL_PRESETS)
    deadline, folder = time.monotonic() + 60 * minutes, locate(appendable(out, "--out"))
    require_checkpoint_path(folder)
    sources, tables = find_sources(inputs), Tablebase(str(syzygy)).endings if syzygy else []
    teacher = Teacher(LABEL_PRESETS[labels], stockfish, str(syzygy) if syzygy else None, usable_cores())
    with contextlib.closing(teacher), claim_folder(folder) as claim:
        model, history, config = _starting_point(claim, preset, init_from, settings or {})
        tests = read_exclusions(exclude)
        require_still_excluded(
            model.provenance, tests.records, folder / MODEL if (folder / MODEL).exists() else init_from
        )
        _keep_to_exclusions(folder / _WORK, tests.fingerprint)
        held_out = {
            kind: teacher.label(lessons)[0]
            for kind, lessons in held_out_lessons(
                sources, min(round(_HELD_OUT_A_MINUTE * min(minutes, round_minutes)), _MOST_HELD_OUT)
            ).items()
            if lessons
        }
        excluded = tests.including([conversion_hashes(), *(identity_hashes(each.boards) for each in held_out.values())])
        history.read = labelled_so_far(_home(folder, len(history.rounds) + 1) / "labels").read or history.read
        course = _Course(
            folder,
            config,
            history,
            Syllabus(sources, history.read, tables),
            teacher,
            excluded,
            held_out,
        )
        rounds_left = 2
        while rounds_left > 1:
            seconds = max(deadline - time.monotonic(), 0)
            rounds_left = max(round(seconds / 60 / round_minutes), 1)
            model = course.run_round(model, seconds / rounds_left, is_last=rounds_left == 1)
    return DistilResult(history.rounds, str(folder / MODEL))


def _starting_point(
    claim: Claim, preset: str | None, init_from: Location | None, settings: Mapping[str, Any]
) -> tuple[Model, History, TrainConfig]:
    folder = claim.folder
    model = named = model_of(init_from) if init_from else None
    if (folder / MODEL).exists():
        model = load_model(folder / MODEL)
        if KEY not in model.provenance:
            raise occupied(folder)
        if named and named.sha256 not in (model.sha256, history_of(model, folder / MODEL).started_from):
            raise OneplyError(f"{folder} was not started from {init_from}. Leave out --init-from, or write elsewhere.")
    else:
        claim.require_unused(MODEL, f"{_WORK}/round-")
    history = history_of(model, folder / MODEL) if model else History()
    if named and not (folder / MODEL).exists():
        history.started_from = named.sha256
    if model and not history.rounds:
        history.was_trained = True
    own = dict(_RECIPE)
    if model and not preset:
        own |= {f"model.{name}": value for name, value in msgspec.to_builtins(model.config).items()}
    if history.was_trained:
        own["recipe.learning_rate"] = FINE_TUNING_RATE * resolve_config(preset or defaults.PRESET).recipe.learning_rate
    config = resolve_config(preset or defaults.PRESET, None, own | dict(settings))
    if config.model.target != "action_value":
        raise OneplyError("`distil` teaches action values, which this model does not predict. Choose another.")
    if model is None:
        return Model(config.model, initial_weights(config.model, config.recipe.seed)), history, config
    config = msgspec.structs.replace(config, model=grown_to(model.config, config.model, settings))
    return grown(model, config.model), history, config


def _keep_to_exclusions(work: Place, wanted: str) -> None:
    path = work / "round-exclusions"
    if path.exists() and path.read_text() != wanted and any(work.glob("*/labels")):
        raise OneplyError(
            f"The labels in {work} were made with other --exclude files. Name those, or remove that folder."
        )
    with writing(path) as file:
        file.write(wanted.encode())


def _home(folder: Place, number: int) -> Place:
    return folder / _WORK / f"round-{number}"


@dataclasses.dataclass(frozen=True)
class _Course:
    folder: Place
    config: TrainConfig
    history: History
    syllabus: Syllabus
    teacher: Teacher
    excluded: Exclusions
    held_out: dict[Kind, Positions]

    def run_round(self, model: Model, seconds: float, *, is_last: bool) -> Model:
        number = len(self.history.rounds) + 1
        home = _home(self.folder, number)
        labelling, student = seconds * self._labelling_share, _player(model, self.config.hardware.dtype or "float32")
        labelled = label_round(home / "labels", self.syllabus, self.teacher, student, self.excluded.hashes, labelling)
        config = self._planned(home, number, sum(labelled.positions.values()), seconds - labelling, is_last)
        trained = run_training([home / "labels"], home / "run", config, model, Request(exclusions=self.excluded))
        if not trained.finished:
            raise UnfinishedError
        better = load_model(home / "run", averaged=bool(config.recipe.average_decay) and not config.recipe.decay_share)
        scores = {kind: measure(_player(better), [positions]) for kind, positions in self.held_out.items()}
        self.history.rounds.append(
            done := Round(
                round=number,
                engine=self.teacher.engine,
                positions=labelled.positions,
                skipped=labelled.skipped,
                samples=trained.step * config.recipe.batch_size,
                minutes=(labelled.seconds + trained.seconds) / 60,
                parameters=trained.parameters,
                loss=trained.loss,
                regret=scores["games"].regret if "games" in scores else None,
                puzzle_moves=scores["puzzles"].action_accuracy if "puzzles" in scores else None,
            )
        )
        better.provenance = model.provenance | better.provenance | {KEY: msgspec.to_builtins(self.history)}
        write_model_file(better, self.folder / MODEL)
        for spent in (home / "run", _home(self.folder, number - 1)):
            remove(spent)
        regret = "-" if done.regret is None else f"{done.regret:.4f}"
        console.print(f"Round {number}, held out: regret {regret}, puzzle moves {percent(done.puzzle_moves)}")
        return better

    @property
    def _labelling_share(self) -> float:
        if not on_cpu():
            return _ACCELERATOR_LABELLING_SHARE
        return _MIXED_LABELLING_SHARE if self.config.hardware.dtype == "mixed" else _CPU_LABELLING_SHARE

    def _planned(self, home: Place, number: int, positions: int, seconds: float, is_last: bool) -> TrainConfig:
        """Stored, because an interrupted run can only be continued with the recipe that it began with."""
        if not (path := home / "recipe.json").exists():
            recipe = self.config.recipe
            planned = msgspec.structs.replace(
                recipe,
                steps=-(-_MOST_EPOCHS * positions // recipe.batch_size),
                minutes=max(seconds, 1) / 60,
                seed=(recipe.seed + number) % 2**31,
                decay_share=1.0 if is_last else recipe.decay_share,
            )
            with writing(path) as file:
                file.write(encode_stored(planned))
        recipe = convert_stored(msgspec.json.decode(path.read_bytes()), Recipe, where=path)
        return msgspec.structs.replace(self.config, recipe=recipe, saving=Saving(every_minutes=2, keep=2))


def _player(model: Model, dtype: Dtype = "float32") -> NetworkPlayer:
    return NetworkPlayer("student", model, NetworkOptions(rules="paper", dtype=dtype))
