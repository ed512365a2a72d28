"""What a CPU can check of the code that an accelerator runs."""

import chess
import jax
import numpy as np
import pytest

from oneply import play_tournament
from oneply.bench.workload import sample_boards
from oneply.model import model as model_module
from oneply.model import scoring
from oneply.model.linear import _product
from oneply.play.network_player import NetworkOptions, NetworkPlayer
from tests.support import random_model


@pytest.fixture
def launches(monkeypatch):
    """The precision and number of rows of every launch, with an accelerator's shapes."""
    made, predict = [], scoring.jitted(scoring.predict, static_argnums=(0, 1, 2))
    for module in (model_module, scoring):
        monkeypatch.setattr(module, "on_cpu", lambda: False)

    def recorded(*given):
        made.append((given[1], len(given[4].boards)))
        return predict(*given)

    monkeypatch.setattr(scoring, "jitted", lambda *_, **__: recorded)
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
    assert {dtype for dtype, _ in launches} == {"float32"}


def _near_fifty_moves(number):
    return chess.Board(f"1n2k1r1/8/8/8/8/8/8/R3KB2 w - - 98 {number + 60}")


def test_bfloat16_is_used_only_when_asked_for_and_is_close_to_float32(launches):
    model, boards = random_model(), sample_boards(4)
    rough, exact = (
        NetworkPlayer("", model, each).evaluate(boards) for each in (NetworkOptions(dtype="bfloat16"), NetworkOptions())
    )
    model_module.probe(model.config, model.weights, will_play=True)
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
    moves = 48 * scoring.launch_sizes(player.model.config, cpu=scoring.on_cpu())[0]
    assert copied == [2 * moves, (2 + 128) * moves]


def test_only_the_cpu_gets_the_transposition_barrier():
    gradient = jax.jit(jax.grad(lambda kernel, inputs: _product(inputs, kernel).sum()))
    arguments = np.ones((3, 5), np.float32), np.ones((7, 3), np.float32)
    modules = {
        each: jax.export.export(gradient, platforms=[each])(*arguments).mlir_module() for each in ("cpu", "cuda", "tpu")
    }
    assert [name for name, module in modules.items() if "optimization_barrier" in module] == ["cpu"]
