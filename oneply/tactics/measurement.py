"""Coverage and divergence, as Krishnan and Martens (2022) define them, and a divergence fair to more suggestions."""

import dataclasses
from collections.abc import Collection, Sequence

import chess
import numpy as np

from oneply.core import defaults
from oneply.core.errors import OneplyError, require_positive
from oneply.core.progress import progress
from oneply.eval.resumption import resumable
from oneply.logic.fits import Fits
from oneply.logic.rules import RuleSet, load_rules
from oneply.play.spec import AnyPlayer, playing
from oneply.storage.places import Location, Locations
from oneply.tactics.matching import fit_rules
from oneply.tactics.samples import MAX_POSITIONS, Valued, sample_games, valued_by

_DISCOUNTS = 1 / np.log2(1 + np.arange(1, 4))


@dataclasses.dataclass(frozen=True)
class TacticScore:
    """Divergences are means over the positions matched, and None if there are none."""

    name: str
    coverage: float
    divergence: float | None  # The paper's: the discounted sum of what up to three suggestions give away.
    centipawn_divergence: float | None  # The same in the paper's unit. None too from a player without values.
    normalised_divergence: float | None  # What a suggestion gives away on average.
    random_divergence: float | None  # What a legal move gives away on average, in the same positions.


@dataclasses.dataclass(frozen=True)
class TacticsReport:
    tactics: list[TacticScore]  # With `random` last.
    unit: str
    positions: int
    sampled_from: int
    games: int
    skipped: dict[str, int]
    player: dict[str, object]


def measure_tactics(
    player: AnyPlayer,
    games: Locations,
    *,
    rules: Location | None = None,
    positions: int = defaults.TACTICS_MEASURED_POSITIONS,
    max_games: int | None = None,
    seed: int = 0,
) -> TacticsReport:
    """Scores tactics by their coverage, and by their divergence from a player's values.

    Args:
        player: A player, or its spec, such as "default" or "stockfish:depth=4".
        games: PGN files, folders or patterns.
        rules: A file of logic rules, in place of the seven classic tactics.
        positions: How many of the games' positions to draw.
        max_games: Stop after this many accepted games.
        seed: For that draw, and for the random baseline.

    Returns:
        The scores of each tactic.

    Example:
        for score in oneply.measure_tactics("default", "games.pgn").tactics:
            print(score.name, score.coverage)
    """
    require_positive(max_games=max_games)
    require_positive(MAX_POSITIONS, positions=positions)
    if seed < 0:
        raise OneplyError("--seed cannot be negative.")
    loaded = load_rules(rules)
    with playing(player, "paper") as reference, resumable("tactics measure", games, reference.name):
        sample = sample_games(games, positions, max_games, seed)
        fits, valued = fit_all(loaded, sample.boards), valued_by(reference, sample.boards)
        description = reference.describe()
    rng = np.random.default_rng(seed)
    scores = [score_tactic(name, valued, [each.get(name, ()) for each in fits], rng) for name in loaded.names]
    scores.append(score_tactic("random", valued, [[each.moves[rng.integers(len(each.moves))]] for each in valued], rng))
    counts = len(valued), sample.positions, sample.games, sample.skipped
    return TacticsReport(scores, valued[0].unit, *counts, description)


def fit_all(rules: RuleSet, boards: Sequence[chess.Board], only: Sequence[chess.Move] = ()) -> list[Fits]:
    fits = []
    with progress("Running the rules", len(boards)) as bar:
        for each in fit_rules(rules, boards, only):
            fits.append(each)
            bar.advance()
    return fits


def score_tactic(
    name: str, valued: Sequence[Valued], suggested: Sequence[Collection[chess.Move]], rng: np.random.Generator
) -> TacticScore:
    """A rule does not rank its suggestions, so the paper's three are drawn at random."""
    rows = []
    for position, moves in zip(valued, suggested, strict=True):
        if moves:
            indices = [index for index, move in enumerate(position.moves) if move in moves]
            regrets, centipawns = position.regrets, position.centipawn_regrets
            drawn = rng.permutation(indices)[: len(_DISCOUNTS)]
            discounts = _DISCOUNTS[: len(drawn)]
            in_centipawns = np.nan if centipawns is None else centipawns[drawn] @ discounts
            rows.append([regrets[drawn] @ discounts, in_centipawns, regrets[indices].mean(), regrets.mean()])
    means = np.mean(rows, axis=0) if rows else np.full(4, np.nan)
    return TacticScore(name, len(rows) / len(valued), *(None if np.isnan(each) else float(each) for each in means))
