import numpy as np
import pytest
from hypothesis import given, settings, strategies

from oneply import OneplyError, decode_example, export_data, open_data
from oneply.board.values import win_probability
from oneply.datasets.batches import padded_batch
from oneply.datasets.positions import Positions
from tests.support import labels_of


def test_batches_hold_every_label_once(dataset):
    data, found = open_data(dataset), {}
    assert len(data) == data.manifest.positions
    for batch in data.batches(7, split="test"):
        for board, actions, mask, chances in zip(
            *map(batch.get, ("boards", "actions", "mask", "win_probabilities")), strict=True
        ):
            for action, chance in zip(actions[mask], chances[mask], strict=True):
                found[decode_example([*board, action])[:2]] = chance
    labels = labels_of(dataset, "test").items()
    assert found == {
        (fen, move): np.float32(win_probability(score)) for fen, each in labels for move, score in each.items()
    }


@settings(max_examples=8)
@given(strategies.integers(200, 3000), strategies.integers(1, 3), strategies.none() | strategies.integers(0, 99))
def test_workers_share_the_positions_whatever_the_order(dataset, size, workers, seed):
    data = open_data(dataset)
    shares = [list(data.batches(size, seed=seed, worker=(index, workers))) for index in range(workers)]
    assert all(len(batch["boards"]) == size for share in shares for batch in share[:-1])
    boards = [board.tobytes() for share in shares for batch in share for board in batch["boards"]]
    assert len(boards) == len(set(boards)) == data.count("train")


def test_the_seed_sets_the_order(dataset):
    first, again, other = (
        next(open_data(dataset).batches(8, split="train", seed=seed))["boards"] for seed in (0, 0, 1)
    )
    assert (first == again).all()
    assert (first != other).any()


def test_peoples_moves_have_no_values():
    moves = Positions(
        np.zeros((2, 77), np.uint8), np.uint8([1, 2]), np.int16([5, 6, 7]), np.int16([1, 0, 1]), np.ones((2, 8))
    )
    batch = padded_batch(moves, "behavioral_cloning")
    assert (list(batch), batch["played"].tolist()) == (
        ["boards", "actions", "mask", "played", "context"],
        [[True, False], [False, True]],
    )


@pytest.mark.parametrize("options", [{"size": 0}, {"split": "validation"}, {"worker": (2, 2)}])
def test_a_wrong_argument_is_refused_at_once(dataset, options):
    with pytest.raises(OneplyError, match=next(iter(options))):
        open_data(dataset).batches(**{"size": 4} | options)


def test_the_test_split_is_never_mixed_in_unmarked(dataset, tmp_path):
    data = open_data(dataset)
    assert sum(len(batch["boards"]) for batch in data.batches(512)) == data.count("train") < len(data)
    moves = sum(entry.action_values for entry in data.manifest.shards if entry.split == "train")
    assert export_data(dataset, tmp_path / "labels.bag") == len(open_data(tmp_path / "labels.bag")) == moves
