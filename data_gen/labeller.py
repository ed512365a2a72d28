"""Scores for every legal move, from a long-lived Stockfish that is restarted when it fails."""

import contextlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

import chess
import numpy as np

from oneply.board.endgames import exact_scores
from oneply.board.rules import with_ending_scores
from oneply.board.syzygy import Tablebase
from oneply.board.tokens import ACTION_MOVES, ACTIONS, Boards, decode_fen, encode_moves
from oneply.core.cores import cpu_seconds
from oneply.core.errors import OneplyError
from oneply.data_gen.job import expected_seconds
from oneply.datasets.positions import Positions
from oneply.engines.engine import Engine, EngineError
from oneply.engines.stockfish import Search, find_stockfish, score_moves

ATTEMPTS = 3
_SHALLOW = Search(depth=1)
BATCH = 64  # Positions between resets of the engine, which cost as much as several fast labels.


# By FEN, the best moves' scores. The other moves then get depth 1, and no higher score.
Known = Mapping[str, Mapping[str, int]]


class _Unlabelled(NamedTuple):
    fen: str
    board: chess.Board
    actions: np.ndarray  # The legal moves, in order.

    @classmethod
    def of(cls, fen: str) -> "_Unlabelled":
        board = chess.Board(fen)
        return cls(fen, board, np.sort(encode_moves(board.legal_moves)))


def engine_name(stockfish: str | None) -> str:
    with Engine([find_stockfish(stockfish)]) as engine:
        return engine.name


class Labeller(Protocol):
    def label(
        self,
        boards: Boards,
        between_batches: Callable[[], None] = lambda: None,
        known: Known | None = None,
    ) -> tuple[Positions, list[str]]:
        """The labelled positions, and the FENs of those on which an engine kept failing."""

    def close(self) -> None: ...


def timed_labels(labeller: Labeller, boards: Boards) -> tuple[float, Positions]:
    """The labels, and their CPU seconds without those of starting. An engine's time is known once it is closed."""
    spent = []
    for some in (boards[:1], boards):
        started = cpu_seconds()
        with contextlib.closing(labeller):
            labels, _ = labeller.label(some)
        spent.append(cpu_seconds() - started)
    return max(spent[1] - spent[0], 1e-3) * len(boards) / max(len(boards) - 1, 1), labels


def with_known(moves: Sequence[str], scores: Sequence[int], known: Mapping[str, int]) -> list[int]:
    cap = min(known.values())
    return [known.get(move, min(score, cap)) for move, score in zip(moves, scores, strict=True)]


class StockfishLabeller(Labeller):
    def __init__(
        self,
        stockfish: str | None,
        search: Search,
        expected_name: str,
        timeout: float | None = None,
        syzygy: str | None = None,
    ) -> None:
        self._stockfish, self._search, self._expected_name = stockfish, search, expected_name
        self._timeout = timeout or max(60, 500 * expected_seconds(search))
        self._engine: Engine | None = None
        self._syzygy = syzygy
        self._tablebase: Tablebase | None = None

    def label(
        self,
        boards: Boards,
        between_batches: Callable[[], None] = lambda: None,
        known: Known | None = None,
    ) -> tuple[Positions, list[str]]:
        parts, failed = [], []
        for start in range(0, len(boards), BATCH):
            between_batches()
            labelled, fens = self._label_batch(boards[start : start + BATCH], known or {})
            parts.append(labelled)
            failed += fens
        return Positions.concatenate(parts), failed

    def _label_batch(self, boards: Boards, known: Known) -> tuple[Positions, list[str]]:
        """Scores depend on what the engine searched before. So a batch starts from a reset, and starts over after a
        failure, and its scores are those that an undisturbed run gives.
        """
        fens = [decode_fen(board) for board in boards]
        to_label = list(map(_Unlabelled.of, fens))
        failures: Counter[int] = Counter()
        while True:
            kept = [index for index in range(len(fens)) if failures[index] < ATTEMPTS]
            scores = self._score([to_label[index] for index in kept], known)
            if len(scores) == len(kept):
                break
            failures[culprit := kept[len(scores)]] += 1
            if failures[culprit] == ATTEMPTS:
                self.check_engine()  # Or else the position would be blamed for a broken engine.
        labelled = Positions(
            boards[kept],
            np.array(list(map(len, scores)), np.uint8),
            np.concatenate([np.empty(0, np.int16), *(to_label[index].actions for index in kept)]),
            np.array([score for row in scores for score in row], np.int16),
        )
        return labelled, [fens[index] for index, count in failures.items() if count >= ATTEMPTS]

    def check_engine(self) -> None:
        """Starts the engine if need be, and raises if it cannot label even the starting position."""
        if not self._score([_Unlabelled.of(chess.STARTING_FEN)], {}):
            raise OneplyError(f"{self._expected_name} fails on every position. Repair it, and repeat the command.")

    def _score(self, positions: Sequence[_Unlabelled], known: Known) -> list[list[int]]:
        """Stops short at the first position on which the engine fails."""
        scores = []
        try:
            engine = self._started()
            engine.new_game()
            for fen, board, actions in positions:
                moves = [ACTION_MOVES[action] for action in actions.tolist()]
                names = [ACTIONS[action] for action in actions.tolist()]
                found = self._from_tables(board, moves) or self._searched(engine, fen, names, known.get(fen))
                scores.append(with_ending_scores(board, moves, found))
        except EngineError:
            self.close()
        return scores

    def _searched(self, engine: Engine, fen: str, moves: Sequence[str], known: Mapping[str, int] | None) -> list[int]:
        scores = score_moves(engine, f"fen {fen}", moves, _SHALLOW if known else self._search, self._timeout)
        return with_known(moves, scores, known) if known else scores

    def _from_tables(self, board: chess.Board, moves: list[chess.Move]) -> list[int] | None:
        """A shallow search sees no mate against a bare king, and so cannot tell progress from dithering."""
        if self._syzygy and not self._tablebase:
            self._tablebase = Tablebase(self._syzygy)
        pieces = board.occupied.bit_count()
        if pieces > (self._tablebase.most_pieces if self._tablebase else 3 if self._search.depth else 0):
            return None
        return exact_scores(board, moves) or (self._tablebase.scores(board, moves) if self._tablebase else None)

    def _started(self) -> Engine:
        if self._engine is None:
            self._engine = Engine([find_stockfish(self._stockfish)])
        if self._engine.name != self._expected_name:
            raise OneplyError(
                f"A worker has {self._engine.name}, but this job labels with {self._expected_name}, and scores of two "
                "versions must not be mixed. Give every worker the same Stockfish."
            )
        return self._engine

    def close(self) -> None:
        if self._engine:
            self._engine.close()
        if self._tablebase:
            self._tablebase.close()
        self._engine = self._tablebase = None
