"""AlphaZero's loop: play, learn from the latest games, and meet the earlier generations.

Each generation's folder has its `games` (a dataset), the `run` that learned from them, `model.oneply` and `match.pgn`.
"""

import dataclasses
import hashlib
from collections.abc import Sequence

import chess
import msgspec
import numpy as np

from oneply.core import defaults
from oneply.core.errors import OneplyError, UnfinishedError, require_positive
from oneply.core.progress import console, progress
from oneply.core.settings import Settings, parse_settings
from oneply.data_gen.exclusions import read_exclusions
from oneply.datasets.dataset import MANIFEST, add_shard, finish_dataset, open_data
from oneply.datasets.exclusions import Exclusions, require_still_excluded
from oneply.eval.elo import EloReport, rate_games
from oneply.eval.openings import load_openings
from oneply.eval.plots import new_figure, save_figure
from oneply.eval.statistics import difference
from oneply.eval.tournament import MAX_GAMES, play_from
from oneply.model.loading import SHIPPED, load_model
from oneply.model.model import Model
from oneply.model.model_file import save_model
from oneply.model.network import initial_weights
from oneply.play.network_player import NetworkOptions, NetworkPlayer
from oneply.play.search_player import SearchPlayer
from oneply.play.spec import model_of
from oneply.selfplay.games import play_itself
from oneply.storage.claims import claim_work
from oneply.storage.files import appendable
from oneply.storage.places import Location, Locations, Place, locate, writing
from oneply.train.config import Recipe, Saving, TrainConfig, require_checkpoint_path, resolve_config
from oneply.train.loop import Request, run_training

_MODEL, _MATCH = "model.oneply", "match.pgn"
_GAMES_A_SHARD = 32  # Played together, and all that a kill can lose.
_EPOCHS = 4  # How often a position is trained on, over the generations for which it stays in the window.
_DISTILLED_RATE = 0.05  # Of the preset's learning rate, so as not to undo what a model already knows.


@dataclasses.dataclass(frozen=True)
class Generation:
    generation: int
    elo: float  # Above generation 0, without search.
    margin: float
    against_first: list[int] | None  # Wins, draws and losses against generation 0.
    likelihood_of_superiority: float | None  # Over generation 0, from those games.
    model: str


@dataclasses.dataclass(frozen=True)
class SelfPlayResult:
    generations: list[Generation]
    plot: str


class _Asked(Settings, frozen=True):
    games: int
    search: int
    window: int
    match_games: int
    starts: str
    first: str
    recipe: Recipe


def self_play(
    out: Location,
    *,
    generations: int = defaults.SELFPLAY_GENERATIONS,
    games: int = defaults.SELFPLAY_GAMES,
    search: int = defaults.SELFPLAY_SEARCH,
    window: int = defaults.SELFPLAY_WINDOW,
    match_games: int = defaults.SELFPLAY_MATCH_GAMES,
    starts: Location | None = None,
    preset: str = defaults.SELFPLAY_PRESET,
    init_from: Location | None = None,
    exclude: Locations = (),
    seed: int = 0,
) -> SelfPlayResult:
    """Trains a model on its own games, as AlphaZero does. Calling it again continues, to more generations if asked.

    Args:
        out: A local folder for every generation.
        generations: How many to train.
        games: That each generation plays against itself.
        search: Positions evaluated for each move of those games.
        window: How many generations' games each one learns from.
        match_games: Against the generation before, and against generation 0.
        starts: A FEN, EPD or PGN file of starting positions, in place of the usual one.
        preset: The network of generation 0, whose weights are random.
        init_from: A model to be generation 0 instead.
        exclude: Test positions, which are never trained on.
        seed: For the first weights and the games.

    Returns:
        Each generation's model file and Elo above generation 0, and the path of a plot of them.

    Example:
        print(oneply.self_play("selfplay", generations=3).generations[-1].elo)
    """
    require_positive(MAX_GAMES, generations=generations, games=games, window=window, match_games=match_games)
    folder = locate(appendable(out, "--out"))
    require_checkpoint_path(folder)
    if search < 2:
        raise OneplyError("Self-play learns from a search, so --search must be at least 2.")
    options = parse_settings({"search": search, "seed": seed}, NetworkOptions, "option")
    config = resolve_config(preset, settings={"recipe.seed": seed})
    if init_from in SHIPPED and (kept := folder / "generation-0" / _MODEL).exists():
        init_from = kept  # A shipped model changes between releases.
    first = model_of(init_from) if init_from else Model(config.model, initial_weights(config.model, seed))
    exclusions = read_exclusions(exclude)
    require_still_excluded(first.provenance, exclusions.records, init_from)
    rate = config.recipe.learning_rate * (_DISTILLED_RATE if init_from else 0.5)
    recipe = msgspec.structs.replace(config.recipe, from_visits=True, learning_rate=rate, warmup_steps=10)
    TrainConfig(first.config, recipe)  # Refuses a model that cannot learn this way, before any game is played.
    book = load_openings(starts)
    boards = book if starts else [chess.Board()]
    # Play without search repeats itself, so each start is played once with each colour and no more.
    match_games = min(match_games, 2 * len(book))
    starts_hash = hashlib.sha256(" ".join(board.fen() for board in boards).encode()).hexdigest()[:16]
    with claim_work(folder, "selfplay", _Asked(games, search, window, match_games, starts_hash, first.sha256, recipe)):
        homes = [folder / f"generation-{number}" for number in range(generations + 1)]
        if not (homes[0] / _MODEL).exists():
            save_model(first, homes[0] / _MODEL)
        for number in range(1, generations + 1):
            home, parent = homes[number], homes[number - 1] / _MODEL
            if not (home / _MODEL).exists():
                player = SearchPlayer("", load_model(parent), options)
                require_still_excluded(player.model.provenance, exclusions.records, parent)
                _play(home / "games", player, boards, games, number)
                _learn(
                    homes[max(number - window + 1, 1) : number + 1],
                    parent,
                    TrainConfig(first.config, recipe),
                    exclusions,
                )
            rivals = [_player(homes[each]) for each in dict.fromkeys([number, number - 1, 0])]
            play_from(book, rivals, home / _MATCH, games=match_games, gauntlet=True, seed=seed + number)
            rated = _rate(folder, homes[: number + 1])
            _plot(rated, folder / "elo.png")
            console.print(f"Generation {number}: {rated[-1].elo:+z.0f} ± {rated[-1].margin:.0f} Elo")
    return SelfPlayResult(rated, str(folder / "elo.png"))


