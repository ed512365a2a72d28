"""`oneply.nn`, a user's own settings, further outputs, and any optimiser."""

import jax
import msgspec
import numpy as np
import optax
import pytest

import oneply
from examples import own_network
from oneply import OneplyError, load_model
from oneply.bench.workload import sample_positions
from oneply.cli.main import run
from oneply.model.arithmetic import forward_flops
from oneply.model.config import PRESETS
from oneply.model.network import build, count_parameters
from oneply.model.own_cost import count_cost
from oneply.model.own_network import with_network
from oneply.train.config import resolve_config
from tests.support import random_model
from tests.train.own_mlp import Mlp
from tests.train.support import SETTINGS, logged, micro_config, train


@pytest.mark.slow
def test_the_example_sweeps_the_weight_of_an_auxiliary_head(dataset, tmp_path, capsys):
    own_network.main(str(dataset), str(tmp_path), SETTINGS | {"recipe.steps": 3})
    assert "Weight 3: regret" in capsys.readouterr().out
    assert logged(tmp_path / "weight=0", "loss/auxiliary")[0] == 0 < logged(tmp_path / "weight=3", "loss/auxiliary")[0]
    compared = oneply.compare_runs(tmp_path, plot=tmp_path / "flops.png", against="flops")
    assert compared.differing == ["model.extra.weight"]
    assert compared.runs[0].parameters == count_parameters(micro_config().model) + 17
    without, with_it = (load_model(tmp_path / f"weight={n}", network=own_network.WithAuxiliaryHead) for n in (0, 3))
    assert with_it.config.extra == {"weight": 3}
    assert not np.array_equal(without.weights["auxiliary_head.kernel"], with_it.weights["auxiliary_head.kernel"])


def test_a_subclass_changes_one_part_of_every_layer():
    class Silent(oneply.nn.Layer):
        def neurons(self, normed):
            return 0 * super().neurons(normed)

    class WithoutFeedForward(oneply.nn.Network):
        layer_class = Silent

    model, boards, actions = random_model(features="none"), sample_positions(2).boards, np.zeros((2, 3), np.int16)
    silenced = {name: each * (".down." not in name) for name, each in model.weights.items()}

    def logits(config, weights):
        return jax.jit(lambda: build(config, weights)(boards, actions).bin_logits)()

    own = logits(with_network(model.config, WithoutFeedForward), model.weights)
    np.testing.assert_allclose(own, logits(model.config, silenced), atol=1e-5)
    features = jax.eval_shape(lambda: oneply.nn.fixed_features(PRESETS["tiny"], boards, actions))
    assert (features.board.squares.shape[:2], features.moves.basic.shape[:2]) == ((2, 32), (2, 3))


@pytest.mark.parametrize("preset", ["small", "9M"])
def test_a_traced_count_is_near_the_formula(preset):
    config = PRESETS[preset]
    positions = 32 if config.one_move_an_example else 1
    counted = count_cost(config).training_flops(positions, 32)
    assert counted == pytest.approx(3 * forward_flops(config, positions, 32), rel=0.03)


def test_the_count_of_another_network_by_hand():
    cost = count_cost(with_network(micro_config().model, Mlp))
    assert (cost.flops_a_position, cost.flops_a_move) == (2 * 16 * (77 * 8 + 2 * 16), 2 * 16 * (16 + 128 + 1))


def test_own_settings_come_from_flags_and_files(dataset, tmp_path, capsys):
    (tmp_path / "mine.toml").write_text("[model.extra]\ndepth = 2\nkind = 'gelu'\n")
    flags = [f"--config={tmp_path}/mine.toml", "--set=model.extra.depth=4", "--set=model.extra.rate=1e-3"]
    assert run(["train", str(dataset), *flags, "--dry-run", "--json"]) == 0
    extra = msgspec.json.decode(capsys.readouterr().out)["settings"]["model"]["extra"]
    assert extra == {"depth": 4, "kind": "gelu", "rate": 0.001}
    assert PRESETS["small"].extra == {}
    assert len({resolve_config("tiny", settings={"model.extra.depth": n}).model for n in (1, "1", 2)}) == 2


@pytest.mark.slow
def test_any_optax_optimiser_trains_at_its_own_rate_and_is_recognised(dataset, tmp_path):
    def one_step(name, optimizer, rate=0.01):
        settings = {"recipe.warmup_steps": 0, "recipe.decay_share": 0, "recipe.learning_rate": rate, "model.layers": 1}
        train(dataset, tmp_path / name, 1, settings, network=Mlp, optimizer=optimizer)
        return np.abs(load_model(tmp_path / name, network=Mlp).weights["head.bias"])

    np.testing.assert_allclose(one_step("given", optax.sign_sgd(0.25)), 0.25, rtol=1e-5)
    np.testing.assert_allclose(one_step("made", optax.sign_sgd), 0.01, rtol=1e-5)
    with pytest.raises(OneplyError, match="gradient transformation that computes something else"):
        one_step("given", optax.sign_sgd(0.5))
    assert oneply.compare_runs([tmp_path / "given", tmp_path / "made"]).differing == ["recipe.optimizer"]
