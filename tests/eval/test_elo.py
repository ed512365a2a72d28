import csv
import itertools

import numpy as np
import pytest

from oneply import OneplyError, rate_games
from oneply.eval import bayeselo


def results(path, *games):
    path.write_text(
        "".join('[White "{}"]\n[Black "{}"]\n[Round "{}"]\n\n{}\n\n'.format(*game.split()) for game in games)
    )
    return path


@pytest.mark.real_data
def test_bayeselos_own_table(real_data):
    expected = list(csv.DictReader((real_data / "elo/bayeselo.csv").read_text().splitlines()))
    for rating, row in zip(rate_games(real_data / "elo/results.pgn").ratings, expected, strict=True):
        assert (rating.name, rating.games) == (row["name"], int(row["games"]))
        assert (rating.elo, rating.plus, rating.minus) == pytest.approx(
            [int(row[k]) for k in ("elo", "plus", "minus")], abs=1
        )


def test_ratings_are_recovered_from_games_that_follow_the_model():
    rng, true = np.random.default_rng(0), np.array([-150, 0, 30, 120])
    white, black = rng.permuted(np.tile(np.arange(4), (20_000, 1)), axis=1)[:, :2].T
    lead, luck = true[white] - true[black] + 32.8, rng.logistic(scale=400 / np.log(10), size=len(white))
    elos, margins, _ = bayeselo.fit(white, black, np.select([lead + luck > 97.3, lead + luck < -97.3], [1, 0], 0.5))
    assert (abs(elos - 0.9255 * true) < margins).all()
    assert (margins < 8).all()


def test_a_match_is_counted_in_pairs(tmp_path):
    games = ["a b 1 1-0", "a b 2 1/2-1/2", "b a 2 0-1", "b a 1 1-0", "a b 3 *"]
    report = rate_games(results(tmp_path / "match.pgn", *games), anchor=("b", 1500))
    assert (report.match.players, report.match.pairs, report.skipped) == (("a", "b"), [0, 0, 1, 1, 0], {"no result": 1})
    assert report.match.difference.elo == pytest.approx(400 * np.log10(2.5 / 1.5))
    assert report.cross_table == {"a": {"b": [2, 1, 1]}, "b": {"a": [1, 1, 2]}}
    assert report.ratings[0].elo > report.ratings[1].elo == pytest.approx(1500)


def test_unconnected_players_are_pointed_out(tmp_path, caplog):
    report = rate_games(results(tmp_path / "apart.pgn", "a b 1 1-0", "c d 1 0-1"))
    assert [(rating.name, rating.group) for rating in report.ratings] == [("a", 1), ("b", 1), ("d", 2), ("c", 2)]
    assert "2 groups" in caplog.text


def test_no_results_or_an_unknown_anchor_is_refused(tmp_path):
    with pytest.raises(OneplyError, match="no finished game"):
        rate_games(results(tmp_path / "none.pgn", "a b 1 *"))
    with pytest.raises(OneplyError, match="Choose from: a, b"):
        rate_games(results(tmp_path / "one.pgn", "a b 1 1-0"), anchor=("c", 0))


def test_a_long_chain_of_equal_results_gives_equal_steps(tmp_path):
    colours = [("1-0", 0, 1), ("0-1", 1, 0)]
    games = [f'[White "{n + w}"]\n[Black "{n + b}"]\n\n{result}\n\n' for n in range(1000) for result, w, b in colours]
    (tmp_path / "chain.pgn").write_text("".join(games))
    ratings = rate_games(tmp_path / "chain.pgn").ratings
    assert [rating.name for rating in ratings] == list(map(str, range(1001)))
    steps = [first.elo - second.elo for first, second in itertools.pairwise(ratings[1:-1])]
    assert max(steps) - min(steps) < 0.01 < min(steps)
