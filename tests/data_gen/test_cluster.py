"""Real processes, killed for real. Every job must end with the records of an undisturbed one."""

import contextlib
import os
import signal
import subprocess

import psutil
import pytest

from oneply import generate, open_data
from tests.data_gen.test_teachers import assert_labels_are_values
from tests.support import start, wait_until, write_random_games

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    games = write_random_games(folder / "games.pgn", count=300, plies=30)
    return games, generate([games], folder / "data", labels="fast", workers=1).shards


def labelled_units(out):
    return len(list(out.glob("work/labels/*")))


def engines_of(process):
    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [child] if "stockfish" in child.name() else []
    return found


def heed_ctrl_c():
    """Tests started in a shell's background inherit ignored signals."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_engine_and_then_driver(job, tmp_path, how):
    (games, expected), out = job, tmp_path / "data"
    command = ("generate", games, "--out", out, "--labels", "fast", "--workers", 2)
    with start(*command, stderr=subprocess.PIPE, preexec_fn=heed_ctrl_c) as driver:
        wait_until(lambda: labelled_units(out) >= 1, driver)
        assert not [each for each in psutil.Process(driver.pid).net_connections() if each.status == psutil.CONN_LISTEN]
        engines_of(driver)[0].kill()
        wait_until(lambda: labelled_units(out) >= 5, driver)
        engines = engines_of(driver)
        driver.send_signal(how)
        assert "Traceback" not in driver.communicate()[1]
    assert engines
    wait_until(lambda: all(map(is_gone, engines)), seconds=20)
    assert not (out / "manifest.json").exists()
    assert start(*command).wait() == 0
    assert open_data(out).manifest.shards == expected


def test_a_dask_cluster_that_loses_a_worker_and_whose_driver_has_no_stockfish(job, dask_cluster, tmp_path):
    (games, expected), (address, workers), out = job, dask_cluster, tmp_path / "data"
    beam = ("--", "--runner=DaskRunner", f"--dask_client_address={address}")
    with start(
        "generate", games, "--out", out, "--labels", "fast", *beam, env=os.environ | {"STOCKFISH": "/none"}
    ) as driver:
        wait_until(lambda: labelled_units(out) >= 2 and all(map(engines_of, workers)), driver)
        workers[0].kill()
    assert driver.returncode == 0
    assert open_data(out).manifest.shards == expected
    assert not engines_of(workers[1])


def test_a_model_teachers_labels_on_dask_are_its_values(dask_cluster, model_file, tmp_path):
    games, beam = write_random_games(tmp_path / "games.pgn", count=20, plies=20), ("--", "--runner=DaskRunner")
    command = ("generate", games, "--out", tmp_path / "data", "--teacher", model_file, *beam)
    assert start(*command, f"--dask_client_address={dask_cluster[0]}").wait() == 0
    assert_labels_are_values(tmp_path / "data", model_file)


def test_a_students_job_gives_the_same_shards_here_and_on_a_dask_cluster_that_loses_a_worker(
    job, dask_cluster, model_file, tmp_path
):
    (games, _), (address, workers), out = job, dask_cluster, tmp_path / "data"
    expected = generate(games, tmp_path / "here", labels="fast", student=model_file, positions=5000, workers=2).shards
    flags = ("--labels", "fast", "--student", model_file, "--positions", 5000)
    beam = ("--", "--runner=DaskRunner", f"--dask_client_address={address}")
    with start("generate", games, "--out", out, *flags, *beam) as driver:
        wait_until(lambda: any(out.glob("work/played/*")), driver)
        workers[0].kill()
    assert driver.returncode == 0
    assert open_data(out).manifest.shards == expected
