"""Against moto's S3 server, on loopback, through the real s3fs."""

import contextlib
import dataclasses
import itertools
import random
import time
import types

import pyarrow.parquet
import pytest
from etils.epath import backend
from moto.server import ThreadedMotoServer
from s3fs import S3File, S3FileSystem

import oneply
from oneply.bench.workload import sample_positions
from oneply.data_gen import pieces
from oneply.data_gen.extract import Extract
from oneply.data_gen.folder import Folder
from oneply.data_gen.runners.runner import Runner
from oneply.data_gen.runners.task import Task
from oneply.data_gen.stage import AbandonedError
from oneply.datasets.dataset import MANIFEST
from oneply.datasets.game_files import read_games
from oneply.datasets.shards import Shard, write_shard
from oneply.model.checkpoints import saved_steps
from oneply.storage.places import configure_store, files_matching, locate, open_stored, remove, store_options, writing
from oneply.train.training_log import TrainingLog
from tests.support import labels_of


@pytest.fixture(scope="module")
def endpoint():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def options(endpoint, monkeypatch):
    """Beam's flags for an empty bucket `s3://bucket`."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    flags = [
        f"--s3_endpoint_url={endpoint}",
        "--s3_access_key_id=a",
        "--s3_secret_access_key=b",
        "--s3_region_name=us-east-1",
    ]
    Runner(flags)
    locate("s3://bucket").fs.call_s3("create_bucket", Bucket="bucket")
    yield flags
    Runner(flags)
    remove("s3://bucket")
    configure_store("s3", {})


def put(location, content=b"x"):
    with writing(location) as file:
        file.write(content)


def test_a_dataset_made_in_the_store_from_games_in_the_store_is_the_local_one(options, games, dataset):
    put("s3://bucket/games/a.pgn", games.read_bytes())
    oneply.generate("s3://bucket/games/*.pgn", "s3://bucket/data [1]", labels="fast", beam_options=options)
    assert oneply.verify_data("s3://bucket/data [1]").manifest.shards == oneply.open_data(dataset).manifest.shards
    assert labels_of("s3://bucket/data [1]") == labels_of(dataset)
    assert len(files_matching("s3://bucket/data [1]")) == len(list(dataset.iterdir()))
    with pytest.raises(oneply.OneplyError, match="something else"):
        oneply.generate(games, "s3://bucket/games", labels="fast", beam_options=options)


@pytest.mark.parametrize("cut_off", ["work/labels/0", "train-00000-of-00001.shard", MANIFEST])
def test_a_job_continues_after_a_kill_that_left_an_empty_object(options, games, dataset, monkeypatch, cut_off):
    """As SeaweedFS does, when the headers of an upload arrive and its body does not."""
    out, create = "s3://bucket/data", Folder.create

    def killed_while_uploading(folder, name):
        if name == cut_off:
            put(folder.path(name), b"")
            raise KeyboardInterrupt
        return create(folder, name)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Folder, "create", killed_while_uploading)
        oneply.generate(games, out, labels="fast", workers=1)
    oneply.generate(games, out, labels="fast", workers=1)
    assert oneply.verify_data(out).manifest.shards == oneply.open_data(dataset).manifest.shards


@pytest.mark.parametrize("name", ["games", "games/", "games/*.pgn", "gam*", "**/*.pgn"])
def test_evaluations_expand_folders_and_patterns(options, name):
    for path in ("games/a.pgn", "games/b.pgn", "games/notes.txt"):
        put(f"s3://bucket/{path}", b"1. e4 e5 1-0\n")
    assert len(list(read_games(f"s3://bucket/{name}"))) == 2


def test_removing_a_name_with_brackets_spares_what_it_would_match(options):
    for path in ("run[1]/a", "run1/a", "run[1]x"):
        put(f"s3://bucket/{path}")
    remove("s3://bucket/run[1]")
    assert list(files_matching("s3://bucket")) == ["s3://bucket/run1/a", "s3://bucket/run[1]x"]


def test_reading_a_block_fetches_little_more_than_the_block(options, monkeypatch):
    with writing("s3://bucket/shard") as file:
        write_shard(file, [sample_positions(256)] * 400)
        block_bytes = file.tell() / 100
    fetched, fetch = [], S3File._fetch_range
    monkeypatch.setattr(S3File, "_fetch_range", lambda *given: fetched.append(part := fetch(*given)) or part)
    with open_stored("s3://bucket/shard") as file:
        assert len(Shard(file, "").read(50 * 1024, 51 * 1024)) == 1024
    assert 0.9 * block_bytes < sum(map(len, fetched)) < block_bytes + 20_000


def test_a_missing_bucket_and_a_run_in_s3_are_refused(options, games, dataset):
    with pytest.raises((oneply.OneplyError, FileNotFoundError), match="bucket"):
        oneply.generate(games, "s3://absent/data", labels="fast", beam_options=options)
    with pytest.raises(oneply.OneplyError, match="Orbax cannot save"):
        oneply.train_model(dataset, "s3://bucket/run")


@pytest.fixture
def requests(options, monkeypatch):
    """The time, kind and name of every request to the store from now on."""
    made, call = [], S3FileSystem._call_s3

    def noted(store, method, *given, **named):
        made.append((time.monotonic(), method, named.get("Key")))
        return call(store, method, *given, **named)

    monkeypatch.setattr(S3FileSystem, "_call_s3", noted)
    return made


def test_a_worker_looks_seldom_for_being_called_off_and_lists_nothing(requests, monkeypatch):
    stage = Extract(Folder("s3://bucket/data"), [], None, None)
    with Task(stage, {}).launched() as task:
        requests.clear()
        for second in range(60):
            monkeypatch.setattr("oneply.data_gen.stage.time", types.SimpleNamespace(monotonic=lambda now=second: now))
            task.stage.stop_if_abandoned()
        assert [method for _, method, _ in requests if method != "head_object"] == ["get_object"] * 4
    with pytest.raises(AbandonedError):
        dataclasses.replace(task.stage).stop_if_abandoned()


def test_workers_that_start_together_write_to_different_names(requests, games, monkeypatch):
    monkeypatch.setattr(Extract, "needs_engine", True)
    monkeypatch.setattr(
        "oneply.data_gen.extract.load_chunk",
        lambda *_: types.SimpleNamespace(entries=[], bag=None, rows=[]),
    )
    for unit in range(3):
        Extract(Folder("s3://bucket/data"), ["a", "b", "c"], None, None).run(unit)
    written = [key for _, method, key in requests if method == "put_object"]
    assert len(set(written)) == len(written) == 6


def test_a_runs_logs_go_through_our_own_client_at_most_once_a_second_a_name(requests):
    run = locate("s3://bucket/run")
    with contextlib.closing(TrainingLog(run, 0, None)) as logs:
        for step in (1, 2):
            logs.add(step, {"loss": 1 / step})
            logs.flush()
    logs = {key: [at for at, method, each in requests if (method, each) == ("put_object", key)] for *_, key in requests}
    (events,) = (key for key in logs if key and key.startswith("run/tensorboard/events") and logs[key])
    assert [len(logs[key]) for key in (events, "run/metrics.jsonl", "run/curves.png")] == [2, 2, 2]
    assert min(later - earlier for times in logs.values() for earlier, later in itertools.pairwise(times)) >= 1
    assert locate(f"s3://bucket/{events}").read_bytes().count(b"loss") == 2


def test_orbax_forgets_a_checkpoint_that_was_removed(options, monkeypatch):
    """Its client keeps listings, on any store."""
    monkeypatch.setattr(backend.fsspec_backend, "_get_filesystem", lambda _: S3FileSystem(**store_options("s3")))
    for step in (1, 2):
        put(f"s3://bucket/run/checkpoints/{step}/commit_success.txt")
    run = locate("s3://bucket/run")
    assert saved_steps(run) == [1, 2]
    remove(run / "checkpoints/2")
    assert saved_steps(run) == [1]


def put_parquet(location, columns):
    with writing(location) as file:
        pyarrow.parquet.write_table(pyarrow.table(columns), file)
        return file.tell()


def test_a_table_in_one_row_group_is_fetched_about_once(options, monkeypatch):
    text = random.Random(0).randbytes(6_000_000).hex()
    cells = [text[at : at + 1000] for at in range(0, len(text), 1000)]
    size = put_parquet("s3://bucket/games.parquet", {"Site": cells, "Event": cells, "movetext": cells})
    fetched, fetch = [], S3File._fetch_range
    monkeypatch.setattr(S3File, "_fetch_range", lambda *given: fetched.append(part := fetch(*given)) or part)
    assert sum(1 for _ in read_games("s3://bucket/games.parquet")) == len(cells)
    assert sum(map(len, fetched)) < 1.05 * size


def test_a_job_opens_only_the_tables_that_it_needs(options, requests, tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 300)
    for number in range(9):
        put_parquet(f"s3://bucket/games/{number}.parquet", {"movetext": ["1. e4 *", "1. d4 *"]})
    requests.clear()
    oneply.generate("s3://bucket/games", tmp_path, labels="fast", max_games=3, workers=1, beam_options=options)
    assert {name for _, kind, name in requests if kind == "get_object"} == {"games/0.parquet", "games/1.parquet"}


@pytest.mark.parametrize("name", ["games.parquet", "games.pgn.gz", "games.zip"])
def test_a_refusal_by_the_store_is_not_taken_for_damage(options, monkeypatch, name):
    def refused(*_):
        raise PermissionError("403 Forbidden")

    put(f"s3://bucket/{name}", b"x" * 100)
    monkeypatch.setattr(S3File, "_fetch_range", refused)
    with pytest.raises(oneply.OneplyError, match=r"Cannot reach .*403 Forbidden. Check its name and your credentials"):
        list(read_games(f"s3://bucket/{name}"))
