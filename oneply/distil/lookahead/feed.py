"""Batches of which an eighth has Stockfish's labels, and the rest the lookahead's."""

import collections
import itertools
from collections.abc import Callable, Iterator

import jax
import numpy as np

from oneply.board.tokens import ALPHABET, SQUARES, Boards
from oneply.board.values import value_to_probability
from oneply.core.errors import OneplyError
from oneply.datasets.exclusions import Exclusions
from oneply.distil.lookahead.targets import CANDIDATES, Lookahead, Targets
from oneply.model.network import Weights
from oneply.train.examples import Batch
from oneply.train.step import Stepper

PARTS = 8  # Of a batch. One is Stockfish's.
_WIDEST = 48  # Of Stockfish's moves. Where there are more, the best stays and the others are drawn.
_STEPS_BETWEEN_PLIES = 32  # So that a game's positions are not trained on in a row.
_RESTART, _RESTART_IF_DECIDED, _STRAY = 1 / 16, 0.3, 0.25  # Chances, at each ply.
_UNDECIDED, _DECIDED = 0.25, 0.4  # Distances from an even game, in win probability.
_TEMPERATURE = 0.005
_TABLE_PIECES = 4  # Such endings have exact labels.


class LookaheadFeed:
    """The network plays on from Stockfish's positions."""

    widths = (_WIDEST, CANDIDATES)

    def stored_examples(self, stepper: Stepper) -> int:
        multiple = PARTS * stepper.devices.count
        if stepper.recipe.batch_size % multiple:
            raise OneplyError(
                f"--lookahead needs a batch size that is a multiple of {multiple}. Set recipe.batch_size."
            )
        return stepper.recipe.batch_size // PARTS

    def batches(
        self,
        stored: Iterator[Batch],
        stepper: Stepper,
        step: int,
        weights: Callable[[], Weights],
        exclusions: Exclusions,
    ) -> Iterator[Batch]:
        self._stepper, self._exclusions = stepper, exclusions
        self._rng = np.random.default_rng([stepper.recipe.seed, step])
        size = stepper.recipe.batch_size - self.stored_examples(stepper)
        lookahead = Lookahead(stepper.model, stepper.execution, stepper.devices, size)

        def launch(boards: Boards) -> Callable[[], Targets]:
            return lookahead.launch(weights(), boards, int(self._rng.integers(2**32)))

        return self._mixed(map(self._narrowed, stored), launch, size)

    def _mixed(
        self, stored: Iterator[Batch], launch: Callable[[Boards], Callable[[], Targets]], size: int
    ) -> Iterator[Batch]:
        first = list(itertools.islice(stored, _STEPS_BETWEEN_PLIES))
        games = collections.deque(self._starts(labelled, size) for labelled in first)
        pending = launch(games.popleft())
        for labelled in itertools.chain(first, stored):
            collect, pending = pending, launch(games.popleft())  # The device works on these while the host mixes.
            looked_at = collect()
            games.append(self._played_on(looked_at, self._starts(labelled, size)))
            yield jax.tree.map(
                lambda *rows: np.concatenate(rows).reshape(self._stepper.microbatches, -1, *rows[0].shape[1:]),
                self._as_batch(looked_at),
                labelled,
            )

    def _narrowed(self, stored: Batch) -> Batch:
        batch = jax.tree.map(lambda rows: rows[0], stored)
        wide = np.flatnonzero(batch.counts > _WIDEST)
        keys = self._rng.random(batch.values[wide].shape) + ~batch.real[wide]
        keys[np.arange(len(wide)), batch.values[wide].argmax(axis=1)] = -1
        for rows in (batch.actions, batch.values):
            rows[wide] = np.take_along_axis(rows[wide], keys.argsort(axis=1), axis=1)
        return batch._replace(
            actions=batch.actions[:, :_WIDEST], values=batch.values[:, :_WIDEST], counts=batch.counts.clip(max=_WIDEST)
        )

    def _as_batch(self, labels: Targets) -> Batch:
        is_test = self._exclusions.holds(labels.boards)
        padding = ((0, 0), (0, _WIDEST - CANDIDATES))
        return Batch(
            labels.boards,
            np.pad(labels.actions.astype(np.int16), padding),
            np.pad(labels.values, padding),
            np.maximum(labels.counts, 1).astype(np.int32),
            ((labels.counts > 0) & ~is_test & ~_is_in_tables(labels.boards)).astype(np.float32),
        )

    def _lead(self, values: np.ndarray) -> np.ndarray:
        return abs(value_to_probability(values.max(axis=1), self._stepper.model.mate_share) - 0.5)

    def _starts(self, labelled: Batch, count: int) -> Boards:
        is_open = (self._lead(labelled.values) < _UNDECIDED) & ~_is_in_tables(labelled.boards)
        return self._rng.choice(labelled.boards[is_open] if is_open.any() else labelled.boards, count)

    def _played_on(self, labels: Targets, starts: Boards) -> Boards:
        """Mostly by the best move. Straying to another shows the network the positions that its lookahead meets."""
        rng, size = self._rng, len(starts)
        appeal = np.where(rng.random((size, 1)) < _STRAY, 0, labels.values / _TEMPERATURE)
        appeal = np.where(np.arange(CANDIDATES) < labels.counts[:, None], appeal + rng.gumbel(size=appeal.shape), -1e9)
        following = labels.following[np.arange(size), appeal.argmax(axis=1)]
        restarts = rng.random(size) < np.where(self._lead(labels.values) > _DECIDED, _RESTART_IF_DECIDED, _RESTART)
        return np.where((restarts | (labels.counts == 0) | _is_in_tables(following))[:, None], starts, following)


def _is_in_tables(boards: Boards) -> np.ndarray:
    return (boards[:, SQUARES] != ALPHABET.index(".")).sum(axis=1) <= _TABLE_PIECES
