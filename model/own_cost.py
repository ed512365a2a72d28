"""The parameters and the matrix products of any network, counted in its traced program."""

import math
from typing import Any

import jax
import msgspec
import numpy as np
from jax.extend import core

from oneply.board.context import CONTEXT_FIELDS
from oneply.board.tokens import BOARD_TOKENS
from oneply.model.config import ModelConfig
from oneply.model.features.inputs import compute_features
from oneply.model.features.records import FeatureSet
from oneply.model.network import Scores, Weights, build, count_parameters, weight_shapes


class NetworkCost(msgspec.Struct, frozen=True):
    parameters: int
    flops_a_position: int  # Forward, as `oneply.model.arithmetic` counts them.
    flops_a_move: int

    def training_flops(self, positions: float, moves: float) -> float:
        return 3 * (positions * self.flops_a_position + moves * self.flops_a_move)


def count_cost(config: ModelConfig) -> NetworkCost:
    of_one = _forward_flops(config, 1)
    a_move = of_one if config.one_move_an_example else _forward_flops(config, 2) - of_one
    return NetworkCost(count_parameters(config), of_one - a_move, a_move)


def _forward_flops(config: ModelConfig, moves: int) -> int:
    """Where the network is handed our fixed features, they are left out, as they are of our own count."""
    boards, actions = np.zeros((1, BOARD_TOKENS), np.uint8), np.zeros((1, moves), np.int16)
    inputs, wanted = (
        (boards, actions, np.zeros((1, CONTEXT_FIELDS), np.int16) if config.rated else None),
        FeatureSet.of(config),
    )
    features = [jax.eval_shape(lambda *given: compute_features(wanted, *given), *inputs)] if wanted else []
    weights = {name: jax.ShapeDtypeStruct(shape, np.float32) for name, shape in weight_shapes(config).items()}

    def forward(weights: Weights, *given: Any) -> Scores:
        return build(config, weights)(*given)

    return _product_flops(jax.make_jaxpr(forward)(weights, *inputs, *features).jaxpr)


def _product_flops(program: Any) -> int:
    flops = 0
    for step in program.eqns:
        if step.primitive.name == "dot_general":
            (contracted, _), _ = step.params["dimension_numbers"]
            flops += 2 * step.outvars[0].aval.size * math.prod(step.invars[0].aval.shape[axis] for axis in contracted)
        elif step.primitive.name == "conv_general_dilated":
            kernel, outputs_axis = step.invars[1].aval, step.params["dimension_numbers"].rhs_spec[0]
            flops += 2 * step.outvars[0].aval.size * kernel.size // kernel.shape[outputs_axis]
        inner = [_product_flops(each) for each in core.jaxprs_in_params(step.params)]
        flops += max(inner, default=0) * (step.params["length"] if step.primitive.name == "scan" else 1)
    return flops
