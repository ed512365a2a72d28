"""Names as ChessBase and older chess programs save them."""

import json
import subprocess

from oneply import generate
from oneply.cli.main import run
from tests.support import ONEPLY

GAMES = "".join(f'[White "{name}"]\n[Black "Guest"]\n\n1. e4 {{très}} e5 1-0\n\n' for name in ("Jörg", "Šürg")).encode(
    "windows-1252"
)


def test_they_stay_apart_and_are_written_as_utf_8(model_file, tmp_path, capsys):
    (games := tmp_path / "games.pgn").write_bytes(GAMES)
    table = subprocess.check_output([*ONEPLY, "elo", games])
    assert "Jörg".encode() in table
    assert "Šürg".encode() in table
    assert run(["elo", str(games), "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["ratings"]) == 3
    assert (
        run(["analyse", str(games), "--annotate", str(tmp_path / "out.pgn"), "--player", str(model_file), "--json"])
        == 0
    )
    assert '[White "Jörg"]'.encode() in (tmp_path / "out.pgn").read_bytes()
    assert generate(games, tmp_path / "data", labels="fast").games == 2


def test_a_count_of_thirty_digits_is_refused(capsys):
    assert run(["analyse", "--player", f"stockfish:nodes={'9' * 30}"]) == 2
    assert "nodes" in capsys.readouterr().err
