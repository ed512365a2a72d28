"""Batches for an accelerator: a third from Stockfish's labels as they arrive, and the rest from a lookahead."""

import collections
import concurrent.futures
import time
from collections.abc import Callable, Iterator, Sequence

import jax
import numpy as np

from oneply.board.tokens import ALPHABET, SQUARES, Boards
from oneply.board.values import value_to_probability
from oneply.core.errors import OneplyError
from oneply.datasets.dataset import open_data
from oneply.datasets.exclusions import Exclusions
from oneply.datasets.positions import Positions
from oneply.datasets.shards import Shard
from oneply.model.model import Model
from oneply.model.network import Weights
from oneply.speedrun.lookahead import CANDIDATES, Labels, Lookahead
from oneply.storage.places import Place
from oneply.train.examples import Batch, make_batch, mirrored_safely
from oneply.train.step import Stepper

_WIDEST = 48  # Of Stockfish's moves. Where there are more, the best stays and the others are drawn.
_SECONDS_BETWEEN_LOOKS = 5
_PIECES_A_DRAW = 16
_WEAR = 0.7  # How much less likely a piece of the data is to be drawn, for each time that it has been read.
_TAUGHT_SHARE = 0.15  # Of the run.
_STEPS_BETWEEN_PLIES = 32  # So that a game's positions are not trained on in a row.
_RESTART, _RESTART_IF_DECIDED, _STRAY = 1 / 16, 0.3, 0.25  # Chances, at each ply.
_UNDECIDED, _DECIDED = 0.25, 0.4  # Distances from an even game, in win probability.
_TEMPERATURE = 0.005
_TABLE_PIECES = 4  # Such endings have exact labels.


class Stock:
    """The training positions of `datasets`, and those that labelling adds to `growing`, all in memory."""

    def __init__(self, datasets: Sequence[Place], growing: Place) -> None:
        self._pieces = [block for each in datasets for block in open_data(each).blocks("train")]
        self._growing, self._known, self._looked = growing, set[str](), -np.inf
        self._drawn = np.zeros(0)

    def draw(self, count: int, rng: np.random.Generator) -> Positions:
        self._take_in_new_shards()
        sizes = np.array(list(map(len, self._pieces)))
        readings = self._drawn / np.maximum(sizes, 1)
        weights = sizes * _WEAR ** (readings - readings[sizes > 0].min())
        chosen = rng.choice(len(sizes), _PIECES_A_DRAW, p=weights / weights.sum())
        shares = np.bincount(np.arange(count) % _PIECES_A_DRAW, minlength=_PIECES_A_DRAW)
        np.add.at(self._drawn, chosen, shares)
        return Positions.concatenate(
            [self._pieces[i].take(rng.integers(sizes[i], size=share)) for i, share in zip(chosen, shares, strict=True)]
        )

    def _take_in_new_shards(self) -> None:
        if time.monotonic() - self._looked < _SECONDS_BETWEEN_LOOKS:
            return
        for path in sorted(self._growing.glob("train-*.shard")):
            if path.name not in self._known:
                with path.open("rb") as file:
                    self._pieces.append(Positions.concatenate(list(Shard(file, str(path)))))
                self._known.add(path.name)
        self._drawn, self._looked = np.pad(self._drawn, (0, len(self._pieces) - len(self._drawn))), time.monotonic()


