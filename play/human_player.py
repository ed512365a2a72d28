"""A rated model as an opponent. It predicts what people play, and the shipped value model steadies its hand."""

import dataclasses
import functools
from collections.abc import Sequence

import chess

from oneply.board.context import Situation
from oneply.model.scorer import Scorer
from oneply.play.drawing import drawing_at, drawn_logits
from oneply.play.network_player import NetworkOptions, NetworkPlayer
from oneply.play.player import AnyBoards, Evaluation, as_boards


class HumanPlayer(NetworkPlayer):
    """`evaluate` gives the plain prediction. Unless a temperature is set, moves are drawn as `drawing` says."""

    def __init__(self, name: str, model: Scorer, options: NetworkOptions) -> None:
        super().__init__(name, model, options)
        self.drawing = drawing_at(self.rating) if options.temperature is None else None

    @property
    def rating(self) -> int:
        assert self.options.elo
        return self.options.elo

    def play(self, boards: AnyBoards) -> list[chess.Move]:
        boards = as_boards(boards)
        if not self.drawing:
            return super().play(boards)
        return list(map(self.choose, self.consider(boards, [None] * len(boards)), boards))

    def consider(self, boards: Sequence[chess.Board], situations: Sequence[Situation | None]) -> list[Evaluation]:
        """Evaluations to choose from: they also have win probabilities, and their preferences follow the drawing."""
        valued = valuer().evaluate_in(boards, [None] * len(boards), distributions=False)
        return list(map(self._considered, self.evaluate_in(boards, situations), valued))

    def _considered(self, predicted: Evaluation, valued: Evaluation) -> Evaluation:
        logits = predicted.preferences
        if self.drawing:
            logits = drawn_logits(logits, valued.preferences, self.drawing)
        return dataclasses.replace(predicted, preferences=logits, win_probabilities=valued.win_probabilities)

    def describe(self) -> dict[str, object]:
        return super().describe() | {"drawing": self.drawing._asdict() if self.drawing else None}


@functools.cache
def valuer() -> NetworkPlayer:
    from oneply.model.loading import load_model  # JAX takes seconds to import, which a UCI handshake cannot wait for.

    return NetworkPlayer("default", load_model("default"), NetworkOptions())
