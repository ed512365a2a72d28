import csv
import gzip

import chess
import numpy as np
import pytest

from oneply import Evaluation, OneplyError, Player, load_player, solve_puzzles
from oneply.eval import puzzles
from oneply.eval.puzzles import write_outcomes
from oneply.eval.statistics import performance, wilson_interval
from oneply.storage.files import zstd

HEADER = "PuzzleId,FEN,Moves,Rating,RatingDeviation,Popularity,NbPlays,Themes\n"
ROWS = (
    "two-rooks,7k/5ppp/8/8/8/8/8/RR2K3 b - - 0 1,h8g8 a1a8,850,80,90,10,mate short\n"
    "=long,rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1,e2e4 e7e5 g1f3 b8c6,1450,80,90,10,short\n"
)


class Scripted(Player):
    """Plays the first of its moves that is legal."""

    name = "scripted"

    def __init__(self, moves):
        self.wanted = moves.split()

    def evaluate(self, boards):
        rank = {uci: -place for place, uci in enumerate(self.wanted)}
        return [
            Evaluation(list(b.legal_moves), np.array([rank.get(m.uci(), -99) for m in b.legal_moves])) for b in boards
        ]

    def describe(self):
        return {"name": self.name}


def outcomes(path, moves="a1a8 e7e5 b8c6", **options):
    return [
        (each.solved, each.rating, each.themes) for each in solve_puzzles(Scripted(moves), path, **options).outcomes
    ]


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "puzzles.csv").write_text(HEADER + ROWS)
    return path


@pytest.mark.parametrize(
    ("moves", "solved"),
    [("a1a8 e7e5 b8c6", [True, True]), ("b1b8 e7e5 g8f6", [True, False]), ("a1a7 b8c6 e7e5", [False, False])],
)
def test_every_move_must_match_except_that_any_mate_counts(file, moves, solved):
    assert [each[0] for each in outcomes(file, moves)] == solved


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        HEADER + ROWS.replace(" - ", " \u2013 ").replace("1450", "1.45E+03"),
        "\ufeff" + (HEADER + ROWS).replace("\n", "\r\n"),
        (HEADER + ROWS).replace(",", ";"),
        (HEADER + ROWS).replace(",", "\t").replace("1450", "1.450"),
        "My puzzles, 2024\n\n" + HEADER.upper() + ",,,\n" + ROWS.replace("850", "850.0") + "\n" + HEADER.upper(),
        "".join(f"{index or ''},{line}\n" for index, line in enumerate((HEADER + ROWS).splitlines())),
        "".join(f"{index},{line}\n" for index, line in enumerate(ROWS.splitlines())),
    ],
)
def test_files_as_people_save_them(file, tmp_path, text):
    (other := tmp_path / "other.csv.gz").write_bytes(gzip.compress(text.encode()))
    assert outcomes(other) == outcomes(file) == [(True, 850, ["mate", "short"]), (True, 1450, ["short"])]


def test_bad_rows_are_named_and_not_scored(file):
    start = chess.STARTING_FEN
    file.write_text(HEADER + f'a,nonsense,e2e4 e7e5,1\nb,{start},e2e5 e7e5,1\nc,{start},e2e4,1\nd,"{start}\n' + ROWS)
    report = solve_puzzles(Scripted("a1a8"), file)
    assert [(row.line, row.id) for row in report.bad_rows] == [(2, "a"), (3, "b"), (4, "c"), (5, "d")]
    assert (report.overall.total, report.overall.solved, report.by_theme["short"].accuracy) == (2, 1, 0.5)
    assert {band: tally.solved for band, tally in report.by_rating.items()} == {800: 1, 1400: 0}
    assert report.rating.elo == pytest.approx(1150)


@pytest.mark.parametrize("text", ["", HEADER, "name,age\na,1\n"])
def test_a_file_without_puzzles_is_refused(file, text):
    file.write_text(text)
    with pytest.raises(OneplyError, match=r"no header|no usable"):
        outcomes(file)


def test_named_sets_are_streamed(server):
    server.put("lichess_db_puzzle.csv.zst", zstd.compress((HEADER + ROWS).encode()))
    assert outcomes("lichess:puzzles", limit=1) == [(True, 850, ["mate", "short"])]
    after_e4 = "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - 0 1"
    server.put(
        "data/puzzles.csv",
        f"PuzzleId,Rating,PGN,Solution,FEN,Moves\nx,900,1. e4,e5 Nf3,{after_e4},e7e5 g1f3\n".encode(),
    )
    assert outcomes("chessbench:puzzles", "g1f3") == [(True, 900, [])]


def test_outcomes_keep_ids_as_text(file, tmp_path):
    write_outcomes([solve_puzzles(Scripted("a1a8 e7e5 g8f6"), file)], tmp_path / "out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [(row["puzzle"], row["solved"], row["played"]) for row in rows] == [
        ("two-rooks", "1", "a1a8"),
        ("'=long", "0", "e7e5 g8f6"),
    ]


def test_intervals_and_ratings_have_known_values():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert performance([1500] * 4, [1, 1, 1, 0]).elo == pytest.approx(1500 + 400 * np.log10(3))
    assert performance([1500], [1]) is None


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["daily-date", "index-column", "no-header"])
def test_real_files_are_read_whole(real_data, name):
    path = real_data / f"odd/puzzles-{name}.csv"
    report = solve_puzzles(load_player("random"), path)
    assert (report.overall.total, report.bad_rows) == (path.read_text().count("lichess.org"), [])
    assert all(outcome.rating and outcome.themes for outcome in report.outcomes)


def test_an_interrupted_evaluation_goes_on_and_a_finished_one_starts_afresh(tmp_path, monkeypatch):
    (file := tmp_path / "puzzles.csv").write_text(HEADER + ROWS)
    solve, calls = puzzles.solve, []

    def interrupted_once(player, batch):
        calls.append(batch[0].id)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return solve(player, batch)

    monkeypatch.setattr(puzzles, "solve", interrupted_once)
    with load_player("stockfish:depth=4") as player:
        with pytest.raises(KeyboardInterrupt):
            solve_puzzles(player, file)
        continued, afresh = solve_puzzles(player, file), solve_puzzles(player, file)
    first, second = (outcome.id for outcome in afresh.outcomes)
    assert (calls, continued) == ([first, second, second, first, second], afresh)
