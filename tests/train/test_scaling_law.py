"""On made-up runs, whose law is known."""

import itertools
import json

import numpy as np
import pytest

from oneply import OneplyError, compare_runs
from oneply.cli.main import run
from oneply.model.checkpoints import CheckpointRecord
from oneply.model.network import count_parameters
from oneply.train import scaling_law
from oneply.train.run import stored_run
from oneply.train.scaling_law import Coefficients, Point, fit_law
from tests.train.test_comparison import edited_run

TRUE = Coefficients(floor=0.012, a=0.005, alpha=0.45, b=0.015, beta=0.3)
SIZES, LENGTHS = (50_000, 150_000, 500_000, 1_500_000), (30_000, 100_000, 300_000, 1_000_000)
GRID = list(itertools.product(SIZES, LENGTHS))


def points(grid=GRID, noise=0.0, seed=0):
    factors = np.exp(np.random.default_rng(seed).normal(0, noise, len(grid)))
    return [Point(str(at), *at, float(TRUE.regret(*at) * factor)) for at, factor in zip(grid, factors, strict=True)]


def test_an_exact_law_is_recovered():
    law = fit_law(points())
    assert law.coefficients == pytest.approx(TRUE._asdict(), rel=0.01)
    assert law.held_out_error < 1e-3
    assert law.checks[-1].run == str(GRID[-1])


def test_the_intervals_hold_the_truth_and_are_no_wider_than_they_must_be(monkeypatch):
    monkeypatch.setattr(scaling_law, "_RESAMPLES", 40)
    far = (5e6, 1e7)
    predictions = [fit_law(points(noise=0.01, seed=seed)).predict(*far) for seed in range(8)]
    assert sum(low <= TRUE.regret(*far) <= high for _, low, high in predictions) >= 6
    assert np.median([high / low for _, low, high in predictions]) < 1.4


def test_the_check_notices_large_runs_that_leave_the_law(monkeypatch):
    monkeypatch.setattr(scaling_law, "_RESAMPLES", 2)
    *others, last = points()
    law = fit_law([*others, Point(last.run, last.parameters, last.positions, 1.25 * last.regret)])
    assert law.held_out_error == pytest.approx(0.2, abs=0.005)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (points(GRID[:8]), "needs 9 finished runs"),
        (points(list(itertools.product(SIZES[:2], range(10**5, 10**6, 10**5)))), "numbers of parameters"),
        (points(list(itertools.product(SIZES, (100_000, 150_000, 200_000)))), "numbers of positions"),
        (points([(size, 20 * size) for size in range(10**5, 10**6, 10**5)]), "change together"),
        (points(noise=0.4), "off the best law"),
    ],
)
def test_a_sweep_that_cannot_support_a_fit_is_refused(given, cause):
    with pytest.raises(OneplyError, match=cause):
        fit_law(given)


def made_up_run(folder, width, steps, worse=1.0, scored_on=64, **recipe):
    edited_run(folder, {"steps": steps} | recipe, [], width=width)
    settings = json.loads((folder / "run.json").read_text())
    settings["data"][0]["examples"] = 10**7
    (folder / "run.json").write_text(json.dumps(settings))
    stored = stored_run(folder)
    regret = worse * float(TRUE.regret(count_parameters(stored.model), steps * stored.recipe.batch_size))
    rows = [{"step": steps, "loss": 1.0}, {"step": steps, "held_out/regret": regret, "held_out/positions": scored_on}]
    (folder / "metrics.jsonl").write_text("\n".join(map(json.dumps, rows)))


def test_compare_fits_the_best_of_each_size_and_length(tmp_path, capsys, caplog, monkeypatch):
    monkeypatch.setattr(scaling_law, "_RESAMPLES", 5)
    monkeypatch.setattr("oneply.train.run_summary.saved_steps", lambda folder: [] if "cut" in folder.name else [1])
    monkeypatch.setattr("oneply.train.run_summary.read_record", lambda *_: CheckpointRecord(1, 500, 1, True, {}))
    for width, steps in itertools.product((32, 64, 128), (2000, 10_000, 50_000)):
        made_up_run(tmp_path / f"runs/{width}-{steps}", width, steps)
    made_up_run(tmp_path / "runs/a-worse-rate", 64, 2000, worse=1.5, learning_rate=0.5)
    made_up_run(tmp_path / "runs/cut-short", 64, 100_000, worse=3)
    made_up_run(tmp_path / "runs/repeats", 64, 10**7, worse=3)

    assert run(["compare", str(tmp_path / "runs"), "--law", str(tmp_path / "law.json"), "--json"]) == 0
    law = json.loads(capsys.readouterr().out)["law"]
    assert law == json.loads((tmp_path / "law.json").read_text())
    assert (len(law["points"]), law["coefficients"]) == (9, pytest.approx(TRUE._asdict(), rel=0.02))
    assert law["held_out_error"] < 0.01
    assert (tmp_path / "law.png").read_bytes().startswith(b"\x89PNG")
    assert "cut-short, since it has not finished" in caplog.text
    assert "repeats, since it went through its data over 4 times" in caplog.text

    assert run(["compare", str(tmp_path / "runs"), "--law", str(tmp_path / "again.json")]) == 0
    assert "95% interval" in capsys.readouterr().out
    with pytest.raises(OneplyError, match="exists"):
        compare_runs(tmp_path / "runs", law=tmp_path / "law.json")
    made_up_run(tmp_path / "runs/elsewhere", 32, 4000, scored_on=32)
    with pytest.raises(OneplyError, match="scored on the same positions"):
        compare_runs(tmp_path / "runs", law=tmp_path / "third.json")
