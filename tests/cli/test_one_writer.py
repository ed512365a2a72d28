import signal
import subprocess

import pytest

from oneply.cli.main import run
from tests.support import start, wait_until, write_rated_games


@pytest.mark.parametrize("name", ["selfplay", "personalise", "demo"])
def test_a_second_start_on_one_folder_is_refused(name, rated_file, tmp_path, capsys):
    folder, games = tmp_path / "out.work", write_rated_games(tmp_path / "games.pgn", 20, lambda moves: moves[0])
    command = {
        "selfplay": ["selfplay", "--out", folder],
        "personalise": ["human", "personalise", games, "--to", tmp_path / "out", "--base", rated_file],
        "demo": ["demo", "--out", folder],
    }[name]
    with start(*command, stderr=subprocess.DEVNULL) as first:
        try:
            wait_until((folder / "settings.json").exists, first)
            first.send_signal(signal.SIGSTOP)  # So that it cannot finish, or take the second one's core.
            assert run(list(map(str, command))) == 2
        finally:
            first.kill()
    assert f"Another command is writing to {folder}" in capsys.readouterr().err
