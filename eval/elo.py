"""Ratings from the results in a PGN file."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from oneply.board.pgn import split_games
from oneply.core.errors import OneplyError, log, unknown
from oneply.core.wording import list_reasons
from oneply.eval import bayeselo
from oneply.eval.sprt import Sprt
from oneply.eval.statistics import Difference, difference
from oneply.storage.files import read_pgn_lines
from oneply.storage.places import Location

WHITE_SCORES = {"1-0": 1.0, "1/2-1/2": 0.5, "0-1": 0.0}


class Result(NamedTuple):
    white: str
    black: str
    score: float  # White's
    round: str
    start: str
    forfeit: bool


@dataclasses.dataclass(frozen=True)
class Rating:
    name: str
    elo: float
    plus: float
    minus: float
    games: int
    score: float
    forfeits: int
    group: int  # Ratings can be compared only within a group.


@dataclasses.dataclass(frozen=True)
class Match:
    """Two players' games, from the side of the first."""

    players: tuple[str, str]
    pairs: list[int] | None  # How many pairs of games scored 0, 0.5, 1, 1.5 and 2. None unless every game has a twin.
    difference: Difference


@dataclasses.dataclass(frozen=True)
class EloReport:
    ratings: list[Rating]  # Best first.
    cross_table: dict[str, dict[str, list[int]]]  # A player's wins, draws and losses against each opponent.
    match: Match | None
    skipped: dict[str, int]
    players: list[dict[str, object]] = dataclasses.field(default_factory=list)  # Settings, after a tournament.
    sprt: Sprt | None = None  # After a tournament that ran one.


def rate_games(pgn: Location, *, anchor: tuple[str, float] | None = None) -> EloReport:
    """Fits BayesElo's model to the results of some games.

    Args:
        pgn: A PGN file. Only the names and results are read.
        anchor: A player's name and the rating to give them. Without it the mean rating is 0.

    Returns:
        The `ratings` with 95% intervals, best first, the cross table, and for two players the Elo difference.

    Example:
        report = oneply.rate_games("match.pgn", anchor=("default", 1700))
        print(report.ratings[0].elo)
    """
    results, skipped = _read_results(pgn)
    names = list(dict.fromkeys(name for result in results for name in (result.white, result.black)))
    number = {name: index for index, name in enumerate(names)}
    white, black = np.array([(number[result.white], number[result.black]) for result in results]).T
    elos, margins, groups = bayeselo.fit(white, black, np.array([result.score for result in results]))
    if groups.any():
        log.warning(
            "The players fall into %d groups that no game connects. Compare ratings only within one.", groups.max() + 1
        )
    if anchor:
        if anchor[0] not in number:
            raise unknown("player", anchor[0], names)
        elos[groups == groups[number[anchor[0]]]] += anchor[1] - elos[number[anchor[0]]]

    table: dict[str, dict[str, list[int]]] = {name: {} for name in names}
    for result in results:
        table[result.white].setdefault(result.black, [0, 0, 0])[round(2 - 2 * result.score)] += 1
        table[result.black].setdefault(result.white, [0, 0, 0])[round(2 * result.score)] += 1
    forfeits = Counter(result.black if result.score else result.white for result in results if result.forfeit)
    ratings = []
    for name, elo, margin, group in zip(names, elos.tolist(), margins.tolist(), groups.tolist(), strict=True):
        wins, draws, losses = map(sum, zip(*table[name].values(), strict=True))
        games = wins + draws + losses
        ratings.append(Rating(name, elo, margin, margin, games, (wins + draws / 2) / games, forfeits[name], group + 1))
    ratings.sort(key=lambda rating: (rating.group, -rating.elo))
    meetings = [result for result in results if result.white != result.black]
    match = _match(meetings, ratings[0].name, ratings[1].name, table) if len(names) == 2 and meetings else None
    return EloReport(ratings, table, match, skipped)


def _read_results(pgn: Location) -> tuple[list[Result], dict[str, int]]:
    results, skipped = [], Counter[str]()
    for game in split_games(read_pgn_lines(pgn)):
        white, black = (game.tags.get(side) or "?" for side in ("white", "black"))
        if game.cut_off:
            skipped["cut off"] += 1
        elif game.result not in WHITE_SCORES:
            skipped["no result"] += 1
        elif "?" in (white, black):
            skipped["unnamed player"] += 1
        else:
            forfeit = game.tags.get("termination", "").lower() == "rules infraction"
            results.append(
                Result(
                    white,
                    black,
                    WHITE_SCORES[game.result],
                    game.tags.get("round", ""),
                    game.tags.get("fen", ""),
                    forfeit,
                )
            )
    reasons = list_reasons(skipped)
    if not results:
        raise OneplyError(f"{pgn} holds no finished game between named players ({reasons}). Is it PGN?")
    if skipped:
        log.warning("Skipped games of %s (%s).", pgn, reasons)
    return results, dict(skipped)


def _match(results: Sequence[Result], first: str, second: str, table: dict[str, dict[str, list[int]]]) -> Match:
    # Twins share a round in our files and fastchess's. Elsewhere they follow each other from the same start.
    pairs = _pairs(results, first, lambda result: (result.round, result.start)) or _pairs(
        results, first, lambda r: r.start
    )
    return Match((first, second), pairs, difference(pairs or table[first][second][::-1]))


def _pairs(results: Sequence[Result], player: str, opening: Callable[[Result], object]) -> list[int] | None:
    scores: dict[object, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for result in results:
        is_white = result.white == player
        scores[opening(result)][is_white].append(result.score if is_white else 1 - result.score)
    if any(len(as_black) != len(as_white) for as_black, as_white in scores.values()):
        return None
    counts = Counter(round(2 * sum(pair)) for both in scores.values() for pair in zip(*both, strict=True))
    return [counts[half_points] for half_points in range(5)]
