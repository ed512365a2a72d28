"""XLA's real GPU compiler, on a machine that need not have a GPU."""

import importlib.util
from typing import Any

import jax
from jax.experimental import topologies

from oneply.core.errors import OneplyError
from oneply.planning.accelerators import GPUS_A_HOST, Accelerator
from oneply.train.config import TrainConfig
from oneply.train.devices import Devices
from oneply.train.hardware import stepper_for
from oneply.train.sizing import Machine
from oneply.train.step import Stepper


def absent_gpus(count: int, kind: Accelerator) -> tuple[jax.Device, ...]:
    """Devices that a program can be compiled for, but not run on."""
    if kind.chip is None:
        raise OneplyError(f"--compile is for GPUs, and {kind.name} is a TPU. Leave it out.")
    if not any(map(importlib.util.find_spec, ("jax_cuda12_plugin", "jax_cuda13_plugin"))):
        raise OneplyError("Compiling for a GPU needs JAX's CUDA plugin, though no GPU: pip install '.[cuda]'")
    each = min(count, GPUS_A_HOST)
    topology = f"{-(-count // each)}x1x{each}"
    found = topologies.get_topology_desc(platform="cuda", target_config=_description(kind), topology=topology)
    return tuple(found.devices[:count])


def stepper_on(config: TrainConfig, count: int, kind: Accelerator) -> Stepper:
    """What `train` would make there, if cuDNN passed its check at the start."""
    devices = Devices(config.hardware.layout, absent_gpus(count, kind))
    return stepper_for(config, Machine(devices.platform, count, kind.usable_bytes), devices)


def compile_step(stepper: Stepper) -> jax.stages.Compiled:
    return stepper.jitted().lower(*stepper.abstract_arguments()).compile()


def peak_bytes(compiled: jax.stages.Compiled) -> int:
    """On each device. The new state is written over the old, and so counts once."""
    used: Any = compiled.memory_analysis()
    return used.argument_size_in_bytes + used.output_size_in_bytes - used.alias_size_in_bytes + used.temp_size_in_bytes


def _description(kind: Accelerator) -> str:
    """A `GpuTargetConfigProto` in text form. The numbers written here are the same for all these GPUs."""
    chip = kind.chip
    assert chip is not None
    shared = 1024 * chip.shared_kibibytes
    device = {
        "cuda_compute_capability": "{{ major: {} minor: {} }}".format(*chip.capability),
        "core_count": chip.cores,
        "fpus_per_core": chip.fpus_a_core,
        "clock_rate_ghz": chip.gigahertz,
        "device_memory_size": int(kind.memory),
        "memory_bandwidth": int(kind.peak_bandwidth),
        "l2_cache_size": int(chip.cache_mebibytes * 2**20),
        "shared_memory_per_core": shared,
        "shared_memory_per_block_optin": shared - 1024,
        "shared_memory_per_block": 48 * 1024,
        "threads_per_core_limit": chip.threads_a_core,
        "threads_per_block_limit": 1024,
        "threads_per_warp": 32,
        "registers_per_core_limit": 2**16,
        "registers_per_block_limit": 2**16,
        "block_dim_limit_x": 2**31 - 1,
        "block_dim_limit_y": 2**16 - 1,
        "block_dim_limit_z": 2**16 - 1,
    }
    target = {
        "platform_name": '"CUDA"',
        "device_description_str": f'"NVIDIA {kind.name}"',
        "dnn_version_info": "{ major: 9 minor: 10 }",
        "gpu_device_info": f"{{ {_as_text(device)} }}",
    }
    return _as_text(target)


def _as_text(fields: dict[str, Any]) -> str:
    return " ".join(f"{name}: {value}" for name, value in fields.items())
