import os
import subprocess
import sys
from pathlib import Path

import pytest

import oneply

EXAMPLE = Path(__file__).parents[1] / "examples/experiment.sh"


@pytest.mark.slow
def test_the_example_goes_from_games_to_a_move_by_a_published_model(hub, games, tmp_path):
    toy = {"WIDTHS": "8,16", "SEEDS": "0", "STEPS": "4", "LADDER": "--games 2"}
    toy["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["sh", EXAMPLE, games, "hf://me/example"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | toy, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Compute frontier" in done.stdout and "Nf3" in done.stdout
    assert (tmp_path / "sweep.png").read_bytes().startswith(b"\x89PNG")
    files = hub.repositories["models/me/example"].files
    assert oneply.load_model(tmp_path / "runs/width=16,seed=0").sha256 in (card := files["README.md"].decode())
    assert "from 8 games against Stockfish" in card and "| Teacher | Stockfish" in card
    assert all(str(games.parent.parent).encode() not in content for content in files.values())
