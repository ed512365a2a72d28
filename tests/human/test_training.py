import random
import shutil

import numpy as np
import pytest

from oneply import OneplyError, load_model, match_moves, train_human
from oneply.human import sampling, training
from oneply.human.sampling import sampling_weights
from tests.support import write_rated_games

SETTINGS = {"recipe.batch_size": 32, "recipe.learning_rate": 0.03, "recipe.average_decay": 0.5}


def tagged(number, white, black, ratings):
    tags = {"White": white, "Black": black, "WhiteElo": ratings[0], "BlackElo": ratings[1], "Date": f"{number}.01.01"}
    return "".join(f'[{name} "{value}"]\n' for name, value in tags.items()) + f"\n1. e4 {{ {number} }} 1-0\n\n"


def test_no_account_or_band_dominates_and_an_accounts_latest_games_are_spared(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "_ACCOUNT_GAMES", 20)
    games = [tagged(1000 - n, "Ann", f"guest {n}", (1500, 2100)) for n in range(200)]
    games += [tagged(n, "?", "?", (900, 1100)) for n in range(50)] + [tagged(0, "bob", "eve", ("?", 1500))]
    (file := tmp_path / "games.pgn").write_text("".join(games))
    taken = sampling_weights(file)
    assert taken.skipped == {"no rating": 1, "an account's test games": 40}
    assert not taken.weights[:40].any()
    opponents, ann = taken.weights[:200].sum(axis=0)
    assert (ann, opponents, taken.weights[200:].sum()) == pytest.approx((16, (16 + 160 + 100) / 4, 100))

    random.Random(0).shuffle(games)
    file.write_text("".join(games))
    assert sampling_weights(file).fingerprint == taken.fingerprint


@pytest.mark.parametrize("seed", range(5))
def test_however_the_rounds_fall_each_side_is_read_as_often_as_its_weight_says(seed):
    rng = np.random.default_rng(seed)
    taken = sampling.SamplingWeights(rng.choice([0, 0.1, 0.5, 1], (300, 2)), rng.random((300, 2)), {})
    ends = np.r_[0, np.cumsum(rng.random(12))]
    times = sum(map(taken.due, ends[:-1], ends[1:]), np.zeros((300, 2)))
    assert np.abs(times - taken.weights * ends[-1]).max() < 1


@pytest.mark.slow
def test_training_continues_from_the_model_file_alone(model_file, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_SIDES_A_ROUND", 100)
    games = write_rated_games(tmp_path / "games.pgn", 100, lambda moves: moves[0])
    first = train_human(games, tmp_path / "a", init_from=model_file, settings=SETTINGS)
    assert 0.9 * 2400 < first.moves <= 2400
    assert match_moves(first.model, games, all_moves=True).overall.accuracy > 0.3
    assert train_human(games, tmp_path / "a", init_from=model_file, settings=SETTINGS) == first

    moved = shutil.move(first.model, tmp_path / "moved.oneply")
    shutil.rmtree(tmp_path / "a")
    with pytest.raises(OneplyError, match="Ask for more"):
        train_human(games, tmp_path / "b", init_from=moved)
    second = train_human(games, tmp_path / "b", epochs=2, init_from=moved, settings=SETTINGS)
    assert (second.epochs, second.moves) == (2, 2 * first.moves)
    assert load_model(second.model).sha256 != load_model(moved).sha256

    other = write_rated_games(tmp_path / "other.pgn", 20, lambda moves: moves[0], first=500)
    with pytest.raises(OneplyError, match="other games"):
        train_human(other, tmp_path / "b", epochs=3)
    with pytest.raises(OneplyError, match="was not started from"):
        train_human(games, tmp_path / "b", epochs=3, init_from=model_file)
