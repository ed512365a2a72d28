"""Labelling for a given time, with a process on every core. Each reads every n-th game and puzzle for itself."""

import concurrent.futures
import contextlib
import dataclasses
import itertools
import math
import multiprocessing
import os
import random
import signal
import time
from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from oneply.board.pgn import UnusableGameError
from oneply.board.syzygy import Tablebase
from oneply.board.tokens import identity_hashes
from oneply.core.errors import OneplyError
from oneply.core.progress import progress
from oneply.core.wording import list_reasons
from oneply.data_gen.job import LABEL_PRESETS, Source
from oneply.data_gen.labeller import engine_name
from oneply.data_gen.sources import Entry, PuzzleRow
from oneply.datasets.dataset import SPLITS, add_shard, finish_dataset, open_data
from oneply.datasets.positions import Positions
from oneply.datasets.shards import Shard, Summary
from oneply.distil.inputs import Reader
from oneply.distil.lessons import STRIDE, Lesson, endgames, lessons_in
from oneply.distil.syllabus import OPENING_PLIES, by_kind
from oneply.distil.teacher import Teacher
from oneply.speedrun.solutions import label_solutions
from oneply.storage.places import Place

_PUZZLES_A_GAME = 8  # A game gives about ten positions, and costs as much as thirty solutions.
_MISTAKES_APART = 4  # Of the positions before a puzzle, where its first move goes wrong, one in so many is labelled.
_ENDGAME_SHARE = 0.08
_SHARD_SECONDS = 20
_FIRST_TURNS = 4


class _Notes(msgspec.Struct):
    """A worker's progress, kept in each of its shards."""

    turns: int = 0
    seconds: float = 0
    skipped: dict[str, int] = {}


@dataclasses.dataclass
class _Lessons:
    searched: list[Lesson] = dataclasses.field(default_factory=list)
    solutions: list[list[Lesson]] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(frozen=True)
