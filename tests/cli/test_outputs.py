"""Outputs overwrite nothing and leave nothing behind, and a file's text never commands the terminal."""

import json
import subprocess
import sys

import pytest

import oneply
from oneply import OneplyError
from oneply.cli.main import run
from oneply.eval import review
from tests.support import MATE_IN_ONE

ESCAPE = "\x1b]0;title\x07\x1b[31m\x9b"
NESTED = '{"a":' * 20_000 + "1" + "}" * 20_000


@pytest.mark.parametrize("command", ["analyse e4 --svg {0} --plot {0}", "puzzles any.csv --plot {0} --outcomes {0}"])
def test_two_outputs_need_two_names(command, tmp_path, capsys):
    assert run([each.format(tmp_path / "same.svg") for each in command.split()]) == 2
    assert "Two outputs are both named" in capsys.readouterr().err


def test_a_file_that_appears_during_a_review_is_kept(tmp_path, monkeypatch):
    (tmp_path / "game.pgn").write_text("1. e4 e5 *")
    to, mark_game = tmp_path / "reviewed.pgn", review.mark_game
    monkeypatch.setattr(review, "mark_game", lambda *given: to.write_text("mine") and mark_game(*given))
    with pytest.raises(OneplyError, match="overwrites nothing"):
        oneply.review_games(tmp_path / "game.pgn", "stockfish:depth=1", to=to)
    assert to.read_text() == "mine"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files without a name")
@pytest.mark.parametrize("name", ["labels.csv", "labels.bag"])
def test_a_killed_export_leaves_nothing(dataset, tmp_path, name):
    script = (
        "import os, sys, oneply.datasets.dataset as dataset\n"
        "dataset.Data.blocks = lambda *_: os.kill(os.getpid(), 9)\n"
        "import oneply; oneply.export_data(*sys.argv[1:])"
    )
    assert subprocess.run([sys.executable, "-c", script, dataset, tmp_path / name]).returncode == -9
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("command", "name", "text"),
    [
        (
            "suite --player random",
            "suite.epd",
            "".join(f'{MATE_IN_ONE[:-4]} bm Ra8#; id "{theme}.{n}";\n' for theme in (ESCAPE, "b") for n in range(8)),
        ),
        ("elo", "games.pgn", f'[White "{ESCAPE}"]\n[Black "B"]\n[Result "1-0"]\n\n1. e4 1-0\n'),
        ("elo --anchor nobody=0", "games.pgn", f'[White "{ESCAPE}"]\n[Black "B"]\n[Result "1-0"]\n\n1. e4 1-0\n'),
        ("elo", f"{ESCAPE}.pgn", '[White "A"]\n[Black "B"]\n[Result "1-0"]\n\n1. e4 1-0\n\n[White "A"]\n\n1. e4 *\n'),
        (
            "puzzles --player random",
            "a.csv",
            f"FEN,Moves,Themes\n7k/5ppp/8/8/8/8/8/R3K3 b - - 0 1,h8g8 a1a8,{ESCAPE}\n",
        ),
    ],
    ids=["suite", "table", "error", "warning", "themes"],
)
def test_escape_sequences_are_spelt_out(command, name, text, tmp_path, capsys, caplog):
    (tmp_path / name).write_text(text)
    run([*command.split(), str(tmp_path / name)])
    shown = "".join([*capsys.readouterr(), *caplog.messages])
    assert r"\x1b" in shown
    assert set(shown).isdisjoint("\x1b\x07\x9b")


def test_deeply_nested_json_is_bad_input_like_any_other(tmp_path):
    (tmp_path / "manifest.json").write_text(NESTED)
    (tmp_path / "model.oneply").write_bytes(len(NESTED).to_bytes(8, "little") + NESTED.encode())
    (tmp_path / "evals.jsonl").write_text(json.dumps({"fen": MATE_IN_ONE, "more": None}).replace("null", NESTED))
    for attempt, cause in (
        (lambda: oneply.open_data(tmp_path), "damaged"),
        (lambda: oneply.load_model(tmp_path / "model.oneply"), "not a model file"),
        (lambda: oneply.generate(tmp_path / "evals.jsonl", tmp_path / "data"), "bad line"),
    ):
        with pytest.raises(OneplyError, match=cause):
            attempt()
