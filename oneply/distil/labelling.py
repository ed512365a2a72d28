"""A round's new dataset. It grows a shard at a time, and each shard notes how far the inputs had been read."""

import time
from collections import Counter

import msgspec
import numpy as np

from oneply.core.progress import progress
from oneply.datasets.dataset import MANIFEST, add_shard, finish_dataset
from oneply.datasets.shards import Shard
from oneply.distil.inputs import Bookmarks
from oneply.distil.syllabus import Syllabus
from oneply.distil.teacher import Teacher
from oneply.play.player import Player
from oneply.storage.places import Place

_SHARD_SECONDS = 30  # All that a kill can lose.
_FIRST_SHARD = 64  # Lessons. It times the machine for the next.


class Labelled(msgspec.Struct):
    """The round so far."""

    shards: list[str] = []
    positions: dict[str, int] = {}
    skipped: dict[str, int] = {}
    seconds: float = 0
    read: Bookmarks | None = None


def labelled_so_far(folder: Place) -> Labelled:
    if not (names := sorted(folder.glob("*.shard"))):
        return Labelled()
    with names[-1].open("rb") as file:
        return msgspec.convert(Shard(file, str(names[-1])).summary.notes, Labelled)


def label_round(
    folder: Place, syllabus: Syllabus, teacher: Teacher, student: Player, excluded: np.ndarray, seconds: float
) -> Labelled:
    """Labels until the round has spent `seconds` on it, and has at least one shard."""
    done = labelled_so_far(folder)
    if (folder / MANIFEST).exists():
        return done
    count = _FIRST_SHARD
    syllabus.begin_round(student, f"{student.describe()['weights_sha256']} {len(done.shards)}")
    with progress("Labelling, second", seconds, done=done.seconds) as bar:
        while done.seconds < seconds or not done.shards:
            started = time.monotonic()
            positions, counts = teacher.teach(student, syllabus.choose(count), excluded)
            elapsed = time.monotonic() - started
            done = Labelled(
                [*done.shards, f"{len(done.shards):06}.shard"],
                dict(Counter(done.positions) + counts),
                dict(Counter(done.skipped) + syllabus.skipped),
                done.seconds + elapsed,
                syllabus.bookmarks,
            )
            syllabus.skipped.clear()
            add_shard(
                folder, done.shards[-1], positions, np.random.default_rng(len(done.shards)), msgspec.to_builtins(done)
            )
            count = max(round(count * min(_SHARD_SECONDS, seconds - done.seconds) / elapsed), _FIRST_SHARD)
            bar.update(done.seconds, f"{sum(done.positions.values()):,} positions")
    finish_dataset(folder, done.shards, "action_values", 0, teacher.engine)
    return done
