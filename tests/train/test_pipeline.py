import itertools
import resource
import tracemalloc
from collections import Counter
from multiprocessing.connection import Connection

import chess
import numpy as np
import pytest
from hypothesis import given, settings, strategies

from oneply import OneplyError, export_data, open_data
from oneply.bench.workload import sample_positions
from oneply.board.tokens import ACTIONS, decode_fen, encode_boards, encode_moves
from oneply.board.values import to_values
from oneply.datasets.positions import Positions
from oneply.train.examples import mirrored
from oneply.train.pipeline import Pipeline
from tests.support import boards, labels_of
from tests.train.support import micro_config

PLAIN = {"recipe.mirror": False}


def batches(parts, count, changes=None, first=0, workers=0, **hosts):
    config = micro_config(changes)
    with Pipeline(parts, config.model, config.recipe, **hosts).batches(first, workers=workers) as stream:
        return list(itertools.islice(stream, count))


def rows(batch):
    return sorted(
        (b.tobytes(), a.tobytes(), v.tobytes()) for b, a, v in zip(*(each[0] for each in batch[:3]), strict=True)
    )


def test_an_epoch_has_every_position_with_all_its_labels(dataset):
    labels, seen = labels_of(dataset, "train"), Counter()
    for batch in batches(open_data(dataset).parts("train"), 2 * (len(labels) // 16), PLAIN):
        for tokens, actions, values, count in zip(*(each[0] for each in batch[:4]), strict=True):
            seen[fen := decode_fen(tokens)] += 1
            assert [ACTIONS[action] for action in actions[:count]] == list(labels[fen])
            assert values[:count] == pytest.approx(to_values(np.array(list(labels[fen].values())), 1 / 8), abs=1e-6)
    assert seen.keys() == labels.keys()
    assert max(seen.values()) == 2


def test_an_epoch_misses_almost_nothing_when_a_lane_is_longer_than_a_window(dataset, monkeypatch):
    monkeypatch.setattr("oneply.train.pipeline._WINDOW", 120)
    count = open_data(dataset).count("train")
    epoch = batches(open_data(dataset).parts("train"), count // 16, PLAIN)
    assert len({row for batch in epoch for row in rows(batch)}) > 0.98 * count


@settings(max_examples=8)
@given(strategies.integers(0, 400), strategies.sampled_from([1, 2, 8]), strategies.sampled_from(["shared", "full"]))
def test_a_step_has_the_same_examples_after_a_restart_on_any_hosts(dataset, step, hosts, attention):
    parts, changes = open_data(dataset).parts("train"), {"model.attention": attention}
    shares = [batches(parts, 1, changes, step, host=host, hosts=hosts)[0] for host in range(hosts)]
    assert sorted(row for share in shares for row in rows(share)) == rows(batches(parts, step + 1, changes)[-1])


@pytest.mark.slow
def test_worker_processes_give_the_same_batches(dataset):
    parts = open_data(dataset).parts("train")
    np.testing.assert_equal(batches(parts, 400, first=7, workers=3), batches(parts, 400, first=7))


def test_the_seed_changes_the_order_and_hosts_must_divide_the_batch(dataset):
    parts = open_data(dataset).parts("train")
    assert rows(batches(parts, 1)[0]) != rows(batches(parts, 1, {"recipe.seed": 1})[0])
    with pytest.raises(OneplyError, match="3 hosts"):
        batches(parts, 1, hosts=3)


@given(boards)
def test_mirroring_keeps_moves_legal_and_spares_castling(board):
    actions = encode_moves(board.legal_moves)
    flipped = mirrored(
        Positions(encode_boards([board]), np.array([len(actions)], np.uint8), actions, actions), np.array([True])
    )
    expected = board if board.castling_rights else board.transform(chess.flip_horizontal)
    assert decode_fen(flipped.boards[0]) == expected.fen()
    assert sorted(flipped.actions) == sorted(encode_moves(expected.legal_moves))


def test_2148_shards_under_a_limit_of_1024_open_files(dataset, tmp_path):
    total = export_data(dataset, shards := tmp_path / "train@2148_data.bag")
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, before[1]))
    try:
        changes = PLAIN | {"model.attention": "full", "recipe.batch_size": 128}
        found = {row for batch in batches(open_data(shards).parts(), total // 128, changes) for row in rows(batch)}
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)
    assert len(found) == total // 128 * 128


class Endless:
    """A shard of any length, which notes what is read of it."""

    sample = sample_positions(64)

    def __init__(self, size):
        self.size, self.reads = size, []

    def __len__(self):
        return self.size

    def read(self, start, stop):
        self.reads.append(range(start, min(stop, self.size)))
        return self.sample.take(np.array(self.reads[-1]) % 64)


def test_fifteen_billion_examples_need_no_more_memory_than_a_million():
    peaks = []
    for size in (500, 7_000_000):
        parts = [Endless(size) for _ in range(2148)]
        tracemalloc.start()
        batches(parts, 2, first=3_000_000_000)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]
    assert np.median([len(read) for part in parts for read in part.reads]) == pytest.approx(4096, rel=0.01)


@pytest.mark.parametrize("size", [33, 50])
def test_several_datasets_are_mixed_at_any_batch_size(size):
    class Marked(Endless):
        def read(self, start, stop):
            positions = super().read(start, stop)
            positions.boards[:, -1] = self.size == 10_000
            return positions

    parts = [Marked(10_000), Marked(30_001)]
    epoch = batches(parts, 40_001 // size, PLAIN | {"recipe.batch_size": size}, datasets=2)
    shares = np.array([each.boards[0, :, -1].mean() for each in epoch])
    assert shares.mean() == pytest.approx(0.25, abs=0.001)
    assert np.abs(shares[:500].reshape(-1, 50).mean(axis=1) - 0.25).max() < 0.05


def test_workers_send_so_little_through_their_pipes_that_they_can_always_exit(dataset, monkeypatch):
    sizes, receive = [], Connection.recv_bytes

    def measured(connection):
        message = receive(connection)
        sizes.append(len(message))
        return message

    monkeypatch.setattr(Connection, "recv_bytes", measured)
    batches(open_data(dataset).parts(), 1, {"recipe.batch_size": 1}, workers=1)
    assert 0 < max(sizes) < 4096
