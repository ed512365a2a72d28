import json
import shutil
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
from oneply.train.config import resolve_config
from oneply.train.start import Start, run_settings, starting_point, starting_with
from tests.support import random_model
from tests.train.support import SETTINGS, micro_config

GROWN = {"layers": 7, "move_layers": 3, "width": 192, "heads": 6, "threats": True}


@pytest.fixture
def grown_default(monkeypatch):
    config = msgspec.structs.replace(PRESETS["small"], **GROWN)
    model = Model(config, {name: np.zeros(shape, np.float32) for name, shape in weight_shapes(config).items()})
    monkeypatch.setattr(loading, "read_model_file", lambda *_: model)
    return model


def test_the_shipped_model_has_a_preset_which_a_run_from_it_takes():
    assert run_settings(None, {}, "default", None) == ("base", resolve_config("base"))


@pytest.mark.parametrize("preset", ["small", "human"])
def test_the_shipped_model_fits_its_presets(preset, tmp_path):
    start = starting_point("default", PRESETS[preset], tmp_path)
    assert {name: weight.shape for name, weight in start.weights.items()} == weight_shapes(start.network)
    assert start.network.rated == (preset == "human")


@pytest.mark.parametrize("preset", ["small", "human"])
def test_a_run_takes_the_size_of_a_model_that_outgrew_its_preset(grown_default, preset, tmp_path, caplog):
    start = starting_point("default", PRESETS[preset], tmp_path, ["recipe.steps"])
    assert start.network == msgspec.structs.replace(PRESETS[preset], **GROWN)
    assert start.weights.keys() == weight_shapes(start.network).keys()
    assert "takes its size: --set model.layers=7 --set model.width=192 --set model.heads=6" in caplog.text


def test_a_size_that_the_user_set_is_never_overruled(grown_default, dataset, tmp_path, capsys):
    (tmp_path / "mine.toml").write_text("[model]\nlayers = 5\n")
    for options in ({"config": tmp_path / "mine.toml"}, {"settings": {"model.threats": False}}, {"preset": "tiny"}):
        with pytest.raises(OneplyError, match=r"another network.*--set model\.layers=7"):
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
    human, micro = resolve_config("human"), micro_config()
    assert starting_with(starting_point("default", human.model, None), human, None, ()).recipe == human.recipe
    begun = Path(__file__).parents[1] / "formats/version-1/run"
    continued = starting_with(starting_point(model_file, micro.model, begun), micro, begun, ())
    assert continued.recipe.learning_rate == json.loads((begun / "run.json").read_text())["recipe"]["learning_rate"]


def test_a_run_from_a_shipped_model_outlives_its_replacement(grown_default, tmp_path):
    copy = shutil.copytree(Path(__file__).parents[1] / "formats/version-1/run", tmp_path / "run")
    stored, wanted = json.loads((copy / "run.json").read_text()) | {"initial_weights": "old"}, micro_config().model
    for sizes in ({}, {"layers": 4, "move_layers": 2, "threats": True}):
        (copy / "run.json").write_text(json.dumps(stored | {"model": stored["model"] | sizes}))
        assert starting_point("default", wanted, copy) == Start(msgspec.structs.replace(wanted, **sizes), "old")


def test_a_replaced_activation_is_not_lost_silently(tmp_path):
    with pytest.raises(OneplyError, match="cannot be trained"):
        starting_point(oneply.replace_activation(random_model(), "hidden", 0, 0), micro_config().model, tmp_path)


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
