"""Puzzles, Lichess's evaluations and Syzygy tables as inputs of `generate`."""

import json
import random

import chess
import chess.syzygy
import numpy as np
import pytest

from oneply import OneplyError, generate
from oneply.bench.convert import won_positions
from oneply.board.syzygy import Tablebase
from oneply.board.values import mate_score
from tests.support import MATE_IN_ONE, labels_of

CASTLES = "r3k2r/pppq1ppp/8/8/8/8/PPPQ1PPP/R3K2R b KQkq -"


def line(fen, *searches):
    return json.dumps({"fen": fen, "evals": [{"depth": depth, "knodes": 1, "pvs": pvs} for depth, pvs in searches]})


def test_evaluations_are_turned_to_the_mover_and_cap_the_other_moves(tmp_path):
    shallow = [{"cp": -900, "line": "a7a6"}, {"cp": 10, "line": "e8h8"}]
    lines = [
        line(CASTLES, (20, shallow), (40, [{"mate": -9, "line": "e8h8 d2d7"}, {"cp": 35, "line": "e8a8"}])),
        line(CASTLES, (20, [{"cp": 1, "line": "e2e4"}])),
        line(CASTLES, (20, [{"line": "a7a6"}])),
        line("8/8/8/8/8/8/8/8 w - -", (20, shallow)),
        line(CASTLES)[:-3],
        MATE_IN_ONE,
    ]
    (tmp_path / "evals.jsonl").write_text("\n".join(lines))
    manifest = generate(tmp_path / "evals.jsonl", tmp_path / "data")
    assert manifest.skipped == {"bad line": 3, "illegal move": 1, "illegal position": 1}
    (scores,) = labels_of(tmp_path / "data").values()
    assert len(scores) == chess.Board(CASTLES).legal_moves.count()
    assert (scores.pop("e8g8"), scores.pop("e8c8"), scores["a7a6"]) == (mate_score(9), -35, -35)
    assert max(scores.values()) == -35 > min(scores.values())


def test_every_position_along_a_puzzle_is_labelled(tmp_path):
    (tmp_path / "puzzles.csv").write_text(
        "PuzzleId;FEN;Moves\na;7k/5ppp/8/8/8/8/8/R3K3 b - - 0 1;H8G8 a1a8\nb;x;e2e4 e7e5\n"
    )
    manifest = generate(tmp_path / "puzz*", tmp_path / "data", labels="fast")
    assert (manifest.positions, manifest.skipped) == (2, {"illegal set-up": 1})
    assert labels_of(tmp_path / "data")[MATE_IN_ONE.replace("0 1", "1 2")]["a1a8"] == mate_score(1)


def test_a_folder_without_tables_is_refused(games, tmp_path):
    with pytest.raises(OneplyError, match="no Syzygy tables"):
        generate(games, tmp_path / "data", syzygy=tmp_path)
    (tmp_path / "KQvK.rtbz").touch()
    with pytest.raises(OneplyError, match=r"lacks KQvK\.rtbw"):
        generate(games, tmp_path / "data", syzygy=tmp_path)


@pytest.mark.real_data
def test_real_evaluations_and_tables(real_data, tmp_path):
    (tmp_path / "pawn.fen").write_text(fen := "8/2P5/8/8/8/8/k7/2K5 w - - 0 1")
    inputs = [real_data / "evals/lichess-eval-head.jsonl", tmp_path / "pawn.fen"]
    manifest = generate(inputs, tmp_path / "data", labels="fast", syzygy=real_data / "syzygy")
    labels = labels_of(tmp_path / "data")
    assert (manifest.positions, manifest.skipped) == (7, {})
    assert labels[fen]["c7c8q"] > labels[fen]["c1c2"] > labels[fen]["c7c8n"] == 0


@pytest.mark.real_data
@pytest.mark.parametrize("pieces", ["KPk", "KBBk", pytest.param("KQkr", marks=pytest.mark.slow)])
def test_following_the_tables_scores_mates_against_their_best_defence(real_data, pieces):
    tables, rng = Tablebase(real_data / "syzygy"), random.Random(0)
    (board,) = won_positions(pieces, 1)
    while moves := rng.sample(list(board.legal_moves), board.legal_moves.count()):
        scores = tables.scores(board, moves)
        assert (max(scores) > 0) == board.turn
        board.push(moves[np.argmax(scores)])
    assert board.is_checkmate()


@pytest.mark.slow
@pytest.mark.real_data
@pytest.mark.parametrize("pieces", ["KPk", "KBBk", "KBNk", "KQkr"])
def test_the_benchmarks_endgames_are_won(real_data, pieces):
    with chess.syzygy.open_tablebase(str(real_data / "syzygy")) as tables:
        assert [tables.probe_wdl(board) for board in won_positions(pieces, 200)] == [2] * 200
