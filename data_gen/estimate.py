"""What a job would cost, from the CPU time that a sample of its input takes. Nothing is written."""

import contextlib
import dataclasses
import io
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

import numpy as np

from oneply.board.pgn import UnusableGameError
from oneply.board.tokens import ALPHABET, SQUARES, Boards
from oneply.core.cores import cpu_seconds
from oneply.core.errors import OneplyError, log
from oneply.data_gen.cost import BYTES_A_POSITION, job_cost, typical_seconds
from oneply.data_gen.definition import define_job, with_chosen_positions
from oneply.data_gen.extract import positions_to_label
from oneply.data_gen.job import LABEL_PRESETS, MEAN_MOVES, Job, LabelPreset, Source, Teacher, expected_seconds
from oneply.data_gen.labeller import engine_name, timed_labels
from oneply.data_gen.runners.runner import Runner
from oneply.data_gen.selection.mix import by_origin, quotas
from oneply.data_gen.selection.own_games import PLIES_A_POSITION
from oneply.data_gen.sources import files_of, open_bag
from oneply.data_gen.teacher import labeller_for, teacher_name
from oneply.datasets.entries import InputFile, files_holding
from oneply.datasets.filters import Filters, accepted_entries
from oneply.datasets.label_rows import LABEL_TABLE, label_rows_of
from oneply.datasets.labels import BadRows, parse_labels
from oneply.datasets.positions import Positions
from oneply.datasets.shards import write_shard
from oneply.engines.builds import warn_of_slow_build
from oneply.engines.stockfish import Search
from oneply.storage.archives import is_zip
from oneply.storage.files import open_binary
from oneply.storage.places import Location

_SAMPLE_GAMES, _SAMPLE_RECORDS, _SAMPLE_FILES = 2000, 50_000, 4
_SAMPLE_SECONDS, _TIMED_GAMES = 4, 50
_PASSES = 3  # Positions are sorted and written as they are extracted, merged and packed.
_SOLVED_PIECES = 3  # Such endings are solved once in a whole job, which a sample would count many times over.


@dataclasses.dataclass
class _Sample:
    """Entries are games, puzzles or lines, or else action values that come labelled."""

    positions: list[Positions] = dataclasses.field(default_factory=list)
    entries: int = 0
    entries_in_all: float = 0  # Of the files that were sampled.


