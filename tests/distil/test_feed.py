import itertools

import numpy as np
import pytest

from oneply import OneplyError, open_data
from oneply.board.tokens import ACTIONS, decode_fen, identity_hashes
from oneply.board.values import to_values
from oneply.datasets.exclusions import Exclusions
from oneply.distil.lookahead.feed import LookaheadFeed
from oneply.train.hardware import make_stepper
from oneply.train.pipeline import Pipeline
from tests.support import labels_of, random_model
from tests.train.support import micro_config


def stepper(batch_size):
    return make_stepper(
        micro_config({"recipe.batch_size": batch_size, "recipe.mirror": False, "hardware.microbatch": batch_size // 8})
    )


@pytest.mark.slow
def test_a_batch_has_stockfishs_labels_and_the_networks_but_no_test_position(dataset):
    known = labels_of(dataset, "train")
    excluded = identity_hashes(next(iter(open_data(dataset).blocks("train"))).boards[::2])
    weights = random_model().weights
    exclusions, whole = Exclusions().including([excluded]), stepper(32)
    stored_part = micro_config({"recipe.batch_size": LookaheadFeed().stored_examples(whole), "recipe.mirror": False})
    with Pipeline(open_data(dataset).parts("train"), stored_part.model, stored_part.recipe, exclusions).batches(
        0
    ) as stored:
        batches = list(itertools.islice(LookaheadFeed().batches(stored, whole, 0, lambda: weights, exclusions), 70))
    hidden = played_on = 0
    for batch in batches:
        boards = batch.boards[:-1].reshape(28, -1)
        is_test = np.isin(identity_hashes(boards), excluded)
        assert not batch.importance[:-1].ravel()[is_test].any()
        assert not np.isin(identity_hashes(batch.boards[-1]), excluded).any()
        assert batch.counts[:-1].max() == 4
        hidden, played_on = hidden + is_test.sum(), played_on + sum(decode_fen(each) not in known for each in boards)
        for board, actions, values, count in zip(*(rows[-1] for rows in batch[:4]), strict=True):
            scores = known[decode_fen(board)]
            kept = np.array([scores[ACTIONS[action]] for action in actions[:count]])
            assert (count, kept.max()) == (min(len(scores), 48), max(scores.values()))
            assert values[:count] == pytest.approx(to_values(kept, 1 / 8))
    assert hidden > 0
    assert played_on > 100


def test_a_batch_that_has_no_eighths_is_refused():
    with pytest.raises(OneplyError, match="multiple of 8"):
        LookaheadFeed().stored_examples(stepper(12))
