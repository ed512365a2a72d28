"""The shipped model as a student, on Slurm and on Dask."""

import pytest

from oneply import Slurm, distil_model, generate, load_model, verify_data
from oneply.data_gen.runners import runner
from tests.clusters.support import PATIENCE, assert_finishes
from tests.clusters.test_slurm import ON_SLURM, queue, run
from tests.support import start, wait_until

POSITIONS = 4000


@pytest.fixture(scope="module")
def students_job(job, tmp_path_factory):
    games, out = job[0][0], tmp_path_factory.mktemp("student") / "data"
    shards = generate(games, out, labels="fast", student="default", positions=POSITIONS, workers=1).shards
    return [games, "--labels", "fast", "--student", "default", "--positions", POSITIONS], shards


def has_played(out):
    return any(out.glob("work/played/*"))


@pytest.mark.usefixtures("slurm")
def test_slurm_gives_the_same_shards_although_it_loses_a_worker(students_job, tmp_path):
    out = tmp_path / "data"
    with start("generate", *students_job[0], "--out", out, *ON_SLURM, "--jobs", 2) as driver:
        wait_until(lambda: has_played(out), driver, PATIENCE)
        run("scancel", queue()[0])
        assert_finishes(driver, students_job, out)


def test_dask_gives_the_same_shards_although_it_loses_a_worker(students_job, dask_cluster, tmp_path):
    (address, workers), out = dask_cluster, tmp_path / "data"
    beam = ("--", "--runner=DaskRunner", f"--dask_client_address={address}")
    with start("generate", *students_job[0], "--out", out, *beam) as driver:
        wait_until(lambda: has_played(out), driver, PATIENCE)
        workers[0].kill()
        assert_finishes(driver, students_job, out)


@pytest.mark.usefixtures("slurm")
def test_a_round_of_distil_labels_on_slurm(job, model_file, tmp_path, monkeypatch):
    stages, on_slurm = [], runner.run_on_slurm
    monkeypatch.setattr(
        runner, "run_on_slurm", lambda task, *rest: (stages.append(task.stage.title), on_slurm(task, *rest))
    )
    options = {"minutes": 0.05, "labels": "fast", "settings": {"recipe.batch_size": 16}}
    result = distil_model(job[0][0], tmp_path, init_from=model_file, slurm=Slurm("cpu", 2, "10"), **options)
    assert stages[-2:] == ["Playing", "Labelling"]
    assert verify_data(result.labels).manifest.origins["own games"] > 0
    assert load_model(result.model).sha256 != load_model(model_file).sha256
