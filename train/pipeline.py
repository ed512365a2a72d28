"""The input pipeline. Which examples a step gets depends on the seed and the step alone, never on the hardware.

Stored positions are already mixed, so there is no global shuffle and no index. The data is a ring. Up to 128 *lanes*
start evenly spaced around it, and each reads on, one window of a few thousand positions at a time, which it shuffles.
A step takes an equal share from every lane, and a host reads only its own lanes. A *round* is one window of each lane.

An odd batch size leaves a single lane, which would go through several datasets one after another. So there a lane
reads its window from evenly spaced *strands*, of which all the lanes together have 128.
"""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence

import grain
import msgspec
import numpy as np

from oneply.core.errors import OneplyError
from oneply.core.processes import starting_processes
from oneply.datasets.dataset import Part
from oneply.datasets.exclusions import Exclusions
from oneply.datasets.positions import Positions
from oneply.model.config import ModelConfig
from oneply.train.config import Recipe
from oneply.train.examples import Batch, make_batch, mirrored_safely, reduce_to_target
from oneply.train.input_workers import in_processes

MAX_LANES = 128
_WINDOW = 4096
_LAST_STEP = 2**40
_REMOTE_READERS = 16
_BATCHES_AHEAD = 8

Window = dict[str, np.ndarray]  # The columns of some positions, and each one's "importance" in the loss.
Round = tuple[Positions, np.ndarray]  # A window of each lane, joined: the positions and their importance.


