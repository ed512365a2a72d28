import errno
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import types
from importlib import metadata
from pathlib import Path

import chess
import msgspec
import numpy as np
import pytest

from oneply import OneplyError, compare_runs, export_data, load_model, load_player, train_model
from oneply.datasets.bag import BagRecord, write_bag
from oneply.model.arithmetic import training_flops
from oneply.model.checkpoints import read_record
from oneply.storage.claims import claim_folder
from oneply.train import held_out, loop
from oneply.train.config import RECIPES, resolve_config
from oneply.train.run import stored_run
from oneply.train.start import resolve_start
from tests.support import MATE_IN_ONE
from tests.train.support import SETTINGS, logged, micro_config, saved_steps, train

AVERAGING = {"recipe.average_decay": 0.9, "saving.every_steps": 50}
SMALLEST = {
    "model.layers": 1,
    "model.bins": 37,
    "recipe.optimizer": "adam",
    "recipe.learning_rate": 0.01,
    "recipe.mirror": False,
}


@pytest.fixture(scope="module")
def run(dataset, tmp_path_factory):
    train(dataset, folder := tmp_path_factory.mktemp("run"), 200, AVERAGING)
    return folder


def at_step(monkeypatch, step, action):
    original = loop.learning_rate
    monkeypatch.setattr(loop, "learning_rate", lambda r, now, s: (now == step and action()) or original(r, now, s))


def forbid_slow_work(monkeypatch):
    for name in ("gather", "probe"):
        monkeypatch.setattr(loop, name, lambda *_, name=name: pytest.fail(f"{name} ran after the signal"))


