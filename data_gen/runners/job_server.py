"""Beam's job server, the Java program that hands pipelines to Flink or Spark.

Beam would start one for each pipeline, on the main thread only, and Ctrl-C would kill it before it could cancel a job.
"""

import contextlib
import json
import re
import socket
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path
from typing import Literal

import requests

from oneply.core.errors import OneplyError
from oneply.core.progress import console
from oneply.data_gen.runners.beam import PipelineOptions, pipeline_options
from oneply.storage import web
from oneply.storage.cache import cache_folder

Engine = Literal["Flink", "Spark"]

_JAVA_VERSIONS: dict[Engine, tuple[int, int]] = {"Flink": (11, 21), "Spark": (11, 17)}
_START_SECONDS = 300
_SPARK_TASKS = 1000
# The server ends when its input closes, so that it does not outlive even a killed driver.
_TIED_TO_INPUT = 'exec 3<&0; (read -r line <&3; kill $$ 2>/dev/null) & exec "$@"'


def engine_of(options: PipelineOptions) -> Engine | None:
    """The engine for which a job server has to be started."""
    runner = options.view_as(pipeline_options.StandardOptions).runner.lower()
    if options.view_as(pipeline_options.PortableOptions).job_endpoint:
        return None
    if "flink" in runner and not options.view_as(pipeline_options.FlinkRunnerOptions).flink_submit_uber_jar:
        return "Flink"
    if "spark" in runner and not options.view_as(pipeline_options.SparkRunnerOptions).spark_submit_uber_jar:
        return "Spark"
    return None


def with_worker_command(flags: list[str]) -> list[str]:
    """Beam's process environment needs a program that starts a worker, and its Python package has none."""
    options = PipelineOptions(flags).view_as(pipeline_options.PortableOptions)
    if options.environment_type != "PROCESS" or options.environment_config or options.environment_options:
        return flags
    command = Path(sysconfig.get_path("scripts"), "oneply-beam-worker")
    return [*flags, f"--environment_config={json.dumps({'command': str(command)})}"]


class JobServer:
    """It checks what it can at once, and starts when it is first needed."""

    def __init__(self, engine: Engine, flags: list[str]) -> None:
        self._engine, self._options = engine, PipelineOptions(flags)
        self._stack, self._endpoint = contextlib.ExitStack(), ""
        _require_java(self._options.view_as(pipeline_options.JobServerOptions).job_server_java_launcher, engine)
        if engine == "Flink":
            _match_flink(self._options, is_chosen=any(flag.startswith("--flink_version") for flag in flags))
        else:
            _require_spark(self._options.view_as(pipeline_options.SparkRunnerOptions).spark_master_url)

    def flags(self, units: int) -> list[str]:
        """For the next pipeline. Flink fails one that asks for more slots than it has, as after losing a worker."""
        self._endpoint = self._endpoint or self._start()
        flags = [f"--job_endpoint={self._endpoint}"]
        flink = self._options.view_as(pipeline_options.FlinkRunnerOptions)
        if (
            self._engine == "Spark"
            and not self._options.view_as(pipeline_options.PortableOptions).environment_cache_millis
        ):
            flags.append("--environment_cache_millis=30000")  # Or each task would start Python anew.
        if self._engine == "Flink" and not flink.flink_master.startswith("["):
            slots = web.get(f"{flink.flink_master}/v1/overview").json()["slots-total"]
            if sizes := [size for size in (slots, flink.parallelism) if size > 0]:  # Some clusters start with no slots.
                flags.append(f"--parallelism={min(units, *sizes)}")
        return flags

    def _start(self) -> str:
        from apache_beam.runners.portability.flink_runner import FlinkJarJobServer
        from apache_beam.runners.portability.spark_runner import SparkJarJobServer

        console.print(f"Starting Beam's job server for {self._engine}. Its log is {(log := self._log_file())}")
        options = self._options.view_as(pipeline_options.JobServerOptions)
        options.artifacts_dir = options.artifacts_dir or self._stack.enter_context(tempfile.TemporaryDirectory())
        if self._engine == "Spark":  # Or it would count the cores that had joined when the pipeline began.
            tasks = max(self._options.view_as(pipeline_options.FlinkRunnerOptions).parallelism, 0) or _SPARK_TASKS
            options.job_server_jvm_properties = [
                f"-Dspark.default.parallelism={tasks}",
                *options.job_server_jvm_properties,
            ]
        try:
            server = (FlinkJarJobServer if self._engine == "Flink" else SparkJarJobServer)(self._options)
            command, endpoint = server.subprocess_cmd_and_endpoint()
        except (RuntimeError, ValueError, OSError) as error:
            raise OneplyError(
                f"Cannot get Beam's job server ({str(error).splitlines()[0]}).\n"
                f"Name a copy of its jar with --{self._engine.lower()}_job_server_jar."
            ) from None
        with log.open("wb") as file:
            process = subprocess.Popen(
                ["sh", "-c", _TIED_TO_INPUT, "sh", *map(str, command)],
                stdin=subprocess.PIPE,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        self._stack.enter_context(process)
        deadline = time.monotonic() + _START_SECONDS
        while not _answers(endpoint):
            if process.poll() is not None or time.monotonic() > deadline:
                raise OneplyError(f"Beam's job server did not start. {log} has its output.")
            time.sleep(0.2)
        return endpoint

    @staticmethod
    def _log_file() -> Path:
        cache_folder().mkdir(parents=True, exist_ok=True)
        return cache_folder() / "job-server.log"

    def close(self) -> None:
        self._stack.close()


def _answers(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host, int(port)), timeout=10).close()
    except (OSError, ValueError):
        return False
    return True


def _require_java(java: str, engine: Engine) -> None:
    lowest, highest = _JAVA_VERSIONS[engine]
    remedy = f"Put Java {lowest} to {highest} on PATH, or name it with --job_server_java_launcher."
    try:
        greeting = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    except OSError:
        greeting = ""
    if not (version := re.search(r'version "(?:1\.)?(\d+)', greeting)):
        raise OneplyError(f"Launching on {engine} needs Java, and `{java}` does not run. {remedy}")
    if not lowest <= int(version[1]) <= highest:
        raise OneplyError(f"{engine} does not run on Java {version[1]}. {remedy}")


def _match_flink(options: PipelineOptions, *, is_chosen: bool) -> None:
    """Beam has a job server for each version of Flink, and assumes the newest."""
    flink = options.view_as(pipeline_options.FlinkRunnerOptions)
    if flink.flink_master.startswith("["):  # Flink then runs inside the job server.
        return
    flink.flink_master = flink.flink_master if "://" in flink.flink_master else f"http://{flink.flink_master}"
    try:
        found = web.get(f"{flink.flink_master}/v1/config").json()["flink-version"]
    except (requests.RequestException, KeyError):
        raise OneplyError(
            f"No Flink answers at {flink.flink_master}. Give --flink_master the address of its web page, as HOST:8081."
        ) from None
    version, known = ".".join(found.split(".")[:2]), flink.PUBLISHED_FLINK_VERSIONS
    if version not in known:
        raise OneplyError(f"The cluster runs Flink {found}, which Beam cannot use. It needs {', '.join(known)}.")
    if is_chosen and version != flink.flink_version:
        raise OneplyError(f"The cluster runs Flink {found}, not {flink.flink_version}. Leave out --flink_version.")
    flink.flink_version = version


def _require_spark(master: str) -> None:
    if master.startswith("spark://") and not any(map(_answers, master.removeprefix("spark://").split(","))):
        raise OneplyError(f"No Spark master answers at {master}. Write --spark_master_url as spark://HOST:7077.")
