"""The searchless player: one look at each legal move, and no engine."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal, Self

import chess
import msgspec
import numpy as np
from msgspec import Meta

from oneply.core.encoding import Snapshot, encode_boards, encode_moves, encode_snapshots, snapshot
from oneply.core.settings import Settings
from oneply.core.values import value_to_probability
from oneply.play.player import Evaluation, Player, choose_move, legal_moves
from oneply.play.rules import WIN, Rules, settled_moves

if TYPE_CHECKING:
    from oneply.model.model import Model

_CERTAIN = 1e6  # A preference that no temperature overturns.


class NetworkOptions(Settings, frozen=True):
    rules: Rules = "full"
    temperature: Annotated[float, Meta(ge=0, le=1000)] = 0.0
    seed: Annotated[int, Meta(ge=0)] = 0
    step: int | None = None
    weights: Literal["raw", "averaged"] | None = None


class NetworkPlayer(Player):
    def __init__(self, name: str, model: "Model", options: NetworkOptions) -> None:
        self.name, self.model, self.options = name, model, options
        self._rng = np.random.default_rng(options.seed)

    @classmethod
    def load(cls, name: str, source: str, options: NetworkOptions) -> Self:
        from oneply.model.loading import (
            load_model,
        )  # JAX takes seconds to import, which a UCI handshake must not wait for.

        averaged = None if options.weights is None else options.weights == "averaged"
        return cls(name, load_model(source, step=options.step, averaged=averaged), options)

    @property
    def batch_size(self) -> int:
        return 256

    def evaluate(self, boards: Sequence[chess.Board]) -> list[Evaluation]:
        moves = [legal_moves(board) for board in boards]
        score = self._score_successors if self.model.config.target == "state_value" else self._score_moves
        return list(map(self._evaluation, boards, moves, score(boards, moves)))

    def play(self, boards: Sequence[chess.Board]) -> list[chess.Move]:
        return list(map(self.choose, self.evaluate(boards)))

    def choose(self, evaluation: Evaluation) -> chess.Move:
        return choose_move(evaluation, self.options.temperature, self._rng)

    def _score_moves(
        self, boards: Sequence[chess.Board], moves: Sequence[list[chess.Move]]
    ) -> list[tuple[np.ndarray, np.ndarray | None]]:
        predictions = self.model.predict(encode_boards(boards), list(map(encode_moves, moves)))
        if self.model.config.target == "behavioral_cloning":
            return [(prediction.policy_logits, None) for prediction in predictions]
        return [(prediction.values, prediction.distributions) for prediction in predictions]

    def _score_successors(
        self, boards: Sequence[chess.Board], moves: Sequence[list[chess.Move]]
    ) -> list[tuple[np.ndarray, np.ndarray | None]]:
        """A state-value model scores the position after each move, which is the opponent's to play."""
        successors = [_after(board, move) for board, legal in zip(boards, moves, strict=True) for move in legal]
        predictions = iter(self.model.predict(encode_snapshots(successors), [np.zeros(1, np.int16)] * len(successors)))
        grouped = [[next(predictions) for _ in legal] for legal in moves]
        return [
            (1 - np.concatenate([p.values for p in group]), np.concatenate([p.distributions for p in group])[:, ::-1])
            for group in grouped
        ]

    def _evaluation(
        self, board: chess.Board, moves: list[chess.Move], scored: tuple[np.ndarray, np.ndarray | None]
    ) -> Evaluation:
        preferences, distributions = scored[0].astype(np.float64), scored[1]
        for index, result in settled_moves(board, moves, self.options.rules).items():
            if result == WIN:
                preferences[index] = _CERTAIN
            elif distributions is not None:  # A policy has no scale on which to place a draw.
                preferences[index] = result
        if distributions is None:
            return Evaluation(moves, preferences)
        share = self.model.config.mate_share
        return Evaluation(moves, preferences, value_to_probability(preferences, share), distributions, share)

    def describe(self) -> dict[str, object]:
        step = {
            "step": self.model.provenance.get("step"),
            "weights": "averaged" if self.model.provenance.get("averaged") else "raw",
        }
        model = {"weights_sha256": self.model.sha256, "model": msgspec.to_builtins(self.model.config)}
        return {"name": self.name} | msgspec.to_builtins(self.options) | step | model


def _after(board: chess.Board, move: chess.Move) -> Snapshot:
    board.push(move)
    successor = snapshot(board)
    board.pop()
    return successor
