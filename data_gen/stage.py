"""The shape that all the workers' stages have: numbered units, each of which ends as one file."""

import abc
import dataclasses
from typing import ClassVar

from oneply.data_gen.folder import WORK, Folder

# The launches that this process should give up. Only the local runner's workers share a process with the driver.
abandoned: set[str] = set()


class AbandonedError(Exception):
    pass


@dataclasses.dataclass
class Stage(abc.ABC):
    """Running a unit twice, even at the same time, is harmless: each attempt writes the whole file."""

    title: ClassVar[str]
    subfolder: ClassVar[str]

    folder: Folder
    launch: str = dataclasses.field(default="", kw_only=True)

    @property
    @abc.abstractmethod
    def units(self) -> int: ...

    @abc.abstractmethod
    def run(self, unit: int) -> None: ...

    @classmethod
    def unit_name(cls, unit: int) -> str:
        return f"{WORK}/{cls.subfolder}/{unit}"

    def pending(self) -> list[int]:
        finished = self.folder.names(f"{WORK}/{self.subfolder}")
        return [unit for unit in range(self.units) if self.unit_name(unit) not in finished]

    def stop_if_abandoned(self) -> None:
        if self.launch in abandoned:
            raise AbandonedError

    def close(self) -> None:  # noqa: B027
        """Releases whatever was kept from one unit to the next."""
