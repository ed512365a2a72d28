import csv
import io
import json
import shutil

import numpy as np
import pytest
from hypothesis import given, strategies

from oneply import OneplyError, export_data, open_data, verify_data
from oneply.bench.workload import sample_positions
from oneply.board.values import to_bins, win_probability
from oneply.datasets.bag import BagFile, BagRecord, write_bag
from oneply.datasets.positions import Positions
from oneply.datasets.shards import Shard, write_shard
from tests.support import MATE_IN_ONE, labels_of

POSITIONS = sample_positions(50).take(np.random.default_rng(0).integers(50, size=2500))


def same(first, second):
    return all(np.array_equal(a, b) for a, b in zip(first.columns().values(), second.columns().values(), strict=True))


@given(strategies.integers(0, 2500), strategies.integers(0, 2500), strategies.integers(0, 2500))
def test_any_range_of_a_shard_reads_back(seam, one, other):
    write_shard(file := io.BytesIO(), [POSITIONS.between(0, seam), POSITIONS.between(seam, 2500)])
    start, stop = sorted((one, other))
    assert same(Shard(file, "").read(start, stop), POSITIONS.take(np.arange(start, stop)))


def test_regrouping_gathers_the_moves_of_each_position():
    whole = POSITIONS.regrouped()
    singles = Positions(
        np.repeat(whole.boards, whole.counts, 0), np.ones(len(whole.actions), np.uint8), whole.actions, whole.scores
    )
    assert len(whole) == 50
    assert same(singles.take(np.random.default_rng(0).permutation(len(singles))).regrouped(), whole)


def test_verify_names_each_damaged_or_missing_shard(dataset, tmp_path):
    copy = shutil.copytree(dataset, tmp_path / "copy")
    verify_data(copy)
    test, train = sorted(copy.glob("*.shard"))
    content = bytearray(train.read_bytes())
    content[500] ^= 1
    train.write_bytes(content)
    test.rename(tmp_path / "moved")
    with pytest.raises(OneplyError, match=f"{train.name} is damaged.*{test.name} is missing"):
        verify_data(copy)
    shutil.copy(tmp_path / "moved", train)
    with pytest.raises(OneplyError, match="not the one that the manifest lists"):
        verify_data(copy)


def test_a_newer_format_is_refused(dataset, tmp_path):
    manifest = json.loads((dataset / "manifest.json").read_text())
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(OneplyError, match="Upgrade oneply"):
        open_data(tmp_path)


def test_csv_export_has_every_action_value_and_overwrites_nothing(dataset, tmp_path):
    export_data(dataset, tmp_path / "test.csv", split="test")
    rows = list(csv.reader((tmp_path / "test.csv").read_text().splitlines()))
    labels = labels_of(dataset, "test").items()
    chances = [(fen, move, win_probability(np.array(score))) for fen, moves in labels for move, score in moves.items()]
    assert [row[:4] for row in rows] == [
        ["fen", "move", "win_probability", "bin"],
        *([f, m, repr(float(c)), str(to_bins(c))] for f, m, c in chances),
    ]
    with pytest.raises(OneplyError, match="overwrites nothing"):
        export_data(dataset, tmp_path / "test.csv")


def test_an_interrupted_shard_set_is_continued(dataset, tmp_path):
    count = export_data(dataset, tmp_path / "set@3_data.bag")
    assert count == open_data(tmp_path / "set@3_data.bag").count() > 0
    last = tmp_path / "set-00002-of-00003_data.bag"
    content = last.read_bytes()
    last.unlink()
    with pytest.raises(OneplyError, match="other records"):
        export_data(dataset, tmp_path / "set@3_data.bag", split="test")
    export_data(dataset, tmp_path / "set@3_data.bag")
    assert last.read_bytes() == content


@pytest.mark.parametrize(
    ("target", "record"),
    [
        ("action_value", BagRecord(MATE_IN_ONE, "a1a8", 0.123456789)),
        ("state_value", BagRecord(MATE_IN_ONE, None, 1.0)),
        ("behavioral_cloning", BagRecord(MATE_IN_ONE, "a1a8", None)),
    ],
)
def test_each_kind_of_bag_reads_back_and_a_cut_one_is_refused(tmp_path, target, record):
    with (path := tmp_path / "some.bag").open("wb") as file:
        write_bag(file, [record] * 3)
    assert (open_data(path).target, BagFile(str(path)).records(1, 9)) == (target, [record] * 2)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(OneplyError, match="cut off"):
        open_data(path)


@pytest.mark.real_data
@pytest.mark.parametrize("target", ["action_value", "state_value", "behavioral_cloning"])
def test_deepminds_bags_export_unchanged(real_data, tmp_path, target):
    original = real_data / f"chessbench/{target}_data.bag"
    data = verify_data(original)
    export_data(original, tmp_path / "copy.bag")
    assert (data.target, (tmp_path / "copy.bag").read_bytes()) == (target, original.read_bytes())
