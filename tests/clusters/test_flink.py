import os
import signal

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


def test_ctrl_c_ends_the_job_and_the_same_command_survives_a_lost_worker(job, flink, tmp_path, capfd):
    (options, workers), out = flink, tmp_path / "data"
    with labelling(job, out, "--", *options) as driver:
        children = psutil.Process(driver.pid).children()
        os.killpg(driver.pid, signal.SIGINT)
        assert driver.wait() == 130
    assert "Traceback" not in capfd.readouterr().err
    wait_until(lambda: not running_jobs() and not any(map(engines_of, workers)))
    assert children
    assert not any(child.is_running() for child in children)
    done = labelled(out)

    with labelling(job, out, "--", *options, env=os.environ | {"STOCKFISH": "/none"}) as driver:
        wait_until(lambda: labelled(out) > done and all(map(engines_of, workers)), driver)
        kill_group(workers[0])
        assert_finishes(driver, job, out)
