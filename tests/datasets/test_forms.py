"""Games, puzzles, positions and openings in the forms that people have them."""

import datetime
import gzip
import json
import struct
import zipfile
from collections import Counter

import chess
import chess.polyglot
import numpy as np
import pandas
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, strategies

import oneply
from oneply import OneplyError
from oneply.board.pgn import move_clocks, played_board
from oneply.data_gen import pieces
from oneply.datasets.entries import form_of, input_files
from oneply.datasets.evaluations import capped_scores, read_evaluation
from oneply.datasets.excluded_files import read_exclusions
from oneply.datasets.filters import Filters, accepted_entries
from oneply.datasets.forms import Form
from oneply.datasets.game_files import read_games
from oneply.datasets.puzzle_file import read_puzzles
from oneply.eval.openings import load_openings
from tests.support import labels_of

ITALIAN = "r1bqk2r/pppp1ppp/2n2n2/2b1p3/2B1P3/2NP1N2/PPP2PPP/R1BQK2R b KQkq -"
PUZZLE = {"PuzzleId": "p1", "FEN": "r5k1/5ppp/8/8/8/8/5PPP/4R1K1 b - - 0 1", "Moves": "a8a2 e1e8", "Rating": 600}
THEMES = ["advantage", "backRankMate", "discoveredAttack", "endgame", "kingsideAttack", "mate", "mateIn1", "oneMove"]
PGN = '[White "Ash"]\n[Black "Birch"]\n[Result "1-0"]\n[TimeControl "600"]\n\n1. d4 {[%clk 0:09:59.5]} 1... d5 1-0\n'
LICHESS_GAME = {
    "id": "abcd1234",
    "variant": "standard",
    "speed": "blitz",
    "createdAt": 1706749323000,
    "status": "outoftime",
    "players": {"white": {"user": {"name": "Ash", "title": "BOT"}, "rating": 1500}, "black": {"aiLevel": 3}},
    "winner": "black",
    "moves": "d4 d5 c4",
    "clock": {"initial": 300, "increment": 3, "totalTime": 420},
    "clocks": [30003, 30003, 29851, 100],
}


def parquet(path, rows, **options):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path, **options)
    return path


def input_file(location):
    return next(input_files(location, Form("games", "pgn")))


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def as_rows(games):
    common = {"WhiteElo": 1500, "BlackElo": 1600, "WhiteTitle": None, "UTCDate": datetime.date(2024, 2, 1)}
    return [common | {"Result": game.result, "movetext": game.movetext} for game in read_games(games)]


