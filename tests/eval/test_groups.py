"""Where a player fails: groups, the worst positions, several players, and the page that shows them."""

import csv
import json

import chess
import numpy as np
import pytest
import scipy.stats

import oneply
from oneply.bench.browser import chromium
from oneply.cli.main import run
from oneply.engines.stockfish import find_stockfish
from oneply.eval.groups import BestMove, groups_of
from tests.eval.test_metrics import THREE_MOVES, Fixed, bag
from tests.eval.test_puzzles import HEADER, ROWS, Scripted
from tests.support import labels_of

PLAYERS = ["random", "stockfish:depth=1"]


@pytest.mark.parametrize(
    ("fen", "best", "chance", "expected"),
    [
        (chess.STARTING_FEN, "g1f3", 0.53, "opening level knight quiet none"),
        (
            "rnbqkbnr/ppp1pppp/8/3p4/4P3/8/PPPP1PPP/RNBQKBNR w - - 0 13",
            "e4d5",
            0.75,
            "middlegame won pawn capture none",
        ),
        ("k7/4P3/8/8/8/8/8/K7 w - - 0 3", "e7e8q", 1, "endgame won pawn promotion can_check"),
        ("4k3/4q3/8/8/8/8/8/R4K2 w - - 0 50", "a1e1", 0.25, "endgame lost rook quiet pin"),
        ("8/8/8/q2k4/8/8/8/5K1R w - - 0 50", "h1h5", 0.6, "endgame level rook check skewer"),
    ],
)
def test_the_groups_of_a_position(fen, best, chance, expected):
    (groups,) = groups_of([BestMove(fen, best, chance)])
    assert [groups.phase, groups.standing, groups.piece, groups.kind, groups.tactic] == expected.split()


def test_groups_are_worked_out_once(monkeypatch):
    positions = [BestMove(chess.STARTING_FEN, "h2h4", 0.4)]
    first = groups_of(positions)
    monkeypatch.setattr("oneply.eval.groups.fit_trusted_rules", None)
    assert groups_of(positions) == first


@pytest.fixture(scope="module")
def reports(dataset):
    return oneply.measure_player(PLAYERS, dataset)


def test_every_groupings_groups_add_up_to_the_whole(reports):
    whole = reports[0]
    assert list(whole.by) == ["phase", "standing", "piece", "kind", "tactic"]
    assert whole.blunder_rate == np.mean([each.regret >= 0.15 for each in whole.outcomes]) > 0
    for groups in whole.by.values():
        sizes = [each.positions for each in groups.values()]
        assert sum(sizes) == whole.positions
        for figure in ("regret", "action_accuracy", "blunder_rate"):
            mean = np.average([getattr(each, figure) for each in groups.values()], weights=sizes)
            assert mean == pytest.approx(getattr(whole, figure))
    assert [each.regret for each in whole.worst] == sorted((each.regret for each in whole.outcomes), reverse=True)[:12]


def test_a_second_player_is_paired_with_the_first_in_each_group(reports):
    first, second = reports
    assert (first.difference, first.difference_by, first.disagreements) == (None, None, None)
    quiet = [[each.regret for each in report.outcomes if each.groups.kind == "quiet"] for report in (second, first)]
    expected = scipy.stats.ttest_rel(*quiet).confidence_interval()
    assert second.difference_by["kind"]["quiet"].interval == pytest.approx(tuple(expected))
    gains = [other.regret - one.regret for one, other in zip(second.outcomes, first.outcomes, strict=True)]
    widest = second.disagreements[0]
    assert (widest.gain, widest.first_played) == (max(gains), first.outcomes[np.argmax(gains)].played)


def test_an_outcome_has_the_players_value_and_rank_for_the_best_move(tmp_path):
    (outcome,) = oneply.measure_player(Fixed(), bag(tmp_path / "a.bag", [0, -300, 300])).outcomes
    assert (outcome.fen, outcome.best, outcome.best_value, outcome.best_rank) == (THREE_MOVES, "a1b2", 0.1, 3)


