"""Adapting the rated model to one person: their earlier games train it, and their latest test it."""

import dataclasses
import itertools
import math
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import chess
import msgspec
import numpy as np

from oneply.board.context import CLOCK, RATING, RATINGS
from oneply.board.pgn import RawGame, UnusableGameError, count_unplayed
from oneply.core import defaults
from oneply.core.errors import OneplyError, log, require_positive
from oneply.core.progress import progress
from oneply.core.settings import Settings
from oneply.datasets.account import TEST_GAMES, OwnGame, load_games, own_games
from oneply.datasets.dataset import MANIFEST, add_shard, finish_dataset, open_data
from oneply.datasets.excluded_files import read_exclusions
from oneply.datasets.exclusions import Exclusions
from oneply.datasets.game_files import no_usable_games
from oneply.datasets.positions import Positions
from oneply.eval.coach import Coach
from oneply.eval.guesses import guess_moves
from oneply.eval.mistakes import judge_move
from oneply.eval.practice import Practice, rank_mistakes
from oneply.human.habits import REVIEWED_GAMES, Gain, Habit, measure_gain, review_with, typical_mistakes
from oneply.human.played_moves import OPENING_PLIES, is_hurried, read_human_game
from oneply.model.kept_out import PROVENANCE_KEY
from oneply.model.loading import load_model
from oneply.model.model import Model
from oneply.model.model_file import save_model
from oneply.play.network_player import NetworkOptions, NetworkPlayer
from oneply.play.spec import AnyPlayer, playing
from oneply.storage.files import require_new
from oneply.storage.places import Location, Locations, Place, locate, remove
from oneply.train.config import RECIPES, Saving, TrainConfig, require_checkpoint_path
from oneply.train.rounds import MODEL, Round, SettingsFolder, first_model, run_rounds
from oneply.train.training import TrainResult

ENOUGH_GAMES = 1000
FEWEST_GAMES = 10
_BASE = "base.oneply"
_BATCH, _LEARNING_RATE, _MOST_STEPS = 128, 1.5e-3, 600
_FEW_STEPS, _PARTS = 150, 4  # A shorter run would have too few updates, so it makes each step in parts.
# A repertoire is learned by heart, whereas a second pass over the later moves overfits.
_REPERTOIRE_PLIES, _REPERTOIRE_GAMES, _MOST_REPEATS = 12, 2000, 5


@dataclasses.dataclass(frozen=True)
class Personalisation:
    name: str
    rating: int
    training_games: int
    test_games: int
    steps: int
    all_moves: Gain | None
    middlegame: Gain | None  # From ply 10 on and not in a hurry, as in Maia's protocol, but at every time control.
    mistakes: list[Habit]
    skipped: dict[str, int]
    practice: Practice


class _Asked(Settings, frozen=True):
    name: str
    games: int
    base: str
    steps: int | None


@dataclasses.dataclass(frozen=True)
class _Moves:
    """One person's, in one game."""

    positions: Positions
    plies: np.ndarray
    held_out: bool
    raw: RawGame


