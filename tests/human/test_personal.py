import re

import pytest

import oneply
from oneply import OneplyError, identify_player, load_player, personalise
from oneply.board.context import Situation
from oneply.human import personal
from tests.support import random_game, write_rated_games
from tests.train.support import SETTINGS, logged

STYLES = {"ann": lambda moves: moves[0], "bob": lambda moves: moves[-1]}


@pytest.mark.slow
def test_two_people_are_learned_and_told_apart(rated_file, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(personal, "_LEARNING_RATE", 0.03)
    models = [tmp_path / f"{name}.oneply" for name in STYLES]
    for (name, style), model in zip(STYLES.items(), models, strict=True):
        games = write_rated_games(tmp_path / f"{name}.pgn", 60, style, name)
        games.write_text(f'{games.read_text()}[White "{name}"]\n[Date "2030.01.01"]\n\n1. e4 1-0\n\n')
        with load_player("stockfish:depth=1") as judge:
            result = personalise(games, model, base=rated_file, steps=40, judge=judge)
        assert (result.name, result.test_games, result.skipped["no rating"]) == (name, 12, 1)
        assert result.training_games + result.test_games + sum(result.skipped.values()) == 61
        assert result.all_moves.gain > 0.3
        assert all(each.loss >= 0.05 and each.better not in each.move.split() for each in result.mistakes)
        assert result.mistakes
        assert load_player(str(model)).describe()["elo"] == 1510
    assert "About 1000 are needed" in caplog.text
    assert not list(tmp_path.glob("*.work"))

    for name, style in STYLES.items():
        new = write_rated_games(tmp_path / "new.pgn", 4, style, "someone", first=100)
        assert identify_player(new, models).candidates[0].name == name
        new.write_text(re.sub(r"\[(White|Black).*\n", "", new.read_text()))
        hidden = identify_player(new, models, from_ply=10)
        assert (hidden.candidates[0].name, hidden.candidates[1].evidence < 0, hidden.moves) == (name, True, 4 * 14)
    with load_player("stockfish:depth=1") as judge:
        assert 0 < identify_player(new, models, mistakes=True, judge=judge).moves < 4 * 24
    with pytest.raises(OneplyError, match="not a personal model"):
        identify_player(new, [models[0], rated_file])


@pytest.mark.parametrize(
    ("count", "name", "cause"),
    [(20, "anne", r"No game is by 'anne'.* ann \(20\), guest"), (5, "ANN", "Give at least 10")],
)
def test_an_unknown_name_and_too_few_games_are_explained(rated_file, tmp_path, count, name, cause):
    games = write_rated_games(tmp_path / "games.pgn", count, STYLES["ann"])
    with pytest.raises(OneplyError, match=cause):
        personalise(games, tmp_path / "model", name=name, base=rated_file)


@pytest.mark.slow
def test_a_rated_model_starts_from_a_value_model_and_learns_what_ratings_mean(model_file, dataset, tmp_path):
    weak, strong = (
        write_rated_games(tmp_path / name, 150, style, plies=6)
        for name, style in zip(("w.pgn", "s.pgn"), STYLES.values(), strict=True)
    )
    strong.write_text(strong.read_text().replace('"1510"', '"2410"'))
    oneply.prepare_human_moves([weak, strong], tmp_path / "data", workers=1)
    settings = SETTINGS | {"model.move_layers": 1, "recipe.steps": 150, "recipe.learning_rate": 0.03}
    oneply.train_model(tmp_path / "data", tmp_path / "run", preset="human", settings=settings, init_from=model_file)
    assert logged(tmp_path / "run", "held_out/move_matching")[-1] > 0.3
    player, start = load_player(f"{tmp_path / 'run'}:temperature=0"), random_game(0, 0)
    choices = player.evaluate_in([start] * 2, [Situation(elo, 1590, pace=420) for elo in (1510, 2410)])
    assert [player.choose(each).uci() for each in choices] == ["a2a3", "h2h4"]
    for data, preset in ((dataset, "human"), (tmp_path / "data", "tiny")):
        with pytest.raises(OneplyError, match="--preset human takes"):
            oneply.train_model(data, tmp_path / "other", preset=preset)
