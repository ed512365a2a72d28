"""The step for the devices that are there."""

import jax
from jax.experimental import multihost_utils

from oneply.core.cores import multiplies_bfloat16, usable_cores
from oneply.core.errors import OneplyError, log
from oneply.model.arithmetic import training_flops
from oneply.model.runtime import keep_compiled_programs, on_cpu
from oneply.train.config import Hardware, TrainConfig
from oneply.train.cpu_step import CpuStep
from oneply.train.devices import Devices
from oneply.train.fused_attention import find_fault, fused_shapes, is_faster
from oneply.train.losses import OwnLoss
from oneply.train.sizing import Machine, size_step
from oneply.train.step import Stepper, TakeStep

_ASSUMED_BYTES = 16 << 30  # Where a device does not say.
_BYTES_A_CORE = 2 << 30  # Larger microbatches run one at a time. Their products fill the cores anyway.
_MOST_INPUT_WORKERS = 8  # They already read faster than the trainer can make batches.

# What a CPU's unoptimised step costs more: for an example, and for a FLOP of the network.
_EXTRA_SECONDS_AN_EXAMPLE, _EXTRA_SECONDS_A_FLOP = 2e-3, 3e-11
_OPTIMISING_SECONDS, _PADDED_MOVES = 35, 48


def compiles_unoptimised(config: TrainConfig) -> bool:
    """Whether the run is so short that XLA's optimisations would take longer than they save.

    It depends on the recipe alone, so that a run that is continued rounds as it began.
    """
    model, recipe = config.model, config.recipe
    if not on_cpu() or not recipe.steps or model.network:
        return False
    flops = training_flops(model, 1, 1 if model.one_move_an_example else _PADDED_MOVES)
    extra = _EXTRA_SECONDS_AN_EXAMPLE + _EXTRA_SECONDS_A_FLOP * flops
    return recipe.steps * recipe.batch_size * extra < _OPTIMISING_SECONDS


def this_machine() -> Machine:
    """The same on every host, since all must compile the same shapes."""
    stats = jax.local_devices()[0].memory_stats() or {}
    mebibytes = stats.get("bytes_limit", _ASSUMED_BYTES) >> 20  # Bytes would overflow JAX's integers.
    if jax.process_count() > 1:
        mebibytes = int(multihost_utils.process_allgather(mebibytes).min())
    return Machine(jax.default_backend(), jax.device_count(), mebibytes << 20, _on_every_host(multiplies_bfloat16()))


def stepper_for(config: TrainConfig, machine: Machine, devices: Devices, own_loss: OwnLoss | None = None) -> Stepper:
    sizing = size_step(config, machine)
    return Stepper(config.model, config.recipe, sizing.execution, devices, sizing.microbatches, own_loss)


def make_stepper(config: TrainConfig, own_loss: OwnLoss | None = None) -> Stepper:
    keep_compiled_programs()
    machine, devices = this_machine(), Devices(config.hardware.layout)
    stepper = stepper_for(config, machine, devices, own_loss)
    if stepper.execution.fused_attention and not _should_fuse(stepper, is_demanded=config.hardware.fused_attention):
        return stepper_for(config.with_plain_attention(), machine, devices, own_loss)
    return stepper


def compile_step(config: TrainConfig, stepper: Stepper) -> TakeStep:
    if not on_cpu() or stepper.devices.count > 1:
        return stepper.compile()
    is_small = size_step(config, this_machine()).bytes_a_device <= _BYTES_A_CORE
    return CpuStep(stepper, threads=usable_cores() if is_small else 1)


def _should_fuse(stepper: Stepper, *, is_demanded: bool | None) -> bool:
    shapes = fused_shapes(stepper.model, stepper.widths)
    fault = find_fault(stepper.model, shapes) if shapes else "it does not take this network's shapes"
    if not _on_every_host(fault is None):
        cause = f"cuDNN's attention cannot be used: {(fault or 'it failed on another host').rstrip('.')}."
        if is_demanded:
            raise OneplyError(f"{cause} Set hardware.fused_attention=null.")
        log.warning("%s The plain form is used.", cause)
        return False
    return is_demanded or _on_every_host(is_faster(stepper.model, shapes[0]))


def _on_every_host(holds: bool) -> bool:
    return bool(multihost_utils.process_allgather(holds).all())


def input_workers(hardware: Hardware) -> int:
    """On a CPU, the step itself needs every core."""
    if hardware.input_workers is not None:
        return hardware.input_workers
    return 0 if on_cpu() else min(usable_cores() // 2, _MOST_INPUT_WORKERS)
