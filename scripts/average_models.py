"""A weighted mean of models' weights: python scripts/average_models.py NEW.oneply MODEL=SHARE MODEL=SHARE...

It suits models that were trained on from one start. The result keeps the last one's provenance, so that `distil` goes
on from its rounds.
"""

import sys

import numpy as np

import oneply
from oneply.model.model import Model
from oneply.play.spec import model_of

if __name__ == "__main__":
    _, to, *named = sys.argv
    models = [model_of(each.rpartition("=")[0]) for each in named]
    shares = [float(each.rpartition("=")[2]) for each in named]
    weights = {
        name: np.average([each.weights[name] for each in models], axis=0, weights=shares).astype(np.float32)
        for name in models[0].weights
    }
    provenance = models[-1].provenance | {"mean_of": [each.sha256 for each in models]}
    oneply.save_model(Model(models[-1].config, weights, provenance), to)
