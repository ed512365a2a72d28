"""This machine's workers and Dask, with the dataset on a disk or in a store."""

import json
import subprocess

import psutil
import pytest

from tests.clusters.support import assert_finishes, labelling
from tests.data_gen.test_cluster import engines_of
from tests.support import ONEPLY, wait_until


def run(*arguments):
    return json.loads(subprocess.check_output([*ONEPLY, *map(str, arguments), "--json"]))


@pytest.mark.parametrize("store", ["tmp_path", "s3", "gcs"])
def test_a_job_that_loses_a_worker_and_a_run_that_reads_it(job, store, request, tmp_path):
    out = f"{request.getfixturevalue(store)}/data"
    with labelling(job, out, "--workers", 2) as driver:
        psutil.Process(driver.pid).children()[0].kill()
        assert_finishes(driver, job, out)
    assert run("train", out, "--preset", "tiny", "--steps", 5, "--out", tmp_path / "run")["step"] == 5


def test_dask_loses_a_worker_while_it_writes_to_s3(job, s3, dask_cluster):
    (address, workers), out = dask_cluster, f"{s3}/from-dask"
    with labelling(job, out, "--", "--runner=DaskRunner", f"--dask_client_address={address}") as driver:
        wait_until(lambda: engines_of(workers[0]), driver)
        workers[0].kill()
        assert_finishes(driver, job, out)
