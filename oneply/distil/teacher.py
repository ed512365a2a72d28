"""Labelling samples, with a deep search for the moves that the student would play."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import chess
import numpy as np

from oneply.board.rules import with_ending_scores
from oneply.board.syzygy import Tablebase
from oneply.board.tokens import ACTION_IDS, ACTION_MOVES, decode_fen, encode_boards, identity_hashes
from oneply.board.values import MAX_CENTIPAWNS, win_probability
from oneply.core import defaults
from oneply.core.errors import OneplyError, unknown
from oneply.data_gen.job import LABEL_PRESETS, LabelPreset
from oneply.data_gen.job import Teacher as TeacherRecord
from oneply.data_gen.labeller import BATCH, Advice, Labeller, engine_name
from oneply.data_gen.teacher import describe_teacher, labeller_for, teacher_name, uses_accelerator
from oneply.datasets.exclusions import Exclusions
from oneply.datasets.positions import Positions
from oneply.distil.samples import Kind, Sample, favourites
from oneply.engines.builds import warn_of_slow_build
from oneply.engines.stockfish import Search
from oneply.play.player import Player
from oneply.storage.places import Location

_REMEMBERED_BATCHES = 64  # A position is labelled once in so many. For ever, a small input would leave only endgames.
_SEARCHED, _SEARCHED_BESIDE_SOLUTION = 5, 3  # Of the student's favourites.
_NEAR_MISSES_APART = 3
_STRAYS_APART = 2  # In an ending the student makes one move in so many, to reach the positions that it will meet.
_BLUNDER = 0.1  # Of win probability.
_SOLUTION_LEAD = 200  # Centipawns. Lichess accepts a puzzle only if its solution is far ahead of every other move.


@dataclasses.dataclass(frozen=True)
class TeacherSettings:
    source: Search | TeacherRecord
    engine: str  # Its name.
    stockfish: str | None = None
    syzygy: str | None = None
    tables: Sequence[str] = ()  # The endings in `syzygy`.
    preset: LabelPreset | None = None  # That `source` came from.

    @property
    def uses_accelerator(self) -> bool:
        return not isinstance(self.source, Search) and uses_accelerator(self.source)


def choose_teacher(
    labels: LabelPreset | None, spec: Location | None, stockfish: str | None, syzygy: Location | None, seconds: float
) -> TeacherSettings:
    """`seconds` is about how much CPU time it will get."""
    if labels and spec:
        raise OneplyError("--teacher takes the place of --labels. Give one of them.")
    if labels and labels not in LABEL_PRESETS:
        raise unknown("label preset", labels, LABEL_PRESETS)
    folder, tables = (str(syzygy), Tablebase(str(syzygy)).endings) if syzygy else (None, [])
    if spec:
        record = describe_teacher(str(spec))
        return TeacherSettings(record, teacher_name(record), None, folder, tables)
    warn_of_slow_build(stockfish, seconds)
    preset = labels or defaults.DISTIL_LABELS
    return TeacherSettings(LABEL_PRESETS[preset], engine_name(stockfish), stockfish, folder, tables, preset)


class LabelledSamples(NamedTuple):
    positions: Positions
    samples: list[Sample]  # One for each position. The engine may have failed on others.


class Teacher:
    def __init__(self, settings: TeacherSettings, labeller: Labeller | None = None) -> None:
        self._labeller = labeller or labeller_for(settings.source, settings.stockfish, settings.engine, settings.syzygy)

    def teach(
        self, student: Player | None, samples: Iterator[Sample], exclusions: Exclusions
    ) -> Iterator[tuple[Positions, Counter[Kind]]]:
        """Labels `samples` and what follows from them, a batch at a time.

        Without a student, Stockfish chooses the moves for its deep search.
        """
        seen, following = set[int](), list[Sample]()
        for number in itertools.count():
            taken = [*following, *itertools.islice(samples, BATCH - len(following))]
            if not taken:
                return
            if number % _REMEMBERED_BATCHES == 0:
                seen.clear()
            fresh = _unseen(taken, exclusions, seen)
            positions, labelled = self.label(_with_favourites(student, fresh) if student else fresh)
            following = [
                each
                for row, sample in enumerate(labelled)
                for each in _follow_ups(sample, positions.between(row, row + 1), row)
                if any(each.board.legal_moves) and not each.board.is_insufficient_material()
            ]
            yield positions, Counter(sample.kind for sample in labelled)

    def label(self, samples: Sequence[Sample]) -> LabelledSamples:
        """Every move of each sample, and nothing that follows."""
        boards = encode_boards(sample.board for sample in samples)
        with_fens = list(zip(samples, map(decode_fen, boards), strict=True))
        advice = {fen: Advice(_shortlist(sample)) for sample, fen in with_fens if sample.liked}
        positions, failed = self._labeller.label(boards, advice=advice)
        labelled = [sample for sample, fen in with_fens if fen not in failed]
        for row, sample in enumerate(labelled):
            if sample.kind == "puzzles" and sample.played:
                actions, scores = (column[positions.moves_of(row)] for column in (positions.actions, positions.scores))
                correct = _put_ahead if sample.is_solution else _put_behind
                correct(scores, actions == ACTION_IDS[sample.played.uci()])
                moves = [ACTION_MOVES[action] for action in actions]
                scores[:] = with_ending_scores(sample.board.copy(stack=False), moves, scores.tolist())
        return LabelledSamples(positions, labelled)

    def close(self) -> None:
        self._labeller.close()


def _unseen(samples: Sequence[Sample], exclusions: Exclusions, seen: set[int]) -> list[Sample]:
    boards = encode_boards(sample.board for sample in samples)
    fresh = []
    for sample, key, is_excluded in zip(
        samples, identity_hashes(boards).tolist(), exclusions.holds(boards), strict=True
    ):
        if not is_excluded and key not in seen:
            fresh.append(sample)
            seen.add(key)
    return fresh


def _with_favourites(student: Player, samples: Sequence[Sample]) -> list[Sample]:
    seen = iter(student.evaluate([each.board for each in samples if not each.liked]))
    return [each if each.liked else dataclasses.replace(each, liked=favourites(next(seen))) for each in samples]


def _shortlist(sample: Sample) -> list[str]:
    count = _SEARCHED_BESIDE_SOLUTION if sample.is_solution else _SEARCHED
    return [move.uci() for move in (*sample.liked[:count], sample.played) if move]


def _put_ahead(scores: np.ndarray, is_solution: np.ndarray) -> None:
    """Where the search was too shallow to see why a puzzle's solution wins."""
    if abs(rival := int(scores.max(where=~is_solution, initial=-MAX_CENTIPAWNS))) < MAX_CENTIPAWNS:
        scores[is_solution] = np.maximum(scores[is_solution], min(rival + _SOLUTION_LEAD, MAX_CENTIPAWNS))


