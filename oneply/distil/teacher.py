"""Labelling lessons on every core, with a deep search for the moves that the student would play."""

import concurrent.futures
import dataclasses
import itertools
import queue
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence

import chess
import numpy as np

from oneply.board.tokens import ACTION_IDS, ACTION_MOVES, decode_fen, encode_boards, encode_moves, identity_hashes
from oneply.board.values import MAX_CENTIPAWNS, win_probability
from oneply.data_gen.labeller import BATCH, Advice, Labeller, engine_name
from oneply.datasets.positions import Positions
from oneply.distil.lessons import Kind, Lesson, favourites
from oneply.engines.stockfish import Search
from oneply.play.player import Player

_AT_ONCE = 32  # Lessons that a worker takes.
_SEARCHED, _SEARCHED_BESIDE_SOLUTION = 5, 3  # Of the student's favourites.
_TAUGHT_MOVES, _TEACHERS_MOVES = 16, 4  # A training step is a quarter cheaper than with every move.
_NEAR_MISSES_APART = 3
_BLUNDER = 0.1  # Of win probability.
_SOLUTION_LEAD = 200  # Centipawns. Lichess accepts a puzzle only if its solution is far ahead of every other move.

Labels = tuple[Positions, list[int]]  # With each position's place among the lessons, as the engine may fail on some.


