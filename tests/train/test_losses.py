import math

import chess
import jax
import jax.numpy as jnp
import msgspec
import numpy as np
import pytest
import scipy.stats
from hypothesis import given, strategies

from oneply.bench.workload import sample_positions
from oneply.board.tokens import encode_fens, encode_moves
from oneply.board.values import to_bins
from oneply.datasets.positions import Positions
from oneply.model.config import PRESETS
from oneply.model.network import Scores, build
from oneply.train.config import RECIPES
from oneply.train.examples import Batch, make_batch
from oneply.train.hardware import make_stepper
from oneply.train.losses import hl_gauss_targets, loss_terms, one_hot_targets
from oneply.train.optimizer import learning_rate
from oneply.train.widths import WIDTHS
from tests.support import MOST_MOVES, random_model
from tests.train.support import micro_config


@given(strategies.floats(0, 1, width=32, allow_subnormal=False), strategies.sampled_from([2, 37, 128]))
def test_hl_gauss_is_a_truncated_normal(value, bins):
    sigma = 0.75 / bins
    normal = scipy.stats.truncnorm(-value / sigma, (1 - value) / sigma, value, sigma)
    np.testing.assert_allclose(
        hl_gauss_targets(jnp.array(value), bins), np.diff(normal.cdf(np.linspace(0, 1, bins + 1))), atol=2e-5
    )


def test_one_hot_targets_are_the_stored_bins():
    values = np.linspace(0, 1, 513, dtype=np.float32)
    assert np.array_equal(one_hot_targets(values, 128).argmax(axis=1), to_bins(values))


def losses_of(settings, values, bin_probabilities, policy, visits=None):
    """Of one position with two real moves and one of padding, for a model with two bins and no share for mates."""
    config = micro_config({"model.bins": 2, "model.mate_share": 0, "recipe.loss": "cross_entropy"} | settings)
    scores = Scores(jnp.log(jnp.array([[*bin_probabilities, [0.01, 0.99]]])), jnp.log(jnp.array([[*policy, 50.0]])))
    batch = Batch(None, np.zeros((1, 3)), np.array([[*values, 0.9]]), np.array([2]), None, visits=visits)
    return float(sum(loss_terms(scores, batch, config.model, config.recipe).values())[0])


@pytest.mark.parametrize(("best", "undecided"), [(0.5, 1), (0.25, 0.75), (0.04, 0.2)])
def test_the_ranking_policy_and_regret_losses_by_hand(best, undecided):
    # The labels lie ln 3 temperatures apart, so the target is (3/4, 1/4). The predicted means are 0.35 and 0.45.
    temperature = 0.1 * undecided
    values, predicted = [best, best - temperature * math.log(3)], [[0.8, 0.2], [0.6, 0.4]]
    first = 1 / (1 + math.exp((0.45 - 0.35) / temperature))
    expected = (
        -(math.log(0.8) + math.log(0.6)) / 2
        - 2 * undecided * (0.75 * math.log(first) + 0.25 * math.log(1 - first))
        - 3 * (0.75 * math.log(1 / 5) + 0.25 * math.log(4 / 5))
    )
    own_temperature = 0.1 * 4 * 0.45 * 0.55
    chosen = 1 / (1 + math.exp((0.45 - 0.35) / own_temperature))
    expected += 5 * chosen * (1 - chosen) * ((0.35 - values[0]) - (0.45 - values[1])) ** 2 / (2 * own_temperature)
    weights = {
        "recipe.regret_weight": 5,
        "recipe.ranking_temperature": 0.1,
        "recipe.ranking_weight": 2,
        "recipe.policy_weight": 3,
    }
    assert losses_of(weights, values, predicted, [1, 4]) == pytest.approx(expected, rel=1e-5)