def _play(folder: Place, player: SearchPlayer, boards: Sequence[chess.Board], games: int, number: int) -> None:
    if (folder / MANIFEST).exists():
        return
    together = min(_GAMES_A_SHARD, player.batch_size)
    names = {first: f"games-{first}.shard" for first in range(0, games, together)}
    with progress(f"Games for generation {number}", games) as bar:
        for first, name in names.items():
            if not (folder / name).exists():
                bar.update(first)
                rng = np.random.default_rng([player.options.seed, number, first])
                starts = [boards[index] for index in rng.choice(len(boards), min(together, games - first))]
                add_shard(folder, name, play_itself(player, starts, rng, bar.advance), rng)
    finish_dataset(folder, list(names.values()), "self_play", games)


def _learn(window: Sequence[Place], parent: Place, config: TrainConfig, exclusions: Exclusions) -> None:
    home, recipe = window[-1], config.recipe
    steps = -(-_EPOCHS * open_data(home / "games").count() // recipe.batch_size)
    config = TrainConfig(config.model, msgspec.structs.replace(recipe, steps=steps), saving=Saving(keep=1))
    if not run_training(
        [each / "games" for each in window], home / "run", config, parent, Request(exclusions=exclusions)
    ).finished:
        raise UnfinishedError
    save_model(load_model(home / "run"), home / _MODEL)


def _player(home: Place) -> NetworkPlayer:
    return NetworkPlayer(home.name, load_model(home / _MODEL), NetworkOptions())


def _rate(folder: Place, homes: Sequence[Place]) -> list[Generation]:
    with writing(folder / "matches.pgn") as file:
        file.writelines((home / _MATCH).read_bytes() for home in homes[1:])
    report = rate_games(folder / "matches.pgn", anchor=(homes[0].name, 0))
    return [_generation(report, number, home, homes[0].name) for number, home in enumerate(homes)]


def _generation(report: EloReport, number: int, home: Place, first: str) -> Generation:
    rating = next(rating for rating in report.ratings if rating.name == home.name)
    counts = report.cross_table[home.name].get(first)
    superiority = difference(counts[::-1]).likelihood_of_superiority if counts else None
    return Generation(number, rating.elo, rating.plus, counts, superiority, str(home / _MODEL))


def _plot(generations: Sequence[Generation], to: Place) -> None:
    figure = new_figure(7, 4.2)
    axes = figure.subplots()
    numbers, elos = [each.generation for each in generations], [each.elo for each in generations]
    axes.errorbar(numbers, elos, [each.margin for each in generations], marker="o", capsize=3)
    axes.set(xlabel="Generation", ylabel="Elo above generation 0, with 95% interval")
    axes.locator_params("x", integer=True)
    axes.grid(alpha=0.3)
    save_figure(figure, to, replace=True)
