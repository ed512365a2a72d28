import os
import signal

import requests

from tests.clusters.support import assert_finishes, kill_group, labelled, labelling
from tests.data_gen.test_cluster import engines_of
from tests.support import wait_until


def running_applications():
    return requests.get("http://127.0.0.1:8090/json/").json()["activeapps"]


def test_ctrl_c_ends_the_job_and_the_same_command_survives_a_lost_worker(job, spark, tmp_path, capfd):
    (options, workers), out = spark, tmp_path / "data"
    with labelling(job, out, "--", *options) as driver:
        assert running_applications()
        os.killpg(driver.pid, signal.SIGINT)
        assert driver.wait() == 130
    assert "Traceback" not in capfd.readouterr().err
    wait_until(lambda: not running_applications() and not any(map(engines_of, workers)))
    done = labelled(out)

    with labelling(job, out, "--", *options, env=os.environ | {"STOCKFISH": "/none"}) as driver:
        wait_until(lambda: labelled(out) > done and all(map(engines_of, workers)), driver)
        kill_group(workers[0])
        assert_finishes(driver, job, out)
