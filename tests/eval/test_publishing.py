"""What is made to be published leaks nothing, and publishing loses nothing."""

import errno
import json
import os

import pytest

import oneply
from oneply import OneplyError
from oneply.cli.main import run
from oneply.eval import publishing
from oneply.eval.card import model_card
from tests.support import random_model, write_random_games


def test_a_urls_secrets_reach_no_manifest_model_or_message(server, games, dataset, model_file, tmp_path, capsys):
    url = server.put("g.pgn?token=SECRET", games.read_bytes()).replace("://", "://me:SECRET@")
    oneply.generate(url, tmp_path / "data", labels="fast", max_games=2, workers=1)
    assert oneply.generate(url, tmp_path / "data", labels="fast", max_games=2).games == 2
    with pytest.raises(OneplyError, match="other settings"):
        oneply.generate(url.replace("token=", "month=2&token="), tmp_path / "data", labels="fast", max_games=2)
    assert run(["generate", url.replace("g.pgn", "absent.pgn"), "--out", str(tmp_path / "none")]) == 2

    settings = {"recipe.batch_size": 16, "recipe.warmup_steps": 2}
    options = {"minutes": 0.001, "init_from": model_file, "labels": "fast", "settings": settings, "workers": 1}
    model = oneply.load_model(oneply.distil_model(url, tmp_path / "out", labelled=dataset, **options).model)
    written = [(tmp_path / "data/manifest.json").read_text(), json.dumps(model.provenance), capsys.readouterr().err]
    assert [("g.pgn" in each or "absent.pgn" in each, "SECRET" in each) for each in written] == [(True, False)] * 3

    labelled = sum(model.provenance["distil"]["rounds"][0]["positions"].values())
    card = model_card(model, "model", "model.oneply", [])
    assert f"| Data | {labelled + oneply.open_data(dataset).count('train'):,} positions |" in card
    assert "| Label preset | fast |" in card


def test_a_manifest_names_no_folder_and_still_knows_its_inputs(model_file, tmp_path):
    inputs = [tmp_path / name / "games.pgn" for name in ("first", "second")]
    for count, path in enumerate(inputs, 1):
        path.parent.mkdir()
        write_random_games(path, count, 2)
    for _ in range(2):
        oneply.generate(inputs, tmp_path / "data", teacher=model_file, exclude=inputs[0], workers=1)
    assert "/" not in (tmp_path / "data/manifest.json").read_text()
    inputs[1].write_text(inputs[1].read_text().replace("1-0", "0-1"))
    with pytest.raises(OneplyError, match="has changed"):
        oneply.generate(inputs, tmp_path / "data", teacher=model_file, exclude=inputs[0])


@pytest.mark.parametrize("keep_name", [False, True])
def test_a_persons_name_is_left_out_unless_asked(keep_name, rated_file, tmp_path):
    model = oneply.load_model(rated_file)
    model.provenance = {"person": "ann_1990", "rating": 1500}
    oneply.export_model(model, tmp_path / "me.oneply", keep_name=keep_name)
    assert (b"ann_1990" in (tmp_path / "me.oneply").read_bytes()) == keep_name


@pytest.mark.parametrize("status", [429, 503])
def test_a_hub_that_fails_is_not_taken_for_an_empty_one(status, hub, model_file, monkeypatch):
    hub.add(name := f"models/me/busy-{status}", published := {"model.oneply": b"mine", "README.md": b"mine"})
    monkeypatch.setattr(hub, "failures", [status] * 2)
    with pytest.raises(OneplyError, match=r"Cannot reach|overwrites nothing"):
        oneply.export_model(model_file, f"hf://me/busy-{status}")
    assert hub.repositories[name].files == published


def test_a_card_names_a_custom_loss_and_holds_no_escape():
    model = random_model()
    model.provenance = {"own_loss": "mine\x1b[2J"}
    card = model_card(model, "model", "model.oneply", [("a\x1b[1m", "b")])
    assert ("| Custom loss | mine" in card, "\x1b" in card) == (True, False)


def test_an_export_can_be_repeated_after_the_disk_filled_under_its_card(model_file, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    for step in ("writing", "save_model"):
        with monkeypatch.context() as patch, pytest.raises(OSError, match="space"):
            patch.setattr(publishing, step, full)
            oneply.export_model(model_file, tmp_path / "model.oneply", card=tmp_path / "card.md")
    assert oneply.export_model(model_file, tmp_path / "model.oneply", card=tmp_path / "card.md").card