def personalise(
    games: Locations,
    to: Location,
    *,
    name: str | None = None,
    base: Location = "human",
    steps: int | None = None,
    judge: AnyPlayer = defaults.PERSONAL_JUDGE,
    exclude: Locations = (),
) -> Personalisation:
    """Fine-tunes the human model on one person, and tests it on their latest games. Calling it again continues.

    Args:
        games: PGN files, folders or patterns.
        to: The model file to write. Work in progress is kept beside it, in a folder whose name ends in `.work`.
        name: The person, as the games spell it. By default the one who plays in them all.
        base: The rated model to start from.
        steps: Of 128 moves each. By default one pass over the games, up to 600 steps.
        judge: The player, or spec, that finds the person's mistakes.
        exclude: Test positions, which are never trained on.

    Returns:
        The gain in move matching over `base`, the mistakes that the new model expects, and the `practice`.

    Example:
        print(oneply.personalise("mine.pgn", "me.oneply").all_moves)
    """
    require_positive(steps=steps)
    require_new(to)
    skipped = Counter[str]()
    name, own = own_games(load_games(games), name, skipped)
    require_checkpoint_path(to)
    work, exclusions = locate(f"{to}.work"), read_exclusions(exclude)
    start = first_model(base, work / _BASE, exclusions)
    if not start.config.rated:
        raise OneplyError(f"{base} is not a model of people's moves. Leave out --base, or train --preset human.")
    with playing(judge) as judging:  # One without values fails now, not later.
        judge_move(judging, chess.Board(), chess.Move.from_uci("e2e4"))

    unplayed = Counter[str]()
    latest_first, not_own = usable_games(reversed(own), skipped, unplayed), skipped.total()
    read = games_needed(latest_first, steps)
    skipped["older than needed"] = len(own) - len(read) - (skipped.total() - not_own)
    skipped += unplayed
    _require_enough(name, len(read), skipped)
    later, earlier = (
        read[: (cut := min(TEST_GAMES, len(read) // 5))],
        [game for game in read[cut:] if not game.held_out],
    )
    skipped["held out of every dataset"] = len(read) - len(later) - len(earlier)

    asked = _Asked(name, len(own), start.sha256, steps)
    method = FineTuning(work, name, earlier, steps, exclusions)
    run_rounds(SettingsFolder(work, "personalise", asked, start, work / _BASE), method, exclusions)
    personal = load_model(work / MODEL)
    all_moves, middlegame = _gains(start, personal, later)
    coach = Coach(NetworkPlayer(str(base), start, NetworkOptions()), NetworkPlayer(name, personal, NetworkOptions()))
    reviewed = review_with(coach, [game.raw for game in later[:REVIEWED_GAMES]], judge)
    save_model(personal, to)
    remove(work)
    return Personalisation(
        name=name,
        rating=recent_rating(earlier),
        training_games=len(earlier),
        test_games=len(later),
        steps=method.steps,
        all_moves=all_moves,
        middlegame=middlegame,
        mistakes=typical_mistakes(name, reviewed),
        skipped=dict(+skipped),
        practice=rank_mistakes(name, reviewed),
    )


def usable_games(games: Iterable[OwnGame], skipped: Counter[str], unplayed: Counter[str]) -> Iterator[_Moves]:
    for raw, side in games:
        try:
            game = read_human_game(raw)
            if not (own := game.moves_by(side)).any():
                raise UnusableGameError("no moves")
            unplayed += count_unplayed(game.plies_left_out)
            yield _Moves(game.positions.take(np.flatnonzero(own)), game.plies[own], game.held_out, raw)
        except UnusableGameError as reason:
            skipped[str(reason)] += 1


def games_needed(games: Iterator[_Moves], steps: int | None) -> list[_Moves]:
    """The test games, and then as many as fill the steps, but enough to be representative."""
    read, total, moves = list(itertools.islice(games, TEST_GAMES)), 0, (steps or _MOST_STEPS) * _BATCH
    with progress("Reading moves", None) as bar:
        while (total < moves or len(read) < ENOUGH_GAMES) and (game := next(games, None)):
            read.append(game)
            bar.update(total := total + len(game.plies))
    return read


def _require_enough(name: str, games: int, skipped: Counter[str]) -> None:
    if not games:
        raise no_usable_games(+skipped, "Give rated games of standard chess.")
    if games < FEWEST_GAMES:
        raise OneplyError(
            f"{name} has {games} usable games. Give at least {FEWEST_GAMES}, and {ENOUGH_GAMES:,} for a clear gain."
        )
    if games < ENOUGH_GAMES:
        log.warning("%s has %d usable games. About %d are needed for a clear gain.", name, games, ENOUGH_GAMES)


@dataclasses.dataclass
class FineTuning:
    """A single round."""

    work: Place
    person: str
    games: Sequence[_Moves]  # The latest first.
    asked_steps: int | None
    exclusions: Exclusions
    steps: int = 0  # Once they are known.

    def start(self, model: Model | None) -> Model:
        assert model
        self._base = model.sha256
        return model

    def next_round(self, model: Model) -> Round | None:
        if self.steps:
            return None
        data = self.work / "data"
        if not (data / MANIFEST).exists():
            self._write_moves(data)
        self.steps = self.asked_steps or min(math.ceil(open_data(data).count() / _BATCH), _MOST_STEPS)
        parts = _PARTS if self.steps < _FEW_STEPS else 1
        recipe = msgspec.structs.replace(
            RECIPES["human"],
            steps=self.steps * parts,
            batch_size=_BATCH // parts,
            learning_rate=_LEARNING_RATE / parts**0.5,
            warmup_steps=20 // parts,
            decay_share=0.9,
        )
        config = TrainConfig(model.config, recipe, saving=Saving(every_minutes=1, keep=1))
        return Round([data], config, self.work / "run", self.work / MODEL, self.exclusions)

    def score(self, trained: Model, result: TrainResult) -> dict[str, Any]:
        rating, excluded = recent_rating(self.games), trained.provenance.get(PROVENANCE_KEY)
        provenance = {"person": self.person, "rating": rating, "games": len(self.games), "base": self._base}
        return provenance | ({PROVENANCE_KEY: excluded} if excluded else {})

    def _write_moves(self, data: Place) -> None:
        repeats = min(math.ceil(_REPERTOIRE_GAMES / len(self.games)), _MOST_REPEATS)
        openings = [game.positions.take(np.flatnonzero(game.plies < _REPERTOIRE_PLIES)) for game in self.games]
        moves = Positions.concatenate([game.positions for game in self.games] + openings * (repeats - 1))
        add_shard(data, "moves.shard", moves, np.random.default_rng(0))
        finish_dataset(data, ["moves.shard"], "human_moves", len(self.games))


def recent_rating(latest_first: Sequence[_Moves]) -> int:
    ratings = [
        int(context[0, RATING]) for game in latest_first[:100] if (context := game.positions.context) is not None
    ]
    return min(max(statistics.median_low(ratings), RATINGS[0]), RATINGS[-1])


def _gains(base: Model, personal: Model, games: Sequence[_Moves]) -> tuple[Gain | None, Gain | None]:
    positions, plies = Positions.concatenate([g.positions for g in games]), np.concatenate([g.plies for g in games])
    assert positions.context is not None
    guesses = guess_moves(base, positions), guess_moves(personal, positions)
    calm = (plies >= OPENING_PLIES) & ~is_hurried(positions.context[:, CLOCK])
    return measure_gain(*guesses, plies >= 0), measure_gain(*guesses, calm)
