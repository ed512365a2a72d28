"""What the benchmarks count. How fast anything is, is never a test."""

import jax
import numpy as np
import pytest

from oneply import OneplyError, export_data
from oneply.bench import commands, convert, generate
from oneply.bench.train import accelerator_padding
from oneply.bench.workload import sample_positions, with_real_move_counts
from oneply.cli.app import _app
from oneply.data_gen.job import LABEL_PRESETS
from oneply.model.arithmetic import forward_flops
from oneply.model.config import PRESETS
from oneply.model.network import build, weight_shapes
from oneply.train.widths import padding_share


def test_the_workload_has_a_realistic_spread_of_move_counts():
    counts = sample_positions(1000).counts
    assert 28 < counts.mean() < 33
    assert counts.min() < 3 < 50 < counts.max()


def test_padding_is_counted_and_most_of_a_large_batch_is_real():
    assert padding_share(np.array([[10, 10], [10, 50]]), (218, 70, 10)) == 0.5
    assert with_real_move_counts(500).counts.max() >= 64
    assert 0.1 < accelerator_padding() < 0.4


@pytest.mark.parametrize("preset", ["9M", "9M-shared"])
def test_counted_arithmetic_is_a_little_less_than_xla_counts(preset):
    config = PRESETS[preset]
    weights = {name: jax.ShapeDtypeStruct(shape, np.float32) for name, shape in weight_shapes(config).items()}
    network = jax.jit(lambda weights, boards, actions: build(config, weights)(boards, actions))
    lowered = network.lower(weights, np.zeros((2, 77), np.uint8), np.zeros((2, 31), np.int16))
    assert 0.95 < forward_flops(config, 2, 62) / lowered.cost_analysis()["flops"] <= 1


@pytest.mark.parametrize("name", ["labels.csv", "labels.bag"])
def test_a_preset_agrees_with_its_own_labels(dataset, tmp_path, monkeypatch, name):
    counts = dict.fromkeys([*LABEL_PRESETS, *generate._BASELINES], 1) | {"fast": 20, "standard": 5}
    monkeypatch.setattr(generate, "_FEWER_POSITIONS", counts)
    export_data(dataset, tmp_path / name, split="test")
    results = generate.run(str(tmp_path / name))
    assert results["fast"]["mean_absolute_error"] < 0.01 < results["standard"]["mean_absolute_error"]
    assert results["fast"]["kendall_tau"] > 0.9


def _reference(folder, *rows):
    (folder / "reference.csv").write_text("\n".join(["fen,move,win_probability", *rows]))
    return str(folder / "reference.csv")


@pytest.mark.parametrize("value", ["NaN", "inf", "55", "-0.1"])
def test_a_reference_value_must_be_a_probability(tmp_path, value):
    with pytest.raises(OneplyError, match=r"(?s)line 2 .* from 0 to 1"):
        generate.run(_reference(tmp_path, f"7k/8/8/8/8/8/P7/K7 w - - 0 1,a2a3,{value}"))


def test_reference_positions_that_lack_a_label_are_counted(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(generate, "_agreement", lambda labels, truth: {"compared": len(truth)})
    whole = [f"7k/8/8/8/8/8/P7/K7 w - - 0 1,{move},0.5" for move in ("a2a3", "a2a4", "a1b1", "a1b2")]
    results = generate.run(_reference(tmp_path, "7k/7p/8/8/8/8/8/K7 b - - 0 1,h7h6,0.5", *whole))
    assert results["fast"]["compared"] == 1
    assert "Skipped 1 positions" in caplog.text


@pytest.mark.slow
def test_stockfish_converts_won_endgames_and_random_moves_do_not(monkeypatch):
    monkeypatch.setattr(convert, "POSITIONS", 2)
    assert convert.run("stockfish:depth=12")["queen"] == {"mated": 1, "endings": {"checkmate": 2}}
    assert convert.run("random")["rook"]["mated"] == 0


def test_every_command_that_needs_no_network_or_clock_is_timed():
    timed = {title.split()[0] for title in commands.CASES}
    assert set(_app()) - timed == {"-h", "--version", "demo", "bench", "stockfish", "distil", "selfplay"}


@pytest.mark.slow
def test_a_command_is_timed_cold_warm_and_as_a_function(monkeypatch):
    monkeypatch.setattr(commands, "GAMES", {"small": 2, "large": 3})
    monkeypatch.setattr(commands, "CASES", {title: commands.CASES[title] for title in ("data overlap", "uci")})
    figures = commands.run(None)
    assert {title: list(each) for title, each in figures.items()} == {
        "data overlap, small": ["cold", "warm", "function", "work"],
        "data overlap, large": ["cold", "warm", "function", "work"],
        "uci": ["cold", "warm", "work"],
    }
