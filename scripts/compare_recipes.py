"""Recipes at equal time: python scripts/compare_recipes.py MODEL OUT MINUTES TEST_LABELS LABELS...

The labels are rounds of `distil` that MODEL has not trained on. Each arm trains MODEL for MINUTES, and is judged by its
regret on TEST_LABELS and by a match against MODEL. Run it on one core. Running it again continues.
"""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

import oneply
from oneply.board.values import win_probability
from oneply.datasets.dataset import MANIFEST, add_shard, finish_dataset
from oneply.datasets.positions import Positions, in_blocks
from oneply.model.growth import grown
from oneply.model.model import Model
from oneply.play.spec import model_of

GAMES, TEST_POSITIONS, BLOCK = 1000, 30_000, 4096
RECIPE = {
    "recipe.batch_size": 256,
    "recipe.learning_rate": 0.0015,
    "recipe.decay_share": 1.0,
    "recipe.ranking_weight": 0.3,
    "recipe.regret_weight": 50,
}
Selection = Callable[[Positions, list[np.ndarray]], Positions]  # Is also given the model's values.


def regrets(positions: Positions, values: list[np.ndarray]) -> np.ndarray:
    chances, starts = win_probability(positions.scores), positions.offsets[:-1]
    return np.maximum.reduceat(chances, starts) - chances[starts + [each.argmax() for each in values]]


def every_move(positions: Positions, _: list[np.ndarray]) -> Positions:
    return positions


def sixteen_moves(positions: Positions, values: list[np.ndarray]) -> Positions:
    rng, kept = np.random.default_rng(0), []
    for row, own in enumerate(values):
        priority = rng.random(len(own))
        priority[np.argsort(-own)[:8]] = priority[np.argsort(-positions.scores[positions.moves_of(row)])[:4]] = -1
        kept.append(positions.offsets[row] + np.argsort(priority)[:16])
    moves = np.concatenate(kept)
    return Positions(positions.boards, positions.counts.clip(max=16), positions.actions[moves], positions.scores[moves])


def mistakes_thrice(positions: Positions, values: list[np.ndarray]) -> Positions:
    return positions.take(np.repeat(np.arange(len(positions)), np.where(regrets(positions, values) > 0.05, 3, 1)))


class Arm(NamedTuple):
    network: Mapping[str, int] = {}
    recipe: Mapping[str, float] = {}
    selection: Selection = every_move


ARMS = {
    "plain": Arm(),
    "sixteen-moves": Arm(selection=sixteen_moves),
    "mistakes-thrice": Arm(selection=mistakes_thrice),
    "regret-150": Arm(recipe={"recipe.regret_weight": 150}),
    "larger": Arm({"width": 128, "heads": 4, "layers": 6, "move_layers": 3}),
    "move-layers": Arm({"layers": 7, "move_layers": 4}),
}


def values_of(model: Model, positions: Positions) -> list[np.ndarray]:
    moves = np.split(positions.actions, positions.offsets[1:-1])
    return [each.values for each in model.predict(positions.boards, moves, distributions=False)]


def elo_gain(model: Model, rival: Model, pgn: Path) -> str:
    report = oneply.play_tournament([model, rival], pgn, games=GAMES)
    assert report.match
    return f"{report.match.difference.elo:+.0f} ± {report.match.difference.margin:.0f} Elo"


def selected(selection: Selection, model: Model, labels: list[str], out: Path) -> list[str]:
    if selection is every_move:
        return labels
    if not ((folder := out / selection.__name__) / MANIFEST).exists():
        blocks = in_blocks((block for each in labels for block in oneply.open_data(each).blocks()), BLOCK)
        chosen = Positions.concatenate([selection(block, values_of(model, block)) for block in blocks])
        add_shard(folder, "0.shard", chosen, np.random.default_rng(0))
        finish_dataset(folder, ["0.shard"], "action_values", 0)
    return [str(folder)]


if __name__ == "__main__":
    _, name, folder, minutes, test_labels, *labels = sys.argv
    start, out = model_of(name), Path(folder)
    test = Positions.concatenate(list(oneply.open_data(test_labels).blocks())).between(0, TEST_POSITIONS)
    before = regrets(test, values_of(start, test))
    for arm, (network, recipe, selection) in ARMS.items():
        model = grown(start, msgspec.structs.replace(start.config, **network))
        settings = {**RECIPE, **recipe, "recipe.minutes": float(minutes)}
        run = oneply.train_model(selected(selection, start, labels, out), out / arm, init_from=model, settings=settings)
        trained = oneply.load_model(out / arm)
        change = regrets(test, values_of(trained, test)) - before
        print(
            f"{arm}: {run.step * RECIPE['recipe.batch_size']:,} samples, regret {before.mean():.4f} "
            f"{change.mean():+.4f} ± {1.96 * change.std() / len(change) ** 0.5:.4f}, "
            f"{elo_gain(trained, start, out / f'{arm}.pgn')}",
            flush=True,
        )
