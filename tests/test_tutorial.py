"""Runs the tutorial's commands, in its order, at toy size."""

import re
import shlex
from pathlib import Path

import pytest

from oneply import open_data
from oneply.cli.main import run
from oneply.storage.files import zstd
from tests.eval.test_puzzles import HEADER, ROWS

TUTORIAL = Path(__file__).parents[1] / "docs/tutorial.md"
TOY_SIZES = {
    "--preset tiny": "--preset tiny --steps 4",
    "--batch-size 32 --steps 10": "--batch-size 2 --steps 1",
    "--games 100": "--games 2",
    "--pgn ladder.pgn": "--pgn ladder.pgn --games 2",
}


def commands_with_output():
    """Those after a prompt. The others need a cluster or a GPU."""
    text = TUTORIAL.read_text().replace("\\\n", "")
    return re.findall(r"^\$ oneply (.*)", text, re.MULTILINE)


@pytest.mark.slow
def test_the_tutorials_commands_run(games, server, dask_cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (server.folder / "standard").mkdir()
    (server.folder / "standard/lichess_db_standard_rated_2013-01.pgn.zst").write_bytes(
        zstd.compress(games.read_bytes())
    )
    Path("puzzles.csv").write_text(HEADER + ROWS)

    script = "\n".join(commands_with_output())
    for printed, toy in (TOY_SIZES | {"tcp://127.0.0.1:8786": dask_cluster[0]}).items():
        assert printed in script
        script = script.replace(printed, toy)
    for command in script.splitlines():
        assert run(shlex.split(command)) == 0, command

    assert open_data("data/cluster").manifest.shards == open_data("data/games").manifest.shards
    assert Path("match.pgn").read_text().count("[Result ") == 2
    assert Path("tiny.oneply").exists()
