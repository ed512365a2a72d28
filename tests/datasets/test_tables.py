"""Tables as Kaggle, R, pandas and scrapers write them, alone or in a zip archive."""

import csv
import gzip
import io
import json
import random
import zipfile
from collections import Counter

import chess
import pandas
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, strategies

import oneply
from oneply import OneplyError, generate
from oneply.board.pgn import played_board
from oneply.data_gen import chunks
from oneply.data_gen.sources import find_sources, read_entries
from oneply.datasets.excluded_files import read_exclusions
from oneply.datasets.filters import Filters
from oneply.datasets.game_files import read_games
from oneply.datasets.puzzle_file import read_puzzles
from oneply.datasets.tables import read_table
from oneply.eval.openings import load_openings
from tests.datasets.test_forms import ITALIAN, PGN, PUZZLE, Plays, parquet, zipped
from tests.support import MATE_IN_ONE, labels_of


def table(path, rows, **options):
    pandas.DataFrame(rows).to_csv(path, index=False, **options)
    return path


def entries(path, skipped=None):
    return [each for source in find_sources(path) for each in read_entries(source, Filters(), skipped or Counter())]


def test_the_same_games_give_the_same_shards_in_every_form(games, dataset, tmp_path):
    whole = [f"[Event{text}" for text in games.read_text().split("[Event")[1:]]
    wrapped = [game.movetext.replace(" 5. ", "\n5. ") for game in read_games(games)]
    files = [
        table(tmp_path / "whole.csv", {"fen": ITALIAN, "pgn": whole}),
        table(tmp_path / "wrapped.tsv", {"Result": "1-0", "AN": wrapped}, sep="\t"),
        parquet(tmp_path / "games.parquet", [{"movetext": text} for text in wrapped]),
    ]
    files += [zipped(tmp_path / f"{file.name}.zip", {file.name: file.read_bytes()}) for file in (games, *files)]
    moves = [played_board(game).move_stack for game in read_games(games)]
    for file in files:
        assert [played_board(game).move_stack for game in entries(file)] == moves
    for file in (files[0], files[-1]):
        manifest = oneply.generate(file, tmp_path / f"from {file.name}", labels="fast", workers=1)
        assert manifest.shards == oneply.open_data(dataset).manifest.shards


cells = strategies.text(',;"\n\t| aé1', max_size=6)


@given(strategies.lists(strategies.tuples(cells, cells), max_size=8), strategies.sampled_from(",;\t|"))
def test_whatever_a_csv_writer_quotes_comes_back(rows, separator):
    writer = csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n")
    writer.writerows([("note", "Round", "PGN"), *((note, number, pgn) for number, (note, pgn) in enumerate(rows))])
    found = [row for _, row in read_table(io.StringIO(text.getvalue()), "", ("round", "pgn"))]
    assert found == [{"round": str(number), "pgn": pgn.strip()} for number, (_, pgn) in enumerate(rows)]


@pytest.mark.parametrize("moves", ["e4 e5 Nf3", "['e4', 'e5', 'Nf3']"])
def test_kaggles_games_have_their_players_ratings_result_and_speed(tmp_path, moves):
    row = {"winner": "black", "increment_code": "10+0", "white_id": "ash", "white_rating": 1500, "moves": moves}
    (game,) = read_games(table(tmp_path / "games.csv", [row]))
    assert (game.result, game.speed, game.tags["white"], game.rating("white")) == ("0-1", "rapid", "ash", 1500)
    assert played_board(game).ply() == 3


def test_a_cell_may_hold_two_games_and_a_broken_row_is_never_half_a_game(tmp_path):
    file = table(tmp_path / "games.csv", {"pgn": [PGN + PGN, "1. e4 e5\n2. Nf3 Nc6\n3. d4 *"]})
    whole = file.read_text()
    file.write_text(f'{whole}1. d4 d5, 2. c4\n"1. c4 c5')
    assert [(game.movetext[:5], game.cut_off) for game in read_games(file)] == [
        *[("1. d4", False)] * 2,
        ("1. e4", False),
        ("", False),
        ("1. c4", True),
    ]
    file.write_text(whole.removesuffix('3. d4 *"\n'))
    with pytest.raises(OneplyError, match="quotation that does not close"):
        list(read_games(file))


