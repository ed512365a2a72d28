"""The shape that all the workers' stages have: numbered units, each of which ends as one file."""

import abc
import dataclasses
import time
from collections.abc import Sequence
from typing import ClassVar

from oneply.data_gen.folder import WORK, Folder
from oneply.storage.places import is_local, marker_exists

FEW_UNITS = 2  # The driver runs a stage of this size itself, since workers would take longer to start.
_SECONDS_BETWEEN_LOOKS, _SECONDS_BETWEEN_BILLED_LOOKS = 3, 15


class AbandonedError(Exception):
    """The driver has called the work off."""


@dataclasses.dataclass
class Stage(abc.ABC):
    """Running a unit twice, even at the same time, is harmless: each attempt writes the whole file."""

    title: ClassVar[str]
    subfolder: ClassVar[str]

    folder: Folder
    launch: str = dataclasses.field(default="", kw_only=True)  # A file that the driver removes to call the work off.
    _next_look: float = dataclasses.field(default=0, init=False)

    @property
    @abc.abstractmethod
    def units(self) -> Sequence[int]: ...

    @abc.abstractmethod
    def run(self, unit: int) -> None: ...

    @property
    def needs_engine(self) -> bool:
        return False

    @property
    def needs_cpu_workers(self) -> bool:
        """Whether the driver, which may have an accelerator, could write other records than they would."""
        return False

    @classmethod
    def unit_name(cls, unit: int) -> str:
        return f"{WORK}/{cls.subfolder}/{unit}"

    def is_done(self, unit: int) -> bool:
        return self.folder.exists(self.unit_name(unit))

    def pending(self) -> list[int]:
        finished = self.folder.names(f"{WORK}/{self.subfolder}")
        return [unit for unit in self.units if self.unit_name(unit) not in finished]

    def stop_if_abandoned(self) -> None:
        """A unit calls this often, because a cluster's workers would otherwise outlive a stopped driver."""
        if self.launch and time.monotonic() >= self._next_look:
            if not marker_exists(self.folder.path(self.launch)):
                raise AbandonedError
            pause = _SECONDS_BETWEEN_LOOKS if is_local(self.folder.root) else _SECONDS_BETWEEN_BILLED_LOOKS
            self._next_look = time.monotonic() + pause

    def close(self) -> None:  # noqa: B027
        """Releases whatever was kept from one unit to the next."""
