import json
import runpy
import subprocess
import sys
from pathlib import Path

import chess
import pytest

import oneply
from oneply import OneplyError, UnfinishedError, load_model
from tests.support import MATE_IN_ONE
from tests.train.support import SETTINGS

SCRIPT = Path(__file__).parents[2] / "scripts/speedrun"


@pytest.fixture
def speedrun(games, tmp_path):
    script = runpy.run_path(str(SCRIPT))
    return lambda **flags: script["speedrun"](
        str(games), flags=script["Flags"](out=tmp_path / "out", minutes=600, **flags)
    )


def test_a_phase_needs_the_ones_before_it_their_test_positions_and_a_whole_report(speedrun, tmp_path):
    for fen, refusal in ((chess.STARTING_FEN, "label phase has not finished"), (MATE_IN_ONE, "test_positions was")):
        (tests := tmp_path / "test.fen").write_text(fen)
        with pytest.raises(OneplyError, match=refusal):
            speedrun(test_puzzles=str(tests), phase="train")
    tests.write_text(chess.STARTING_FEN)
    (tmp_path / "out/report.json").write_text('{"label": {"sec')
    with pytest.raises(OneplyError, match=r"report\.json is cut off"):
        speedrun(test_puzzles=str(tests))


def test_distil_is_told_to_exclude_the_test_puzzles(speedrun, games, dataset, monkeypatch):
    def stop(*_, exclude, labelled, **__):
        assert (exclude, labelled) == ([str(games)], (str(dataset),))
        raise UnfinishedError

    monkeypatch.setattr(oneply, "distil_model", stop)
    with pytest.raises(UnfinishedError):
        speedrun(test_puzzles=str(games), labelled=(str(dataset),))


def test_it_imports_no_package_that_is_left_out_of_its_parts():
    left_out = [name.replace("-", "_") for name in runpy.run_path(str(SCRIPT.with_name("pack-speedrun")))["UNUSED"]]
    program = f"""
import runpy, sys
sys.modules.update(dict.fromkeys({left_out}))
runpy.run_path({str(SCRIPT)!r})
from oneply import distil_model, measure_player, play_tournament, solve_puzzles
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.slow
def test_the_phases_run_one_by_one_and_leave_a_model_and_a_report(games, tmp_path):
    (tmp_path / "test.csv").write_text("FEN,Moves\n7k/5ppp/8/8/8/8/8/R3K3 b - - 0 1,h8g8 a1a8\n")
    command = [sys.executable, SCRIPT, games, "--out", tmp_path / "out", "--test-puzzles", tmp_path / "test.csv"]
    command += ["--games=2", *(f"--set={name}={value}" for name, value in SETTINGS.items())]
    assert subprocess.run([*command, "--minutes=0.2"]).returncode == 130
    subprocess.run([*command, "--phase=label", "--minutes=1"], check=True)
    # A length is kept once it is chosen, so this run is short however much time the phase gets.
    report = json.loads((tmp_path / "out/report.json").read_text())
    (tmp_path / "out/report.json").write_text(json.dumps(report | {"train": {"minutes": 0.1}}))
    finished = json.loads(subprocess.check_output([*command, "--minutes=20"]))
    assert finished["label"] == report["label"]
    labels = oneply.open_data(tmp_path / "out/distil/labels/round-1")
    assert finished["train"]["rounds"][0]["positions"] == labels.manifest.origins
    assert report["label"]["train_positions"] == labels.count("train")
    assert (finished["train"]["preset"], finished["train"]["result"]["finished"]) == ("tiny", True)
    assert 0 < finished["train"]["utilisation"] < 1
    evaluated = finished["evaluate"]
    assert evaluated["puzzles"]["total"] == 1
    assert evaluated["metrics"]["positions"] > 0
    assert evaluated["match"]["ratings"][0]["games"] == 2
    assert evaluated["puzzles"]["player"]["weights_sha256"] == load_model(tmp_path / "out/model.oneply").sha256
    assert evaluated["match"]["match"]["players"][1] == "default"
    more_games = ["--games=4" if each == "--games=2" else each for each in command]
    for changed, named in ((more_games, "games was 2, now 4"), ([*command, "--set=recipe.seed=1"], "None, now 1")):
        again = subprocess.run([*changed, "--minutes=1"], capture_output=True, text=True)
        assert (again.returncode, again.stdout, named in again.stderr) == (2, "", True)
    assert json.loads(subprocess.check_output([*command, "--minutes=1"])) == finished
