"""The machines and the time that a plan may use."""

import dataclasses
from collections.abc import Mapping

from oneply.board.pgn import TEST_SHARE
from oneply.core.cores import usable_cores
from oneply.core.errors import require_positive
from oneply.data_gen.job import MEAN_MOVES
from oneply.planning.accelerators import Accelerator, parse_devices
from oneply.planning.training import Workload
from oneply.train.config import TrainConfig
from oneply.train.sizing import Machine

_CPU_MEMORY = 16 * 2**30  # It only bounds the microbatch, which is small on a CPU anyway.


@dataclasses.dataclass(frozen=True)
class Budget:
    devices: int
    accelerator: Accelerator | None  # None trains on the cores.
    cores: int | None  # For labelling.
    days: float | None  # For labelling and then training.

    @classmethod
    def parse(cls, devices: str, cores: int | None, days: float | None) -> "Budget":
        require_positive(cores=cores, days=days)
        if devices.strip().lower() == "cpu":
            return cls(1, None, cores or usable_cores(), days)
        return cls(*parse_devices(devices), cores, days)

    def workload(self, config: TrainConfig, labelled_positions: int) -> Workload:
        if self.accelerator:
            machine = Machine(self.accelerator.platform, self.devices, self.accelerator.usable_bytes)
        else:
            machine = Machine("cpu", 1, _CPU_MEMORY)
        training_positions = max(round(labelled_positions * (1 - TEST_SHARE)), 1)
        return Workload(config, machine, self.accelerator, training_positions, MEAN_MOVES, self.cores or 1)

    def described(self) -> Mapping[str, object]:
        device = self.accelerator.name if self.accelerator else "cpu"
        return {"device": device, "devices": self.devices, "cores": self.cores, "days": self.days}
