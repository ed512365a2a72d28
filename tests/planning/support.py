import collections
import math

from oneply.model.network import count_parameters, weight_shapes
from oneply.planning.budget import Budget
from oneply.planning.pricing import price_run
from oneply.planning.roofline import Program
from oneply.train.optimizer import is_hidden_matrix


def assert_only_weights_gradients_and_scalars_cross(text, config, devices):
    """XLA joins and flattens what it sends, so this counts the numbers. One layer's activations would be too many."""
    exchanges = Program(text).collectives()
    sent = [buffer for _, each in exchanges for operand in each.inputs for buffer in operand]
    assert {times for times, _ in exchanges} <= {1}, "devices meet in every microbatch"
    assert [each for each in sent if each.dtype not in ("f32", "bf16") and each.shape] == []

    shapes, parameters = weight_shapes(config.model), count_parameters(config.model)
    allowed = parameters + 8 * len(shapes)  # The gradients, and each weight's share of a few norms.
    if config.hardware.layout == "sharded":
        allowed += parameters / devices
    if config.recipe.optimizer == "muon":  # A device's share of the matrices, there and back.
        alike = collections.Counter(shape for name, shape in shapes.items() if is_hidden_matrix(name))
        allowed += 2 * sum(math.ceil(count / devices) * math.prod(shape) for shape, count in alike.items())
    numbers = sum(math.prod(each.shape) for each in sent)
    assert (parameters <= numbers <= allowed) if devices > 1 else numbers == 0


def price(preset, devices, *, cores=None, days=None, games=10**7, labels="standard", **options):
    return price_run(preset, Budget.parse(devices, cores, days), games=games, labels=labels, **options)
