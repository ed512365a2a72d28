"""A rating from games against Stockfish: at rungs that the ladder chooses, or at `UCI_Elo` levels."""

import contextlib
import dataclasses
import math
import random
from collections.abc import Iterator, Mapping, Sequence

import chess

from oneply.core import defaults
from oneply.core.errors import OneplyError, log, require_positive
from oneply.core.progress import progress
from oneply.eval.elo import WHITE_SCORES, EloReport, rate_file
from oneply.eval.openings import load_openings
from oneply.eval.referee import Referee
from oneply.eval.rungs import RUNGS, rated_rungs
from oneply.eval.statistics import Estimate, performance
from oneply.eval.tournament import Game, identity, new_game, play_games, play_tournament, tags_of, uniquely_named
from oneply.eval.tournament_file import TournamentFile
from oneply.play.player import Player
from oneply.play.spec import AnyPlayer, playing
from oneply.storage.places import Location

LEVELS = (1350, 1500, 1700, 1900)
LEVELS_LIMITS = (
    "UCI_Elo is calibrated against other engines at far longer time controls, and differs between Stockfish versions. "
    "It is not a FIDE or Lichess rating. The margin covers only the luck of these games."
)
RUNGS_LIMITS = (
    "The scale is that of Stockfish 16's UCI_Elo, which is tied to the CCRL Blitz list of engines. "
    "It is not a FIDE or Lichess rating. The margin covers only the luck of these games."
)
_FIRST_STAGE, _LONGEST_STAGE = 8, 64  # Games against one rung, after which the next is chosen.
_OUT_OF_REACH = 400  # Elo beyond the last rung, where further games say little.
_OPENINGS_APART = 53  # Between the first ones of neighbouring rungs.

Scores = dict[int, list[float]]  # The player's, by the opponent's rating.


@dataclasses.dataclass(frozen=True)
class LadderReport:
    rating: Estimate | None  # None if every game was won, or every game lost.
    levels: dict[int, list[int]]  # Wins, draws and losses, by the opponent's rating.
    opponents: dict[int, str]  # Their specs.
    tournament: EloReport
    limits: str


def climb_ladder(
    player: AnyPlayer,
    pgn: Location,
    *,
    margin: float | None = None,
    games: int | None = None,
    levels: Sequence[int] | None = None,
    seconds: float | None = None,
) -> LadderReport:
    """Rates a player against Stockfish, at rungs near its own strength. Calling it again continues.

    Args:
        player: A player, a model, or a spec such as "default" or "stockfish:depth=4".
        pgn: The file to which games are appended.
        margin: Play until the 95% margin is this many Elo. By default 50.
        games: Instead, play this many games against each of four opponents.
        levels: `UCI_Elo` levels to play, in place of the rungs. They are timed, and so not reproducible.
        seconds: Their time for a move.

    Returns:
        The `rating` with its margin, and the wins, draws and losses against each level.

    Example:
        print(oneply.climb_ladder("default", "ladder.pgn", margin=100).rating)
    """
    require_positive(3600, seconds=seconds)
    require_positive(margin=margin)
    if margin and (games or levels or seconds):
        raise OneplyError("With --margin the ladder chooses its own games. Leave out --games, --levels and --seconds.")
    if levels or seconds:
        games = defaults.LADDER_GAMES if games is None else games
        return _play_levels(player, pgn, games, levels or LEVELS, seconds or defaults.LADDER_SECONDS)
    return _play_rungs(player, pgn, games, margin or defaults.LADDER_MARGIN)


def _play_levels(player: AnyPlayer, pgn: Location, games: int, levels: Sequence[int], seconds: float) -> LadderReport:
    specs = {level: f"stockfish:elo={level},time={seconds}" for level in sorted(set(levels))}
    report = play_tournament([player, *specs.values()], pgn, games=games, gauntlet=True)
    own, *others = (str(each["name"]) for each in report.players)
    scores = {
        level: [1.0] * wins + [0.5] * draws + [0.0] * losses
        for level, (wins, draws, losses) in zip(specs, (report.cross_table[own][name] for name in others), strict=True)
    }
    return _report(scores, specs, report, LEVELS_LIMITS)


