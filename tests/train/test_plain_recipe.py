"""The step, held to versions that use none of its code."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import scipy.stats

from oneply.bench.workload import sample_positions
from oneply.model.network import initial_weights
from oneply.train.config import resolve_config
from oneply.train.devices import Devices
from oneply.train.examples import make_batch, reduce_to_target
from oneply.train.hardware import compile_step, make_stepper
from oneply.train.optimizer import is_hidden_matrix, learning_rate, make_optimizer
from oneply.train.step import Signals
from tests.support import random_model
from tests.train.support import micro_config

STEPS, BATCH, HEADS, BINS = 20, 6, 8, 128


def papers_network(w, tokens, layers):
    def norm(x, name):
        standard = (x - x.mean(-1, keepdims=True)) / jnp.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return standard * w[f"{name}.scale"] + w[f"{name}.bias"]

    width = w["places"].shape[1]
    x = w["tokens.embedding"][tokens] * width**0.5 + w["places"]
    for layer in (f"layers.{index}" for index in range(layers)):
        h = norm(x, f"{layer}.attention_norm")
        q, k, v = ((h @ w[f"{layer}.{n}.kernel"]).reshape(BATCH, 79, HEADS, -1) for n in ("query", "key", "value"))
        attention = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q, k) / (width / HEADS) ** 0.5)
        x += jnp.einsum("bhqk,bkhd->bqhd", attention, v).reshape(x.shape) @ w[f"{layer}.out.kernel"]
        h = norm(x, f"{layer}.feed_forward_norm")
        x += (jax.nn.silu(h @ w[f"{layer}.gate.kernel"]) * (h @ w[f"{layer}.up.kernel"])) @ w[f"{layer}.down.kernel"]
    return jax.nn.log_softmax(norm(x[:, -1], "final_norm") @ w["head.kernel"] + w["head.bias"])


def papers_training(weights, examples, layers):
    """HL-Gauss targets, a gradient clipped to norm 1, Adam at 1e-4, and an average with decay 0.99."""

    @jax.jit
    @jax.value_and_grad
    def loss(w, tokens, targets, shares):
        return -(targets * papers_network(w, tokens, layers)).sum(-1) @ shares

    w = {name: np.array(each) for name, each in weights.items()}
    first, second, average, losses = dict.fromkeys(w, 0), dict.fromkeys(w, 0), dict(w), []
    for step, (positions, legal_moves) in enumerate(examples, 1):
        tokens = np.column_stack([np.zeros(BATCH, int), positions.boards, positions.actions])
        values = 1 / (1 + np.exp(-0.00368208 * positions.scores))
        masses = np.diff(scipy.stats.norm.cdf(np.linspace(0, 1, BINS + 1), values[:, None], 0.75 / BINS))
        value, gradient = jax.device_get(
            loss(w, tokens, masses / masses.sum(-1, keepdims=True), legal_moves / legal_moves.sum())
        )
        losses.append(value)
        length = np.sqrt(sum(np.square(each).sum() for each in gradient.values()))
        for name in w:
            clipped = gradient[name] / max(length, 1)
            first[name] = 0.9 * first[name] + 0.1 * clipped
            second[name] = 0.999 * second[name] + 0.001 * clipped**2
            direction = first[name] / (1 - 0.9**step) / (np.sqrt(second[name] / (1 - 0.999**step)) + 1e-8)
            w[name] = w[name] - 1e-4 * direction
            average[name] = 0.99 * average[name] + 0.01 * w[name]
    return losses, {"weights": w, "averaged": average}


@pytest.mark.parametrize(
    "size", [{"model.layers": 2, "model.width": 32}, pytest.param({}, marks=pytest.mark.slow)], ids=["cut down", "9M"]
)
def test_twenty_steps_of_the_papers_recipe_in_microbatches(size):
    config = resolve_config(
        "9M", settings=size | {"recipe.batch_size": BATCH, "hardware.microbatch": 2, "hardware.dtype": "float32"}
    )
    pool, rng = sample_positions(STEPS * BATCH), np.random.default_rng(0)
    examples = [
        reduce_to_target(pool.take(rows), config.model, rng) for rows in np.arange(len(pool)).reshape(STEPS, -1)
    ]
    start = jax.device_get(initial_weights(config.model, 0))
    expected_losses, expected = papers_training(start, examples, config.model.layers)

    stepper = make_stepper(config)
    take_step, state, losses = compile_step(config, stepper), stepper.initial_state(start), []
    for step, example in enumerate(examples):
        batch = make_batch(*example, config.model, stepper.microbatches)
        state, report = take_step(state, batch, learning_rate(config.recipe, step, 0), Signals(False, 0))
        losses.append(report.loss)

    assert stepper.microbatches == 3
    np.testing.assert_allclose(losses, expected_losses, rtol=1e-4)
    for part, weights in expected.items():
        for name, weight in weights.items():
            moved = np.linalg.norm(weight - start[name])
            assert np.linalg.norm(state[part][name] - weight) < 0.02 * moved, (part, name)


@pytest.mark.slow
def test_stacked_muon_is_optaxs_in_its_updates_and_its_stored_state():
    weights, rng = jax.device_get(random_model(layers=1, widening=2).weights), np.random.default_rng(0)
    theirs = optax.chain(
        optax.clip_by_global_norm(1.0),
        optax.contrib.muon(
            1.0,
            weight_decay=0.01,
            adam_b2=0.99,
            muon_weight_dimension_numbers=lambda given: {
                name: optax.contrib.MuonDimensionNumbers() if is_hidden_matrix(name) else None for name in given
            },
            consistent_rms=0.2,
        ),
    )
    gradients = [jax.tree.map(lambda each: rng.normal(size=each.shape).astype("f"), weights) for _ in range(3)]

    def after_all(optimizer):
        state, update = optimizer.init(weights), jax.jit(optimizer.update)
        for gradient in gradients:
            updates, state = update(gradient, state, weights)
        return updates, state

    found, expected = map(after_all, (make_optimizer(micro_config().recipe, Devices()), theirs))
    jax.tree.map(lambda one, other: np.testing.assert_allclose(one, other, atol=1e-4), found, expected)
