import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path

import chess
import numpy as np
import pytest

from oneply import OneplyError, UnfinishedError, load_model, open_data
from oneply.data_gen.sources import find_sources
from oneply.speedrun.labelling import Labelling
from oneply.speedrun.phases import Speedrun, _python
from tests.support import MATE_IN_ONE, labels_of
from tests.train.support import SETTINGS, logged

SCRIPT = Path(__file__).parents[2] / "scripts/speedrun"


@pytest.mark.slow
def test_labelling_stops_at_its_deadline_and_continues_to_every_position(games, dataset, tmp_path):
    labelling = Labelling(find_sources(games), tmp_path, np.empty(0, np.uint64), workers=2)
    begun = labelling.run(600, deadline=0)["train_positions"]
    first_shards = open_data(tmp_path).manifest.shards
    assert 0 < begun < 100 < labelling.run(600, time.time() + 600)["train_positions"]
    assert set(first_shards) < set(open_data(tmp_path).manifest.shards)
    # `generate` also has each game's final position, and keeps one set of clocks for a position.
    wanted = {fen.rsplit(" ", 2)[0] for fen in labels_of(dataset, "train") if not fen.endswith(" 13")}
    assert wanted <= {fen.rsplit(" ", 2)[0] for fen in labels_of(tmp_path)}


def test_a_command_that_outlasts_its_phase_is_interrupted():
    with pytest.raises(UnfinishedError):
        _python("-c", "import time; time.sleep(600)", deadline=0)


def test_a_phase_needs_the_ones_before_it_and_their_test_positions(games, tmp_path):
    for fen, refusal in ((MATE_IN_ONE, "label phase has not finished"), (chess.STARTING_FEN, "test_positions was")):
        (tmp_path / "test.fen").write_text(fen)
        with pytest.raises(OneplyError, match=refusal):
            Speedrun(tmp_path / "out", [games], str(tmp_path / "test.fen")).run(1, ["train"])


@pytest.mark.slow
def test_the_phases_run_one_by_one_and_leave_a_model_and_a_report(games, tmp_path):
    (tmp_path / "test.csv").write_text("FEN,Moves\n7k/5ppp/8/8/8/8/8/R3K3 b - - 0 1,h8g8 a1a8\n")
    command = [sys.executable, SCRIPT, games, "--out", tmp_path / "out", "--test-puzzles", tmp_path / "test.csv"]
    command += ["--preset=tiny", "--games=2", *(f"--set={name}={value}" for name, value in SETTINGS.items())]
    subprocess.run([*command, "--phase=label", "--minutes=0.3"], check=True)
    # A length is kept once it is chosen, so this run is short however much time the phase gets.
    report = json.loads((tmp_path / "out/report.json").read_text())
    (tmp_path / "out/report.json").write_text(json.dumps(report | {"train": {"minutes": 0.1}}))
    finished = json.loads(subprocess.check_output([*command, "--minutes=20"]))
    assert finished["label"] == report["label"]
    assert 0 < finished["train"]["utilisation"] < 1
    assert finished["evaluate"]["puzzles"]["total"] == 1
    assert finished["evaluate"]["match"]["ratings"][0]["games"] == 2
    assert (
        finished["evaluate"]["puzzles"]["player"]["weights_sha256"] == load_model(tmp_path / "out/model.oneply").sha256
    )
    assert finished["evaluate"]["match"]["match"]["players"][1] == "default"
    for flag, named in (("--games=4", "games was 2, now 4"), ("--set=recipe.seed=1", "seed was None, now 1")):
        again = subprocess.run([*command, flag, "--minutes=1"], capture_output=True, text=True)
        assert (again.returncode, again.stdout, named in again.stderr) == (2, "", True)
    assert json.loads(subprocess.check_output([*command, "--minutes=1"])) == finished


@pytest.mark.parametrize("lookahead", [False, True])
def test_the_test_puzzles_are_excluded_from_all_that_is_trained_on(games, dataset, tmp_path, monkeypatch, lookahead):
    def stop(*arguments, deadline):
        assert f"--exclude={games}" in arguments
        raise UnfinishedError

    monkeypatch.setattr("oneply.speedrun.phases._python", stop)
    monkeypatch.setattr(Labelling, "run", lambda *_: {})
    monkeypatch.setattr(Labelling, "going_on", lambda *_: contextlib.nullcontext())
    work = Speedrun(tmp_path, [games], str(games), preset="tiny", labelled=[str(dataset)], lookahead=lookahead)
    with pytest.raises(UnfinishedError):
        work.run(1, ["label", "train"])

    (tmp_path / "report.json").write_bytes((tmp_path / "report.json").read_bytes()[:20])
    with pytest.raises(OneplyError, match=r"report\.json is cut off"):
        work.run(1, ["train"])


@pytest.mark.slow
def test_with_a_lookahead_labelling_goes_on_while_the_network_trains(games, dataset, tmp_path):
    (tmp_path / "test.fen").write_text(MATE_IN_ONE)
    settings = SETTINGS | {"recipe.batch_size": 24, "recipe.steps": 60}
    command = [sys.executable, SCRIPT, games, "--out", tmp_path / "out", "--test-puzzles", tmp_path / "test.fen"]
    command += ["--lookahead", "--labelled", dataset, "--preset=tiny", *(f"--set={n}={v}" for n, v in settings.items())]
    subprocess.run([*command, "--phase=label", "--minutes=0.05"], check=True)
    report = json.loads(subprocess.check_output([*command, "--phase=train", "--minutes=20"]))
    assert report["train"]["labelled_positions"] > report["label"]["train_positions"] > 0
    assert report["train"]["result"]["step"] == 60
    losses = logged(tmp_path / "out/run", "loss")
    assert losses[-1] < losses[0]
    assert load_model(tmp_path / "out/model.oneply").config.width == SETTINGS["model.width"]
