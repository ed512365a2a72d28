import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import chess
import jax
import jax.numpy as jnp
import numpy as np
import onnx
import pytest
from flax import nnx
from hypothesis import given, strategies

import oneply
from oneply import OneplyError, load_player, save_model
from oneply.board.tokens import decode_fen
from oneply.cli.main import run
from oneply.datasets.labels import load_test_labels
from oneply.model.config import ModelConfig
from oneply.model.model import Model
from oneply.model.network import initial_weights
from oneply.model.onnx import tracing
from oneply.model.onnx.runtime import open_session
from oneply.model.onnx.tracing import trace_to_onnx
from oneply.model.own_network import with_network
from tests.play.test_players import MODELS, sample
from tests.support import MICRO, MOST_MOVES, boards, random_model

ROOT = Path(__file__).parents[2]
WITHOUT_JAX = "import sys; sys.modules.update(dict.fromkeys(['jax', 'flax', 'onnx']))\n"


def assert_agree(first, second, positions):
    for ours, theirs in zip(first.evaluate(positions), second.evaluate(positions), strict=True):
        for name in ("preferences", "win_probabilities", "distributions", "move_probabilities"):
            expected, found = getattr(ours, name), getattr(theirs, name)
            assert (expected is None) == (found is None)
            assert expected is None or np.abs(found - expected).max() < 1e-4, name


