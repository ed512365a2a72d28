"""The choices that depend on the machine: precision, attention kernel and microbatch size."""

import functools
import time
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.experimental import multihost_utils

from oneply.board.tokens import MAX_MOVES, SEQUENCE_TOKENS
from oneply.core.cores import usable_cores
from oneply.core.errors import OneplyError, log
from oneply.model.config import Dtype, ModelConfig
from oneply.model.execution import Execution
from oneply.model.layers import attend
from oneply.model.runtime import keep_compiled_programs, on_cpu
from oneply.train.config import Hardware, TrainConfig
from oneply.train.devices import Devices
from oneply.train.losses import OwnLoss
from oneply.train.step import Stepper

_CPU_MICROBATCH = 16  # Small enough to stay in the cache.
SORTED_MICROBATCH = 256  # On an accelerator. One this small holds positions with similar numbers of moves.
_ACCELERATOR_BYTES = 16 << 30  # Assumed where a device does not say.
_MOST_INPUT_WORKERS = 32
_ACTIVATION_SHARE = 0.5


def make_stepper(config: TrainConfig, own_loss: OwnLoss | None = None) -> Stepper:
    keep_compiled_programs()
    hardware, devices = config.hardware, Devices(config.hardware.layout)
    if config.recipe.batch_size % devices.count:
        raise OneplyError(
            f"A batch of {config.recipe.batch_size} does not divide among {devices.count} devices. Change --batch-size."
        )
    dtype = hardware.dtype or ("float32" if on_cpu() else "bfloat16")
    execution = Execution(dtype, hardware.rematerialise, _choose_fused_attention(config, dtype))
    each = config.recipe.batch_size // devices.count
    most = hardware.microbatch or _default_microbatch(config.model, execution)
    size = max(size for size in range(1, min(most, each) + 1) if each % size == 0)
    return Stepper(config.model, config.recipe, execution, devices, each // size, own_loss)


def input_workers(hardware: Hardware) -> int:
    """On a CPU, the step itself needs every core."""
    if hardware.input_workers is not None:
        return hardware.input_workers
    return 0 if on_cpu() else min(usable_cores() // 2, _MOST_INPUT_WORKERS)


def activation_bytes(model: ModelConfig, execution: Execution) -> int:
    """A rough count of what one example keeps for the backward pass."""
    tokens = SEQUENCE_TOKENS if model.attention == "full" else model.squares
    layer = tokens * (model.width * (10 + 4 * model.widening) + 3 * model.heads * tokens)
    layers = model.layers * tokens * model.width + 2 * layer if execution.rematerialise else model.layers * layer
    # The widest row has 218 moves: more tokens in the shared form, and more sequences in the full.
    widest = (
        layers + model.move_layers * layer * MAX_MOVES // tokens if model.attention == "shared" else MAX_MOVES * layers
    )
    total = layers if model.one_move_an_example else widest
    return total * jnp.dtype(execution.dtype).itemsize


def _default_microbatch(model: ModelConfig, execution: Execution) -> int:
    stats = jax.local_devices()[0].memory_stats() or {}
    fitting = max(
        int(_ACTIVATION_SHARE * stats.get("bytes_limit", _ACCELERATOR_BYTES)) // activation_bytes(model, execution), 1
    )
    if not model.one_move_an_example:
        fitting = min(fitting, SORTED_MICROBATCH)
    # Every host must compile the same shapes, whatever its own memory.
    return min(fitting, _CPU_MICROBATCH) if on_cpu() else int(multihost_utils.process_allgather(fitting).min())


def _choose_fused_attention(config: TrainConfig, dtype: str) -> bool:
    possible = jax.default_backend() == "gpu" and dtype == "bfloat16"
    if config.hardware.fused_attention and not possible:
        raise OneplyError("Fused attention needs an NVIDIA GPU and bfloat16. Leave hardware.fused_attention unset.")
    if config.hardware.fused_attention is not None or not possible:
        return bool(config.hardware.fused_attention)
    faster = _attention_seconds(config.model, fused=True) < _attention_seconds(config.model, fused=False)
    return bool(multihost_utils.broadcast_one_to_all(faster))


def _attention_seconds(model: ModelConfig, *, fused: bool) -> float:
    """Forward and backward, for the shapes of the inner layers and of the last."""
    keys, last_queries = (SEQUENCE_TOKENS, 1) if model.attention == "full" else (model.squares, MAX_MOVES)

    def gradient_seconds(queries: int) -> float:
        query, key = (
            jnp.ones((256, count, model.heads, model.width // model.heads), jnp.bfloat16) for count in (queries, keys)
        )
        bias = None if model.attention == "full" else jnp.ones((256, model.heads, queries, keys))
        gradient = jax.jit(jax.grad(lambda inputs: attend(*inputs, fused=fused).astype(jnp.float32).sum()))
        return best_seconds(lambda: gradient((query, key, key, bias)))

    try:
        return (model.layers - 1) * gradient_seconds(keys) + gradient_seconds(last_queries)
    except (NotImplementedError, ValueError, RuntimeError) as error:
        log.warning("cuDNN cannot fuse this attention (%s), so the plain form is used.", str(error).splitlines()[0])
        return float("inf")


def best_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The fastest of several calls, after one that compiles."""
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        jax.block_until_ready(work())
        times.append(time.perf_counter() - started)
    return min(times[1:])


def peak_flops(stepper: Stepper) -> float:
    """What all devices reach on a large matrix product: the yardstick for utilisation."""
    # A host's CPU devices share its cores, and any one of them uses them all.
    return _matmul_flops(stepper.execution.precision) * (jax.process_count() if on_cpu() else stepper.devices.count)


@functools.cache
def _matmul_flops(precision: Dtype) -> float:
    size = 1536 if on_cpu() else 8192
    matrix = jax.random.normal(jax.random.key(0), (size, size), "float32" if precision == "float32" else "bfloat16")
    product = jax.jit(functools.partial(jnp.matmul, preferred_element_type=Execution(precision).dtype))
    return 2 * size**3 / best_seconds(lambda: product(matrix, matrix))
