import csv
import json

import chess
import pytest
from hypothesis import given

from oneply import OneplyError, solve_suite
from oneply.cli.main import run
from oneply.datasets.suite_file import Problem, read_suite
from tests.eval.test_puzzles import Scripted
from tests.support import boards

START = chess.Board().epd()
PROMOTING = "7k/P7/8/8/8/8/8/K7 w - -"
SUITE = f"""{START} bm e4 Nf3; id "Opening.1";
{START} am e4; id "Opening.2";
{PROMOTING} bm a8=Q+; id "=Ending.1"; c0 "a8=Q+=10, a8=R+=7, Kb2=1";
{PROMOTING} bm a8=R+; id "=Ending.2"; c8 "10 4"; c9 "a7a8r a7a8q";
"""


def solved(folder, text, moves="e2e4 a7a8q"):
    (folder / "suite.epd").write_text(text)
    return solve_suite(Scripted(moves), folder / "suite.epd")


def test_best_moves_moves_to_avoid_and_points(tmp_path):
    report = solved(tmp_path, SUITE)
    assert [(each.solved, each.points) for each in report.outcomes] == [
        (True, None),
        (False, None),
        (True, 10),
        (False, 4),
    ]
    assert (report.overall.total, report.overall.solved, report.overall.points, report.overall.most_points) == (
        4,
        2,
        14,
        20,
    )
    assert {name: score.points for name, score in report.by_theme.items()} == {"Opening": None, "=Ending": 14}
    assert [each.solved for each in solved(tmp_path, SUITE, "g1f3 a1b1").outcomes] == [True, True, False, False]


@pytest.mark.parametrize(
    "operations",
    [
        'bm e4 Nf3; id "a; am d4";',
        '0 1 bm e2e4 G1F3; id "a; am d4"',
        'id "a; am d4"; BM e4!, Ng1-f3!?; c0 "White wins, Elo=2700";',
        "; bm 1.e4;bm \u2658f3;id \u201ca; am d4\u201d",
        'c7 "e4 Nf3 a3"; c8 "10 10 1"; id "a; am d4";',
    ],
)
def test_lines_as_they_are_published(operations):
    (problem,) = read_suite(["# A suite\n", "\n", f"{START} {operations}\r\n"])
    assert (problem.id, list(map(str, problem.best)), problem.avoid) == ("a; am d4", ["e2e4", "g1f3"], [])


@given(boards)
def test_whatever_python_chess_writes_is_read_back(board):
    moves = sorted(board.legal_moves, key=str)
    (problem,) = read_suite([board.epd({"bm": moves[::2], "am": moves[1::2], "hmvc": board.halfmove_clock})])
    assert isinstance(problem, Problem)
    assert (set(problem.best), set(problem.avoid)) == (set(moves[::2]), set(moves[1::2]))
    assert (problem.board.epd(), problem.board.halfmove_clock) == (board.epd(), board.halfmove_clock)


def test_bad_lines_are_named_and_not_scored(tmp_path):
    bad = ["bm e5;", "bm e4 --;", 'id "none";', 'bm e4; c8 "1 2"; c9 "e2e4";', 'bm e4; c0 "e4=10, e5=3";']
    bad += ['bm e4; id "open; am d4; c0 "x";', f'bm e4; c0 "e4={10**30}";']
    report = solved(tmp_path, "A title\n" + "".join(f"{START} {each}\n" for each in bad) + SUITE)
    assert ([row.line for row in report.bad_rows], report.overall.total) == (list(range(1, 9)), 4)
    with pytest.raises(OneplyError, match=r"no usable position: line 1 \(it has no bm"):
        solved(tmp_path, START)


def test_the_command_compares_players_and_writes_outcomes(tmp_path, capsys):
    (file := tmp_path / "suite.epd").write_text(SUITE + "junk\n")
    command = ["suite", str(file), "--player", "random", "--player", "stockfish:depth=3"]
    assert run([*command, "--outcomes", str(tmp_path / "each.csv"), "--json"]) == 0
    first, second = (printed := json.loads(capsys.readouterr().out))["results"]
    assert (printed["total"], printed["skipped"], printed["most_points"], first["difference"]) == (4, 1, 20, None)
    assert second["difference"]["accuracy"]["mean"] == second["accuracy"] - printed["accuracy"]
    assert second["difference"]["share_of_points"]["mean"] == pytest.approx((second["points"] - first["points"]) / 20)
    rows = list(csv.DictReader((tmp_path / "each.csv").read_text().splitlines()))
    assert (len(rows), rows[2]["id"], sum(int(row["solved"]) for row in rows[4:])) == (
        8,
        "'=Ending.1",
        second["solved"],
    )
    assert run(command) == 0
    assert f"{second['points']} of 20 points" in capsys.readouterr().out


@pytest.mark.real_data
def test_the_strategic_test_suite_is_read_whole(real_data):
    report = solve_suite("random", real_data / "suites/sts.epd")
    assert (report.overall.total, report.overall.most_points, report.bad_rows) == (1500, 15_000, [])
    assert [score.total for score in report.by_theme.values()] == [100] * 15
