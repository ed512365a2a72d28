"""What a CPU can check of the code that an accelerator runs."""

import chess
import jax
import numpy as np
import pytest

from oneply import play_tournament
from oneply.bench.workload import sample_boards
from oneply.model import model as model_module
from oneply.model.layers import attend
from oneply.model.linear import _product
from oneply.play.network_player import NetworkOptions, NetworkPlayer
from tests.support import random_model


@pytest.fixture
def launches(monkeypatch):
    """The precision and number of rows of every launch, with an accelerator's shapes."""
    made, predict = [], model_module._predict
    monkeypatch.setattr(model_module, "on_cpu", lambda: False)
    monkeypatch.setattr(
        model_module, "_predict", lambda *given: made.append((given[1], len(given[3]))) or predict(*given)
    )
    return made


@pytest.mark.parametrize(("attention", "games"), [("shared", 1000), ("full", 120)])
def test_a_turn_of_a_tournament_is_one_launch(launches, tmp_path, monkeypatch, attention, games):
    turns, play = [], NetworkPlayer.play
    monkeypatch.setattr(NetworkPlayer, "play", lambda self, boards: turns.append(len(boards)) or play(self, boards))
    # Each game ends after two moves, and so the test soon.
    monkeypatch.setattr(
        "oneply.eval.tournament.load_openings", lambda _: [_near_fifty_moves(n) for n in range(games // 2)]
    )
    players = [
        NetworkPlayer(str(seed), random_model(seed, attention=attention, layers=1), NetworkOptions())
        for seed in range(2)
    ]
    play_tournament(players, tmp_path / "games.pgn", games=games)
    assert len(launches) == len(turns)
    assert max(turns) == games
    assert {dtype for dtype, _ in launches} == {"bfloat16"}


def _near_fifty_moves(number):
    return chess.Board(f"1n2k1r1/8/8/8/8/8/8/R3KB2 w - - 98 {number + 60}")


def test_bfloat16_is_close_to_float32_and_the_probe_never_uses_it(launches):
    model, boards = random_model(), sample_boards(4)
    rough, exact = (NetworkPlayer("", model, NetworkOptions(dtype=each)).evaluate(boards) for each in (None, "float32"))
    model_module.probe(model.config, model.weights)
    assert [dtype for dtype, _ in launches] == ["bfloat16", "float32", "float32"]
    assert (
        0
        < max(np.abs(a.win_probabilities - b.win_probabilities).max() for a, b in zip(rough, exact, strict=True))
        < 0.05
    )


def test_playing_copies_back_no_distributions(monkeypatch):
    copied, device_get = [], jax.device_get
    player, boards = NetworkPlayer("", random_model(), NetworkOptions()), [chess.Board()]
    monkeypatch.setattr(
        jax, "device_get", lambda tree: copied.append(sum(x.size for x in jax.tree.leaves(tree))) or device_get(tree)
    )
    player.play(boards)
    assert player.evaluate(boards)[0].distributions.shape == (20, 128)
    assert copied == [2 * 48, (2 + 128) * 48]


def test_only_the_cpu_gets_the_transposition_barrier():
    gradient = jax.jit(jax.grad(lambda kernel, inputs: _product(inputs, kernel).sum()))
    arguments = np.ones((3, 5), np.float32), np.ones((7, 3), np.float32)
    modules = {
        each: jax.export.export(gradient, platforms=[each])(*arguments).mlir_module() for each in ("cpu", "cuda", "tpu")
    }
    assert [name for name, module in modules.items() if "optimization_barrier" in module] == ["cpu"]


@pytest.mark.parametrize(
    ("queries", "keys", "biased"), [(64, 64, True), (40, 32, True), (79, 79, False), (1, 79, False)]
)
def test_fused_attention_and_its_gradients_equal_the_plain_ones(queries, keys, biased):
    """With cuDNN's kernel on a GPU, which takes only half precision, and with XLA's elsewhere."""
    dtype, tolerance = ("bfloat16", 0.05) if jax.default_backend() == "gpu" else ("float32", 1e-4)
    rng = np.random.default_rng(0)
    inputs = [rng.normal(size=(2, count, 3, 32)).astype(dtype) for count in (queries, keys, keys)]
    inputs.append(rng.normal(size=(2, 3, queries, keys)).astype(np.float32) if biased else None)

    def with_gradients(fused):
        outputs, backward = jax.vjp(lambda *given: attend(*given, fused=fused), *inputs)
        return jax.tree.leaves([outputs, backward(inputs[0])])

    for fused, plain in zip(*(jax.jit(with_gradients, static_argnums=0)(each) for each in (True, False)), strict=True):
        np.testing.assert_allclose(np.float32(fused), np.float32(plain), atol=tolerance * float(abs(plain).max()))
