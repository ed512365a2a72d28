import pytest

from oneply import OneplyError
from oneply.demo.demo import Size, run_demo


@pytest.mark.slow
def test_a_small_demo_beats_random_play_and_can_be_run_again(tmp_path):
    size = Size(games=120, steps=200, match_games=20)
    result = run_demo(tmp_path, size=size)
    assert result.score_against_random > 0.8
    assert result.puzzle_accuracy > result.random_puzzle_accuracy
    assert run_demo(tmp_path, size=size) == result


def test_the_demo_checks_its_input_and_folder_first(games, tmp_path):
    with pytest.raises(OneplyError, match="something else"):
        run_demo(games.parent)
    with pytest.raises(OneplyError, match="Found no file"):
        run_demo(tmp_path / "demo", games=[tmp_path / "missing.pgn"])
    assert not (tmp_path / "demo").exists()
