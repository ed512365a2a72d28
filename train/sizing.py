"""The memory that a step needs, and the settings that follow. It asks no device, so it also serves for planning."""

from typing import NamedTuple

from oneply.board.tokens import MAX_MOVES, SEQUENCE_TOKENS
from oneply.core.errors import OneplyError
from oneply.model.config import Dtype, ModelConfig
from oneply.model.execution import Execution
from oneply.model.features.after_move.summary import AFTER_MOVE
from oneply.model.features.threats.answers import ANSWERS
from oneply.model.features.widths import input_widths
from oneply.model.network import count_parameters
from oneply.train.config import TrainConfig

_CPU_MICROBATCH = 16  # Twice as many spend less time on the weights, where a batch still has enough for several cores.
_NARROWEST_MIXED = 96  # Below it, rounding the operands costs what the faster products save.
SORTED_MICROBATCH = 1024  # Large enough to fill a GPU, while most of a batch of 4,096 is still cut narrow.
_AFTER_MOVE_WORKING_BYTES = 3000
_MEMORY_SHARE = 0.75  # The rest is for the estimate's error, and for scoring held-out positions.


class Machine(NamedTuple):
    platform: str  # "cpu", "gpu" or "tpu".
    devices: int
    memory: int  # The bytes that JAX may use on each.
    multiplies_bfloat16: bool = False  # Of a CPU.


class Sizing(NamedTuple):
    execution: Execution
    microbatch: int  # The examples that one device takes at once.
    microbatches: int
    bytes_a_device: int


class Stack(NamedTuple):
    """Layers of one shape, and the tokens of one example that pass through each."""

    layers: int
    queries: float
    keys: float  # Those that are projected.
    attended: int  # Those that one query sees.
    crosses: bool  # Whether the keys are other tokens than the queries.


def size_step(config: TrainConfig, machine: Machine) -> Sizing:
    """Fused attention is chosen wherever it may work. `train` then checks it."""
    execution = _execution(config, machine)
    each, left_over = divmod(config.recipe.batch_size, machine.devices)
    if left_over:
        raise OneplyError(
            f"A batch of {config.recipe.batch_size} does not divide among {machine.devices} devices. "
            "Change --batch-size."
        )
    most = config.hardware.microbatch or _largest_microbatch(config.model, machine, each)
    for size in range(min(most, each), 0, -1):
        if each % size == 0:
            needed = _fixed_bytes(config, machine, each // size) + size * _activation_bytes(config.model, execution)
            if config.hardware.microbatch or needed <= _MEMORY_SHARE * machine.memory:
                break
    return Sizing(execution, size, each // size, round(needed))


def stacks(model: ModelConfig, moves: float) -> list[Stack]:
    """For an example whose moves are padded to `moves`."""
    moves = 1 if model.one_move_an_example else moves
    if model.attention == "shared":
        squares = model.squares
        return [
            Stack(model.board_layers, squares, squares, squares, crosses=False),
            Stack(model.move_layers, moves, squares, squares, crosses=True),
        ]
    tokens = moves * SEQUENCE_TOKENS
    return [
        Stack(model.layers - 1, tokens, tokens, SEQUENCE_TOKENS, crosses=False),
        Stack(1, moves, tokens, SEQUENCE_TOKENS, crosses=True),
    ]


def _execution(config: TrainConfig, machine: Machine) -> Execution:
    hardware = config.hardware
    dtype = hardware.dtype or _usual_dtype(config.model, machine)
    can_fuse = machine.platform == "gpu" and dtype == "bfloat16"
    if hardware.fused_attention and not can_fuse:
        raise OneplyError("Fused attention needs an NVIDIA GPU and bfloat16. Set hardware.fused_attention=null.")
    return Execution(
        dtype, hardware.rematerialise, can_fuse and hardware.fused_attention is not False, machine.platform == "cpu"
    )


def _usual_dtype(model: ModelConfig, machine: Machine) -> Dtype:
    if machine.platform != "cpu":
        return "bfloat16"
    return "mixed" if machine.multiplies_bfloat16 and model.width >= _NARROWEST_MIXED else "float32"


def _largest_microbatch(model: ModelConfig, machine: Machine, examples: int) -> int:
    if machine.platform == "cpu":
        is_doubled = examples >= 8 * _CPU_MICROBATCH and not model.one_move_an_example
        return 2 * _CPU_MICROBATCH if is_doubled else _CPU_MICROBATCH
    return examples if model.one_move_an_example else SORTED_MICROBATCH


def _fixed_bytes(config: TrainConfig, machine: Machine, microbatches: int) -> float:
    """Counted in float32 copies of the weights."""
    recipe = config.recipe
    state: float = 1 + (2 if recipe.optimizer == "adam" else 1) + bool(recipe.average_decay)
    if config.hardware.layout == "sharded" and machine.devices > 1:
        state = state / machine.devices + 0.5
    working = 0.5 + (microbatches > 1)  # The weights as the products take them, and the sum of the gradients.
    return 4 * count_parameters(config.model) * (state + working)


def _activation_bytes(model: ModelConfig, execution: Execution) -> float:
    """Of one example at its widest, while the backward pass begins. The counts are those of XLA's GPU programs."""
    width, size = model.width, execution.item_bytes
    bias_bytes = size if model.attention == "shared" else 0
    score_bytes = bias_bytes if execution.fused_attention else 4 + size
    kept = largest = 0.0
    for stack in stacks(model, MAX_MOVES):
        as_queries = size * width * (6 + 3 * model.widening) + score_bytes * model.heads * stack.attended
        layer = stack.queries * as_queries + stack.keys * size * width * (2 + stack.crosses)
        kept += stack.layers * (stack.queries * size * width if execution.rematerialise else layer)
        largest = max(largest, layer)
    in_flight = largest * (1.5 if execution.rematerialise else 0.5)
    by_move = 8 * model.bins + _feature_bytes(model, size)
    return kept + in_flight + by_move * (1 if model.one_move_an_example else MAX_MOVES)


def _feature_bytes(model: ModelConfig, size: int) -> int:
    """Of one move: its inputs, and what working out the position after it holds at once."""
    if model.attention == "full":
        return 0
    inputs = input_widths(model).move + ANSWERS.width * model.threats + AFTER_MOVE.width * model.after_move
    return 2 * size * inputs + _AFTER_MOVE_WORKING_BYTES * model.after_move
