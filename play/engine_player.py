"""Stockfish, or any UCI engine, as an opponent and a yardstick."""

import contextlib
import os
import shlex
from collections.abc import Iterator, Mapping
from typing import Annotated

import chess
import msgspec
import numpy as np
from msgspec import Meta

from oneply.board.rules import ending_scores, with_ending_scores
from oneply.board.values import MATE, MAX_CENTIPAWNS, win_probability
from oneply.core.errors import OneplyError, unknown
from oneply.core.settings import Settings
from oneply.engines.engine import Engine, EngineError, best_move, final_score
from oneply.engines.stockfish import Search, find_stockfish, score_moves
from oneply.play.player import AnyBoards, Evaluation, Player, as_boards, chance_for, legal_moves

Seconds = Annotated[float, Meta(gt=0, le=86_400)]
Count = Annotated[int, Meta(ge=1, le=10**12)]

_DEFAULT_SECONDS = 0.05
# So that a limit means what it says. Leela would take 200 ms off each `movetime`, and give a forced move one node.
_WHOLE_SEARCH = {"MoveOverheadMs": 0, "SmartPruningFactor": 0}


class _Limits(Settings, frozen=True, kw_only=True):
    depth: Annotated[int, Meta(ge=1, le=200)] | None = None
    nodes: Count | None = None
    time: Seconds | None = None
    elo: Count | None = None
    random: Annotated[float, Meta(gt=0, lt=1)] | None = None  # The share of its moves that are drawn at random.
    timeout: Seconds = 60.0  # Beyond `time`, before the engine counts as hung.
    each: Seconds | None = None  # The paper's oracle: this long for each legal move on its own.

    def __post_init__(self) -> None:
        if self.each and (self.depth or self.nodes or self.time or self.elo or self.random):
            raise ValueError("`each` cannot be combined with depth, nodes, time, elo or random")


class StockfishOptions(_Limits, frozen=True):
    cmd: str | None = None


class UciOptions(_Limits, frozen=True):
    cmd: str


