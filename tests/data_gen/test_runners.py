"""What is checked before a cluster is used. `make test-clusters` runs the clusters themselves."""

import json
import socket
import subprocess
import sys

import pytest
from apache_beam.runners.dataflow.dataflow_runner import DataflowRuntimeException
from apache_beam.runners.runner import PipelineState

from oneply import OneplyError, Slurm, generate
from oneply.data_gen.extract import Extract
from oneply.data_gen.folder import Folder
from oneply.data_gen.runners.beam import PipelineOptions, beam, pipeline_options
from oneply.data_gen.runners.pipelines import Pipelines, _sized_for
from oneply.data_gen.runners.runner import Runner
from oneply.data_gen.runners.task import Task

FLINK, SPARK = "--runner=FlinkRunner", "--runner=SparkRunner"
FN_API = "--runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner"


def java(folder, version):
    (path := folder / "java").write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\" 2025-04-15' >&2\n")
    path.chmod(0o755)
    return f"--job_server_java_launcher={path}"


def test_missing_java_and_a_wrong_version_are_named(tmp_path):
    with pytest.raises(OneplyError, match="needs Java"):
        Runner([FLINK, f"--job_server_java_launcher={tmp_path}/absent"])
    for runner, version, cause in [(FLINK, "1.8.0_402", "Flink .* Java 8"), (SPARK, "21.0.2", "Spark .* Java 21")]:
        with pytest.raises(OneplyError, match=cause):
            Runner([runner, java(tmp_path, version)])


def test_a_master_that_is_absent_or_too_new_is_named(server, tmp_path):
    server.put("v1/config", json.dumps({"flink-version": "9.0.1"}).encode())
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        nowhere = f"127.0.0.1:{unused.getsockname()[1]}"
        for flags, cause in [
            ([FLINK, f"--flink_master={server.url}"], r"runs Flink 9\.0\.1, which Beam cannot use"),
            ([FLINK, f"--flink_master={nowhere}"], "No Flink answers"),
            ([SPARK, f"--spark_master_url=spark://{nowhere}"], "No Spark master answers"),
        ]:
            with pytest.raises(OneplyError, match=cause):
                Runner([*flags, java(tmp_path, "17.0.15")])


@pytest.mark.parametrize(("units", "expected"), [(3, (3, 3)), (100, (64, 100)), (5000, (64, 500))])
def test_a_pipeline_gets_no_more_workers_than_units(units, expected):
    flags = ["--num_workers=64", "--max_num_workers=500"]
    pool = PipelineOptions(flags + _sized_for(units, PipelineOptions(flags))).view_as(pipeline_options.WorkerOptions)
    assert (pool.num_workers, pool.max_num_workers) == expected


def test_a_small_job_launches_two_pipelines(games, tmp_path, monkeypatch):
    launched, launch = [], Pipelines._launch
    monkeypatch.setattr(Pipelines, "_launch", lambda *given: launched.append(given[1].stage.title) or launch(*given))
    assert generate(games, tmp_path, labels="fast", max_games=3, beam_options=[FN_API]).engine.startswith("Stockfish")
    assert launched == ["Extracting positions", "Labelling"]


@pytest.mark.parametrize(("state", "launches"), [("CANCELLED", 1), ("DRAINED", 1), ("FAILED", 4)])
def test_a_job_that_was_cancelled_on_the_cluster_is_not_launched_again(tmp_path, monkeypatch, state, launches):
    launched, folder = [], Folder(str(tmp_path))
    stage = Extract(folder, ["a", "b", "c", "d"], None, None)

    class Result:
        def __init__(self, _):
            self.state = getattr(PipelineState, state)
            launched.append(self)

        def wait_until_finish(self):  # As Dataflow's does in every state but DONE.
            folder.write(stage.unit_name(0), b"a finished unit")
            raise DataflowRuntimeException(f"Dataflow pipeline failed. State: {state}", self)

    monkeypatch.setattr(beam.Pipeline, "run", lambda pipeline: Result(pipeline))
    monkeypatch.setattr("oneply.data_gen.runners.pipelines._SECONDS_TO_MISS_A_WORKER", 0)
    with pytest.raises(Exception, match="was cancelled" if launches == 1 else "FAILED"):
        Pipelines([FN_API], "FnApiRunner").run(Task(stage, {}), stage.pending())
    assert len(launched) == launches


BROKEN_JOB_LOGS = """
import oneply.data_gen.runners.pipelines
import grpc
from apache_beam.portability.api import beam_job_api_pb2 as api
from apache_beam.runners.portability.portable_runner import PipelineResult

def log(error):
    yield from ()
    raise error

for error in (grpc.RpcError("server stopped"), ValueError("another fault")):
    PipelineResult(None, "job", log(error), [api.JobStateEvent(state=api.JobState.DONE)]).wait_until_finish()
"""


def test_a_job_log_that_ends_with_its_server_prints_no_traceback():
    printed = subprocess.run([sys.executable, "-c", BROKEN_JOB_LOGS], capture_output=True, text=True, check=True).stderr
    assert printed.count("Traceback") == 1
    assert "ValueError: another fault" in printed


@pytest.mark.parametrize(
    "settings", [{"partition": "a\n#SBATCH --exclusive"}, {"time_limit": "1h"}, {"time_limit": "0"}, {"jobs": 0}]
)
def test_slurm_settings_are_checked_before_they_reach_a_script(settings):
    with pytest.raises(OneplyError):
        Slurm(**settings)


def test_slurm_without_sbatch_is_explained(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(OneplyError, match="needs `sbatch`"):
        Runner(slurm=Slurm())