def test_every_presets_losses_leave_values_that_are_their_labels_means_where_they_are():
    # A quiet move is worth 0.5. A sacrifice that looks the same each time is worth 0.3 or 0.8, and a third 0.4 or 0.6.
    labels = np.array([[0.5, sacrifice, third] for sacrifice in (0.3, 0.8) for third in (0.4, 0.6)], np.float32)
    batch = Batch(None, np.zeros((4, 3)), labels, np.full(4, 3), None)
    true_logits = jnp.log(hl_gauss_targets(jnp.array(labels), 128).mean(axis=0) + 1e-12)

    def pull(logits, recipe):
        scores = Scores(jnp.broadcast_to(logits, (4, 3, 128)), jnp.zeros((4, 3)))
        return sum(loss_terms(scores, batch, PRESETS["base"], recipe).values()).mean()

    for recipe in set(RECIPES.values()):
        assert np.abs(jax.grad(pull)(true_logits, recipe)).max() < 1e-4
    assert np.abs(jax.grad(pull)(true_logits, msgspec.structs.replace(RECIPES["base"], ranking_weight=1))).max() > 0.1


def test_the_visit_loss_by_hand():
    found = losses_of({"recipe.policy_weight": 3}, [0.9, 0.1], [[0.8, 0.2], [0.6, 0.4]], [1, 4], np.array([[9, 1, 0]]))
    by_value, by_policy = 0.9 * math.log(0.2) + 0.1 * math.log(0.6), 0.9 * math.log(1 / 5) + 0.1 * math.log(4 / 5)
    assert found == pytest.approx(-by_value - 3 * by_policy, rel=1e-5)


def test_the_rate_rises_holds_and_falls_by_steps_or_minutes():
    shape = {"recipe.learning_rate": 1, "recipe.warmup_steps": 3, "recipe.decay_share": 0.5}
    by_steps, by_minutes = (
        micro_config(shape | length).recipe for length in ({"recipe.steps": 100}, {"recipe.minutes": 1})
    )
    assert [learning_rate(by_steps, step, 0) for step in (0, 3, 50, 75, 100)] == [0.25, 1, 1, 0.5, 0]
    assert learning_rate(by_minutes, 10, 45) == 0.5


@pytest.mark.slow
def test_the_narrowed_gradient_equals_the_plain_one_at_every_width(monkeypatch):
    model, config = random_model(), micro_config()
    careful = jax.jit(make_stepper(config)._loss_and_gradient)
    pool = sample_positions(200)
    most = encode_moves(chess.Board(MOST_MOVES).legal_moves)
    widest = Positions(encode_fens([MOST_MOVES]), np.array([218], np.uint8), most, most - 1000)
    batches = []
    for counts in ((20, 32), (1, 52), (20, 218)):
        parts = [
            widest if count == 218 else pool.take(np.abs(pool.counts.astype(int) - count).argsort()[:1])
            for count in counts
        ]
        batches.append(
            jax.tree.map(
                lambda each: each[0], make_batch(Positions.concatenate(parts), np.array([0.3, 0.7]), model.config, 1)
            )
        )
    assert [min(width for width in WIDTHS if width >= batch.counts.max()) for batch in batches] == sorted(WIDTHS)
    found = [careful(model.weights, batch) for batch in batches]

    @jax.jit
    @jax.value_and_grad
    def plain(weights, batch):
        scores = build(config.model, weights)(batch.boards, batch.actions)
        return sum(loss_terms(scores, batch, model.config, config.recipe).values()) @ batch.importance

    monkeypatch.setattr("oneply.model.linear._product", jnp.matmul)
    for batch, (terms, gradient) in zip(batches, found, strict=True):
        expected_loss, expected = plain(model.weights, batch)
        assert float(sum(terms.values())) == pytest.approx(float(expected_loss), rel=1e-5)
        for name, part in expected.items():
            assert np.abs(part).max() > 0
            np.testing.assert_allclose(gradient[name], part, atol=1e-3 * np.abs(part).max(), err_msg=name)