class EnginePlayer(Player):
    """Each position is searched afresh, so an answer does not depend on which others came before it.

    After an EngineError the next call starts the engine again.
    """

    def __init__(self, name: str, options: StockfishOptions | UciOptions, engine_options: Mapping[str, str]) -> None:
        self.name, self._options, self._engine_options = name, options, dict[str, object](engine_options)
        is_stockfish = isinstance(options, StockfishOptions)
        self._command = [find_stockfish(options.cmd)] if is_stockfish else _split_command(options.cmd or "")
        if options.elo:
            self._engine_options |= {"UCI_LimitStrength": "true", "UCI_Elo": options.elo}
        self._engine: Engine | None = None
        self._rng = np.random.default_rng(0)
        with self._running() as engine:
            self._engine_name = engine.name

    @contextlib.contextmanager
    def _running(self) -> Iterator[Engine]:
        try:
            if self._engine is None:
                self._engine = Engine(self._command)
                offered = self._engine.option_ranges
                self._engine.configure({name: each for name, each in _WHOLE_SEARCH.items() if name.lower() in offered})
                self._engine.configure(_checked(self._engine, self._engine_options))
            self._engine.new_game()
            yield self._engine
        except BaseException:
            self.close()
            raise

    def evaluate(self, boards: AnyBoards) -> list[Evaluation]:
        """With `each` it values every move, as Stockfish does with `depth` alone. Else only its choice is known."""
        boards = as_boards(boards)
        if self._options.each or self._search_of_all_moves():
            scores = [np.array(self.every_score(board)) for board in boards]
            moves = map(legal_moves, boards)
            return [
                Evaluation(own, each.astype(np.float64), win_probability(each))
                for own, each in zip(moves, scores, strict=True)
            ]
        choices = zip(map(legal_moves, boards), self.play(boards), strict=True)
        return [Evaluation(moves, np.array([float(move == choice) for move in moves])) for moves, choice in choices]

    def play(self, boards: AnyBoards) -> list[chess.Move]:
        return super().play(boards) if self._options.each else list(map(self._best_move, as_boards(boards)))

    def every_score(self, board: chess.Board) -> list[int]:
        """Unless Stockfish can score them together, the position after each legal move gets a search of its own.

        MultiPV would not do: it then mixes depths, and Leela gives a move that it has not visited the root's value.
        """
        if self._options.elo or self._options.random:
            raise OneplyError(
                f"{self.name} is weakened only in its choice of move, and so cannot teach. Leave out elo and random."
            )
        if search := self._search_of_all_moves():
            return self._searched_together(board, search)
        moves = legal_moves(board)
        exact = ending_scores(board, moves)
        with self._running() as engine:
            return [
                exact[index] if index in exact else self._score_after(engine, board, move)
                for index, move in enumerate(moves)
            ]

    def _search_of_all_moves(self) -> Search | None:
        options = self._options
        if not isinstance(options, StockfishOptions):  # Not every engine has MultiPV or `searchmoves`.
            return None
        if options.each:
            return Search(seconds_a_move=options.each)
        by_depth_alone = options.depth and not (options.nodes or options.time or options.elo or options.random)
        return Search(depth=options.depth) if by_depth_alone else None

    def _searched_together(self, board: chess.Board, search: Search) -> list[int]:
        moves = legal_moves(board)
        with self._running() as engine:
            timeout = self._options.timeout + (self._options.each or 0)
            searched = score_moves(engine, _position(board), [move.uci() for move in moves], search, timeout)
            engine.configure({"MultiPV": 1})
        return with_ending_scores(board, moves, searched)

    def _score_after(self, engine: Engine, board: chess.Board, move: chess.Move) -> int:
        after = board.copy()
        after.push(move)
        reply = final_score(self._search(engine, after))
        if reply is None:
            raise EngineError(
                f"{engine.name} reports no score, and so cannot teach or give values. Choose another engine."
            )
        return -reply - (-MATE < reply < -MAX_CENTIPAWNS)  # Mating takes this move too.

    def _search(self, engine: Engine, board: chess.Board) -> str:
        options = self._options
        seconds = options.time or options.each or (None if options.depth or options.nodes else _DEFAULT_SECONDS)
        limits = {"depth": options.depth, "nodes": options.nodes, "movetime": seconds and max(round(1000 * seconds), 1)}
        go = " ".join(f"{name} {limit}" for name, limit in limits.items() if limit)
        return engine.search(_position(board), go, options.timeout + (seconds or 0))

    def _best_move(self, board: chess.Board) -> chess.Move:
        moves = {move.uci(): move for move in legal_moves(board)}
        if self._options.random and (chance := chance_for(board, 0, self._rng)).random() < self._options.random:
            return moves[chance.choice(sorted(moves))]
        with self._running() as engine:
            answer = best_move(self._search(engine, board))
            if answer not in moves:
                raise EngineError(f"{engine.name} played the illegal move {answer[:10]!r} in {board.fen()}.")
        return moves[answer]

    def describe(self) -> dict[str, object]:
        settings = {name: value for name, value in msgspec.to_builtins(self._options).items() if value is not None}
        return {"name": self.name, "engine": self._engine_name, "options": self._engine_options} | settings

    def close(self) -> None:
        if self._engine:
            self._engine.close()
        self._engine = None


def _split_command(command: str) -> list[str]:
    """A path, even with spaces, or else a program and its arguments. No shell is involved."""
    try:
        return [command] if os.path.isfile(command) or not command else shlex.split(command)
    except ValueError as error:
        raise OneplyError(f"Cannot read the command {command!r}: {error}.") from None


def _checked(engine: Engine, options: Mapping[str, object]) -> Mapping[str, object]:
    """Engines ignore an unknown option or a value out of range, which would pass for a result."""
    for name, value in options.items():
        if name.lower() not in engine.option_ranges:
            raise unknown(f"option of {engine.name}", name, engine.option_ranges)
        allowed = engine.option_ranges[name.lower()]
        if allowed and not (str(value).removeprefix("-").isdecimal() and int(str(value)) in allowed):
            raise OneplyError(f"{engine.name} takes {name} from {allowed[0]} to {allowed[-1]}, not {value}.")
        if not str(value).isprintable():
            raise OneplyError(f"The value of the option {name} must be one line of text.")
    return options


def _position(board: chess.Board) -> str:
    """With the moves since the last irreversible one, which is all that repetitions depend on."""
    recent = board.copy(stack=min(board.halfmove_clock, len(board.move_stack)))
    moves = " ".join(move.uci() for move in recent.move_stack)
    return f"fen {recent.root().fen()}" + (f" moves {moves}" if moves else "")