def _put_behind(scores: np.ndarray, is_mistake: np.ndarray) -> None:
    """The same for the move that allows it."""
    if abs(best := int(scores.max(where=~is_mistake, initial=-MAX_CENTIPAWNS))) < MAX_CENTIPAWNS:
        scores[is_mistake] = np.minimum(scores[is_mistake], max(best - _SOLUTION_LEAD, -MAX_CENTIPAWNS))


def _follow_ups(sample: Sample, labels: Positions, number: int) -> Iterator[Sample]:
    def after(move: chess.Move) -> chess.Board:
        board = sample.board.copy(stack=False)
        board.push(move)
        return board

    def score_of(move: chess.Move) -> np.ndarray:
        return labels.scores[labels.actions == ACTION_IDS[move.uci()]]

    best = ACTION_MOVES[labels.actions[labels.scores.argmax()]]
    if sample.kind == "endgames":
        # To the very end, since random starts are seldom near the mate. A drawn ending has no progress to show.
        if score_of(best) and not sample.board.is_fifty_moves():
            chosen = sample.liked[0] if sample.liked and sample.board.fullmove_number % _STRAYS_APART == 0 else best
            # A move that loses more ground could repeat a position, which would end the line.
            yield Sample("endgames", after(chosen if score_of(chosen) >= score_of(best) - 1 else best))
    elif sample.punishment:
        if (
            number % _NEAR_MISSES_APART == 0
            and best != sample.played
            and (board := after(best)).is_legal(sample.punishment)
        ):
            yield Sample("near misses", board, sample.punishment)
    elif sample.liked and sample.kind in ("games", "own games"):
        chosen = sample.liked[0]
        if win_probability(score_of(best)) - win_probability(score_of(chosen)) > _BLUNDER:
            yield Sample("refutations", after(chosen))
