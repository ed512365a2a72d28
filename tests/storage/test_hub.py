import json
import pickle
import shutil

import chess
import pytest

import oneply
from oneply import OneplyError
from oneply.cli.main import run
from oneply.eval.card import model_card, read_figures
from oneply.model.model import Model
from oneply.storage.hub import cached
from tests.support import random_model

RECORD = {
    "step": 1200,
    "recipe": {"batch_size": 64},
    "data": [{"engine": "fish <b>|9", "examples": 5000, "fingerprint": "ab"}],
    "excluded": [{"name": "test.csv", "positions": 2000, "fingerprint": "cd"}],
}


@pytest.fixture(autouse=True)
def _as_in_a_new_process():
    cached.cache_clear()


def trained():
    model = random_model()
    return Model(model.config, model.weights, RECORD)


def test_a_published_model_is_private_has_a_card_and_plays_by_that_card(hub, tmp_path, capsys, monkeypatch):
    oneply.save_model(trained(), file := tmp_path / "mine.oneply")
    rated = {"rating": {"elo": 1612.4, "margin": 49.6}, "levels": {"1600": [90, 20, 80]}}
    players = [{"name": str(file), "weights_sha256": trained().sha256}, {"engine": "Stockfish 16"}]
    (ladder := tmp_path / "ladder.json").write_text(json.dumps(rated | {"tournament": {"players": players}}))
    figures = ["--figure", str(ladder), "--figure", "Blitz [x](y) = 2100"]
    run(["export", str(file), "--to", "hf://me/first", *figures, "--license", "MIT", "--json"])
    exported, repository = json.loads(capsys.readouterr().out), hub.repositories["models/me/first"]
    card = repository.files["README.md"].decode()
    assert repository.private and len(repository.commits) == 2
    assert all(str(tmp_path).encode() not in content for content in repository.files.values())
    assert card.startswith('---\nlibrary_name: "oneply"\ntags: ["chess"]\nlicense: "mit"\n---')
    for row in (
        "Data | 5,000 positions",
        r"Teacher | fish \<b\>\|9",
        "Training | 1,200 steps of 64 examples",
        "Kept out of training | test.csv (2,000 positions)",
        "Licence | mit",
        "from 190 games against Stockfish 16 | 1612 ± 50",
        r"Blitz \[x\](y) | 2100",
    ):
        assert f" {row} |" in card
    usage = card.split("```")[1].removeprefix("python\n")
    exec(usage, names := {})
    assert len(usage.splitlines()) == 5
    assert [names["move"]] == oneply.load_player(file).play([chess.Board()])
    assert oneply.load_model(exported["pinned"]).sha256 == exported["weights_sha256"]

    with pytest.raises(OneplyError, match="overwrites nothing"):
        oneply.export_model(file, "hf://me/first")
    assert oneply.export_model(file, "hf://me/first/half.oneply", half=True).card is None
    assert repository.files["README.md"].decode() == card
    oneply.export_model(file, "hf://me/open", public=True)
    assert not hub.repositories["models/me/open"].private

    monkeypatch.setenv("HF_TOKEN", "")
    with pytest.raises(OneplyError, match="missing, private or gated"):
        oneply.load_model("hf://me/first/half.oneply")
    with pytest.raises(OneplyError, match="hf auth login"):
        oneply.export_model(file, "hf://me/second")


def test_a_card_tells_of_all_rounds_and_of_unusual_options_and_keeps_anothers_licence(tmp_path):
    rounds = [{"engine": "Stockfish 16", "positions": {"games": 10, "puzzles": 5}, "samples": 30}] * 2
    record = RECORD | {"started_from": "last round", "distil": {"rounds": rounds, "started_from": None}}
    model = Model(trained().config, trained().weights, record | {"credit": "Theirs", "license": "cc-by-4.0"})
    player = {"weights_sha256": model.sha256, "rules": "full", "search": 1, "dtype": "float32"}
    report = {"player": player, "by_rating": {}, "total": 10, "accuracy": 0.5, "interval": [0.2, 0.8]}
    (tmp_path / "puzzles.json").write_text(json.dumps(report))
    card = model_card(model, "", "", read_figures([str(tmp_path / "puzzles.json")], model.sha256))
    assert all(text in card for text in ("| 30 positions |", "on 60 examples", "10 puzzles from an unnamed file"))
    assert "(not recorded as kept out of training), with rules=full |" in card
    assert "last round" not in card
    with pytest.raises(OneplyError, match="someone else's"):
        oneply.export_model(model, tmp_path / "theirs.oneply", license="mit")


