from collections import Counter

import chess
import numpy as np
import pytest

from oneply import OneplyError, export_data, generate, prepare_human_moves, verify_data
from oneply.board.pgn import RawGame
from oneply.board.tokens import ACTIONS, decode_fen
from oneply.data_gen import deduplicate
from oneply.datasets.positions import Positions
from oneply.engines.stockfish import find_stockfish
from oneply.human.played_moves import read_human_game
from tests.support import labels_of, write_rated_games

TAGS = {"whiteelo": "1500", "blackelo": "1720", "timecontrol": "60+1"}


def test_each_move_has_the_time_that_its_player_had_and_the_two_moves_before():
    text = "1. e4 {[%clk 0:01:00]} e5 {[%clk 0:00:59.5]} 2. Nf3 {[%clk 0:00:41]} Nc6 {[%clk 0:00:20]}"
    text += " 3. a3 {[%clk 0:00:02]}"
    positions = read_human_game(RawGame(TAGS, text)).positions
    assert [ACTIONS[action] for action in positions.actions[positions.scores == 1]] == [
        "e2e4",
        "e7e5",
        "g1f3",
        "b8c6",
        "a2a3",
    ]
    assert positions.context[:, 2].tolist() == [60, 59, 60, 59, 41]
    assert positions.context[0].tolist() == [1500, 1720, 60, 100, -1, -1, -1, -1]
    assert positions.context[3].tolist() == [1720, 1500, 59, 100, chess.G1, chess.F3, chess.E7, chess.E5]


def test_a_set_up_game_may_begin_with_black():
    game = read_human_game(RawGame(TAGS | {"fen": "7k/8/8/8/8/8/8/R3K3 b - - 0 9"}, "9... Kg8 10. Ra7"))
    assert (game.positions.context[:, 0].tolist(), game.moves_by(chess.BLACK).tolist()) == ([1720, 1500], [True, False])


def test_every_move_is_kept_with_no_engine_and_split_as_labels_are(tmp_path, monkeypatch):
    games, stockfish = write_rated_games(tmp_path / "games.pgn", 150, lambda moves: moves[0], plies=8), find_stockfish()
    games.write_text(games.read_text() + '[WhiteElo "?"]\n[BlackElo "1500"]\n\n1. e4 e5 1-0\n')
    monkeypatch.setenv("STOCKFISH", str(tmp_path / "none"))
    monkeypatch.setattr(deduplicate, "BUCKET_POSITIONS", 500)
    manifest = prepare_human_moves([games], tmp_path / "moves", workers=1)
    assert (manifest.games, manifest.positions, manifest.skipped) == (150, 1200, {"no rating": 1})
    assert prepare_human_moves([games], tmp_path / "moves") == manifest
    data = verify_data(tmp_path / "moves")
    stored = Positions.concatenate(list(data.blocks()))
    assert Counter(map(decode_fen, stored.boards))[chess.STARTING_FEN] == 150
    assert (np.add.reduceat(stored.scores, stored.offsets[:-1]) == 1).all()

    generate([games], tmp_path / "labels", labels="fast", workers=1, stockfish=stockfish)
    held_out = labels_of(tmp_path / "labels", "test").keys() & labels_of(tmp_path / "moves").keys()
    assert held_out
    assert held_out <= labels_of(tmp_path / "moves", "test").keys() - labels_of(tmp_path / "moves", "train").keys()
    with pytest.raises(OneplyError, match="holds human moves"):
        export_data(tmp_path / "moves", tmp_path / "moves.csv")
