import contextlib
import os

import chess
import psutil
import pytest

from oneply import OneplyError, generate, open_data
from oneply.board.tokens import ACTIONS, encode_boards, encode_fens
from oneply.board.values import mate_score
from oneply.data_gen.job import LABEL_PRESETS
from oneply.data_gen.label import Label
from oneply.data_gen.labeller import StockfishLabeller, engine_name
from oneply.engines.stockfish import Search
from tests.support import MATE_IN_ONE, MOST_MOVES, faulty_stockfish, labels_of, random_game

BOARDS = encode_boards(random_game(seed, 30) for seed in range(12))


def label(boards, search=Search(depth=4), stockfish=None, **options):  # noqa: B008
    with contextlib.closing(StockfishLabeller(stockfish, search, engine_name(None), **options)) as labeller:
        return labeller.label(boards)


def scores_of(fen, search):
    labelled, _ = label(encode_fens([fen]), search)
    scores = {ACTIONS[action]: score for action, score in zip(labelled.actions, labelled.scores.tolist(), strict=True)}
    assert scores.keys() == {move.uci() for move in chess.Board(fen).legal_moves}
    return scores


@pytest.mark.parametrize("search", [LABEL_PRESETS["standard"], Search(seconds_a_move=0.02)], ids=["multipv", "each"])
@pytest.mark.parametrize(
    ("fen", "move", "score"),
    [
        (MATE_IN_ONE, "a1a8", mate_score(1)),
        ("r3k3/8/8/8/8/8/5PPP/6K1 b - - 0 1", "a8a1", mate_score(1)),
        ("4rkr1/4p1p1/8/8/8/8/8/4K2R w K - 0 1", "e1g1", mate_score(1)),
        ("6nb/5Ppk/7p/8/8/8/8/K7 w - - 0 1", "f7f8n", mate_score(1)),
        ("5r2/7k/8/5Pp1/8/8/1B6/KB4R1 w - g6 0 2", "f5g6", None),
        ("k7/8/1K6/8/8/8/8/7R b - - 0 1", "a8b8", mate_score(-1)),
        ("k7/8/2K5/8/8/8/8/7R w - - 0 1", "c6b6", mate_score(2)),
        ("k7/8/2K5/8/8/8/8/1Q6 w - - 0 1", "b1b6", 0),
    ],
    ids=["white", "black", "castling", "promotion", "en passant", "only move", "mate in two", "stalemate"],
)
def test_special_moves_are_scored_for_the_mover(search, fen, move, score):
    scores = scores_of(fen, search)
    assert scores[move] == score if score is not None else scores[move] > 300


def test_all_218_moves_are_scored():
    assert len(scores_of(MOST_MOVES, LABEL_PRESETS["fast"])) == 218


@pytest.mark.parametrize("fault", ["crash-once", "hang-once"])
def test_a_failing_engine_is_restarted_and_changes_no_score(tmp_path, fault):
    labelled, failed = label(BOARDS, stockfish=faulty_stockfish(tmp_path, f"{fault}=7"), timeout=2)
    assert (tmp_path / fault).exists()
    assert (labelled.scores.tolist(), failed) == (label(BOARDS)[0].scores.tolist(), [])


def test_a_position_that_keeps_failing_is_reported_and_not_stored(tmp_path):
    (path := tmp_path / "two.fen").write_text(f"{MATE_IN_ONE}\n{chess.STARTING_FEN}\n")
    stockfish = faulty_stockfish(tmp_path, f"crash-on={MATE_IN_ONE}")
    assert generate([path], tmp_path / "data", labels="fast", stockfish=stockfish).failed_positions == [MATE_IN_ONE]
    assert list(labels_of(tmp_path / "data")) == [chess.STARTING_FEN]


def test_a_worker_with_another_version_refuses(tmp_path):
    with pytest.raises(OneplyError, match="A worker has Other 1"):
        label(BOARDS, stockfish=faulty_stockfish(tmp_path, "name=Other 1"))


def test_a_failed_job_continues_without_repeating_work_and_redoes_a_damaged_unit(games, dataset, tmp_path, monkeypatch):
    ran, run, out = [], Label.run, tmp_path / "data"

    def failing_third(stage, unit):
        ran.append(unit)
        if len(ran) == 3:
            raise OneplyError("the disk is full")
        run(stage, unit)

    monkeypatch.setattr(Label, "run", failing_third)
    with pytest.raises(OneplyError, match=r"^the disk is full$"):
        generate([games], out, labels="fast", workers=1)
    with pytest.raises(OneplyError, match="unfinished"):
        open_data(out)
    (out / Label.unit_name(ran[0])).write_bytes(b"damaged")
    with pytest.raises(OneplyError, match=r"damaged.*removed"):
        generate([games], out, labels="fast", workers=1)
    assert generate([games], out, labels="fast", workers=1).shards == open_data(dataset).manifest.shards
    assert [ran.count(unit) for unit in ran[:3]] == [2, 1, 2]
    assert sorted(os.listdir(out)) == sorted(os.listdir(dataset))
    assert not [child for child in psutil.Process().children() if "stockfish" in child.name()]


def test_a_broken_engine_is_blamed_and_not_the_positions(tmp_path):
    with pytest.raises(OneplyError, match="fails on every position"):
        label(BOARDS[:1], stockfish=faulty_stockfish(tmp_path, "crash-on=fen"))


def test_a_damaged_chunk_is_cut_again(games, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("oneply.data_gen.chunks.gzip.compress", lambda *_, **__: b"damaged")
        with pytest.raises(OneplyError, match=r"damaged.*removed"):
            generate([games], tmp_path, labels="fast", max_games=3)
    assert generate([games], tmp_path, labels="fast", max_games=3).games == 3
