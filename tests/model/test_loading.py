import json
import shutil

import chess
import numpy as np
import orbax.checkpoint as ocp
import pytest

import oneply
from oneply import OneplyError, load_model, load_player
from oneply.model import deepmind, model
from tests.support import random_model


def test_a_model_file_holds_the_model(model_file):
    loaded = load_model(model_file)
    assert (loaded.config, loaded.sha256) == (random_model().config, random_model().sha256)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: b"", "not a model file"),
        (lambda content: content[:-100], "cut off"),
        (lambda content: content[:-1] + b"\x01", "do not match their hash"),
        (lambda content: content.replace(b'version\\":1', b'version\\":9'), "Upgrade oneply"),
        (lambda content: content.replace(b'layers\\":2', b'layers\\":3'), "do not fit"),
    ],
)
def test_a_damaged_file_is_refused(model_file, tmp_path, damage, cause):
    (tmp_path / "damaged").write_bytes(damage(model_file.read_bytes()))
    with pytest.raises(OneplyError, match=cause):
        load_model(tmp_path / "damaged")


@pytest.mark.real_data
@pytest.mark.parametrize(("kind", "option"), [("params", ""), ("params_ema", ":weights=averaged")])
def test_deepminds_checkpoint_gives_deepminds_values(real_data, kind, option):
    expected = json.loads((real_data / "reference/checkpoint-values.json").read_text())[kind]
    player = load_player(f"{real_data}/reference/checkpoint{option}", rules="paper")
    for values, evaluation in zip(expected.values(), player.evaluate(list(map(chess.Board, expected))), strict=True):
        found = dict(zip(map(str, evaluation.moves), evaluation.win_probabilities, strict=True))
        assert found == pytest.approx(values, abs=1e-5)


def in_haiku_form(weights):
    """Of a one-layer model."""
    haiku = {"embed": {"embeddings": weights["tokens.embedding"]}, "embed_1": {"embeddings": weights["places"]}}
    for suffix, name in (("", "layers.0.attention_norm"), ("_1", "layers.0.feed_forward_norm"), ("_2", "final_norm")):
        haiku[f"layer_norm{suffix}"] = {"scale": weights[f"{name}.scale"], "offset": weights[f"{name}.bias"]}
    for prefix, names in (("multi_head_dot_product_attention/", "query key value out"), ("", "gate up down")):
        for suffix, name in zip(("", "_1", "_2", "_3"), names.split(), strict=False):
            haiku[f"{prefix}linear{suffix}"] = {"w": weights[f"layers.0.{name}.kernel"]}
    return haiku | {"linear_3": {"w": weights["head.kernel"], "b": weights["head.bias"]}}


@pytest.fixture
def released(tmp_path):
    models = [
        random_model(seed, attention="full", layers=1, heads=8, policy=False, mate_share=0.0, squares=64)
        for seed in (1, 2)
    ]
    for kind, each in zip(("params", "params_ema"), models, strict=True):
        weights = {name: np.asarray(weight) for name, weight in each.weights.items()}
        ocp.PyTreeCheckpointer().save(tmp_path / "zip/136M/6400000" / kind, in_haiku_form(weights))
    shutil.make_archive(tmp_path / "136M", "zip", tmp_path / "zip")
    return models


def test_a_checkpoint_loads_from_the_zip_or_any_folder(released, tmp_path):
    raw, averaged = released
    for path in ("136M.zip", "zip", "zip/136M", "zip/136M/6400000", "zip/136M/6400000/params"):
        loaded = load_model(tmp_path / path)
        assert (loaded.config, loaded.sha256) == (raw.config, raw.sha256)
        assert load_model(tmp_path / path, averaged=True).sha256 == averaged.sha256
    assert load_model(tmp_path / "zip/136M/6400000/params_ema").sha256 == averaged.sha256


def test_a_released_model_is_fetched_once_with_its_credit(released, server, tmp_path, caplog):
    server.put("checkpoints/136M.zip", (tmp_path / "136M.zip").read_bytes())
    assert load_model("136M").sha256 == load_model("136m").sha256 == released[0].sha256
    assert len(server.requests) == caplog.text.count(deepmind.CREDIT) == 1


@pytest.mark.parametrize(
    ("name", "cause"), [("9M_state_value", "unpublished"), ("nowhere", "no model"), ("docs", "not a run")]
)
def test_what_is_no_model_is_explained(name, cause, tmp_path):
    (tmp_path / "docs").mkdir()
    with pytest.raises(OneplyError, match=cause):
        load_model(tmp_path / name)


def test_a_half_precision_file_is_half_the_size_and_holds_the_rounded_weights(model_file, tmp_path):
    oneply.save_model(whole := load_model(model_file), tmp_path / "half", half=True)
    weight_bytes = sum(weight.nbytes for weight in whole.weights.values())
    assert model_file.stat().st_size - (tmp_path / "half").stat().st_size == pytest.approx(weight_bytes / 2, abs=200)
    for name, weight in load_model(tmp_path / "half").weights.items():
        assert weight.dtype == np.float32
        assert np.array_equal(weight, np.float16(whole.weights[name]))
    too_large = model.Model(whole.config, whole.weights | {"head.bias": whole.weights["head.bias"] + 1e5})
    with pytest.raises(OneplyError, match="too large"):
        oneply.save_model(too_large, tmp_path / "other", half=True)


def test_weights_that_were_changed_after_loading_are_saved_with_their_own_hash(model_file, tmp_path):
    loaded = load_model(model_file)
    loaded.weights["head.bias"] += 1
    oneply.save_model(loaded, tmp_path / "changed")
    assert np.array_equal(load_model(tmp_path / "changed").weights["head.bias"], loaded.weights["head.bias"])
