"""Training a rated model straight from games, in rounds that continue from the model file alone."""

import dataclasses
import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from oneply.board.pgn import UnusableGameError, count_unplayed
from oneply.core.errors import OneplyError, UnfinishedError, require_positive
from oneply.core.progress import console, progress
from oneply.core.settings import convert_stored
from oneply.data_gen.exclusions import read_exclusions
from oneply.datasets.dataset import add_shard, finish_dataset
from oneply.datasets.exclusions import require_still_excluded
from oneply.datasets.game_files import no_usable_games, read_games
from oneply.datasets.positions import Positions
from oneply.human.census import Census, take_census
from oneply.human.moves import read_human_game
from oneply.model.loading import SHIPPED, load_model
from oneply.model.model import Model
from oneply.model.model_file import write_model_file
from oneply.play.spec import model_of
from oneply.storage.claims import Claim, claim_folder, occupied
from oneply.storage.files import appendable
from oneply.storage.places import Location, Locations, Place, locate, remove
from oneply.train.config import TrainConfig, require_checkpoint_path, resolve_config
from oneply.train.loop import Request, run_training

_MODEL, _WORK, _KEY = "model.oneply", "work", "people"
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

    games: str = ""  # The fingerprint of their census.
    started_from: str = ""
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
    require_checkpoint_path(folder := locate(appendable(out, "--out")))
    with claim_folder(folder) as claim:
        census = take_census(games)
        model, record = _starting_point(claim, init_from, census)
        exclusions = read_exclusions(exclude)
        require_still_excluded(
            model.provenance, exclusions.records, folder / _MODEL if (folder / _MODEL).exists() else init_from
        )
        network = {f"model.{name}": value for name, value in msgspec.to_builtins(model.config).items()}
        config = resolve_config("human", None, network | _SETTINGS | dict(settings or {}))
        longest = min(_SIDES_A_ROUND / census.weights.sum(), 1)
        while record.epochs < epochs:
            rounds_left = math.ceil((epochs - record.epochs) / longest - 1e-6)
            until = epochs if rounds_left <= 1 else record.epochs + (epochs - record.epochs) / rounds_left
            home, skipped = folder / _WORK / f"epochs-{record.epochs:.6f}-{until:.6f}", Counter(record.skipped)
            moves = _write_moves(games, census.due(record.epochs, until), home / "moves", skipped)
            planned = _planned(config, moves, record.moves, is_last=until == epochs)
            trained = run_training([home / "moves"], home / "run", planned, model, Request(exclusions=exclusions))
            if not trained.finished:
                raise UnfinishedError
            record.epochs, record.skipped = until, dict(skipped)
            record.moves += moves
            record.minutes += trained.seconds / 60
            model = load_model(home / "run", averaged=bool(planned.recipe.average_decay) and until < epochs)
            model.provenance = model.provenance | {_KEY: msgspec.to_builtins(record)}
            write_model_file(model, folder / _MODEL)
            remove(folder / _WORK)
            console.print(f"Epoch {until:.2f} of {epochs:g}: {record.moves:,} moves, loss {trained.loss:.3f}")
        if not (folder / _MODEL).exists():
            raise OneplyError(f"{init_from} has had {record.epochs:g} epochs of these games already. Ask for more.")
    return HumanTraining(record.epochs, record.moves, record.minutes, record.skipped, str(folder / _MODEL))


def _starting_point(claim: Claim, init_from: Location, census: Census) -> tuple[Model, _Record]:
    if not (path := claim.folder / _MODEL).exists():
        claim.require_unused(_MODEL, f"{_WORK}/epochs-")
        model = model_of(init_from)
        record = convert_stored(model.provenance.get(_KEY, {}), _Record, where=init_from)
        if record.games != census.fingerprint:
            record = _Record(census.fingerprint, skipped=census.skipped)
        record.started_from = model.sha256
        return model, record
    if _KEY not in (model := load_model(path)).provenance:
        raise occupied(claim.folder)
    record = convert_stored(model.provenance[_KEY], _Record, where=path)
    if record.games != census.fingerprint:
        raise OneplyError(f"{path} was trained on other games. Name it with --init-from, and choose another --out.")
    # A shipped model changes between releases, and is no longer needed.
    if init_from not in SHIPPED and model_of(init_from).sha256 not in (model.sha256, record.started_from):
        raise OneplyError(f"{path} was not started from {init_from}. Leave out --init-from, or write elsewhere.")
    return model, record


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
