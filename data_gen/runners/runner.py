"""Choosing where units run, and seeing a stage through."""

import contextlib
import threading
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Self

from oneply.core.cores import usable_cores
from oneply.core.errors import OneplyError, require_positive
from oneply.core.progress import progress
from oneply.data_gen.runners.processes import run_in_processes
from oneply.data_gen.runners.slurm import Slurm, require_slurm
from oneply.data_gen.runners.slurm_workers import run_on_slurm
from oneply.data_gen.runners.task import ERRORS, Task, explained
from oneply.data_gen.stage import FEW_UNITS, AbandonedError, Stage
from oneply.datasets.shards import DamagedShardError
from oneply.storage.places import store_options

if TYPE_CHECKING:
    from oneply.data_gen.runners.pipelines import Pipelines

_MAX_WORKERS = 1024


class Runner:
    def __init__(
        self, beam_options: Sequence[str] = (), workers: int | None = None, slurm: Slurm | None = None
    ) -> None:
        require_positive(_MAX_WORKERS, workers=workers)
        self._workers, self._slurm = workers or (1 if slurm else usable_cores()), slurm
        self._pipelines: Pipelines | None = None
        if beam_options:
            from oneply.data_gen.runners.pipelines import read_beam_options  # Beam takes two seconds to import.

            self._pipelines = read_beam_options(beam_options)
        if self._pipelines and slurm:
            raise OneplyError("--slurm takes the place of Beam's --runner. Give one of them.")
        if self._pipelines and workers:
            raise OneplyError("--workers is for this machine or Slurm. Size a cluster with its runner's own options.")
        if slurm:
            require_slurm()
        self.uses_beam = bool(self._pipelines)
        self.is_local = not (self._pipelines or slurm)
        self.cores = self._workers * (slurm.jobs if slurm else 1)  # Beam does not say, so there it is this machine's.
        self.cancelled = threading.Event()  # With it another thread stops work on this machine.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pipelines:
            self._pipelines.close()

    def run(self, stage: Stage, *, in_this_process: bool = False) -> None:
        """Runs the units that are not finished yet."""
        if not (pending := stage.pending()):
            return
        with _showing_progress(stage, len(pending)):
            if in_this_process or self._is_sooner_here(stage, len(pending)):
                self._run_here(stage, pending)
            else:
                self._run_on_workers(stage, pending)

    def _is_sooner_here(self, stage: Stage, units: int) -> bool:
        if stage.needs_cpu_workers:
            return False
        has_one_worker = self.is_local and min(self._workers, units) == 1
        return has_one_worker or (units <= FEW_UNITS and not stage.needs_engine)

    def _run_here(self, stage: Stage, units: Sequence[int]) -> None:
        with contextlib.closing(stage):
            try:
                for unit in units:
                    if self.cancelled.is_set():
                        raise AbandonedError
                    stage.run(unit)
            except DamagedShardError as error:
                raise stage.folder.discard(error) from None

    def _run_on_workers(self, stage: Stage, pending: list[int]) -> None:
        stage.folder.delete(ERRORS)
        task, failure = Task(stage, store_options("s3")), None
        try:
            if self._pipelines:
                self._pipelines.run(task, pending)
            elif self._slurm:
                run_on_slurm(task, pending, self._slurm, self._workers)
            else:
                run_in_processes(task, pending, min(self._workers, len(pending)), self.cancelled)
        except Exception as error:
            failure = error
        if not (missing := stage.pending()):
            return
        if reports := sorted(stage.folder.names(ERRORS)):
            raise OneplyError(stage.folder.read(reports[0]).decode())
        if failure:
            raise explained(stage, failure) from failure
        if self.is_local:  # The workers could not even write down their error, so meet it here.
            self._run_here(stage, missing)
            return
        raise OneplyError(
            f"{stage.title} ended with {len(missing)} units missing from {stage.folder.root}. "
            "Check that the workers see that folder and can write to it, and repeat the command."
        )


@contextlib.contextmanager
def _showing_progress(stage: Stage, pending: int) -> Iterator[None]:
    """No runner reports progress on its way, so a thread counts the finished files."""
    total, ended = len(stage.units), threading.Event()

    def count() -> None:
        pause = 1.0
        while not ended.wait(pause):
            started = time.monotonic()
            with contextlib.suppress(OneplyError, OSError):  # The work itself reports a store that is down.
                bar.update(total - len(stage.pending()))
            pause = max(1.0, 50 * (time.monotonic() - started))

    with progress(stage.title, total, done=total - pending) as bar:
        threading.Thread(target=count, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