class LookaheadFeed:
    """The network plays on from Stockfish's positions. `teacher` stands in for it while it is still weak."""

    widths = (_WIDEST, CANDIDATES)

    def __init__(self, stock: Stock, teacher: Model | None) -> None:
        self._stock, self._teacher = stock, teacher

    def batches(
        self, stepper: Stepper, step: int, state: Callable[[], tuple[Weights, float]], exclusions: Exclusions
    ) -> Iterator[Batch]:
        self._exclusions = exclusions
        model, size = stepper.model, stepper.recipe.batch_size
        if size % (3 * stepper.devices.count) or model.one_move_an_example or not model.policy:
            raise OneplyError(
                "A lookahead needs the shared form with a policy, and a batch size that is a multiple of "
                f"{3 * stepper.devices.count}. Try --preset medium."
            )
        if self._teacher and self._teacher.config.mate_share != model.mate_share:
            self._teacher = None  # Its values are on another scale.
        self._stepper, self._rng = stepper, np.random.default_rng([stepper.recipe.seed, step])
        # In threads, beside the training step's own compilation.
        compiler = concurrent.futures.ThreadPoolExecutor()
        lookaheads = [
            compiler.submit(Lookahead, config, stepper.execution, stepper.devices, 2 * size // 3)
            for config in (model, *([self._teacher.config] if self._teacher else []))
        ]
        compiler.shutdown(wait=False)

        def launch(boards: Boards) -> Callable[[], Labels]:
            weights, share_done = state()
            seed = int(self._rng.integers(2**32))
            if self._teacher and share_done < _TAUGHT_SHARE:
                return lookaheads[1].result().launch(self._teacher.weights, boards, seed)
            return lookaheads[0].result().launch(weights, boards, seed)

        return self._mixed(launch, size // 3)

    def _mixed(self, launch: Callable[[Boards], Callable[[], Labels]], third: int) -> Iterator[Batch]:
        games = collections.deque(
            self._starts(self._labelled(4 * third), 2 * third) for _ in range(_STEPS_BETWEEN_PLIES)
        )
        pending = launch(games.popleft())
        while True:
            collect, pending = pending, launch(games.popleft())  # The device works on these while the host mixes.
            labelled, looked_at = self._labelled(third), collect()
            games.append(self._played_on(looked_at, self._starts(labelled, 2 * third)))
            yield jax.tree.map(
                lambda *rows: np.concatenate(rows).reshape(self._stepper.microbatches, -1, *rows[0].shape[1:]),
                self._as_batch(looked_at),
                labelled,
            )

    def _labelled(self, count: int) -> Batch:
        positions = self._stock.draw(count, self._rng)
        if self._stepper.recipe.mirror:
            positions = mirrored_safely(positions, self._rng.random(count) < 0.5, self._exclusions)
        importance = ~self._exclusions.holds(positions.boards)
        batch = jax.tree.map(lambda rows: rows[0], make_batch(positions, importance, self._stepper.model, 1))
        wide = np.flatnonzero(batch.counts > _WIDEST)
        keys = self._rng.random(batch.values[wide].shape) + ~batch.real[wide]
        keys[np.arange(len(wide)), batch.values[wide].argmax(axis=1)] = -1
        for rows in (batch.actions, batch.values):
            rows[wide] = np.take_along_axis(rows[wide], keys.argsort(axis=1), axis=1)
        return batch._replace(
            actions=batch.actions[:, :_WIDEST], values=batch.values[:, :_WIDEST], counts=batch.counts.clip(max=_WIDEST)
        )

    def _as_batch(self, labels: Labels) -> Batch:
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

    def _played_on(self, labels: Labels, starts: Boards) -> Boards:
        """Mostly by the best move. Straying to another shows the network the positions that its lookahead meets."""
        rng, size = self._rng, len(starts)
        appeal = np.where(rng.random((size, 1)) < _STRAY, 0, labels.values / _TEMPERATURE)
        appeal = np.where(np.arange(CANDIDATES) < labels.counts[:, None], appeal + rng.gumbel(size=appeal.shape), -1e9)
        following = labels.following[np.arange(size), appeal.argmax(axis=1)]
        restarts = rng.random(size) < np.where(self._lead(labels.values) > _DECIDED, _RESTART_IF_DECIDED, _RESTART)
        return np.where((restarts | (labels.counts == 0) | _is_in_tables(following))[:, None], starts, following)


def _is_in_tables(boards: Boards) -> np.ndarray:
    return (boards[:, SQUARES] != ALPHABET.index(".")).sum(axis=1) <= _TABLE_PIECES
