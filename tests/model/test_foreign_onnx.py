"""ONNX files without our metadata."""

from pathlib import Path

import chess
import numpy as np
import onnx
import onnx.parser
import pytest

import oneply
from oneply import OneplyError, load_player
from oneply.board.tokens import encode_moves
from tests.data_gen.test_teachers import assert_labels_are_values
from tests.support import write_random_games

SAMPLE = Path(__file__).parents[1] / "formats/model-version-1.onnx"


def graph(
    folder, inputs="int64[b,77] boards, int64[b,m] actions", output="win_probabilities", scale=2000, last="Identity"
):
    """It gives each move its token over `scale`."""
    model = onnx.parser.parse_model(
        f"""<ir_version: 9, opset_import: ["" : 18]> theirs ({inputs}) => (float[b,m] {output}) {{
            tokens = Cast<to = 1>(actions)
            scale = Constant<value_float = {scale}.0>()
            scaled = Div(tokens, scale)
            {output} = {last}(scaled)
        }}"""
    )
    onnx.save(model, folder / "theirs.onnx")
    return folder / "theirs.onnx"


def test_it_plays_is_measured_and_teaches(tmp_path, dataset):
    file = graph(tmp_path)
    (evaluation,) = load_player(file).evaluate([chess.Board()])
    np.testing.assert_allclose(evaluation.win_probabilities, encode_moves(evaluation.moves) / 2000, atol=1e-6)
    metrics = oneply.measure_player(file, dataset, limit=5)
    assert (metrics.player["model"], metrics.log_loss) == (None, None)
    assert metrics.mean_absolute_error > 0
    oneply.generate(write_random_games(tmp_path / "games.pgn", 3, 12), tmp_path / "data", teacher=file, workers=1)
    assert_labels_are_values(tmp_path / "data", file)


def test_a_policy_alone_plays(tmp_path):
    (evaluation,) = load_player(graph(tmp_path, output="policy_logits", scale=1)).evaluate([chess.Board()])
    assert evaluation.win_probabilities is None
    assert evaluation.ranking()[0] == encode_moves(evaluation.moves).argmax()


def test_one_of_ours_keeps_its_values_without_its_metadata(tmp_path):
    onnx.helper.set_model_props(model := onnx.load(SAMPLE), {})
    onnx.save(model, tmp_path / "bare.onnx")
    (whole,), (bare,) = (load_player(each).evaluate([chess.Board()]) for each in (SAMPLE, tmp_path / "bare.onnx"))
    np.testing.assert_allclose(bare.win_probabilities, whole.win_probabilities, atol=1e-6)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"output": "scores"}, "outputs scores.\nA player needs"),
        ({"inputs": "int64[b,m] actions"}, "inputs actions and"),
        ({"inputs": "float[b,77] boards, int64[b,m] actions"}, "int32 or int64"),
        ({"inputs": "int64[1,77] boards, int64[b,m] actions"}, "dynamic"),
        ({"inputs": "int64[b,64] boards, int64[b,m] actions"}, "cannot score moves"),
        ({"scale": 10}, "not logits"),
        ({"last": "Transpose"}, "Score each move"),
    ],
)
def test_one_that_does_not_fit_is_told_how(tmp_path, changes, cause):
    with pytest.raises(OneplyError, match=cause):
        load_player(graph(tmp_path, **changes)).evaluate([chess.Board()])
