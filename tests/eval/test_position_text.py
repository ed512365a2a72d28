"""Positions as people type them, for `analyse` and for `--openings`."""

import chess
import pytest

from oneply import OneplyError
from oneply.board.fen import parse_position
from oneply.eval.openings import load_openings
from oneply.eval.position_text import read_move, read_position

ROOK = "4k3/8/8/8/8/8/8/R3K3 w - -"
CHESS960 = "nrbkqbrn/pppppppp/8/8/8/8/PPPPPPPP/NRBKQBRN w {} - 0 1"


def saved(folder, name, text):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


@pytest.mark.parametrize(
    ("rest", "counters"),
    [
        ("hmvc 42; fmvn 60;", "42 60"),
        ('bm Ra8+; fmvn 60; id "a_b";', "0 60"),
        ("3 9 hmvc 42;", "42 9"),
        ('c0 "hmvc 42; fmvn 60";', "0 1"),
    ],
)
def test_epd_keeps_its_counters(tmp_path, rest, counters):
    line = f"{ROOK} {rest}"
    boards = [read_position(line), *load_openings(saved(tmp_path, "a.epd", line))]
    assert [board.fen() for board in boards] == [f"{ROOK} {counters}"] * 2


@pytest.mark.parametrize("counter", ["x", "-1", "9" * 5000], ids=["word", "negative", "huge"])
def test_a_bad_counter_is_refused(counter):
    with pytest.raises(OneplyError, match="Not a FEN"):
        parse_position(f"{ROOK} hmvc {counter};")


@pytest.mark.parametrize("form", ["{}", '[FEN "{}"]', "https://lichess.org/analysis/standard/{}?color=white"])
def test_a_fen_with_underscores(form):
    assert read_position(form.format(f"{ROOK} 3 9".replace(" ", "_"))).fen() == f"{ROOK} 3 9"


def test_figurines():
    assert read_position("1. ♘f3 ♟\ufe0ee5 2. ♘xe5 ♛e7") == read_position("Nf3 e5 Nxe5 Qe7")
    assert read_move(chess.Board("8/P7/8/8/8/8/8/K6k w - - 0 1"), "a8=♖").uci() == "a7a8r"


@pytest.mark.parametrize("rights", ["KQkq", "GBgb", "q"])
def test_chess960_is_refused_or_counted(tmp_path, caplog, rights):
    with pytest.raises(OneplyError, match="Chess960"):
        read_position(CHESS960.format(rights))
    assert len(load_openings(saved(tmp_path, "a.fen", f"{CHESS960.format(rights)}\n{ROOK}\n"))) == 1
    assert "Chess960" in caplog.text


def test_castling_rights_that_hold_in_no_kind_of_chess_are_dropped():
    assert parse_position("r3k2r/8/8/8/8/8/8/R4RK1 w KQkq - 0 1").castling_xfen() == "kq"


def test_a_null_move_ends_a_game_with_a_notice(tmp_path, caplog):
    file = saved(tmp_path, "a.pgn", "1. d4 d5 2. c4 -- 3. cxd5 *\n")
    assert [read_position(file)] == load_openings(file) == [read_position("d4 d5 c4")]
    assert ["null move" in message for message in caplog.messages] == [True, True]
