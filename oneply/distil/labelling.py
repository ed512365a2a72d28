"""A round's new dataset. Workers choose and label positions, while this process reads the inputs and writes shards.

Each shard notes how far the inputs had been read, so labelling can continue with any number of workers.
"""

import concurrent.futures
import contextlib
import copy
import dataclasses
import functools
import math
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from oneply.board.tokens import Boards
from oneply.core.cores import usable_cores
from oneply.core.progress import Bar, progress
from oneply.data_gen.job import Source
from oneply.datasets.dataset import MANIFEST, add_shard, finish_dataset
from oneply.datasets.entries import Entry
from oneply.datasets.exclusions import Exclusions
from oneply.datasets.positions import Positions
from oneply.datasets.shards import Shard
from oneply.distil.inputs import Bookmarks, Reader
from oneply.distil.processes import serve_workers
from oneply.distil.samples import Kind
from oneply.distil.teacher import TeacherSettings
from oneply.distil.worker import Role, Student, Worker
from oneply.model.config import Dtype
from oneply.model.model import Model
from oneply.model.runtime import on_cpu
from oneply.model.scorer import Prediction
from oneply.play.spec import model_of
from oneply.storage.places import Place

_SHARD_SECONDS = 30  # All that a kill can lose.
_TRAINERS_CORES = 2


class LabellingRecord(msgspec.Struct):
    """The round so far."""

    shards: list[str] = []
    positions: dict[str, int] = {}
    skipped: dict[str, int] = {}
    seconds: float = 0
    read: Bookmarks = {}


def labelled_so_far(folder: Place) -> LabellingRecord | None:
    if not (names := sorted(folder.glob("*.shard"))):
        return None
    with names[-1].open("rb") as file:
        return msgspec.convert(Shard(file, str(names[-1])).summary.notes, LabellingRecord)


class _Inputs:
    """They stay open between rounds, since finding a bookmark means reading up to it."""

    def __init__(self, files: dict[Kind, list[Source]], read: Bookmarks) -> None:
        self.read, self.skipped = read, Counter[str]()
        self.entries = {kind: iter(Reader(each, read, self.skipped)) for kind, each in files.items()}


@dataclasses.dataclass
class Labelling:
    inputs: dict[Kind, list[Source]]
    teacher: TeacherSettings
    exclusions: Exclusions
    workers: int
    dtype: Dtype = "float32"
    _opened: _Inputs | None = None
    _failure: BaseException | None = None

    @functools.cached_property
    def _served_teacher(self) -> Model | None:
        source = self.teacher.source
        return model_of(source["name"]) if isinstance(source, dict) and self.teacher.uses_accelerator else None

    def run(self, folder: Place, model: Model | None, read: Bookmarks, seconds: float) -> LabellingRecord:
        """Reads on from `read` until the round has had `seconds`, counting earlier calls, and has some labels."""
        if self._failure:
            raise self._failure
        record = labelled_so_far(folder) or LabellingRecord(read=read)
        if (folder / MANIFEST).exists():
            return record
        if record.seconds < seconds or not record.shards:
            with progress("Labelling, second", seconds, done=record.seconds) as bar:
                self._label(folder, model, record, seconds, bar, threading.Event(), on_workers=on_cpu())
        finish_dataset(folder, record.shards, "action_values", 0, self.teacher.engine)
        return record

    @contextlib.contextmanager
    def meanwhile(self, folder: Place, model: Model, read: Bookmarks) -> Iterator[None]:
        """Labels while the accelerator is busy with the block. A later `run` finishes the dataset."""
        record, stop = labelled_so_far(folder) or LabellingRecord(read=copy.deepcopy(read)), threading.Event()
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            labelling = pool.submit(self._label, folder, model, record, math.inf, None, stop, on_workers=True)
            try:
                yield
            finally:
                stop.set()
        self._failure = labelling.exception()  # The next round raises it, so that this one's training is not lost.

    def _label(
        self,
        folder: Place,
        model: Model | None,
        record: LabellingRecord,
        seconds: float,
        bar: Bar | None,
        stop: threading.Event,
        *,
        on_workers: bool,
    ) -> None:
        """`on_workers` gives each worker a copy of the student. Otherwise this process runs it for them all."""
        student = None
        if model:
            weights = {name: np.asarray(each) for name, each in model.weights.items()} if on_workers else None
            student = Student(model.config, self.dtype if on_workers == on_cpu() else "float32", weights)
        workers = self.workers if bar else min(self.workers, max(usable_cores() - _TRAINERS_CORES, 1))
        seed = f"{model and model.sha256} {len(record.shards)}"
        served: dict[Role, Model] = {"student": model} if model else {}
        if self._served_teacher:
            served["teacher"] = self._served_teacher
        job = Worker(list(self.inputs), self.teacher, student, self.exclusions, seed)
        job = dataclasses.replace(job, served_teacher=served["teacher"].config if "teacher" in served else None)
        jobs = [dataclasses.replace(job, seed=f"{seed} {number}") for number in range(workers)]
        if not self._opened or self._opened.read is not record.read:
            self._opened = _Inputs(self.inputs, record.read)
        driver = _Driver(self._opened, folder, served, record, seconds, bar)
        try:
            serve_workers(jobs, driver, stop)
        finally:
            driver.write_shard()


class _Driver:
    """Answers the workers' calls, and keeps `record` up to date."""

    def __init__(
        self,
        inputs: _Inputs,
        folder: Place,
        models: dict[Role, Model],
        record: LabellingRecord,
        seconds: float,
        bar: Bar | None,
    ) -> None:
        self._folder, self._models, self._record, self._seconds, self._bar = folder, models, record, seconds, bar
        self._inputs, self._positions = inputs, Counter(record.positions)
        self._unwritten: list[Positions] = []
        self._started: float | None = None

    def begin(self) -> None:
        """The round's time runs from when the first worker is ready."""
        if self._started is None:
            self._started = time.monotonic() - self._record.seconds

    def next_entry(self, kind: Kind) -> tuple[Entry, int]:
        return next(self._inputs.entries[kind])

    def predict(
        self, role: Role, boards: Boards, actions: Sequence[np.ndarray], dtype: Dtype, distributions: bool
    ) -> list[Prediction]:
        return self._models[role].launch(boards, actions, None, dtype, distributions=distributions)()

    def model_property(self, role: Role, name: str) -> object:
        return getattr(self._models[role], name)

    def deliver(self, positions: Positions, counts: Counter[str], skipped: Counter[str]) -> bool:
        """Returns whether the worker should go on."""
        self._unwritten.append(positions)
        self._positions.update(counts)
        self._inputs.skipped.update(skipped)
        elapsed = self._elapsed()
        if self._bar:
            self._bar.update(elapsed, f"{self._positions.total():,} positions")
        if elapsed >= self._record.seconds + _SHARD_SECONDS:
            self.write_shard()
        return elapsed < self._seconds or not self._positions

    def write_shard(self) -> None:
        positions, self._unwritten = Positions.concatenate(self._unwritten), []
        if not len(positions):
            return
        record, number = self._record, len(self._record.shards)
        record.shards.append(f"{number:06}.shard")
        record.positions, record.seconds = dict(self._positions), self._elapsed()
        record.skipped = dict(Counter(record.skipped) + self._inputs.skipped)
        self._inputs.skipped.clear()
        shuffle = np.random.default_rng(number)
        add_shard(self._folder, record.shards[-1], positions, shuffle, msgspec.to_builtins(record))

    def _elapsed(self) -> float:
        assert self._started is not None
        return time.monotonic() - self._started