class Teacher:
    def __init__(self, search: Search, stockfish: str | None, syzygy: str | None, workers: int) -> None:
        self.engine, self.workers = engine_name(stockfish), workers
        self._idle = queue.SimpleQueue[Labeller]()
        for _ in range(workers):
            self._idle.put(Labeller(stockfish, search, self.engine, syzygy=syzygy))
        self._pool = concurrent.futures.ThreadPoolExecutor(workers)

    def teach(
        self, student: Player, lessons: Iterable[Lesson], excluded: np.ndarray
    ) -> tuple[Positions, Counter[Kind]]:
        """Labels `lessons` and what follows from them, except the positions whose hashes are `excluded`.

        `excluded` must be sorted. The student looks at the next lessons while the engines search.
        """
        parts, counts, seen = [], Counter[Kind](), set[int]()
        coming, following = iter(lessons), list[Lesson]()
        running = deque[tuple[list[Lesson], concurrent.futures.Future[Labels]]]()
        while (taken := [*following, *itertools.islice(coming, max(_AT_ONCE - len(following), 0))]) or running:
            following = []
            if fresh := _new(taken, excluded, seen):
                fresh = _with_favourites(student, fresh)
                running.append((fresh, self._pool.submit(self._label_batch, fresh)))
            if len(running) > self.workers or not taken:
                batch, future = running.popleft()
                labelled, kept = future.result()
                taught = [batch[index] for index in kept]
                parts.append(_moves_to_teach(labelled, taught, np.random.default_rng(len(seen))))
                counts.update(lesson.kind for lesson in taught)
                following = [
                    each
                    for row, lesson in enumerate(taught)
                    for each in _follow_ups(lesson, labelled.between(row, row + 1), row)
                    if any(each.board.legal_moves) and not each.board.is_insufficient_material()
                ]
        return Positions.concatenate(parts), counts

    def label(self, lessons: Sequence[Lesson]) -> Labels:
        """Every move of each lesson, and nothing that follows."""
        size = min(BATCH, len(lessons) // self.workers + 1)
        starts = range(0, len(lessons), size)
        results = list(self._pool.map(self._label_batch, (lessons[start : start + size] for start in starts)))
        kept = [start + index for start, (_, indices) in zip(starts, results, strict=True) for index in indices]
        return Positions.concatenate([part for part, _ in results]), kept

    def _label_batch(self, lessons: Sequence[Lesson]) -> Labels:
        boards = encode_boards(lesson.board for lesson in lessons)
        fens = list(map(decode_fen, boards))
        advice = {fen: Advice(_shortlist(lesson)) for fen, lesson in zip(fens, lessons, strict=True) if lesson.liked}
        labeller = self._idle.get()
        try:
            labelled, failed = labeller.label(boards, advice=advice)
        finally:
            self._idle.put(labeller)
        kept = [index for index, fen in enumerate(fens) if fen not in failed]
        for row, lesson in enumerate(lessons[index] for index in kept):
            if lesson.kind == "puzzles" and lesson.played:
                moves = labelled.moves_of(row)
                correct = _put_ahead if lesson.is_solution else _put_behind
                correct(labelled.scores[moves], labelled.actions[moves] == ACTION_IDS[lesson.played.uci()])
        return labelled, kept

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        while not self._idle.empty():
            self._idle.get().close()


def _new(lessons: Sequence[Lesson], excluded: np.ndarray, seen: set[int]) -> list[Lesson]:
    hashes = identity_hashes(encode_boards(lesson.board for lesson in lessons))
    fresh, are_excluded = {}, excluded.searchsorted(hashes) < excluded.searchsorted(hashes, "right")
    for lesson, key, is_excluded in zip(lessons, hashes.tolist(), are_excluded, strict=True):
        if not is_excluded and key not in seen:
            fresh[key] = lesson
    seen.update(fresh)
    return list(fresh.values())


def _with_favourites(student: Player, lessons: Sequence[Lesson]) -> list[Lesson]:
    seen = iter(student.evaluate([each.board for each in lessons if not each.liked]))
    return [each if each.liked else dataclasses.replace(each, liked=favourites(next(seen))) for each in lessons]


def _shortlist(lesson: Lesson) -> list[str]:
    count = _SEARCHED_BESIDE_SOLUTION if lesson.is_solution else _SEARCHED
    return [move.uci() for move in (*lesson.liked[:count], lesson.played) if move]


def _moves_to_teach(labelled: Positions, lessons: Sequence[Lesson], rng: np.random.Generator) -> Positions:
    """The student's favourites, the move played, the teacher's best, and others at random."""
    is_taught = np.zeros(len(labelled.actions), bool)
    for row, lesson in enumerate(lessons):
        moves = labelled.moves_of(row)
        named = encode_moves(move for move in (*lesson.liked, lesson.played) if move)
        priority = rng.random(labelled.counts[row]) + (labelled.actions[moves, None] == named).any(axis=1)
        priority[np.argsort(-labelled.scores[moves])[:_TEACHERS_MOVES]] += 1
        is_taught[moves][np.argsort(-priority)[:_TAUGHT_MOVES]] = True
    counts = labelled.counts.clip(max=_TAUGHT_MOVES)
    return Positions(labelled.boards, counts, labelled.actions[is_taught], labelled.scores[is_taught])


def _put_ahead(scores: np.ndarray, is_solution: np.ndarray) -> None:
    """Where the search was too shallow to see why a puzzle's solution wins."""
    if abs(rival := int(scores.max(where=~is_solution, initial=-MAX_CENTIPAWNS))) < MAX_CENTIPAWNS:
        scores[is_solution] = np.maximum(scores[is_solution], min(rival + _SOLUTION_LEAD, MAX_CENTIPAWNS))


def _put_behind(scores: np.ndarray, is_mistake: np.ndarray) -> None:
    """The same for the move that allows it."""
    if abs(best := int(scores.max(where=~is_mistake, initial=-MAX_CENTIPAWNS))) < MAX_CENTIPAWNS:
        scores[is_mistake] = np.minimum(scores[is_mistake], max(best - _SOLUTION_LEAD, -MAX_CENTIPAWNS))


def _follow_ups(lesson: Lesson, labels: Positions, number: int) -> Iterator[Lesson]:
    def after(move: chess.Move) -> chess.Board:
        board = lesson.board.copy(stack=False)
        board.push(move)
        return board

    chances, best = win_probability(labels.scores), ACTION_MOVES[labels.actions[labels.scores.argmax()]]
    chosen = lesson.liked[0]
    if lesson.plies_to_follow:
        if labels.scores.max():  # A drawn ending has no progress to show.
            yield Lesson(lesson.kind, after(best), plies_to_follow=lesson.plies_to_follow - 1)
    elif lesson.punishment:
        if (
            number % _NEAR_MISSES_APART == 0
            and best != lesson.played
            and (board := after(best)).is_legal(lesson.punishment)
        ):
            yield Lesson("near misses", board, lesson.punishment)
    elif (
        lesson.kind in ("games", "own games")
        and chances.max() - chances[labels.actions == ACTION_IDS[chosen.uci()]][0] > _BLUNDER
    ):
        yield Lesson("refutations", after(chosen))
