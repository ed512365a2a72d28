"""What "mate, or else take the biggest piece" scores on labelled data: python -m dev.greedy_accuracy DATA"""

import sys
from collections.abc import Sequence

import chess
import numpy as np

import oneply


def worth(board: chess.Board, move: chess.Move) -> int:
    (after := board.copy(stack=False)).push(move)
    return 100 if after.is_checkmate() else (0, 1, 3, 3, 5, 9)[board.piece_type_at(move.to_square) or 0]


class Greedy(oneply.Player):
    name, rng = "greedy", np.random.default_rng(0)

    def evaluate(self, boards: Sequence[chess.Board]) -> list[oneply.Evaluation]:
        return list(map(self._evaluation, boards))

    def _evaluation(self, board: chess.Board) -> oneply.Evaluation:
        moves = list(board.legal_moves)
        return oneply.Evaluation(moves, np.array([worth(board, move) + self.rng.random() for move in moves]))

    def describe(self) -> dict[str, object]:
        return {"name": self.name}


if __name__ == "__main__":
    print(oneply.measure_player(Greedy(), sys.argv[1]))
