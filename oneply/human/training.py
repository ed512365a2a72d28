"""Training a rated model straight from games, in rounds that continue from the model file alone."""

import dataclasses
import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from oneply.board.pgn import UnusableGameError, count_unplayed
from oneply.core.errors import OneplyError, require_positive
from oneply.core.progress import console, progress
from oneply.core.settings import convert_stored
from oneply.datasets.dataset import add_shard, finish_dataset
from oneply.datasets.excluded_files import read_exclusions
from oneply.datasets.exclusions import Exclusions
from oneply.datasets.game_files import no_usable_games, read_games
from oneply.datasets.positions import Positions
from oneply.human.played_moves import read_human_game
from oneply.human.sampling import sampling_weights
from oneply.model.model import Model
from oneply.storage.files import appendable
from oneply.storage.places import Location, Locations, Place, locate
from oneply.train.config import TrainConfig
from oneply.train.rounds import MODEL, ModelFolder, Round, run_rounds
from oneply.train.start import resolve_start
from oneply.train.training import TrainResult

_WORK, _KEY = "work", "people"
_SIDES_A_ROUND = 12_000  # About 400,000 moves.
_SETTINGS = {
    "model.target": "behavioral_cloning",
    "model.rated": True,
    "recipe.batch_size": 256,
    "recipe.learning_rate": 2e-3,
    # A constant rate with averaged weights, so that any round may be followed by another.
    "recipe.average_decay": 0.997,
    "recipe.decay_share": 0,
    "saving.every_minutes": 2,
    "saving.keep": 2,
}


class _Record(msgspec.Struct):
    """What the model file remembers."""

    games: str = ""  # Their fingerprint.
    epochs: float = 0
    moves: int = 0
    minutes: float = 0
    skipped: dict[str, int] = {}


@dataclasses.dataclass(frozen=True)
class HumanTraining:
    epochs: float  # On these games, in this call or before. So are the moves and minutes.
    moves: int
    minutes: float
    skipped: dict[str, int]  # Games, by reason. One that is found faulty counts each time that it is read.
    model: str


def train_human(
    games: Locations,
    out: Location,
    *,
    epochs: float = 1,
    init_from: Location = "default",
    exclude: Locations = (),
    settings: Mapping[str, Any] | None = None,
) -> HumanTraining:
    """Trains a model of people's moves, with accounts and rating bands balanced. Calling it again continues.

    Args:
        games: PGN files, folders or patterns.
        out: A local folder. `model.oneply` in it is replaced after each round, and is all that continuing needs.
        epochs: The passes over the games to reach, counting those that the model has had.
        init_from: The model to start from.
        exclude: Test positions, which are never trained on.
        settings: Overrides of the recipe, such as `{"recipe.batch_size": 512}`.

    Returns:
        How far training has come, and the model file's path.

    Example:
        print(oneply.train_human("games.pgn", "people", epochs=2).model)
    """
    require_positive(epochs=epochs)
    folder = locate(appendable(out, "--out"))
    exclusions = read_exclusions(exclude)
    asked = ModelFolder(folder, _KEY, [f"{_WORK}/epochs-"], init_from, None, settings or {})
    method = _Imitation(games, folder, epochs, exclusions, asked)
    run_rounds(asked, method, exclusions)
    record = method.record
    if not (folder / MODEL).exists():
        raise OneplyError(f"{init_from} has had {record.epochs:g} epochs of these games already. Ask for more.")
    return HumanTraining(record.epochs, record.moves, record.minutes, record.skipped, str(folder / MODEL))


@dataclasses.dataclass
class _Imitation:
    games: Locations
    folder: Place
    epochs: float
    exclusions: Exclusions
    asked: ModelFolder

    def start(self, model: Model | None) -> Model:
        assert model
        path = self.folder / MODEL
        self._sampling = sampling_weights(self.games)
        self.record = convert_stored(model.provenance.get(_KEY, {}), _Record, where=path)
        if self.record.games != self._sampling.fingerprint:
            if path.exists():
                raise OneplyError(
                    f"{path} was trained on other games. Name it with --init-from, and choose another --out."
                )
            self.record = _Record(self._sampling.fingerprint, skipped=self._sampling.skipped)
        usual = _SETTINGS | dict(self.asked.last_recipe)
        self._config = resolve_start(parent=model, overrides=self.asked.overrides, usual=usual).config
        return model

    def next_round(self, model: Model) -> Round | None:
        before = self.record
        if before.epochs >= self.epochs:
            return None
        epochs_left = self.epochs - before.epochs
        longest_round = min(_SIDES_A_ROUND / self._sampling.weights.sum(), 1)
        rounds_left = math.ceil(epochs_left / longest_round - 1e-6)
        until = self.epochs if rounds_left <= 1 else before.epochs + epochs_left / rounds_left

        home = self.folder / _WORK / f"epochs-{before.epochs:.6f}-{until:.6f}"
        skipped = Counter(before.skipped)
        moves = _write_moves(self.games, self._sampling.due(before.epochs, until), home / "moves", skipped)
        self.record = _Record(before.games, until, before.moves + moves, before.minutes, dict(skipped))
        config = _planned(self._config, moves, before.moves, is_last=until == self.epochs)
        return Round([home / "moves"], config, home / "run", self.folder / MODEL, self.exclusions, [home.parent])

    def score(self, trained: Model, result: TrainResult) -> dict[str, Any]:
        record = self.record
        record.minutes += result.seconds / 60
        console.print(f"Epoch {record.epochs:.2f} of {self.epochs:g}: {record.moves:,} moves, loss {result.loss:.3f}")
        return trained.provenance | {_KEY: msgspec.to_builtins(record)}


def _write_moves(games: Locations, due: np.ndarray, folder: Place, skipped: Counter[str]) -> int:
    parts = []
    with progress("Reading moves, game", len(due)) as bar:
        for raw, sides in zip(read_games(games), due, strict=True):
            bar.advance()
            if not sides.any():
                continue
            try:
                if (game := read_human_game(raw)).held_out:
                    raise UnusableGameError("held out of every dataset")
                skipped += count_unplayed(game.plies_left_out)
                parts.append(game.positions.take(np.flatnonzero(sides[1 - game.plies % 2])))
            except UnusableGameError as reason:
                skipped[str(reason)] += 1
    if not (moves := sum(map(len, parts))):
        raise no_usable_games(skipped, "Give more games, or more --epochs.")
    add_shard(folder, "moves.shard", Positions.concatenate(parts), np.random.default_rng(0))
    finish_dataset(folder, ["moves.shard"], "human_moves", len(parts))
    return moves


def _planned(config: TrainConfig, moves: int, earlier_moves: int, *, is_last: bool) -> TrainConfig:
    recipe = msgspec.structs.replace(
        config.recipe,
        steps=-(-moves // config.recipe.batch_size),
        minutes=None,
        seed=(config.recipe.seed + earlier_moves) % 2**31,
        decay_share=1.0 if is_last else config.recipe.decay_share,
    )
    return msgspec.structs.replace(config, recipe=recipe)
