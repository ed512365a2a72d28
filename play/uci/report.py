"""The `info` lines that say what the engine thinks of a position."""

import time
from collections.abc import Iterator

import chess
import numpy as np

from oneply.board.values import to_scores
from oneply.play.player import Evaluation
from oneply.play.tree import Tree
from oneply.play.uci.options import Options

_SUREST = 0.9999  # Keeps a score in centipawns finite.


class Report:
    """For one `go`. Its clock starts when it is made."""

    def __init__(self, board: chess.Board, options: Options) -> None:
        self._board, self._options, self._started = board, options, time.monotonic()

    def variations(self, evaluation: Evaluation, tree: Tree | None, chosen: int | None = None) -> Iterator[str]:
        """A line for each of the `MultiPV` best moves. The move with the index `chosen` comes first."""
        nodes, seconds = tree.simulations if tree else len(evaluation.moves), time.monotonic() - self._started
        effort = f"nodes {nodes} nps {round(nodes / max(seconds, 0.001))} time {round(1000 * seconds)}"
        for rank, index in enumerate(_order(evaluation, chosen)[: int(self._options["MultiPV"])], 1):
            line = tree.line(index) if tree else [evaluation.moves[index]]
            mate = (tree and tree.mate_in(index)) or _mates(self._board, line[0])
            depth = f"depth {len(line)} seldepth {tree.depth if tree else 1}"
            score = _score(mate, _chance(evaluation, index), self._options.is_on("UCI_ShowWDL"))
            yield f"info {depth} multipv {rank} {score} {effort} pv {' '.join(each.uci() for each in line)}"

    def move_stats(self, evaluation: Evaluation, chosen: int) -> Iterator[str]:
        """With `VerboseMoveStats`, a line for every move."""
        odds = evaluation.move_probabilities
        for index in _order(evaluation, chosen) if self._options.is_on("VerboseMoveStats") else []:
            verdict = f"wins {_chance(evaluation, index):.1%}" if odds is None else f"is played {odds[index]:.1%}"
            yield f"info string {evaluation.moves[index].uci()} {verdict}"


def _order(evaluation: Evaluation, chosen: int | None) -> list[int]:
    allowed = [index for index in evaluation.ranking() if np.isfinite(evaluation.preferences[index])]
    return sorted(allowed, key=lambda index: index != chosen)


def _chance(evaluation: Evaluation, index: int) -> float:
    return 0.5 if evaluation.win_probabilities is None else evaluation.win_probabilities[index]


def _mates(board: chess.Board, move: chess.Move) -> int:
    board.push(move)
    mates = board.is_checkmate()
    board.pop()
    return int(mates)


def _score(mate: int, chance: float, with_wdl: bool) -> str:
    score = f"mate {mate}" if mate else f"cp {to_scores(np.clip([chance], 1 - _SUREST, _SUREST))[0]}"
    wins = round(1000 * chance)
    return f"score {score}" + (f" wdl {wins} 0 {1000 - wins}" if with_wdl else "")
