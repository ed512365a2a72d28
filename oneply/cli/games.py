"""`tournament`, `ladder` and `elo`."""

import contextlib
import math
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import oneply
from oneply.cli.output import Json, PlayerSpec, print_json, print_table, say
from oneply.core.errors import OneplyError
from oneply.eval.referee import Adjudication
from oneply.eval.sprt import EloScale, Sprt

if TYPE_CHECKING:
    from oneply.eval.elo import EloReport, Match

_LARGEST_CROSS_TABLE = 12


def tournament(
    *players: str,
    pgn: str,
    games: int | None = None,
    gauntlet: bool = False,
    openings: str | None = None,
    adjudication: Adjudication = "off",
    seed: int = 0,
    sprt: tuple[float, float] | None = None,
    sprt_scale: EloScale = "logistic",
    json: Json = False,
) -> None:
    """Play every pair of players against each other, and rate them.

    Args:
        players: Two or more, each NAME[:key=value,...].
        games: For each pair. Each opening is played with both colours. With --sprt, the most to play.
        pgn: Games are appended here as they end. The same command continues.
        gauntlet: Only the first player meets the others.
        openings: A file of games or positions, in place of the built-in 500 openings.
        adjudication: `paper` ends a game once Stockfish at 10 ms sees a mate or over 1,300 centipawns.
        seed: For the order of the openings, and the moves of players that draw at random.
        sprt: ELO0 ELO1. Stop once a sequential test shows which of these the first player's lead is nearer to.
        sprt_scale: Whether those two are ordinary (logistic) or normalized Elo.
    """
    result = oneply.play_tournament(
        players,
        pgn,
        games=games,
        gauntlet=gauntlet,
        openings=openings,
        adjudication=adjudication,
        seed=seed,
        sprt=sprt,
        sprt_scale=sprt_scale,
    )
    _print_ratings(result, json)


def ladder(
    *,
    pgn: str,
    player: PlayerSpec = "default",
    margin: float | None = None,
    games: int | None = None,
    levels: Annotated[list[int] | None, Parameter(consume_multiple=True)] = None,
    seconds: float | None = None,
    json: Json = False,
) -> None:
    """Rate a player against Stockfish, at rungs near its own strength.

    Args:
        pgn: Games are appended here as they end. The same command continues.
        margin: Play until the 95% margin is this many Elo. By default 50.
        games: Instead, play this many games against each of four opponents.
        levels: UCI_Elo levels to play, in place of the rungs. They are timed, and so not reproducible.
        seconds: Their time for a move, by default 0.05. Alone, it plays the levels 1350, 1500, 1700 and 1900.
    """
    result = oneply.climb_ladder(player, pgn, margin=margin, games=games, levels=levels, seconds=seconds)
    if json:
        print_json(result)
        return
    rows = [(result.opponents[level], str(level), *counts) for level, counts in result.levels.items()]
    print_table(["Opponent", "Rating", "Wins", "Draws", "Losses"], rows)
    total = sum(map(sum, result.levels.values()))
    verdict = (
        f"rates {result.rating.elo:.0f} ± {result.rating.margin:.0f}" if result.rating else "lies outside these levels"
    )
    say(f"\n{player} {verdict} over {total} games against {result.tournament.players[1]['engine']}.\n{result.limits}")


def elo(file: str, /, *, anchor: str | None = None, json: Json = False) -> None:
    """Fit BayesElo's model to the results in a PGN file.

    Args:
        file: Only the players' names and the results are needed.
        anchor: NAME=ELO fixes one player's rating. Otherwise the mean is 0.
    """
    _print_ratings(oneply.rate_games(file, anchor=_parse_anchor(anchor) if anchor else None), json)


def _parse_anchor(text: str) -> tuple[str, float]:
    name, _, rating = text.rpartition("=")
    with contextlib.suppress(ValueError):
        if name and math.isfinite(float(rating)):
            return name.strip(), float(rating)
    raise OneplyError(f"Cannot read the anchor {text!r}. Write it as NAME=ELO.")


def _print_ratings(result: "EloReport", json: bool) -> None:
    if json:
        print_json(result)
        return
    columns = {
        "Player": [f"{place}. {rating.name}" for place, rating in enumerate(result.ratings, 1)],
        "Elo": [f"{rating.elo:z.0f} ± {rating.plus:.0f}" for rating in result.ratings],
        "Games": [str(rating.games) for rating in result.ratings],
        "Score": [f"{rating.score:.1%}" for rating in result.ratings],
    }
    if any(rating.forfeits for rating in result.ratings):
        columns["Forfeits"] = [str(rating.forfeits) for rating in result.ratings]
    if result.ratings[-1].group > 1:
        columns["Group"] = [str(rating.group) for rating in result.ratings]
    if len(result.ratings) <= _LARGEST_CROSS_TABLE:
        for place, opponent in enumerate(result.ratings, 1):
            counts = [result.cross_table[rating.name].get(opponent.name) for rating in result.ratings]
            columns[f"v {place}"] = ["+{} ={} -{}".format(*each) if each else "" for each in counts]
    print_table(list(columns), zip(*columns.values(), strict=True))
    if result.match:
        _print_match(result.match)
    if result.sprt:
        _print_sprt(result.sprt, str(result.players[0]["name"]), ran_out=result.ran_out)


def _print_sprt(test: Sprt, candidate: str, *, ran_out: bool) -> None:
    bounds = "({:.2f}, {:.2f})".format(*test.bounds)
    say(f"\nSPRT [{test.elo0:g}, {test.elo1:g}] {test.scale} Elo: LLR {test.llr:.2f} {bounds}, pairs {test.pairs}")
    verdicts = {
        "H1": f"H1 accepted: {candidate} leads by more than {test.elo0:g} Elo.",
        "H0": f"H0 accepted: {candidate} does not lead by {test.elo1:g} Elo.",
        None: "Undecided, and no new game is left to play." if ran_out else "Undecided. A larger --games continues.",
    }
    say(verdicts[test.accepted])


def _print_match(match: "Match") -> None:
    found = match.difference
    if found.elo is None:
        size = "unbounded, as one side won every game; the ratings above rest on BayesElo's prior"
    elif found.margin is None:
        ends = (f"{end:+z.0f}" if end is not None else "unbounded" for end in found.interval)
        size = f"{found.elo:+z.0f} (95%: {' to '.join(ends)})"
    else:
        size = f"{found.elo:+z.0f} ± {found.margin:.0f} (95%)"
    say(f"\nElo difference, {match.players[0]} against {match.players[1]}: {size}")
    if found.likelihood_of_superiority is not None:
        say(f"Likelihood of superiority: {found.likelihood_of_superiority:.1%}")
    if match.pairs:
        say(f"Pairs of games that scored 0, 0.5, 1, 1.5 and 2: {match.pairs}")
