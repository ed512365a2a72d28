"""`make test-pytorch` runs this, in an environment that has PyTorch."""

import chess
import pytest
import requests

import oneply
from oneply.bench.browser import served
from oneply.board.tokens import encode_boards, encode_moves
from tests.data_gen.test_teachers import assert_labels_are_values
from tests.support import write_random_games


@pytest.mark.slow
def test_a_pytorch_network_keeps_its_values_and_is_rated_served_and_teaches(dataset, tmp_path):
    torch = pytest.importorskip("torch", reason="run `make test-pytorch`")
    from examples import pytorch_model

    pytorch_model.main(str(dataset), file := str(tmp_path / "theirs.onnx"))
    board = chess.Board("r3k2r/8/8/3pP3/8/8/8/R3K2R w KQkq d6 0 20")
    tokens, actions = encode_boards([board]), encode_moves(board.legal_moves)[None]
    in_pytorch = pytorch_model.train(str(dataset))(torch.tensor(tokens).int(), torch.tensor(actions).int())[0]
    with oneply.load_player(file) as player:
        (evaluation,) = player.evaluate([board])
    expected = dict(zip(board.legal_moves, in_pytorch.tolist(), strict=True))
    assert evaluation.win_probabilities == pytest.approx([expected[move] for move in evaluation.moves], abs=1e-5)
    assert max(expected.values()) - min(expected.values()) > 0.01

    assert oneply.play_tournament([file, "random"], tmp_path / "match.pgn", games=2).ratings[0].games == 2
    oneply.generate(write_random_games(tmp_path / "games.pgn", 3, 12), tmp_path / "data", teacher=file, workers=1)
    assert_labels_are_values(tmp_path / "data", file)
    with served(file) as url, requests.Session() as http:
        http.trust_env = False
        question = {"fen": "7k/8/8/8/8/8/8/K6R b - - 0 1", "moves": [], "player": file}
        assert "h8g7" in http.post(f"{url}/api/values", json=question).text