def _play_rungs(player: AnyPlayer, pgn: Location, games: int | None, margin: float) -> LadderReport:
    random.Random(0).shuffle(book := list(load_openings(None)))
    require_positive(2 * len(book), games=games)
    with contextlib.ExitStack() as stack:
        named = uniquely_named([stack.enter_context(playing(player)), *(_idle(spec, stack) for spec in RUNGS)])
        own, *names = named
        described = {name: each.describe() | {"name": name} for name, each in named.items()}
        ratings = rated_rungs(str(described[names[0]]["engine"]))
        opponents = dict(zip(ratings.values(), names, strict=True))
        settings = [list(map(identity, described.values())), [board.epd() for board in book]]
        file = stack.enter_context(TournamentFile.claimed(pgn, settings))
        bar, referee = stack.enter_context(progress("Games", None)), Referee("off")
        # Only whole stages decide the next one, so a ladder that is continued chooses as it did before.
        scores: Scores = {}
        for rating, count in stages(scores, list(opponents), games, margin, 2 * len(book)):
            name, played = opponents[rating], scores.setdefault(rating, [])
            stage = [_game(own, name, names.index(name), len(played) + each, book) for each in range(count)]
            waiting = (game for game in stage if game.key not in file.finished)
            for game, ending in play_games({own: named[own], name: named[name]}, waiting, referee):
                file.append(game.board, tags_of(game, ending, described), even_if_repeated=True)
                bar.update(len(file.finished), _in_words(_rating(scores)))
            played += [abs(WHITE_SCORES[file.finished[game.key]] - (game.black == own)) for game in stage]
    if not games and (found := _rating(scores)) and found.margin > margin:
        log.warning("The margin stays above %g, since the ladder has no more games that would narrow it.", margin)
    met = [described[own], *(described[opponents[rating]] for rating in sorted(scores))]
    tournament = dataclasses.replace(rate_file(pgn, first=own), players=met)
    return _report(scores, {rating: spec for spec, rating in ratings.items()}, tournament, RUNGS_LIMITS)


def stages(
    scores: Scores, ratings: Sequence[int], games: int | None, margin: float, most: int
) -> Iterator[tuple[int, int]]:
    """The next opponent and number of games. The caller adds their results to `scores`. No rung has over `most`."""
    guess: float = sorted(ratings)[len(ratings) // 2]
    while True:
        nearest = sorted(ratings, key=lambda rating: abs(rating - guess))
        played = {rating: len(scores.get(rating, ())) for rating in nearest}
        if games:
            if len(scores) == len(LEVELS):
                return
            rating, count = next(each for each in nearest if not played[each]), games
        else:
            # Two opponents, so that the result leans less on one's style and on the error in its rating.
            rating, found = min(nearest[:2], key=played.__getitem__), _rating(scores)
            is_beyond = abs(guess - nearest[0]) > _OUT_OF_REACH and played[nearest[0]] >= _LONGEST_STAGE
            if (found and found.margin <= margin) or is_beyond or played[rating] >= most:
                return
            total = sum(played.values())
            needed = 2 * math.ceil(total * ((found.margin / margin) ** 2 - 1) / 2) if found else total
            count = min(max(min(needed, total // 4 * 2), _FIRST_STAGE), _LONGEST_STAGE, most - played[rating])
        yield rating, count
        smoothed = _rating(scores | {rating: [*scores[rating], 0.5]})  # With a draw, every score has a rating.
        assert smoothed
        guess = smoothed.elo


def _idle(spec: str, stack: contextlib.ExitStack) -> Player:
    """Its engine starts again if it is ever asked for a move."""
    rung = stack.enter_context(playing(spec))
    rung.close()
    return rung


def _game(own: str, opponent: str, rung: int, number: int, book: Sequence[chess.Board]) -> Game:
    start = book[(number // 2 + rung * _OPENINGS_APART) % len(book)]
    return new_game(number, (own, opponent), start, rung << 32 | number)


def _rating(scores: Scores) -> Estimate | None:
    opponents = [rating for rating, each in scores.items() for _ in each]
    return performance(opponents, [score for each in scores.values() for score in each])


def _in_words(rating: Estimate | None) -> str:
    return f"{rating.elo:.0f} ± {rating.margin:.0f}" if rating else ""


def _report(scores: Scores, specs: Mapping[int, str], tournament: EloReport, limits: str) -> LadderReport:
    levels = {rating: [scores[rating].count(score) for score in (1, 0.5, 0)] for rating in sorted(scores)}
    return LadderReport(_rating(scores), levels, {rating: specs[rating] for rating in levels}, tournament, limits)