@pytest.mark.parametrize(
    "text",
    [
        "white,black,moves\na,b,e4\nmoves,c,d4\nd,e,c4\n",
        "id,moves\n1,e4\n2,d4\nid,pgn,moves\n3,c4,\n",
        "Moves, March\n\nid,pgn\n1,e4\n2,d4\n3,c4\n",
        f"pgn,blob\ne4,{'a' * 500_000}\nd4\nc4\n",
    ],
    ids=range(4),
)
def test_no_row_is_taken_for_a_header_or_a_title(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    assert [game.movetext for game in read_games(tmp_path / "a.csv")] == ["e4", "d4", "c4"]


def test_an_exclusion_takes_every_member_of_an_archive_and_refuses_a_cut_off_table(tmp_path):
    puzzles = table(tmp_path / "p.csv", [PUZZLE | {"PuzzleId": number} for number in range(3000)]).read_bytes()
    archive = zipped(tmp_path / "a.zip", {"about.csv": "column,meaning\n", "g.pgn": "1. e4 e5 *", "p.csv": puzzles})
    assert len(read_exclusions(archive).hashes) == 6
    (cut := tmp_path / "cut.csv.gz").write_bytes(gzip.compress(puzzles)[:-2000])
    with pytest.raises(OneplyError, match="cut off"):
        read_exclusions(cut)
    assert generate(cut, tmp_path / "data", labels="fast", workers=1).skipped == {"cut off": 1}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "FEN,Evaluation\n{},#+3\n"),
        ("a.csv", "FEN,Evaluation,Move\n{},+12,e8g8\n"),
        ("a.csv", "Positions\n\nscore;FEN\n-30;{}\n"),
        ("a.csv", "{},-30,0\n"),
        ("a.fen", "{},-30,0\n"),
        ("a.fen", '"{}";12;1\n'),
        ("a.fen", "{} | e8g8 | 0.5\n"),
    ],
)
def test_a_table_of_positions_keeps_their_move_numbers(tmp_path, name, text):
    (file := tmp_path / name).write_text(text.format(fen := f"{ITALIAN} 3 5"))
    assert [board.fen() for board in load_openings(file)] == [fen]
    assert [source.kind for source in find_sources(file)] == ["positions"]


@pytest.mark.parametrize("options", [{"na_rep": "NA"}, {"na_rep": "NaN"}, {"sep": ";", "decimal": ","}])
def test_evaluations_give_the_same_labels_in_any_order_and_spelling(tmp_path, monkeypatch, options):
    monkeypatch.setattr(chunks, "_FIRST_CHUNK_GAMES", 1)
    columns = ("fen", "line", "depth", "cp", "mate")
    rows = [
        (ITALIAN, "d7d6", 20, -90, None),
        (MATE_IN_ONE, "a1a8", 20, None, 1),
        (ITALIAN, "a7a6", 20, -40, None),
        (MATE_IN_ONE, "a1a7", 20, 500, None),
        (ITALIAN, "e8h8", 30, 25, None),
        (ITALIAN, "d7d6", 30, 10, None),
    ]
    file = table(tmp_path / "evals.csv", [dict(zip(columns, row, strict=True)) for row in rows], **options)
    assert not oneply.generate(file, tmp_path / "data", workers=1).skipped
    back_rank, italian = (scores for _, scores in sorted(labels_of(tmp_path / "data").items()))
    assert ([italian[move] for move in ("d7d6", "e8g8", "a7a6")], back_rank["a1a7"]) == ([-10, -25, -25], 500)


