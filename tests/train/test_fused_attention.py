"""cuDNN's attention: on a GPU the real one, and elsewhere XLA's behind cuDNN's own restrictions."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax._src.cudnn import fused_attention_stablehlo as cudnn

from oneply import OneplyError
from oneply.bench.workload import sample_positions
from oneply.datasets.positions import pad_rows
from oneply.model.config import PRESETS
from oneply.model.execution import Execution
from oneply.model.network import build
from oneply.train import hardware
from oneply.train.fused_attention import Shape, find_fault, fused_shapes
from oneply.train.sizing import Machine
from oneply.train.widths import WIDTHS
from tests.support import random_model
from tests.train.support import micro_config

ON_GPU = jax.default_backend() == "gpu"


@pytest.fixture
def kernel_calls(monkeypatch):
    calls, real = [], jax.nn.dot_product_attention

    def strict(query, key, value, bias, *, key_value_seq_lengths, implementation):
        assert implementation == "cudnn"
        assert bias is None or (bias.dtype, bias.shape[2:]) == (query.dtype, (query.shape[1], key.shape[1]))
        # JAX's wrapper always says that there is a bias.
        cudnn.check_is_flash_attention(query, key, value, cudnn.AttentionLayout.BTNH.value, 91000, True, True)
        calls.append(Shape(query.shape[1], key.shape[1], key_value_seq_lengths is not None, bias is not None))
        kernel = "cudnn" if ON_GPU else "xla"
        return real(query, key, value, bias, key_value_seq_lengths=key_value_seq_lengths, implementation=kernel)

    monkeypatch.setattr(jax.nn, "dot_product_attention", strict)
    return calls


@pytest.mark.parametrize(
    "form",
    [
        {"attention": "full"},
        {"squares": 33},
        pytest.param({"attention": "full", "target": "state_value"}, marks=pytest.mark.slow),
        pytest.param({"squares": 64}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_a_fused_network_equals_a_plain_one_and_uses_the_shapes_that_are_checked(kernel_calls, form):
    model, positions = random_model(**form), sample_positions(2)
    width = 1 if model.config.one_move_an_example else 64
    actions = pad_rows(positions.actions, positions.counts, 64)[:, :width]
    dtype, tolerance = ("bfloat16", 0.1) if ON_GPU else ("float32", 1e-4)

    def loss(weights, fused):
        scores = build(model.config, weights, Execution(dtype, fused_attention=fused))(positions.boards, actions)
        return jnp.sin(scores.bin_logits).sum() + scores.policy_logits.sum()

    found, expected = (jax.jit(jax.value_and_grad(loss), static_argnums=1)(model.weights, each) for each in (1, 0))
    for one, other in zip(*map(jax.tree.leaves, (found, expected)), strict=True):
        np.testing.assert_allclose(one, other, atol=tolerance * np.abs(other).max())
    checked = fused_shapes(model.config, [width])
    assert set(kernel_calls) == {each._replace(real_keys=each.real_keys is not None) for each in checked}
    assert bool(checked) == (form != {"squares": 33})


@pytest.mark.parametrize("preset", ["9M", "9M-shared"])
def test_a_right_kernel_passes_the_check(kernel_calls, preset):
    shapes = fused_shapes(PRESETS[preset], WIDTHS[-1:])
    assert find_fault(PRESETS[preset], shapes) is None
    assert len(kernel_calls) == len(shapes) > 0


def _ignores_padding(query, key, value, bias, **_):
    return _XLA(query, key, value, bias)


def _gives_the_bias_no_gradient(query, key, value, bias, **_):
    return _XLA(query, key, value, jax.lax.stop_gradient(bias))


def _gives_nan(query, *_, **__):
    return query * jnp.nan


def _is_missing(*_, **__):
    raise RuntimeError("cuDNN is not detected.")


_XLA = jax.nn.dot_product_attention


@pytest.mark.parametrize(
    ("attention", "kernel"),
    [("full", _ignores_padding), ("shared", _gives_the_bias_no_gradient), ("full", _gives_nan), ("full", _is_missing)],
)
def test_a_wrong_kernel_is_never_trained_with(monkeypatch, caplog, attention, kernel):
    monkeypatch.setattr(jax.nn, "dot_product_attention", kernel)
    monkeypatch.setattr(hardware, "this_machine", lambda: Machine("gpu", 1, 2**34))
    settings = {"model.attention": attention}
    assert not hardware.make_stepper(micro_config(settings)).execution.fused_attention
    assert "The plain form is used" in caplog.text
    with pytest.raises(OneplyError, match="cuDNN's attention cannot be used"):
        hardware.make_stepper(micro_config(settings | {"hardware.fused_attention": True}))


@pytest.mark.parametrize(("demanded", "faster"), [(None, True), (None, False), (True, False)])
def test_a_right_kernel_is_used_if_it_is_faster_or_demanded(kernel_calls, monkeypatch, demanded, faster):
    monkeypatch.setattr(hardware, "this_machine", lambda: Machine("gpu", 1, 2**34))
    monkeypatch.setattr(hardware, "is_faster", lambda *_: faster)
    config = micro_config({"model.attention": "full", "hardware.fused_attention": demanded})
    assert hardware.make_stepper(config).execution.fused_attention == (demanded or faster)
