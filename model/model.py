"""A network with its weights, ready to score moves."""

import dataclasses
import functools
import hashlib
import time
from collections.abc import Iterator, Sequence

import chess
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from oneply.board.tokens import Boards, encode_boards, encode_moves
from oneply.board.values import bin_centres
from oneply.core.errors import OneplyError
from oneply.datasets.positions import pad_rows
from oneply.model.config import ModelConfig
from oneply.model.network import Weights, build, weight_shapes
from oneply.model.runtime import keep_compiled_programs, on_cpu

_ROW_MOVES = 48  # Nineteen positions in twenty fit. The others take several rows.
_PROBE = chess.Board("r3k2r/1P3ppp/2n5/3pP3/1b4q1/2N2N2/P4PPP/R2QK2R w KQkq d6 0 14")
_PROBE_MOVES = [chess.Move.from_uci(uci) for uci in ("e1g1", "b7a8q", "e5d6", "d1d5")]
_PROBE_CONTEXT = [1730, 1610, 21, 300, chess.D7, chess.D5, chess.E4, chess.E5]
_PROBE_TOLERANCE = 2e-4


@dataclasses.dataclass(frozen=True)
class Prediction:
    """For the moves of one position, in the order given."""

    values: Float[np.ndarray, " moves"]  # The mean over the bins' centres, on the scale of `to_values`.
    distributions: Float[np.ndarray, "moves bins"]
    policy_logits: Float[np.ndarray, " moves"]  # Zeros from a model without a policy.


@functools.partial(jax.jit, static_argnums=0)
def _predict(
    config: ModelConfig, weights: Weights, boards: Array, actions: Array, context: Array | None
) -> tuple[Array, Array, Array]:
    with jax.default_matmul_precision("highest"):
        scores = build(config, weights)(boards, actions, context)
        distributions = jax.nn.softmax(scores.bin_logits)
        values = distributions @ bin_centres(config.bins)
    return values, distributions, jnp.zeros_like(values) if scores.policy_logits is None else scores.policy_logits


def _row_moves(config: ModelConfig) -> int:
    return _ROW_MOVES if config.attention == "shared" and config.target != "state_value" else 1


def _batch_sizes(config: ModelConfig) -> tuple[int, int]:
    """The only two numbers of rows that are ever compiled. Small batches stay within a CPU's cache."""
    if _row_moves(config) > 1:
        return (8 if on_cpu() else 128, 1)
    return (16, 4) if on_cpu() else (1024, 32)


def _rows(config: ModelConfig, actions: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
    """Moves in rows of one width: each row's position, its moves, and how many of them are real."""
    width, counts = _row_moves(config), np.array(list(map(len, actions)))
    rows_each = -(-counts // width)
    filled = np.full(rows_each.sum(), width)
    filled[np.cumsum(rows_each) - 1] = counts - (rows_each - 1) * width
    return np.repeat(np.arange(len(counts)), rows_each), pad_rows(np.concatenate(actions), filled, width), filled


def _probe_inputs(config: ModelConfig, count: int) -> tuple[Boards, np.ndarray | None]:
    return encode_boards([_PROBE] * count), np.array([_PROBE_CONTEXT] * count, np.int16) if config.rated else None


def probe(config: ModelConfig, weights: Weights) -> list[float]:
    """The outputs for one fixed position. Stored beside weights, they tell whether the code still means the same."""
    _, actions, _ = _rows(config, [encode_moves(_PROBE_MOVES)])
    boards, context = _probe_inputs(config, len(actions))
    values, _, policy = jax.device_get(_predict(config, weights, boards, actions, context))
    return [*values.ravel()[: len(_PROBE_MOVES)].tolist(), *np.tanh(policy.ravel()[: len(_PROBE_MOVES)] / 8).tolist()]


class Model:
    """`seconds` adds up the time spent inside the network."""

    def __init__(self, config: ModelConfig, weights: Weights, provenance: dict[str, object] | None = None) -> None:
        shapes = {name: tuple(weight.shape) for name, weight in weights.items()}
        if wrong := sorted({name for name, _ in shapes.items() ^ weight_shapes(config).items()}):
            raise OneplyError(
                f"These weights do not fit the network that this code builds: {', '.join(wrong[:4])} differ. "
                "Use the version of the code that trained them."
            )
        keep_compiled_programs()
        self.config, self.weights, self.provenance = config, jax.device_put(dict(weights)), provenance or {}
        self.seconds = 0.0

    @functools.cached_property
    def sha256(self) -> str:
        """Of the weights alone, so it is the same in a run and in a model file."""
        digest = hashlib.sha256()
        for name in sorted(self.weights):
            digest.update(np.ascontiguousarray(self.weights[name]).data)
        return digest.hexdigest()

    def check_probe(self, recorded: Sequence[float], where: object) -> None:
        if not np.allclose(probe(self.config, self.weights), recorded, rtol=0, atol=_PROBE_TOLERANCE):
            raise OneplyError(
                f"{where} does not give the outputs that it gave when it was saved: the network's code has changed, "
                "or the weights are damaged. Use the version of the code that trained it."
            )

    def predict(
        self, boards: Boards, actions: Sequence[np.ndarray], context: np.ndarray | None = None
    ) -> list[Prediction]:
        """Scores the moves `actions[i]`, of which there is at least one, in position `boards[i]`.

        A rated model needs `context`, and no other takes it.
        """
        if not len(boards):
            return []
        assert (context is not None) == self.config.rated
        owners, row_actions, filled = _rows(self.config, actions)
        started = time.perf_counter()
        pending = [
            _predict(
                self.config,
                self.weights,
                boards[owners[rows]],
                row_actions[rows],
                None if context is None else context[owners[rows]],
            )
            for rows in self._batches(len(filled))
        ]
        results = jax.device_get(pending)
        self.seconds += time.perf_counter() - started
        real = np.arange(row_actions.shape[1]) < filled[:, None]
        ends = np.cumsum(list(map(len, actions)))[:-1]
        outputs = (np.split(np.concatenate(parts)[: len(real)][real], ends) for parts in zip(*results, strict=True))
        return list(map(Prediction, *outputs))

    def _batches(self, rows: int) -> Iterator[np.ndarray]:
        start, (large, small) = 0, _batch_sizes(self.config)
        while start < rows:
            size = large if rows - start > 3 * large // 4 else small
            yield np.minimum(np.arange(start, start + size), rows - 1)
            start += size

    def warm_up(self, *, batches: bool = True) -> None:
        """Compiles now all that `predict` may need: for one position at a time, and with `batches` for any number."""
        large, small = _batch_sizes(self.config)
        for rows in (large, small) if batches or _row_moves(self.config) == 1 else (small,):
            boards, context = _probe_inputs(self.config, rows)
            self.predict(boards, [encode_moves(_PROBE_MOVES[:1])] * rows, context)
