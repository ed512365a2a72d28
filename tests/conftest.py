import json
import os
import subprocess
import sys
from pathlib import Path

import hypothesis
import pytest

import oneply
from tests.hub import HUB
from tests.support import FileServer, random_model, wait_until, write_random_games

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_cache_and_no_internet(tmp_path_factory):
    """Test processes share compiled programs, and every download goes to an empty local server."""
    base = tmp_path_factory.getbasetemp()
    compiled = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "compiled"
    with pytest.MonkeyPatch.context() as patch, FileServer(tmp_path_factory.mktemp("empty")) as server, HUB:
        for name, value in HUB.environment(base / "hub").items():  # Its client reads them once, when it is imported.
            patch.setenv(name, value)
        patch.setenv("ONEPLY_CACHE", str(compiled))
        for site in ("LICHESS", "LICHESS_API", "CHESSBENCH", "STOCKFISH"):
            patch.setenv(f"ONEPLY_{site}_URL", server.url)
        yield


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves `server.folder` in place of Lichess, DeepMind's bucket and Stockfish's releases, with an empty cache."""
    monkeypatch.setattr("oneply.storage.web.RETRY_SECONDS", (0, 0, 0))
    monkeypatch.setenv("ONEPLY_CACHE", str(tmp_path / "cache"))
    with FileServer(tmp_path / "served") as running:
        for site in ("LICHESS", "LICHESS_API", "CHESSBENCH", "STOCKFISH"):
            monkeypatch.setenv(f"ONEPLY_{site}_URL", running.url)
        yield running


@pytest.fixture
def dask_cluster(tmp_path):
    """The address of a scheduler on loopback, and its two workers' processes."""

    def dask(*arguments):
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *loopback, "--scheduler-file", tmp_path / "scheduler.json"]
        return subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)

    processes = [dask("scheduler", "--port", "0"), *(dask("worker", "--nthreads", "1", "--no-nanny") for _ in range(2))]
    try:
        wait_until(
            lambda: (path := tmp_path / "scheduler.json").exists() and path.read_text().endswith("}"), processes[0]
        )
        yield json.loads((tmp_path / "scheduler.json").read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def hub(monkeypatch):
    """The stand-in for the Hugging Face Hub, with its one user logged in."""
    monkeypatch.setenv("HF_TOKEN", HUB.token)
    return HUB


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("ONEPLY_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        pytest.skip("no real games and known answers: set ONEPLY_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def games(tmp_path_factory):
    return write_random_games(tmp_path_factory.mktemp("games") / "games.pgn", count=120, plies=24)


@pytest.fixture(scope="session")
def dataset(games, tmp_path_factory):
    folder = tmp_path_factory.mktemp("a folder with spaces [1]") / "data"
    oneply.generate([games], folder, labels="fast", workers=1)
    return folder


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "random.oneply"
    oneply.save_model(random_model(), path)
    return path


@pytest.fixture(scope="session")
def rated_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "rated.oneply"
    oneply.save_model(random_model(target="behavioral_cloning", rated=True), path)
    return path
