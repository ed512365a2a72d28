"""The roofline model's step time without compiling: from the kernels that XLA is known to make of each layer."""

from oneply.model.config import ModelConfig
from oneply.model.execution import Execution
from oneply.model.network import count_parameters, weight_shapes
from oneply.planning.accelerators import LAUNCH_SECONDS, Accelerator
from oneply.planning.roofline import Cost
from oneply.train.config import TrainConfig
from oneply.train.optimizer import NEWTON_SCHULZ_STEPS, is_hidden_matrix
from oneply.train.sizing import Sizing, Stack, stacks

# Counted in the programs for an H100, forward and backward together.
_QUERY_PASSES, _KEY_PASSES, _CONTEXT_PASSES = 29, 6, 9  # Reads and writes of a token's state, outside the products.
_NEURON_PASSES, _BIAS_PASSES, _QK_NORM_PASSES = 8, 6, 7
_PLAIN_SCORE_BYTES, _PLAIN_TRANSPOSES = 28, 16
_BIN_BYTES, _SQUARE_BYTES, _MOVE_BYTES = 40, 14_000, 12_000  # The loss, and the fixed features with their embeddings.
_THREAT_FACTOR = 3
_AFTER_MOVE_BYTES, _AFTER_MOVE_KERNELS = 80_000, 130  # The bytes are of one move.
_LARGE_KERNELS, _SMALL_KERNELS = 42, 24  # Of a layer.
_FEATURE_KERNELS, _MUON_KERNELS = 170, 100
_KERNELS_A_WEIGHT, _EXCHANGE_KERNELS_A_WEIGHT = 4, 2
_WEIGHT_BYTES, _UPDATE_BYTES = 20, 50  # For each parameter: in every microbatch, and once a step.
_REMATERIALISING = 1.3


def estimate_cost(config: TrainConfig, sizing: Sizing, kind: Accelerator, devices: int, moves: float) -> Cost:
    """`moves` is the mean width to which the slowest device pads its positions' moves."""
    model, execution, examples = config.model, sizing.execution, sizing.microbatch
    parameters = count_parameters(model)

    layers = sum(each.layers * _layer_seconds(model, execution, each, examples, kind) for each in stacks(model, moves))
    layers *= _REMATERIALISING if execution.rematerialise else 1
    feature_kernels = _FEATURE_KERNELS * _feature_factor(model) + _AFTER_MOVE_KERNELS * model.after_move
    # A few large kernels move these bytes, and the many small ones still take their launches.
    ends = examples * _bytes_at_the_ends(model, moves) / kind.bandwidth + feature_kernels * LAUNCH_SECONDS
    weights = max(parameters * _WEIGHT_BYTES / kind.bandwidth, model.layers * _SMALL_KERNELS * LAUNCH_SECONDS)

    uses_muon = config.recipe.optimizer == "muon"
    kernels_a_weight = _KERNELS_A_WEIGHT + _EXCHANGE_KERNELS_A_WEIGHT * (devices > 1)
    update_kernels = kernels_a_weight * len(weight_shapes(model)) + _MUON_KERNELS * uses_muon
    sharers = devices if config.hardware.layout == "sharded" else 1
    update = parameters / sharers * _UPDATE_BYTES / kind.bandwidth + update_kernels * LAUNCH_SECONDS
    exchanges = 2  # An all-reduce; or gathering the weights, and summing and scattering their gradients.
    if uses_muon:
        update += _muon_flops(model) / devices / kind.flops(4)
        exchanges += 1

    kernels = sizing.microbatches * (model.layers * (_LARGE_KERNELS + _SMALL_KERNELS) + feature_kernels)
    return Cost(
        kernels + update_kernels,
        sizing.microbatches * (layers + ends + weights) + update,
        kind.exchange_seconds(exchanges * 4 * parameters, devices),
    )


def _layer_seconds(model: ModelConfig, execution: Execution, stack: Stack, examples: int, kind: Accelerator) -> float:
    width, hidden, size = model.width, model.widening * model.width, execution.item_bytes

    def product(inputs: int, outputs: int) -> float:
        """For one token: the product, and its two gradients."""
        return 3 * max(2 * inputs * outputs / kind.flops(size), (inputs + outputs) * size / kind.bandwidth)

    scores = model.heads * stack.attended
    normalising = _QK_NORM_PASSES * model.qk_norm
    query_bytes = size * ((_QUERY_PASSES + normalising) * width + _NEURON_PASSES * hidden)
    if model.attention == "shared":
        query_bytes += _BIAS_PASSES * size * scores
    if not execution.fused_attention:
        query_bytes += _PLAIN_SCORE_BYTES * scores + _PLAIN_TRANSPOSES * size * width
    key_bytes = size * width * (_KEY_PASSES + normalising + _CONTEXT_PASSES * stack.crosses)
    a_query = 2 * product(width, width) + 3 * product(width, hidden) + query_bytes / kind.bandwidth
    a_key = 2 * product(width, width) + key_bytes / kind.bandwidth
    attention = kind.attention_seconds(examples * model.heads) if execution.fused_attention else 0
    return max(examples * (stack.queries * a_query + stack.keys * a_key), _LARGE_KERNELS * LAUNCH_SECONDS) + attention


def _feature_factor(model: ModelConfig) -> int:
    if model.attention == "full":
        return 0
    return _THREAT_FACTOR if model.threats else 1


def _bytes_at_the_ends(model: ModelConfig, moves: float) -> float:
    """Of one example, before the first layer and after the last."""
    features = _feature_factor(model) * (64 * _SQUARE_BYTES + moves * _MOVE_BYTES)
    return moves * (model.bins * _BIN_BYTES + _AFTER_MOVE_BYTES * model.after_move) + features


def _muon_flops(model: ModelConfig) -> float:
    sides = [sorted(shape) for name, shape in weight_shapes(model).items() if is_hidden_matrix(name)]
    return NEWTON_SCHULZ_STEPS * sum(2 * short**2 * (2 * long + short) for short, long in sides)
