"""`make test-pytorch` runs this, in an environment that has PyTorch."""

import pytest
import requests

import oneply
from oneply.bench.browser import served
from tests.data_gen.test_teachers import assert_labels_are_values
from tests.support import write_random_games


@pytest.mark.slow
def test_a_pytorch_network_learns_and_is_rated_served_and_teaches(dataset, tmp_path):
    pytest.importorskip("torch", reason="run `make test-pytorch`")
    from examples import pytorch_model

    pytorch_model.main(str(dataset), file := str(tmp_path / "theirs.onnx"))
    assert oneply.measure_player(file, dataset).kendall_tau > oneply.measure_player("random", dataset).kendall_tau + 0.1
    assert oneply.play_tournament([file, "random"], tmp_path / "match.pgn", games=2).ratings[0].games == 2
    oneply.generate(write_random_games(tmp_path / "games.pgn", 3, 12), tmp_path / "data", teacher=file, workers=1)
    assert_labels_are_values(tmp_path / "data", file)
    with served(file) as url, requests.Session() as http:
        http.trust_env = False
        question = {"fen": "7k/8/8/8/8/8/8/K6R b - - 0 1", "moves": [], "player": file}
        assert "h8g7" in http.post(f"{url}/api/values", json=question).text
