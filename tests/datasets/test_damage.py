import io
import json
import shutil

import pytest

import oneply
from oneply import OneplyError
from oneply.bench.workload import sample_positions
from oneply.data_gen.units import UnitLayout
from oneply.datasets.shards import DamagedShardError, Shard, write_shard
from tests.support import MATE_IN_ONE, labels_of


def test_no_flipped_bit_of_a_shard_gives_other_positions_or_another_error(tmp_path):
    write_shard(file := io.BytesIO(), [positions := sample_positions(1)])
    whole, refused = file.getvalue(), 0
    for bit in range(8 * len(whole)):
        (damaged := bytearray(whole))[bit // 8] ^= 1 << bit % 8
        try:
            assert Shard(io.BytesIO(damaged), "").read(0, 1).scores.tolist() == positions.scores.tolist()
        except DamagedShardError:
            refused += 1
    assert refused > 4 * len(whole)


def test_a_shard_of_another_dataset_is_refused_by_every_reader(dataset, tmp_path):
    copy = shutil.copytree(dataset, tmp_path / "copy")
    with next(copy.glob("train-*")).open("wb") as file:
        write_shard(file, [sample_positions(5)])
    with pytest.raises(OneplyError, match=r"train-.*not the one that the manifest lists"):
        labels_of(copy)


def test_the_first_missing_file_of_a_huge_set_ends_the_search(tmp_path, monkeypatch):
    tried = []
    monkeypatch.setattr("oneply.datasets.dataset.BagFile", lambda path: tried.append(path) or open(path))  # noqa: SIM115
    with pytest.raises(FileNotFoundError, match="x-00000-of"):
        oneply.open_data(tmp_path / "x@99999_data.bag")
    assert len(tried) < 100


@pytest.fixture
def files(tmp_path):
    for name, rank in (("input", "KR6"), ("excluded", "K1R5")):
        (tmp_path / f"{name}.fen").write_text(f"{MATE_IN_ONE}\n7k/8/8/8/8/8/8/{rank} w - - 0 1\n")
    return tmp_path / "input.fen", tmp_path / "excluded.fen"


def interrupt(monkeypatch, *arguments, **options):
    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(UnitLayout, "of", stop)
        with pytest.raises(KeyboardInterrupt):
            oneply.generate(*arguments, **options)


@pytest.mark.parametrize("finished", [True, False])
@pytest.mark.parametrize("edited", [0, 1], ids=["input", "excluded"])
def test_a_file_edited_to_the_same_size_is_noticed(files, tmp_path, monkeypatch, edited, finished):
    arguments, options = (files[0], tmp_path / "data"), {"labels": "fast", "exclude": files[1]}
    oneply.generate(*arguments, **options) if finished else interrupt(monkeypatch, *arguments, **options)
    files[edited].write_text(files[edited].read_text().replace("R", "Q"))
    with pytest.raises(OneplyError, match=f"{files[edited].name} has changed"):
        oneply.generate(*arguments, **options)


def test_a_dataset_without_recorded_contents_is_still_taken_up(files, tmp_path):
    oneply.generate(files[0], tmp_path / "data", labels="fast")
    manifest = json.loads((path := tmp_path / "data/manifest.json").read_text())
    del manifest["settings"]["contents"], manifest["settings"]["syzygy"]
    path.write_text(json.dumps(manifest))
    assert oneply.generate(files[0], tmp_path / "data", labels="fast").positions == 2


@pytest.mark.parametrize(("state", "is_named"), [('{"earlier', True), ("", False)], ids=["cut off", "empty"])
def test_a_broken_reading_state_is_made_again(files, tmp_path, monkeypatch, caplog, state, is_named):
    interrupt(monkeypatch, files[0], tmp_path / "data", labels="fast")
    (tmp_path / "data/work/reading.json").write_text(state)
    assert oneply.generate(files[0], tmp_path / "data", labels="fast").positions == 2
    assert ("reading.json is damaged" in caplog.text) == is_named  # An empty file counts as not yet written.
