"""AlphaZero's loop: play, learn from the latest games, and meet the earlier generations.

Each generation's folder has its `games` (a dataset), the `run` that learned from them, `model.oneply` and `match.pgn`.
"""

import dataclasses
import hashlib
import math
from collections.abc import Sequence
from typing import Any

import chess
import msgspec
import numpy as np

from oneply.core import defaults
from oneply.core.errors import OneplyError, require_positive
from oneply.core.progress import console, progress
from oneply.core.settings import Settings, parse_settings
from oneply.datasets.dataset import MANIFEST, add_shard, finish_dataset, open_data
from oneply.datasets.excluded_files import read_exclusions
from oneply.datasets.exclusions import Exclusions
from oneply.eval.elo import EloReport, rate_games
from oneply.eval.openings import load_openings
from oneply.eval.plots import new_figure, save_figure
from oneply.eval.statistics import difference
from oneply.eval.tournament import MAX_GAMES, play_from
from oneply.model.loading import load_model
from oneply.model.model import Model
from oneply.play.network_player import NetworkOptions, NetworkPlayer
from oneply.play.search_player import SearchPlayer
from oneply.selfplay.games import play_itself
from oneply.storage.claims import stored_work
from oneply.storage.files import appendable
from oneply.storage.places import Location, Locations, Place, locate, writing
from oneply.train.config import Recipe, Saving, TrainConfig, overridden, resolve_config
from oneply.train.rounds import MODEL, Round, SettingsFolder, first_model, run_rounds
from oneply.train.training import TrainResult

_WORK, _MATCH, _PLOT = "selfplay", "match.pgn", "elo.png"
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
    if search < 2:
        raise OneplyError("Self-play learns from a search, so --search must be at least 2.")
    options = parse_settings({"search": search, "seed": seed}, NetworkOptions, "option")
    config = resolve_config(preset, settings={"recipe.seed": seed})
    exclusions = read_exclusions(exclude)
    homes = [folder / f"generation-{number}" for number in range(generations + 1)]
    first = first_model(init_from, homes[0] / MODEL, exclusions) if init_from else Model.untrained(config.model, seed)
    rate = config.recipe.learning_rate * (_DISTILLED_RATE if init_from else 0.5)
    recipe = msgspec.structs.replace(config.recipe, from_visits=True, learning_rate=rate, warmup_steps=10)
    if begun := stored_work(folder, _WORK, _Asked):  # A preset's recipe may change between releases.
        recipe = msgspec.structs.replace(begun.recipe, seed=seed)
    config = TrainConfig(first.config, recipe, saving=Saving(keep=1))  # Refuses a model that cannot learn this way.
    book = load_openings(starts)
    boards = book if starts else [chess.Board()]
    # Play without search repeats itself, so each start is played once with each colour and no more.
    match_games = min(match_games, 2 * len(book))
    starts_hash = hashlib.sha256(" ".join(board.fen() for board in boards).encode()).hexdigest()[:16]
    asked = _Asked(games, search, window, match_games, starts_hash, first.sha256, recipe)
    latest = max((number for number, home in enumerate(homes) if (home / MODEL).exists()), default=0)
    method = _SelfPlay(homes, latest, asked, config, options, boards, book, exclusions)
    run_rounds(SettingsFolder(folder, _WORK, asked, first, homes[latest] / MODEL), method, exclusions)
    return SelfPlayResult(method.rated, str(folder / _PLOT))


@dataclasses.dataclass
class _SelfPlay:
    homes: Sequence[Place]  # Of each generation.
    number: int  # The generation in hand.
    asked: _Asked
    config: TrainConfig
    options: NetworkOptions
    starts: Sequence[chess.Board]
    match_openings: list[chess.Board]
    exclusions: Exclusions

    def start(self, model: Model | None) -> Model:
        assert model
        if self.number:
            self._rate(model)
        return model

    def next_round(self, model: Model) -> Round | None:
        if self.number + 1 == len(self.homes):
            return None
        self.number += 1
        home = self.homes[self.number]
        _play(home / "games", SearchPlayer("", model, self.options), self.starts, self.asked.games, self.number)
        window = self.homes[1 : self.number + 1][-self.asked.window :]
        steps = math.ceil(_EPOCHS * open_data(home / "games").count() / self.config.recipe.batch_size)
        config = overridden(self.config, {"recipe.steps": steps})
        return Round([each / "games" for each in window], config, home / "run", home / MODEL, self.exclusions)

    def score(self, trained: Model, result: TrainResult) -> dict[str, Any]:
        self._rate(trained)
        return trained.provenance

    def _rate(self, model: Model) -> None:
        """Plays whatever is left of its matches against its parent and generation 0."""
        homes = self.homes[: self.number + 1]
        home, folder = homes[-1], homes[-1].parent
        rivals = {each.name: load_model(each / MODEL) for each in (homes[-2], homes[0])}
        players = [NetworkPlayer(name, each, NetworkOptions()) for name, each in ({home.name: model} | rivals).items()]
        seed = self.options.seed + self.number
        play_from(self.match_openings, players, home / _MATCH, games=self.asked.match_games, gauntlet=True, seed=seed)

        with writing(folder / "matches.pgn") as file:
            file.writelines((each / _MATCH).read_bytes() for each in homes[1:])
        report = rate_games(folder / "matches.pgn", anchor=(homes[0].name, 0))
        self.rated = [_generation(report, number, each, homes[0].name) for number, each in enumerate(homes)]
        _plot(self.rated, folder / _PLOT)
        console.print(f"Generation {self.number}: {self.rated[-1].elo:+z.0f} ± {self.rated[-1].margin:.0f} Elo")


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


def _generation(report: EloReport, number: int, home: Place, first: str) -> Generation:
    rating = next(rating for rating in report.ratings if rating.name == home.name)
    counts = report.cross_table[home.name].get(first)
    superiority = difference(counts[::-1]).likelihood_of_superiority if counts else None
    return Generation(number, rating.elo, rating.plus, counts, superiority, str(home / MODEL))


def _plot(generations: Sequence[Generation], to: Place) -> None:
    figure = new_figure(7, 4.2)
    axes = figure.subplots()
    numbers, elos = [each.generation for each in generations], [each.elo for each in generations]
    axes.errorbar(numbers, elos, [each.margin for each in generations], marker="o", capsize=3)
    axes.set(xlabel="Generation", ylabel="Elo above generation 0, with 95% interval")
    axes.locator_params("x", integer=True)
    axes.grid(alpha=0.3)
    save_figure(figure, to, replace=True)
