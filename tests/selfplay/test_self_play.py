import json
import subprocess

import chess
import numpy as np
import pytest

from oneply import OneplyError, load_model, open_data, self_play
from oneply.board.tokens import ACTIONS, decode_fen
from oneply.board.values import mate_score
from oneply.engines.engine import Engine
from oneply.play.network_player import NetworkOptions
from oneply.play.search_player import SearchPlayer
from oneply.selfplay.games import play_itself
from tests.support import random_model, start, wait_until

STARTS = "k7/8/2K5/8/8/8/8/7Q w - - 80 1\n7k/8/8/5K2/8/8/8/1Q6 w - - 80 1\n"


def test_the_move_played_is_scored_by_the_result():
    player = SearchPlayer("", random_model(), NetworkOptions(search=2000))
    forced, drawn = chess.Board("k7/8/1K6/8/8/8/8/7R b - - 0 1"), chess.Board("k7/1R6/8/1K6/8/8/8/8 b - - 0 1")
    positions = play_itself(player, [forced, drawn], np.random.default_rng(0), (ended := []).append)
    visited = positions.visits > 0
    assert (ended, [ACTIONS[action] for action in positions.actions[visited]]) == ([1, 1], ["a8b8", "h1h8", "a8b7"])
    assert positions.scores[visited].tolist() == [mate_score(-1), mate_score(1), 0]
    assert decode_fen(positions.boards[0]) == forced.fen()


@pytest.mark.slow
def test_generations_follow_each_other_with_no_engine_and_can_be_added_to(model_file, tmp_path, monkeypatch):
    monkeypatch.delattr(Engine, "ask")
    (tmp_path / "starts.fen").write_text(STARTS)
    options = {"games": 4, "search": 4, "match_games": 4, "starts": tmp_path / "starts.fen", "init_from": model_file}
    self_play(tmp_path / "out", generations=1, **options)
    first = (tmp_path / "out/generation-1/model.oneply").stat().st_mtime_ns
    result = self_play(tmp_path / "out", generations=2, **options)
    assert (tmp_path / "out/generation-1/model.oneply").stat().st_mtime_ns == first
    assert len({load_model(each.model).sha256 for each in result.generations}) == 3
    assert (result.generations[0].elo, sum(result.generations[2].against_first)) == (0, 4)
    assert len(load_model(result.generations[2].model).provenance["data"]) == 2
    assert open_data(tmp_path / "out/generation-2/games").manifest.games == 4
    assert (tmp_path / "out/elo.png").stat().st_size > 1000
    with pytest.raises(OneplyError, match="search was 4, now 8"):
        self_play(tmp_path / "out", **options | {"search": 8})


def test_a_model_without_values_is_refused_at_once(rated_file, tmp_path):
    with pytest.raises(OneplyError, match="needs the shared form"):
        self_play(tmp_path / "out", init_from=rated_file)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_killed_loop_ends_as_an_undisturbed_one(tmp_path):
    (tmp_path / "starts.fen").write_text(STARTS)

    def launch(out):
        flags = ["--generations=2", "--games=96", "--search=4", "--match-games=4", "--json"]
        return start(
            "selfplay", "--out", tmp_path / out, "--starts", tmp_path / "starts.fen", *flags, stdout=subprocess.PIPE
        )

    for moment in ("generation-1/games/games-0.shard", "generation-2/run/run.json"):
        with launch("killed") as process:
            wait_until((tmp_path / "killed" / moment).exists, process)
            process.kill()
    killed, whole = (json.loads(launch(out).communicate()[0])["generations"][-1] for out in ("killed", "whole"))
    assert (load_model(killed["model"]).sha256, killed["elo"]) == (load_model(whole["model"]).sha256, whole["elo"])
