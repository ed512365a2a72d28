"""Labelling lessons on every core, with a deep search for the moves that the student would play."""

import concurrent.futures
import dataclasses
import queue
from collections import Counter
from collections.abc import Iterator, Sequence

import chess
import numpy as np

from oneply.board.tokens import ACTION_IDS, ACTION_MOVES, decode_fen, encode_boards, identity_hashes
from oneply.board.values import MAX_CENTIPAWNS, win_probability
from oneply.data_gen.labeller import BATCH, Advice, Labeller, engine_name
from oneply.datasets.positions import Positions
from oneply.distil.lessons import Kind, Lesson
from oneply.engines.stockfish import Search
from oneply.play.player import Player

_STUDENT_MOVES = 5  # They add little to the search's time, and expose the blunders that the student is near to making.
_BLUNDER = 0.1  # Of win probability.
_SOLUTION_LEAD = 200  # Centipawns. Lichess accepts a puzzle only if its solution is far ahead of every other move.


class Teacher:
    def __init__(self, search: Search, stockfish: str | None, syzygy: str | None, workers: int) -> None:
        self.engine, self.workers = engine_name(stockfish), workers
        self._idle = queue.SimpleQueue[Labeller]()
        for _ in range(workers):
            self._idle.put(Labeller(stockfish, search, self.engine, syzygy=syzygy))
        self._pool = concurrent.futures.ThreadPoolExecutor(workers)

    def teach(
        self, student: Player, lessons: Sequence[Lesson], excluded: np.ndarray
    ) -> tuple[Positions, Counter[Kind]]:
        """Labels `lessons` and what follows from them, except the positions whose hashes are `excluded`."""
        parts, counts, seen = [], Counter[Kind](), set[int]()
        while lessons := _new(lessons, excluded, seen):
            liked = [
                [each.moves[i] for i in each.ranking()[:_STUDENT_MOVES]]
                for each in student.evaluate([each.board for each in lessons])
            ]
            labelled, kept = self.label(lessons, liked)
            parts.append(labelled)
            counts.update(lessons[index].kind for index in kept)
            lessons = [
                following
                for row, index in enumerate(kept)
                for following in _follow_ups(lessons[index], liked[index][0], labelled.between(row, row + 1))
                if any(following.board.legal_moves) and not following.board.is_insufficient_material()
            ]
        return Positions.concatenate(parts), counts

    def label(self, lessons: Sequence[Lesson], liked: Sequence[Sequence[chess.Move]]) -> tuple[Positions, list[int]]:
        """Also gives each labelled position's place in `lessons`, as the engine may fail on some."""
        boards = encode_boards(lesson.board for lesson in lessons)
        fens = list(map(decode_fen, boards))
        advice = {
            fen: Advice([move.uci() for move in (*moves, lesson.played) if move])
            for fen, lesson, moves in zip(fens, lessons, liked, strict=True)
        }

        def label_batch(start: int) -> tuple[Positions, list[str]]:
            labeller = self._idle.get()
            try:
                return labeller.label(boards[start : start + size], advice=advice)
            finally:
                self._idle.put(labeller)

        size = min(BATCH, len(boards) // self.workers + 1)
        results = list(self._pool.map(label_batch, range(0, len(boards), size)))
        failed = {fen for _, each in results for fen in each}
        kept = [index for index, fen in enumerate(fens) if fen not in failed]
        labelled = Positions.concatenate([part for part, _ in results])
        for row, lesson in enumerate(lessons[index] for index in kept):
            if lesson.is_solution and lesson.played:
                moves = labelled.moves_of(row)
                _put_ahead(labelled.scores[moves], labelled.actions[moves] == ACTION_IDS[lesson.played.uci()])
        return labelled, kept

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        while not self._idle.empty():
            self._idle.get().close()


def _new(lessons: Sequence[Lesson], excluded: np.ndarray, seen: set[int]) -> list[Lesson]:
    hashes = identity_hashes(encode_boards(lesson.board for lesson in lessons))
    fresh = {}
    for lesson, key, is_excluded in zip(lessons, hashes.tolist(), np.isin(hashes, excluded), strict=True):
        if not is_excluded and key not in seen:
            fresh[key] = lesson
    seen.update(fresh)
    return list(fresh.values())


def _put_ahead(scores: np.ndarray, is_solution: np.ndarray) -> None:
    """Where the search was too shallow to see why a puzzle's solution wins."""
    if abs(rival := int(scores.max(where=~is_solution, initial=-MAX_CENTIPAWNS))) < MAX_CENTIPAWNS:
        scores[is_solution] = np.maximum(scores[is_solution], min(rival + _SOLUTION_LEAD, MAX_CENTIPAWNS))


def _follow_ups(lesson: Lesson, chosen: chess.Move, labels: Positions) -> Iterator[Lesson]:
    def after(move: chess.Move) -> chess.Board:
        board = lesson.board.copy(stack=False)
        board.push(move)
        return board

    chances, best = win_probability(labels.scores), ACTION_MOVES[labels.actions[labels.scores.argmax()]]
    if lesson.plies_to_follow:
        if labels.scores.max():  # A drawn ending has no progress to show.
            yield dataclasses.replace(lesson, board=after(best), plies_to_follow=lesson.plies_to_follow - 1)
    elif lesson.punishment:
        if best != lesson.played and (board := after(best)).is_legal(lesson.punishment):
            yield Lesson("near misses", board, lesson.punishment)
    elif (
        lesson.kind in ("games", "own games")
        and chances.max() - chances[labels.actions == ACTION_IDS[chosen.uci()]][0] > _BLUNDER
    ):
        yield Lesson("refutations", after(chosen))