def estimate_job(
    inputs: Sequence[Location],
    *,
    labels: LabelPreset | None = None,
    depth: int | None = None,
    teacher: Location | None = None,
    student: Location | None = None,
    positions: int | None = None,
    max_games: int | None = None,
    filters: Filters = Filters(),  # noqa: B008
    sharp: bool = False,
    stockfish: str | None = None,
    beam_options: Sequence[str] = (),
) -> dict[str, float]:
    """A large input has more duplicates than its sample, so positions and all that follows from them run high."""
    Runner(beam_options, None)  # Gives the file systems their options.
    job = define_job(inputs, labels, depth, max_games, filters, sharp=sharp, teacher=teacher)
    job = with_chosen_positions(job, positions, student)
    chosen, sample = job.sources[:: -(-len(job.sources) // _SAMPLE_FILES)], _Sample()
    started = cpu_seconds()
    for source in chosen:
        (_sample_labels if job.brings_labels else _sample_entries)(source, job, sample)
    if not sample.entries:
        raise OneplyError("Found no usable games or positions in a sample. Check the input and filters.")
    for _ in range(_PASSES):
        write_shard(io.BytesIO(), [distinct := Positions.concatenate(sample.positions).regrouped()])
    seconds_an_entry = (cpu_seconds() - started) / sample.entries

    every_size, chosen_size = (sum(source.size or 1 for source in sources) for sources in (job.sources, chosen))
    entries = min(sample.entries_in_all * every_size / chosen_size, job.max_games or math.inf)
    an_entry = max(len(distinct), 1) / sample.entries  # Its positions.
    if job.positions:
        from_input = sum(quotas(job)[origin] for origin in by_origin(job.sources))
        entries = min(entries, from_input / an_entry)
    if entries == math.inf:
        raise OneplyError("The server does not say how large the input is. Add --max-games.")
    if job.label_source is None:
        return job_cost(0, entries / MEAN_MOVES, None, MEAN_MOVES * seconds_an_entry, BYTES_A_POSITION)._asdict()

    labelled = entries * an_entry
    if job.positions:
        labelled = job.positions if job.student else min(job.positions, labelled + quotas(job)["endgames"])
    are_evaluations = job.search and distinct.counts.all()
    labelling = LABEL_PRESETS["fast"] if are_evaluations else job.label_source
    seconds, size = _cost_of_a_label(distinct.boards, labelling, stockfish, labelled, _SAMPLE_SECONDS)
    seconds += seconds_an_entry * entries / labelled + _playing_seconds(job)
    return job_cost(entries, labelled, job.label_source, seconds, size)._asdict()


def seconds_a_position(job: Job, stockfish: str | None, seconds_to_spend: float) -> float:
    """The CPU time of playing and labelling, in a job that chooses its positions."""
    assert job.label_source
    _sample_entries(job.sources[0], job, sample := _Sample(), _TIMED_GAMES)
    boards = Positions.concatenate(sample.positions).regrouped().boards
    labelling, _ = _cost_of_a_label(boards, job.label_source, stockfish, 0, min(seconds_to_spend, _SAMPLE_SECONDS))
    return labelling + _playing_seconds(job)


def _playing_seconds(job: Job) -> float:
    """For each position of the dataset. It is modelled."""
    if not (job.student and job.positions):
        return 0
    return quotas(job)["own games"] / job.positions * PLIES_A_POSITION * expected_seconds(job.student)


class _Gauge:
    """Says how many entries a source has, from how far into it a sample reached."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def watching(self, files: Iterable[InputFile]) -> Iterator[InputFile]:
        for file in files:
            self._input = file
            yield file if is_zip(self._source.location) else file._replace(open_file=self._open)

    def _open(self, location: str) -> IO[bytes]:
        self._file = open_binary(location)
        return self._file

    def scaled_up(self, count: int, rows: int, rest: Iterator[object]) -> float:
        """The sample found `count` entries in `rows` rows of a table, and left `rest` unread."""
        if is_zip(self._source.location) or self._input.form.layout in ("json", "polyglot"):
            return count + sum(1 for _ in rest)  # They are small, or cannot be gauged.
        if self._input.parquet:
            return count * self._input.parquet.row_count / max(rows, 1)
        if self._file.closed:
            return count
        size = self._source.size or getattr(getattr(self._file, "raw", None), "size", None)
        return count * size / self._file.tell() if size else math.inf


def _sample_entries(source: Source, job: Job, sample: _Sample, count: int = _SAMPLE_GAMES) -> None:
    gauge, skipped, read, usable = _Gauge(source), Counter[str](), 0, 0
    files = gauge.watching(files_of(source))
    entries = (entry for file in files for entry in accepted_entries(file, job.filters, skipped))
    for entry in itertools.islice(entries, count):
        read += 1
        with contextlib.suppress(UnusableGameError):
            sample.positions.append(found := positions_to_label(entry, job).positions)
            usable += 1
            read += max(int(found.counts.sum()) - 1, 0)  # A table of evaluations has a row for each variation.
    sample.entries += usable
    sample.entries_in_all += gauge.scaled_up(usable, read + skipped.total(), entries)


def _sample_labels(source: Source, _: Job, sample: _Sample) -> None:
    if source.kind == "bag":
        bag = open_bag(source)
        found, in_all = [bag.read(0, min(len(bag), _SAMPLE_RECORDS))] if len(bag) else [], float(len(bag))
    else:
        gauge = _Gauge(source)
        files = gauge.watching(files_holding(source.location, LABEL_TABLE))
        every_row = (row for file in files for row in label_rows_of(file))
        rows = list(itertools.islice(every_row, _SAMPLE_RECORDS))
        found = [each.positions for each in parse_labels(rows, BadRows())]
        labels_a_row = sum(len(each.actions) for each in found) / len(rows)
        in_all = labels_a_row * gauge.scaled_up(len(rows), len(rows), every_row)
    sample.positions += found
    sample.entries += sum(len(each.actions) for each in found)
    sample.entries_in_all += in_all


def _cost_of_a_label(
    boards: Boards, source: Search | Teacher, stockfish: str | None, positions: float, seconds_to_spend: float
) -> tuple[float, float]:
    """Seconds and bytes, for one position."""
    if isinstance(source, Search):
        try:
            engine = engine_name(stockfish)
        except OneplyError:
            log.warning("There is no Stockfish here to time, so the cost is a typical one.")
            return typical_seconds(source), BYTES_A_POSITION
        warn_of_slow_build(stockfish, positions * expected_seconds(source))
    else:
        engine = teacher_name(source)
    boards = boards[np.count_nonzero(boards[:, SQUARES] != ALPHABET.index("."), axis=1) > _SOLVED_PIECES]
    boards = boards[: max(round(seconds_to_spend / expected_seconds(source)), 4)]
    if not len(boards):
        return expected_seconds(LABEL_PRESETS["fast"]), BYTES_A_POSITION

    labeller = labeller_for(source, stockfish, engine, None)
    if not isinstance(source, Search):
        timed_labels(labeller, boards[:64])  # A model compiles.
    seconds, found = timed_labels(labeller, boards)
    write_shard(file := io.BytesIO(), [found])
    return seconds / len(boards), file.tell() / len(found)
