import bz2
import gzip

import pytest
from hypothesis import given

from oneply import OneplyError
from oneply.board.pgn import RawGame, UnusableGameError, format_game, is_test_game, played_board, split_games
from oneply.storage.files import read_lines, zstd
from tests.support import boards, random_game

CLEAN = '[White "a"]\n[Result "1-0"]\n\n1. e4 e5 2. Nf3 1-0\n\n[White "b"]\n[Result "0-1"]\n\n1. d4 d5 0-1\n\n'


def read(path):
    return [
        "cut off" if game.cut_off else " ".join(map(str, played_board(game).move_stack))
        for game in split_games(read_lines(path))
    ]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n\n", "\n"),
        CLEAN.replace("\n", "\n\n\n"),
        CLEAN.rstrip(),
        "My games of 2024\n{ a comment }\n\n" + CLEAN,
        CLEAN.replace(" 1-0\n", "\n").replace(" 0-1\n", "\n"),
        CLEAN.replace("1. e4 e5 2. Nf3", "e2e4 e7e5 g1f3"),
        CLEAN.replace("e4", "e4?! $2 { so [%clk 0:00:01.5]\n[%eval 0.1] (1-0\n} (1. c4 (1. a3) c5) 1..."),
        CLEAN.replace("1. ", "1.").replace("e5", "e5 ; the usual\n"),
        "1. e4 e5 2. Nf3 1-0\n\n1. d4 d5 0-1\n",
    ],
)
def test_games_as_people_save_them(tmp_path, text):
    (path := tmp_path / "games.pgn").write_bytes(text.encode())
    assert read(path) == ["e2e4 e7e5 g1f3", "d2d4 d7d5"]


@given(boards)
def test_a_written_game_reads_back_with_its_tags_as_text(board):
    (game,) = split_games(format_game(board, {"White": 'a "b" \\ ]\n[Result "x"]'}).splitlines(keepends=True))
    assert played_board(game).move_stack == board.move_stack
    assert (game.tags["white"], game.result) == ('a "b" \\ ] [Result "x"]', "*")


def framed_like_lichess(content):
    frames = [zstd.compress(content[start : start + 3000]) for start in range(0, len(content), 3000)]
    return b"".join(b"\x50\x2a\x4d\x18\x04\0\0\0" + len(frame).to_bytes(4, "little") + frame for frame in frames)


def streams(compress):
    return lambda content: b"".join(compress(content[start : start + 3000]) for start in range(0, len(content), 3000))


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [(".zst", framed_like_lichess), (".GZ", gzip.compress), (".bz2", streams(bz2.compress)), ("", bytes)],
)
def test_compressed_files_whole_and_cut_off(games, tmp_path, suffix, compress):
    content, path = compress(games.read_bytes()), tmp_path / f"games.pgn{suffix}"
    path.write_bytes(content)
    assert read(path) == read(games)
    path.write_bytes(content[: len(content) // 2 - 20])
    *whole, last = read(path)
    assert last == "cut off"
    assert len(whole) > 30
    assert whole == read(games)[: len(whole)]


@pytest.mark.parametrize(
    ("tags", "movetext", "reason"),
    [
        ({}, "1. e4 e5 2. Ke3", "illegal move"),
        ({}, "1. e4 -- 2. d4", "null move"),
        ({}, "1. e4 zzz", "illegal move"),
        ({"variant": "Atomic"}, "1. e4", "variant"),
        ({"fen": "bnrkqbnr/pppppppp/8/8/8/8/PPPPPPPP/BNRKQBNR w KQkq - 0 1"}, "1. e4", "variant"),
        ({"fen": "8/8/8/8/8/8/8/8 w - - 0 1"}, "", "illegal set-up"),
    ],
)
def test_unusable_games_give_their_reason(tags, movetext, reason):
    with pytest.raises(UnusableGameError, match=reason):
        played_board(RawGame(tags, movetext))


def test_about_one_game_in_fifty_is_held_out():
    assert 20 < sum(is_test_game(random_game(seed, 4)) for seed in range(2000)) < 60


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pgn", CLEAN.encode("utf-16"), "UTF-8"),
        ("a.pgn", b"x" * 2_000_000, "a line of over"),
        ("a.pgn.zst", b"plain", "Cannot read"),
    ],
    ids=["utf-16", "long", "suffix"],
)
def test_files_that_are_not_text_are_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(OneplyError, match=cause):
        read(tmp_path / name)


@pytest.mark.parametrize("text", ["1. e4 ... e5", "1. e4 {good} ... e5", "1.e4 1…e5", "1. e4 … e5"])
def test_dots_before_blacks_move(text):
    assert [move.uci() for move in played_board(RawGame({}, text)).move_stack] == ["e2e4", "e7e5"]


def test_a_set_up_with_typeset_dashes():
    assert played_board(RawGame({"fen": "k7/8/8/8/8/8/8/K6R w \u2013 \u2013 0 1"}, "Rh8+")).is_check()