def test_training_learns_and_leaves_its_records(run):
    losses, errors = logged(run, "loss"), logged(run, "held_out/mean_absolute_error")
    assert losses[-1] < losses[0] - 0.5
    assert errors[-1] < 0.95 * errors[0]
    assert saved_steps(run) == [100, 150, 200]
    assert (run / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert b"held_out/regret" in next(run.glob("tensorboard/*")).read_bytes()


def test_the_log_goes_by_steps_with_the_losses_apart(run, dataset):
    rows = list(map(json.loads, (run / "metrics.jsonl").read_text().splitlines()))
    assert [row["step"] for row in rows if "loss" in row] == [1, *range(10, 201, 10)]
    terms = [logged(run, f"loss/{name}") for name in ("value", "regret", "policy")]
    np.testing.assert_allclose(np.sum(terms, axis=0), logged(run, "loss"), rtol=1e-5)
    assert terms[0][0] == pytest.approx(np.log(128), abs=0.1)
    (summary,) = compare_runs(run).runs
    moves = read_record(run, 200).action_values
    assert summary.flops == pytest.approx(training_flops(load_model(run).config, summary.positions, moves))
    assert (summary.finished, summary.step, summary.held_out["step"]) == (True, 200, 200)
    origin = [summary.settings[name] for name in ("preset", "data", "version")]
    assert origin == ["tiny", str(dataset), metadata.version("oneply")]


@pytest.mark.slow
def test_scoring_has_its_own_schedule_and_a_callback_is_given_every_row(dataset, tmp_path):
    schedule = {"logging.every_steps": 4, "logging.held_out_every_steps": 3, "logging.held_out_positions": 5}
    heard = []
    result = train(
        dataset, tmp_path, 10, AVERAGING | schedule, callback=lambda step, row: heard.append({"step": step} | row)
    )
    assert heard == list(map(json.loads, (tmp_path / "metrics.jsonl").read_text().splitlines()))
    assert [row["step"] for row in heard if "loss" in row] == [1, 4, 8, 10]
    assert [row["step"] for row in heard if row.get("held_out/positions") == 5] == [3, 6, 9, 10]
    assert (saved_steps(tmp_path), result.loss) == ([10], logged(tmp_path, "loss")[-1])


def test_a_run_of_any_length_has_a_curve():
    def scored(length, last):
        config = micro_config(length)
        return [step for step in range(1, last + 1) if step % held_out.steps_between(config, step) == 0]

    assert scored({"recipe.steps": 2000}, 2000) == list(range(200, 2001, 200))
    assert scored({"recipe.minutes": 30}, 3000) == [50, *range(100, 1000, 100), 1000, 2000, 3000]
    assert held_out.steps_between(resolve_config("270M"), 1) == 5000


def test_a_player_picks_the_step_and_the_weights(run):
    options = ["", ":weights=averaged,step=200", ":weights=raw", ":step=100"]
    default, averaged, *others = (load_player(f"{run}{each}").describe()["weights_sha256"] for each in options)
    assert default == averaged
    assert len({default, *others}) == 3
    with pytest.raises(OneplyError, match="100, 150, 200"):
        load_model(run, step=7)


@pytest.mark.parametrize("number", [pytest.param(signal.SIGINT, marks=pytest.mark.slow), signal.SIGTERM])
def test_a_stopped_run_continues_bit_for_bit(run, dataset, tmp_path, monkeypatch, number):
    with monkeypatch.context() as patch:
        at_step(patch, 70, lambda: forbid_slow_work(patch) or signal.raise_signal(number))
        stopped = train(dataset, tmp_path, 200, AVERAGING)
    assert (stopped.finished, saved_steps(tmp_path)) == (False, [50, stopped.step])
    assert 70 < stopped.step < 75
    assert load_model(tmp_path).provenance["step"] == stopped.step
    ended = train(shutil.copytree(dataset, tmp_path / "moved"), tmp_path, 200, AVERAGING)
    assert ended.action_values == train(dataset, run, 200, AVERAGING).action_values
    for averaged in (False, True):
        assert load_model(tmp_path, averaged=averaged).sha256 == load_model(run, averaged=averaged).sha256


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_checkpoint(dataset, tmp_path, monkeypatch):
    at_step(monkeypatch, 99, lambda: float("nan"))
    with pytest.raises(OneplyError, match=r"at step 100\. Step 50 is kept"):
        train(dataset, tmp_path, 200, AVERAGING)
    assert all(np.isfinite(weight).all() for weight in load_model(tmp_path).weights.values())


def flip_a_bit(folder):
    largest = max((path for path in folder.rglob("*") if path.is_file()), key=lambda path: path.stat().st_size)
    (content := bytearray(largest.read_bytes()))[len(content) // 2] ^= 4
    largest.write_bytes(content)


def test_a_damaged_checkpoint_gives_way_to_the_one_before(run, dataset, tmp_path, caplog):
    copy = shutil.copytree(run, tmp_path / "run")
    flip_a_bit(copy / "checkpoints/200/optimizer")
    (copy / "metrics.jsonl").write_bytes((copy / "metrics.jsonl").read_bytes()[:-20])
    assert load_model(copy).provenance["step"] == 150
    with pytest.raises(OneplyError, match=r"200 is damaged: optimizer"):
        load_model(copy, step=200)
    assert train(dataset, copy, 200, AVERAGING).finished
    assert load_model(copy).sha256 == load_model(run).sha256
    assert caplog.text.count("Going back to step 150") == 2
    assert "metrics.jsonl is cut off" in caplog.text


def test_a_full_disk_is_one_line(dataset, tmp_path, monkeypatch, caplog):
    def full(*_, **__):
        raise ValueError(f"RESOURCE_EXHAUSTED: Failed writing [OS error 28: ENOSPC {os.strerror(errno.ENOSPC)}]")

    monkeypatch.setattr("tensorstore.open", full)
    with pytest.raises(OneplyError, match=f"Cannot save a checkpoint in {tmp_path}: the disk is full"):
        train(dataset, tmp_path, 1, AVERAGING)
    assert [record for record in caplog.records if record.exc_info] == []


@pytest.mark.parametrize("preset", ["tiny", None])
def test_a_run_goes_on_with_its_own_settings_when_its_preset_has_changed(run, dataset, monkeypatch, preset):
    monkeypatch.setitem(RECIPES, "tiny", msgspec.structs.replace(RECIPES["tiny"], weight_decay=0.5))
    assert train_model(dataset, run, preset=preset).step == 200
    with pytest.raises(OneplyError, match="other settings"):
        train_model(dataset, run, preset="small")


def test_a_run_that_names_no_preset_is_known_by_its_size():
    begun = Path(__file__).parents[1] / "formats/version-1/run"
    stored = stored_run(begun)
    size = {f"model.{name}": getattr(stored.model, name) for name in ("layers", "width")}
    assert resolve_start(begun, preset="tiny", overrides=size).config.recipe == stored.recipe
    assert resolve_start(begun, preset="9M").config.recipe == RECIPES["9M"]


def test_a_path_that_orbax_would_lose_is_refused_before_the_first_step(dataset, tmp_path):
    with pytest.raises(OneplyError, match="square brackets"):
        train(dataset, tmp_path / "run[1]" / "a", 1)
    assert not any(tmp_path.iterdir())


def test_a_run_in_minutes_starts_from_given_weights(run, dataset, tmp_path):
    settings = SETTINGS | AVERAGING | {"recipe.minutes": 0.005}
    result = train_model(dataset, tmp_path, preset="tiny", settings=settings, init_from=run)
    assert result.finished
    assert result.seconds >= 0.3
    assert logged(tmp_path, "loss")[0] < logged(run, "loss")[0] - 0.5
    with pytest.raises(OneplyError, match=r"--set model\.width=16"):
        train(dataset, tmp_path / "wider", 5, {"model.width": 32}, init_from=run)


@pytest.mark.slow
def test_held_out_scoring_is_not_training_time(dataset, tmp_path, monkeypatch):
    hours, monotonic = [], time.monotonic
    monkeypatch.setattr(loop, "time", types.SimpleNamespace(monotonic=lambda: monotonic() + 3600 * len(hours)))
    monkeypatch.setattr(held_out, "score", lambda *_: hours.append(1) or {})
    steps = []
    assert train(dataset, tmp_path, 200, AVERAGING, callback=lambda step, _: steps.append(step)).seconds < 3600
    assert (len(hours), steps[:7]) == (4, [1, 10, 20, 30, 40, 50, 50])


def test_a_run_without_held_out_figures_says_why(dataset, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(held_out, "_FREE_FLOPS", 0)
    monkeypatch.setattr(held_out, "_SHARE", 0)
    train(dataset, tmp_path, 1, AVERAGING)
    assert "no held-out figures: scoring would take too much" in capsys.readouterr().err


def test_changed_settings_and_foreign_folders_are_refused(run, dataset, games):
    with pytest.raises(OneplyError, match=r"recipe\.steps was 200, now 300; recipe\.seed was 0, now 4"):
        train(dataset, run, 300, AVERAGING | {"recipe.seed": 4})
    with pytest.raises(OneplyError, match=r"(?s)started with --steps 200.*--init-from"):
        train(dataset, run, 300, AVERAGING)
    for taken in (games.parent, games):
        with pytest.raises(OneplyError, match="something else"):
            train(dataset, taken, 200)


@pytest.mark.parametrize(
    ("changes", "records"),
    [
        ({"model.attention": "full", "recipe.loss": "cross_entropy"}, [("a1a8", 1.0), ("a1a2", 0.1), ("e1e2", 0.1)]),
        pytest.param(
            {"recipe.loss": "squared_error", "hardware.dtype": "bfloat16"},
            [("a1a8", 1.0), ("a1a2", 0.1), ("e1e2", 0.1)],
            marks=pytest.mark.slow,
        ),
        pytest.param(
            {"hardware.dtype": "mixed", "hardware.rematerialise": True},
            [("a1a8", 1.0), ("a1a2", 0.1), ("e1e2", 0.1)],
            marks=pytest.mark.slow,
        ),
        pytest.param(
            {"model.target": "behavioral_cloning", "hardware.rematerialise": True},
            [("a1a8", None)],
            marks=pytest.mark.slow,
        ),
        ({"model.target": "state_value", "model.attention": "full"}, [(None, 0.0)]),
    ],
    ids=["full", "shared", "mixed", "cloning", "state value"],
)
def test_each_target_and_loss_learns_from_a_bag(tmp_path, changes, records, caplog):
    board, other = chess.Board(MATE_IN_ONE), chess.Board(MATE_IN_ONE)
    rows = [BagRecord(MATE_IN_ONE, *record) for record in records]
    if changes.get("model.target") == "state_value":
        rows = []
        for move in list(other.legal_moves):
            other.push(move)
            rows.append(BagRecord(other.fen(), None, 0.0 if other.is_checkmate() else 0.9))
            other.pop()
    with (tmp_path / "some.bag").open("wb") as file:
        write_bag(file, rows * 50)
    train(tmp_path / "some.bag", tmp_path / "run", 250, SMALLEST | changes)
    (evaluation,) = load_player(str(tmp_path / "run"), rules="paper").evaluate([board])
    preference = dict(zip(map(str, evaluation.moves), evaluation.preferences, strict=True))
    assert preference["a1a8"] > max(preference["a1a2"], preference["e1e2"]) + 0.4
    is_shared_action_value = not changes.keys() & {"model.attention", "model.target"}
    assert ("gains nothing" in caplog.text) == is_shared_action_value


def test_a_bag_of_another_target_is_refused(dataset, tmp_path):
    export_data(dataset, tmp_path / "values.bag", split="test")
    with pytest.raises(OneplyError, match=r"model\.target=action_value"):
        train(tmp_path / "values.bag", tmp_path / "run", 1, {"model.target": "state_value"})


def test_flags_override_a_file_which_overrides_the_preset(tmp_path):
    (tmp_path / "mine.toml").write_text("[model]\nwidth = 32\nlayers = 3\n[recipe]\nminutes = 5\n")
    config = resolve_config("9m", tmp_path / "mine.toml", {"model.width": "64"})
    assert (config.model.width, config.model.layers, config.recipe.minutes, config.recipe.steps) == (64, 3, 5, None)
    assert config.recipe.learning_rate == 1e-4
    assert resolve_config("9m", tmp_path / "mine.toml", {"recipe.steps": 7}).recipe.minutes is None


def test_a_config_file_that_is_empty_or_pasted_says_so(tmp_path, caplog):
    (file := tmp_path / "mine.toml").write_text("")
    assert resolve_config("tiny", file) == resolve_config("tiny")
    assert "holds no settings" in caplog.text
    file.write_text("[model]\nwidth =\xa032\n")
    with pytest.raises(OneplyError, match=r"line 2.*'width =\\xa032'"):
        resolve_config("tiny", file)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model.widht": 1}, "Did you mean 'model.width'"),
        ({"model.width": 15}, "multiple of the number of heads"),
        ({"recipe.steps": None}, "either steps or minutes"),
        ({"recipe.learning_rate": "fast"}, "learning_rate"),
    ],
)
def test_wrong_settings_are_named(settings, cause):
    with pytest.raises(OneplyError, match=cause):
        micro_config(settings)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_a_dry_run_counts_a_large_model_without_ever_holding_it(dataset):
    script = "import sys; from oneply.cli.main import run; run(sys.argv[1:]); print(open('/proc/self/status').read())"
    arguments = ["train", dataset, "--preset", "270M", "--dry-run", "--json"]
    output = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
    estimate, peak_bytes = json.loads(output.splitlines()[0]), 1024 * int(re.search(r"VmHWM:\s*(\d+)", output)[1])
    assert peak_bytes < 4 * estimate["parameters"]
    assert estimate["flops_a_step"] == pytest.approx(6 * 270e6 * 79 * 4096, rel=0.1)
    assert estimate["bytes_a_device"] > 16 * estimate["parameters"] == 16 * 270_730_368


def test_a_run_takes_one_command_at_a_time(dataset, tmp_path):
    with claim_folder(tmp_path), pytest.raises(OneplyError, match="Another command"):
        train(dataset, tmp_path, 1)
    assert not any(tmp_path.iterdir())
