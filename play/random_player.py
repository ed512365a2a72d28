"""The baseline."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from oneply.core.settings import Settings
from oneply.play.player import AnyBoards, Evaluation, Player, as_boards, chance_for, legal_moves


class RandomOptions(Settings, frozen=True):
    seed: Annotated[int, Meta(ge=0)] = 0


class RandomPlayer(Player):
    def __init__(self, name: str, options: RandomOptions) -> None:
        self.name, self._options, self._rng = name, options, np.random.default_rng(options.seed)

    def evaluate(self, boards: AnyBoards) -> list[Evaluation]:
        boards = as_boards(boards)
        return [
            Evaluation(moves, chance_for(board, self._options.seed, self._rng).random(len(moves)))
            for board, moves in zip(boards, map(legal_moves, boards), strict=True)
        ]

    def describe(self) -> dict[str, object]:
        return {"name": self.name, "seed": self._options.seed}
