import chess
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from hypothesis import given, strategies

from oneply.bench.workload import sample_positions
from oneply.board.tokens import encode_fens, encode_moves
from oneply.board.values import to_bins
from oneply.datasets.positions import Positions
from oneply.model.network import build
from oneply.train.examples import make_batch
from oneply.train.hardware import make_stepper
from oneply.train.losses import example_losses, hl_gauss_targets, one_hot_targets
from oneply.train.optimizer import learning_rate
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


def test_the_rate_rises_holds_and_falls_by_steps_or_minutes():
    shape = {"recipe.learning_rate": 1, "recipe.warmup_steps": 3, "recipe.decay_share": 0.5}
    by_steps, by_minutes = (
        micro_config(shape | length).recipe for length in ({"recipe.steps": 100}, {"recipe.minutes": 1})
    )
    assert [learning_rate(by_steps, step, 0) for step in (0, 3, 50, 75, 100)] == [0.25, 1, 1, 0.5, 0]
    assert learning_rate(by_minutes, 10, 45) == 0.5


def test_the_narrowed_gradient_equals_the_plain_one_at_every_width(monkeypatch):
    model, config = random_model(), micro_config()
    careful = jax.jit(make_stepper(config)._loss_and_gradient)
    pool = sample_positions(200)
    most = encode_moves(chess.Board(MOST_MOVES).legal_moves)
    widest = Positions(encode_fens([MOST_MOVES]), np.array([218], np.uint8), most, most - 1000)
    batches = []
    for counts in ((20, 32), (1, 33), (20, 218)):
        parts = [
            widest if count == 218 else pool.take(np.abs(pool.counts.astype(int) - count).argsort()[:1])
            for count in counts
        ]
        batches.append(
            jax.tree.map(
                lambda each: each[0], make_batch(Positions.concatenate(parts), np.array([0.3, 0.7]), model.config, 1)
            )
        )
    found = [careful(model.weights, batch) for batch in batches]

    @jax.jit
    @jax.value_and_grad
    def plain(weights, batch):
        scores = build(model.config, weights)(batch.boards, batch.actions)
        return example_losses(scores, batch, model.config, config.recipe) @ batch.weights

    monkeypatch.setattr("oneply.model.linear._product", jnp.matmul)
    for batch, (loss, gradient) in zip(batches, found, strict=True):
        expected_loss, expected = plain(model.weights, batch)
        assert float(loss) == pytest.approx(float(expected_loss), rel=1e-5)
        for name, part in expected.items():
            assert np.abs(part).max() > 0
            np.testing.assert_allclose(gradient[name], part, atol=1e-3 * np.abs(part).max(), err_msg=name)
