"""What a release stored must open in every later one."""

import json
import shutil
from pathlib import Path

import chess
import chess.pgn
import numpy as np
import pytest
import safetensors
import safetensors.numpy

import oneply
from oneply import OneplyError
from oneply.datasets.excluded_files import read_exclusions
from oneply.model.kept_out import never_seen_by
from oneply.train.law_of_runs import load_law
from tests.formats.make_samples import SELF_PLAY, STEPS, STOPPED_AT
from tests.support import labels_of
from tests.train.support import train


@pytest.fixture(params=sorted(Path(__file__).parent.glob("version-*")), ids=lambda folder: folder.name)
def samples(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "samples")


def played(pgn):
    with pgn.open() as file:
        games = list(iter(lambda: chess.pgn.read_game(file), None))
    return [node for game in games for node in game.mainline()]


def stored(dataset):
    oneply.verify_data(dataset)
    return [(chess.Board(fen), scores) for fen, scores in labels_of(dataset).items()]


def test_a_dataset_holds_every_move_of_its_games_positions(samples):
    positions = stored(samples / "dataset")
    reached = {node.board().epd() for node in played(samples / "games.pgn")} | {chess.Board().epd()}
    assert sorted(board.epd() for board, _ in positions) == sorted(reached)
    assert all(scores.keys() == {move.uci() for move in board.legal_moves} for board, scores in positions)
    start = next(scores for board, scores in positions if board == chess.Board())
    assert start["e2e4"] > 0 > start["g2g4"]


def test_a_dataset_of_moves_holds_those_played(samples):
    kept = [(board.epd(), max(scores, key=scores.get)) for board, scores in stored(samples / "moves")]
    moves = [(node.parent.board().epd(), node.move.uci()) for node in played(samples / "rated.pgn")]
    assert (dict(kept).keys(), oneply.open_data(samples / "moves").count()) == (dict(moves).keys(), len(moves))
    assert set(kept) <= set(moves)


def test_a_run_opens_and_goes_on_to_the_weights_of_the_model_file(samples):
    assert oneply.load_model(samples / "run").provenance["step"] == STOPPED_AT
    assert train(samples / "dataset", samples / "run", STEPS).finished
    continued, exported = (oneply.load_model(samples / name).weights for name in ("run", "model.oneply"))
    for name, weight in exported.items():
        np.testing.assert_allclose(continued[name], weight, atol=2e-3, err_msg=name)


def test_self_play_and_a_tournament_take_up_their_files(samples):
    options = SELF_PLAY | {"starts": samples / "starts.fen", "init_from": samples / "model.oneply"}
    assert sum(oneply.self_play(samples / "self-play", **options).generations[1].against_first) == 2
    assert oneply.verify_data(samples / "self-play/generation-1/games").manifest.games == 2
    before = (samples / "match.pgn").read_text()
    assert oneply.play_tournament(["random", "random:seed=1"], samples / "match.pgn", games=2).ratings[0].games == 2
    assert (samples / "match.pgn").read_text().startswith(before)


@pytest.mark.parametrize(
    ("file", "open_it"), [("dataset/manifest.json", oneply.open_data), ("run/run.json", oneply.load_model)]
)
def test_a_newer_folder_is_refused(samples, file, open_it):
    (samples / file).write_text(json.dumps(json.loads((samples / file).read_text()) | {"format_version": 99}))
    with pytest.raises(OneplyError, match=r"version 99.*Upgrade oneply"):
        open_it((samples / file).parent)


@pytest.mark.parametrize(
    ("old", "new"), [('"format_version":', '"format_version":9'), ('"config":{', '"config":{"new_field":true,')]
)
def test_a_newer_model_file_is_refused(samples, old, new):
    with safetensors.safe_open(path := samples / "model.oneply", "numpy") as file:
        header = file.metadata()["oneply"].replace(old, new)
    safetensors.numpy.save_file(safetensors.numpy.load_file(path), samples / "newer.oneply", {"oneply": header})
    with pytest.raises(OneplyError, match="Upgrade oneply"):
        oneply.load_model(samples / "newer.oneply")


def test_a_half_precision_model_file_holds_the_rounded_weights():
    folder = Path(__file__).parent
    half, whole = (oneply.load_model(folder / name) for name in ("model-version-2.oneply", "version-1/model.oneply"))
    assert all(np.array_equal(half.weights[name], np.float16(weight)) for name, weight in whole.weights.items())


def test_a_model_file_holds_the_positions_that_it_guards(tmp_path):
    folder = Path(__file__).parent
    model = oneply.load_model(folder / "model-version-3.oneply")
    assert model.sha256 == oneply.load_model(folder / "version-1/model.oneply").sha256
    assert never_seen_by(model).fingerprint == read_exclusions(folder / "version-1/starts.fen").fingerprint

    content, (hashes,) = (folder / "model-version-3.oneply").read_bytes(), model.excluded_sets.values()
    (tmp_path / "damaged.oneply").write_bytes(content.replace(hashes.tobytes(), bytes(8)))
    with pytest.raises(OneplyError, match="excluded positions do not match"):
        oneply.load_model(tmp_path / "damaged.oneply")


def test_a_law_predicts_the_runs_that_it_was_fitted_to():
    law = load_law(Path(__file__).parent / "law-version-1.json")
    assert len(law.points) == 13
    for point in law.points:
        regret, _, _ = law.predict(point.parameters, point.positions)
        assert regret == pytest.approx(point.regret, rel=0.05)
