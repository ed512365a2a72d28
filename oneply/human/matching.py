"""Move matching: how often a player's first choice is the move that a person played, under Maia's protocol."""

import contextlib
import dataclasses
import functools
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import chess
import numpy as np

from oneply.board.context import UNKNOWN, Situation
from oneply.board.pgn import AFTER_NULL_MOVE, RawGame, UnusableGameError, is_test_game, replay
from oneply.core.errors import OneplyError, require_positive
from oneply.core.progress import Bar, progress
from oneply.datasets.game_files import no_usable_games, read_games
from oneply.eval.mistakes import MARKS, judge_move
from oneply.eval.plots import draw_accuracy, new_figure, save_figure
from oneply.eval.resumption import remembered, resumable
from oneply.eval.statistics import Tally
from oneply.human.moves import OPENING_PLIES, is_hurried, ratings_of, situations
from oneply.play.network_player import NetworkPlayer
from oneply.play.player import Player, choose_move
from oneply.play.spec import AnyPlayer, playing
from oneply.storage.places import Location, Locations

BAND = 100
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


class _Move(NamedTuple):
    board: chess.Board
    played: chess.Move
    situation: Situation


@dataclasses.dataclass
class _Protocol:
    ratings: range
    held_out: bool
    all_moves: bool
    games: int = 0
    skipped: Counter[str] = dataclasses.field(default_factory=Counter)
    left_out: Counter[str] = dataclasses.field(default_factory=Counter)
    unfiltered: Counter[str] = dataclasses.field(default_factory=Counter)

    def moves(self, games: Iterator[RawGame], max_games: int | None, bar: Bar) -> Iterator[_Move]:
        for game in games:
            bar.advance()
            try:
                yield from self._moves_of(game)
            except UnusableGameError as reason:
                self.skipped[str(reason)] += 1
            if self.games == max_games:
                return

    def _accept(self, game: RawGame) -> tuple[chess.Board, tuple[int, int]]:
        white, black = ratings = ratings_of(game) if not game.cut_off else (0, 0)
        faults = {
            "cut off": game.cut_off,
            "bot": game.has_bot,
            "rating": white not in self.ratings or black not in self.ratings,
            "bullet": not self.all_moves and _is_bullet(game),
            "ratings in two bands": not self.all_moves and white // BAND != black // BAND,
        }
        if reason := next((reason for reason, holds in faults.items() if holds), None):
            raise UnusableGameError(reason)
        played = replay(game, lambda _: None, until_null_move=True)
        if not (final := played.final).move_stack:
            raise UnusableGameError("no moves")
        if self.held_out and not is_test_game(final, game.tags.get("fen", "")):
            raise UnusableGameError("not held out")
        if played.plies_left_out:
            self.left_out[AFTER_NULL_MOVE] += played.plies_left_out
        return final, ratings

    def _moves_of(self, game: RawGame) -> Iterator[_Move]:
        final, ratings = self._accept(game)
        board, each = final.root(), situations(game, final, ratings)
        self.games += 1
        self.unfiltered.update({"no time control": game.speed is None, "no clock": each[0].clock == UNKNOWN})
        for move, situation in zip(final.move_stack, each, strict=True):
            if not self.all_moves and board.ply() < OPENING_PLIES:
                self.left_out["opening"] += 1
            elif not self.all_moves and is_hurried(np.array(situation.clock)):
                self.left_out["hurried"] += 1
            else:
                yield _Move(board.copy(stack=max(board.halfmove_clock, 2)), move, situation)
            board.push(move)


def _is_bullet(game: RawGame) -> bool:
    """Some exports keep the time control only in the event's name."""
    return "bullet" in (game.speed or game.tags.get("event", "").lower())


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
    require_positive(max_games=max_games)
    protocol = _Protocol(range(min_rating or 0, (max_rating or 10**6) + 1), held_out, all_moves)
    with playing(player, "paper") as guesser, playing(judge) if judge else contextlib.nullcontext() as judging:
        return _match_games(guesser, games, judging, protocol, max_games)


def _match_games(
    player: Player, games: Locations, judge: Player | None, protocol: _Protocol, max_games: int | None
) -> MatchReport:
    own_ratings = isinstance(player, NetworkPlayer) and player.takes_any_rating
    involved = [player, judge] if judge else [player]
    results: list[tuple[int, str, bool]] = []
    with resumable("match", games, player.name), progress("Games", None) as bar:
        moves = protocol.moves(read_games(games), max_games, bar)
        while batch := list(itertools.islice(moves, player.batch_size)):
            asked = [
                (move.board.fen(), *map(str, move.board.move_stack), str(move.played), move.situation) for move in batch
            ]
            answers = remembered(
                involved, [own_ratings, asked], functools.partial(_match, player, batch, own_ratings, judge)
            )
            for move, (matched, quality) in zip(batch, answers, strict=True):
                results.append((move.situation.rating // BAND * BAND, quality, matched))
    if not protocol.games:
        raise no_usable_games(protocol.skipped, "Give rated games in PGN. --all-moves lifts Maia's filters.")
    if not results:
        raise OneplyError("Every move is in the first ten plies or made in a hurry. --all-moves keeps those.")
    by_quality = Agreement.by_group((quality, matched) for _, quality, matched in results)
    return MatchReport(
        Agreement.of([matched for *_, matched in results]),
        Agreement.by_group((band, matched) for band, _, matched in results),
        {name: by_quality[name] for name in _QUALITIES if name in by_quality},
        protocol.games,
        dict(protocol.skipped),
        dict(protocol.left_out),
        dict(+protocol.unfiltered),
        player.describe() | ({"elo": "each mover's"} if own_ratings else {}),
    )


def _match(player: Player, moves: Sequence[_Move], own_ratings: bool, judge: Player | None) -> list[tuple[bool, str]]:
    choices = zip(moves, _first_choices(player, moves, own_ratings), strict=True)
    return [(choice == move.played, _quality(judge, move) if judge else "") for move, choice in choices]


def _first_choices(player: Player, moves: Sequence[_Move], own_ratings: bool) -> list[chess.Move]:
    boards = [move.board for move in moves]
    if not isinstance(player, NetworkPlayer):
        return player.play(boards)
    situations = [move.situation if own_ratings else None for move in moves]
    return list(map(choose_move, player.evaluate_in(boards, situations, distributions=False)))


def _quality(judge: Player, move: _Move) -> str:
    verdict = judge_move(judge, move.board, move.played)
    return verdict.mark.name if verdict.mark else "good" if verdict.loss else "best"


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
