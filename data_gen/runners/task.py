"""What a worker is handed, whatever started it."""

import dataclasses
import random
from collections.abc import Mapping, Sequence
from typing import Any

from oneply.core.errors import OneplyError
from oneply.data_gen.folder import WORK
from oneply.data_gen.stage import AbandonedError, Stage
from oneply.datasets.shards import DamagedShardError
from oneply.storage.places import configure_store

ERRORS = f"{WORK}/errors"


@dataclasses.dataclass
class Task:
    stage: Stage
    s3_options: Mapping[str, Any]

    def run(self, unit: int) -> None:
        """Runners wrap exceptions in their own ways, so a message for the user goes to the driver as a file."""
        configure_store("s3", self.s3_options)
        try:
            self.stage.stop_if_abandoned()
            if not self.stage.is_done(unit):  # After losing a worker, Flink and Spark repeat all of its share.
                self.stage.run(unit)
        except AbandonedError:
            self.stage.close()
        except BaseException as error:
            self.stage.close()  # Beam skips `finish_bundle` after an exception.
            if isinstance(error, Exception):
                self.stage.folder.write(f"{ERRORS}/{unit}", str(explained(self.stage, error)).encode(errors="replace"))
            raise

    def work_through(self, units: Sequence[int], worker: int, workers: int) -> None:
        """Its own share, and then all that is left. So no worker waits, and a slow or lost one holds nobody up."""
        for unit in units[worker::workers]:
            self.run(unit)
        left = self.stage.pending()
        for unit in random.Random(worker).sample(left, len(left)):
            self.run(unit)
        self.stage.close()


def explained(stage: Stage, error: Exception) -> OneplyError:
    if isinstance(error, DamagedShardError):
        return stage.folder.discard(error)
    if isinstance(error, OneplyError):
        return error
    cause = (str(error).strip().splitlines() or [type(error).__name__])[-1]
    return OneplyError(f"{stage.title} failed: {cause}\nRepeat the command to continue the job.")
