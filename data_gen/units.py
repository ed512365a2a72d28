"""How the distinct positions divide into units to label and shards to write. The worker count plays no part."""

import bisect
import dataclasses
import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from oneply.data_gen.job import Teacher, expected_seconds
from oneply.datasets.dataset import SPLITS, Split
from oneply.engines.stockfish import Search

UNIT_SECONDS = 180
SHARD_POSITIONS = 1_000_000
MAX_TRAIN_SHARDS = 2048
_UNITS_IN_A_SMALL_JOB = 64
_SMALLEST_UNIT_SECONDS = 1
_TOLERATED_EXCESS = 3


def unit_size(positions: int, search: Search | Teacher | None) -> int:
    """How many of a job's positions one unit labels: few enough to share out, and to lose little to a kill."""
    if search is None:
        return SHARD_POSITIONS
    seconds = expected_seconds(search)
    unit_seconds = min(max(positions * seconds / _UNITS_IN_A_SMALL_JOB, _SMALLEST_UNIT_SECONDS), UNIT_SECONDS)
    return max(round(unit_seconds / seconds), 1)


def shard_count(positions: int) -> int:
    return min(-(-positions // SHARD_POSITIONS), MAX_TRAIN_SHARDS)


@dataclasses.dataclass(frozen=True)
class Span:
    """Rows of a bucket."""

    split: Split
    bucket: int
    start: int
    stop: int


class PlannedShard(NamedTuple):
    name: str
    split: Split
    units: range


def _part(whole: range, index: int, parts: int) -> range:
    """One of some nearly equal parts.

    >>> [_part(range(10, 20), index, 3) for index in range(3)]
    [range(10, 13), range(13, 16), range(16, 20)]
    """
    return whole[len(whole) * index // parts : len(whole) * (index + 1) // parts]


@dataclasses.dataclass(frozen=True)
class UnitLayout:
    """Each span is cut into units of at most `size` positions. Units are numbered through all the spans."""

    spans: tuple[Span, ...]  # Every bucket's train rows, then every bucket's test rows.
    size: int

    @classmethod
    def of(cls, buckets: Sequence[Mapping[str, int]], search: Search | Teacher | None) -> Self:
        train = [Span("train", index, 0, counts["train"]) for index, counts in enumerate(buckets)]
        test = [Span("test", span.bucket, span.stop, span.stop + buckets[span.bucket]["test"]) for span in train]
        return cls((*train, *test), unit_size(sum(span.stop for span in test), search))

    def fitted_to(self, seconds_a_position: float) -> Self:
        """With smaller units, if these would take far too long. Otherwise no timing bears on a dataset's files."""
        if self.size * seconds_a_position <= _TOLERATED_EXCESS * UNIT_SECONDS:
            return self
        return dataclasses.replace(self, size=max(int(UNIT_SECONDS / seconds_a_position), 1))

    @functools.cached_property
    def _first_units(self) -> list[int]:
        """Of each span, and then the number of units."""
        counts = (math.ceil((span.stop - span.start) / self.size) for span in self.spans)
        return [0, *itertools.accumulate(counts)]

    @property
    def units(self) -> int:
        return self._first_units[-1]

    def rows(self, unit: int) -> Span:
        index = bisect.bisect(self._first_units, unit) - 1
        span = self.spans[index]
        first, end = self._first_units[index : index + 2]
        rows = _part(range(span.start, span.stop), unit - first, end - first)
        return Span(span.split, span.bucket, rows.start, rows.stop)

    def shards(self) -> list[PlannedShard]:
        first_test_unit = self._first_units[len(self.spans) // 2]
        shards = []
        for split, units in zip(SPLITS, (range(first_test_unit), range(first_test_unit, self.units)), strict=True):
            positions = sum(span.stop - span.start for span in self.spans if span.split == split)
            count = min(shard_count(positions), len(units))
            for index in range(count):
                name = f"{split}-{index:05}-of-{count:05}.shard"
                shards.append(PlannedShard(name, split, _part(units, index, count)))
        return shards
