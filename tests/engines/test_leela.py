import sys
from pathlib import Path

import chess
import pytest

import oneply

LEELA = f"uci:cmd={sys.executable} {Path(__file__).with_name('leela.py')}"
ONE_REPLY_TO_RA8 = chess.Board("6k1/5pp1/7p/8/8/8/8/R3K3 w - - 0 1")


@pytest.mark.parametrize(("options", "nodes"), [("", {50}), (",nodes=90", {90}), (",option.MoveOverheadMs=20", {30})])
def test_every_move_gets_the_whole_search_even_if_its_reply_is_forced(options, nodes):
    with oneply.load_player(LEELA + options) as player:
        assert {-score for score in player.every_score(ONE_REPLY_TO_RA8)} == nodes


def test_its_error_is_passed_on_at_once():
    with (
        oneply.load_player(f"{LEELA},option.WeightsFile=gone.pb") as player,
        pytest.raises(oneply.OneplyError, match="Lc0 reports an error: Cannot read weights from gone"),
    ):
        player.play([chess.Board()])
