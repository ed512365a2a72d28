"""A network with its weights, ready to score moves."""

import functools
import hashlib
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import chess
import jax
import msgspec
import numpy as np

from oneply.board.tokens import MAX_MOVES, Boards, encode_boards, encode_moves
from oneply.core.allocator import share_one_arena
from oneply.core.errors import OneplyError
from oneply.datasets.exclusions import Sets
from oneply.model.config import Dtype, ModelConfig
from oneply.model.feature_programs import feature_programs
from oneply.model.features.records import FeatureSet
from oneply.model.programs import read_cached, write_cached
from oneply.model.runtime import keep_compiled_programs, on_cpu
from oneply.model.scorer import Prediction
from oneply.model.scoring import (
    Outputs,
    Rows,
    cpu_threads,
    launch_sizes,
    launch_widths,
    launches,
    move_rows,
    row_moves,
    run_launch,
)

if TYPE_CHECKING:  # They import Flax, which a model does not need while its programs are cached.
    from oneply.model.activations import Replacement
    from oneply.model.network import Weights

_CPU_POSITIONS = 256
_PROBE = chess.Board("r3k2r/1P3ppp/2n5/3pP3/1b4q1/2N2N2/P4PPP/R2QK2R w KQkq d6 0 14")
_PROBE_MOVES = [chess.Move.from_uci(uci) for uci in ("e1g1", "b7a8q", "e5d6", "d1d5")]
_PROBE_CONTEXT = [1730, 1610, 21, 300, chess.D7, chess.D5, chess.E4, chess.E5]
_PROBE_TOLERANCE = 2e-4


def probe_inputs(config: ModelConfig, count: int) -> tuple[Boards, np.ndarray | None]:
    return encode_boards([_PROBE] * count), np.array([_PROBE_CONTEXT] * count, np.int16) if config.rated else None


def probe(config: ModelConfig, weights: "Weights", *, will_play: bool = False) -> list[float]:
    """The outputs for one fixed position. Stored beside weights, they tell whether the code still means the same.

    A model that `will_play` shares its program with play. Another need not wait for that to be optimised.
    """
    _, actions, _ = move_rows(config, [encode_moves(_PROBE_MOVES)])
    boards, context = probe_inputs(config, len(actions))
    rows = Rows(boards, actions, context)
    if not on_cpu():  # Padded to a size that play compiles anyway.
        rows = rows.take(next(launches(config, len(actions))))
    values, policy, _ = jax.device_get(
        run_launch(config, "float32", row_moves(config), weights, rows, is_one_off=not will_play)
    )
    return [*values.ravel()[: len(_PROBE_MOVES)].tolist(), *np.tanh(policy.ravel()[: len(_PROBE_MOVES)] / 8).tolist()]


@functools.cache
def _expected_shapes(config: ModelConfig) -> dict[str, tuple[int, ...]]:
    """`weight_shapes`, which are kept between starts. A user's class may have been edited since."""
    cached = None if config.network else read_cached(("shapes", config))
    if cached:
        return msgspec.json.decode(cached, type=dict[str, tuple[int, ...]])
    from oneply.model.network import weight_shapes

    shapes = weight_shapes(config)
    if not config.network:
        write_cached(("shapes", config), msgspec.json.encode(shapes))
    return shapes


