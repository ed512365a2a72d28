"""Which of people's moves count, under Maia's protocol."""

import dataclasses
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, Self

import chess
import numpy as np

from oneply.board.context import UNKNOWN, Situation
from oneply.board.pgn import AFTER_NULL_MOVE, RawGame, UnusableGameError, is_test_game, replay
from oneply.board.situations import situations
from oneply.core.progress import Bar
from oneply.datasets.dataset import Split
from oneply.human.played_moves import OPENING_PLIES, is_hurried, ratings_of

BAND = 100


class PlayedMove(NamedTuple):
    board: chess.Board
    played: chess.Move
    situation: Situation


@dataclasses.dataclass
class Protocol:
    ratings: range
    split: Split | None  # None takes both.
    all_moves: bool
    games: int = 0
    skipped: Counter[str] = dataclasses.field(default_factory=Counter)
    left_out: Counter[str] = dataclasses.field(default_factory=Counter)
    unfiltered: Counter[str] = dataclasses.field(default_factory=Counter)

    @classmethod
    def between(cls, lowest: int | None, highest: int | None, *, split: Split | None, all_moves: bool) -> Self:
        return cls(range(lowest or 0, (highest or 10**6) + 1), split, all_moves)

    def moves(self, games: Iterator[RawGame], max_games: int | None, bar: Bar) -> Iterator[PlayedMove]:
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
            "bullet": not self.all_moves and is_bullet(game),
            "ratings in two bands": not self.all_moves and white // BAND != black // BAND,
        }
        if reason := next((reason for reason, holds in faults.items() if holds), None):
            raise UnusableGameError(reason)
        played = replay(game, lambda _: None, until_null_move=True)
        if not (final := played.final).move_stack:
            raise UnusableGameError("no moves")
        if self.split and is_test_game(final, game.tags.get("fen", "")) != (self.split == "test"):
            raise UnusableGameError("not held out" if self.split == "test" else "held out")
        if played.plies_left_out:
            self.left_out[AFTER_NULL_MOVE] += played.plies_left_out
        return final, ratings

    def _moves_of(self, game: RawGame) -> Iterator[PlayedMove]:
        final, ratings = self._accept(game)
        board, each = final.root(), situations(game, final, ratings)
        self.games += 1
        self.unfiltered["no time control"] += game.speed is None
        self.unfiltered["no clock"] += any(situation.clock == UNKNOWN for situation in each)
        for move, situation in zip(final.move_stack, each, strict=True):
            if not self.all_moves and board.ply() < OPENING_PLIES:
                self.left_out["opening"] += 1
            elif not self.all_moves and is_hurried(np.array(situation.clock)):
                self.left_out["hurried"] += 1
            else:
                yield PlayedMove(board.copy(stack=max(board.halfmove_clock, 2)), move, situation)
            board.push(move)


def is_bullet(game: RawGame) -> bool:
    """Some exports keep the time control only in the event's name."""
    return "bullet" in (game.speed or game.tags.get("event", "").lower())
