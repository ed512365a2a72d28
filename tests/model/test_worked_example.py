import re

import numpy as np
import pytest

import oneply
from examples import look_inside
from oneply.model.model import Model


def test_the_probe_finds_only_what_is_there():
    rng = np.random.default_rng(0)
    features = list(rng.normal(size=(100, 20, 8)))
    assert look_inside.probe_accuracy(features, [each[:, 3] > 0.2 for each in features]) > 0.95
    assert look_inside.probe_accuracy(features, list(rng.random((100, 20)) < 0.5)) < 0.55


@pytest.mark.slow
def test_the_shipped_model_shows_what_can_be_taken_and_needs_its_heads(games, capsys):
    look_inside.main(str(games))
    found = {name: float(share) for name, share in re.findall(r"  (\w.*?) +([\d.]+)%", capsys.readouterr().out)}
    probes = [share for name, share in found.items() if "layer" in name]
    heads = [share for name, share in found.items() if "head" in name]
    assert len(probes) >= 3
    assert probes[0] > max(found["always no"], 90)
    assert len(heads) == 3 * 4  # Of the three move layers.


@pytest.mark.slow
def test_knocking_out_a_head_changes_moves_unless_its_output_is_unused(games):
    model = oneply.load_model("default")
    layer, size = model.config.layers - 1, model.config.width // model.config.heads
    name = f"layers.{layer}.out.kernel"
    kernel = np.array(model.weights[name])
    kernel[size : 2 * size] = 0  # The second head's rows.
    without_one = Model(model.config, dict(model.weights) | {name: kernel})
    first, second, *others = look_inside.knock_out_heads(look_inside.read_boards(str(games), 120), without_one, layer)
    assert second == 0 < min(first, *others)