class Model:
    """`seconds` adds up the time that the host has spent launching the network and waiting for it.

    `excluded_sets` holds the positions of the test sets that the provenance records: see `oneply.model.kept_out`.
    """

    replacements: tuple["Replacement", ...] = ()  # Of activations: see `oneply.model.changed`.

    def __init__(
        self,
        config: ModelConfig,
        weights: "Weights",
        provenance: dict[str, object] | None = None,
        excluded_sets: Sets | None = None,
    ) -> None:
        shapes = {name: tuple(weight.shape) for name, weight in weights.items()}
        if wrong := sorted({name for name, _ in shapes.items() ^ _expected_shapes(config).items()}):
            raise OneplyError(
                f"These weights do not fit the network that this code builds: {', '.join(wrong[:4])} differ. "
                "Use the version of the code that trained them."
            )
        keep_compiled_programs()
        share_one_arena()  # Before JAX starts its threads, in case this process goes on to train.
        self.config, self.weights, self.provenance = config, jax.device_put(dict(weights)), provenance or {}
        self.excluded_sets, self.seconds = excluded_sets or {}, 0.0

    @classmethod
    def untrained(cls, config: ModelConfig, seed: int) -> "Model":
        from oneply.model.network import initial_weights

        return cls(config, initial_weights(config, seed), {"step": 0})

    @property
    def is_untrained(self) -> bool:
        return self.provenance.get("step") == 0

    def with_weights(self, config: ModelConfig, weights: "Weights") -> "Model":
        """It keeps this one's history."""
        return Model(config, weights, self.provenance, self.excluded_sets)

    @functools.cached_property
    def sha256(self) -> str:
        """Of the weights alone, so it is the same in a run and in a model file."""
        digest = hashlib.sha256()
        for name in sorted(self.weights):
            digest.update(np.ascontiguousarray(self.weights[name]).data)
        return digest.hexdigest()

    def check_probe(self, recorded: Sequence[float], where: object) -> None:
        """A checkpoint that was written on a signal has none recorded."""
        if not recorded:
            return
        if not np.allclose(probe(self.config, self.weights, will_play=True), recorded, rtol=0, atol=_PROBE_TOLERANCE):
            raise OneplyError(
                f"{where} does not give the outputs that it gave when it was saved: the network's code has changed, "
                "or the weights are damaged. Use the version of the code that trained it."
            )

    def require_unchanged(self, purpose: str) -> None:
        """For whatever takes the weights alone, and would lose a replaced activation without a word."""
        if self.replacements:
            raise OneplyError(
                f"A model with a replaced activation cannot be {purpose}, since the change is not in its weights. "
                "Use the original, and call replace_activation on the result."
            )

    @property
    def batch_size(self) -> int:
        """How many positions to hand over at once. On an accelerator, those of real games then fit one launch."""
        if on_cpu():
            return _CPU_POSITIONS
        rows_each = 1.25 if row_moves(self.config) > 1 else 42
        return max(int(launch_sizes(self.config, cpu=False)[-1] / rows_each), 1)

    def predict(
        self,
        boards: Boards,
        actions: Sequence[np.ndarray],
        context: np.ndarray | None = None,
        *,
        distributions: bool = True,
    ) -> list[Prediction]:
        """Scores the moves `actions[i]`, of which there is at least one, in position `boards[i]`.

        A rated model needs `context`, and no other takes it.
        """
        return self.launch(boards, actions, context, "float32", distributions=distributions)()

    def launch(
        self,
        boards: Boards,
        actions: Sequence[np.ndarray],
        context: np.ndarray | None,
        dtype: Dtype,
        *,
        distributions: bool,
    ) -> Callable[[], list[Prediction]]:
        """Starts what `predict` does, and returns a function that waits for it. The host is free in between."""
        if not len(boards):
            return list
        assert (context is not None) == self.config.rated
        owners, row_actions, filled = move_rows(self.config, actions)
        # Rows of about as many moves go together, so that most launches can be cut narrow.
        order = np.argsort(filled, kind="stable")
        inputs = Rows(boards[owners], row_actions, None if context is None else context[owners])
        divided = [order[each] for each in launches(self.config, len(order))]

        def run(rows: np.ndarray) -> Outputs:
            width = next(each for each in launch_widths(self.config, len(rows)) if each >= filled[rows].max())
            outputs = run_launch(self.config, dtype, width, self.weights, inputs.take(rows), self.replacements)
            return outputs[: 2 + distributions]  # They are 128 times the size of the rest, and are seldom wanted.

        started, side_by_side = time.perf_counter(), on_cpu() and len(divided) > 1
        pending = (
            cpu_threads().map(lambda rows: jax.device_get(run(rows)), divided)
            if side_by_side
            else list(map(run, divided))
        )
        self.seconds += time.perf_counter() - started

        def collect() -> list[Prediction]:
            started = time.perf_counter()
            results = jax.device_get(list(pending))
            self.seconds += time.perf_counter() - started
            return _by_position(results, divided, filled, list(map(len, actions)))

        return collect

    def warm_up(self, *, batches: bool = True, dtype: Dtype = "float32") -> None:
        """Compiles all that `predict` may wait for: for one position at a time, and with `batches` for any number."""
        config, wanted = self.config, FeatureSet.of(self.config)
        sizes, of_one = launch_sizes(config, cpu=on_cpu()), -(-MAX_MOVES // row_moves(config))
        if batches and wanted and on_cpu():
            for rows in sizes:
                feature_programs(wanted, config.rated).optimise(rows).result()
        for rows in (
            sizes if batches else {len(each) for count in range(of_one) for each in launches(config, count + 1)}
        ):
            boards, context = probe_inputs(config, rows)
            for width in launch_widths(config, rows):
                actions = [encode_moves(_PROBE_MOVES[:1] * width)] * rows
                self.launch(boards, actions, context, dtype, distributions=False)()


def _by_position(
    results: Sequence[Outputs], divided: Sequence[np.ndarray], filled: np.ndarray, counts: Sequence[int]
) -> list[Prediction]:
    """Undoes the division into rows and launches."""
    starts, outputs = np.cumsum(filled) - filled, []
    for parts in zip(*results, strict=True):
        by_move = np.empty((filled.sum(), *parts[0].shape[2:]), parts[0].dtype)
        for part, rows in zip(parts, divided, strict=True):
            columns = np.arange(part.shape[1])
            real = columns < filled[rows, None]
            by_move[(starts[rows, None] + columns)[real]] = part[real]
        outputs.append(np.split(by_move, np.cumsum(counts)[:-1]))
    return list(map(Prediction, *outputs))
