import csv
import json

import numpy as np
import pytest
import scipy.stats
from hypothesis import given, strategies

from oneply import export_data, measure_player
from oneply.cli.main import run
from oneply.eval.statistics import mean_of, paired_accuracy


@given(strategies.lists(strategies.integers(-50, 50), min_size=2, max_size=30, unique=True))
def test_an_unweighted_interval_is_scipys(values):
    expected = scipy.stats.ttest_1samp(values, 0).confidence_interval()
    assert mean_of([None, *values], [1] * (len(values) + 1)).interval == pytest.approx(tuple(expected))


def test_the_intervals_cover_the_truth_nineteen_times_in_twenty():
    rng, covered = np.random.default_rng(0), []
    for _ in range(600):
        ease, weights = rng.random(200), rng.integers(1, 50, 200)
        gain = paired_accuracy(ease + rng.uniform(-0.1, 0.2, 200) > 0.5, ease > 0.5).interval
        mean = mean_of(rng.normal(1, 1, 200), weights).interval
        covered.append((gain[0] < 0.05 < gain[1], mean[0] < 1 < mean[1]))
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.025)


def test_players_that_agree_still_have_an_interval():
    assert paired_accuracy([True, False] * 9, [True, False] * 9).interval == pytest.approx((-0.098, 0.098), abs=1e-3)


def test_metrics_compares_players_on_a_table_and_writes_each_position(dataset, model_file, tmp_path, capsys):
    export_data(dataset, table := tmp_path / "test.parquet", split="test")
    command = ["metrics", str(table), "--player", "random", "--player", str(model_file), "--limit", "20"]
    assert run([*command, "--outcomes", str(tmp_path / "each.csv"), "--json"]) == 0
    first, second = json.loads(capsys.readouterr().out)["results"]
    assert second["regret"] == measure_player(model_file, dataset, limit=20).regret
    rows = list(csv.DictReader((tmp_path / "each.csv").read_text().splitlines()))
    regrets = np.array([float(row["regret"]) for row in rows]).reshape(2, 20)
    assert second["difference"]["regret"]["interval"] == pytest.approx(
        tuple(scipy.stats.ttest_rel(regrets[1], regrets[0]).confidence_interval())
    )
    assert first["action_accuracy"] == np.mean([row["played"] == row["best"] for row in rows[:20]])
    assert (second["difference"]["log_loss"], second["intervals"]["log_loss"][0] < second["log_loss"]) == (None, True)
    assert run(command) == 0
    assert f"{second['difference']['regret']['mean']:+.4f}" in capsys.readouterr().out
