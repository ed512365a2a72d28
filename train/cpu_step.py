"""The step on a single CPU device: the fixed features come from their own program, and microbatches run side by side.

The gradients are summed in a fixed order, so the number of cores changes nothing in the result.
"""

import concurrent.futures
import functools
import threading
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from oneply.model.feature_programs import BATCH_ROWS, ROW_MOVES, feature_programs, joined
from oneply.model.features.records import FeatureSet
from oneply.model.network import Weights, build
from oneply.model.runtime import FULL_COMPILE, QUICK_COMPILE
from oneply.model.scoring import Rows
from oneply.train.examples import Batch
from oneply.train.step import Report, Signals, State, Stepper
from oneply.train.widths import narrowest

Sums = tuple[Weights, dict[str, Array]]  # The gradient, and the terms of the loss.


class CpuStep:
    """Making one compiles it, except for the widest rows, which few runs ever meet."""

    def __init__(self, stepper: Stepper, threads: int) -> None:
        self._stepper, self._pool = stepper, concurrent.futures.ThreadPoolExecutor(threads)
        self._options = QUICK_COMPILE if stepper.compiles_unoptimised else FULL_COMPILE
        wanted = FeatureSet.of(stepper.model)
        self._features = feature_programs(wanted, stepper.model.rated) if wanted else None
        if self._features and not stepper.compiles_unoptimised:
            self._features.optimise(BATCH_ROWS)
        self._by_width: dict[int, Any] = {}
        self._compiling = threading.Lock()

        state, batch, rate, _ = stepper.abstract_arguments()
        blank = jax.tree.map(lambda each: np.zeros(each.shape[1:], each.dtype), batch)
        for width in stepper.widths[1:] or stepper.widths:
            narrow = blank.narrowed(width)
            sums = self._gradient_program(width, state["weights"], narrow, self._features_of(narrow)).out_info
        self._add = self._compiled(functools.partial(jax.tree.map, jnp.add), sums, sums, donated=0)
        self._update = self._compiled(stepper.update, state, *sums, rate, np.int32(0), Signals(rate, rate), donated=0)

    def __call__(self, state: State, batch: Batch, rate: float, signals: Signals) -> tuple[State, Report]:
        batch = jax.tree.map(np.asarray, batch)
        batch = batch._replace(importance=batch.importance / batch.importance.sum())
        # The widest come first, so that the threads finish together.
        microbatches = [jax.tree.map(lambda each, at=at: each[at], batch) for at in reversed(range(len(batch.counts)))]
        sums = functools.reduce(
            self._add, self._pool.map(functools.partial(self._sums, state["weights"]), microbatches)
        )
        told = Signals(*map(np.float32, signals))
        return self._update(state, *sums, np.float32(rate), batch.counts.sum(dtype=np.int32), told)

    def _sums(self, weights: Weights, batch: Batch) -> Sums:
        widths = self._stepper.widths
        width = widths[narrowest(batch.counts, widths)]
        narrow = batch.narrowed(width)
        arguments = (weights, narrow, self._features_of(narrow))
        return jax.block_until_ready(self._gradient_program(width, *arguments)(*arguments))

    def _features_of(self, batch: Batch) -> list[list] | None:
        """In tiles of the features' one shape."""
        if not self._features:
            return None
        examples, width = batch.actions.shape
        tile_width = 1 if self._stepper.model.target == "state_value" else ROW_MOVES
        actions, bands = np.pad(batch.actions, ((0, 0), (0, -width % tile_width))), []
        for first in range(0, examples, BATCH_ROWS):
            rows = np.minimum(np.arange(first, first + BATCH_ROWS), examples - 1)
            boards, moves, context = Rows(batch.boards, actions, batch.context).take(rows)
            starts = range(0, max(batch.counts[rows].max(), 1), tile_width)
            tiles = [self._features(boards, moves[:, start : start + tile_width], context) for start in starts]
            bands.append(tiles + tiles[:1] * (actions.shape[1] // tile_width - len(tiles)))  # Any will do for padding.
        return bands

    def _gradient_program(self, width: int, *arguments: Any) -> Any:
        if width not in self._by_width:
            with self._compiling:
                if width not in self._by_width:
                    self._by_width[width] = self._compiled(jax.grad(self._loss, has_aux=True), *arguments)
        return self._by_width[width]

    def _loss(self, weights: Weights, batch: Batch, tiles: list[list] | None) -> tuple[Array, dict[str, Array]]:
        network = build(self._stepper.model, weights, self._stepper.execution)
        inputs = (batch.boards, batch.actions, batch.context)
        scores = network(*inputs, joined(tiles, *batch.actions.shape)) if tiles else network(*inputs)
        return self._stepper.summed_loss(scores, batch)

    def _compiled(self, function: Any, *arguments: Any, donated: int | tuple[()] = ()) -> Any:
        whole = self._stepper.devices.replicated
        return jax.jit(function, donate_argnums=donated, out_shardings=whole).lower(*arguments).compile(self._options)
