"""Ratings from the results in a PGN file."""

import dataclasses
import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oneply.board.pgn import RawGame, UnusableGameError, main_line_words
from oneply.core.errors import OneplyError, log, unknown
from oneply.core.wording import list_reasons
from oneply.datasets.game_files import games_in
from oneply.eval import bayeselo
from oneply.eval.pairing import Played, count_pairs
from oneply.eval.sprt import Sprt
from oneply.eval.statistics import Difference, difference
from oneply.storage.places import Location

WHITE_SCORES = {"1-0": 1.0, "1/2-1/2": 0.5, "0-1": 0.0}
# Termination tags, as the PGN standard, cutechess, fastchess, Lichess and chess.com write them.
_FORFEIT = re.compile(r"infraction|illegal|forfeit|\btime(out)?\b|stall|abandon|crash|disconnect", re.IGNORECASE)
_FEWEST_PLIES = 10  # Shorter games may be alike by chance, or be stubs that only carry a result.


class Result(NamedTuple):
    white: str
    black: str
    score: float  # White's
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
    pairs: list[int] | None  # How many pairs of games scored 0, 0.5, 1, 1.5 and 2. None unless most games have a twin.
    difference: Difference
    unpaired: int = 0  # Games without a twin, which `pairs` and `difference` then leave out.


@dataclasses.dataclass(frozen=True)
class EloReport:
    ratings: list[Rating]  # Best first.
    cross_table: dict[str, dict[str, list[int]]]  # A player's wins, draws and losses against each opponent.
    match: Match | None
    skipped: dict[str, int]
    players: list[dict[str, object]] = dataclasses.field(default_factory=list)  # Settings, after a tournament.
    sprt: Sprt | None = None  # After a tournament that ran one.
    ran_out: bool = False  # Whether a tournament has fewer games than asked, since its players repeated them.


def rate_games(pgn: Location, *, anchor: tuple[str, float] | None = None) -> EloReport:
    """Fits BayesElo's model to the results of some games.

    Args:
        pgn: A PGN file. No move is checked, and a game that repeats another exactly counts once.
        anchor: A player's name and the rating to give them. Without it the mean rating is 0.

    Returns:
        The `ratings` with 95% intervals, best first, the cross table, and for two players the Elo difference, from
        the side of the one who has White in the first game.

    Example:
        report = oneply.rate_games("match.pgn", anchor=("default", 1700))
        print(report.ratings[0].elo)
    """
    return rate_file(pgn, anchor=anchor)


def rate_file(pgn: Location, *, anchor: tuple[str, float] | None = None, first: str | None = None) -> EloReport:
    """A match is seen from the side of `first`."""
    results, played, skipped = _read_results(pgn)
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
    match = None
    if len(names) == 2 and names[1] in table[names[0]]:
        one, other = reversed(names) if first == names[1] else names
        match = _match([game for game in played if {game.white, game.black} == {one, other}], one, other, table)
    return EloReport(ratings, table, match, skipped)


def game_identity(game: RawGame) -> bytes | None:
    """The same for a game that was played again, move for move, and so is no new evidence."""
    try:
        moves = main_line_words(game)
    except UnusableGameError:
        return None
    if len(moves) < _FEWEST_PLIES and "oneplysettings" not in game.tags:
        return None
    named = [game.tags.get(name) for name in ("white", "black", "fen")]
    return hashlib.sha256(ascii([named, moves, game.result]).encode()).digest()[:16]


def _read_results(pgn: Location) -> tuple[list[Result], list[Played], dict[str, int]]:
    """Those that are `Played` include the unfinished, which hold their places among the pairs."""
    results, played, skipped, seen = [], [], Counter[str](), set[bytes]()
    for game in games_in(pgn):
        white, black = (game.tags.get(side) or "?" for side in ("white", "black"))
        if game.cut_off:
            skipped["cut off"] += 1
        elif game.result not in WHITE_SCORES:
            skipped["no result"] += 1
            played.append(Played.of(game, None))
        elif "?" in (white, black):
            skipped["unnamed player"] += 1
        elif (identity := game_identity(game)) in seen:
            skipped["repeated game"] += 1
        else:
            seen.update([identity] if identity else [])
            results.append(Result(white, black, WHITE_SCORES[game.result], _is_forfeit(game)))
            played.append(Played.of(game, WHITE_SCORES[game.result]))
    reasons = list_reasons(skipped)
    if not results:
        raise OneplyError(f"{pgn} holds no finished game between named players ({reasons}). Is it PGN?")
    if skipped:
        log.warning("Skipped games of %s (%s).", pgn, reasons)
    return results, played, dict(skipped)


def _is_forfeit(game: RawGame) -> bool:
    cause = game.tags.get("termination", "").rpartition(" won ")[2]  # chess.com starts with the winner's name.
    return game.result != "1/2-1/2" and bool(_FORFEIT.search(cause))


def _match(games: Sequence[Played], first: str, second: str, table: dict[str, dict[str, list[int]]]) -> Match:
    pairs = count_pairs(games, first)
    if not pairs:
        return Match((first, second), None, difference(table[first][second][::-1]))
    unpaired = sum(table[first][second]) - 2 * sum(pairs)
    if unpaired:
        log.warning("Games without a twin of the other colour: %d. The Elo difference leaves them out.", unpaired)
    return Match((first, second), pairs, difference(pairs), unpaired)
