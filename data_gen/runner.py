"""Running a stage as a Beam pipeline: one linear chain, which suits every runner."""

import concurrent.futures
import dataclasses
import logging
import threading
import time
import uuid
from collections.abc import Sequence

from oneply.core.cores import usable_cores
from oneply.core.errors import OneplyError, require_positive
from oneply.core.progress import Bar, progress
from oneply.data_gen.beam import PipelineOptions, PipelineResult, StandardOptions, beam, configure_s3
from oneply.data_gen.folder import WORK
from oneply.data_gen.stage import AbandonedError, Stage, abandoned
from oneply.datasets.shards import DamagedShardError

_LOCAL_RUNNER = "apache_beam.runners.portability.fn_api_runner.FnApiRunner"
_DASK_RUNNER = "apache_beam.runners.dask.dask_runner.DaskRunner"
_UNITS_A_PIPELINE = 50_000  # `Create` embeds its elements in the job, whose size services limit.
_SECONDS_TO_WIND_DOWN = 5
_MAX_WORKERS = 1024
_ERRORS = f"{WORK}/errors"


class _RunUnit(beam.DoFn):
    def __init__(self, stage: Stage, flags: Sequence[str]) -> None:
        self._template, self._flags = stage, flags
        self._stages: dict[int, Stage] = {}  # One for each thread: Dask's threads may share this object.

    def setup(self) -> None:
        configure_s3(PipelineOptions(self._flags))

    def process(self, unit: int) -> None:
        stage = self._stages.setdefault(threading.get_ident(), dataclasses.replace(self._template))
        try:
            stage.stop_if_abandoned()
            stage.run(unit)
        except BaseException as error:
            stage.close()  # Runners skip `finish_bundle` after an exception.
            _report(stage, unit, error)
            raise

    def finish_bundle(self) -> None:
        if stage := self._stages.pop(threading.get_ident(), None):
            stage.close()


def _report(stage: Stage, unit: int, error: BaseException) -> None:
    """Each runner wraps exceptions in its own way, so a message for the user goes to the driver as a file."""
    if isinstance(error, DamagedShardError):
        error = stage.folder.discard(error)
    if not isinstance(error, AbandonedError):
        message = str(error) if isinstance(error, OneplyError) else _failure(stage, error)
        stage.folder.write(f"{_ERRORS}/{unit}", message.encode())


def _failure(stage: Stage, error: BaseException) -> str:
    cause = (str(error).strip().splitlines() or [type(error).__name__])[-1]
    return f"{stage.title} failed: {cause}\nRepeat the command to continue the job."


class Runner:
    def __init__(self, beam_options: Sequence[str], workers: int | None) -> None:
        require_positive(_MAX_WORKERS, workers=workers)
        self._flags = list(beam_options)
        try:
            runner = self.options().view_as(StandardOptions).runner
        except SystemExit:
            raise OneplyError("Beam refused the options after `--`. Its message is above.") from None
        self.is_local = runner is None
        if runner is None:
            # Beam's other local modes listen on every interface. Threads suffice, as each Stockfish is a process.
            self._flags[:0] = [
                f"--runner={_LOCAL_RUNNER}",
                "--direct_running_mode=in_memory",
                f"--direct_num_workers={workers or usable_cores()}",
            ]
            # Beam would warn that threads give no parallelism, and print tracebacks of errors that are reported here.
            for name in ("portability.fn_api_runner.fn_runner", "common"):
                logging.getLogger(f"apache_beam.runners.{name}").setLevel(logging.CRITICAL)
        elif workers:
            raise OneplyError("--workers is for the local runner. Size a cluster with that runner's own options.")
        elif "dask" in runner.lower():
            self._flags.append(f"--runner={_DASK_RUNNER}")  # Beam does not know it by its short name.
            if not any("partition" in flag for flag in self._flags):
                self._flags.append("--dask_partition_size=1")  # Its default would hand 128 units to one worker.
        configure_s3(self.options())

    def options(self) -> PipelineOptions:
        return PipelineOptions(self._flags)

    def run(self, stage: Stage) -> None:
        """Runs the units that are not finished yet."""
        pending = stage.pending()
        stage.folder.delete(_ERRORS)
        with progress(stage.title, stage.units, done=stage.units - len(pending)) as bar:
            for start in range(0, len(pending), _UNITS_A_PIPELINE):
                self._launch(
                    dataclasses.replace(stage, launch=uuid.uuid4().hex), pending[start:][:_UNITS_A_PIPELINE], bar
                )
        if missing := stage.pending():
            raise OneplyError(
                f"{stage.title} ended with {len(missing)} units missing from {stage.folder.root}. "
                "Check that the workers see that folder, and repeat the command."
            )

    def _launch(self, stage: Stage, units: Sequence[int], bar: Bar) -> None:
        outcome: concurrent.futures.Future[None] = concurrent.futures.Future()

        launched: list[PipelineResult] = []  # The local runner returns its result only at the end.

        def run_pipeline() -> None:
            try:
                pipeline = beam.Pipeline(options=self.options())
                _ = pipeline | "Units" >> beam.Create(units) | stage.title >> beam.ParDo(_RunUnit(stage, self._flags))
                launched.append(pipeline.run())
                launched[0].wait_until_finish()
                outcome.set_result(None)
            except BaseException as error:
                outcome.set_exception(error)

        # No runner reports progress on its way, so this thread counts finished files while another waits.
        thread = threading.Thread(target=run_pipeline, daemon=True)
        thread.start()
        try:
            pause = 1.0
            while not concurrent.futures.wait([outcome], pause).done:
                started = time.monotonic()
                bar.update(stage.units - len(stage.pending()))
                if stage.folder.names(_ERRORS):
                    abandoned.add(stage.launch)
                pause = max(1.0, 50 * (time.monotonic() - started))
        finally:
            abandoned.add(stage.launch)
            if launched and not outcome.done() and not self.is_local:
                launched[0].cancel()
            thread.join(_SECONDS_TO_WIND_DOWN)
            if launched and (client := getattr(launched[0], "client", None)):
                client.close()  # Beam leaves its Dask client open, and after an error its other tasks running.
        if error := outcome.exception():
            if reports := sorted(stage.folder.names(_ERRORS)):
                raise OneplyError(stage.folder.read(reports[0]).decode())
            raise OneplyError(_failure(stage, error)) from error
