import os
import signal
import subprocess

import psutil
import pytest
import requests

from oneply import OneplyError, generate
from tests.clusters.support import assert_finishes, kill_group, labelled, labelling
from tests.data_gen.test_cluster import engines_of
from tests.support import wait_until


def running_jobs():
    return requests.get("http://127.0.0.1:8081/overview").json()["jobs-running"]


def test_another_version_than_the_clusters_is_refused(flink, games, tmp_path):
    with pytest.raises(OneplyError, match=r"runs Flink 2\.0\.1, not 1\.20"):
        generate(games, tmp_path, beam_options=[*flink[0], "--flink_version=1.20"])


def test_ctrl_c_ends_the_job_and_the_same_command_survives_a_lost_worker(job, flink, tmp_path):
    (options, workers), out = flink, tmp_path / "data"
    with labelling(job, out, "--", *options, stderr=subprocess.PIPE) as driver:
        children = psutil.Process(driver.pid).children()
        os.killpg(driver.pid, signal.SIGINT)
        assert "Traceback" not in driver.communicate()[1]
    assert driver.returncode == 130
    wait_until(lambda: not running_jobs() and not any(map(engines_of, workers)))
    assert children
    assert not any(child.is_running() for child in children)
    done = labelled(out)

    with labelling(job, out, "--", *options, env=os.environ | {"STOCKFISH": "/none"}) as driver:
        wait_until(lambda: labelled(out) > done and all(map(engines_of, workers)), driver)
        kill_group(workers[0])
        assert_finishes(driver, job, out)
