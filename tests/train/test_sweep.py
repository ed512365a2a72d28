import json
import signal

import pytest

import oneply
from oneply import OneplyError, UnfinishedError, load_model, sweep_runs
from oneply.cli.main import run
from oneply.train import sweep
from oneply.train.combinations import combinations, parse_varied
from tests.train.support import SETTINGS, train

FLAGS = ["--preset=tiny", *(f"--set={name}={value}" for name, value in SETTINGS.items())]


def test_each_combination_is_the_run_that_train_makes_and_a_stopped_sweep_continues(
    dataset, tmp_path, monkeypatch, capsys
):
    def stop_in_the_second(data, out, **options):
        trained.append(out.name)
        stop = (lambda *_: signal.raise_signal(signal.SIGTERM)) if len(trained) == 2 else None
        return oneply.train_model(data, out, **options, callback=stop)

    trained, out = [], tmp_path / "runs"
    with monkeypatch.context() as patch, pytest.raises(UnfinishedError):
        patch.setattr(sweep, "train_model", stop_in_the_second)
        sweep_runs(dataset, out, vary={"seed": [3], "positions": [32, 120]}, preset="tiny", settings=SETTINGS)
    finished = (out / "seed=3,positions=32/metrics.jsonl").stat().st_mtime_ns

    assert (
        run(["sweep", str(dataset), *FLAGS, "--vary=seed=3", "--vary=positions=32,120", f"--out={out}", "--json"]) == 0
    )
    runs = json.loads(capsys.readouterr().out)["runs"]
    assert [(each["step"], each["finished"]) for each in runs] == [(2, True), (8, True)]
    assert runs[0]["held_out"]["positions"] == runs[1]["held_out"]["positions"] > 0
    assert 0 < runs[1]["held_out"]["largest_attention_logit"] < 10
    assert (out / "seed=3,positions=32/metrics.jsonl").stat().st_mtime_ns == finished
    train(dataset, tmp_path / "alone", 8, {"recipe.seed": 3}, validation=dataset)
    assert load_model(out / "seed=3,positions=120").sha256 == load_model(tmp_path / "alone").sha256
    assert len(oneply.compare_runs(out).runs) == 2
    with pytest.raises(OneplyError, match="other settings"):
        sweep_runs(dataset, out, vary={"seed": [3], "positions": [32]}, settings=SETTINGS | {"recipe.mirror": False})


def test_a_run_that_diverges_does_not_stop_the_others_and_is_not_tried_again(dataset, tmp_path, caplog, monkeypatch):
    options = {"preset": "tiny", "settings": SETTINGS | {"recipe.steps": 8}}
    result = sweep_runs(dataset, tmp_path, vary={"recipe.learning_rate": [1e30, 0.01]}, **options)
    assert [each.finished for each in result.runs] == [False, True]
    assert "learning_rate=1e+30 diverged" in caplog.text
    monkeypatch.setattr(sweep, "train_model", None)
    assert len(sweep_runs(dataset, tmp_path, vary={"recipe.learning_rate": [1e30]}, **options).runs) == 1


def test_settings_may_change_together():
    found = combinations(parse_varied(["model.width:Model.heads = 32:1, 64:2,", "Batch-Size=8"]))
    assert [each.name for each in found] == ["width=32,heads=1,batch_size=8", "width=64,heads=2,batch_size=8"]
    assert found[1].settings == {"model.width": "64", "model.heads": "2", "recipe.batch_size": "8"}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["model.widht=8"], "Did you mean 'model.width'"),
        (["preset=tiny,smal"], "Did you mean 'small'"),
        (["seed"], "needs a list of values"),
        (["model.width:model.heads=32,64:2"], "needs a list of values"),
        (["seed=1,1"], "comes up twice"),
        (["seed=1", "recipe.seed=2"], "varied twice"),
        (["positions=1,000"], "without commas"),
        (["positions=10", "steps=10"], "decides the steps"),
        (["model.width=64,65"], "width=65: .*multiple of the number of heads"),
        ([f"{name}={','.join(map(str, range(101)))}" for name in ("seed", "steps")], "limit is 10,000"),
    ],
)
def test_a_mistake_is_named_before_any_run(dataset, tmp_path, flags, cause):
    with pytest.raises(OneplyError, match=cause):
        sweep_runs(dataset, tmp_path, vary=parse_varied(flags), preset="tiny")
    assert not list(tmp_path.iterdir())


def test_a_signal_that_comes_too_late_to_stop_a_run_stops_the_sweep(dataset, tmp_path, monkeypatch):
    def stop_at_the_end(data, out, **options):
        return oneply.train_model(
            data, out, **options, callback=lambda step, _: step == 2 and signal.raise_signal(signal.SIGTERM)
        )

    monkeypatch.setattr(sweep, "train_model", stop_at_the_end)
    with pytest.raises(UnfinishedError):
        sweep_runs(dataset, tmp_path, vary={"positions": [32, 120]}, preset="tiny", settings=SETTINGS)
    assert [(each.step, each.finished) for each in oneply.compare_runs(tmp_path).runs] == [(2, True)]