class Ring:
    """The positions of many files, end to end and then round again."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = [part for part in parts if len(part)]
        self._starts = np.array([0, *itertools.accumulate(map(len, self._parts))], np.int64)
        self.size = int(self._starts[-1])

    def read(self, start: int, count: int) -> Positions:
        pieces = []
        while count:
            start %= self.size
            index = int(np.searchsorted(self._starts, start, "right")) - 1
            offset = start - int(self._starts[index])
            pieces.append(self._parts[index].read(offset, offset + count))
            start, count = start + len(pieces[-1]), count - len(pieces[-1])
        return Positions.concatenate(pieces)


class Pipeline:
    def __init__(
        self,
        parts: Sequence[Part],
        model: ModelConfig,
        recipe: Recipe,
        exclusions: Exclusions = Exclusions(),
        *,
        datasets: int = 1,
        host: int = 0,
        hosts: int = 1,
    ) -> None:
        self._ring, self._recipe, self._exclusions = Ring(parts), recipe, exclusions
        self._model = ModelConfig(**msgspec.structs.asdict(model))  # Without a user's class, which workers lack.
        self._lanes = math.gcd(recipe.batch_size, MAX_LANES)
        if self._lanes % hosts:
            raise OneplyError(
                f"A batch of {recipe.batch_size} does not divide among {hosts} hosts. "
                f"Use a power of two of hosts, up to {MAX_LANES}, and a multiple of that as the batch size."
            )
        self._own_lanes = range(host * self._lanes // hosts, (host + 1) * self._lanes // hosts)
        self._share = recipe.batch_size // self._lanes
        self._strands = MAX_LANES // self._lanes if datasets > 1 else 1
        # An epoch is a whole number of rounds. A window that reached into the next lane would miss some of its own.
        steps_an_epoch = max(self._ring.size // recipe.batch_size, 1)
        most_steps = max(self._strands * _WINDOW // self._share, 1)
        self._steps_a_round = steps_an_epoch // math.ceil(steps_an_epoch / most_steps)
        self._origin = int(np.random.default_rng(recipe.seed).integers(self._ring.size))

    @contextlib.contextmanager
    def batches(
        self, first_step: int, microbatches: int = 1, *, remote: bool = False, workers: int = 0
    ) -> Iterator[Iterator[Batch]]:
        """This host's part of every batch from `first_step` on, prepared ahead.

        Windows are read in `workers` processes, or without any in background threads.
        """
        lanes = len(self._own_lanes)
        workers = min(workers, lanes)
        first_round, skipped_steps = divmod(first_step, self._steps_a_round)
        # Threads hide an object store's latency, but only slow down reading from a disk.
        each = lanes // max(workers, 1)
        reading = grain.ReadOptions(num_threads=min(_REMOTE_READERS, each) if remote else 1, prefetch_buffer_size=each)
        windows = grain.MapDataset.range(first_round * lanes, _LAST_STEP).map(self._window).to_iter_dataset(reading)
        rounds = (in_processes(windows, workers, ahead=lanes) if workers else windows).batch(lanes, batch_fn=_join)
        steps = grain.experimental.FlatMapIterDataset(rounds, _EachStep(self._steps_a_round, skipped_steps))
        batches = steps.map(lambda step: self._batch(*step, microbatches=microbatches))
        iterator = iter(grain.experimental.ThreadPrefetchIterDataset(batches, prefetch_buffer_size=_BATCHES_AHEAD))
        try:
            with starting_processes() if workers else contextlib.nullcontext():
                first = next(iterator)
            yield itertools.chain([first], iterator)
        finally:
            iterator.close()

    def _window(self, index: int) -> Window:
        round_number, own_lane = divmod(index, len(self._own_lanes))
        lane, size = self._own_lanes[own_lane], self._share * self._steps_a_round
        rng = np.random.default_rng([self._recipe.seed, round_number, lane])
        spans = self._spans(lane, round_number * size, size)
        positions = Positions.concatenate([self._read(start, count, rng) for start, count in spans if count])
        positions, importance = reduce_to_target(positions, self._model, rng)
        if self._recipe.mirror:
            positions = mirrored_safely(positions, rng.random(size) < 0.5, self._exclusions)
        order = rng.permutation(size)
        return positions.take(order).columns() | {"importance": importance[order]}

    def _spans(self, lane: int, done: int, size: int) -> Iterator[tuple[int, int]]:
        """Where each strand's part of a window starts, and its length, once the lane has read `done` positions."""
        lane_start, next_lane = (each * self._ring.size // self._lanes for each in (lane, lane + 1))
        strand_start = self._origin + lane_start
        for strand in range(self._strands):
            # The strands' shares of any number add up to that number.
            before, after, length = ((n + strand) // self._strands for n in (done, done + size, next_lane - lane_start))
            yield strand_start + before, after - before
            strand_start += length

    def _read(self, start: int, size: int, rng: np.random.Generator) -> Positions:
        """Shapes are fixed, so other positions of the window take the places of those that are excluded."""
        positions = self._ring.read(start, size)
        while not len(allowed := np.flatnonzero(~self._exclusions.holds(positions.boards))):
            positions = self._ring.read(int(rng.integers(self._ring.size)), _WINDOW)
        return positions if len(allowed) == len(positions) == size else positions.take(np.resize(allowed, size))

    def _batch(self, positions: Positions, importance: np.ndarray, step: int, *, microbatches: int) -> Batch:
        window_starts = np.arange(0, len(positions), self._steps_a_round * self._share)
        rows = (window_starts[:, None] + step * self._share + np.arange(self._share)).ravel()
        rows = rows[np.argsort(positions.counts[rows], kind="stable")]
        return make_batch(positions.take(rows), importance[rows], self._model, microbatches)


def _join(windows: Sequence[Window]) -> Round:
    positions = Positions.concatenate(list(map(Positions.from_columns, windows)))
    return positions, np.concatenate([window["importance"] for window in windows])


class _EachStep(grain.experimental.FlatMapTransform):
    def __init__(self, steps: int, skipped_at_first: int) -> None:
        self._steps, self._skipped = steps, skipped_at_first

    def flat_map(self, joined: Round) -> list[tuple[Positions, np.ndarray, int]]:
        first, self._skipped = self._skipped, 0
        return [(*joined, step) for step in range(first, self._steps)]
