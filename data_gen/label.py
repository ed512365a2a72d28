"""Stage 4: label the distinct positions, a few minutes' worth at a time."""

import dataclasses
import functools

from oneply.core.errors import OneplyError
from oneply.core.positions import Positions
from oneply.core.stockfish import Search
from oneply.data_gen.deduplicate import Deduplicate
from oneply.data_gen.labeller import BATCH, Labeller, engine_name
from oneply.data_gen.plan import Plan
from oneply.data_gen.stage import Stage

_FAILURES_OF_A_BROKEN_ENGINE = 8


@dataclasses.dataclass
class ReportEngine(Stage):
    """Asks a worker which Stockfish it has, for a driver that need not have any."""

    title = "Asking a worker for its Stockfish"
    subfolder = "engine"

    stockfish: str | None

    @property
    def units(self) -> int:
        return 1

    def run(self, unit: int) -> None:
        self.folder.write(self.unit_name(unit), engine_name(self.stockfish).encode())


@dataclasses.dataclass
class Label(Stage):
    title = "Labelling"
    subfolder = "labels"

    plan: Plan
    search: Search
    stockfish: str | None
    engine: str

    @property
    def units(self) -> int:
        return self.plan.units

    @functools.cached_property
    def _labeller(self) -> Labeller:
        return Labeller(self.stockfish, self.search, self.engine)

    def run(self, unit: int) -> None:
        boards = bucket_rows(self, self.plan, unit).boards
        parts, failed = [], []
        for start in range(0, len(boards), BATCH):
            self.stop_if_abandoned()
            labelled, fens = self._labeller.label(boards[start : start + BATCH])
            parts.append(labelled)
            failed += fens
            if len(failed) >= _FAILURES_OF_A_BROKEN_ENGINE:
                raise OneplyError(
                    f"{self.engine} keeps failing, on {failed[0]} and {len(failed) - 1} more. "
                    "Repair it, and repeat the command to continue."
                )
        self.folder.write_shard(self.unit_name(unit), parts, {"failed": failed})

    def close(self) -> None:
        self._labeller.close()


def bucket_rows(stage: Stage, plan: Plan, unit: int) -> Positions:
    span = plan.rows(unit)
    with stage.folder.shard(Deduplicate.unit_name(span.bucket)) as bucket:
        return bucket.read(span.start, span.stop)
