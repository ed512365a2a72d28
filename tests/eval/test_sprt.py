import json
import math

import numpy as np
import pytest
from hypothesis import given, strategies

from dev.sprt_error_rates import error_rates
from oneply import OneplyError, play_tournament
from oneply.cli.main import run
from oneply.eval.sprt import BOUND, Sprt, log_likelihood_ratio

PLAYERS = ["random", "random:seed=1"]


@pytest.fixture
def book(tmp_path):
    """Endgames that the fifty-move rule soon ends, in which a random move often mates."""
    (path := tmp_path / "book.epd").write_text(
        "".join(f"7k/8/6K1/8/8/8/{rank}/{first} w - - 96 60\n" for rank in ("Q7", "R7", "8", "1R6") for first in FIRST)
    )
    return path


FIRST = ("1Q6", "2Q5", "3Q4", "4Q3", "5Q2", "2R5", "3R4", "4R3", "5R2", "2RR4")


@pytest.mark.parametrize(
    ("pairs", "elos", "scale", "printed"),
    [
        ([365, 16618, 36229, 16974, 390], (0, 2), "normalized", 2.25),
        ([127, 4883, 10712, 5150, 104], (-1.75, 0.25), "normalized", 3.01),
        ([0, 0, 2, 0, 37], (0, 20), "normalized", 2.96),
        ([871, 26175, 55983, 26678, 821], (0, 2), "logistic", -4.98),
    ],
)
def test_the_ratio_is_the_one_that_fastchess_gives(pairs, elos, scale, printed):
    assert log_likelihood_ratio(pairs, *elos, scale) == pytest.approx(printed, abs=0.01)


@given(
    strategies.lists(strategies.sampled_from([0, 0, 1, 7, 500, 10**6]), min_size=5, max_size=5),
    strategies.lists(strategies.integers(-200, 200), min_size=2, max_size=2, unique=True).map(sorted),
    strategies.sampled_from(["logistic", "normalized"]),
)
def test_the_opponents_ratio_is_the_negative(pairs, elos, scale):
    ratio = log_likelihood_ratio(pairs, *elos, scale)
    assert math.isfinite(ratio)
    assert log_likelihood_ratio(pairs[::-1], -elos[1], -elos[0], scale) == pytest.approx(-ratio, rel=1e-3, abs=1e-3)


def test_both_error_rates_are_near_one_in_twenty():
    found = error_rates(0, 100, "logistic", draws=0.3, trials=200, rng=np.random.default_rng(0))
    assert 0.01 < found["false_h1"] < 0.09
    assert 0.01 < found["false_h0"] < 0.09


def test_a_match_stops_at_the_first_pair_that_decides_it(book, tmp_path):
    report = play_tournament(["stockfish:depth=1", "random"], tmp_path / "a.pgn", openings=book, sprt=(0, 100))
    test = report.sprt
    assert (test.accepted, test.llr >= BOUND, test.pairs) == ("H1", True, report.match.pairs)
    assert report.ratings[0].games == 2 * sum(test.pairs) < 60


def test_a_resumed_test_gives_the_same_games_and_verdict(book, tmp_path):
    def play(name, **options):
        return play_tournament(PLAYERS, tmp_path / name, openings=book, **options)

    whole = play("whole.pgn", sprt=(0, 100))
    assert play("parts.pgn", games=5, sprt=(0, 100)).sprt.accepted is None
    assert play("parts.pgn", sprt=(0, 100)) == whole == play("parts.pgn", sprt=(0, 100))
    assert (whole.sprt.accepted, (tmp_path / "parts.pgn").read_text()) == ("H0", (tmp_path / "whole.pgn").read_text())
    play("plain.pgn", games=80)
    assert play("plain.pgn", sprt=(0, 100)).sprt == whole.sprt


def test_the_command_takes_a_negative_bound(book, tmp_path, capsys):
    command = ["tournament", *PLAYERS, "--sprt", "-100", "0", "--openings", str(book), "--pgn", str(tmp_path / "a.pgn")]
    assert run([*command, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["sprt"]["accepted"] == "H1"
    assert run(command) == 0
    assert "H1 accepted: random leads by more than -100" in capsys.readouterr().out


@pytest.mark.parametrize("elos", [(5, 5), (5, 0), (0, math.nan), (0, 5000)])
def test_senseless_bounds_are_refused(elos):
    with pytest.raises(OneplyError, match="a lower and then a higher"):
        Sprt(*elos)


@pytest.mark.parametrize(("count", "options", "cause"), [(2, {}, "--games"), (3, {"sprt": (0, 5)}, "two players")])
def test_a_match_needs_an_end_and_a_test_needs_two_players(tmp_path, count, options, cause):
    with pytest.raises(OneplyError, match=cause):
        play_tournament(["random"] * count, tmp_path / "a.pgn", **options)
