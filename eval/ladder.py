"""A rating on the scale of Stockfish's `UCI_Elo` levels."""

import dataclasses
from collections.abc import Sequence

from oneply.core import defaults
from oneply.core.errors import require_positive
from oneply.eval.elo import EloReport
from oneply.eval.statistics import Estimate, performance
from oneply.eval.tournament import play_tournament
from oneply.play.spec import AnyPlayer
from oneply.storage.places import Location

LEVELS = (1350, 1500, 1700, 1900)
SCALE_LIMITS = (
    "UCI_Elo is calibrated against other engines at far longer time controls, and differs between Stockfish versions. "
    "It is not a FIDE or Lichess rating. The margin covers only the luck of these games."
)


@dataclasses.dataclass(frozen=True)
class LadderReport:
    rating: Estimate | None  # None if every game was won, or every game lost.
    levels: dict[int, list[int]]  # Wins, draws and losses against each level.
    tournament: EloReport
    limits: str = SCALE_LIMITS


def climb_ladder(
    player: AnyPlayer,
    pgn: Location,
    *,
    games: int = defaults.LADDER_GAMES,
    levels: Sequence[int] = LEVELS,
    seconds: float = defaults.LADDER_SECONDS,
) -> LadderReport:
    """Rates a player against Stockfish at several `UCI_Elo` levels. Calling it again continues.

    Args:
        player: A player, a model, or a spec such as "default" or "stockfish:depth=4".
        pgn: The file to which games are appended.
        games: For each level.
        levels: Stockfish's ratings.
        seconds: Stockfish's time for a move.

    Returns:
        The `rating` with its margin, and the wins, draws and losses against each level.

    Example:
        print(oneply.climb_ladder("default", "ladder.pgn", games=20).rating)
    """
    require_positive(3600, seconds=seconds)
    rungs = {level: f"stockfish:elo={level},time={seconds}" for level in sorted(set(levels))}
    report = play_tournament([player, *rungs.values()], pgn, games=games, gauntlet=True)
    own, *others = (str(each["name"]) for each in report.players)
    results = {level: report.cross_table[own][name] for level, name in zip(rungs, others, strict=True)}
    played = [
        (level, score)
        for level, counts in results.items()
        for score, count in zip((1, 0.5, 0), counts, strict=True)
        for _ in range(count)
    ]
    return LadderReport(performance([level for level, _ in played], [score for _, score in played]), results, report)
