"""The loss that each learning rate reaches: python -m dev.sweep_learning_rate DATA RATE,RATE... SETTINGS...

Each SETTINGS, such as model.width=64,model.heads=2, is one network: `9M-shared` cut down to what a CPU can afford. All
see the same batches, and no position twice if DATA has 26,000. So the mean loss of the last steps is a held-out one.
"""

import itertools
import sys

import numpy as np

from oneply.datasets.dataset import open_data
from oneply.train.config import resolve_config
from oneply.train.hardware import compile_step, make_stepper
from oneply.train.optimizer import learning_rate
from oneply.train.pipeline import Pipeline
from oneply.train.step import Signals

SHORT_RUN = {"model.layers": 4, "model.move_layers": 1, "model.squares": 32}
SHORT_RUN |= {"recipe.steps": 400, "recipe.batch_size": 64, "recipe.warmup_steps": 20, "recipe.learning_rate": 1}


def main(data: str, rates: str, *networks: str) -> None:
    for network in networks:
        config = resolve_config("9M-shared", settings=SHORT_RUN | dict(each.split("=") for each in network.split(",")))
        stepper, recipe = make_stepper(config), config.recipe
        take_step = compile_step(config, stepper)
        with Pipeline(open_data(data).parts("train"), config.model, recipe).batches(0, stepper.microbatches) as stream:
            batches = list(itertools.islice(stream, recipe.steps))
        for rate in map(float, rates.split(",")):
            state, losses = stepper.initial_state(), []
            for step, batch in enumerate(batches):
                state, report = take_step(state, batch, rate * learning_rate(recipe, step, 0), Signals(False, 0))
                losses.append(float(report.loss))
            print(f"{network}  rate {rate:g}  loss {np.mean(losses[-len(losses) // 5 :]):.3f}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
