"""How the distinct positions divide into units to label and shards to write. The worker count plays no part."""

import bisect
import dataclasses
import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Self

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


@dataclasses.dataclass(frozen=True)
class Plan:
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
        return [0, *itertools.accumulate(-((span.start - span.stop) // self.size) for span in self.spans)]

    @property
    def units(self) -> int:
        return self._first_units[-1]

    def rows(self, unit: int) -> Span:
        index = bisect.bisect(self._first_units, unit) - 1
        span, (first, end) = self.spans[index], self._first_units[index : index + 2]
        start, stop = (
            span.start + (span.stop - span.start) * (each - first) // (end - first) for each in (unit, unit + 1)
        )
        return Span(span.split, span.bucket, start, stop)

    def shards(self) -> list[tuple[str, Split, range]]:
        """Each shard's file name, split and units."""
        bounds = (0, self._first_units[len(self.spans) // 2], self.units)
        shards = []
        for split, first, end in zip(SPLITS, bounds, bounds[1:], strict=False):
            count = min(shard_count(sum(s.stop - s.start for s in self.spans if s.split == split)), end - first)
            for index in range(count):
                units = range(*(first + (end - first) * each // count for each in (index, index + 1)))
                shards.append((f"{split}-{index:05}-of-{count:05}.shard", split, units))
        return shards