def test_each_member_of_an_archive_and_each_of_two_joined_files_has_its_own_header(tmp_path):
    first = table(tmp_path / "a.csv", [PUZZLE]).read_text()
    second = table(tmp_path / "b.csv", [{"NbPlays": 3000} | PUZZLE | {"Rating": 828}]).read_text()
    (tmp_path / "joined.csv").write_text(first + second)
    for file in (zipped(tmp_path / "two.zip", {"a.csv": first, "b.csv": second}), tmp_path / "joined.csv"):
        assert [puzzle.rating for puzzle in read_puzzles(str(file))] == [600, 828]


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_two_members_of_one_name_are_both_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("g.pgn", "1. e4 *")
        archive.writestr("g.pgn", "1. d4 *")
    assert [game.movetext for game in entries(tmp_path / "a.zip")] == ["1. e4 *", "1. d4 *"]


def test_puzzles_as_pgn_start_with_the_solver(tmp_path):
    lines = {
        "3r2k1/5ppp/8/8/8/8/4RPPP/4R1K1 w - - 0 1": "1. Re8+ Rxe8 2. Rxe8#",
        "1r4k1/5ppp/8/8/8/8/5PPP/6K1 b - - 0 30": "30. .. Rb1#",
        PUZZLE["FEN"]: "1... Ra2 2. Re8#",
    }
    (file := tmp_path / "a.pgn").write_text("".join(f'[FEN "{fen}"]\n\n{moves} *\n\n' for fen, moves in lines.items()))
    report = oneply.solve_puzzles(Plays("Re8+", "Rxe8#", "Rb2"), file)
    assert [(each.solved, each.correct) for each in report.outcomes] == [(True, None), (False, "b8b1")]
    assert [row.id for row in report.bad_rows] == ["game 3"]
    file.write_text(PGN)
    with pytest.raises(OneplyError, match="holds games"):
        oneply.solve_puzzles("random", file)


def test_lichesss_puzzles_with_their_games_are_puzzles(tmp_path):
    file = parquet(tmp_path / "a.parquet", [PUZZLE | {"White": "Ash", "movetext": "1. e4 e5 *"}])
    assert ([source.kind for source in find_sources(file)], len(read_exclusions(file).hashes)) == (["puzzles"], 3)


def test_a_date_beyond_pythons_range_loses_no_game(tmp_path):
    far = pyarrow.array([2**55], pyarrow.timestamp("ms"))
    pyarrow.parquet.write_table(pyarrow.table({"movetext": ["1. e4 *"], "t": far, "Date": far}), tmp_path / "a.parquet")
    assert [game.movetext for game in read_games(tmp_path / "a.parquet")] == ["1. e4 *"]


def test_an_unknown_layout_is_refused_with_its_columns_and_ours(tmp_path):
    rows = [{"Brett": chess.STARTING_FEN, "Wert": 3}]
    for file in (table(tmp_path / "a.csv", rows), parquet(tmp_path / "a.parquet", rows)):
        with pytest.raises(OneplyError, match=r"(?s)games \(movetext, pgn, AN or moves\).*columns Brett, Wert"):
            entries(file)


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("long.parquet", "10,000,000"),
        ("wide.parquet", "1,000,000"),
        ("long.csv", "10,000,000"),
        ("long.json", "10,000,000"),
        ("many.json", "5,000,000"),
    ],
)
def test_every_form_refuses_what_is_past_its_limit(tmp_path, name, limit):
    file, long_game = tmp_path / name, ("Nf3 Nf6 Ng1 Ng8 " * 10_000 + "\n") * 64
    if file.suffix == ".parquet":
        parquet(file, [{"movetext": long_game if file.stem == "long" else "e4 " * 350_000}])
    elif file.suffix == ".csv":
        table(file, [{"movetext": long_game}])
    else:
        file.write_text(json.dumps({"games": [{"pgn": long_game}] if file.stem == "long" else [0] * 5_000_002}))
    with pytest.raises(OneplyError, match=limit):
        entries(zipped(tmp_path / "a.zip", {name: file.read_bytes()}))


def test_stray_quotes_cost_only_their_own_rows():
    rng = random.Random(0)
    is_stray = [rng.random() < 0.1 for _ in range(3000)]
    lines = ["id,fen\n", *(f"{number},{chr(34) * stray}e4\n" for number, stray in enumerate(is_stray))]
    assert [number for number, _ in read_table(lines, "", ["fen"])] == list(range(2, 3002))
