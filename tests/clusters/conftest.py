"""Real clusters and object stores, as `make test-clusters` installs them. Each lives for one test file."""

import contextlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import requests
import yaml

import oneply
from oneply.storage.places import configure_store, locate
from tests.clusters.support import GAMES, daemons, listens
from tests.support import wait_until, write_random_games


@pytest.fixture(scope="session", autouse=True)
def tools():
    if "ONEPLY_CLUSTER_TOOLS" not in os.environ:
        pytest.skip("these tests need their own network: run `make test-clusters`")
    return Path(os.environ["ONEPLY_CLUSTER_TOOLS"])


@pytest.fixture(scope="session")
def job(request, tmp_path_factory):
    """The arguments of `generate`, and the shards that this machine alone makes of them."""
    folder = tmp_path_factory.mktemp("job")
    try:
        games = request.getfixturevalue("real_data") / "games/arenas-2025-03.pgn.zst"
    except pytest.skip.Exception:
        games = write_random_games(folder / "games.pgn", GAMES, plies=60)
    shards = oneply.generate(games, folder / "data", labels="fast", max_games=GAMES, workers=1).shards
    return [games, "--labels", "fast", "--max-games", GAMES], shards


@pytest.fixture(scope="module")
def s3(tools, tmp_path_factory):
    """SeaweedFS, with the bucket `s3://chess`. It checks signatures."""
    folder = tmp_path_factory.mktemp("seaweedfs")
    with pytest.MonkeyPatch.context() as patch, daemons(folder) as start:
        for name, value in {
            "AWS_ENDPOINT_URL": "http://127.0.0.1:8333",
            "AWS_ACCESS_KEY_ID": "tests",
            "AWS_SECRET_ACCESS_KEY": "of-oneply",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }.items():
            patch.setenv(name, value)
        flags = ["-s3", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.volumeSizeLimitMB=64"]
        server = start(tools / "seaweedfs/bin/weed", "server", *flags, "-master.telemetry=false")
        wait_until(lambda: listens(8333), server)
        configure_store("s3", {})
        locate("s3://chess").fs.call_s3("create_bucket", Bucket="chess")
        yield "s3://chess"


@pytest.fixture(scope="module")
def gcs(tmp_path_factory):
    """An emulator of Google Cloud Storage, with the bucket `gs://chess`."""
    with pytest.MonkeyPatch.context() as patch, daemons(tmp_path_factory.mktemp("gcs")) as start:
        patch.setenv("STORAGE_EMULATOR_HOST", "http://127.0.0.1:9023")
        patch.setenv("FSSPEC_GS_TOKEN", "anon")
        configure_store("gs", {"token": "anon"})  # This process has read fsspec's variables already.
        flags = ["--host=127.0.0.1", "--port=9023", "--in-memory", "--default-bucket=chess"]
        wait_until(lambda: listens(9023), start(sys.executable, "-m", "gcp_storage_emulator", "start", *flags))
        yield "gs://chess"


@pytest.fixture(scope="module")
def flink(tools, tmp_path_factory):
    """Beam's options for a standalone cluster, and its two task managers."""
    folder, home = tmp_path_factory.mktemp("flink"), tools / "engines/pyflink"
    settings = {
        **dict.fromkeys(["jobmanager.rpc.address", "jobmanager.bind-host", "rest.bind-address"], "127.0.0.1"),
        **dict.fromkeys(["taskmanager.host", "taskmanager.bind-host", "rest.address"], "127.0.0.1"),
        **dict.fromkeys(["jobmanager.memory.process.size", "taskmanager.memory.process.size"], "1600m"),
        "taskmanager.numberOfTaskSlots": 1,
        "io.tmp.dirs": str(folder),
    }
    conf = shutil.copytree(home / "conf", folder / "conf")
    java_options = yaml.safe_load((conf / "config.yaml").read_text())["env"]
    (conf / "config.yaml").write_text(yaml.safe_dump({"env": java_options} | settings))

    def slots():
        with contextlib.suppress(requests.ConnectionError):
            return requests.get("http://127.0.0.1:8081/overview").json().get("slots-total")

    with daemons(folder, FLINK_CONF_DIR=conf, FLINK_LOG_DIR=folder, FLINK_PID_DIR=folder) as start:
        manager = start("bash", home / "bin/jobmanager.sh", "start-foreground")
        workers = [start("bash", home / "bin/taskmanager.sh", "start-foreground") for _ in range(2)]
        wait_until(lambda: slots() == 2, manager)
        options = ["--runner=FlinkRunner", "--flink_master=127.0.0.1:8081"]
        yield [*options, "--environment_type=PROCESS", f"--flink_job_server_jar={tools}/flink-2.0.jar"], workers


@pytest.fixture(scope="module")
def spark(tools, tmp_path_factory):
    """Beam's options for a standalone cluster, and its two workers."""
    folder, home, master = tmp_path_factory.mktemp("spark"), tools / "engines/pyspark", "spark://127.0.0.1:7077"

    def cores():
        with contextlib.suppress(requests.RequestException):
            return requests.get("http://127.0.0.1:8090/json/").json()["cores"]

    with daemons(folder, SPARK_HOME=home, SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_DIRS=folder) as start:
        spark_class, loopback = home / "bin/spark-class", ["--host", "127.0.0.1"]
        manager = start(spark_class, "org.apache.spark.deploy.master.Master", *loopback, "--webui-port", 8090)
        wait_until(lambda: listens(7077), manager)
        worker = [spark_class, "org.apache.spark.deploy.worker.Worker", master, *loopback, "--cores", 1]
        workers = [start(*worker, "--work-dir", folder / f"work-{index}") for index in range(2)]
        wait_until(lambda: cores() == 2, manager)
        options = ["--runner=SparkRunner", f"--spark_master_url={master}", "--environment_type=PROCESS"]
        guava = ":".join(map(str, [*tools.glob("spark-3/guava-*"), *tools.glob("spark-3/failureaccess-*")]))
        # Beam's modules need a newer Guava than Spark's.
        options += ["--parallelism=8", f"--job_server_jvm_property=-Dspark.executor.extraClassPath={guava}"]
        yield [*options, f"--spark_job_server_jar={tools}/spark-3.jar"], workers


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    """One node that claims four cores, in the partition `cpu`."""
    folder = tmp_path_factory.mktemp("slurm")
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "slurm.conf").write_text(Path(__file__).with_name("slurm.conf").read_text().format(folder=folder))
    with pytest.MonkeyPatch.context() as patch, daemons(folder) as start:
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        wait_until(
            (folder / "munge").exists, start("munged", "--foreground", "--force", f"--socket={folder}/munge", *files)
        )
        controller = start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(lambda: subprocess.getoutput("sinfo --noheader --partition=cpu --format=%T") == "idle", controller)
        yield
        subprocess.run(["scancel", "--partition=cpu"], check=True)
