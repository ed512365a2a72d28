"""A network with its weights, ready to score moves."""

import functools
import hashlib
import time
from collections.abc import Callable, Iterator, Sequence

import chess
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from oneply.board.tokens import MAX_MOVES, Boards, encode_boards, encode_moves
from oneply.board.values import bin_centres
from oneply.core.errors import OneplyError
from oneply.datasets.exclusions import Sets
from oneply.datasets.positions import pad_rows
from oneply.model.activations import Replacement, run_tapped
from oneply.model.config import Dtype, ModelConfig
from oneply.model.execution import Execution
from oneply.model.network import Weights, build, initial_weights, weight_shapes
from oneply.model.runtime import QUICK_COMPILE, keep_compiled_programs, on_cpu
from oneply.model.scorer import Prediction

_ROW_MOVES = 48  # Nineteen positions in twenty fit. The others take several rows.
_SHARED_ROWS, _MOST_FULL_ROWS = 1280, 16_384  # The largest launch on an accelerator.
_FULL_CHANNELS = 128 * _MOST_FULL_ROWS  # Rows times width, which keeps a launch within the smallest accelerators.
_CPU_POSITIONS = 64
_PROBE = chess.Board("r3k2r/1P3ppp/2n5/3pP3/1b4q1/2N2N2/P4PPP/R2QK2R w KQkq d6 0 14")
_PROBE_MOVES = [chess.Move.from_uci(uci) for uci in ("e1g1", "b7a8q", "e5d6", "d1d5")]
_PROBE_CONTEXT = [1730, 1610, 21, 300, chess.D7, chess.D5, chess.E4, chess.E5]
_PROBE_TOLERANCE = 2e-4


@functools.partial(jax.jit, static_argnums=(0, 1))
def _predict(
    config: ModelConfig,
    dtype: Dtype,
    weights: Weights,
    boards: Array,
    actions: Array,
    context: Array | None,
    replacements: Sequence[Replacement] = (),
) -> tuple[Array, Array, Array]:
    with jax.default_matmul_precision("highest" if dtype == "float32" else "default"):
        network, inputs = build(config, weights, Execution(dtype)), (boards, actions, context)
        scores = run_tapped(network, *inputs, replacements).scores if replacements else network(*inputs)
    distributions = jax.nn.softmax(scores.bin_logits)
    values = jnp.matmul(distributions, bin_centres(config.bins), precision="highest")
    return values, jnp.zeros_like(values) if scores.policy_logits is None else scores.policy_logits, distributions


_predict_once = jax.jit(_predict.__wrapped__, static_argnums=(0, 1), compiler_options=QUICK_COMPILE)  # type: ignore[attr-defined]


def _row_moves(config: ModelConfig) -> int:
    return _ROW_MOVES if config.attention == "shared" and config.target != "state_value" else 1