def test_a_download_is_cached_and_a_revision_pins_it(hub, model_file, tmp_path):
    first = hub.add("models/them/net", {"model.oneply": model_file.read_bytes()})
    old, hub.downloads = oneply.load_model("hf://them/net").sha256, []
    cached.cache_clear()
    assert (oneply.load_model("hf://them/net").sha256, hub.downloads) == (old, [])

    oneply.save_model(oneply.load_model(model_file), tmp_path / "half.oneply", half=True)
    hub.add("models/them/net", {"model.oneply": (tmp_path / "half.oneply").read_bytes()})
    cached.cache_clear()
    assert oneply.load_model("hf://them/net").sha256 != old
    requests = hub.requests
    assert oneply.load_player(f"hf://them/net@{first}:temperature=0.1").describe()["weights_sha256"] == old
    assert hub.requests == requests


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (self.path, "w")


def test_a_strangers_code_never_runs_and_mistakes_are_named(hub, model_file, tmp_path):
    mark = tmp_path / "ran"
    files = {"model.oneply": pickle.dumps(Payload(str(mark))), "9M.zip": b"PK"}
    hub.add("models/them/odd", files | {"__init__.py": f"open({str(mark)!r}, 'w')".encode()})
    for source, cause in (
        ("hf://them/odd", "not a model file"),
        ("hf://them/odd/9M.zip", "not a model file"),
        ("hf://them/odd@nowhere", "no such revision"),
        ("hf://them/none", "missing, private or gated"),
        ("hf://odd", "names no repository"),
    ):
        with pytest.raises(OneplyError, match=cause):
            oneply.load_player(source)
    with pytest.raises(FileNotFoundError, match="other"):
        oneply.load_player("hf://them/odd/other.oneply")
    assert not mark.exists()

    (other := tmp_path / "other.json").write_text(json.dumps({"player": {"weights_sha256": "0"}}))
    for options, cause in (
        ({"figures": [str(other)]}, "other weights"),
        ({"figures": [str(shutil.copy(__file__, tmp_path / "code.json"))]}, "prints with --json"),
        ({"license": "mit\nprivate: no"}, "identifier"),
        ({"license": "free", "public": True}, "must be one of"),
    ):
        with pytest.raises(OneplyError, match=cause):
            oneply.export_model(model_file, "hf://me/refused", **options)
    assert hub.repositories["models/me/refused"].private
    with pytest.raises(OneplyError, match="token's rights"):
        oneply.export_model(model_file, "hf://them/odd/mine.oneply")


def test_datasets_and_parquet_files_are_read_as_from_a_disk(hub, dataset, tmp_path):
    hub.add("datasets/them/labels", {f"fast/{path.name}": path.read_bytes() for path in dataset.iterdir()})
    remote, hub.downloads = oneply.open_data("hf://datasets/them/labels/fast"), []
    for _ in range(2):
        assert [each.scores.tolist() for each in remote.blocks()] == [
            each.scores.tolist() for each in oneply.open_data(dataset).blocks()
        ]
    assert sorted(hub.downloads) == sorted(f"fast/{each.name}" for each in remote.manifest.shards)

    oneply.export_data(dataset, "hf://datasets/me/rows/data/all.parquet")
    assert hub.repositories["datasets/me/rows"].private
    figures = [oneply.measure_player("random", each) for each in ("hf://datasets/me/rows/data/all.parquet", dataset)]
    assert sorted(each.fen for each in figures[0].outcomes) == sorted(each.fen for each in figures[1].outcomes)
    oneply.generate(["hf://datasets/me/rows/data/*.parquet"], tmp_path / "again", workers=1)
    assert len(oneply.open_data(tmp_path / "again")) == len(remote)
    with pytest.raises(OneplyError, match="each write is a commit"):
        oneply.generate(["hf://datasets/me/rows/data"], "hf://datasets/me/out")