class Labelling:
    sources: Sequence[Source]
    folder: Place
    excluded: np.ndarray
    workers: int
    syzygy: str | None = None

    def run(self, seconds: float, deadline: float) -> dict[str, object]:
        """Until each worker has labelled for `seconds`, counting earlier calls, or the clock reads `deadline`."""
        with (
            concurrent.futures.ProcessPoolExecutor(self.workers, multiprocessing.get_context("spawn")) as pool,
            progress("Labelling, second", seconds) as bar,
        ):
            running = [pool.submit(self._work, worker, seconds, deadline) for worker in range(self.workers)]
            while concurrent.futures.wait(running, 1).not_done:
                bar.update(self._notes(0).seconds)
            notes = [each.result() for each in running]
        skipped = sum((Counter(each.skipped) for each in notes), Counter[str]())
        names = sorted(path.name for path in self.folder.glob("*.shard"))
        finish_dataset(self.folder, names, "action_values", 0, engine := engine_name(None))
        if not (data := open_data(self.folder)).count("train"):
            raise OneplyError(f"Found nothing to train on ({list_reasons(skipped)}). Check the inputs.")
        counts = {f"{split}_positions": data.count(split) for split in SPLITS}
        return counts | {"engine": engine, "workers": self.workers, "skipped": dict(skipped)}

    @contextlib.contextmanager
    def going_on(self, deadline: float) -> Iterator[None]:
        """Adds shards meanwhile. The manifest stays as it is, since a run knows its data by it."""
        with multiprocessing.get_context("spawn").Pool(self.workers, _give_way) as pool:
            running = [pool.apply_async(self._work, (worker, math.inf, deadline)) for worker in range(self.workers)]
            yield
            for each in running:
                if each.ready():
                    each.get()

    def train_positions(self) -> int:
        return sum(_summary(path).positions for path in self.folder.glob("train-*.shard"))

    def _notes(self, worker: int) -> _Notes:
        shards = sorted(self.folder.glob(f"train-{worker}-*.shard"))
        return msgspec.convert(_summary(shards[-1]).notes, _Notes) if shards else _Notes()

    def _turns(self, skipped: Counter[str]) -> Iterator[list[tuple[Entry, int]]]:
        """A game and some puzzles at a time, until every position of the games has had its turn."""
        streams = []
        for kind, files in by_kind(self.sources).items():
            passes = STRIDE if any(file.kind == "pgn" for file in files) else 1
            streams += [Reader(files, {}, skipped).passes(passes)] * (_PUZZLES_A_GAME if kind == "puzzles" else 1)
        return ([each for each in turn if each] for turn in itertools.zip_longest(*streams))

    def _work(self, worker: int, seconds: float, deadline: float) -> _Notes:
        notes, count = self._notes(worker), _FIRST_TURNS
        turns = itertools.islice(
            self._turns(unread := Counter[str]()), worker + notes.turns * self.workers, None, self.workers
        )
        tables = Tablebase(self.syzygy).endings if self.syzygy else []
        with (
            contextlib.closing(Teacher(LABEL_PRESETS["tactical"], None, self.syzygy, 1)) as teacher,
            contextlib.closing(Teacher(LABEL_PRESETS["fast"], None, None, 1)) as quick,
        ):
            while count > 0 and notes.seconds < seconds and (taken := list(itertools.islice(turns, count))):
                started, skipped = time.monotonic(), Counter(notes.skipped)
                test, train = _by_split(list(itertools.chain(*taken)), skipped)
                rng = random.Random(name := f"{worker}-{notes.turns:09}")
                train.searched += endgames(rng, tables, round(_ENDGAME_SHARE * len(train.searched)), in_lines=False)
                labelled = {
                    split: [
                        teacher.label(each.searched)[0],
                        label_solutions(quick, each.solutions),
                    ]
                    for split, each in (("test", test), ("train", train))  # The second says that both are there.
                }
                elapsed = time.monotonic() - started
                notes = _Notes(notes.turns + len(taken), notes.seconds + elapsed, dict(skipped))
                for split, parts in labelled.items():
                    positions = Positions.concatenate(parts)
                    kept = positions.take(np.flatnonzero(~np.isin(identity_hashes(positions.boards), self.excluded)))
                    if len(kept) or split == "train":
                        shuffle = np.random.default_rng(notes.turns)
                        add_shard(
                            self.folder, f"{split}-{name}.shard", kept.regrouped(), shuffle, msgspec.to_builtins(notes)
                        )
                # Half of what is left, so that a batch that is slower than the last still ends in time.
                left = min(_SHARD_SECONDS, seconds - notes.seconds, (deadline - time.time()) / 2)
                count = max(int(len(taken) * left / elapsed), left == _SHARD_SECONDS)
        # Every worker reads past the games that cannot be used at all, and the first speaks for them.
        return msgspec.structs.replace(notes, skipped=dict(Counter(notes.skipped) + unread)) if worker == 0 else notes


def _summary(path: Place) -> Summary:
    with path.open("rb") as file:
        return Shard(file, str(path)).summary


def _give_way() -> None:
    """To the trainer, which keeps the accelerator busy. Ctrl-C is the speedrun's to handle."""
    os.nice(19)
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _by_split(entries: Sequence[tuple[Entry, int]], skipped: Counter[str]) -> tuple[_Lessons, _Lessons]:
    """Those held out, and the others."""
    test, train = _Lessons(), _Lessons()
    for entry, passes in entries:
        try:
            found, held_out = lessons_in(entry, passes, skipped)
        except UnusableGameError as reason:
            skipped[str(reason)] += 1
            continue
        lessons = test if held_out else train
        if isinstance(entry, PuzzleRow):
            lessons.searched += [] if len(lessons.solutions) % _MISTAKES_APART else found[:1]
            lessons.solutions.append(found[1:])
        else:
            lessons.searched += [each for each in found if not held_out or each.board.ply() >= OPENING_PLIES]
    return test, train
