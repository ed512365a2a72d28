"""Running a stage as a Beam pipeline: one linear chain, which suits every runner."""

import contextlib
import dataclasses
import threading
import time
from collections.abc import Sequence

from oneply.core.errors import OneplyError, log
from oneply.data_gen.runners.beam import PipelineOptions, beam, configure_s3, pipeline_options
from oneply.data_gen.runners.job_server import JobServer, engine_of, with_worker_command
from oneply.data_gen.runners.task import ERRORS, Task

_DASK_RUNNER = "apache_beam.runners.dask.dask_runner.DaskRunner"
_UNITS_A_PIPELINE = 50_000  # `Create` embeds its elements in the job, whose size services limit.
_RETRIES = 3
_SECONDS_TO_MISS_A_WORKER = 25  # Till then Flink still counts a lost worker's slots.
_STOPPED_ON_PURPOSE = ("CANCELLED", "CANCELLING", "DRAINED", "DRAINING")


class _CancelledError(OneplyError):
    pass


class _RunUnit(beam.DoFn):
    def __init__(self, task: Task) -> None:
        self._template = task
        self._tasks: dict[int, Task] = {}  # One for each thread: Dask's threads may share this object.

    def process(self, unit: int) -> None:
        fresh = dataclasses.replace(self._template, stage=dataclasses.replace(self._template.stage))
        self._tasks.setdefault(threading.get_ident(), fresh).run(unit)

    def finish_bundle(self) -> None:
        if task := self._tasks.pop(threading.get_ident(), None):
            task.stage.close()


def read_beam_options(flags: Sequence[str]) -> "Pipelines | None":
    """Takes up the options for S3. Only those that name a runner lead to pipelines."""
    try:
        runner = (options := PipelineOptions(list(flags))).view_as(pipeline_options.StandardOptions).runner
        options.view_as(pipeline_options.FlinkRunnerOptions)
    except SystemExit:
        raise OneplyError("Beam refused the options after `--`. Its message is above.") from None
    configure_s3(options)
    return Pipelines(flags, runner) if runner else None


class Pipelines:
    def __init__(self, flags: Sequence[str], runner: str) -> None:
        self._flags, self._job_server = list(flags), None
        if "dask" in runner.lower():
            self._flags.append(f"--runner={_DASK_RUNNER}")  # Beam does not know it by its short name.
            if not any("partition" in flag for flag in flags):
                self._flags.append("--dask_partition_size=1")  # Its default would hand 128 units to one worker.
        self._flags = with_worker_command(self._flags)
        if engine := engine_of(PipelineOptions(self._flags)):
            self._job_server = JobServer(engine, self._flags)

    def run(self, task: Task, units: Sequence[int]) -> None:
        """Flink fails a whole job that loses a worker, so a launch that got somewhere is followed by others."""
        retries = 0
        while units:
            try:
                self._launch(task, units[:_UNITS_A_PIPELINE])
                units = units[_UNITS_A_PIPELINE:]
            except _CancelledError:
                raise
            except Exception:
                left = task.stage.pending()
                retries = _RETRIES if len(left) < len(units) else retries - 1
                if retries <= 0 or task.stage.folder.names(ERRORS):
                    raise
                log.warning("The pipeline failed with %d units to go. Launching it again.", len(units := left))
                time.sleep(_SECONDS_TO_MISS_A_WORKER)

    def _launch(self, task: Task, units: Sequence[int]) -> None:
        flags = [*self._flags, *_sized_for(len(units), PipelineOptions(self._flags))]
        flags += self._job_server.flags(len(units)) if self._job_server else []
        with contextlib.ExitStack() as stack:
            # Beam's `cancel` does not reach a job that Flink has accepted, nor one that is still being submitted.
            step = beam.ParDo(_RunUnit(stack.enter_context(task.launched())))
            pipeline = beam.Pipeline(options=PipelineOptions(flags))
            _ = pipeline | "Units" >> beam.Create(units) | task.stage.title >> step
            result = pipeline.run()
            if client := getattr(result, "client", None):
                stack.callback(client.close)  # Beam leaves its Dask client open.
            try:
                result.wait_until_finish()
            except KeyboardInterrupt:
                with contextlib.suppress(Exception):  # Not every runner can.
                    result.cancel()
                raise
            except Exception as error:
                if result.state in _STOPPED_ON_PURPOSE:  # Beam raises for these as it does for a failure.
                    raise _CancelledError(
                        "The job was cancelled on the cluster. Repeat the command to continue it."
                    ) from error
                raise

    def close(self) -> None:
        if self._job_server:
            self._job_server.close()


def _sized_for(units: int, options: PipelineOptions) -> list[str]:
    """No more workers than units. On Dataflow each pipeline boots its own, and is billed for them."""
    pool = options.view_as(pipeline_options.WorkerOptions)
    sizes = {"num_workers": pool.num_workers, "max_num_workers": pool.max_num_workers}
    return [f"--{name}={units}" for name, size in sizes.items() if size and size > units]