def launch_sizes(config: ModelConfig, *, cpu: bool) -> list[int]:
    """The only numbers of rows that are ever compiled, smallest first. On a CPU small batches stay within the cache."""
    if cpu:
        return [1, 8] if _row_moves(config) > 1 else [4, 16]
    largest = _SHARED_ROWS if _row_moves(config) > 1 else min(_FULL_CHANNELS // config.width, _MOST_FULL_ROWS)
    return [max(largest // part, 1) for part in (256, 64, 16, 4, 2, 1)]


def move_rows(config: ModelConfig, actions: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
    """Moves in rows of one width: each row's position, its moves, and how many of them are real."""
    width, counts = _row_moves(config), np.array(list(map(len, actions)))
    rows_each = -(-counts // width)
    filled = np.full(rows_each.sum(), width)
    filled[np.cumsum(rows_each) - 1] = counts - (rows_each - 1) * width
    return np.repeat(np.arange(len(counts)), rows_each), pad_rows(np.concatenate(actions), filled, width), filled


def probe_inputs(config: ModelConfig, count: int) -> tuple[Boards, np.ndarray | None]:
    return encode_boards([_PROBE] * count), np.array([_PROBE_CONTEXT] * count, np.int16) if config.rated else None


def probe(config: ModelConfig, weights: Weights, *, will_play: bool = False) -> list[float]:
    """The outputs for one fixed position. Stored beside weights, they tell whether the code still means the same.

    A model that `will_play` shares its program with play. Another need not wait for that to be optimised.
    """
    _, actions, _ = move_rows(config, [encode_moves(_PROBE_MOVES)])
    boards, context = probe_inputs(config, len(actions))
    predict = _predict if will_play or not on_cpu() else _predict_once
    values, policy, _ = jax.device_get(predict(config, "float32", weights, boards, actions, context))
    return [*values.ravel()[: len(_PROBE_MOVES)].tolist(), *np.tanh(policy.ravel()[: len(_PROBE_MOVES)] / 8).tolist()]


class Model:
    """`seconds` adds up the time that the host has spent launching the network and waiting for it.

    `excluded_sets` holds the positions of the test sets that the provenance records: see `oneply.model.kept_out`.
    """

    replacements: tuple[Replacement, ...] = ()  # Of activations: see `oneply.model.changed`.

    def __init__(
        self,
        config: ModelConfig,
        weights: Weights,
        provenance: dict[str, object] | None = None,
        excluded_sets: Sets | None = None,
    ) -> None:
        shapes = {name: tuple(weight.shape) for name, weight in weights.items()}
        if wrong := sorted({name for name, _ in shapes.items() ^ weight_shapes(config).items()}):
            raise OneplyError(
                f"These weights do not fit the network that this code builds: {', '.join(wrong[:4])} differ. "
                "Use the version of the code that trained them."
            )
        keep_compiled_programs()
        self.config, self.weights, self.provenance = config, jax.device_put(dict(weights)), provenance or {}
        self.excluded_sets, self.seconds = excluded_sets or {}, 0.0

    @classmethod
    def untrained(cls, config: ModelConfig, seed: int) -> "Model":
        return cls(config, initial_weights(config, seed), {"step": 0})

    @property
    def is_untrained(self) -> bool:
        return self.provenance.get("step") == 0

    def with_weights(self, config: ModelConfig, weights: Weights) -> "Model":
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
        rows_each = 1.25 if _row_moves(self.config) > 1 else 42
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
        started = time.perf_counter()
        pending = [
            _predict(
                self.config,
                dtype,
                self.weights,
                boards[owners[rows]],
                row_actions[rows],
                None if context is None else context[owners[rows]],
                self.replacements,
            )[: 2 + distributions]  # They are 128 times the size of the rest, and stay on the device unless wanted.
            for rows in self.batches(len(filled))
        ]
        self.seconds += time.perf_counter() - started

        def collect() -> list[Prediction]:
            started = time.perf_counter()
            results = jax.device_get(pending)
            self.seconds += time.perf_counter() - started
            real = np.arange(row_actions.shape[1]) < filled[:, None]
            ends = np.cumsum(list(map(len, actions)))[:-1]
            outputs = (np.split(np.concatenate(parts)[: len(real)][real], ends) for parts in zip(*results, strict=True))
            return list(map(Prediction, *outputs))

        return collect

    def batches(self, rows: int) -> Iterator[np.ndarray]:
        """A launch costs an accelerator more than padding does, and a CPU less."""
        start, sizes = 0, launch_sizes(self.config, cpu=on_cpu())
        while (left := rows - start) > 0:
            size = next((size for size in sizes if size >= left), sizes[-1])
            size = sizes[0] if on_cpu() and left <= 3 * size // 4 else size
            yield np.minimum(np.arange(start, start + size), rows - 1)
            start += size

    def warm_up(self, *, batches: bool = True, dtype: Dtype = "float32") -> None:
        """Compiles now all that `predict` may need: for one position at a time, and with `batches` for any number."""
        sizes, of_one = launch_sizes(self.config, cpu=on_cpu()), -(-MAX_MOVES // _row_moves(self.config))
        for rows in sizes if batches else {len(each) for count in range(of_one) for each in self.batches(count + 1)}:
            boards, context = probe_inputs(self.config, rows)
            actions = [encode_moves(_PROBE_MOVES[:1])] * rows
            self.launch(boards, actions, context, dtype, distributions=False)()
