import re

import numpy as np
import pytest

from examples import look_inside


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
    assert 0 < max(heads) < 100
