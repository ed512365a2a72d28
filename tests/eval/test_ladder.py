import random

import pytest

from oneply import OneplyError, climb_ladder
from oneply.eval import ladder
from oneply.eval.ladder import stages
from oneply.eval.rungs import rated_rungs
from oneply.eval.statistics import performance

RATINGS = list(rated_rungs("Stockfish 16").values())


def simulated(strength, seed, games=None, margin=50):
    rng, scores = random.Random(seed), {}
    for rating, count in stages(scores, RATINGS, games, margin, 1000):
        assert count % 2 == 0
        chance = 1 / (1 + 10 ** ((rating - strength) / 400))
        scores.setdefault(rating, []).extend(float(rng.random() < chance) for _ in range(count))
    return scores, performance(*zip(*((r, score) for r, each in scores.items() for score in each), strict=True))


def test_it_finds_any_strength_to_the_margin_and_its_interval_holds():
    covered = []
    for seed in range(200):
        strength = random.Random(seed).uniform(RATINGS[0], RATINGS[-1])
        scores, found = simulated(strength, seed)
        assert found.margin <= 50
        assert sum(map(len, scores.values())) < 450
        covered.append(abs(found.elo - strength) <= found.margin)
    assert 0.9 < sum(covered) / len(covered) < 0.99


def test_it_gives_up_on_a_player_beyond_its_ends_and_games_means_for_each_level():
    for strength in (-2000, 6000):
        scores, found = simulated(strength, 0)
        assert found is None
        assert sum(map(len, scores.values())) < 250
    scores, _ = simulated(RATINGS[-2], 0, games=20)
    assert [len(each) for each in scores.values()] == [20] * 4
    assert RATINGS[-2] in scores


def test_the_rungs_rise_and_an_unrated_engine_is_refused():
    for engine in ("Stockfish 15.1", "Stockfish 16"):
        ratings = list(rated_rungs(engine).values())
        assert ratings == sorted(set(ratings))
    with pytest.raises(OneplyError, match="oneply stockfish install"):
        rated_rungs("Stockfish 14")


def test_an_interrupted_ladder_goes_on_with_the_same_games(tmp_path, monkeypatch):
    monkeypatch.setattr(ladder, "rated_rungs", lambda _: rated_rungs("Stockfish 16"))  # Any installed version will do.
    player, whole, cut = "stockfish:depth=1,random=0.3", tmp_path / "whole.pgn", tmp_path / "cut.pgn"
    report = climb_ladder(player, whole, games=2)
    assert [sum(each) for each in report.levels.values()] == [2] * 4
    assert report.opponents[RATINGS[4]] == "stockfish:depth=3"
    assert report.levels[RATINGS[4]] == [0, 0, 2]
    cut.write_bytes(whole.read_bytes()[: len(whole.read_bytes()) * 2 // 5])
    assert climb_ladder(player, cut, games=2).levels == report.levels
    assert cut.read_text() == whole.read_text()
    with pytest.raises(OneplyError, match="Leave out --games"):
        climb_ladder(player, cut, games=2, margin=50)
