"""A personal model on its person's later games: what it gained, and which mistakes it saw coming."""

import contextlib
import dataclasses
import statistics
from collections import defaultdict
from collections.abc import Sequence

import chess
import numpy as np

from oneply.board.pgn import RawGame, replay
from oneply.core.progress import progress
from oneply.eval.coach import Coach
from oneply.eval.game_review import ReviewedGame, ReviewedMove, mark_game
from oneply.eval.game_tree import game_tree
from oneply.eval.guesses import Guesses
from oneply.eval.judge import Judge, judging
from oneply.eval.practice import mistakes_of
from oneply.eval.statistics import Z
from oneply.model.spec import split_spec
from oneply.play.spec import AnyPlayer

REVIEWED_GAMES = 30
_LISTED = 10


@dataclasses.dataclass(frozen=True)
class Gain:
    positions: int
    base: float  # The share of moves matched.
    personal: float
    gain: float
    margin: float  # Of the gain, at 95%, taking moves as independent.


def measure_gain(base: Guesses, personal: Guesses, counted: np.ndarray) -> Gain | None:
    if not counted.any():
        return None
    before, after = base.matched[counted].astype(float), personal.matched[counted].astype(float)
    margin = Z * (after - before).std() / len(after) ** 0.5
    return Gain(len(after), *map(float, (before.mean(), after.mean(), after.mean() - before.mean(), margin)))


@dataclasses.dataclass(frozen=True)
class Habit:
    fen: str
    move: str
    kind: str
    times: int
    probability: float  # That the personal model gave the move.
    base_probability: float  # That the base model gave it, for anyone of this rating.
    loss: float  # In win probability.
    better: str


def review_with(coach: Coach, games: Sequence[RawGame], player: AnyPlayer) -> list[ReviewedGame]:
    reviewed = []
    with _judge_for(player) as judge, progress("Looking for mistakes", len(games)) as bar:
        for number, raw in enumerate(games, 1):
            final = replay(raw, lambda _: None, until_null_move=True).final
            judged = judge.judge_game(final)
            report = mark_game(game_tree(raw, final, {}), judged, judge, number)
            reviewed.append(coach.explain(report, raw, final, judged))
            bar.advance()
    return reviewed


def _judge_for(player: AnyPlayer) -> contextlib.AbstractContextManager[Judge]:
    """Stockfish at a depth judges as in a review, which is many times faster than valuing every move."""
    name, options = split_spec(player) if isinstance(player, str) else ("", {})
    if name == "stockfish" and options.keys() == {"depth"}:
        return judging("default", int(options["depth"]))
    return judging(player, 0)


def typical_mistakes(name: str, games: Sequence[ReviewedGame]) -> list[Habit]:
    """Those that the personal model expected more than the base model did, the most frequent and personal first."""
    occasions = defaultdict[tuple[str, str], list[ReviewedMove]](list)
    for _, move in mistakes_of(name, games):
        occasions[chess.Board(move.fen).epd(), move.uci].append(move)
    habits = [_habit(moves) for moves in occasions.values()]
    habits.sort(key=lambda habit: habit.times * (habit.base_probability - habit.probability))
    return [habit for habit in habits if habit.probability > habit.base_probability][:_LISTED]


def _habit(occasions: Sequence[ReviewedMove]) -> Habit:
    first = occasions[0]
    assert first.fen and first.judgement and first.better
    personal = statistics.fmean(move.human_probability or 0 for move in occasions)
    base = statistics.fmean(move.peer_probability or 0 for move in occasions)
    return Habit(first.fen, first.move, first.judgement, len(occasions), personal, base, first.loss, first.better)
