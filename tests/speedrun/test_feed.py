import itertools

import numpy as np
import pytest

from oneply import OneplyError, open_data
from oneply.board.tokens import ACTIONS, decode_fen, identity_hashes
from oneply.board.values import to_values
from oneply.datasets.dataset import add_shard
from oneply.datasets.exclusions import Exclusions
from oneply.datasets.positions import Positions
from oneply.speedrun.feed import LookaheadFeed, Stock
from oneply.train.hardware import make_stepper
from tests.support import labels_of, random_model
from tests.train.support import micro_config


def stepper(batch_size):
    return make_stepper(
        micro_config({"recipe.batch_size": batch_size, "recipe.mirror": False, "hardware.microbatch": batch_size // 3})
    )


def test_shards_are_taken_in_as_they_are_labelled_and_the_least_read_come_first(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr("oneply.speedrun.feed._SECONDS_BETWEEN_LOOKS", 0)
    rng, stock = np.random.default_rng(0), Stock([], tmp_path)
    positions = Positions.concatenate(list(open_data(dataset).blocks("train")))
    old, new, held_out = (positions.between(start, start + 20) for start in (0, 20, 40))
    add_shard(tmp_path, "train-0.shard", old, rng)
    add_shard(tmp_path, "test-0.shard", held_out, rng)
    assert set(map(decode_fen, stock.draw(1000, rng).boards)) == set(map(decode_fen, old.boards))
    add_shard(tmp_path, "train-1.shard", new, rng)
    assert set(map(decode_fen, stock.draw(1000, rng).boards)) == set(map(decode_fen, new.boards))


def test_a_batch_has_stockfishs_labels_and_the_networks_but_no_test_position(dataset, tmp_path):
    known = labels_of(dataset, "train")
    excluded = identity_hashes(next(iter(open_data(dataset).blocks("train"))).boards[::2])
    weights = random_model().weights
    batches = LookaheadFeed(Stock([dataset], tmp_path), None).batches(
        stepper(24), 0, lambda: (weights, 0), Exclusions().including([excluded])
    )
    hidden = played_on = 0
    for batch in itertools.islice(batches, 70):
        boards = batch.boards[:2].reshape(16, -1)
        is_test = np.isin(identity_hashes(boards), excluded)
        assert not batch.importance[:2].ravel()[is_test].any()
        assert not batch.importance[2][np.isin(identity_hashes(batch.boards[2]), excluded)].any()
        assert batch.counts[:2].max() == 4
        hidden, played_on = hidden + is_test.sum(), played_on + sum(decode_fen(each) not in known for each in boards)
        for board, actions, values, count in zip(*(rows[2] for rows in batch[:4]), strict=True):
            scores = known[decode_fen(board)]
            kept = np.array([scores[ACTIONS[action]] for action in actions[:count]])
            assert (count, kept.max()) == (min(len(scores), 48), max(scores.values()))
            assert values[:count] == pytest.approx(to_values(kept, 1 / 8))
    assert hidden > 100
    assert played_on > 100


def test_a_batch_that_has_no_thirds_is_refused(dataset, tmp_path):
    with pytest.raises(OneplyError, match="multiple of 3"):
        LookaheadFeed(Stock([dataset], tmp_path), None).batches(stepper(16), 0, None, Exclusions())
