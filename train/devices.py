"""Where arrays live: a mesh of every device, on one host or several."""

import contextlib
import dataclasses
import functools
import ipaddress
import os
import re
import socket
from collections.abc import Callable, Mapping
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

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
            jax.distributed.initialize(local_device_ids=slurm_task_gpus(os.environ))
    except (ValueError, RuntimeError, OSError) as error:
        raise OneplyError(
            f"Cannot find the other hosts ({str(error).splitlines()[0]}).\n"
            f"Launch under Slurm or on a TPU pod, or set {', '.join(_HOST_VARIABLES)}."
        ) from None


def slurm_task_gpus(environment: Mapping[str, str]) -> list[int] | None:
    """This task's share of the GPUs that it can see. None outside Slurm, without GPUs, or if the user has chosen.

    Left alone, JAX gives a node's nth task the nth GPU. Under --gpus-per-task there is none, as each sees only its own.
    """
    has_gpus = environment.get("CUDA_VISIBLE_DEVICES") and "SLURM_STEP_TASKS_PER_NODE" in environment
    if not has_gpus or "JAX_LOCAL_DEVICE_IDS" in environment:
        return None
    visible = len(environment["CUDA_VISIBLE_DEVICES"].split(","))
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", environment["SLURM_STEP_TASKS_PER_NODE"])  # Such as 8(x3),4.
    tasks = [int(count) for count, nodes in runs for _ in range(int(nodes or 1))][int(environment["SLURM_NODEID"])]
    if visible < tasks or environment.get("SLURM_GPUS_PER_TASK", "").rpartition(":")[2] == str(visible):
        return list(range(visible))
    share = visible // tasks
    first = share * int(environment["SLURM_LOCALID"])
    return list(range(first, first + share))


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
    members: tuple[jax.Device, ...] = ()  # By default, all that JAX has found.

    @functools.cached_property
    def mesh(self) -> Mesh:
        return Mesh(np.array(sorted(self.members or jax.devices(), key=lambda device: device.process_index)), (_AXIS,))

    @property
    def platform(self) -> str:
        return self.mesh.devices[0].platform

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

    def summed_over_examples(self, function: Callable[[Any, Any], Any], weights: Any, batch: Any) -> tuple[Any, Any]:
        """`function(weights, batch)`, which returns losses and their gradient, each summed over the batch.

        Each device gathers any weights that it lacks, works through its own examples, and meets the others once. Left
        alone, XLA makes them meet in every microbatch, and may send activations.
        """

        def own_part_of_sum(gradient: Array) -> Array:
            if spec := self.for_weight(gradient.shape).spec:
                return jax.lax.psum_scatter(gradient, _AXIS, scatter_dimension=len(spec) - 1, tiled=True)
            return jax.lax.psum(gradient, _AXIS)

        def on_each_device(weights: Any, batch: Any) -> tuple[Any, Any]:
            losses, gradient = function(weights, batch)
            return jax.lax.psum(losses, _AXIS), jax.tree.map(own_part_of_sum, gradient)

        return jax.shard_map(
            on_each_device,
            mesh=self.mesh,
            in_specs=(self.replicated.spec, self.for_batch.spec),
            out_specs=(self.replicated.spec, jax.tree.map(lambda each: self.for_weight(each.shape).spec, weights)),
            check_vma=False,  # Or differentiating would itself sum over the devices, in every microbatch.
        )(weights, batch)

    def shared_out(self, function: Callable[[Array], Array], stack: Array) -> Array:
        """`function(stack)`, which treats each row alone. Every device takes some of the rows."""
        padded = jnp.pad(stack, [(0, -len(stack) % self.count), *[(0, 0)] * (stack.ndim - 1)])
        if self.layout == "sharded" or self.count == 1:
            rows = self.for_rows.spec
            return jax.shard_map(function, mesh=self.mesh, in_specs=rows, out_specs=rows)(padded)[: len(stack)]

        # Every device has all the rows already. Left alone, XLA would still send each one back and forth.
        def own_rows(whole: Array) -> Array:
            own = whole.reshape(self.count, -1, *whole.shape[1:])[jax.lax.axis_index(_AXIS)]
            return jax.lax.all_gather(function(own), _AXIS, tiled=True)

        whole = self.replicated.spec
        shared = jax.shard_map(own_rows, mesh=self.mesh, in_specs=whole, out_specs=whole, check_vma=False)
        return shared(padded)[: len(stack)]

    def put(self, local_rows: Any) -> Any:
        """Makes global arrays of this host's examples."""
        return jax.tree.map(lambda rows: jax.make_array_from_process_local_data(self.for_batch, rows), local_rows)


def gather(arrays: Any) -> Any:
    """Whole copies in the host's memory. Every host must call it."""
    return multihost_utils.process_allgather(arrays, tiled=True) if jax.process_count() > 1 else jax.device_get(arrays)


def wait_for_hosts(point: str) -> None:
    if jax.process_count() > 1:
        multihost_utils.sync_global_devices(point)
