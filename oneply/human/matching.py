"""Move matching: how often a player's first choice is the move that a person played, under Maia's protocol."""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Sequence

import chess

from oneply.core.errors import OneplyError, require_positive
from oneply.core.progress import progress
from oneply.datasets.game_files import no_usable_games, read_games
from oneply.eval.mistakes import MARKS, judge_move
from oneply.eval.plots import draw_accuracy, new_figure, save_figure
from oneply.eval.resumption import remembered, resumable
from oneply.eval.statistics import Tally
from oneply.human.protocol import BAND, PlayedMove, Protocol
from oneply.play.network_player import NetworkPlayer
from oneply.play.player import Player, choose_move
from oneply.play.spec import AnyPlayer, playing
from oneply.storage.places import Location, Locations

_QUALITIES = ("best", "good", *(mark.name for mark in reversed(MARKS)))
_FEWEST_PLOTTED = 100


@dataclasses.dataclass(frozen=True)
class Agreement(Tally):
    """A game's moves are not independent, so the interval is a little narrow."""

    positions: int = dataclasses.field(init=False)  # The same as `total`.

    def __post_init__(self) -> None:
        object.__setattr__(self, "positions", self.total)


@dataclasses.dataclass(frozen=True)
class MatchReport:
    overall: Agreement
    by_rating: dict[int, Agreement]  # By the lowest rating of the mover's band of 100.
    by_quality: dict[str, Agreement]  # Of the move played. Empty without a judge.
    games: int
    skipped: dict[str, int]  # Games, by reason.
    moves_left_out: dict[str, int]
    unfiltered: dict[str, int]  # Games kept because they lack the field that a filter needs.
    player: dict[str, object]


def match_moves(
    player: AnyPlayer,
    games: Locations,
    *,
    judge: AnyPlayer | None = None,
    min_rating: int | None = None,
    max_rating: int | None = None,
    max_games: int | None = None,
    held_out: bool = False,
    all_moves: bool = False,
) -> MatchReport:
    """Measures how often a player's first choice is the move that a person played, under Maia's protocol.

    Args:
        player: A player or its spec. A rated model without `elo=` is told both players' ratings and the clock.
        games: PGN files, folders or patterns.
        judge: A player whose verdicts also group the moves by their quality.
        min_rating: Both players must have at least this.
        max_rating: Both players must have at most this.
        max_games: Stop after this many accepted games.
        held_out: Only the games that every dataset keeps out of training.
        all_moves: Keep bullet, openings, hurried moves and games between two rating bands.

    Returns:
        The accuracy overall, by rating band and by quality, and what was left out.

    Example:
        print(oneply.match_moves("human", "games.pgn", held_out=True).overall.accuracy)
    """
    protocol = Protocol.between(min_rating, max_rating, split="test" if held_out else None, all_moves=all_moves)
    return match_players([player], games, judge, protocol, max_games)[0]


def match_players(
    players: Sequence[AnyPlayer], games: Locations, judge: AnyPlayer | None, protocol: Protocol, max_games: int | None
) -> list[MatchReport]:
    """The games are read once, and each position is judged once."""
    require_positive(max_games=max_games)
    bands: list[int] = []
    qualities: list[str] = []
    with contextlib.ExitStack() as stack:
        guessers = [stack.enter_context(playing(player, "paper")) for player in players]
        judging = stack.enter_context(playing(judge)) if judge else None
        stack.enter_context(resumable("match", games, [player.name for player in guessers]))
        moves = protocol.moves(read_games(games), max_games, stack.enter_context(progress("Games", None)))
        matches: list[list[bool]] = [[] for _ in guessers]
        while batch := list(itertools.islice(moves, max(player.batch_size for player in guessers))):
            asked = [
                (move.board.fen(), *map(str, move.board.move_stack), str(move.played), move.situation) for move in batch
            ]
            bands += [move.situation.rating // BAND * BAND for move in batch]
            if judging:
                qualities += remembered([judging], ["quality", asked], functools.partial(_qualities, judging, batch))
            for player, matched in zip(guessers, matches, strict=True):
                question = [_takes_any_rating(player), asked]
                matched += remembered([player], question, functools.partial(_match, player, batch))
        descriptions = [
            player.describe() | ({"elo": "each mover's"} if _takes_any_rating(player) else {}) for player in guessers
        ]
    if not protocol.games:
        raise no_usable_games(protocol.skipped, "Give rated games in PGN. --all-moves lifts Maia's filters.")
    if not bands:
        raise OneplyError("Every move is in the first ten plies or made in a hurry. --all-moves keeps those.")
    return [_report(*each, bands, qualities, protocol) for each in zip(descriptions, matches, strict=True)]


def _report(
    player: dict[str, object], matched: list[bool], bands: list[int], qualities: list[str], protocol: Protocol
) -> MatchReport:
    by_quality = Agreement.by_group(zip(qualities, matched, strict=False))
    return MatchReport(
        Agreement.of(matched),
        Agreement.by_group(zip(bands, matched, strict=True)),
        {name: by_quality[name] for name in _QUALITIES if name in by_quality},
        protocol.games,
        dict(protocol.skipped),
        dict(protocol.left_out),
        dict(+protocol.unfiltered),
        player,
    )


def _takes_any_rating(player: Player) -> bool:
    return isinstance(player, NetworkPlayer) and player.takes_any_rating


def _match(player: Player, moves: Sequence[PlayedMove]) -> list[bool]:
    return [choice == move.played for move, choice in zip(moves, _first_choices(player, moves), strict=True)]


def _first_choices(player: Player, moves: Sequence[PlayedMove]) -> list[chess.Move]:
    boards = [move.board for move in moves]
    if not isinstance(player, NetworkPlayer):
        return player.play(boards)
    situations = [move.situation if player.takes_any_rating else None for move in moves]
    return list(map(choose_move, player.evaluate_in(boards, situations, distributions=False)))


def _qualities(judge: Player, moves: Sequence[PlayedMove]) -> list[str]:
    verdicts = (judge_move(judge, move.board, move.played) for move in moves)
    return [verdict.mark.name if verdict.mark else "good" if verdict.loss else "best" for verdict in verdicts]


def plot_matching(reports: Sequence[MatchReport], to: Location) -> None:
    figure = new_figure(7 + 3 * bool(reports[0].by_quality), 4.2)
    panels = figure.subplots(1, 1 + bool(reports[0].by_quality), squeeze=False)[0]
    for report in reports:
        bands = {band + BAND / 2: each for band, each in report.by_rating.items() if each.positions >= _FEWEST_PLOTTED}
        bands = bands or {band + BAND / 2: each for band, each in report.by_rating.items()}
        groupings: list[dict] = [bands, report.by_quality]
        for axes, groups in zip(panels, groupings, strict=False):
            draw_accuracy(axes, groups, str(report.player["name"]), report.overall)
    for axes, title in zip(panels, ("The mover's rating", "The move played"), strict=False):
        axes.set(xlabel=title, ylabel="Moves matched (%), with 95% interval")
    panels[0].legend()
    save_figure(figure, to)
