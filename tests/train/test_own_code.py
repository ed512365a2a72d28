import functools
import signal

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import oneply
from oneply import OneplyError, load_model
from oneply.model.own_network import with_network
from tests.train.own_mlp import Mlp, with_z_loss
from tests.train.support import logged, micro_config, train

OWN = {"network": Mlp, "loss": with_z_loss}
SETTINGS = {"model.layers": 1, "recipe.optimizer": "adam", "recipe.learning_rate": 0.01, "saving.every_steps": 60}


class Edited(Mlp):
    """The same weights, and another function."""

    def __call__(self, boards, actions, context):
        return super().__call__(boards[:, ::-1], actions, context)


Edited.__name__ = Mlp.__name__


@pytest.fixture(scope="module")
def run(dataset, tmp_path_factory):
    train(dataset, folder := tmp_path_factory.mktemp("own"), 100, SETTINGS, **OWN)
    return folder


def test_a_network_and_a_loss_of_ones_own_learn_and_load_with_the_class(run, tmp_path):
    assert logged(run, "loss/value")[-1] < logged(run, "loss/value")[0] - 0.5
    terms = [logged(run, f"loss/{name}") for name in ("value", "regret", "policy", "z")]
    np.testing.assert_allclose(np.sum(terms, axis=0), logged(run, "loss"), rtol=1e-5)
    assert (len(logged(run, "held_out/regret")), logged(run, "utilisation")) == (2, [])

    model = load_model(run, network=Mlp)
    assert (model.weights["board.kernel"].shape, model.provenance["own_loss"]) == ((77, 8, 16), "with_z_loss")
    oneply.save_model(model, file := tmp_path / "own.oneply")
    assert load_model(file, network=Mlp).sha256 == model.sha256
    for stored in (run, file):
        with pytest.raises(OneplyError, match=r"network class 'Mlp'.*load_model"):
            oneply.load_player(stored)
        with pytest.raises(OneplyError, match="code has changed"):
            load_model(stored, network=Edited)
    with pytest.raises(OneplyError, match="cannot look into"):
        oneply.inspect("e4", model)


def test_a_run_does_not_go_on_without_its_code(run, dataset):
    with pytest.raises(OneplyError, match="own_loss was with_z_loss, now None"):
        train(dataset, run, 100, SETTINGS, network=Mlp)
    with pytest.raises(OneplyError, match=r"model\.network was Mlp, now None"):
        train(dataset, run, 100, SETTINGS, loss=with_z_loss)


def z_loss_of(weight):
    def with_z_loss(scores, batch, terms):
        drift = jax.nn.logsumexp(scores.bin_logits, axis=-1) ** 2
        return terms | {"z": weight * drift.mean(axis=-1, where=batch.real)}

    return with_z_loss


def test_a_finished_run_is_not_the_result_of_edited_code(run, dataset):
    with pytest.raises(OneplyError, match="a loss that computes something else"):
        train(dataset, run, 100, SETTINGS, network=Mlp, loss=z_loss_of(1.1e-3))
    with pytest.raises(OneplyError, match="a network that computes something else"):
        train(dataset, run, 100, SETTINGS, network=Edited, loss=with_z_loss)
    assert train(dataset, run, 100, SETTINGS, network=Mlp, loss=z_loss_of(1e-3)).finished


def test_two_losses_of_one_name_are_not_compared_as_seeds(dataset, tmp_path):
    runs = {tmp_path / str(seed): (seed, weight) for seed, weight in enumerate([1e-3, 1e-3, 1e-2])}
    for out, (seed, weight) in runs.items():
        train(dataset, out, 1, SETTINGS | {"recipe.seed": seed}, network=Mlp, loss=z_loss_of(weight))
    compared = oneply.compare_runs(list(runs))
    assert [len(group.runs) for group in compared.groups] == [2, 1]
    assert compared.runs[2].settings["own_loss"] == "with_z_loss (2)"


def test_a_name_is_never_imported(dataset, tmp_path, model_file):
    with pytest.raises(OneplyError, match="only records a name"):
        train(dataset, tmp_path, 1, {"model.network": "tests.train.own_mlp.Mlp"})
    with pytest.raises(OneplyError, match="Leave out `network`"):
        load_model(model_file, network=Mlp)


def test_a_class_that_does_not_fit_is_told_how():
    class WithDropout(Mlp):
        def __init__(self, config, execution, rngs):
            self.dropout = nnx.Dropout(0.1, rngs=rngs)

    with pytest.raises(OneplyError, match=r"keeps dropout\..*not an nnx\.Param"):
        with_network(micro_config().model, WithDropout)
    with pytest.raises(OneplyError, match=r"shapes \(\[3, 5, 128\], None\)"):
        with_network(micro_config({"model.policy": False}).model, Mlp)
    with pytest.raises(OneplyError, match="class itself"):
        with_network(micro_config().model, Mlp(micro_config().model, None, nnx.Rngs(0)))


@pytest.mark.slow
def test_such_a_run_continues_bit_for_bit_with_input_workers_but_not_with_edited_code(run, dataset, tmp_path):
    def fail(step, _):
        if step == 70:
            raise ConnectionError

    with pytest.raises(ConnectionError):
        train(dataset, tmp_path, 100, SETTINGS, callback=fail, **OWN)
    with pytest.raises(OneplyError, match="computes something else"):
        train(dataset, tmp_path, 100, SETTINGS, network=Edited, loss=with_z_loss)
    stop = lambda step, _: step == 80 and signal.raise_signal(signal.SIGTERM)  # noqa: E731
    assert not train(dataset, tmp_path, 100, SETTINGS, callback=stop, **OWN).finished
    assert train(dataset, tmp_path, 100, SETTINGS | {"hardware.input_workers": 1}, **OWN).finished
    assert load_model(tmp_path, network=Mlp).sha256 == load_model(run, network=Mlp).sha256


@pytest.mark.slow
def test_only_the_terms_that_a_loss_returns_are_minimised(dataset, tmp_path):
    def towards(value, scores, batch, _):
        return {"pull": jnp.square(scores.policy_logits - value).mean(axis=-1, where=batch.real)}

    train(dataset, tmp_path / "run", 100, network=Mlp, loss=functools.partial(towards, 2.0))
    assert logged(tmp_path / "run", "loss/pull")[-1] < 0.01 * logged(tmp_path / "run", "loss/pull")[0]
    assert logged(tmp_path / "run", "loss/value") == []
    with pytest.raises(OneplyError, match="one number for each position"):
        train(dataset, tmp_path / "mean", 1, network=Mlp, loss=lambda _, __, terms: {"all": terms["value"].mean()})
