"""What a worker is handed, whatever started it."""

import contextlib
import dataclasses
import random
import signal
import sys
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from oneply.core.cores import share_accelerators
from oneply.core.errors import OneplyError
from oneply.data_gen.folder import WORK
from oneply.data_gen.stage import AbandonedError, Stage
from oneply.datasets.shards import DamagedShardError
from oneply.storage.places import configure_store

ERRORS = f"{WORK}/errors"
_LAUNCHES = f"{WORK}/launches"
_UNITS_A_LISTING = 16


@dataclasses.dataclass
class Task:
    stage: Stage
    s3_options: Mapping[str, Any]

    @contextlib.contextmanager
    def launched(self) -> Iterator[Self]:
        """A copy whose workers stop once the driver leaves, or once another driver launches anything here."""
        stage = dataclasses.replace(self.stage, launch=f"{_LAUNCHES}/{uuid.uuid4().hex}")
        stage.folder.delete(_LAUNCHES)
        stage.folder.write(stage.launch, b"")
        try:
            yield dataclasses.replace(self, stage=stage)
        finally:
            stage.folder.delete(stage.launch)

    def run(self, unit: int) -> bool:
        """False once the work is called off. Runners wrap exceptions, so errors go to the driver as files."""
        configure_store("s3", self.s3_options)
        share_accelerators()
        try:
            self.stage.stop_if_abandoned()
            if not self.stage.is_done(unit):  # After losing a worker, Flink and Spark repeat all of its share.
                self.stage.run(unit)
        except AbandonedError:
            self.stage.close()
            return False
        except BaseException as error:
            self.stage.close()  # Beam skips `finish_bundle` after an exception.
            if isinstance(error, Exception):
                self.stage.folder.write(f"{ERRORS}/{unit}", str(explained(self.stage, error)).encode(errors="replace"))
            raise
        return True

    def work_through(self, units: Sequence[int], worker: int, workers: int) -> None:
        """Its own share, and then all that is left. So no worker waits, and a slow or lost one holds nobody up."""
        signal.signal(signal.SIGTERM, _leave_tidily)
        rng, batch = random.Random(worker), units[worker::workers]
        with contextlib.closing(self.stage):
            while all(map(self.run, batch)) and (left := self.stage.pending()):
                batch = rng.sample(left, min(len(left), _UNITS_A_LISTING))


def _leave_tidily(number: int, _: object) -> None:
    """So that a file on its way to a store is removed."""
    signal.signal(number, signal.SIG_IGN)
    sys.exit(128 + number)


def explained(stage: Stage, error: Exception) -> OneplyError:
    if isinstance(error, DamagedShardError):
        return stage.folder.discard(error)
    if isinstance(error, OneplyError):
        return error
    cause = (str(error).strip().splitlines() or [type(error).__name__])[-1]
    return OneplyError(f"{stage.title} failed: {cause}\nRepeat the command to continue the job.")
