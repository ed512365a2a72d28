"""One whole round of each ability that trains in rounds. `personalise` has its own, in tests/human."""

import pytest

from oneply import OneplyError, distil_model, load_model, save_model, self_play, train_human
from oneply.model import loading
from tests.support import MICRO, random_model, write_rated_games

SMALL_STEPS = {"recipe.batch_size": 16, "recipe.warmup_steps": 2}


def distil(folder, games, start, rounds):
    return distil_model(games, folder, minutes=0.001, init_from=start, labels="fast", settings=SMALL_STEPS).model


def imitate(folder, games, start, rounds):
    return train_human(games, folder, epochs=rounds, init_from=start, settings=SMALL_STEPS).model


def play_itself(folder, games, start, rounds):
    (starts := games.with_name("starts.fen")).write_text("7k/8/5K2/8/8/8/8/R7 w - - 90 80\n")
    played = self_play(folder, generations=rounds, games=2, search=2, match_games=2, starts=starts, init_from=start)
    return played.generations[-1].model


@pytest.fixture
def games(tmp_path):
    return write_rated_games(tmp_path / "games.pgn", 10, lambda moves: moves[0])


@pytest.mark.parametrize("ability", [distil, imitate, play_itself])
def test_a_round_gives_a_new_model_and_another_start_is_then_refused(ability, games, model_file, tmp_path):
    trained = load_model(ability(tmp_path / "out", games, model_file, rounds=1))
    assert trained.sha256 != load_model(model_file).sha256
    assert trained.provenance["step"] > 0
    save_model(random_model(seed=1), other := tmp_path / "other.oneply")
    with pytest.raises(OneplyError, match=r"was not started from|started with other settings: first"):
        ability(tmp_path / "out", games, other, rounds=2)


@pytest.mark.slow
@pytest.mark.parametrize("ability", [distil, imitate, play_itself])
def test_work_that_began_from_the_shipped_model_outlives_its_replacement(ability, games, tmp_path, monkeypatch):
    read, hashes = loading.read_model_file, set()
    for release in (1, 2):
        shipped = random_model(release)
        monkeypatch.setattr(
            loading,
            "read_model_file",
            lambda path, *_, shipped=shipped: shipped if path.stem == "default" else read(path),
        )
        hashes |= {shipped.sha256, load_model(ability(tmp_path / "out", games, "default", rounds=release)).sha256}
    assert len(hashes) == 4


def test_later_rounds_keep_the_settings_of_the_first_call(games, model_file, tmp_path):
    imitate(tmp_path / "out", games, model_file, rounds=1)
    later = load_model(train_human(games, tmp_path / "out", epochs=2).model)
    assert (later.provenance["people"]["epochs"], later.provenance["recipe"]["batch_size"]) == (2, 16)


@pytest.mark.slow
def test_distil_keeps_its_settings_from_before_its_first_model_and_its_recipe_after(games, tmp_path):
    # `small`'s recipe, though the network is then nearest to `tiny`'s.
    micro = SMALL_STEPS | {f"model.{name}": value for name, value in MICRO.items()} | {"model.move_layers": 1}
    options = {"minutes": 0.001, "labels": "fast", "workers": 1}
    distil_model(games, tmp_path / "out", settings=micro, label_only=True, **options)
    for _ in range(2):
        model = load_model(distil_model(games, tmp_path / "out", **options).model)
        recipe = model.provenance["recipe"]
        assert (model.config.width, recipe["batch_size"], recipe["learning_rate"]) == (16, 16, 5e-3)
