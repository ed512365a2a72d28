"""The GPUs and TPUs that `oneply plan` knows, by their makers' figures. Nothing here needs JAX."""

import re
from typing import Literal, NamedTuple

from oneply.core.errors import OneplyError, unknown

MOST_DEVICES = 4096
LAUNCH_SECONDS = 3e-6  # What even the smallest kernel takes.
_GPU_POOL = 0.75  # The share of a GPU's memory that JAX takes by default.
_TPU_POOL = 0.95
# Fitted to the large presets' steps on an H200.
_REACHED_BANDWIDTH, _REACHED_FLOPS = 0.6, 0.76  # Shares of the peaks.
_HEAD_FLOPS = 4e7  # cuDNN pads our short sequences to whole tiles, so any head takes as long as this much arithmetic.
GPUS_A_HOST = 8
_NETWORK = 50e9  # Bytes a second for each GPU between hosts: one 400 Gb/s InfiniBand port.


class Chip(NamedTuple):
    """What XLA's compiler must be told of an NVIDIA GPU."""

    capability: tuple[int, int]
    cores: int
    fpus_a_core: int
    gigahertz: float
    cache_mebibytes: float
    shared_kibibytes: int  # For each core.
    threads_a_core: int = 2048


class Accelerator(NamedTuple):
    name: str
    memory: float  # Bytes.
    peak_bandwidth: float  # Bytes a second, to its own memory.
    peak_flops: float  # In dense bfloat16.
    link: float  # Bytes a second, one way, to the others of its host or pod.
    chip: Chip | None = None  # None for a TPU.

    @property
    def platform(self) -> Literal["gpu", "tpu"]:
        return "gpu" if self.chip else "tpu"

    @property
    def usable_bytes(self) -> int:
        return int(self.memory * (_GPU_POOL if self.chip else _TPU_POOL))

    @property
    def bandwidth(self) -> float:
        return _REACHED_BANDWIDTH * self.peak_bandwidth

    def flops(self, item_bytes: int) -> float:
        """Products of float32 run as TF32, at half the rate."""
        return _REACHED_FLOPS * self.peak_flops * 2 / item_bytes

    def attention_seconds(self, heads: int) -> float:
        """What cuDNN's attention takes besides its memory traffic, forward and backward, for all examples' heads."""
        return heads * _HEAD_FLOPS / self.flops(2)

    def exchange_seconds(self, size: float, devices: int) -> float:
        """To gather `size` bytes on every device, or to sum and scatter them. An all-reduce does both."""
        within = min(devices, GPUS_A_HOST) if self.chip else devices
        hosts = -(-devices // within)
        return size * ((1 - 1 / within) / self.link + (1 - 1 / hosts) / within / _NETWORK)


_AMPERE, _HOPPER = Chip((8, 0), 108, 64, 1.41, 40, 164), Chip((9, 0), 132, 128, 1.98, 50, 228)
_PCIE = 32e9
ACCELERATORS = {
    each.name: each
    for each in (
        Accelerator("A100", 85.1e9, 2039e9, 312e12, 300e9, _AMPERE),
        Accelerator("A100-40GB", 42.3e9, 1555e9, 312e12, 300e9, _AMPERE),
        Accelerator("H100", 84.9e9, 3352e9, 989e12, 450e9, _HOPPER),
        Accelerator("H200", 151e9, 4800e9, 989e12, 450e9, _HOPPER),
        Accelerator("B200", 191e9, 7672e9, 2250e12, 900e9, Chip((10, 0), 148, 128, 1.965, 126.5, 228)),
        Accelerator("L4", 24e9, 300e9, 121e12, _PCIE, Chip((8, 9), 58, 128, 2.04, 48, 100, 1536)),
        Accelerator("L40S", 48e9, 864e9, 362e12, _PCIE, Chip((8, 9), 142, 128, 2.52, 96, 100, 1536)),
        Accelerator("RTX4090", 25e9, 1008e9, 165e12, _PCIE, Chip((8, 9), 128, 128, 2.52, 72, 100, 1536)),
        # One chip each, with one ring of links.
        Accelerator("v4", 34.4e9, 1230e9, 275e12, 90e9),
        Accelerator("v5e", 17.2e9, 820e9, 197e12, 90e9),
        Accelerator("v5p", 103e9, 2765e9, 459e12, 180e9),
        Accelerator("v6e", 34.4e9, 1640e9, 920e12, 180e9),
    )
}


_JAX_NAMES = {
    "A100-SXM4-80GB": "A100",
    "A100-SXM4-40GB": "A100-40GB",
    "H100 80GB HBM3": "H100",
    "GeForce RTX 4090": "RTX4090",
    "v5 lite": "v5e",
    "v5": "v5p",
    "v6 lite": "v6e",
}


def recognise(device_kind: str) -> Accelerator | None:
    """By the name that JAX gives a device.

    >>> recognise("NVIDIA H100 80GB HBM3").name, recognise("TPU v4").name, recognise("cpu")
    ('H100', 'v4', None)
    """
    name = device_kind.removeprefix("NVIDIA ").removeprefix("TPU ")
    return ACCELERATORS.get(_JAX_NAMES.get(name, name))


def parse_devices(text: str) -> tuple[int, Accelerator]:
    """A count and a kind. Letter case and spaces do not matter, and the count may be left out.

    >>> count, kind = parse_devices("8xH100")
    >>> count, kind.name
    (8, 'H100')
    """
    counted = re.fullmatch(r"(\d{1,9})[x*\N{MULTIPLICATION SIGN}](.*)", name := "".join(text.lower().split()))
    count, name = (int(counted[1]), counted[2]) if counted else (1, name)
    by_name = {each.lower(): kind for each, kind in ACCELERATORS.items()}
    name = re.sub(r"^tpu-?|(?<=[ah]100)-?80gb$", "", name)
    if name not in by_name:
        raise unknown("device", name, ACCELERATORS)
    if not 1 <= count <= MOST_DEVICES:
        raise OneplyError(f"The number of devices must be from 1 to {MOST_DEVICES:,}, as in 8xH100.")
    return count, by_name[name]