def by_the_documented_example(file, fens):
    """In a process that can import neither JAX nor oneply."""
    example = re.search(r"## ONNX.*?```python\n(.*?)```", (ROOT / "docs/reference.md").read_text(), re.DOTALL)[1]
    script = (
        f"{WITHOUT_JAX}sys.modules['oneply'], __name__ = None, 'example'\n{example}\n"
        "import json; print(json.dumps([list(score_moves(chess.Board(fen)).values()) for fen in json.load(sys.stdin)]))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], input=json.dumps(fens).encode(), cwd=file.parent)
    return np.concatenate(json.loads(printed))


def by_jax(model, fens):
    return np.concatenate([each.win_probabilities for each in load_player(model, rules="paper").evaluate(fens)])


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    file = tmp_path_factory.mktemp("onnx") / "model.onnx"
    assert run(["export", "default", "--to", str(file)]) == 0
    return file


@pytest.fixture(scope="module")
def both(shipped):
    return load_player("default"), load_player(shipped)


def test_the_graph_is_valid_and_has_the_documented_names(shipped):
    onnx.checker.check_model(graph := onnx.load(shipped), full_check=True)
    declared = [
        (each.name, kind.elem_type, [axis.dim_param or axis.dim_value for axis in kind.shape.dim])
        for each in (*graph.graph.input, graph.graph.output[0])
        for kind in [each.type.tensor_type]
    ]
    assert declared == [
        ("boards", onnx.TensorProto.INT32, ["batch", 77]),
        ("actions", onnx.TensorProto.INT32, ["batch", "moves"]),
        ("win_probabilities", onnx.TensorProto.FLOAT, ["batch", "moves"]),
    ]


@given(strategies.lists(boards, min_size=1, max_size=3))
def test_the_shipped_model_gives_jaxs_values(both, positions):
    assert_agree(*both, positions)


def test_the_standalone_example_gives_jaxs_values(shipped):
    fens = [board.fen() for board in sample()]
    assert np.abs(by_the_documented_example(shipped, fens) - by_jax("default", fens)).max() < 1e-4


def test_the_player_searches_without_jax(shipped):
    script = f"{WITHOUT_JAX}import oneply; print(oneply.analyse('e4 e5 Nf3 Qh4', sys.argv[1]).moves[0].san)"
    assert subprocess.check_output([sys.executable, "-c", script, f"{shipped}:search=8"], text=True) == "Nxh4\n"


@pytest.mark.parametrize(
    "kind", [kind if kind == "full" else pytest.param(kind, marks=pytest.mark.slow) for kind in MODELS]
)
def test_every_kind_of_model_exports(kind, tmp_path):
    save_model(model := random_model(**MODELS[kind]), tmp_path / "model.ONNX")
    assert_agree(load_player(model), load_player(tmp_path / "model.ONNX"), sample()[-4:])


@pytest.mark.slow
def test_the_features_of_the_position_after_a_move_export(tmp_path):
    save_model(model := random_model(after_move=True), tmp_path / "model.onnx")
    assert_agree(load_player(model), load_player(tmp_path / "model.onnx"), [*sample(), chess.Board(MOST_MOVES)])


class Convolutional(nnx.Module):
    def __init__(self, config, execution, rngs):
        self.tokens = nnx.Embed(1968, 4, rngs=rngs)
        self.filters = nnx.Conv(4, 6, (3, 2), strides=(2, 1), feature_group_count=2, rngs=rngs)
        self.board, self.move = nnx.Linear(4 * 8 * 6, config.bins, rngs=rngs), nnx.Linear(4, config.bins, rngs=rngs)

    def __call__(self, boards, actions, context):
        grid = nnx.gelu(self.filters(self.tokens(boards[:, 1:65]).reshape(-1, 8, 8, 4)))
        return oneply.Scores(self.board(grid.reshape(self.count(boards), 1, -1)) + self.move(self.tokens(actions)))

    def count(self, boards):
        return boards.shape[0]


@pytest.mark.slow
def test_a_network_of_ones_own_plays_without_its_class(tmp_path):
    def model_of(network):
        config = with_network(ModelConfig(attention="shared", **MICRO), network)
        return Model(config, initial_weights(config, 0))

    save_model(model := model_of(Convolutional), tmp_path / "own.onnx")
    assert_agree(load_player(model), load_player(tmp_path / "own.onnx"), sample()[-2:])
    with pytest.raises(OneplyError, match=r"x.shape\[0\]"):
        save_model(model_of(type("Fixed", (Convolutional,), {"count": staticmethod(len)})), tmp_path / "fixed.onnx")


def test_half_precision_gives_the_half_model_files_values(tmp_path):
    model, names = random_model(attention="full"), ("half.oneply", "half.onnx", "whole.onnx")
    for name in names:
        save_model(model, tmp_path / name, half=name.startswith("half"))
    assert_agree(*(load_player(tmp_path / name) for name in names[:2]), [chess.Board()])
    assert (tmp_path / "half.onnx").stat().st_size < 0.7 * (tmp_path / "whole.onnx").stat().st_size


def test_narrow_integers_overflow_and_saturate_as_in_jax():
    def function(numbers):
        small = (numbers * 1.5).astype(jnp.uint8)
        return [each.astype(jnp.int32) for each in (small, small - 9, small << 3, ~small, numbers >> 2, numbers // 7)]

    graph = trace_to_onnx(function, {"numbers": (np.int32, jax.export.symbolic_shape("count"))}, list("abcdef"))
    numbers = np.arange(-300, 300, dtype=np.int32)
    found = open_session(graph.SerializeToString(), "").run(None, {"numbers": numbers})
    assert np.array_equal(found, jax.jit(function)(numbers))


def test_a_graph_that_is_missing_or_wrong_is_not_written(tmp_path, monkeypatch):
    model = random_model(attention="full")
    with pytest.raises(OneplyError, match="JAX's `cumsum`"):
        trace_to_onnx(lambda each: [jnp.cumsum(each)], {"numbers": (np.float32, [3])}, ["sums"])
    with pytest.raises(OneplyError, match="replaced activation"):
        save_model(oneply.replace_activation(model, "neurons", 0, 0), tmp_path / "model.onnx")
    monkeypatch.setitem(tracing._RULES, "logistic", tracing._RULES["tanh"])
    with pytest.raises(OneplyError, match="differ from the model's"):
        save_model(model, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_what_an_onnx_file_cannot_do_is_explained(tmp_path):
    graph = onnx.load(file := ROOT / "tests/formats/model-version-1.onnx")
    (tmp_path / "cut.onnx").write_bytes(file.read_bytes()[:5000])
    onnx.helper.set_model_props(graph, {"oneply": '{"format_version": 2}'})
    onnx.save(graph, tmp_path / "newer.onnx")
    for attempt, cause in (
        (lambda: load_player(tmp_path / "cut.onnx"), "cut off"),
        (lambda: load_player(tmp_path / "newer.onnx"), "Upgrade oneply"),
        (lambda: load_player(f"{file}:step=3"), "one set of weights"),
        (lambda: oneply.analyse("e4", f"{file}:dtype=bfloat16"), "float32"),
        (lambda: oneply.load_model(file), "can only play"),
        (lambda: oneply.inspect("e4", file), "no network to look into"),
    ):
        with pytest.raises(OneplyError, match=cause):
            attempt()


def test_a_damaged_file_is_refused(tmp_path):
    save_model(random_model(attention="full"), tmp_path / "whole.onnx")
    content, rng = (tmp_path / "whole.onnx").read_bytes(), np.random.default_rng(0)
    for place in rng.integers(len(content) - 100, size=30):
        (tmp_path / "damaged.onnx").write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        with pytest.raises(OneplyError, match=r"damaged|not ONNX"):
            load_player(tmp_path / "damaged.onnx")


def test_a_file_without_a_hash_never_plays_on_nan(tmp_path):
    graph = onnx.load(ROOT / "tests/formats/model-version-1.onnx")
    largest = max(graph.graph.initializer, key=lambda each: len(each.raw_data))
    largest.raw_data = b"\xff" * len(largest.raw_data)
    onnx.save(graph, tmp_path / "old.onnx")
    with pytest.raises(OneplyError, match="damaged"):
        oneply.analyse("e4", tmp_path / "old.onnx")


def test_the_first_formats_sample_still_plays():
    sample_file = ROOT / "tests/formats/model-version-1.onnx"
    assert_agree(load_player(random_model(attention="full")), load_player(sample_file), [chess.Board()])


def test_a_model_file_that_the_first_release_named_onnx_still_opens(model_file, tmp_path):
    misnamed = shutil.copy(model_file, tmp_path / "old.onnx")
    assert load_player(misnamed).describe()["weights_sha256"] == oneply.load_model(misnamed).sha256


@pytest.mark.parametrize(("name", "warned"), [("m.pt", True), ("m.ZIP", True), ("m.safetensors", False), ("m", False)])
def test_an_ending_that_promises_another_format_is_answered(model_file, tmp_path, capsys, caplog, name, warned):
    assert run(["export", str(model_file), "--to", str(tmp_path / name), "--json"]) == 0
    assert (json.loads(capsys.readouterr().out)["format"], "holds safetensors" in caplog.text) == (
        "safetensors",
        warned,
    )


@pytest.mark.real_data
def test_deepminds_checkpoint_gives_deepminds_values(real_data, tmp_path):
    save_model(oneply.load_model(real_data / "reference/checkpoint"), tmp_path / "model.onnx")
    expected = json.loads((real_data / "reference/checkpoint-values.json").read_text())["params"]
    found = load_player(tmp_path / "model.onnx", rules="paper").evaluate(list(expected))
    for values, each in zip(expected.values(), found, strict=True):
        assert dict(zip(map(str, each.moves), each.win_probabilities, strict=True)) == pytest.approx(values, abs=1e-5)


@pytest.mark.slow
@pytest.mark.real_data
def test_a_thousand_real_positions(real_data, shipped):
    positions = load_test_labels(real_data / "chessbench/test-2k.csv")[0]
    fens = [MOST_MOVES, *map(decode_fen, positions.boards[:999])]
    assert np.abs(by_the_documented_example(shipped, fens) - by_jax("default", fens)).max() < 1e-4
