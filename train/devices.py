"""Where arrays live: a mesh of every device, on one host or several."""

import contextlib
import dataclasses
import functools
import ipaddress
import os
import socket
from collections.abc import Callable
from typing import Any, Literal

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from oneply.core.errors import OneplyError

_AXIS = "devices"
_SMALLEST_SHARDED = 1024
_HOST_VARIABLES = ("ONEPLY_COORDINATOR", "ONEPLY_HOSTS", "ONEPLY_HOST")


def join_hosts() -> None:
    """Meets the other hosts: as the environment names them, or else as JAX detects them on Slurm or a TPU pod."""
    jax.config.update("jax_cpu_collectives_implementation", "gloo")
    jax.config.update("jax_enable_preemption_service", False)  # The training loop handles SIGTERM itself.
    coordinator, hosts, host = map(os.environ.get, _HOST_VARIABLES)
    try:
        if coordinator:
            jax.distributed.initialize(
                coordinator,
                int(hosts or ""),
                int(host or ""),
                coordinator_bind_address=bind_address(coordinator),
                cluster_detection_method="deactivate",
            )
        else:
            jax.distributed.initialize()
    except (ValueError, RuntimeError, OSError) as error:
        raise OneplyError(
            f"Cannot find the other hosts ({str(error).splitlines()[0]}).\n"
            f"Launch under Slurm or on a TPU pod, or set {', '.join(_HOST_VARIABLES)}."
        ) from None


def bind_address(coordinator: str) -> str:
    """Where the first host listens: at the address that the others were given, wherever that can work.

    Debian and Ubuntu resolve a host's own name to 127.0.1.1, which no other host reaches. Then it is every interface.
    """
    host, _, port = coordinator.rpartition(":")
    with contextlib.suppress(ValueError):
        ipaddress.ip_address(host.strip("[]"))
        return coordinator
    is_own_name = host != "localhost" and ipaddress.ip_address(socket.getaddrinfo(host, None)[0][4][0]).is_loopback
    return f"[::]:{port}" if is_own_name else coordinator


@dataclasses.dataclass(frozen=True)
class Devices:
    layout: Literal["data", "sharded"] = "data"

    @functools.cached_property
    def mesh(self) -> Mesh:
        return Mesh(np.array(sorted(jax.devices(), key=lambda device: device.process_index)), (_AXIS,))

    @property
    def count(self) -> int:
        return self.mesh.size

    @property
    def local_count(self) -> int:
        return len(self.mesh.local_devices)

    @property
    def replicated(self) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec())

    @property
    def for_batch(self) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec(None, _AXIS))

    @property
    def for_rows(self) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec(_AXIS))

    def for_weight(self, shape: tuple[int, ...]) -> NamedSharding:
        """In the sharded layout, splits the longest axis that divides evenly."""
        axes = [axis for axis, size in enumerate(shape) if size % self.count == 0]
        if self.layout == "data" or not axes or np.prod(shape) < _SMALLEST_SHARDED:
            return self.replicated
        return NamedSharding(self.mesh, PartitionSpec(*[None] * max(axes, key=shape.__getitem__), _AXIS))

    def summed_over_examples(self, function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        """`function(weights, batch)`, which returns sums over the batch.

        Where each device has all weights, it works through its own examples and meets the others once. Left alone, XLA
        makes them meet in every microbatch.
        """
        if self.layout == "sharded":
            return function
        return jax.shard_map(
            lambda weights, batch: jax.lax.psum(function(weights, batch), _AXIS),
            mesh=self.mesh,
            in_specs=(self.replicated.spec, self.for_batch.spec),
            out_specs=self.replicated.spec,
            check_vma=False,  # Or differentiating would itself sum over the devices, in every microbatch.
        )

    def put(self, local_rows: Any) -> Any:
        """Makes global arrays of this host's examples."""
        return jax.tree.map(lambda rows: jax.make_array_from_process_local_data(self.for_batch, rows), local_rows)


def gather(arrays: Any) -> Any:
    """Whole copies in the host's memory. Every host must call it."""
    return multihost_utils.process_allgather(arrays, tiled=True) if jax.process_count() > 1 else jax.device_get(arrays)


def wait_for_hosts(point: str) -> None:
    if jax.process_count() > 1:
        multihost_utils.sync_global_devices(point)