def test_the_same_games_give_the_same_records_from_pgn_and_from_shared_row_groups(
    games, dataset, tmp_path, monkeypatch
):
    file = parquet(tmp_path / "games.parquet", as_rows(games), row_group_size=7)
    monkeypatch.setattr(pieces, "PIECE_BYTES", file.stat().st_size // 5)
    assert len(pieces.divide(oneply.data_gen.sources.find_sources(file))) > 4
    manifest = oneply.generate(file, tmp_path / "data", labels="fast", workers=1)
    assert manifest.games == 120
    for split in ("train", "test"):
        assert labels_of(tmp_path / "data", split) == labels_of(dataset, split)


def test_the_filters_read_a_rows_columns_and_parse_no_move(tmp_path):
    rows = [{"WhiteElo": elo, "BlackElo": 2000.0, "movetext": "not a move"} for elo in (1000.0, 2000.0, None)]
    skipped = Counter()
    kept = list(accepted_entries(input_file(str(parquet(tmp_path / "a.parquet", rows))), Filters(1500), skipped))
    assert ([game.rating("white") for game in kept], skipped) == ([2000], {"rating": 1, "no rating": 1})


def test_games_that_pandas_saved_keep_their_ratings(tmp_path):
    pandas.DataFrame({"WhiteElo": [1520, None], "movetext": "1. e4 *"}).to_csv(tmp_path / "a.csv")
    assert [game.rating("white") for game in read_games(tmp_path / "a.csv")] == [1520, None]


def test_rows_of_evaluations_become_one_position_with_the_movers_scores(tmp_path):
    rows = [
        {"fen": ITALIAN, "line": line, "depth": depth, "knodes": 9000, "cp": cp, "mate": None}
        for line, depth, cp in (("d7d6 c1g5", 30, 10), ("e8h8 c1g5", 30, 25), ("a7a6", 20, -40))
    ]
    pandas.DataFrame(rows).astype({"cp": float}).to_csv(tmp_path / "a.csv")
    for file in (parquet(tmp_path / "a.parquet", rows), tmp_path / "a.csv"):
        (entry,) = input_file(str(file)).entries()
        scores = {move.uci(): score for move, score in capped_scores(read_evaluation(entry)[1]).items()}
        assert scores == {"d7d6": -10, "e8g8": -25, "a7a6": -25}


@given(
    strategies.lists(strategies.integers(1, 9), min_size=1, max_size=12), strategies.integers(1, 6), strategies.data()
)
def test_workers_together_read_each_row_once(tmp_path_factory, sizes, group_size, data):
    rows = [{"fen": str(n), "line": str(k), "depth": 1, "cp": k} for n, size in enumerate(sizes) for k in range(size)]
    path = parquet(tmp_path_factory.mktemp("evals") / "a.parquet", rows, row_group_size=group_size)
    file, step = input_file(str(path)), data.draw(strategies.integers(100, 3000))
    spans = [range(start, start + step) for start in range(0, path.stat().st_size, step)]
    assert [row for span in spans for row in file._replace(span=span).rows(["fen", "cp"])] == list(
        file.rows(["fen", "cp"])
    )


def test_an_empty_row_group_and_a_binary_column_change_nothing(tmp_path):
    path, schema = tmp_path / "rows.parquet", pyarrow.schema({"fen": pyarrow.string(), "hash": pyarrow.binary()})
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        for group in ("abc", "def", "ghi", "", "jkl"):
            writer.write_table(pyarrow.table({"fen": list(group), "hash": [b"\xff"] * len(group)}, schema))
    for middle in range(0, size := path.stat().st_size, 50):
        spans = (range(middle), range(middle, size))
        rows = [
            row["fen"] for span in spans for _, row in input_file(str(path))._replace(span=span).rows(["fen", "hash"])
        ]
        assert "".join(rows) == "abcdefghijkl"


def test_json_lines_of_puzzles_are_not_taken_for_games_and_an_empty_file_has_none(tmp_path):
    (path := tmp_path / "lines.ndjson").write_text(json.dumps({"fen": chess.STARTING_FEN, "moves": "d2d4 d7d5"}))
    with pytest.raises(OneplyError, match="seems to hold puzzles"):
        list(read_games(path))
    path.write_text("")
    assert form_of(str(path), Form("games", "pgn")).holds == "games"


def test_arrows_memory_stays_flat_at_ten_times_the_rows(tmp_path):
    def peak(count):
        text = np.random.default_rng(0).bytes(100 * count).hex()
        rows = pyarrow.table({"movetext": [text[at : at + 200] for at in range(0, len(text), 200)]})
        pyarrow.parquet.write_table(rows, path := tmp_path / f"{count}.parquet")
        before = pyarrow.total_allocated_bytes()
        return max(pyarrow.total_allocated_bytes() for _ in read_games(path)) - before

    assert peak(100_000) < 2 * peak(10_000)


def test_a_puzzles_themes_are_the_same_from_parquet_and_from_what_pandas_saves(tmp_path):
    file = parquet(tmp_path / "a.parquet", [PUZZLE | {"Themes": THEMES}] * 2)
    pandas.read_parquet(file).to_csv(tmp_path / "a.csv", index=False)
    assert len((tmp_path / "a.csv").read_text().splitlines()) > 3
    for each in (file, tmp_path / "a.csv"):
        assert [(puzzle.rating, puzzle.themes) for puzzle in read_puzzles(str(each))] == [(600, THEMES)] * 2
        assert len(read_exclusions(each).hashes) == 3


@pytest.mark.parametrize("indent", [None, 2])
def test_a_chess_com_archive(tmp_path, indent):
    games = [{"pgn": PGN, "rules": "chess"}, {"rules": "bughouse"}, {"pgn": PGN, "rules": "chess960"}]
    (tmp_path / "05.json").write_text(json.dumps({"games": games}, indent=indent))
    first, *others = read_games(tmp_path / "05.json")
    assert (first.tags["white"], first.speed, move_clocks(first, 2), played_board(first).ply()) == (
        "Ash",
        "rapid",
        [599, None],
        2,
    )
    assert [Filters().rejection(each) for each in others] == ["variant"] * 2


@pytest.mark.parametrize("name", ["games.ndjson", "games.jsonl", "games.json", "games.ndjson.gz"])
def test_a_lichess_export(tmp_path, name):
    text = "".join(
        json.dumps(each) + "\n" for each in (LICHESS_GAME, LICHESS_GAME | {"variant": "atomic"}, {"moves": 3})
    )
    (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith("gz") else text.encode())
    game = next(read_games(tmp_path / name))
    assert (game.result, game.rating("white"), game.pace, game.has_bot) == ("0-1", 1500, 420, True)
    assert (move_clocks(game, 3), game.tags["utcdate"], game.tags["black"]) == (
        [300, 300, 299],
        "2024.02.01",
        "lichess AI level 3",
    )
    manifest = oneply.generate(tmp_path / name, tmp_path / "data", labels="fast", workers=1)
    assert (manifest.games, manifest.positions, manifest.skipped) == (1, 4, {"bad line": 1, "variant": 1})


def test_opening_books_zipped_in_polyglot_and_with_a_semicolon(tmp_path):
    board, entries = chess.Board(), []
    for uci in ["e2e4", "e7e5", "g1f3", "b8c6", "f1c4", "f8c5", "e1h1"]:  # Polyglot castles by taking the rook.
        move = chess.Move.from_uci(uci)
        entries.append((chess.polyglot.zobrist_hash(board), move.from_square << 6 | move.to_square, 1, 0))
        board.push_uci(uci)
    entries.append((entries[0][0], chess.D2 << 6 | chess.D4, 0, 0))  # A weight of 0 means never.
    (tmp_path / "book.bin").write_bytes(b"".join(struct.pack(">QHHI", *each) for each in sorted(entries)))
    (tmp_path / "book.pgn").write_text(f'[Result "*"]\n[FEN "{board.fen()};"]\n\n *\n\n')
    zipped(tmp_path / "book.epd.zip", {"book.epd": board.epd(), "LICENSE": "text " * 100, "__MACOSX/._book.epd": "\0"})
    zipped(tmp_path / "book.zip", {"book.bin": (tmp_path / "book.bin").read_bytes()})
    for name in ("book.bin", "book.pgn", "book.epd.zip", "book.zip"):
        assert [each.epd() for each in load_openings(tmp_path / name)] == [board.epd()]


def test_an_archive_gives_all_its_games_and_beside_them_unpacked_is_passed_over(tmp_path):
    archive = zipped(tmp_path / "week.zip", {"a.pgn": PGN.strip(), "b.PGN": PGN.replace("Ash", "Cedar")})
    assert [game.tags["white"] for game in read_games(tmp_path)] == ["Ash", "Cedar"]
    zipfile.ZipFile(archive).extractall(tmp_path)
    assert len(list(read_games(tmp_path))) == 2


class Plays(oneply.Player):
    name = "scripted"

    def __init__(self, *moves):
        self.moves = iter(moves)

    def evaluate(self, boards):
        raise NotImplementedError

    def play(self, boards):
        return [board.parse_san(next(self.moves)) for board in boards]

    def describe(self):
        return {"name": self.name}


@pytest.mark.parametrize(
    ("line", "right", "wrong"),
    [
        ("6k1/5ppp/8/8/8/8/8/R3K3 w - - ; bm Ra8; id one\0\r", "Ra8", "Ra7"),
        ("6k1/5ppp/8/8/8/8/8/R3K3 w - - ; bm Ra8 + ; id spaced", "Ra8", "Ra7"),
        ("6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1 bm Ra8+ dm 1", "Ra8", "Ra7"),
        ("6k1/5ppp/8/8/8/8/8/R3K3 w - - dm 1;", "Ra8", "Ra7"),
        ("kbK5/pp6/1P6/8/8/8/8/R7 w - - bm #2;", "Ra6", "Ra5"),
        ("7k/8/8/8/8/8/R7/1R2K3 w - - dm 2;", "Ra7", "Ra6"),
        ("8/7k/8/8/8/8/R7/1R2K3 w - - bm #3;", "Ra6", "Ra3"),
    ],
)
def test_epd_as_the_classic_suites_have_it(tmp_path, line, right, wrong):
    (tmp_path / "suite.epd").write_text(f"{line}\n")
    for move, solved in ((right, True), (wrong, False)):
        assert [each.solved for each in oneply.solve_suite(Plays(move), tmp_path / "suite.epd").outcomes] == [solved]


def test_a_whole_score_that_is_written_as_a_decimal():
    line = '{"fen":"7k/8/8/8/8/8/P7/K7 w - -","evals":[{"pvs":[{"cp":1250.0,"line":"a2a4"}],"depth":46}]}'
    assert list(read_evaluation(line)[1].values()) == [(1250, 46)]


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("a.pgn", gzip.compress(PGN.encode()), "compressed with gzip"),
        ("a.pgn", b"%PDF-1.7\n", "a PDF"),
        ("a.pgn", b"PAR1\x15\0", "a Parquet file"),
        ("a.pgn", PGN.encode("utf-16"), "UTF-16"),
        ("a.pgn", b"<!DOCTYPE html>\n", "a web page"),
        ("a.cbh", b"\0\0\x2c\0\x01", "binary data"),
        ("a.epd", ITALIAN.encode(), "holds positions"),
        ("a.csv", b"FEN,Moves\n", "holds puzzles"),
        ("a.json", b'{"name": 1}', "not an archive of games"),
        ("a.json", b'{"games": [{"pgn"', "cut off"),
        ("a.zip", b"PK\x03\x04", "Cannot unpack"),
        ("a.bin", b"\1" * 17, "not a Polyglot book"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_file_of_the_wrong_kind_is_named_for_what_it_is(tmp_path, name, content, named):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(OneplyError, match=named):
        list(read_games(tmp_path / name))
