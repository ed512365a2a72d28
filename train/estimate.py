"""What a run would take, worked out from shapes without allocating the model."""

import math
from collections.abc import Sequence

import jax

from oneply.model.arithmetic import training_flops
from oneply.model.network import count_parameters
from oneply.storage.places import Location
from oneply.train.config import TrainConfig
from oneply.train.hardware import activation_bytes, make_stepper
from oneply.train.sources import TrainingData


def estimate_run(data: Sequence[Location], config: TrainConfig) -> dict[str, float | None]:
    """For this host's devices. Totals are None for a run timed in minutes."""
    model, recipe = config.model, config.recipe
    sources, stepper = TrainingData(data, config), make_stepper(config)
    step_flops = training_flops(
        model, recipe.batch_size, recipe.batch_size * (1 if model.one_move_an_example else sources.moves_each)
    )
    draws_moves = model.one_move_an_example and model.target == "action_value"
    epoch = sources.examples * (sources.moves_each if draws_moves else 1)

    def device_bytes(tree: object) -> int:
        return sum(
            math.prod(leaf.sharding.shard_shape(leaf.shape)) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree)
        )

    microbatch = recipe.batch_size // stepper.microbatches // stepper.devices.count
    # Gradients are held twice while they accumulate.
    state = device_bytes(stepper.abstract_state) + 2 * device_bytes(stepper.abstract_state["weights"])
    return {
        "parameters": count_parameters(model),
        "steps": recipe.steps,
        "flops_a_step": step_flops,
        "flops": recipe.steps and recipe.steps * step_flops,
        "epochs": recipe.steps and recipe.steps * recipe.batch_size / epoch,
        "devices": stepper.devices.count,
        "microbatch": microbatch,
        "bytes_a_device": state + microbatch * activation_bytes(model, stepper.execution),
    }
