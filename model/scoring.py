"""Running a network on rows of moves: the launches into which they are divided, and the program for each."""

import concurrent.futures
import functools
import os
import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from oneply.board.values import bin_centres
from oneply.core.cores import usable_cores
from oneply.datasets.positions import pad_rows
from oneply.model.config import Dtype, ModelConfig
from oneply.model.execution import Execution
from oneply.model.feature_programs import BATCH_ROWS, ROW_MOVES, feature_programs, joined
from oneply.model.features.records import Features, FeatureSet
from oneply.model.programs import Program
from oneply.model.runtime import FULL_COMPILE, LIGHT_COMPILE, QUICK_COMPILE, jitted, on_cpu

if TYPE_CHECKING:
    from oneply.model.activations import Replacement
    from oneply.model.network import Weights

_SHARED_ROWS, _MOST_FULL_ROWS = 1280, 16_384  # The largest launch on an accelerator.
_FULL_CHANNELS = 128 * _MOST_FULL_ROWS  # Rows times width, which keeps a launch within the smallest accelerators.
# The shared form takes a quarter of a minute to compile for each size. Up to this width, padding costs less than that.
_WIDEST_CHEAP = 256
_CPU_WIDTHS = (24, 32, 40, ROW_MOVES)  # To which a batch of rows is cut, since a third of each would be padding.
# Of a batch. Up to the first, the smallest launches cost a CPU less than padding does. Up to the second they spare the
# compiling of a batch, which one position then never needs.
_MOST_LEFT_OVER, _MOST_SINGLES = 3 / 8, 5 / 8

Outputs = Sequence[Any]  # Values, policy logits and distributions, each as [rows, moves, ...].


class Rows(NamedTuple):
    """NumPy or JAX arrays."""

    boards: Any  # [rows, 77]
    actions: Any  # [rows, moves]
    context: Any  # [rows, fields] for a rated model, and else None.

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(*(None if each is None else each[rows] for each in self))


def row_moves(config: ModelConfig) -> int:
    return ROW_MOVES if config.attention == "shared" and config.target != "state_value" else 1


def move_rows(config: ModelConfig, actions: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
    """Moves in rows of one width: each row's position, its moves, and how many of them are real."""
    width, counts = row_moves(config), np.array(list(map(len, actions)))
    rows_each = -(-counts // width)
    filled = np.full(rows_each.sum(), width)
    filled[np.cumsum(rows_each) - 1] = counts - (rows_each - 1) * width
    return np.repeat(np.arange(len(counts)), rows_each), pad_rows(np.concatenate(actions), filled, width), filled


def launch_sizes(config: ModelConfig, *, cpu: bool) -> list[int]:
    """The only numbers of rows that are ever compiled, smallest first. On a CPU small batches stay within the cache."""
    if cpu:
        return [1, BATCH_ROWS] if config.attention == "shared" else [4, 16]
    if row_moves(config) > 1 and config.width <= _WIDEST_CHEAP:
        return [_SHARED_ROWS // 16, _SHARED_ROWS]
    largest = _SHARED_ROWS if row_moves(config) > 1 else min(_FULL_CHANNELS // config.width, _MOST_FULL_ROWS)
    return [max(largest // part, 1) for part in (256, 64, 16, 4, 2, 1)]


def launches(config: ModelConfig, rows: int) -> Iterator[np.ndarray]:
    """The indices of each one's rows. The last row is repeated as padding."""
    start, sizes = 0, launch_sizes(config, cpu=on_cpu())
    while (left := rows - start) > 0:
        size = next((size for size in sizes if size >= left), sizes[-1])
        if on_cpu() and (left <= _MOST_LEFT_OVER * size or rows <= _MOST_SINGLES * size):
            size = sizes[0]
        yield np.minimum(np.arange(start, start + size), rows - 1)
        start += size


def launch_widths(config: ModelConfig, rows: int) -> Sequence[int]:
    """The only numbers of moves that are ever compiled for so many rows, narrowest first."""
    is_cut = on_cpu() and rows > 1 and row_moves(config) > 1 and not config.network
    return _CPU_WIDTHS if is_cut else [row_moves(config)]


def features_apart(config: ModelConfig, rows: Rows) -> list | None:
    """What their own program returns. None where the network computes them itself, or has none."""
    wanted = FeatureSet.of(config)
    return feature_programs(wanted, config.rated)(*rows) if wanted and on_cpu() else None


def predict(
    config: ModelConfig,
    dtype: Dtype,
    width: int,
    weights: "Weights",
    rows: Rows,
    computed: list | None = None,
    replacements: Sequence["Replacement"] = (),
) -> tuple[Array, Array, Array]:
    """The first `width` moves of each row. `computed` is from `features_apart`."""
    # They import Flax, which a cached program does not need.
    from oneply.model.activations import run_tapped
    from oneply.model.network import build

    features: Features | None = joined([[computed]], len(rows.boards), width) if computed else None
    with jax.default_matmul_precision("highest" if dtype == "float32" else "default"):
        network, inputs = (
            build(config, weights, Execution(dtype, for_cpu=on_cpu())),
            (rows.boards, rows.actions[:, :width], rows.context),
        )
        if replacements:
            scores = run_tapped(network, *inputs, replacements, features=features).scores
        else:
            scores = network(*inputs, features) if features else network(*inputs)
    distributions = jax.nn.softmax(scores.bin_logits)
    values = jnp.matmul(distributions, bin_centres(config.bins), precision="highest")
    return values, jnp.zeros_like(values) if scores.policy_logits is None else scores.policy_logits, distributions


_programs: dict[object, Program] = {}
_compiling = threading.Lock()


def run_launch(
    config: ModelConfig,
    dtype: Dtype,
    width: int,
    weights: "Weights",
    rows: Rows,
    replacements: Sequence["Replacement"] = (),
    *,
    is_one_off: bool = False,
) -> Outputs:
    """It may return before the device has finished. A launch that `is_one_off` is not worth optimising."""
    arguments = (weights, rows, features_apart(config, rows))
    if config.network or replacements or not on_cpu():  # A user's code is known only by tracing it.
        return jitted(predict, static_argnums=(0, 1, 2))(config, dtype, width, *arguments, replacements)
    options = QUICK_COMPILE if is_one_off else LIGHT_COMPILE if len(rows.boards) == 1 else FULL_COMPILE
    types = tuple(each.dtype for each in jax.tree.leaves((weights, rows)))
    key = (config, dtype, width, len(rows.boards), is_one_off, types)
    if key not in _programs:
        with _compiling:
            function, identity = functools.partial(predict, config, dtype, width), (*key, options)
            program = _programs.get(key) or Program.load(identity)
            _programs[key] = program or Program.compile(identity, function, arguments, options)
    return _programs[key](*arguments)


@functools.cache
def cpu_threads() -> concurrent.futures.ThreadPoolExecutor:
    """Small programs keep several cores busy only if they run side by side."""
    return concurrent.futures.ThreadPoolExecutor(int(os.environ.get("PJRT_NPROC") or usable_cores()))
