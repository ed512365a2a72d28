"""Labelling for a given time, with a process on every core. Each reads every n-th game and puzzle for itself."""

import concurrent.futures
import contextlib
import dataclasses
import itertools
import multiprocessing
import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from oneply.board.pgn import UnusableGameError
from oneply.board.tokens import identity_hashes
from oneply.core import defaults
from oneply.core.errors import OneplyError
from oneply.core.progress import progress
from oneply.core.wording import list_reasons
from oneply.data_gen.job import LABEL_PRESETS, Source
from oneply.data_gen.labeller import engine_name
from oneply.data_gen.sources import Entry
from oneply.datasets.dataset import SPLITS, add_shard, finish_dataset, open_data
from oneply.datasets.shards import Shard
from oneply.distil.inputs import Reader
from oneply.distil.lessons import STRIDE, Lesson, endgames, lessons_in
from oneply.distil.syllabus import OPENING_PLIES, by_kind
from oneply.distil.teacher import Teacher
from oneply.storage.places import Place

_PUZZLES_A_GAME = 2  # A game gives about ten positions, and a puzzle three.
_ENDGAME_SHARE = 0.03
_SHARD_SECONDS = 20
_FIRST_TURNS = 4


class _Notes(msgspec.Struct):
    """A worker's progress, kept in each of its shards."""

    turns: int = 0
    seconds: float = 0
    skipped: dict[str, int] = {}


@dataclasses.dataclass(frozen=True)
class Labelling:
    sources: Sequence[Source]
    folder: Place
    excluded: np.ndarray
    workers: int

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

    def _notes(self, worker: int) -> _Notes:
        if not (shards := sorted(self.folder.glob(f"train-{worker}-*.shard"))):
            return _Notes()
        with shards[-1].open("rb") as file:
            return msgspec.convert(Shard(file, str(shards[-1])).summary.notes, _Notes)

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
        with contextlib.closing(Teacher(LABEL_PRESETS[defaults.DISTIL_LABELS], None, None, 1)) as teacher:
            while count > 0 and notes.seconds < seconds and (taken := list(itertools.islice(turns, count))):
                started, skipped = time.monotonic(), Counter(notes.skipped)
                lessons = _by_split(list(itertools.chain(*taken)), skipped)
                rng = random.Random(name := f"{worker}-{notes.turns:09}")
                lessons[False] += endgames(rng, [], round(_ENDGAME_SHARE * len(lessons[False])), in_lines=False)
                test, train = (teacher.label(lessons[held], [()] * len(lessons[held]))[0] for held in (True, False))
                elapsed = time.monotonic() - started
                notes = _Notes(notes.turns + len(taken), notes.seconds + elapsed, dict(skipped))
                for split, positions in (("test", test), ("train", train)):  # The second says that both are there.
                    kept = positions.take(np.flatnonzero(~np.isin(identity_hashes(positions.boards), self.excluded)))
                    if len(kept) or split == "train":
                        shuffle = np.random.default_rng(notes.turns)
                        add_shard(
                            self.folder, f"{split}-{name}.shard", kept.regrouped(), shuffle, msgspec.to_builtins(notes)
                        )
                # Half of what is left, so that a batch that is slower than the last still ends in time.
                left = min(_SHARD_SECONDS, seconds - notes.seconds, (deadline - time.time()) / 2)
                count = int(len(taken) * left / elapsed)
        # Every worker reads past the games that cannot be used at all, and the first speaks for them.
        return msgspec.structs.replace(notes, skipped=dict(Counter(notes.skipped) + unread)) if worker == 0 else notes


def _by_split(entries: Sequence[tuple[Entry, int]], skipped: Counter[str]) -> dict[bool, list[Lesson]]:
    lessons: dict[bool, list[Lesson]] = {False: [], True: []}
    for entry, passes in entries:
        try:
            found, held_out = lessons_in(entry, passes, skipped)
            lessons[held_out] += [each for each in found if not held_out or each.board.ply() >= OPENING_PLIES]
        except UnusableGameError as reason:
            skipped[str(reason)] += 1
    return lessons
