import json
import shutil
import signal
from pathlib import Path

import msgspec
import numpy as np
import pytest

import oneply
from oneply import OneplyError
from oneply.cli.main import run
from oneply.model import loading
from oneply.model.config import PRESETS
from oneply.model.model import Model
from oneply.model.network import weight_shapes
from oneply.train.config import resolve_config, settings_of
from oneply.train.start import resolve_start
from tests.support import random_model
from tests.train.support import SETTINGS, saved_steps, train

GROWN = {"layers": 7, "move_layers": 3, "width": 192, "heads": 6, "threats": True}
FULL = {"model.attention": "full"}


@pytest.fixture
def grown_default(monkeypatch):
    config = msgspec.structs.replace(PRESETS["small"], **GROWN)
    model = Model(config, {name: np.zeros(shape, np.float32) for name, shape in weight_shapes(config).items()})
    monkeypatch.setattr(loading, "read_model_file", lambda *_: model)
    return model


def test_the_shipped_model_has_a_preset_which_a_run_from_it_takes():
    start = resolve_start(parent="default")
    assert (start.preset, start.config.model) == ("base", PRESETS["base"])


def test_a_model_without_qk_norm_takes_its_preset_and_keeps_its_network():
    older = msgspec.structs.replace(PRESETS["base"], qk_norm=False)
    model = Model(older, {name: np.zeros(shape, np.float32) for name, shape in weight_shapes(older).items()})
    start = resolve_start(parent=model)
    assert (start.preset, start.config.model) == ("base", older)


@pytest.mark.parametrize("preset", ["small", "human"])
def test_the_shipped_model_fits_its_presets(preset, tmp_path):
    start = resolve_start(tmp_path, parent="default", preset=preset)
    assert start.parent.config == start.config.model
    assert start.config.model.rated == (preset == "human")


@pytest.mark.parametrize("preset", ["small", "human"])
def test_a_run_takes_the_size_of_a_model_that_outgrew_its_preset(grown_default, preset, tmp_path, caplog):
    start = resolve_start(tmp_path, parent="default", preset=preset)
    assert start.config.model == msgspec.structs.replace(PRESETS[preset], **GROWN)
    assert "starts from: --set model.layers=7 --set model.width=192 --set model.heads=6" in caplog.text


@pytest.mark.parametrize("preset", [None, "tiny"])
def test_the_network_comes_from_the_parent(preset):
    parent = random_model(width=64, widening=2, squares=64, mate_share=0)
    start = resolve_start(parent=parent, preset=preset)
    assert (start.preset, start.config.model) == ("tiny", parent.config)


def test_a_new_network_has_no_weights_that_nothing_reads():
    for name in ("threats", "after_move"):
        with pytest.raises(OneplyError, match=f"model.{name} would do nothing"):
            resolve_start(preset="9M", overrides={f"model.{name}": "true"})
    assert not any("_embedding" in name for name in weight_shapes(resolve_config("base", settings=FULL).model))
    stored = random_model(attention="full", threats=True)
    assert resolve_start(parent=stored).config.model == stored.config


def test_every_section_continues_unless_it_is_changed(dataset, tmp_path):
    def stop_at(wanted):
        def stop(step, _):
            if step == wanted:
                signal.raise_signal(signal.SIGTERM)

        return stop

    chosen = {"saving.keep": 50, "saving.every_steps": 1, "hardware.layout": "sharded", "logging.every_steps": 1}
    train(dataset, tmp_path, 16, chosen, callback=stop_at(5))
    oneply.train_model(dataset, tmp_path, settings={"logging.every_steps": 2}, callback=stop_at(10))
    assert oneply.train_model(dataset, tmp_path).finished
    assert saved_steps(tmp_path) == list(range(1, 17))
    assert settings_of(resolve_start(tmp_path).config).items() >= (chosen | {"logging.every_steps": 2}).items()

    stored = json.loads((tmp_path / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps({key: each for key, each in stored.items() if key != "saving"}))
    assert resolve_start(tmp_path).config.saving.keep == 16


def test_a_size_that_the_user_set_is_never_overruled(grown_default, dataset, tmp_path, capsys):
    (tmp_path / "mine.toml").write_text("[model]\nlayers = 5\n")
    for options in ({"config": tmp_path / "mine.toml"}, {"settings": {"model.threats": False}}, {"preset": "tiny"}):
        with pytest.raises(OneplyError, match=r"another network.*--set model\.(layers=7|threats=true)"):
            oneply.train_model(dataset, tmp_path / "run", init_from="default", **options)
    run(["train", str(dataset), "--init-from", "default", "--set", "model.layers=7", "--dry-run", "--json"])
    assert json.loads(capsys.readouterr().out)["settings"]["model"].items() >= GROWN.items()


@pytest.mark.parametrize(
    ("flags", "rate"),
    [
        ("", 5e-3),
        ("--init-from default", 3e-4),
        ("--init-from default --set recipe.learning_rate=0.002", 2e-3),
    ],
)
def test_fine_tuning_has_a_safe_rate_unless_one_is_given(dataset, capsys, flags, rate):
    run(["train", str(dataset), *flags.split(), "--dry-run", "--json"])
    assert json.loads(capsys.readouterr().out)["settings"]["recipe"]["learning_rate"] == pytest.approx(rate)


def test_a_new_task_and_a_run_that_has_begun_keep_their_rates(model_file):
    assert resolve_start(parent="default", preset="human").config.recipe == resolve_config("human").recipe
    begun = Path(__file__).parents[1] / "formats/version-1/run"
    continued = resolve_start(begun, parent=model_file).config
    assert continued.recipe.learning_rate == json.loads((begun / "run.json").read_text())["recipe"]["learning_rate"]


def test_a_run_from_a_shipped_model_outlives_its_replacement(grown_default, tmp_path):
    copy = shutil.copytree(Path(__file__).parents[1] / "formats/version-1/run", tmp_path / "run")
    stored = json.loads((copy / "run.json").read_text()) | {"initial_weights": "old"}
    (copy / "run.json").write_text(json.dumps(stored))
    for parent in ("default", None):
        start = resolve_start(copy, parent=parent)
        assert (start.parent_sha256, start.config.model.width) == ("old", stored["model"]["width"])


def test_a_replaced_activation_is_not_lost_silently(tmp_path):
    with pytest.raises(OneplyError, match="cannot be trained"):
        resolve_start(tmp_path, parent=oneply.replace_activation(random_model(), "hidden", 0, 0))


@pytest.mark.slow
def test_training_and_self_play_go_on_from_a_grown_default(dataset, tmp_path, monkeypatch):
    model, read = random_model(layers=3, move_layers=2), loading.read_model_file
    monkeypatch.setattr(loading, "read_model_file", lambda path, *_: model if path.stem == "default" else read(path))
    settings = {name: value for name, value in SETTINGS.items() if name != "model.layers"} | {"recipe.steps": 2}
    for _ in range(2):
        assert (
            oneply.train_model(dataset, tmp_path / "run", preset="tiny", settings=settings, init_from="default").step
            == 2
        )
    assert oneply.load_model(tmp_path / "run").config == model.config
    (tmp_path / "starts.fen").write_text("7k/8/5K2/8/8/8/8/R7 w - - 90 80\n")
    small = {"generations": 1, "games": 2, "search": 2, "match_games": 2, "starts": tmp_path / "starts.fen"}
    played = oneply.self_play(tmp_path / "self-play", preset="small", init_from="default", **small)
    assert oneply.load_model(played.generations[-1].model).config == model.config