def test_a_failed_puzzle_says_where_and_two_players_are_paired_by_theme_and_rating(tmp_path):
    (file := tmp_path / "puzzles.csv").write_text(HEADER + ROWS)
    first, second = oneply.solve_puzzles([Scripted("a1a8 e7e5 g8f6"), Scripted("a1a8 e7e5 b8c6")], file)
    after_nf3 = "rnbqkbnr/pppp1ppp/8/4p3/4P3/5N2/PPPP1PPP/RNBQKB1R b KQkq - 1 2"
    assert [(each.fen, each.correct) for each in first.outcomes] == [(None, None), (after_nf3, "b8c6")]
    gaps = {name: {group: each.mean for group, each in groups.items()} for name, groups in second.difference_by.items()}
    assert gaps == {"rating": {"800": 0, "1400": 1}, "theme": {"mate": 0, "short": 0.5}}
    (apart,) = second.disagreements
    assert (apart.fen, apart.played, apart.first_played, apart.gain) == (after_nf3, "b8c6", "g8f6", 1)


def test_any_engine_gives_values_with_each(tmp_path):
    spec = f"uci:cmd={find_stockfish()},each=0.005"
    assert oneply.measure_player(spec, bag(tmp_path / "a.bag", [0, 0, 0])).mean_absolute_error == 0
    with oneply.load_player(spec) as player:
        (evaluation,) = player.evaluate(["6k1/8/8/8/8/8/1q6/K6R w - - 0 1"])
    assert evaluation.moves[evaluation.ranking()[0]].uci() == "a1b2"
    assert evaluation.win_probabilities.max() > 0.7


def test_the_command_gives_them_as_json_and_in_its_outcomes(dataset, tmp_path, capsys):
    assert run(["metrics", str(dataset), "--player=random", "--json", f"--outcomes={tmp_path}/each.csv"]) == 0
    printed, rows = (
        json.loads(capsys.readouterr().out),
        list(csv.DictReader((tmp_path / "each.csv").read_text().splitlines())),
    )
    assert printed["by"]["phase"]["opening"]["positions"] == sum(row["phase"] == "opening" for row in rows) > 0
    worst = max(rows, key=lambda row: float(row["regret"]))
    assert (printed["worst"][0]["fen"], printed["worst"][0]["groups"]["kind"]) == (worst["fen"], worst["kind"])


def test_a_page_shows_boards_asks_for_nothing_and_keeps_users_text_as_text(dataset, tmp_path):
    markup = "<img src=x onerror=alert(1)>"
    (tmp_path / "puzzles.csv").write_text(HEADER + ROWS.replace("=long", markup).replace("short", "<b>short"))
    (tmp_path / "suite.epd").write_text(f'{chess.Board().epd()} bm h4; id "{markup}";\n')
    tests = {"metrics": dataset, "puzzles": tmp_path / "puzzles.csv", "suite": tmp_path / "suite.epd"}
    with chromium() as browser:
        for command, file in tests.items():
            to = tmp_path / f"{command}.html"
            assert run([command, str(file), *(f"--player={each}" for each in PLAYERS), f"--report={to}"]) == 0
            page, asked = browser.new_page(), []
            page.on("request", lambda request, asked=asked: asked.append(request.url))
            page.goto(to.as_uri())
            assert [url for url in asked if not url.startswith("data:")] == [to.as_uri()]
            assert page.evaluate("[...document.images].every(each => each.naturalWidth > 200)")
            fen = page.locator("figure img").first.get_attribute("alt")
            assert (
                page.locator("figure a").first.get_attribute("href").endswith(chess.Board(fen).fen().replace(" ", "_"))
            )
            assert (markup in page.inner_text("body")) == (command != "metrics")
            assert "Difference from the first" in page.inner_text("table")


def test_data_info_says_how_it_was_labelled_and_shows_a_sample(dataset, capsys):
    assert run(["data", "info", str(dataset), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["labels"] == "fast: all moves to depth 1"
    assert [sum(printed["sample"][name].values()) for name in ("phases", "values")] == pytest.approx([1, 1])
    assert printed["sample"]["phases"]["opening"] > 0.9  # The games have twelve moves.
    example = printed["sample"]["examples"][0]
    scores = labels_of(dataset)[example["fen"]]
    assert scores[example["move"]] == max(scores.values())
    assert run(["data", "info", str(dataset)]) == 0
    assert example["fen"] in capsys.readouterr().out
