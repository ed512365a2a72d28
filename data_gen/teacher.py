"""Labels from any player that gives values: a model, with or without search, or a UCI engine."""

import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import chess
import numpy as np

from oneply.board.rules import with_ending_scores
from oneply.board.syzygy import Tablebase
from oneply.board.tokens import ACTIONS, Boards, decode_fen, encode_moves
from oneply.board.values import to_scores, values_to_scores
from oneply.core.errors import OneplyError
from oneply.data_gen.job import Teacher
from oneply.data_gen.labeller import ATTEMPTS, Known, Labeller, StockfishLabeller, with_known
from oneply.datasets.positions import Positions
from oneply.engines.engine import EngineError
from oneply.engines.stockfish import Search
from oneply.model.spec import split_spec
from oneply.play.engine_player import EnginePlayer
from oneply.play.network_player import NetworkPlayer
from oneply.play.player import Evaluation, Player
from oneply.play.spec import load_player


def describe_teacher(spec: str) -> Teacher:
    """Its settings, and a model's `weights_sha256`. A player without values is refused."""
    with load_player(_for_workers(spec)) as player:
        if isinstance(player, EnginePlayer):
            player.every_score(chess.Board())
        elif not isinstance(player, NetworkPlayer) or player.model.config.target == "behavioral_cloning":
            raise OneplyError(f"{spec} gives no values, and so cannot teach. Name a value model or an engine.")
        return player.describe()


def describe_student(spec: str) -> Teacher:
    with load_player(_for_workers(spec)) as player:
        if not isinstance(player, NetworkPlayer):
            raise OneplyError(f"{spec} is no model, and so cannot be a student. Name one, such as default.")
        return player.describe()


def _for_workers(spec: str) -> str:
    """They start in other folders."""
    name, _ = split_spec(spec)
    path = os.path.expanduser(name)
    is_built_in = name in ("default", "human") or name.lower() in ("random", "stockfish", "uci")
    if is_built_in or not os.path.exists(path):
        return spec
    return os.path.abspath(path) + spec.strip().removeprefix(name)


def load_described(described: Teacher, role: str) -> Player:
    """On a worker, which may find something else under that name."""
    player = load_player(described["name"])
    found = player.describe()
    if _identity(found) != _identity(described):
        player.close()
        raise OneplyError(
            f"A worker finds {teacher_name(found)}, but this job's {role} is {teacher_name(described)}. "
            f"Give every worker the same {role}."
        )
    return player


def teacher_name(teacher: Teacher) -> str:
    """For a manifest's `engine`."""
    return teacher.get("engine") or f"{os.path.basename(teacher['name'])} (weights {teacher['weights_sha256'][:8]})"


def uses_accelerator(teacher: Teacher) -> bool:
    if "engine" in teacher or split_spec(teacher["name"])[0].lower().endswith(".onnx"):
        return False
    from oneply.model.runtime import on_cpu  # Only a model teacher needs JAX.

    return not on_cpu()


def labeller_for(source: Search | Teacher, stockfish: str | None, engine: str, syzygy: str | None) -> Labeller:
    if isinstance(source, Search):
        return StockfishLabeller(stockfish, source, engine, syzygy=syzygy)
    return PlayerLabeller(source, syzygy)


class PlayerLabeller(Labeller):
    def __init__(self, teacher: Teacher, syzygy: str | None) -> None:
        self._teacher, self._syzygy = teacher, syzygy
        self._opened: tuple[Player, Tablebase | None] | None = None
        self._stack = contextlib.ExitStack()

    def label(
        self,
        boards: Boards,
        between_batches: Callable[[], None] = lambda: None,
        known: Known | None = None,
    ) -> tuple[Positions, list[str]]:
        player, tablebase = self._open()
        kept, actions, scores, failed = [], [], [], []
        for start in range(0, len(boards), player.batch_size):
            between_batches()
            fens = list(map(decode_fen, boards[start : start + player.batch_size]))
            batch = list(map(chess.Board, fens))
            for row, (fen, board, found) in enumerate(zip(fens, batch, _scores(player, batch), strict=True), start):
                if found is None:
                    failed.append(fen)
                    continue
                moves = list(board.legal_moves)
                legal = encode_moves(moves)
                if tablebase and chess.popcount(board.occupied) <= tablebase.most_pieces:
                    found = tablebase.scores(board, moves) or found
                if known and fen in known:
                    found = with_known([ACTIONS[action] for action in legal], found, known[fen])
                kept.append(row)
                actions.append(np.sort(legal))
                scores.append(np.array(with_ending_scores(board, moves, found), np.int16)[np.argsort(legal)])
        counts, nothing = np.array(list(map(len, actions)), np.uint8), np.empty(0, np.int16)
        return Positions(
            boards[kept], counts, *(np.concatenate([nothing, *each]) for each in (actions, scores))
        ), failed

    def _open(self) -> tuple[Player, Tablebase | None]:
        if not self._opened:
            player = self._stack.enter_context(load_described(self._teacher, "teacher"))
            tablebase = self._stack.enter_context(contextlib.closing(Tablebase(self._syzygy))) if self._syzygy else None
            self._opened = player, tablebase
        return self._opened

    def close(self) -> None:
        self._opened = None
        self._stack.close()


def _identity(description: Mapping[str, Any]) -> object:
    return description.get("engine"), description.get("weights_sha256")


def _scores(player: Player, boards: Sequence[chess.Board]) -> list[list[int] | None]:
    """In the order of each board's legal moves, or None where an engine kept failing."""
    if isinstance(player, EnginePlayer):
        return [_engine_scores(player, board) for board in boards]
    assert isinstance(player, NetworkPlayer)
    evaluations = player.evaluate_in(boards, [None] * len(boards), distributions=False)
    return [_model_scores(each, is_searched=player.options.search > 1) for each in evaluations]


def _model_scores(evaluation: Evaluation, *, is_searched: bool) -> list[int]:
    assert evaluation.win_probabilities is not None
    if evaluation.mate_share and not is_searched:  # Its values also say how near a mate is.
        return values_to_scores(evaluation.preferences.clip(0, 1), evaluation.mate_share).tolist()
    return to_scores(evaluation.win_probabilities).tolist()


def _engine_scores(player: EnginePlayer, board: chess.Board) -> list[int] | None:
    for _ in range(ATTEMPTS):
        with contextlib.suppress(EngineError):
            return player.every_score(board)
    player.every_score(chess.Board())  # Or else the position would be blamed for a broken engine.
    return None
