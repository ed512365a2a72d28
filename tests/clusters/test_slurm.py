import json
import os
import re
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from oneply import OneplyError, Slurm, generate, solve_puzzles, verify_data
from tests.clusters.support import PATIENCE, assert_finishes, labelled, labelling
from tests.support import start, wait_until
from tests.train.support import SETTINGS

SBATCH_FILES = Path(__file__).parents[2] / "slurm"
ON_SLURM = ("--slurm", "--partition", "cpu", "--time-limit", "10")

pytestmark = pytest.mark.usefixtures("slurm")


def run(*command):
    return subprocess.check_output(list(map(str, command)), text=True)


def queue(*flags):
    return run("squeue", "--noheader", "--format=%i", *flags).split()


def field(job, name):
    return re.search(rf"\b{name}=(\S+)", run("scontrol", "show", "job", job))[1]


def submit(name, flags, *arguments):
    return run("sbatch", "--parsable", *flags, SBATCH_FILES / name, *arguments).strip()


def warn_and_requeue(job):
    """Brings the time limit so near that Slurm sends its warning."""
    minutes_so_far = int(field(job, "RunTime").split(":")[1])
    run("scontrol", "update", f"job={job}", f"TimeLimit={minutes_so_far + 3}")
    wait_until(lambda: field(job, "Restarts") == "1")
    run("scontrol", "update", f"job={job}", "TimeLimit=60")


def assert_completes(job):
    wait_until(lambda: job not in queue(), seconds=PATIENCE)
    assert (field(job, "JobState"), field(job, "Restarts")) == ("COMPLETED", "1")


def test_a_wrong_partition_is_named(games, tmp_path):
    with pytest.raises(OneplyError, match=r"refused a job.*Invalid partition"):
        generate(games, tmp_path, slurm=Slurm("absent"))


def test_jobs_that_could_never_start_are_not_waited_for(games, tmp_path, monkeypatch):
    for name, value in {"SBATCH_PARTITION": "cpu", "SBATCH_JOB_NAME": "mine", "SQUEUE_STATES": "RUNNING"}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(OneplyError, match=r"never start the jobs \(Partition"):
        generate(games, tmp_path, slurm=Slurm("short", time_limit="6"))
    assert not queue("--states=PENDING")


def test_a_hangup_cancels_the_jobs_and_a_cancelled_worker_is_replaced(job, tmp_path):
    out = tmp_path / "data"
    with labelling(job, out, *ON_SLURM, "--jobs", 1, "--workers", 2) as driver:
        assert field(queue()[0], "NumTasks") == "2"
        assert not [each for each in psutil.Process(driver.pid).net_connections() if each.status == psutil.CONN_LISTEN]
        os.killpg(driver.pid, signal.SIGHUP)
        assert driver.wait() == 130
    assert not queue()
    done = labelled(out)

    with labelling(job, out, *ON_SLURM, "--jobs", 2) as driver:
        wait_until(lambda: labelled(out) > done, driver)
        first = queue()
        run("scancel", first[0])
        wait_until(lambda: set(queue()) - set(first), driver)
        assert_finishes(driver, job, out)
    assert not queue()


def test_a_worker_that_reaches_its_time_limit_is_replaced(job, tmp_path):
    with labelling(job, out := tmp_path / "data", *ON_SLURM, "--jobs", 1) as driver:
        (first,) = queue()

        def is_replaced():
            # Or it would finish in time. Slurm wakes it with each warning.
            subprocess.run(["scancel", "--signal=STOP", first], capture_output=True)
            return set(queue()) - {first}

        run("scontrol", "update", f"job={first}", "TimeLimit=1")
        wait_until(is_replaced, driver)
        assert field(first, "JobState") in ("TIMEOUT", "FAILED")
        assert_finishes(driver, job, out)


def test_a_sweep_trains_each_run_in_a_job_and_replaces_one_that_is_cancelled(dataset, tmp_path):
    flags = [f"--set={name}={value}" for name, value in SETTINGS.items()]
    flags += ["--preset=tiny", "--steps=8", "--vary=seed=0,1", "--workers=2", "--json"]
    with start("sweep", dataset, "--out", tmp_path, *flags, *ON_SLURM, stdout=subprocess.PIPE) as driver:
        wait_until(lambda: len(queue()) == 2, driver)
        first = queue()
        assert field(first[0], "CPUs/Task") == "2"
        run("scancel", first[0])
        wait_until(lambda: set(queue()) - set(first), driver)
        runs = json.loads(driver.communicate(timeout=PATIENCE)[0])["runs"]
    assert [(each["step"], each["finished"]) for each in runs] == [(8, True)] * 2
    assert not queue()


def test_the_sbatch_files_label_into_s3_and_train_from_it_across_a_requeue(job, s3, real_data, tmp_path):
    data, out, log = f"{s3}/from-slurm", tmp_path / "run", tmp_path / "log"
    driver = submit("generate.sbatch", [f"--output={log}"], *job[0], "--out", data, *ON_SLURM[1:], "--jobs", 2)
    wait_until(lambda: labelled(data) or driver not in queue())
    run("scancel", "--signal=INT", driver)  # The warning, sooner than Slurm's clock would bring it.
    assert_completes(driver)
    assert verify_data(data).manifest.shards == job[1]

    flags = [f"--output={log}", "--ntasks=2", "--cpus-per-task=1"]
    training = submit("train.sbatch", flags, data, "--preset", "tiny", "--minutes", 1.5, "--out", out)
    wait_until(lambda: (out / "metrics.jsonl").exists() or training not in queue(), seconds=PATIENCE)
    warn_and_requeue(training)
    assert list(out.glob("checkpoints/*"))
    assert_completes(training)
    steps = [json.loads(line)["step"] for line in (out / "metrics.jsonl").read_text().splitlines()]
    assert steps == sorted(steps)

    puzzles = real_data / "puzzles/lichess-10k.csv"
    trained, chance = (solve_puzzles(player, puzzles, limit=500).overall.accuracy for player in (out, "random"))
    print(f"{steps[-1]} steps; puzzles {trained:.1%}, against {chance:.1%} for random moves")
    assert trained > chance + 0.1
